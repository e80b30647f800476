package derive

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

func copyTag(i int) string { return "copy" + strconv.Itoa(i+1) }

// copyMark is the value that tells the ith of n copies from the others.
func copyMark(i, n int, name string) design.Value {
	if n == 2 {
		return design.Value{Type: design.Bool, Text: strconv.FormatBool(i == 0)}
	}
	return design.Value{Type: design.String, Text: name}
}

// addCopies serves a pattern with ByCopy, or an AnyOf in one request. It stores a copy of each
// record, for each field of an AnyOf, in partitions that only this pattern uses. The primary items
// stay as they are. If only a new table has room for the copies, it says why.
func (g *grid) addCopies(p *decl.Pattern) (outgrown string) {
	room := g.table.Sort != nil
	for _, m := range p.Query.Members {
		e := g.entity(m.Entity)
		if e == nil {
			return "" // The entity got no keys, and a finding says why.
		}
		room = room && g.hasRoomForCopies(e)
	}
	for n := 1; room && n <= 1+len(g.run.past.open); n++ {
		if g.tryCopies(p, n) {
			return ""
		}
	}
	if !g.fresh && g.declared.Key == nil && !g.declared.NoSortKey {
		return "its keys leave no room for the copies of " + p.ID
	}
	g.fault(&p.Site, "copies-impossible", "needs copies of its records, and the keys of table "+g.declared.ID+" leave no room for them",
		"let it move to a new table: remove NoSortKey, Existing, Key and the pinned indexes (NaturalKeys keeps plain attributes); or remove OneRequest or ByCopy")
	return ""
}

// tryCopies adds the pattern's copies under the nth name that their partitions could have. It
// fails if items from an earlier step may still have those keys.
func (g *grid) tryCopies(p *decl.Pattern, n int) bool {
	group := numbered(p.ID, n)
	added := map[string][]design.Copy{}
	for i, alternative := range needsOf(p) {
		for _, m := range alternative.Members {
			c := g.newCopy(alternative, m, group, i)
			if !g.vacant(&c.Paths[0]) || g.entity(m.Entity).Layout.Copy(c.ID) != nil {
				return false
			}
			added[m.Entity] = append(added[m.Entity], c)
		}
	}
	for id, copies := range added {
		l := &g.entity(id).Layout
		l.Copies = append(l.Copies, copies...)
	}
	if g.plans(p) != nil {
		return true
	}
	for id, copies := range added {
		l := &g.entity(id).Layout
		l.Copies = l.Copies[:len(l.Copies)-len(copies)]
	}
	return false
}

// newCopy returns the copy for the ith field of an AnyOf. Its key holds the record's whole key,
// unless the pattern is Unique.
func (g *grid) newCopy(n *need, m design.Member, group string, i int) design.Copy {
	e, used := g.entity(m.Entity), slices.Concat(n.equal(m), n.order(m))
	c := design.Copy{ID: group + "/" + copyTag(i)}
	sortKey := key{}.fields(n.order(m)...).tag(g.tag(e.ID))
	if n.pattern.Unique {
		mark := unused(cmp.Or(n.pattern.CopyMark, "copy"), g.inUse)
		c.Marks = map[string]design.Value{mark: {Type: design.String, Text: copyTag(i)}}
	} else {
		if n.pattern.AnyOf() {
			sortKey = sortKey.tag(copyTag(i))
		}
		sortKey = sortKey.fields(without(e.Layout.Key, used...)...)
	}
	c.Paths = []design.Path{{
		Partition: g.partitionKey(key{}.group(g.groupName(group)), n.equal(m), n.Shards).in(g.table.Partition),
		Sort:      sortKey.in(*g.table.Sort),
		When:      newChain(e, n, m).when(),
	}}
	return c
}

// asserts reports whether the copy is keyed by exactly the fields that a Unique pattern says are
// unique.
func asserts(p *decl.Pattern, entity string, c *design.Copy) bool {
	return p.Unique && slices.ContainsFunc(needsOf(p), func(n *need) bool {
		m, ok := n.member(entity)
		return ok && sameSet(c.Paths[0].Fields(), slices.Concat(n.equal(m), n.order(m)))
	})
}

// staleCopies stops patterns from using the copies that were keyed for a Unique which is no longer
// declared. Such a copy would refuse records that are now allowed, so a contract step must remove
// it.
func (g *grid) staleCopies() {
	for i := range g.d.Entities {
		e := &g.d.Entities[i]
		for j := 1; j < len(e.Layout.Copies); j++ {
			c := &e.Layout.Copies[j]
			if restsOnAssertion(&e.Layout, c) && !g.pinned[cell{e.ID, c.ID, ""}] && !g.claims[cell{e.ID, c.ID, ""}] {
				c.Pending = c.Pending || !slices.ContainsFunc(g.patterns, func(p *decl.Pattern) bool { return asserts(p, e.ID, c) })
			}
		}
	}
}

// restsOnAssertion reports whether two records could want the same key for the copy, so that only
// Unique keeps them apart.
func restsOnAssertion(l *design.Layout, c *design.Copy) bool {
	return !subset(l.Key, c.Paths[0].Fields()) || slices.ContainsFunc(l.Copies, func(o design.Copy) bool {
		return o.ID != c.ID && o.Paths[0].Overlaps(&c.Paths[0])
	})
}

// uniquePlans is [grid.plans] for a Unique pattern. It considers only the copies that enforce the
// uniqueness.
func (g *grid) uniquePlans(p *decl.Pattern) []*design.Plan {
	for _, m := range p.Query.Members {
		e := g.entity(m.Entity)
		if e == nil {
			return nil
		}
		for i := range e.Layout.Copies {
			if c := &e.Layout.Copies[i]; !c.Pending && (!asserts(p, e.ID, c) || !restsOnAssertion(&e.Layout, c)) {
				c.Pending = true
				defer func() { c.Pending = false }()
			}
		}
	}
	return listOf(g.plan(p, p.Query, 1))
}
