package design

import (
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// itemKind is one copy of one layout of one entity.
type itemKind struct {
	entity *Entity
	layout *Layout
	copy   *Copy
}

// ambiguities reports each pair of item kinds that can have the same key in a table, and
// that no attribute tells apart. A reader could not tell which entity such an item is of.
func (d *Design) ambiguities() (found Findings) {
	kinds := map[string][]itemKind{}
	for i := range d.Entities {
		for _, l := range d.Entities[i].Layouts() {
			for j := range l.Copies {
				kinds[l.Table] = append(kinds[l.Table], itemKind{&d.Entities[i], l, &l.Copies[j]})
			}
		}
	}
	for _, t := range d.Tables {
		for i, a := range kinds[t.Name] {
			for _, b := range kinds[t.Name][:i] {
				if a.copy.Paths[0].Overlaps(&b.copy.Paths[0]) && !a.marksDiffer(b) && (!a.hasOwn(b) || !b.hasOwn(a)) {
					found = append(found, Finding{
						Code: "keys-ambiguous", Entity: b.entity.ID, Table: t.Name,
						Message: fmt.Sprintf("in table %s, a key of %s can also be a key of %s", t.Name, b.entity.CopyName(b.copy), a.entity.CopyName(a.copy)),
						Fix:     "give their keys different prefixes, or name an attribute that tells them apart",
					})
				}
			}
		}
	}
	return found
}

// marksDiffer reports whether the two kinds give one constant attribute different values.
func (k itemKind) marksDiffer(other itemKind) bool {
	theirs := other.layout.MarksOf(other.copy)
	for name, v := range k.layout.MarksOf(k.copy) {
		if w, ok := theirs[name]; ok && !ddb.Equal(v.AttributeValue(), w.AttributeValue()) {
			return true
		}
	}
	return false
}

// hasOwn reports whether k requires an attribute that the other does not declare.
func (k itemKind) hasOwn(other itemKind) bool {
	return slices.ContainsFunc(k.layout.Has, func(name string) bool { return other.entity.Field(name) == nil })
}
