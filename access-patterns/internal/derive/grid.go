package derive

import (
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// grid is one physical table while it is derived. It works on a copy, so that
// an attempt that needs a new table can be thrown away.
//
// A path or copy that must serve nothing, because it is on its way out, is
// marked Pending here: Serve then passes over it, and it still fills its cell.
type grid struct {
	run      *run
	declared *decl.Table
	// d has the one table, and the entities that are in it so far.
	d     *design.Design
	table *design.Table
	// fresh says that the table is new, and frozen counts its frozen indexes.
	fresh  bool
	frozen int

	rows     []*decl.Entity
	patterns []*decl.Pattern
	needs    []*need
	// guarded holds the index and partitions of each need that is served so far.
	guarded map[*need]design.Path
	// earlier holds the layouts that stages may have written to the table.
	earlier map[string][]*design.Layout
	// pinned holds the cells that pins ask for, and superseded those that only
	// a superseded step has.
	pinned, superseded map[cell]bool
	found              design.Findings
}

// cell names a path. The index is "" for the table, and so for the whole copy.
type cell struct{ entity, copy, index string }

func (r *run) newGrid(declared *decl.Table, t design.Table, fresh bool) *grid {
	d := &design.Design{Tables: []design.Table{t}}
	for _, e := range r.out.Entities {
		if own := r.model.Entity(e.ID); e.Layout.Table == t.Name && (own == nil || own.Table == declared.ID) {
			d.Entities = append(d.Entities, e)
		}
	}
	g := &grid{
		run: r, declared: declared, d: d.Clone(), fresh: fresh, frozen: len(t.Indexes), earlier: r.past.layouts(t.Name),
		guarded: map[*need]design.Path{}, pinned: map[cell]bool{}, superseded: map[cell]bool{},
	}
	g.table = &g.d.Tables[0]
	g.rows = slices.DeleteFunc(r.model.EntitiesOf(declared.ID), func(e *decl.Entity) bool { return len(e.Faults) > 0 })
	for _, p := range r.model.Reads() {
		faulty := func(m design.Member) bool { return !slices.Contains(g.rows, r.model.Entity(m.Entity)) }
		if p.Table == declared.ID && len(p.Faults) == 0 && !slices.ContainsFunc(p.Query.Members, faulty) {
			g.patterns, g.needs = append(g.patterns, p), append(g.needs, needsOf(p)...)
		}
	}
	slices.SortStableFunc(g.needs, compareNeeds)
	return g
}

func (g *grid) fault(s *decl.Site, code, problem, fix string) {
	g.found = append(g.found, s.Finding(code, problem, fix))
}

// fill gives every entity a layout and every pattern a path. If only a new table
// can do that, it says why. A fresh table reports a finding instead.
func (g *grid) fill() (outgrown string) {
	if g.fresh {
		g.shapeTable()
	}
	g.pinIndexes()
	g.holdSuperseded()
	arriving := g.arrivals()
	g.pinPaths()
	g.staleCopies()
	if arriving == nil && g.settled() {
		return ""
	}
	g.guard(g.needs...)
	if why := g.placeEntities(arriving); why != "" {
		return why
	}
	g.pinPaths()
	for _, p := range g.patterns {
		if p.OneRequest && p.AnyOf() && g.plans(p) == nil {
			if why := g.addCopies(p); why != "" {
				return why
			}
		}
	}
	return g.servePatterns()
}

// settled reports whether the grid serves every pattern as it stands, which is
// the usual case, and if so gives its advice.
func (g *grid) settled() bool {
	all := make([][]*design.Plan, len(g.patterns))
	for i, p := range g.patterns {
		if all[i] = g.plans(p); all[i] == nil {
			return false
		}
	}
	for i, p := range g.patterns {
		g.advise(p, all[i])
	}
	return true
}

// servePatterns fills cells for the needs that lack them, in their fixed order.
func (g *grid) servePatterns() (outgrown string) {
	refused := map[*decl.Pattern]bool{}
	for rest := slices.Clone(g.needs); len(rest) > 0; {
		i := g.mostCramped(rest)
		n, before := rest[i], len(g.found)
		rest = slices.Delete(rest, i, i+1)
		if !refused[n.pattern] && g.open(n) {
			if why := g.serve(n); why != "" {
				return why
			}
			refused[n.pattern] = len(g.found) > before
		}
		g.guard(n)
	}
	for _, p := range g.patterns {
		plans := g.plans(p)
		if plans == nil && !refused[p] && g.found.Err() == nil {
			g.fault(&p.Site, "pattern-unserved", "cannot be served by any key of table "+g.declared.ID, "give its entities' fields the same types, and let no pinned key overlap theirs")
		}
		g.advise(p, plans)
	}
	return ""
}

// advise warns of what a served pattern will not do as its user may expect.
func (g *grid) advise(p *decl.Pattern, plans []*design.Plan) {
	warn := func(code, problem, fix string) { g.found = append(g.found, p.Warning(code, problem, fix)) }
	var others, unfilled []string
	for _, leg := range legsOf(plans) {
		others = append(others, strangers(leg)...)
		for _, s := range leg.Sources {
			d := g.run.model.Entity(s.Entity.ID)
			for _, f := range slices.Concat(s.Equal, s.Order) {
				if own := d.Field(f.Name); own != nil && !own.Optional && f.Optional && !d.Filled(f.Name) && !slices.Contains(d.Key, f.Name) {
					unfilled = append(unfilled, f.Name)
				}
			}
		}
	}
	if others != nil {
		warn("pattern-filtered", fmt.Sprintf("may also read, and discard, items of %q, which the pinned keys do not keep out of its range", sorted(others)),
			"nothing, if their key values differ; otherwise give the pattern an IndexName, and so an index of its own")
	}
	if unfilled != nil {
		warn("field-unfilled", fmt.Sprintf("misses any older record that lacks %q", sorted(unfilled)), "give the field a Fill, or say Renamed if it had another name, or make it optional with a pointer or omitempty")
	}
}

// holdSuperseded keeps derivation out of the cells that a superseded step
// filled, since a stage that applied it has other keys in them.
func (g *grid) holdSuperseded() {
	for i := range g.d.Entities {
		e := &g.d.Entities[i]
		was := g.run.past.head.Entity(e.ID)
		if was == nil || was.Layout.Generation != e.Layout.Generation {
			continue
		}
		for _, c := range was.Layout.Copies {
			own := e.Layout.Copy(c.ID)
			if own == nil {
				c.Pending, g.superseded[cell{e.ID, c.ID, ""}] = true, true
				c.Paths = slices.Clone(c.Paths)
				e.Layout.Copies = append(e.Layout.Copies, c)
				continue
			}
			for _, p := range c.Paths {
				if own.Path(p.Index) == nil {
					p.Pending, g.superseded[cell{e.ID, c.ID, p.Index}] = true, true
					own.Paths = append(own.Paths, p)
				}
			}
		}
	}
}

// commit writes the grid to the run's design.
func (g *grid) commit() {
	out := g.run.out
	g.table.NoStream, g.table.Existing = g.declared.NoStream, g.declared.Existing
	for i := range g.d.Entities {
		e := &g.d.Entities[i]
		sweep(e, func(c cell) bool { return !g.superseded[c] })
		*out.Entity(e.ID) = *e
	}
	g.setExpiry()
	g.refuseSecondMoves()
	if g.fresh {
		out.Tables = append(out.Tables, *g.table)
	} else {
		*out.Table(g.table.Name) = *g.table
	}
	g.run.found = append(g.run.found, g.found...)
}

// sweep empties the cells that are not to be kept, and records the attributes
// that this frees as removed.
func sweep(e *design.Entity, keep func(cell) bool) {
	l := &e.Layout
	freed := without(derivedAttributes(l), l.KeyOnly...)
	l.Copies = slices.DeleteFunc(l.Copies, func(c design.Copy) bool { return !keep(cell{e.ID, c.ID, ""}) })
	for i := range l.Copies {
		c := &l.Copies[i]
		c.Pending, c.Paths = false, slices.DeleteFunc(c.Paths, func(p design.Path) bool { return !keep(cell{e.ID, c.ID, p.Index}) })
		for j := range c.Paths {
			c.Paths[j].Pending = false
		}
	}
	aliased := func(name string) bool {
		f := e.Field(name)
		return f != nil && (f.Alias == name || f.Name == name)
	}
	e.Removed = without(sorted(slices.DeleteFunc(append(e.Removed, freed...), aliased)), derivedAttributes(l)...)
}
