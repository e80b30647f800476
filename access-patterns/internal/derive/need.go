package derive

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// need is a query that one key range must answer. A pattern is one need, except that an AnyOf has
// one for each of its fields, and RequestPerEntity one for each entity.
type need struct {
	pattern *decl.Pattern
	design.Query
	// depth is its [grid.keyDepth].
	depth int
}

// needsOf returns a pattern's needs.
func needsOf(p *decl.Pattern) []*need {
	var needs []*need
	for _, m := range p.Query.Members {
		alternatives, first := decl.Alternatives(p.Query, m), 0
		if p.RequestPerEntity {
			first = len(needs)
		}
		for i, fields := range alternatives {
			if first+i == len(needs) {
				needs = append(needs, &need{pattern: p, Query: p.Query})
				needs[first+i].Members = nil
			}
			n, one := needs[first+i], design.Member{Entity: m.Entity, When: m.When, Fields: map[string][]string{}}
			for j, name := range n.Equal {
				one.Fields[name] = fields[j : j+1]
			}
			for _, name := range n.Order {
				one.Fields[name] = decl.FieldsOf(m, name)
			}
			if n.Members = append(n.Members, one); n.Attributes != nil {
				// The store drops a result that an earlier field matched too, so a view must project those fields.
				n.Attributes = slices.Concat(n.Attributes, slices.Concat(alternatives[:i]...))
			}
		}
	}
	for _, n := range needs {
		slices.SortFunc(n.Members, func(a, b design.Member) int { return cmp.Compare(a.Entity, b.Entity) })
	}
	return needs
}

// compareNeeds puts first the needs that the fewest cells could serve. It ignores rates and the
// order of declaration, so that editing those never changes a design.
func compareNeeds(a, b *need) int {
	return cmp.Or(
		cmp.Compare(firstIf(a.Consistent), firstIf(b.Consistent)),
		cmp.Compare(len(b.Members), len(a.Members)),
		cmp.Compare(firstIf(a.Attributes == nil), firstIf(b.Attributes == nil)),
		cmp.Compare(len(b.Equal), len(a.Equal)),
		cmp.Compare(len(b.Order), len(a.Order)),
		cmp.Compare(a.ID, b.ID))
}

// mostCramped returns the position of the need to serve next. That is the first, unless it is a
// collection. Among collections of its size, it is the one whose entities are in the most indexes
// already, since it has the fewest left to choose from.
func (g *grid) mostCramped(needs []*need) int {
	first, best, most := needs[0], 0, 0
	for i, n := range needs {
		if len(n.Members) == 1 || len(n.Members) != len(first.Members) || n.Consistent != first.Consistent {
			break
		}
		taken := map[string]bool{}
		for _, m := range n.Members {
			if e := g.entity(m.Entity); e != nil {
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
	if i := slices.IndexFunc(n.Members, func(m design.Member) bool { return m.Entity == entity }); i >= 0 {
		return n.Members[i], true
	}
	return design.Member{}, false
}

func (n *need) has(entity string) bool {
	return slices.ContainsFunc(n.Members, func(m design.Member) bool { return m.Entity == entity })
}

// last reports whether the pattern wants the entity sorted above its lists.
func (n *need) last(entity string) bool {
	return n.pattern.ParentLast && slices.ContainsFunc(n.pattern.Slots, func(s decl.Slot) bool { return s.Entity == entity && s.Field.Type.Kind() != reflect.Slice })
}

func (n *need) entities() (ids []string) {
	for _, m := range n.Members {
		ids = append(ids, m.Entity)
	}
	return ids
}

// counterparts maps each field that the need uses in one entity to the field with the same role in
// another.
func (n *need) counterparts(from, to design.Member) map[string]string {
	fields := map[string]string{}
	for name := range from.Fields {
		fields[from.Fields[name][0]] = to.Fields[name][0]
	}
	return fields
}

// conditions returns, in a fixed order, what a record must meet to be a result: the pattern's
// conditions, and that it has the optional fields that the query uses.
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

// sparse reports whether a record may lack the field, so that a key with it leaves some records
// out.
func sparse(e *design.Entity, field string) bool {
	return e.Field(field).Optional && !slices.Contains(e.Layout.Key, field)
}
