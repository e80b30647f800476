package derive

import (
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// grid is one physical table while its keys are being derived. It works on a copy of the design,
// so that the attempt can be thrown away if a new table turns out to be needed.
//
// A path or copy that is on its way out is marked Pending here. It then still fills its cell, but
// Serve does not use it.
type grid struct {
	run      *run
	declared *decl.Table
	// d has the one table, and the entities that are in it so far.
	d     *design.Design
	table *design.Table
	// fresh says that the table is new. frozen is the number of its indexes that earlier steps made.
	fresh  bool
	frozen int

	// rows, patterns and needs are the table's declarations that have no fault.
	rows     []*decl.Entity
	patterns []*decl.Pattern
	needs    []*need
	row      map[string]*decl.Entity // by ID
	// allFamilies lists the table's families, and families those of each entity.
	allFamilies []*need
	families    map[string][]*need
	// arranged and short are made when first needed.
	arranged *arrangement
	short    *abbreviations
	// guarded holds the index and the partition key that each served need reads, so that no new path spoils it.
	guarded map[*need]design.Path
	// earlier holds the layouts that stages may have written to the table.
	earlier map[string][]*design.Layout
	// pinned holds the cells that pins ask for, and superseded those that only
	// a superseded step has.
	pinned, superseded map[cell]bool
	// claims holds the copies that keep values unique, and closed the indexes that a repack replaces.
	claims map[cell]bool
	closed map[string]bool
	found  design.Findings
}

// cell names one path of an entity. The index is "" for the table's own key, and the cell then
// stands for the whole copy.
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
		claims: map[cell]bool{}, closed: map[string]bool{}, row: map[string]*decl.Entity{}, families: map[string][]*need{},
	}
	g.table = &g.d.Tables[0]
	g.rows = slices.DeleteFunc(r.model.EntitiesOf(declared.ID), func(e *decl.Entity) bool { return len(e.Faults) > 0 })
	for _, e := range g.rows {
		g.row[e.ID] = e
	}
	for _, p := range r.model.Reads() {
		faulty := func(m design.Member) bool { return g.row[m.Entity] == nil }
		if p.Table == declared.ID && len(p.Faults) == 0 && !slices.ContainsFunc(p.Query.Members, faulty) {
			g.patterns, g.needs = append(g.patterns, p), append(g.needs, needsOf(p)...)
		}
	}
	slices.SortStableFunc(g.needs, compareNeeds)
	g.findFamilies()
	return g
}

// entity returns an entity of the grid, or nil if it has no keys there yet.
func (g *grid) entity(id string) *design.Entity { return g.d.Entity(id) }

// markKept marks the cells that declarations ask for by name, and the copies that are on their way
// out. It reports whether every unique field has its copy.
func (g *grid) markKept() bool {
	g.pinPaths()
	unique := g.keepUniques()
	g.staleCopies()
	return unique
}

func (g *grid) fault(s *decl.Site, code, problem, fix string) {
	g.found = append(g.found, s.Finding(code, problem, fix))
}

// fill gives every entity a layout and every pattern a path. If only a new table can do that, it
// says why. If the table is new already, it records a finding instead.
func (g *grid) fill() (outgrown string) {
	if g.fresh {
		g.shapeTable()
	}
	g.pinIndexes()
	g.holdSuperseded()
	arriving := g.arrivals()
	if g.markKept() && arriving == nil && g.complete() {
		return ""
	}
	g.guard(g.needs...)
	if why := g.placeEntities(arriving); why != "" {
		return why
	}
	g.pinPaths()
	if why := g.addUniques(); why != "" {
		return why
	}
	for _, p := range g.patterns {
		if p.Copied() && g.plans(p) == nil {
			if why := g.addCopies(p); why != "" {
				return why
			}
		}
	}
	return g.servePatterns()
}

// complete reports whether the grid serves every pattern as it stands, which is the usual case. If
// so, it records the warnings about them.
func (g *grid) complete() bool {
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

// servePatterns gives a path to each need that has none, in the order of [compareNeeds].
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

// advise warns about a pattern that is served, but reads other entities' items or misses old
// records.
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

// holdSuperseded reserves the cells that a superseded step filled. A stage that applied that step
// has its keys in those attributes, so no new path may use them.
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

// commit copies the finished grid into the run's design.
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

// sweep empties the cells that keep rejects. It lists the key attributes that only they used as
// removed, so that a contract step deletes them from the items.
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
