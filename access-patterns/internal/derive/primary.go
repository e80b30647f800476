package derive

import (
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// shapeTable chooses the key attributes of a new table.
func (g *grid) shapeTable() {
	keys := g.declared.Key
	if keys == nil && g.declared.Natural && len(g.rows) == 1 && g.placeNatural(g.rows[0]) {
		return
	}
	if keys == nil {
		keys = []design.Attribute{g.attribute("pk")}
		if !g.declared.NoSortKey {
			keys = append(keys, g.attribute("sk"))
		}
	}
	g.setKey(keys)
}

func (g *grid) setKey(keys []design.Attribute) {
	if g.table.Partition = keys[0]; len(keys) > 1 {
		g.table.Sort = new(keys[1])
	}
}

// attribute returns a string attribute with a name that nothing in the table has.
func (g *grid) attribute(wanted string) design.Attribute {
	return design.Attribute{Name: unused(wanted, g.inUse), Type: design.String}
}

// inUse reports whether a key, field, mark or dropped attribute in the table has this name.
func (g *grid) inUse(attribute string) bool {
	return slices.ContainsFunc(g.table.KeyAttributes(), func(a design.Attribute) bool { return a.Name == attribute }) ||
		slices.ContainsFunc(g.rows, func(d *decl.Entity) bool {
			_, mark := d.Marks[attribute]
			return mark || g.run.out.Entity(d.ID).Field(attribute) != nil || slices.Contains(d.Dropped, attribute)
		})
}

// arrivals returns the entities that need a new layout in the table: those that are new to it, and
// those whose key has changed. It takes the old layouts of the latter out of the grid.
func (g *grid) arrivals() []*decl.Entity {
	var arriving []*decl.Entity
	for _, d := range g.rows {
		e := g.entity(d.ID)
		if e == nil || !g.keeps(d, e) {
			arriving = append(arriving, d)
			// What a superseded step added was on the old items, so the new ones can have those cells.
			maps.DeleteFunc(g.superseded, func(c cell, _ bool) bool { return c.entity == d.ID })
			g.d.Entities = slices.DeleteFunc(g.d.Entities, func(e design.Entity) bool { return e.ID == d.ID })
		}
	}
	return arriving
}

// keeps reports whether an entity's frozen layout still has the key that is declared.
func (g *grid) keeps(d *decl.Entity, e *design.Entity) bool {
	l, want := &e.Layout, g.blankLayout(d, e)
	if !sameSet(l.Key, d.Key) || !sameSet(l.KeyOnly, want.KeyOnly) || !sameSet(l.Has, want.Has) || !maps.Equal(l.Marks, want.Marks) || d.Tenant != "" && !codec.BeginsWith(l, d.Tenant) {
		return false
	}
	path := &l.Copies[0].Paths[0]
	if pins := pinsOf(d); g.declared.Key != nil {
		if pinned, ok := g.pinnedPath(e, pins[0], g.table.Primary(), nil); ok {
			return path.Same(&pinned) && maps.Equal(l.Copies[0].Marks, pins[0].Marks)
		}
	}
	return path.Shards() == max(1, d.Shards) &&
		(g.table.Sort == nil || slices.Equal(path.Fields(), d.Key) && len(path.PartitionFields()) == d.Partition)
}

// blankLayout returns the entity's next layout, with no copies yet.
func (g *grid) blankLayout(d *decl.Entity, e *design.Entity) design.Layout {
	l := design.Layout{Generation: g.run.past.generations[d.ID] + 1, Table: g.table.Name, Key: slices.Clone(d.Key), Has: sorted(d.Has)}
	keyOnly := slices.Clone(d.KeyOnly)
	for name, parts := range d.Templates {
		// A field with the same name as a key attribute can only be stored inside that key.
		f := e.Field(name)
		if f != nil && !key(parts).raw() && slices.ContainsFunc(parts, func(p design.Part) bool { return p.Field == f.Name }) {
			keyOnly = append(keyOnly, f.Name)
		}
	}
	l.KeyOnly = sorted(keyOnly)
	for name, v := range d.Marks {
		if !g.pinnedAttribute(name) {
			if l.Marks == nil {
				l.Marks = map[string]design.Value{}
			}
			l.Marks[name] = v
		}
	}
	return l
}

// admit adds an entity to the grid, with a new layout that has these copies.
func (g *grid) admit(d *decl.Entity, copies ...design.Copy) {
	e := *g.run.out.Entity(d.ID)
	e.Layout = g.blankLayout(d, &e)
	e.Layout.Copies = copies
	g.d.Entities = append(g.d.Entities, e)
}

// placeEntities gives each arriving entity its primary key. If only a new table can hold one, it
// says why.
func (g *grid) placeEntities(arriving []*decl.Entity) (outgrown string) {
	var derived []*decl.Entity
	for _, d := range arriving {
		if g.earlier[d.ID] != nil && len(g.rows) == 1 {
			return "the key of its only entity changed"
		}
		switch placed, why := g.placePinned(d); {
		case why != "":
			return why
		case !placed:
			derived = append(derived, d)
		}
	}
	for _, d := range g.byKinship(derived) {
		if g.placeDerived(d) {
			continue
		}
		if !g.fresh && g.declared.Key == nil {
			return "its keys leave no room for " + d.ID
		}
		g.fault(&d.Site, "keys-ambiguous", "cannot be given keys that differ from the pinned ones in table "+g.declared.ID,
			"pin them with a Template for each key attribute and, if need be, a Mark; or give it a table of its own")
	}
	return ""
}

// refuseSecondMoves refuses a new key for an entity whose last move has had no contract step.
// Stores would have to write three layouts at once.
func (g *grid) refuseSecondMoves() {
	for _, d := range g.rows {
		e, was := g.entity(d.ID), g.run.past.before.Entity(d.ID)
		if e != nil && was != nil && e.Layout.Generation != was.Layout.Generation && g.run.past.moving(d.ID) {
			g.fault(&d.Site, "contract-first", "needs new keys, and is still also written under those from before its last move",
				"undo the change, run `new --contract`, and make it again; or replace that move with `new --supersedes`")
		}
	}
}

// placePinned adds an entity to the grid if its pins give it a primary key.
func (g *grid) placePinned(d *decl.Entity) (placed bool, outgrown string) {
	if g.declared.Key == nil {
		return false, ""
	}
	pins := pinsOf(d)[0]
	path, ok := g.pinnedPath(g.run.out.Entity(d.ID), pins, g.table.Primary(), nil)
	switch {
	case !ok && !slices.ContainsFunc(g.declared.Key, func(a design.Attribute) bool { return pins.Templates[a.Name] != nil }):
		return false, ""
	case !ok:
		g.fault(&d.Site, "template-invalid", "has a template for only one of the table's key attributes", "give the other one too")
	case !sameSet(path.Fields(), d.Key):
		g.fault(&d.Site, "key-not-unique", fmt.Sprintf("is identified by %q, but its pinned primary key holds %q", d.Key, path.Fields()),
			"make the key struct and the templates name the same fields, or two records may share an item")
	case overlapsAny(&path, g.earlier[d.ID]):
		return false, "the new keys of " + d.ID + " can equal its old ones"
	default:
		g.admit(d, design.Copy{Marks: pins.Marks, Paths: []design.Path{path}})
	}
	return true, ""
}

func overlapsAny(p *design.Path, layouts []*design.Layout) bool {
	return slices.ContainsFunc(layouts, func(l *design.Layout) bool {
		return slices.ContainsFunc(l.Copies, func(c design.Copy) bool { return p.Overlaps(&c.Paths[0]) })
	})
}

// vacant reports whether the path's keys differ from those of every item that the table may hold.
func (g *grid) vacant(p *design.Path) bool {
	layouts := slices.Concat(slices.Collect(maps.Values(g.earlier))...)
	for i := range g.d.Entities {
		layouts = append(layouts, &g.d.Entities[i].Layout)
	}
	return !overlapsAny(p, layouts)
}

// stringKeys reports whether the table's key attributes can hold derived keys.
func (g *grid) stringKeys(d *decl.Entity) bool {
	return !slices.ContainsFunc(g.table.Primary().Keys(), func(a design.Attribute) bool {
		return a.Type != design.String || d.Field(a.Name) != nil
	})
}

// placeDerived gives an entity a derived primary key. It prefers keys that no item has, that lie
// outside the range of every served pattern, and that are beside the entities it is read with.
// Failing that, it takes any unused keys, and a pattern whose range they spoil gets another path.
func (g *grid) placeDerived(d *decl.Entity) bool {
	place := func(paths []design.Path, good func() bool) bool {
		for _, path := range paths {
			if !g.vacant(&path) {
				continue
			}
			if g.admit(d, design.Copy{Paths: []design.Path{path}}); good() {
				return true
			}
			g.d.Entities = g.d.Entities[:len(g.d.Entities)-1]
		}
		return false
	}
	harmless := func() bool { return g.undisturbed("", d.ID) }
	return g.stringKeys(d) && (place(g.joiningPaths(d), func() bool { return harmless() && g.united(d) }) ||
		place(g.tablePaths(d), harmless) || place(g.tablePaths(d), func() bool { return true }))
}

// joiningPaths returns the paths that would put an entity in the partitions of its kin in a frozen
// table, whose keys were chosen without it. It tries its usual sort key, and then each of the
// [ends].
func (g *grid) joiningPaths(d *decl.Entity) []design.Path {
	if g.fresh || g.table.Sort == nil {
		return nil
	}
	sortKeys := []key{g.sortKey(d)}
	for _, end := range ends() {
		sortKeys = append(sortKeys, key{}.group(end).tag(g.tag(d.ID)).fields(d.Key[d.Partition:]...))
	}
	var paths []design.Path
	for _, partition := range g.kinPartitions(d) {
		for _, sortKey := range sortKeys {
			paths = append(paths, design.Path{Partition: partition.in(g.table.Partition), Sort: sortKey.in(*g.table.Sort)})
		}
	}
	return paths
}

// united reports whether the table serves each family of d whose entities are all placed.
func (g *grid) united(d *decl.Entity) bool {
	absent := func(m design.Member) bool { return g.entity(m.Entity) == nil }
	return !slices.ContainsFunc(g.families[d.ID], func(n *need) bool { return !slices.ContainsFunc(n.Members, absent) && !g.met(n) })
}

// tablePaths returns the derived primary keys that an entity could have, best first: in the
// partitions of an entity that it is read with, in those of all entities with the same partition
// fields, and in partitions of its own.
func (g *grid) tablePaths(d *decl.Entity) []design.Path {
	own := key{}.tag(g.tag(d.ID))
	if g.table.Sort == nil {
		return []design.Path{{Partition: g.partitionKey(own, d.Key, d.Shards).in(g.table.Partition)}}
	}
	fields := d.Key[:d.Partition]
	partitions := g.kinPartitions(d)
	// A shard straight after the tenant could not be told from the name of another partition.
	if label, ok := g.label(fields); ok && (label != nil || d.Shards <= 1) {
		partitions = append(partitions, g.partitionKey(label, fields, d.Shards))
	}
	partitions = append(partitions, g.partitionKey(own, fields, d.Shards), g.partitionKey(key{}.tag(g.tag(d.ID)+"@own"), fields, d.Shards))
	paths, sortKey := make([]design.Path, len(partitions)), g.sortKey(d)
	for i, partition := range partitions {
		paths[i] = design.Path{Partition: partition.in(g.table.Partition), Sort: sortKey.in(*g.table.Sort)}
	}
	return paths
}
