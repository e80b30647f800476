// Package derive chooses the keys and indexes that serve a model's patterns. Read derive.go first,
// and then grid.go.
//
// Each table is a grid, with a row for each entity and a column for the table's own key and for
// each index. A cell holds one path: the partition fields and sort fields under which the entity is
// listed there, and perhaps a condition. [Add] starts from the frozen grid and only fills empty
// cells. [Contract] empties the cells that nothing uses.
//
//  1. An entity's path in the table is its declared key. Entities with the same partition fields
//     share partitions. A tag in the sort key ("track#") tells them apart, and a collection of only
//     some of them gets a common prefix ("whole_department/"). A parent that two collections share
//     is put between their children: collections that overlap get numbered prefixes ("1/", "2/"), in
//     an order that makes each a range. A child that comes later goes to the far side of its parent
//     by the prefix "!/" or "~/".
//  2. Patterns are taken in a fixed order: consistent ones, then most entities, whole records
//     before views, most parameters, most order fields, then ID. Among collections of one size,
//     the one with the fewest GSIs left to it goes first. Rates and the order of declaration play
//     no part.
//  3. A pattern that no path serves gets a cell in the lowest GSI with room, or else a new GSI.
//     Patterns whose fields nest, such as country, and country and state, share one path.
//  4. A path is kept only if the pattern then reads no other entity's items, and no pattern that
//     was served starts to.
//
// An AnyOf in one request stores each record once for each of its fields. With derived keys the
// copies get partitions of their own. With natural keys, if one of the fields is the partition key,
// the table is keyed by the parameter and that field's copy is the primary item.
//
// The result is not always minimal: the search for each entity's paths is bounded, and collections
// are taken one at a time. Whether a pattern is served is always asked of [design.Design.Serve],
// which is also what a store asks.
package derive

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// Result is the design that serves a model. It was reached from Base by adding only.
type Result struct {
	// Base is the frozen design that derivation started from.
	Base, Design *design.Design
	Reshapes     []design.Reshaping
	// Findings holds warnings and faults. With any fault, Design is nil.
	Findings design.Findings
	// Partial is then the design of the declarations that have no fault, if that is valid. It lets
	// `check` report more in one run, and must not be frozen.
	Partial *design.Design
}

// run holds the state of one derivation.
type run struct {
	model *decl.Model
	past  *past
	// out starts as the base, with the declared fields. A new entity has no
	// layout until its table's grid gives it one.
	out      *design.Design
	reshapes []design.Reshaping
	found    design.Findings
}

// Add derives the design that follows a history. If supersedes is not zero, it starts from the
// design before that step. It leaves out a declaration that has faults and goes on, so that one
// run reports every fault.
func Add(m *decl.Model, h design.History, supersedes int) Result {
	p := newPast(h, supersedes)
	r := &run{model: m, past: p, out: p.base.Clone(), found: m.AllFaults()}
	if len(h) > 0 && r.out.Model != m.ID {
		r.fault(&m.Site, "model-renamed", "has a history that belongs to the model "+r.out.Model, "restore the name, or start another history")
		return Result{Findings: r.found}
	}
	r.out.Model = m.ID
	r.retire()
	for _, e := range m.Entities {
		if len(e.Faults) == 0 {
			r.mergeEntity(e)
		}
	}
	for _, t := range m.Tables {
		if len(t.Faults) == 0 {
			r.table(t)
		}
	}
	slices.SortFunc(r.out.Entities, func(a, b design.Entity) int { return cmp.Compare(a.ID, b.ID) })
	r.out.Entities = slices.DeleteFunc(r.out.Entities, func(e design.Entity) bool { return e.Layout.Copies == nil })
	r.regroup()
	r.found = append(r.found, overLimits(m, r.out)...)
	if invalid := Compile(m, r.out); invalid != nil {
		return Result{Findings: append(r.found, invalid...)}
	}
	if r.found.Err() != nil {
		return Result{Findings: r.found, Partial: r.out}
	}
	return Result{Base: p.base, Design: r.out, Reshapes: r.reshapes, Findings: r.found}
}

func (r *run) fault(s *decl.Site, code, problem, fix string) {
	r.found = append(r.found, s.Finding(code, problem, fix))
}

// Compile returns the faults that the codec finds in a design. Each names its entity or table, and
// gets the place of that declaration.
func Compile(m *decl.Model, d *design.Design) design.Findings {
	_, err := codec.Compile(d)
	found, _ := err.(design.Findings) //nolint:errorlint // Compile's error is exactly this
	for i := range found {
		found[i].Place = m.Place
		if e := m.Entity(found[i].Entity); e != nil {
			found[i].Place = e.Place
		} else if t := d.Table(found[i].Table); t != nil && m.Table(t.ID) != nil {
			found[i].Place = m.Table(t.ID).Place
		}
	}
	return found
}

// retire marks the frozen entities that are no longer declared. It refuses one unless the user
// said that its records may go.
func (r *run) retire() {
	m := r.model
	for i := range r.out.Entities {
		e := &r.out.Entities[i]
		if m.Entity(e.ID) != nil || e.Retired {
			continue
		}
		if e.Retired = true; !slices.Contains(m.Retired, e.ID) {
			r.fault(&m.Site, "entity-missing", fmt.Sprintf("no longer declares the entity %s, whose records are in %s", e.ID, e.Layout.Table),
				fmt.Sprintf("declare it under that ID, or give NewModel ap.Retire(%q) to have them deleted, or ap.Reshape", e.ID))
		}
		for _, reshape := range m.Reshapes {
			if reshape.From == e.ID {
				r.reshape(reshape)
			}
		}
	}
}

func (r *run) reshape(reshape design.Reshaping) {
	if slices.ContainsFunc(reshape.To, func(id string) bool { return r.past.before.Entity(id) != nil }) {
		r.fault(&r.model.Site, "reshape-target", fmt.Sprintf("reshapes %s into an entity that is frozen already", reshape.From), "give the new entities new IDs")
	}
	r.reshapes = append(r.reshapes, reshape)
}
