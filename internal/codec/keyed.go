package codec

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// PathInputs returns the fields that decide whether a path lists a record, and under which key.
func PathInputs(p *design.Path) []string {
	names := p.Fields()
	for _, c := range p.When {
		names = append(names, c.Field)
	}
	return names
}

// WrittenLayouts returns an entity's layout and, while it is moving, the other one that stores write.
func WrittenLayouts(e *design.Entity) []*design.Layout {
	if e.Shadow == nil {
		return []*design.Layout{&e.Layout}
	}
	return []*design.Layout{&e.Layout, e.Shadow}
}

// KeyedFields returns, in order, the fields that decide any key of an entity in a table or an index.
func KeyedFields(e *design.Entity) []string {
	var names []string
	for _, l := range WrittenLayouts(e) {
		for _, c := range l.Copies {
			for i := range c.Paths {
				names = append(names, PathInputs(&c.Paths[i])...)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ByKey reports whether a query gives a source the whole key of its entity. It then reads one
// item, and has nothing to discard.
func ByKey(s *design.Source) bool {
	return !slices.ContainsFunc(s.Entity.Layout.Key, func(name string) bool { return !slices.Contains(s.Equal, s.Entity.Field(name)) })
}
