package derive

import (
	"cmp"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// need is a query that one key range must answer: a pattern, or one alternative
// of an any-of.
type need struct {
	pattern *decl.Pattern
	design.Query
}

// needsOf splits a pattern by its alternatives.
func needsOf(p *decl.Pattern) []*need {
	var needs []*need
	for _, m := range p.Query.Members {
		alternatives := decl.Alternatives(p.Query, m)
		for i, fields := range alternatives {
			if i == len(needs) {
				needs = append(needs, &need{p, p.Query})
				needs[i].Members = nil
			}
			n, one := needs[i], design.Member{Entity: m.Entity, When: m.When, Fields: map[string][]string{}}
			for j, name := range n.Equal {
				one.Fields[name] = fields[j : j+1]
			}
			for _, name := range n.Order {
				one.Fields[name] = decl.FieldsOf(m, name)
			}
			if n.Members = append(n.Members, one); n.Attributes != nil {
				// A result is dropped if it matches an earlier alternative.
				n.Attributes = slices.Concat(n.Attributes, slices.Concat(alternatives[:i]...))
			}
		}
	}
	for _, n := range needs {
		slices.SortFunc(n.Members, func(a, b design.Member) int { return cmp.Compare(a.Entity, b.Entity) })
	}
	return needs
}

// compareNeeds puts first the needs with the least choice of cells. Neither
// rates nor the order of declaration come into it.
func compareNeeds(a, b *need) int {
	first := func(is bool) int {
		if is {
			return 0
		}
		return 1
	}
	return cmp.Or(
		cmp.Compare(first(a.Consistent), first(b.Consistent)),
		cmp.Compare(len(b.Members), len(a.Members)),
		cmp.Compare(first(a.Attributes == nil), first(b.Attributes == nil)),
		cmp.Compare(len(b.Equal), len(a.Equal)),
		cmp.Compare(len(b.Order), len(a.Order)),
		cmp.Compare(a.ID, b.ID))
}

// mostCramped returns the position of the need to serve next. Among collections
// as large as the first need, it is the one whose members are in the most indexes
// already, and so has the fewest left that they can share.
func (g *grid) mostCramped(needs []*need) int {
	first, best, most := needs[0], 0, 0
	for i, n := range needs {
		if len(n.Members) == 1 || len(n.Members) != len(first.Members) || n.Consistent != first.Consistent {
			break
		}
		taken := map[string]bool{}
		for _, m := range n.Members {
			if e := g.d.Entity(m.Entity); e != nil {
				for _, p := range e.Layout.Copies[0].Paths {
					taken[p.Index] = true
				}
			}
		}
		if len(taken) > most {
			best, most = i, len(taken)
		}
	}
	return best
}

// equal returns the member's fields for the parameters, in order of their names.
func (n *need) equal(m design.Member) []string {
	var fields []string
	for _, name := range sorted(n.Equal) {
		fields = append(fields, m.Fields[name][0])
	}
	return fields
}

func (n *need) order(m design.Member) []string { return decl.Order(n.Query, m) }

// member returns the need's member for an entity.
func (n *need) member(entity string) (design.Member, bool) {
	i := slices.IndexFunc(n.Members, func(m design.Member) bool { return m.Entity == entity })
	if i < 0 {
		return design.Member{}, false
	}
	return n.Members[i], true
}

// counterparts maps the fields of one member to those of another.
func (n *need) counterparts(from, to design.Member) map[string]string {
	fields := map[string]string{}
	for name := range from.Fields {
		fields[from.Fields[name][0]] = to.Fields[name][0]
	}
	return fields
}

// conditions returns all that a record must meet to be a result, in a fixed
// order: the member's conditions, and that it has its optional fields.
func (n *need) conditions(e *design.Entity, m design.Member) []design.Condition {
	all := slices.Clone(m.When)
	for _, name := range slices.Concat(n.equal(m), n.order(m)) {
		if sparse(e, name) {
			all = append(all, design.Condition{Field: name})
		}
	}
	slices.SortFunc(all, func(a, b design.Condition) int {
		return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(a.Equals.Type, b.Equals.Type), cmp.Compare(a.Equals.Text, b.Equals.Text))
	})
	return slices.Compact(all)
}

// sparse reports whether a path with the field leaves some records out.
func sparse(e *design.Entity, field string) bool {
	return e.Field(field).Optional && !slices.Contains(e.Layout.Key, field)
}

// plan returns the plan for a query of the pattern if it takes at most so many
// key ranges, is sharded as asked, and needs no filter that could be avoided.
func (g *grid) plan(p *decl.Pattern, q design.Query, ranges int) *design.Plan {
	plan := g.d.Serve(q)
	if plan == nil || len(plan.Legs) > ranges || p.OneRequest && plan.Requests() > 1 {
		return nil
	}
	for _, leg := range plan.Legs {
		if q.Shards != 0 && leg.Shards != q.Shards || strangers(leg) != nil && !g.asPinned(p, leg) {
			return nil
		}
	}
	return plan
}

// strangers returns the live entities, besides its own, that a leg may read.
func strangers(leg *design.Leg) []string {
	var ids []string
	for _, o := range leg.Others {
		if !o.Entity.Retired && !slices.ContainsFunc(leg.Sources, func(s *design.Source) bool { return s.Entity == o.Entity }) {
			ids = append(ids, o.Entity.ID)
		}
	}
	return ids
}

// asPinned reports whether the leg reads only keys that the user chose, and the
// pattern asks for no other index.
func (g *grid) asPinned(p *decl.Pattern, leg *design.Leg) bool {
	derived := func(s *design.Source) bool { return !g.pinned[cell{s.Entity.ID, s.Copy.ID, s.Path.Index}] }
	return !slices.ContainsFunc(leg.Sources, derived) && (p.IndexNames == nil || slices.Contains(p.IndexNames, leg.Index.Name))
}

func (g *grid) met(n *need) bool { return g.plan(n.pattern, n.Query, 1) != nil }

// open reports whether a need still wants a cell. An any-of in one request is
// served by copies instead.
func (g *grid) open(n *need) bool {
	if n.pattern.AnyOf() && (n.pattern.OneRequest || g.plans(n.pattern) != nil) {
		return false
	}
	return !g.met(n)
}

// plans returns the plans by which the grid serves a pattern as it demands: one,
// or one for each alternative. It returns nil if the grid does not.
func (g *grid) plans(p *decl.Pattern) []*design.Plan {
	if p.Unique {
		return g.uniquePlans(p)
	}
	if !p.AnyOf() {
		return listOf(g.plan(p, p.Query, 1))
	}
	needs := needsOf(p)
	if whole := g.plan(p, p.Query, len(needs)); whole != nil || p.OneRequest {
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

// guard notes where the grid serves these needs, so that nothing new lands in
// their ranges.
func (g *grid) guard(needs ...*need) {
	for _, n := range needs {
		if plan := g.plan(n.pattern, n.Query, 1); plan != nil {
			lead := plan.Legs[0].Sources[0].Path
			g.guarded[n] = design.Path{Index: lead.Index, Partition: lead.Partition}
		}
	}
}

// undisturbed reports whether the index still serves all that it served, now
// that these entities have new paths in it.
func (g *grid) undisturbed(index string, entities ...string) bool {
	var entered []design.Path
	for _, id := range entities {
		entered = append(entered, design.Path{Partition: g.d.Entity(id).Layout.Copies[0].Path(index).Partition})
	}
	whole := g.d
	defer func() { g.d = whole }()
	for n, read := range g.guarded {
		if read.Index != index || !slices.ContainsFunc(entered, func(p design.Path) bool { return p.Overlaps(&read) }) {
			continue
		}
		g.d = &design.Design{Tables: whole.Tables}
		for _, e := range whole.Entities {
			if _, member := n.member(e.ID); member || slices.Contains(entities, e.ID) {
				g.d.Entities = append(g.d.Entities, e)
			}
		}
		if !g.met(n) {
			return false
		}
	}
	return true
}
