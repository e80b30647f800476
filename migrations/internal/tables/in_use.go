package tables

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// Read returns the tables that stores read under a routed design.
func Read(d *design.Design) (tables []string) {
	for _, e := range d.Entities {
		if !e.Retired && !e.Pending {
			tables = append(tables, e.Layout.Table)
		}
	}
	return tables
}

// Written returns the tables that stores write under a routed design.
func Written(d *design.Design) []string {
	tables := Read(d)
	for _, e := range d.Entities {
		if e.Shadow != nil && !e.Retired {
			tables = append(tables, e.Shadow.Table)
		}
	}
	return tables
}

// InUse returns the tables that stores write under a routed design, and those that a step is filling.
func InUse(d *design.Design) []string {
	tables := Written(d)
	for _, e := range d.Entities {
		if e.Pending && !e.Retired {
			tables = append(tables, e.Layout.Table)
		}
		for _, l := range e.Dormant {
			if l.Generation > e.Layout.Generation {
				tables = append(tables, l.Table)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(tables)))
}
