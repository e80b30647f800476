package cloudformation

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/keyshift-dev/keyshift/internal/importer/tree"
)

// template works out the intrinsic functions of one template.
type template struct {
	root *tree.Node
	vars *tree.Vars
	// resolve returns a value with every function in it replaced by its result.
	resolve func(*tree.Node) *tree.Node
}

func newTemplate(root *tree.Node, vars *tree.Vars) *template {
	t := &template{root: root, vars: vars}
	t.resolve = tree.Once(t.evaluate)
	for _, name := range root.Get("Parameters").Keys() {
		vars.Get(root.Place, name) // A value for a parameter is no mistake, even if no table needs it.
	}
	return t
}

const onlyDeployed = "only the deployed stack has its value"

func (t *template) evaluate(n *tree.Node) *tree.Node {
	if strings.Contains(n.Value(), "{{resolve:") {
		return n.Unresolved(n.Value(), onlyDeployed)
	}
	if keys := n.Keys(); len(keys) == 1 && (keys[0] == "Ref" || keys[0] == "Condition" || strings.HasPrefix(keys[0], "Fn::")) {
		return t.call(n.Place, keys[0], n.Get(keys[0]))
	}
	if macro := n.Get("Fn::Transform"); n.Is(tree.Map) && macro != nil {
		return macro.Unresolved("Fn::Transform", onlyDeployed)
	}
	return n.Each(t.resolve)
}

// call applies a function. It resolves only the arguments that it needs, as Fn::If must.
func (t *template) call(at tree.Place, function string, args *tree.Node) *tree.Node {
	arg := func(i int, kind tree.Kind) *tree.Node {
		return cmp.Or(t.resolve(args.Item(i)), at.Invalid("%s lacks argument %d", function, i+1)).As(kind)
	}
	switch function {
	case "Ref":
		return then(func(v []string) *tree.Node { return t.ref(at, v[0]) }, t.resolve(args))
	case "Condition":
		return t.condition(cmp.Or(args, at.Text("")))
	case "Fn::Sub":
		if args.Is(tree.Text) {
			args = at.List(args)
		}
		return then(func(v []string) *tree.Node { return t.substitute(at, v[0], args.Item(1)) }, arg(0, tree.Text))
	case "Fn::Join":
		list := arg(1, tree.List)
		return cmp.Or(failure(list), then(func(v []string) *tree.Node { return at.Join(list.Items(), v[0]) }, arg(0, tree.Text)))
	case "Fn::Split":
		return then(func(v []string) *tree.Node { return texts(at, strings.Split(v[1], v[0])) }, arg(0, tree.Text), arg(1, tree.Text))
	case "Fn::Select":
		return then(func(v []string) *tree.Node {
			if i, err := strconv.Atoi(v[0]); err == nil && arg(1, tree.List).Item(i) != nil {
				return arg(1, tree.List).Item(i)
			}
			return at.Invalid("Fn::Select has no item %s", v[0])
		}, arg(0, tree.Text))
	case "Fn::FindInMap":
		return then(func(v []string) *tree.Node {
			found := cmp.Or(t.root.Get("Mappings").Get(v...), args.Item(3).Get("DefaultValue"), at.Unresolved(strings.Join(v, "."), "Mappings lacks it"))
			return t.resolve(found)
		}, arg(0, tree.Text), arg(1, tree.Text), arg(2, tree.Text))
	case "Fn::If":
		return then(func(v []string) *tree.Node {
			return t.resolve(args.Item(map[string]int{"true": 1, "false": 2}[v[0]]))
		}, t.condition(arg(0, tree.Text)))
	case "Fn::Equals":
		return then(func(v []string) *tree.Node { return boolean(at, v[0] == v[1]) }, arg(0, tree.Text), arg(1, tree.Text))
	case "Fn::Not":
		return then(func([]string) *tree.Node { return boolean(at, !arg(0, tree.Text).True()) }, arg(0, tree.Text))
	case "Fn::And":
		return decide(at, t.resolve(args), false)
	case "Fn::Or":
		return decide(at, t.resolve(args), true)
	}
	return at.Unresolved(function, onlyDeployed)
}

// then calls f with the text of each argument, unless one has failed or is no text.
func then(f func([]string) *tree.Node, args ...*tree.Node) *tree.Node {
	values := make([]string, len(args))
	for i, arg := range args {
		if failed := failure(arg.As(tree.Text)); failed != nil {
			return failed
		}
		values[i] = arg.Value()
	}
	return f(values)
}

// failure returns the node if it has failed, and otherwise nil.
func failure(n *tree.Node) *tree.Node {
	if n.Err() == nil {
		return nil
	}
	return n
}

func boolean(at tree.Place, v bool) *tree.Node { return at.Text(strconv.FormatBool(v)) }

func texts(at tree.Place, all []string) *tree.Node {
	items := make([]*tree.Node, len(all))
	for i, text := range all {
		items[i] = at.Text(text)
	}
	return at.List(items...)
}

// decide is Fn::Or if decisive is true, and Fn::And if not. One decisive operand gives the answer,
// even if others cannot be resolved.
func decide(at tree.Place, operands *tree.Node, decisive bool) *tree.Node {
	failed := failure(operands.As(tree.List))
	for _, operand := range operands.Items() {
		if operand.Is(tree.Text) && operand.True() == decisive {
			return boolean(at, decisive)
		}
		failed = cmp.Or(failed, failure(operand.As(tree.Text)))
	}
	return cmp.Or(failed, boolean(at, !decisive))
}

// condition returns "true" or "false" for the condition with a name, or else why it cannot.
func (t *template) condition(name *tree.Node) *tree.Node {
	return then(func(v []string) *tree.Node {
		result := cmp.Or(t.resolve(t.root.Get("Conditions", v[0])), name.Invalid("there is no condition %q", v[0]))
		return cmp.Or(failure(result.As(tree.Text)), boolean(name.Place, result.True()))
	}, name)
}

// ref returns the value of a parameter, or of a pseudo parameter such as AWS::StackName.
func (t *template) ref(at tree.Place, name string) *tree.Node {
	parameter, value := t.root.Get("Parameters", name), t.vars.Get(at, name)
	kind := parameter.Get("Type").Value()
	switch {
	case name == "AWS::NoValue":
		return nil
	case value != nil:
	case parameter == nil && !strings.HasPrefix(name, "AWS::"):
		return at.Unresolved(name, "it is no parameter, so "+onlyDeployed)
	case strings.HasPrefix(kind, "AWS::SSM::Parameter::Value"): // Its default says where the value is kept.
		return at.Unresolved(name, "its value is in Parameter Store, so "+tree.GiveVar(name))
	default:
		value = cmp.Or(t.resolve(parameter.Get("Default")), at.Unresolved(name, "it has no default, so "+tree.GiveVar(name)))
	}
	if value.Is(tree.Text) && strings.Contains(kind, "List") {
		return texts(at, commas.Split(strings.TrimSpace(value.Value()), -1))
	}
	return value
}

var (
	commas      = regexp.MustCompile(`\s*,\s*`)
	placeholder = regexp.MustCompile(`\$\{([^}]*)\}`)
)

// substitute is Fn::Sub, with the variables of its second argument.
func (t *template) substitute(at tree.Place, text string, own *tree.Node) *tree.Node {
	var parts []*tree.Node
	done := 0
	for _, m := range placeholder.FindAllStringSubmatchIndex(text, -1) {
		name := strings.TrimSpace(text[m[2]:m[3]])
		parts, done = append(parts, at.Text(text[done:m[0]])), m[1]
		if plain, escaped := strings.CutPrefix(name, "!"); escaped {
			parts = append(parts, at.Text("${"+plain+"}"))
		} else {
			parts = append(parts, cmp.Or(t.resolve(own.Get(name)), t.ref(at, name)))
		}
	}
	return at.Join(append(parts, at.Text(text[done:])), "")
}
