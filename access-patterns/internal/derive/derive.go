// Package derive chooses the keys and indexes that serve a model's patterns.
//
// Each table is a grid, with a row for each entity and a column for each index.
// A cell holds one path. Derivation starts from the frozen grid and only fills
// empty cells; [Contract] empties those that nothing uses. Whether a pattern is
// served is always asked of [design.Design.Serve], which is what a store asks.
package derive

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// Result is the design that serves a model, reached by only adding to Base.
type Result struct {
	// Base is the frozen design that derivation started from.
	Base, Design *design.Design
	Reshapes     []design.Reshaping
	// Findings holds warnings. If it holds anything else, Design is nil.
	Findings design.Findings
	// Partial is then what the sound declarations give, if that is valid. It is
	// for further checks, and must not be frozen.
	Partial *design.Design
}

// run is one derivation.
type run struct {
	model *decl.Model
	past  *past
	// out starts as the base, with the declared fields. A new entity has no
	// layout until its table's grid gives it one.
	out      *design.Design
	reshapes []design.Reshaping
	found    design.Findings
}

// Add derives the design that follows a history. If supersedes is not zero, it
// starts from the design before that step. A declaration with faults of its own
// is left out, so that one run reports all else.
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

// Compile returns the faults that the codec finds in a design, each at the
// declaration that it concerns.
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

// retire marks the frozen entities that are no longer declared.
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

// table derives one declared table: in its frozen table if that can serve it,
// and otherwise in a new one.
func (r *run) table(t *decl.Table) {
	if current := r.current(t); current != nil {
		why := outgrown(t, current)
		if why == "" {
			g := r.newGrid(t, *current, false)
			if why = g.fill(); why == "" {
				g.commit()
				return
			}
		}
		if t.Existing && named(current.Name, cmp.Or(t.Name, t.ID)) {
			r.fault(&t.Site, "table-existing", "belongs to another stack, and needs a new table because "+why,
				"remove Existing so that Keyshift makes the new table, or give Named the table that its owner will make")
			return
		}
	}
	g := r.newGrid(t, r.newTable(t), true)
	g.fill()
	g.commit()
}

// current returns the frozen table that realises a declared one, or nil.
func (r *run) current(t *decl.Table) *design.Table {
	var last *design.Table
	for i := range r.out.Tables {
		own := &r.out.Tables[i]
		if own.Name == cmp.Or(t.Name, t.ID) && r.model.Table(own.ID) == nil {
			own.ID = t.ID
		}
		if own.ID != t.ID {
			continue
		}
		if slices.ContainsFunc(r.past.base.Entities, func(e design.Entity) bool { return !e.Retired && e.Layout.Table == own.Name }) {
			return own
		}
		last = own
	}
	if last != nil && last.Name != cmp.Or(t.Name, t.ID) && r.past.left(last.Name) {
		return nil
	}
	return last
}

// outgrown says why the table's pins need another table, or returns "".
func outgrown(t *decl.Table, current *design.Table) string {
	if t.Name != "" && !named(current.Name, t.Name) {
		return "its name changed"
	}
	if t.Key != nil && !slices.Equal(t.Key, current.Primary().Keys()) {
		return "its key changed"
	}
	for _, x := range t.Indexes {
		if have := current.Index(x.Name); x.Local && (have == nil || !sameIndex(*have, pinnedIndex(x, current))) {
			return "an LSI cannot be added to a table, or changed"
		}
	}
	return ""
}

var suffix = regexp.MustCompile(`^(-[0-9]+)?$`)

// named reports whether name is one that [unused] can make of wanted.
func named(name, wanted string) bool {
	rest, ok := strings.CutPrefix(name, wanted)
	return ok && suffix.MatchString(rest)
}

// unused returns wanted, with a suffix if that is taken.
func unused(wanted string, taken func(string) bool) string {
	name := wanted
	for n := 2; taken(name); n++ {
		name = fmt.Sprintf("%s-%d", wanted, n)
	}
	return name
}

// newTable names a table. A name is never used again, since a table that has
// left the stack is retained.
func (r *run) newTable(t *decl.Table) design.Table {
	taken := func(name string) bool { return r.past.tables[name] || r.out.Table(name) != nil }
	return design.Table{ID: t.ID, Name: unused(cmp.Or(t.Name, t.ID), taken)}
}
