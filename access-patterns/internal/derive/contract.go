package derive

import (
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// Contract returns the last step's design without what the model no longer needs, or nil if a
// contract step would remove nothing. That design must serve the model.
func Contract(m *decl.Model, h design.History) (*design.Design, design.Findings) {
	p := newPast(h, 0)
	r := &run{model: m, past: p, out: p.head.Clone()}
	r.out.Entities = slices.DeleteFunc(r.out.Entities, func(e design.Entity) bool { return e.Retired })
	r.out.Regroupings = nil
	var tables []design.Table
	for _, t := range m.Tables {
		g := r.newGrid(t, *r.current(t), false)
		g.contract()
		tables = append(tables, *g.table)
	}
	r.out.Tables = slices.DeleteFunc(r.out.Tables, func(t design.Table) bool { return (&design.Design{Tables: tables}).Table(t.Name) == nil })
	for _, t := range tables {
		*r.out.Table(t.Name) = t
	}
	if r.found != nil || !p.untidy() && h.Head().Data == nil && r.out.Checksum() == p.head.Checksum() {
		return nil, r.found
	}
	return r.out, nil
}

// contract removes the paths, copies, indexes, old field names and fills that no pattern uses and
// no pin asks for.
func (g *grid) contract() {
	g.markKept()
	// A store may read an index for a while after it is told of another. So the keys that patterns
	// leave in this step are written until the next.
	before, after := g.preferFewest()
	keep := func(c cell) bool {
		return before[c] || after[c] || g.pinned[c] || g.claims[c] || c.copy == "" && c.index == ""
	}
	occupied := map[string]bool{}
	for _, d := range g.rows {
		e := g.entity(d.ID)
		derived := derivedFields(e)
		replaced := g.endFills(d, e)
		for i := range e.Fields {
			if f := &e.Fields[i]; f.Alias != "" {
				e.Removed, f.Alias = append(e.Removed, f.Alias), ""
			}
		}
		sweep(e, keep)
		for _, name := range replaced {
			e.Replaced = sorted(slices.Concat(e.Replaced, e.Field(name).Was, []string{name}))
		}
		g.drop(d, e, slices.Concat(d.Dropped, replaced, endDerived(d, e, derived)))
		*g.run.out.Entity(e.ID) = *e
		for _, c := range e.Layout.Copies {
			for _, p := range c.Paths {
				occupied[p.Index] = true
			}
		}
	}
	g.table.Indexes = slices.DeleteFunc(g.table.Indexes, func(x design.Index) bool { return !x.Local && !occupied[x.Name] && !g.pinnedIndex(x.Name) })
	g.table.Expiry = g.expiry()
}

// drop removes the attributes that the user declared as Dropped, or replaced by a Converted field.
func (g *grid) drop(d *decl.Entity, e *design.Entity, names []string) {
	needed := slices.Concat(codec.KeyedFields(e), derivedAttributes(&e.Layout), e.Layout.Has, sortedKeys(e.Layout.Marks), sortedKeys(e.Layout.Copies[0].Marks))
	for _, name := range names {
		if slices.Contains(needed, name) {
			g.run.fault(&d.Site, "drop-refused", fmt.Sprintf("drops %q, which its keys or marks still need", name), "remove it from Dropped, or take it out of the pinned keys and marks")
			continue
		}
		e.Fields = slices.DeleteFunc(e.Fields, func(f design.Field) bool { return f.Name == name })
		e.Removed = sorted(append(e.Removed, name))
	}
}
