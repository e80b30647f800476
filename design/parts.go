package design

import "slices"

// Regrouping records that a record of the entity Whole holds the same values as some records of
// other entities, its parts. The function that [NewParts] made turns either into the other.
type Regrouping struct {
	Name  string       `json:"name"`
	Whole string       `json:"whole"`
	Parts []PartEntity `json:"parts"`
	// Merge says that the parts are the old entities. Otherwise the whole is.
	Merge bool `json:"merge,omitempty"`
}

// PartEntity is one of the parts of a [Regrouping].
type PartEntity struct {
	Entity string `json:"entity"`
	// Key maps each field of the whole's key to the field of the part's key that holds it.
	Key map[string]string `json:"key"`
}

// Regrouping returns the split or merge that the entity is on either side of, or nil.
func (d *Design) Regrouping(entity string) *Regrouping {
	return find(d.Regroupings, func(r *Regrouping) bool {
		return r.Whole == entity || slices.ContainsFunc(r.Parts, func(p PartEntity) bool { return p.Entity == entity })
	})
}
