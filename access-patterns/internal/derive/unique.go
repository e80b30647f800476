package derive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// A record's unique fields key one more copy of it. Two records with the same values would need the
// same item, so DynamoDB refuses the second, and a lookup by those fields reads that item.

// keepUniques marks the copies that enforce the declared unique fields, so that they stay although
// no pattern reads them. It reports whether the grid has them all.
func (g *grid) keepUniques() bool {
	all := true
	for _, d := range g.rows {
		for _, fields := range d.Uniques {
			all = g.keepUnique(d, fields) && all
		}
	}
	return all
}

func (g *grid) keepUnique(d *decl.Entity, fields []string) bool {
	e := g.entity(d.ID)
	if e == nil {
		return false
	}
	for _, c := range e.Layout.Copies {
		at := cell{e.ID, c.ID, ""}
		if sameSet(c.Paths[0].Fields(), fields) && c.Paths[0].When == nil && c.Paths[0].Shards() == 1 && !g.superseded[at] && (c.ID == "" || c.Marks == nil) {
			g.claims[at] = true
			return true
		}
	}
	return false
}

// addUniques adds the copies that are missing. If only a new table has room for one, it says why.
func (g *grid) addUniques() (outgrown string) {
	for _, d := range g.rows {
		for _, fields := range d.Uniques {
			if g.entity(d.ID) == nil || g.keepUnique(d, fields) || g.addUnique(d, fields) {
				continue
			}
			if !g.fresh && g.declared.Key == nil {
				return fmt.Sprintf("its keys leave no room for the unique values of %s", d.ID)
			}
			g.fault(&d.Site, "copies-impossible", fmt.Sprintf("needs an item for each value of %q, and the keys of table %s leave no room for them", fields, g.declared.ID),
				"let it move to a new table: remove Existing, Key and the pinned indexes; or keep the values in a table of their own, with Sentinel")
		}
	}
	return ""
}

func (g *grid) addUnique(d *decl.Entity, fields []string) bool {
	e := g.entity(d.ID)
	if !g.hasRoomForCopies(e) {
		return false
	}
	label := strings.NewReplacer("#", "_", "/", "_").Replace(g.labelText(fields))
	for n := 1; n <= 1+len(g.run.past.open); n++ {
		name := numbered(label, n)
		path := design.Path{Partition: g.partitionKey(key{}.group(g.tag(d.ID)).group(g.groupName(name)), fields, 1).in(g.table.Partition)}
		if g.table.Sort != nil {
			path.Sort = key{}.tag(g.tag(d.ID)).in(*g.table.Sort)
		}
		if c := (design.Copy{ID: design.UniquePrefix + name, Paths: []design.Path{path}}); g.vacant(&path) && e.Layout.Copy(c.ID) == nil {
			e.Layout.Copies = append(e.Layout.Copies, c)
			return g.keepUnique(d, fields)
		}
	}
	return false
}

// hasRoomForCopies reports whether the table's key attributes can hold derived keys beside the entity's own.
func (g *grid) hasRoomForCopies(e *design.Entity) bool {
	return g.stringKeys(g.row[e.ID]) && !e.Layout.Copies[0].Paths[0].Partition[0].Natural()
}

// numbered returns the nth name that a copy's partitions could have.
func numbered(name string, n int) string {
	if n > 1 {
		return fmt.Sprintf("%s@%d", name, n)
	}
	return name
}

// anyUnique reports whether one of the table's entities has unique fields.
func (g *grid) anyUnique() bool {
	return slices.ContainsFunc(g.rows, func(d *decl.Entity) bool { return d.Uniques != nil })
}
