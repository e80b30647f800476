package derive

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// This file finds the entities that should share partitions of the table. A family is a collection or a union
// that the table's own key can serve. Entities that families link, directly or not, are kin.

// keyDepth returns how many key fields of each entity a need uses, if the declared keys can serve
// it without an index. Otherwise it returns -1.
func (g *grid) keyDepth(n *need) int {
	depth := len(n.Equal) + len(n.Order)
	lead := g.row[n.Members[0].Entity]
	for _, m := range n.Members {
		d := g.row[m.Entity]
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

// findFamilies sets the depth of every need, and lists the families.
func (g *grid) findFamilies() {
	for _, n := range g.needs {
		if n.depth = g.keyDepth(n); n.depth < 0 || len(n.Members) == 1 {
			continue
		}
		g.allFamilies = append(g.allFamilies, n)
		for _, m := range n.Members {
			g.families[m.Entity] = append(g.families[m.Entity], n)
		}
	}
}

// kin returns d and every entity that families link it to, nearest first.
func (g *grid) kin(d *decl.Entity) []*decl.Entity {
	all := []*decl.Entity{d}
	for i := 0; i < len(all); i++ {
		for _, n := range g.families[all[i].ID] {
			for _, m := range n.Members {
				if other := g.row[m.Entity]; !slices.Contains(all, other) {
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
	placed := slices.DeleteFunc(slices.Clone(g.rows), func(d *decl.Entity) bool { return g.entity(d.ID) == nil })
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
	for _, n := range g.families[d.ID] {
		own, _ := n.member(d.ID)
		for _, m := range n.Members {
			e := g.entity(m.Entity)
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
	x, y := g.row[a.Entity], g.row[b.Entity]
	for from, to := range n.counterparts(a, b) {
		if x.Field(from).Type != y.Field(to).Type {
			return false
		}
	}
	return true
}
