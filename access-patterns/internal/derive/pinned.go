package derive

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// pinnedIndex fills in the defaults of a pinned index.
func pinnedIndex(x design.Index, t *design.Table) design.Index {
	if x.Local && x.Partition == nil {
		x.Partition = t.Primary().Partition
	}
	if x.Include = sorted(x.Include); x.Include != nil {
		x.Projection = cmp.Or(x.Projection, design.ProjectInclude)
	}
	x.Projection = cmp.Or(x.Projection, design.ProjectAll)
	return x
}

func sameIndex(a, b design.Index) bool {
	return a.Local == b.Local && a.Projection == b.Projection && sameSet(a.Include, b.Include) &&
		slices.Equal(a.Partition, b.Partition) && slices.Equal(a.Sort, b.Sort)
}

func (g *grid) pinnedIndex(name string) bool {
	return slices.ContainsFunc(g.declared.Indexes, func(x design.Index) bool { return x.Name == name })
}

func (g *grid) pinnedAttribute(name string) bool {
	is := func(a design.Attribute) bool { return a.Name == name }
	return slices.ContainsFunc(g.declared.Key, is) ||
		slices.ContainsFunc(g.declared.Indexes, func(x design.Index) bool { return slices.ContainsFunc(x.Keys(), is) })
}

// pinIndexes adds the pinned indexes that the table lacks.
func (g *grid) pinIndexes() {
	byName := func(a, b design.Index) int { return cmp.Compare(a.Name, b.Name) }
	for _, x := range slices.SortedFunc(slices.Values(g.declared.Indexes), byName) {
		x = pinnedIndex(x, g.table)
		if have := g.table.Index(x.Name); have == nil {
			g.table.Indexes = append(g.table.Indexes, x)
		} else if !sameIndex(*have, x) {
			g.fault(&g.declared.Site, "index-changed", fmt.Sprintf("pins other keys or another projection for the index %s, which DynamoDB cannot change", x.Name),
				"give the changed index a new name; a contract step then removes the old one")
		}
	}
}

// pinsOf returns the pins of each item of a record, the primary first. Each includes the templates
// and conditions that the entity gives all of them.
func pinsOf(d *decl.Entity) []decl.Copy {
	copies := slices.SortedStableFunc(slices.Values(d.Copies), func(a, b decl.Copy) int { return cmp.Compare(a.ID, b.ID) })
	if len(copies) == 0 || copies[0].ID != "" {
		copies = slices.Insert(copies, 0, decl.Copy{})
	}
	for i := range copies {
		c := &copies[i]
		templates, sparse := map[string][]design.Part{}, map[string][]design.Condition{}
		for name, v := range d.Marks {
			templates[name] = key{}.literal(v.Text) // for an index that is keyed by a mark
		}
		for _, pins := range []decl.Pins{d.Pins, c.Pins} {
			maps.Copy(templates, pins.Templates)
			maps.Copy(sparse, pins.Sparse)
		}
		c.Templates, c.Sparse = templates, sparse
	}
	return copies
}

// pinnedPath returns a copy's path in a pinned index. It reports whether the copy has every key
// attribute of the index: from a template, as a field, or as a key of the table.
func (g *grid) pinnedPath(e *design.Entity, pins decl.Copy, x *design.Index, table *design.Path) (design.Path, bool) {
	d := g.run.model.Entity(e.ID)
	var templates []design.Template
	for _, a := range x.Keys() {
		parts := slices.Clone(key(pins.Templates[a.Name]))
		if i := slices.Index(g.table.Primary().Keys(), a); table != nil && i >= 0 {
			parts = table.Templates()[i].Parts
		} else if f := e.Field(a.Name); parts == nil && f != nil && d.Field(f.Name) != nil && !slices.Contains(d.KeyOnly, f.Name) {
			parts = raw(f.Name)
		} else if parts.raw() && a.Type == design.String && e.Field(parts[0].Field).Type.Stored() != design.String {
			parts[0].Encoding = design.Text
		}
		if len(parts) == 0 {
			return design.Path{}, false
		}
		templates = append(templates, parts.in(a)...)
	}
	n := len(x.Partition)
	return design.Path{Index: x.Name, Partition: templates[:n:n], Sort: templates[n:], When: pins.Sparse[x.Name]}, n > 0
}

// pinPaths gives the entities in the grid the copies and paths that their pins ask for.
func (g *grid) pinPaths() {
	for _, d := range g.rows {
		e := g.entity(d.ID)
		if e == nil {
			continue
		}
		for _, pins := range pinsOf(d) {
			if c := g.pinCopy(d, e, pins); c != nil {
				g.pinCells(e, c, pins)
			}
		}
	}
}

// pinCopy returns the entity's copy with the ID of the pins, and adds it if it is new.
func (g *grid) pinCopy(d *decl.Entity, e *design.Entity, pins decl.Copy) *design.Copy {
	path, pinned := g.pinnedPath(e, pins, g.table.Primary(), nil)
	at, c := cell{e.ID, pins.ID, ""}, e.Layout.Copy(pins.ID)
	if _, seen := g.pinned[at]; seen || pins.ID == "" {
		g.pinned[at] = pinned && g.declared.Key != nil
		return c
	}
	switch g.pinned[at] = pinned; {
	case !pinned:
		g.fault(&d.Site, "template-invalid", fmt.Sprintf("has no primary key for its copy %q", pins.ID), "give the copy a Template for each key attribute of the table")
		return nil
	case c == nil:
		e.Layout.Copies = append(e.Layout.Copies, design.Copy{ID: pins.ID, Marks: pins.Marks, Paths: []design.Path{path}})
	case !c.Paths[0].Same(&path) || !maps.Equal(c.Marks, pins.Marks):
		g.fault(&d.Site, "copy-changed", fmt.Sprintf("pins another key or mark for its frozen copy %q", pins.ID), "give the changed copy a new ID, and keys that cannot equal the old")
	default:
		c.Pending = false
		delete(g.superseded, at)
	}
	return e.Layout.Copy(pins.ID)
}

// pinCells gives a copy its path in each pinned index whose key attributes it has.
func (g *grid) pinCells(e *design.Entity, c *design.Copy, pins decl.Copy) {
	for i := range len(g.table.Indexes) {
		x := g.table.Indexes[i]
		if !g.pinnedIndex(x.Name) {
			continue
		}
		path, ok := g.pinnedPath(e, pins, &x, &c.Paths[0])
		if !ok {
			continue
		}
		have := c.Path(x.Name)
		switch {
		case have == nil && !clashes(c, &path) && !relocated(c, x, path):
			c.Paths = append(c.Paths, path)
		case have == nil || !have.Same(&path):
			path.Index = g.relocate(c, x, path)
		}
		// Patterns stop using the keys of earlier templates, so that a contract step can remove them.
		for j := range c.Paths {
			old := &c.Paths[j]
			substitute, _ := substituteFor(x, path, old.Index)
			if old.Index == x.Name || named(old.Index, x.Name) && sameIndex(*g.table.Index(old.Index), substitute) {
				old.Pending = old.Index != path.Index
			}
		}
		at := cell{e.ID, c.ID, path.Index}
		g.pinned[at] = true
		delete(g.superseded, at)
	}
}

// clashes reports whether the copy already makes one of the path's attributes from another
// template.
func clashes(c *design.Copy, p *design.Path) bool {
	have := made(c)
	return slices.ContainsFunc(p.Templates(), func(t design.Template) bool {
		other, ok := have[t.Attribute]
		return ok && !slices.Equal(other.Parts, t.Parts)
	})
}

// relocate handles a template that has changed. Readers need the old keys until every item has the
// new ones, so the two cannot share an attribute. The new keys go in a substitute for the pinned
// index, whose name it returns.
func (g *grid) relocate(c *design.Copy, x design.Index, path design.Path) string {
	home := relocated(c, x, path)
	for n := 2; ; n++ {
		substitute, moved := substituteFor(x, path, fmt.Sprintf("%s-%d", x.Name, n))
		switch have := c.Path(substitute.Name); {
		case have != nil && have.Same(&moved):
			return substitute.Name
		case have != nil || home:
			continue
		case g.table.Index(substitute.Name) == nil:
			g.table.Indexes = append(g.table.Indexes, substitute)
		}
		if sameIndex(*g.table.Index(substitute.Name), substitute) {
			c.Paths = append(c.Paths, moved)
			return substitute.Name
		}
	}
}

// relocated reports whether a substitute for the index holds the path. The path then stays there.
func relocated(c *design.Copy, x design.Index, path design.Path) bool {
	return slices.ContainsFunc(c.Paths, func(p design.Path) bool {
		_, moved := substituteFor(x, path, p.Index)
		return p.Index != x.Name && named(p.Index, x.Name) && p.Same(&moved)
	})
}

// substituteFor returns a GSI like x, but with key attributes of its own, and the path moved into
// it.
func substituteFor(x design.Index, path design.Path, name string) (design.Index, design.Path) {
	x.Name, x.Local, x.Partition, x.Sort = name, false, slices.Clone(x.Partition), slices.Clone(x.Sort)
	path.Index, path.Partition, path.Sort = name, slices.Clone(path.Partition), slices.Clone(path.Sort)
	for i := range x.Partition {
		x.Partition[i].Name = fmt.Sprintf("%s-pk%d", name, i+1)
		path.Partition[i].Attribute = x.Partition[i].Name
	}
	for i := range x.Sort {
		x.Sort[i].Name = fmt.Sprintf("%s-sk%d", name, i+1)
		path.Sort[i].Attribute = x.Sort[i].Name
	}
	return x, path
}
