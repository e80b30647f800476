package serverless

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/keyshift-dev/keyshift/internal/importer/tree"
)

// service works out the variables of one serverless.yml. Options, parameters and environment variables
// come only from --var, so that an import gives the same result on every machine.
type service struct {
	root  *tree.Node
	dir   string
	vars  *tree.Vars
	files map[string]*tree.Node
	// resolve returns a value with every variable in it replaced. follow replaces only those of a text,
	// and does not look inside a list or a map, since the values there may refer to each other.
	resolve, follow func(*tree.Node) *tree.Node
}

func (s *service) evaluate(n *tree.Node) *tree.Node {
	if !n.Is(tree.Text) {
		return n.Each(s.resolve)
	}
	if n = s.follow(n); n.Is(tree.Text) {
		return n
	}
	return s.resolve(n)
}

func (s *service) expandText(n *tree.Node) *tree.Node {
	if !n.Is(tree.Text) {
		return n
	}
	return s.expand(n.Place, n.Value())
}

var (
	// opening begins one of the framework's variables. CloudFormation's own, such as ${AWS::Region}, do not match.
	opening = regexp.MustCompile(`\$\{\s*\w+(\(|:[^:])`)
	// reference is a source, what it has in parentheses, and an address in it.
	reference = regexp.MustCompile(`(?s)^(\w+)(?:\((.*)\))?(?::\s*(.*))?$`)
	constant  = regexp.MustCompile(`^(-?[0-9.]+|true|false)$`)
)

// expand replaces the variables in a text. A text that is just one variable may become a list or a map.
func (s *service) expand(at tree.Place, text string) *tree.Node {
	var parts []*tree.Node
	for m := opening.FindStringIndex(text); m != nil; m = opening.FindStringIndex(text) {
		choices, length := splitChoices(text[m[0]:])
		if length == 0 {
			return at.Invalid("a variable has no closing brace")
		}
		value := s.choose(at, text[m[0]:m[0]+length], choices)
		if parts == nil && length == len(text) {
			return value
		}
		parts, text = append(parts, at.Text(text[:m[0]]), value), text[m[0]+length:]
	}
	return at.Join(append(parts, at.Text(text)), "")
}

// splitChoices returns the comma-separated choices of the variable that begins the text, and the
// variable's length, or 0 if it does not end.
func splitChoices(text string) (choices []string, length int) {
	depth, start, quote := 0, len("${"), rune(0)
	for i, r := range text {
		switch {
		case quote != 0:
			if r == quote {
				quote = 0
			}
		case r == '\'' || r == '"':
			quote = r
		case r == '{' || r == '(':
			depth++
		case depth == 1 && (r == ',' || r == '}'):
			if choices, start = append(choices, strings.TrimSpace(text[start:i])), i+1; r == '}' {
				return choices, i + 1
			}
		case r == '}' || r == ')':
			depth--
		}
	}
	return nil, 0
}

// choose returns the first of a variable's choices that has a value.
func (s *service) choose(at tree.Place, variable string, choices []string) *tree.Node {
	why := "it has no value"
	for _, choice := range choices {
		if choice == "null" {
			return nil
		}
		if len(choice) > 1 && strings.ContainsAny(choice[:1], `'"`) {
			return s.expand(at, choice[1:len(choice)-1])
		}
		value := s.expand(at, choice)
		m := reference.FindStringSubmatch(value.Value())
		if m == nil || strings.HasPrefix(choice, "${") || constant.MatchString(choice) {
			return value
		}
		source, argument, address := m[1], strings.Trim(m[2], `'" `), m[3]
		if value = s.lookUp(at, variable, source, argument, address); value != nil {
			return value
		}
		if source != "self" && source != "file" {
			why = "it has no value, so " + tree.GiveVar(address)
		}
	}
	return at.Unresolved(variable, why)
}

// lookUp returns the value at an address of a source, or nil if the source has none.
func (s *service) lookUp(at tree.Place, variable, source, argument, address string) *tree.Node {
	switch {
	case source == "self":
		return s.self(address)
	case source == "file":
		return s.find(s.file(at, variable, argument), address)
	case source == "sls" && address == "stage":
		return s.stage()
	case source == "aws" && address == "region":
		return cmp.Or(s.vars.Get(at, address), s.self("provider.region"))
	case source == "opt", source == "env", source == "aws":
		return s.vars.Get(at, address)
	case source == "param":
		return cmp.Or(s.vars.Get(at, address), s.param(s.stage(), address), s.param(at.Text("default"), address))
	}
	// The value is in AWS or a plugin. A fallback may not be what was deployed, so none is taken.
	return cmp.Or(s.vars.Get(at, address), at.Unresolved(variable, "only the framework can look it up, so "+tree.GiveVar(address)))
}

func (s *service) stage() *tree.Node {
	if given := s.vars.Get(s.root.Place, "stage"); given != nil {
		return given
	}
	return s.self("provider.stage")
}

// param returns a stage's parameter, from where version 3 or version 4 of the framework keeps it.
func (s *service) param(stage *tree.Node, name string) *tree.Node {
	if stage.Err() != nil {
		return stage
	}
	return cmp.Or(s.self("stages."+stage.Value()+".params."+name), s.self("params."+stage.Value()+"."+name))
}

// defaults holds the settings that the framework fills in.
var defaults = map[string]string{"provider.stage": "dev", "provider.region": "us-east-1"}

func (s *service) self(address string) *tree.Node {
	value := s.find(s.root, address)
	switch {
	case value == nil && defaults[address] != "":
		return s.root.Text(defaults[address])
	case address == "service" && value.Is(tree.Map): // as versions before 3 allowed
		return s.find(value, "name")
	}
	return value
}

// find returns the value at a dotted address below a node. If that is a list or a map, the variables
// inside it are not replaced yet.
func (s *service) find(n *tree.Node, address string) *tree.Node {
	for key := range strings.FieldsFuncSeq(address, func(r rune) bool { return r == '.' }) {
		n = s.follow(n)
		if i, err := strconv.Atoi(key); err == nil && n.Is(tree.List) {
			n = n.Item(i)
		} else {
			n = n.Get(key)
		}
	}
	return s.follow(n)
}

// file returns the tree of another file of the service, or nil if there is no such file.
func (s *service) file(at tree.Place, variable, path string) *tree.Node {
	if !slices.Contains([]string{".yml", ".yaml", ".json"}, filepath.Ext(path)) {
		return at.Unresolved(variable, "only YAML and JSON files are read, so import the output of `serverless print`")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.dir, path)
	}
	if s.files[path] == nil {
		f, err := tree.Open(path)
		if err == nil {
			s.files[path], err = f.Parse()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			s.files[path] = at.Invalid("%w", err)
		}
	}
	return s.files[path]
}
