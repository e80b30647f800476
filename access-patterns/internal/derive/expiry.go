package derive

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// expiry returns the attribute that the table's entities expire by, or "".
func (g *grid) expiry() string {
	name := ""
	for _, e := range g.rows {
		name = cmp.Or(name, e.Expiry)
	}
	return name
}

// setExpiry sets the table's time to live. It does not turn one on while records are moving into
// the table, since DynamoDB's deletes would look like differences when the move is verified.
func (g *grid) setExpiry() {
	want := g.expiry()
	if want != "" && want != g.table.Expiry {
		g.refuseAccidentalExpiry(want)
	}
	for _, d := range g.rows {
		e, was := g.entity(d.ID), g.run.past.before.Entity(d.ID)
		if e == nil {
			continue
		}
		if f := e.Field(d.Expiry); f != nil && f.Alias != "" && f.Alias == g.table.Expiry {
			return
		}
		reshaped := slices.ContainsFunc(g.run.reshapes, func(r design.Reshaping) bool { return slices.Contains(r.To, d.ID) })
		if want != g.table.Expiry && (reshaped || g.run.past.moving(d.ID) || was != nil && was.Layout.Generation != e.Layout.Generation) {
			want = ""
		}
	}
	g.table.Expiry = want
}

// refuseAccidentalExpiry refuses to turn on a time to live that would delete the records of
// another entity, because they hold a number under the same name. That can be so even after the
// field has left the entity's struct.
func (g *grid) refuseAccidentalExpiry(attribute string) {
	for _, d := range g.rows {
		e := g.entity(d.ID)
		if e == nil || d.Expiry != "" {
			continue
		}
		if f := e.Field(attribute); f != nil && f.Type == design.Number && (f.Name == attribute || f.Alias == attribute) {
			g.fault(&d.Site, "expiry-conflict", fmt.Sprintf("still has records with the number %q, by which DynamoDB would now delete them", attribute),
				"expire by another name; or first remove that attribute, with Dropped and `new --contract`")
		}
	}
}
