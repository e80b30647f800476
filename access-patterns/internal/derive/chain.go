package derive

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// chain is a group of one entity's needs that a single path serves.
//
// A path serves a need if the need's parameters are the path's first fields, in any order, and its
// order fields come next. So each need requires some sets of fields to be prefixes of the path:
// its parameters, those plus its first order field, and so on. Needs can share a path exactly
// when, of any two such sets, one contains the other.
type chain struct {
	entity *design.Entity
	needs  []*need
	sets   [][]string // smallest first
	// partition is the number of fields in the partition key, which is the fewest parameters that
	// any of the needs has. If fixed is set, a need with fewer may not join.
	partition int
	fixed     bool

	shards     int
	conditions []design.Condition
}

func newChain(e *design.Entity, n *need, m design.Member) *chain {
	c := &chain{entity: e, needs: []*need{n}, partition: len(n.Equal), shards: n.Shards, conditions: n.conditions(e, m)}
	fields := slices.Concat(n.equal(m), n.order(m))
	for size := len(n.Equal); size <= len(fields); size++ {
		c.sets = append(c.sets, fields[:size])
	}
	return c
}

// join returns a chain that serves the needs of both, or nil if no path can.
func (c *chain) join(o *chain) *chain {
	if c.shards != o.shards || !slices.Equal(c.conditions, o.conditions) || c.fixed && o.partition < c.partition {
		return nil
	}
	if a, b := c.names(), o.names(); a != nil && b != nil && !slices.Equal(a, b) {
		return nil
	}
	both := *c
	both.needs, both.partition = slices.Concat(c.needs, o.needs), min(c.partition, o.partition)
	both.sets = slices.Concat(c.sets, o.sets)
	slices.SortStableFunc(both.sets, func(a, b []string) int { return len(a) - len(b) })
	for i := 1; i < len(both.sets); i++ {
		if !subset(both.sets[i-1], both.sets[i]) {
			return nil
		}
	}
	return &both
}

// names returns the index names that the chain's patterns ask for.
func (c *chain) names() []string {
	for _, n := range c.needs {
		if n.pattern.IndexNames != nil {
			return n.pattern.IndexNames
		}
	}
	return nil
}

// fields returns the fields of the path, in order.
func (c *chain) fields() []string {
	var fields []string
	for _, set := range c.sets {
		fields = append(fields, without(set, fields...)...)
	}
	return fields
}

// when returns the conditions that the path must store. It leaves out "is present" for the path's
// own optional fields, since a record without one gets no key anyway.
func (c *chain) when() []design.Condition {
	var when []design.Condition
	fields := c.fields()
	for _, condition := range c.conditions {
		if condition != (design.Condition{Field: condition.Field}) || !slices.Contains(fields, condition.Field) || !sparse(c.entity, condition.Field) {
			when = append(when, condition)
		}
	}
	return when
}

// grow adds to a chain the other unserved needs of its entity that are best served by the same
// path.
func (g *grid) grow(seed *chain) *chain {
	first := seed.needs[0]
	var rest []*chain
	for _, n := range g.needs {
		m := n.Members[0]
		if n != first && len(n.Members) == 1 && m.Entity == seed.entity.ID && (first.Consistent || !n.Consistent) && g.open(n) {
			rest = append(rest, newChain(seed.entity, n, m))
		}
	}
	s := search{budget: 2000}
	s.cover([]*chain{seed}, rest)
	return s.best[0]
}

// search looks for the fewest chains that hold some needs. Its first answer is the greedy one, and
// it looks for a better one until its budget of tries runs out.
type search struct {
	best   []*chain
	budget int
}

func (s *search) cover(chains, rest []*chain) {
	if s.budget--; s.best != nil && (s.budget < 0 || len(chains) >= len(s.best)) {
		return
	}
	if len(rest) == 0 {
		s.best = chains
		return
	}
	for i, c := range chains {
		if joined := c.join(rest[0]); joined != nil {
			next := slices.Clone(chains)
			next[i] = joined
			s.cover(next, rest[1:])
		}
	}
	s.cover(append(slices.Clip(chains), rest[0]), rest[1:])
}
