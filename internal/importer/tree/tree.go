// Package tree holds a definition file as a tree in which every value knows its line. JSON, YAML and
// Terraform's language all become such a tree (read tree.go first, then file.go).
//
// A value that cannot be worked out stays in the tree as a node with an error. So the error counts
// only if a table needs that value, and it then names the right line.
package tree

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Place is a line of a file.
type Place struct {
	File string
	Line int
}

func (p Place) String() string { return fmt.Sprintf("%s: line %d", p.File, p.Line) }

// Errorf returns an error that begins with the place.
func (p Place) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

// Kind is what a [Node] holds.
type Kind string

// The kinds. Numbers and booleans are text, as they are to CloudFormation.
const (
	Text   Kind = "text"
	List   Kind = "a list"
	Map    Kind = "a map"
	Failed Kind = "an error"
)

// Node is one value. A nil Node is a value that is absent or null, and its methods accept that.
type Node struct {
	Place
	Kind Kind

	text   string
	items  []*Node
	keys   []string
	fields map[string]*Node
	err    error
}

// ErrUnresolved is the error of a value that may well be right, but that the file alone does not give.
var ErrUnresolved = errors.New("cannot be resolved")

// Text makes a node of text at the place.
func (p Place) Text(text string) *Node { return &Node{Place: p, Kind: Text, text: text} }

// List makes a list at the place, without the items that are nil.
func (p Place) List(items ...*Node) *Node {
	return &Node{Place: p, Kind: List, items: slices.DeleteFunc(slices.Clone(items), func(n *Node) bool { return n == nil })}
}

// Map makes a map at the place, in the order of its keys.
func (p Place) Map(fields map[string]*Node) *Node {
	n := &Node{Place: p, Kind: Map, fields: map[string]*Node{}}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		n.Set(key, fields[key])
	}
	return n
}

// Invalid makes a node for a mistake in the file.
func (p Place) Invalid(format string, args ...any) *Node {
	return &Node{Place: p, Kind: Failed, err: p.Errorf(format, args...)}
}

// Unresolved makes a node whose error is [ErrUnresolved], for a value and the reason.
func (p Place) Unresolved(value, why string) *Node {
	return p.Invalid("%s %w: %s", value, ErrUnresolved, why)
}

// Is reports whether the node is present, and of this kind.
func (n *Node) Is(k Kind) bool { return n != nil && n.Kind == k }

// Set adds a field to a map, or replaces it.
func (n *Node) Set(key string, value *Node) {
	if _, has := n.fields[key]; !has {
		n.keys = append(n.keys, key)
	}
	n.fields[key] = value
}

// Keys returns the keys of a map, in the file's order. Any other node has none.
func (n *Node) Keys() []string {
	if n == nil {
		return nil
	}
	return n.keys
}

// Get follows keys down through maps. If it meets a node that is no map, the result has the error.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		if n = n.As(Map); !n.Is(Map) {
			break
		}
		n = n.fields[key]
	}
	return n
}

// As returns the node if it is of this kind, absent or failed. Otherwise the result has the error.
func (n *Node) As(k Kind) *Node {
	if n == nil || n.Kind == k || n.Kind == Failed {
		return n
	}
	return n.Invalid("this is %s, where %s is needed", n.Kind, k)
}

// Err returns the error of a failed node, or nil.
func (n *Node) Err() error {
	if n == nil {
		return nil
	}
	return n.err
}

// Value returns the node's text, or "" if it is not text.
func (n *Node) Value() string {
	if n == nil {
		return ""
	}
	return n.text
}

// True reports whether the node is true, in any spelling that YAML has had.
func (n *Node) True() bool {
	return slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(n.Value()))
}

// Items returns the items of a list. Any other node has none.
func (n *Node) Items() []*Node {
	if n == nil {
		return nil
	}
	return n.items
}

// Item returns item i of a list, or nil. If the node is no list, the result has the error.
func (n *Node) Item(i int) *Node {
	switch n = n.As(List); {
	case !n.Is(List):
		return n
	case i < 0 || i >= len(n.items):
		return nil
	}
	return n.items[i]
}

// Each returns a list or a map with f applied to each of its values. It returns any other node as it is.
func (n *Node) Each(f func(*Node) *Node) *Node {
	switch {
	case n.Is(List):
		items := make([]*Node, len(n.items))
		for i, item := range n.items {
			items[i] = f(item)
		}
		return n.List(items...)
	case n.Is(Map):
		out := n.Map(nil)
		for _, key := range n.keys {
			out.Set(key, f(n.fields[key]))
		}
		return out
	}
	return n
}

// Join makes one text of several. If one of them is failed or is no text, the result has the error.
func (p Place) Join(parts []*Node, separator string) *Node {
	const longest = 1 << 16 // Far more than any name. Variables that each use another twice would fill memory.
	texts, size := make([]string, len(parts)), 0
	for i, part := range parts {
		if part = part.As(Text); part.Err() != nil {
			return part
		}
		if texts[i], size = part.Value(), size+len(part.Value())+len(separator); size > longest {
			return p.Invalid("this text is over %d KB", longest>>10)
		}
	}
	return p.Text(strings.Join(texts, separator))
}

// Once returns a function that calls resolve once for each node, and remembers the result. A node
// that is needed while it is being resolved refers to itself, and fails.
func Once(resolve func(*Node) *Node) func(*Node) *Node {
	results := map[*Node]*Node{}
	return func(n *Node) *Node {
		if n == nil || n.Kind == Failed {
			return n
		}
		if _, begun := results[n]; !begun {
			results[n] = n.Invalid("this value refers to itself")
			results[n] = resolve(n)
		}
		return results[n]
	}
}

// Vars holds the values that the user gives to a file's parameters and variables.
type Vars struct {
	Values map[string]string
	asked  []string
}

// Get returns the value with this name as a node at a place, or nil.
func (v *Vars) Get(at Place, name string) *Node {
	value, given := v.Values[name]
	if !given {
		return nil
	}
	v.asked = append(v.asked, name)
	return at.Text(value)
}

// Unused returns the names that no file has asked for, sorted.
func (v *Vars) Unused() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.Values)), func(name string) bool { return slices.Contains(v.asked, name) })
}

// GiveVar is the advice for a variable that has no value.
func GiveVar(name string) string { return "give it with --var " + name + "=VALUE" }
