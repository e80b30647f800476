package derive

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// This file asks design.Design.Serve whether the grid, as it stands, serves a pattern well enough.

// plan returns the grid's plan for one query of a pattern. It returns nil if the plan reads more
// than so many key ranges, has the wrong number of shards, or must filter out other entities'
// items when another key could avoid that.
func (g *grid) plan(p *decl.Pattern, q design.Query, ranges int) *design.Plan {
	plan := g.d.Serve(q)
	if plan == nil || len(plan.Legs) > ranges || p.OneRequest && plan.Requests() > 1 {
		return nil
	}
	for _, leg := range plan.Legs {
		// A store would prefer any later index to a key of the table that is sharded or shared.
		if p.ByCopy && (leg.Index.Name != "" || leg.Shards != max(1, q.Shards) || leg.Others != nil) {
			return nil
		}
		if q.Shards != 0 && leg.Shards != q.Shards || strangers(leg) != nil && !g.asPinned(p, leg) {
			return nil
		}
	}
	return plan
}

// strangers returns the other live entities whose items a leg may read and discard.
func strangers(leg *design.Leg) []string {
	var ids []string
	for _, o := range leg.Others {
		if !o.Entity.Retired && !slices.ContainsFunc(leg.Sources, func(s *design.Source) bool { return s.Entity == o.Entity }) {
			ids = append(ids, o.Entity.ID)
		}
	}
	return ids
}

// asPinned reports whether the leg reads only keys that the user pinned, and the pattern names no
// other index. Filtering is then the user's own choice.
func (g *grid) asPinned(p *decl.Pattern, leg *design.Leg) bool {
	derived := func(s *design.Source) bool { return !g.pinned[cell{s.Entity.ID, s.Copy.ID, s.Path.Index}] }
	return !slices.ContainsFunc(leg.Sources, derived) && (p.IndexNames == nil || slices.Contains(p.IndexNames, leg.Index.Name))
}

// met reports whether the grid serves a need from one key range.
func (g *grid) met(n *need) bool { return g.plan(n.pattern, n.Query, 1) != nil }

// open reports whether a need still wants a cell in an index. One that copies serve never does.
func (g *grid) open(n *need) bool {
	if n.pattern.Copied() || n.pattern.Split() && g.plans(n.pattern) != nil {
		return false
	}
	return !g.met(n)
}

// plans returns the plans by which the grid serves a pattern: one, or one for each field of an
// AnyOf. It returns nil if the grid does not serve the pattern as declared.
func (g *grid) plans(p *decl.Pattern) []*design.Plan {
	if p.Unique {
		return g.uniquePlans(p)
	}
	if !p.Split() {
		return listOf(g.plan(p, p.Query, 1))
	}
	needs := needsOf(p)
	if whole := g.plan(p, p.Query, len(needs)); whole != nil || p.Copied() {
		return listOf(whole)
	}
	var plans []*design.Plan
	for _, n := range needs {
		plans = append(plans, g.plan(p, n.Query, 1))
	}
	if slices.Contains(plans, nil) {
		return nil
	}
	return plans
}

func listOf(plan *design.Plan) []*design.Plan {
	if plan == nil {
		return nil
	}
	return []*design.Plan{plan}
}

func legsOf(plans []*design.Plan) []*design.Leg {
	var legs []*design.Leg
	for _, plan := range plans {
		legs = append(legs, plan.Legs...)
	}
	return legs
}

// guard remembers which partitions serve these needs, for [grid.undisturbed].
func (g *grid) guard(needs ...*need) {
	for _, n := range needs {
		if plan := g.plan(n.pattern, n.Query, 1); plan != nil {
			lead := plan.Legs[0].Sources[0].Path
			g.guarded[n] = design.Path{Index: lead.Index, Partition: lead.Partition}
		}
	}
}

// undisturbed reports whether the index still serves every guarded need, now that these entities
// have new paths in it.
func (g *grid) undisturbed(index string, entities ...string) bool {
	var entered []design.Path
	for _, id := range entities {
		entered = append(entered, design.Path{Partition: g.entity(id).Layout.Copies[0].Path(index).Partition})
	}
	whole := g.d
	defer func() { g.d = whole }()
	for n, read := range g.guarded {
		if read.Index != index || !slices.ContainsFunc(entered, func(p design.Path) bool { return p.Overlaps(&read) }) {
			continue
		}
		g.d = &design.Design{Tables: whole.Tables}
		for _, e := range whole.Entities {
			if n.has(e.ID) || slices.Contains(entities, e.ID) {
				g.d.Entities = append(g.d.Entities, e)
			}
		}
		if !g.met(n) {
			return false
		}
	}
	return true
}
