package derive

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// arrangement says how the table's sort keys make its families key ranges.
type arrangement struct {
	// groups are families that each get a common prefix, largest first. Any two of them either
	// share no entity, or one contains the other.
	groups []*need
	// ranks holds the start of the sort key for the entities of families that overlap. A query then
	// reads from the rank of its first entity to that of its last.
	ranks map[string]key
}

// arrange serves as many families from the table as it can, in the order of their needs.
func (g *grid) arrange() *arrangement {
	if g.arranged != nil {
		return g.arranged
	}
	var groups, overlapping []*need
	for _, n := range g.allFamilies {
		switch {
		case g.yields(n):
		case !slices.ContainsFunc(groups, func(o *need) bool { return g.cuts(n, o) }):
			groups = append(groups, n)
		case g.whole(n):
			overlapping = append(overlapping, n)
		}
	}
	a, served := &arrangement{ranks: map[string]key{}}, slices.Clone(groups)
	for _, n := range overlapping {
		together := linked(n, served, related)
		order := orderOf(together)
		if order == nil || slices.ContainsFunc(groups, func(o *need) bool { return !g.whole(o) && g.cuts(n, o) }) {
			continue
		}
		served = append(served, n)
		groups = slices.DeleteFunc(groups, func(o *need) bool { return g.whole(o) && slices.Contains(together, o) })
		a.rank(key{}.group(g.groupName(slices.MinFunc(together, compareNeeds).ID)), order, groups)
	}
	slices.SortStableFunc(groups, func(a, b *need) int {
		if len(a.Members) != len(b.Members) {
			return len(b.Members) - len(a.Members)
		}
		return a.depth - b.depth
	})
	a.groups, g.arranged = groups, a
	return a
}

// rank numbers entities in order. Those of one group keep one rank, since their own prefix orders them.
func (a *arrangement) rank(prefix key, order []string, groups []*need) {
	rank := 0
	for i, id := range order {
		if i == 0 || !slices.ContainsFunc(groups, func(n *need) bool { return n.has(id) && n.has(order[i-1]) }) {
			rank++
		}
		a.ranks[id] = prefix.group(fmt.Sprintf("%0*d", len(strconv.Itoa(len(order))), rank))
	}
}

// orderOf returns the entities of some needs in an order that makes each need a range, or nil.
func orderOf(needs []*need) []string {
	var sets [][]string
	for _, n := range needs {
		sets = append(sets, n.entities())
	}
	return consecutive(sorted(slices.Concat(sets...)), sets)
}

// sortKey returns an entity's sort key in the table: its tag, and then the rest of its key. Before
// the tag comes whatever makes each of its families one key range: its rank, the family's name if
// other entities share the partition, and the key fields that the family has in common.
func (g *grid) sortKey(d *decl.Entity) key {
	k, used, around := g.arrange().ranks[d.ID], d.Partition, 0
	if k == nil {
		around = g.neighbours(d)
	}
	for _, n := range g.arrange().groups {
		if !n.has(d.ID) {
			continue
		}
		if len(n.Members) < around {
			k = k.group(g.groupName(n.ID))
		}
		depth := max(used, n.depth)
		k, used, around = k.fields(d.Key[used:depth]...), depth, len(n.Members)
	}
	if slices.ContainsFunc(g.families[d.ID], func(n *need) bool { return n.last(d.ID) }) {
		k = k.group(ends()[1])
	}
	return k.tag(g.tag(d.ID)).fields(d.Key[used:]...)
}

// neighbours counts the entities that may share d's partitions, d among them.
func (g *grid) neighbours(d *decl.Entity) int {
	kin := g.kin(d)
	count := 0
	for _, other := range g.rows {
		if slices.ContainsFunc(kin, func(k *decl.Entity) bool { return slices.Equal(k.Key[:k.Partition], other.Key[:other.Partition]) }) {
			count++
		}
	}
	return count
}

// whole reports whether a family fixes only the partition key, and has no order.
func (g *grid) whole(n *need) bool { return n.depth == g.row[n.Members[0].Entity].Partition }

// cuts reports whether two families share entities, and neither's range can lie inside the other's.
func (g *grid) cuts(a, b *need) bool {
	nests := func(inner, outer *need) bool {
		return shared(inner, outer) == len(inner.Members) && inner.depth >= outer.depth
	}
	return related(a, b) && !nests(a, b) && !nests(b, a)
}

func related(a, b *need) bool { return shared(a, b) > 0 }

// shared counts the entities that two needs have in common.
func shared(a, b *need) int {
	count := 0
	for _, m := range a.Members {
		if b.has(m.Entity) {
			count++
		}
	}
	return count
}

// yields reports whether a family must leave the table to a consistent pattern of one of its
// entities, which no GSI could serve. Any other such pattern gets the index, since that lists one
// entity where the family's index would list them all.
func (g *grid) yields(family *need) bool {
	return slices.ContainsFunc(g.needs, func(n *need) bool {
		return n.Consistent && len(n.Members) == 1 && related(n, family) && n.depth >= 0 && len(n.Equal) < family.depth
	})
}

// together returns a need that reads all that n and the collections like it do, and a rank for each
// entity that makes each of those one range. It returns nil if there is no such collection.
func (g *grid) together(n *need) (*need, map[string]key) {
	plain := func(o *need) bool {
		return len(o.Members) > 1 && len(o.Order) == 0 && !o.Consistent && o.pattern.IndexNames == nil
	}
	if !plain(n) {
		return nil, nil
	}
	alike := slices.DeleteFunc(slices.Clone(g.needs), func(o *need) bool {
		return o == n || !plain(o) || !sameSet(o.Equal, n.Equal) || o.Shards != n.Shards
	})
	served, all := []*need{n}, *n
	all.Members = slices.Clone(n.Members)
	for _, o := range linked(n, alike, related)[1:] {
		differs := func(m design.Member) bool {
			own, has := all.member(m.Entity)
			return g.entity(m.Entity) == nil || has && !reflect.DeepEqual(own, m)
		}
		if !related(o, &all) || slices.ContainsFunc(o.Members, differs) || !g.open(o) || orderOf(append(slices.Clip(served), o)) == nil {
			continue
		}
		served = append(served, o)
		for _, m := range o.Members {
			if !all.has(m.Entity) {
				all.Members = append(all.Members, m)
			}
		}
	}
	if len(served) == 1 {
		return nil, nil
	}
	a := arrangement{ranks: map[string]key{}}
	a.rank(nil, orderOf(served), nil)
	return &all, a.ranks
}
