package replay

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// Superseded reports whether an entity is the old side of a split or a merge that is cut over.
// Stores keep it in step until the contract step, but the model no longer declares it.
func Superseded(d *design.Design, entity string) bool {
	g := d.Regrouping(entity)
	if g == nil {
		return false
	}
	older, newer := g.Sides()
	return slices.Contains(older, entity) && !d.Entity(newer[0]).Pending
}
