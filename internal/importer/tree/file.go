package tree

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize is the size of the largest file, in bytes.
const MaxFileSize = 32 << 20

// File is the text of a file, in UTF-8.
type File struct {
	// Path is empty for stdin.
	Path string
	// Name is what messages call the file. Some of them end up in the user's repository, so it is
	// never an absolute path.
	Name string
	Text []byte
}

// Open reads the file at a path.
func Open(path string) (*File, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	name := filepath.ToSlash(path)
	if filepath.IsAbs(path) {
		name = filepath.Base(path)
	}
	f, err := Read(name, in)
	if err == nil {
		f.Path = path
	}
	return f, err
}

// Read reads UTF-8, or UTF-16 with a byte order mark.
func Read(name string, in io.Reader) (*File, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), MaxFileSize+1))
	f := &File{Name: name, Text: text}
	switch {
	case err != nil:
		return nil, err
	case len(text) > MaxFileSize:
		return nil, fmt.Errorf("%s is over %d MB: take out what does not define a table, such as sample items", name, MaxFileSize>>20)
	case bytes.HasPrefix(text, []byte("PK\x03\x04")):
		return nil, fmt.Errorf("%s is a zip archive: if it is a Terraform plan, import the output of `terraform show -json` for it", name)
	}
	if _, valid, err := transform.Bytes(encoding.UTF8Validator, text); err != nil {
		return nil, fmt.Errorf("%s is not UTF-8: save the file as UTF-8", f.placeOf(int64(valid)))
	}
	return f, nil
}

func (f *File) placeOf(offset int64) Place {
	return Place{f.Name, 1 + bytes.Count(f.Text[:offset], []byte("\n"))}
}

// IsJSON reports whether the file is named as JSON, or begins as a JSON object or list does.
func (f *File) IsJSON() bool {
	text := bytes.TrimSpace(f.Text)
	return filepath.Ext(f.Path) == ".json" || len(text) > 0 && (text[0] == '{' || text[0] == '[')
}

// Unmarshal is [json.Unmarshal] with errors that name their line.
func (f *File) Unmarshal(v any) error {
	err := json.Unmarshal(f.Text, v)
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s is not JSON (%w)", f.placeOf(e.Offset), e)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return f.placeOf(e.Offset).Errorf("%s cannot be a JSON %s", cmp.Or(e.Field, "the file"), e.Value)
	}
	return err
}

// Parse returns the tree of a JSON or YAML file. CloudFormation's short tags, such as !Sub, become
// their long forms.
func (f *File) Parse() (*Node, error) {
	if f.IsJSON() {
		if err := f.Unmarshal(new(json.RawMessage)); err != nil {
			return nil, err
		}
		p := jsonParser{file: f, Decoder: json.NewDecoder(bytes.NewReader(f.Text)), at: Place{f.Name, 1}}
		p.UseNumber()
		return p.value(), nil
	}
	p := yamlParser{file: f.Name, nodes: map[*yaml.Node]*Node{}}
	var root *Node
	for decoder := yaml.NewDecoder(bytes.NewReader(f.Text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			cause := strings.TrimPrefix(err.Error(), "yaml: ")
			if strings.HasPrefix(cause, "found ") { // The parser leaves out the number of the first line.
				cause = "line 1: " + cause
			}
			return nil, fmt.Errorf("%s: %s, so the file is not YAML", f.Name, cause)
		}
		if next := p.value(document.Content[0]); root == nil {
			root = next
		} else if next != nil {
			return nil, next.Errorf("a second YAML document begins here: give each a file of its own")
		}
	}
}

// add adds a field to a map that is being parsed. Tools disagree on which of two values counts.
func (n *Node) add(at Place, key string, value *Node) {
	if _, twice := n.fields[key]; twice {
		value = at.Invalid("%q is given twice", key)
	}
	n.Set(key, value)
}

// jsonParser builds the tree of JSON that is known to be valid.
type jsonParser struct {
	*json.Decoder
	file *File
	// at is the place of the last token, which ends at offset.
	at     Place
	offset int64
}

func (p *jsonParser) token() json.Token {
	token, _ := p.Token()
	p.at.Line += bytes.Count(p.file.Text[p.offset:p.InputOffset()], []byte("\n"))
	p.offset = p.InputOffset()
	return token
}

func (p *jsonParser) value() (n *Node) {
	switch token := p.token(); token {
	case nil:
		return nil
	case json.Delim('['):
		for n = p.at.List(); p.More(); {
			if item := p.value(); item != nil {
				n.items = append(n.items, item)
			}
		}
	case json.Delim('{'):
		for n = p.at.Map(nil); p.More(); {
			key := fmt.Sprint(p.token())
			at := p.at
			n.add(at, key, p.value())
		}
	default:
		return p.at.Text(fmt.Sprint(token))
	}
	p.token() // the closing bracket
	return n
}

// yamlParser builds the tree of a YAML document. An alias shares the node of its anchor.
type yamlParser struct {
	file  string
	nodes map[*yaml.Node]*Node
}

func (p *yamlParser) value(y *yaml.Node) *Node {
	at := Place{p.file, y.Line}
	if y.Kind == yaml.AliasNode {
		if n, complete := p.nodes[y.Alias]; complete {
			return n
		}
		return at.Invalid("the alias *%s is inside its own anchor", y.Value)
	}
	n := p.untagged(at, y)
	if name, short := strings.CutPrefix(y.Tag, "!"); short && name != "" && name[0] != '!' {
		if name != "Ref" && name != "Condition" {
			name = "Fn::" + name
		}
		n = at.Map(map[string]*Node{name: n})
	}
	if y.Anchor != "" {
		p.nodes[y] = n
	}
	return n
}

func (p *yamlParser) untagged(at Place, y *yaml.Node) *Node {
	switch {
	case y.Kind == yaml.MappingNode:
		return p.mapping(at, y.Content)
	case y.Kind == yaml.SequenceNode:
		items := make([]*Node, len(y.Content))
		for i, item := range y.Content {
			items[i] = p.value(item)
		}
		return at.List(items...)
	case y.Tag == "!!null":
		return nil
	case y.Tag == "!!bool": // Fn::Equals must find True equal to true.
		return at.Text(strings.ToLower(y.Value))
	}
	return at.Text(y.Value)
}

func (p *yamlParser) mapping(at Place, pairs []*yaml.Node) *Node {
	n := at.Map(nil)
	var merged []*Node
	for i := 0; i < len(pairs); i += 2 {
		switch key, value := pairs[i], p.value(pairs[i+1]); {
		case key.Tag != "!!merge":
			n.add(Place{p.file, key.Line}, p.value(key).Value(), value)
		case value.Is(List):
			merged = append(merged, value.items...)
		default:
			merged = append(merged, value)
		}
	}
	for _, from := range merged {
		if from = from.As(Map); from.Err() != nil {
			return from
		}
		for _, key := range from.Keys() {
			if _, own := n.fields[key]; !own {
				n.Set(key, from.fields[key])
			}
		}
	}
	return n
}
