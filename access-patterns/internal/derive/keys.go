package derive

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// key builds the parts of a key template. Its methods return a new key.
//
// A tag names an entity or a field, and ends in "#". A group names a pattern that several entities
// share, and ends in "/". No ID contains either character.
type key []design.Part

func (k key) literal(text string) key {
	k = slices.Clone(k)
	if n := len(k); n > 0 && k[n-1].Literal != "" {
		k[n-1].Literal += text
	} else if text != "" {
		k = append(k, design.Part{Literal: text})
	}
	return k
}

func (k key) tag(name string) key { return k.literal(name + "#") }

func (k key) group(id string) key { return k.literal(id + "/") }

// ends returns two groups that sort before and after every ID. They put a child on the side of its
// parent that another collection does not use.
func ends() []string { return []string{"!", "~"} }

func (k key) fields(names ...string) key {
	k = slices.Clone(k)
	for _, name := range names {
		k = append(k, design.Part{Field: name, Encoding: design.Ordered})
	}
	return k
}

func (k key) shards(n int) key {
	if n <= 1 {
		return k
	}
	return append(slices.Clone(k), design.Part{Shards: n})
}

// in returns the key as the template of an attribute.
func (k key) in(a design.Attribute) []design.Template {
	return []design.Template{{Attribute: a.Name, Parts: k}}
}

func raw(field string) key { return key{{Field: field}} }

func (k key) raw() bool { return len(k) == 1 && k[0].Field != "" && k[0].Encoding == design.Raw }

// graft copies a key for another entity, with each field replaced by its counterpart. It stops at
// the first field that has none, and reports whether it reached the end.
func graft(parts []design.Part, to map[string]string) (key, bool) {
	k := slices.Clone(key(parts))
	for i, p := range k {
		if k[i].Field = to[p.Field]; p.Field != "" && k[i].Field == "" {
			return k[:i], false
		}
	}
	return k, true
}

// made returns the templates of a copy's key attributes, by attribute.
func made(c *design.Copy) map[string]design.Template {
	all := map[string]design.Template{}
	for _, p := range c.Paths {
		for _, t := range p.Templates() {
			all[t.Attribute] = t
		}
	}
	return all
}

// derivedAttributes returns the key attributes of a layout that Keyshift makes, as opposed to
// fields that serve as keys.
func derivedAttributes(l *design.Layout) []string {
	var names []string
	for i := range l.Copies {
		for name, t := range made(&l.Copies[i]) {
			if !t.Natural() {
				names = append(names, name)
			}
		}
	}
	return sorted(names)
}
