// Package spoken describes a step's design as a program behind a gateway uses it, and tells
// whether another design still serves such a program.
package spoken

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// Step returns the step whose layout a program speaks if it names this one. A contract step
// adds no layout, so it stands for the step before it.
func Step(h design.History, number int) int {
	for number > 1 && h.Step(number).Contract {
		number--
	}
	return number
}

// Design returns d without what is only there for earlier releases, or for a migration: old
// names, other layouts and retired entities.
func Design(d *design.Design) *design.Design {
	d = d.Clone()
	d.Regroupings = nil
	d.Entities = slices.DeleteFunc(d.Entities, func(e design.Entity) bool { return e.Retired || e.Pending })
	for i := range d.Entities {
		e := &d.Entities[i]
		e.Shadow, e.Dormant, e.Removed, e.Replaced = nil, nil, nil, nil
		for j := range e.Fields {
			e.Fields[j].Alias, e.Fields[j].Pending = "", false
		}
	}
	return d
}

// Fields returns the fields that a program knows an entity by. It does not know the old side of a conversion.
func Fields(e *design.Entity) (names []string) {
	for _, f := range e.Fields {
		if !slices.ContainsFunc(e.Fills, func(fill design.Fill) bool {
			return fill.Kind == design.Converted && e.Overlap(fill.Inputs, []string{f.Name})
		}) {
			names = append(names, f.Name)
		}
	}
	return names
}

// Layout returns the layout of stored that holds the items which a program knows as own. It returns nil
// if stores no longer write that layout, or keep one of its fields under another name only. stored may be nil.
func Layout(stored, own *design.Entity) *design.Layout {
	if stored == nil || stored.Retired {
		return nil
	}
	for _, name := range Fields(own) {
		if f := stored.Field(name); f != nil && f.Name != name && f.Alias != name || slices.Contains(stored.Replaced, name) {
			return nil
		}
	}
	for _, l := range codec.WrittenLayouts(stored) {
		if l.Generation == own.Layout.Generation && l.Table == own.Layout.Table {
			return l
		}
	}
	return nil
}

// LostIndexes returns the indexes that list an entity's items in own, and do not in the layout l.
func LostIndexes(l *design.Layout, own *design.Entity) (names []string) {
	for _, c := range own.Layout.Copies {
		for _, p := range c.Paths[1:] {
			if kept := l.Copy(c.ID); kept == nil || kept.Path(p.Index) == nil {
				names = append(names, p.Index)
			}
		}
	}
	return names
}

// Breaks reports whether going from one design to the next takes a layout, a name or an index from a
// program that speaks own.
func Breaks(own, from, to *design.Design) bool {
	return slices.ContainsFunc(Design(own).Entities, func(e design.Entity) bool {
		before, after := Layout(from.Entity(e.ID), &e), Layout(to.Entity(e.ID), &e)
		return before != nil && (after == nil || len(LostIndexes(after, &e)) > len(LostIndexes(before, &e)))
	})
}
