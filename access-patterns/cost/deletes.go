package cost

import (
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// Deletes names the data that applying a step removes for good, with the number of
// records where a Count gives it. It leaves out what the design can make again,
// such as index keys, and the tables that leave the design, which are retained.
func (w Workload) Deletes(h design.History, number int, stage design.Stage) (lines []string) {
	if number < 2 || h.Step(number) == nil {
		return nil
	}
	if c := h.Step(number).Data; c != nil && c.Kind == design.Purge {
		return []string{fmt.Sprintf("each %s that the function %q picks", c.Entity, c.ID)}
	}
	before, after := codec.Applied(h, number-1), codec.Applied(h, number)
	for i := range before.Entities {
		was := &before.Entities[i]
		e, every := after.Entity(was.ID), "every "+was.ID
		if n := w.records(was.ID, stage); n > 0 {
			every += fmt.Sprintf(" (about %s)", Count(n))
		}
		switch {
		case e == nil && h.Step(number).Design.Table(was.Layout.Table) != nil:
			lines = append(lines, fmt.Sprintf("%s in %s", every, was.Layout.Table))
			continue
		case e == nil || e.Retired:
			continue
		case was.Shadow != nil && e.Shadow == nil && after.Table(was.Shadow.Table) != nil:
			lines = append(lines, fmt.Sprintf("the item under the old keys, in %s, of %s", was.Shadow.Table, every))
		}
		lines = append(lines, deletedValues(was, e, every)...)
	}
	return lines
}

// deletedValues names what a step takes from the records of an entity that it keeps.
func deletedValues(was, e *design.Entity, every string) (lines []string) {
	for _, name := range e.Removed {
		if !slices.Contains(was.Removed, name) && !remade(was, name) {
			lines = append(lines, fmt.Sprintf("the attribute %s of %s", name, every))
		}
	}
	for _, f := range e.FillsSince(was) {
		for _, name := range f.Outputs {
			if f.Kind == design.Computed && was.Field(name) != nil {
				lines = append(lines, fmt.Sprintf("the present %s of %s, where the function gives another", name, every))
			}
		}
	}
	if e.Expiry != "" && e.Current(was.Expiry) != e.Expiry {
		lines = append(lines, fmt.Sprintf("each %s whose %s has passed, through DynamoDB's expiry", e.ID, e.Expiry))
	}
	return lines
}

// remade reports whether an attribute only repeats what the entity's fields hold:
// it is an earlier name of one, or a key made from them.
func remade(e *design.Entity, attribute string) bool {
	if f := e.Field(attribute); f != nil {
		return f.Alias == attribute || slices.ContainsFunc(e.Fills, func(f design.Fill) bool { return f.Name == attribute && codec.IsDerived(f) })
	}
	return slices.ContainsFunc(e.Layout.Copies, func(c design.Copy) bool {
		return slices.ContainsFunc(c.Paths, func(p design.Path) bool {
			return slices.ContainsFunc(p.Templates(), func(t design.Template) bool { return t.Attribute == attribute })
		})
	})
}
