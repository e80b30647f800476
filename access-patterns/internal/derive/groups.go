package derive

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// This file orders entities within a partition of the table. A family is a collection or a union
// that the table's own key can serve. Entities that families link, directly or not, are kin.

// keyDepth returns how many key fields of each entity a need uses, if the declared keys can serve
// it without an index. Otherwise it returns -1.
func (g *grid) keyDepth(n *need) int {
	depth := len(n.Equal) + len(n.Order)
	lead := g.run.model.Entity(n.Members[0].Entity)
	for _, m := range n.Members {
		d := g.run.model.Entity(m.Entity)
		if m.When != nil || depth > len(d.Key) || len(n.Equal) < d.Partition || d.Partition != lead.Partition || d.Shards != lead.Shards {
			return -1
		}
		if !sameSet(n.equal(m), d.Key[:len(n.Equal)]) || !slices.Equal(n.order(m), d.Key[len(n.Equal):depth]) {
			return -1
		}
		fields := n.counterparts(n.Members[0], m)
		for i, name := range lead.Key[:depth] {
			if fields[name] != d.Key[i] {
				return -1
			}
		}
	}
	return depth
}

// families returns the families that d is in.
func (g *grid) families(d *decl.Entity) []*need {
	var all []*need
	for _, n := range g.needs {
		if _, member := n.member(d.ID); member && len(n.Members) > 1 && g.keyDepth(n) >= 0 {
			all = append(all, n)
		}
	}
	return all
}

// kin returns d and every entity that families link it to, nearest first.
func (g *grid) kin(d *decl.Entity) []*decl.Entity {
	all := []*decl.Entity{d}
	for i := 0; i < len(all); i++ {
		for _, n := range g.families(all[i]) {
			for _, m := range n.Members {
				if other := g.run.model.Entity(m.Entity); !slices.Contains(all, other) {
					all = append(all, other)
				}
			}
		}
	}
	return all
}

// byKinship orders entities so that each comes after one that it is read with, whose partition key
// it can then copy.
func (g *grid) byKinship(entities []*decl.Entity) []*decl.Entity {
	var order []*decl.Entity
	placed := slices.DeleteFunc(slices.Clone(g.rows), func(d *decl.Entity) bool { return g.d.Entity(d.ID) == nil })
	for _, start := range slices.Concat(placed, entities) {
		if len(order) == len(entities) {
			break
		}
		for _, d := range g.kin(start) {
			if slices.Contains(entities, d) && !slices.Contains(order, d) {
				order = append(order, d)
			}
		}
	}
	return order
}

// kinPartitions returns the partition keys that would put d in the same partitions as the entities
// that it is read with.
func (g *grid) kinPartitions(d *decl.Entity) []key {
	var all []key
	for _, n := range g.families(d) {
		own, _ := n.member(d.ID)
		for _, m := range n.Members {
			e := g.d.Entity(m.Entity)
			if e == nil {
				continue
			}
			k, whole := graft(e.Layout.Copies[0].Paths[0].Partition[0].Parts, n.counterparts(m, own))
			path := design.Path{Partition: k.in(g.table.Partition)}
			if whole && slices.Equal(path.Fields(), d.Key[:d.Partition]) && path.Shards() == max(1, d.Shards) && g.sameTypes(n, m, own) {
				all = append(all, k)
			}
		}
	}
	return all
}

// sameTypes reports whether two entities store the need's fields as the same types.
func (g *grid) sameTypes(n *need, a, b design.Member) bool {
	x, y := g.run.model.Entity(a.Entity), g.run.model.Entity(b.Entity)
	for from, to := range n.counterparts(a, b) {
		if x.Field(from).Type != y.Field(to).Type {
			return false
		}
	}
	return true
}

// sortKey returns an entity's sort key in the table: its tag, and then the rest of its key. Before
// the tag comes whatever makes each of its families one key range: the family's name, if other
// entities share the partition, and the key fields that the family has in common.
func (g *grid) sortKey(d *decl.Entity) key {
	var k key
	used, around := d.Partition, g.neighbours(d)
	groups := g.groups()
	for _, n := range groups {
		if side := g.side(d, n, groups); side != "" {
			k, around = k.group(n.ID).group(side), 0
			continue
		}
		if _, member := n.member(d.ID); !member {
			continue
		}
		if len(n.Members) < around {
			k = k.group(n.ID)
		}
		depth := max(used, g.keyDepth(n))
		k, used, around = k.fields(d.Key[used:depth]...), depth, len(n.Members)
	}
	return k.tag(g.tag(d.ID)).fields(d.Key[used:]...)
}

// side orders the entities of two families that overlap, such as two collections with the same
// parent and different children. It returns "1" if d is only in the group, "2" if it is in both,
// and "3" if it is only in the other family. Each family is then one key range, and the two share
// the middle. It returns "" if d is in no such pair.
func (g *grid) side(d *decl.Entity, group *need, groups []*need) string {
	other := g.crossing(group, groups)
	if other == nil {
		return ""
	}
	_, first := group.member(d.ID)
	_, last := other.member(d.ID)
	switch {
	case first && last:
		return "2"
	case first:
		return "1"
	case last:
		return "3"
	}
	return ""
}

// crossing returns the first family that overlaps the group and can be ordered with it by
// [grid.side]. Both must read whole partitions, and any third group that touches them must contain
// them both.
func (g *grid) crossing(group *need, groups []*need) *need {
	whole := func(n *need) bool {
		return len(n.Members) > 1 && g.keyDepth(n) == g.run.model.Entity(n.Members[0].Entity).Partition
	}
	for _, n := range g.needs {
		if slices.Contains(groups, n) || shared(n, group) == 0 || !whole(n) || !whole(group) {
			continue
		}
		if !slices.ContainsFunc(groups, func(o *need) bool {
			around := g.nests(n, o) && g.nests(group, o)
			return o != group && !around && shared(n, o)+shared(group, o) > 0
		}) {
			return n
		}
	}
	return nil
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

// groups returns the families that can each be one key range at the same time, largest first. Any
// two of them either share no entity, or one contains the other.
func (g *grid) groups() []*need {
	var candidates, chosen []*need
	for _, n := range g.needs {
		if len(n.Members) > 1 && g.keyDepth(n) >= 0 && !g.buries(n) {
			candidates = append(candidates, n)
		}
	}
	for _, n := range candidates {
		if !slices.ContainsFunc(chosen, func(o *need) bool { return !g.nests(n, o) && !g.nests(o, n) && shared(n, o) > 0 }) {
			chosen = append(chosen, n)
		}
	}
	slices.SortStableFunc(chosen, func(a, b *need) int {
		if len(a.Members) != len(b.Members) {
			return len(b.Members) - len(a.Members)
		}
		return g.keyDepth(a) - g.keyDepth(b)
	})
	return chosen
}

// nests reports whether inner's key range can lie inside outer's.
func (g *grid) nests(inner, outer *need) bool {
	return shared(inner, outer) == len(inner.Members) && g.keyDepth(inner) >= g.keyDepth(outer)
}

// shared counts the entities that two needs have in common.
func shared(a, b *need) int {
	count := 0
	for _, m := range a.Members {
		if _, ok := b.member(m.Entity); ok {
			count++
		}
	}
	return count
}

// buries reports whether serving a family from the table would push a pattern of one of its
// entities onto an index. That happens when the family's common fields must come before the
// entity's tag. The entity's pattern then keeps the table, unless only the family asks for
// consistent reads.
func (g *grid) buries(family *need) bool {
	return slices.ContainsFunc(g.needs, func(n *need) bool {
		return len(n.Members) == 1 && shared(n, family) == 1 && g.keyDepth(n) >= 0 && len(n.Equal) < g.keyDepth(family) &&
			(n.Consistent || !family.Consistent)
	})
}
