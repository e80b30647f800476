package derive

import (
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// Derivation never changes a frozen path, so a model that has grown step by step can have more
// GSIs than it needs. This file finds the fewest of them that serve its patterns, and derives a
// new set where that would be smaller.

// usage is the cells that patterns read. The index "" stands for a copy.
type usage map[cell]bool

func (g *grid) usage(patterns []*decl.Pattern) usage {
	used := usage{}
	for _, p := range patterns {
		for _, leg := range legsOf(g.plans(p)) {
			for _, s := range leg.Sources {
				used[cell{s.Entity.ID, s.Copy.ID, ""}], used[cell{s.Entity.ID, s.Copy.ID, s.Path.Index}] = true, true
			}
		}
	}
	return used
}

// size counts the GSIs that the table would keep, and the entities' paths in its indexes.
func (g *grid) size(used usage) (gsis, paths int) {
	read := map[string]bool{}
	for c := range used {
		if c.index != "" && !g.pinned[c] {
			read[c.index], paths = true, paths+1
		}
	}
	for _, x := range g.table.Indexes {
		if !x.Local && (read[x.Name] || g.pinnedIndex(x.Name)) {
			gsis++
		}
	}
	return gsis, paths
}

// preferFewest orders the table's indexes so that patterns read as few of them as it can find. Of
// two indexes that serve a pattern equally well, a store reads the earlier. It returns the cells
// that are read before and after.
func (g *grid) preferFewest() (before, after usage) {
	frozen, reversed := g.table.Indexes, slices.Clone(g.table.Indexes)
	slices.Reverse(reversed)
	// Few patterns have a choice, so only those are planned again for each order.
	var free []*decl.Pattern
	before, fixed := usage{}, usage{}
	for _, p := range g.patterns {
		g.table.Indexes = frozen
		first := g.usage([]*decl.Pattern{p})
		maps.Copy(before, first)
		if g.table.Indexes = reversed; len(frozen) < 2 || maps.Equal(first, g.usage([]*decl.Pattern{p})) {
			maps.Copy(fixed, first)
		} else {
			free = append(free, p)
		}
	}
	best, after := frozen, before
	try := func(order []design.Index) {
		g.table.Indexes = order
		used := g.usage(free)
		maps.Copy(used, fixed)
		gsis, paths := g.size(used)
		least, fewest := g.size(after)
		if (gsis < least || gsis == least && paths < fewest) && !slices.ContainsFunc(free, func(p *decl.Pattern) bool { return g.plans(p) == nil }) {
			best, after = order, used
		}
	}
	try(reversed)
	for _, x := range frozen {
		try(append(slices.DeleteFunc(slices.Clone(best), func(o design.Index) bool { return o.Name == x.Name }), x))
	}
	g.table.Indexes = best
	return before, after
}

// Saving is what repacking one table gains.
type Saving struct {
	Table *decl.Table
	// Before and After count its GSIs, each after a contract step.
	Before, After int
}

// Repack returns the last step's design with a new, smaller set of GSIs beside the old one, in each
// table where that saves any. A contract step then removes the old set. That design must serve the
// model. Pinned and named indexes stay as they are.
func Repack(m *decl.Model, h design.History) (Result, []Saving) {
	p := newPast(h, 0)
	r := &run{model: m, past: p, out: p.head.Clone()}
	var savings []Saving
	for _, t := range m.Tables {
		now := r.newGrid(t, *r.current(t), false)
		now.markKept()
		_, used := now.preferFewest()
		before, _ := now.size(used)
		if before < 2 {
			continue
		}
		g := r.newGrid(t, *r.current(t), false)
		g.markKept()
		g.closeIndexes()
		g.guard(g.needs...)
		if g.servePatterns() != "" || g.found.Err() != nil {
			continue
		}
		if after, _ := g.size(g.usage(g.patterns)); after < before {
			g.found, savings = nil, append(savings, Saving{t, before, after})
			g.commit()
		}
	}
	return Result{Base: p.head, Design: r.out, Findings: overLimits(m, r.out)}, savings
}

// closeIndexes stops patterns from using the GSIs that derivation chose and named by itself.
func (g *grid) closeIndexes() {
	for _, x := range g.table.Indexes {
		names := func(p *decl.Pattern) bool { return slices.Contains(p.IndexNames, x.Name) }
		g.closed[x.Name] = !x.Local && !g.pinnedIndex(x.Name) && !slices.ContainsFunc(g.patterns, names)
	}
	for c := range g.pinned {
		g.closed[c.index] = false
	}
	for _, e := range g.d.Entities {
		for _, c := range e.Layout.Copies {
			for i := range c.Paths {
				c.Paths[i].Pending = c.Paths[i].Pending || g.closed[c.Paths[i].Index]
			}
		}
	}
}
