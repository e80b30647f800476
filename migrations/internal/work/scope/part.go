package scope

import "github.com/keyshift-dev/keyshift/design"

// Part is one record on the parts' side of a split or a merge.
type Part struct {
	design.Record
	Table *design.Table
	// Shared is the values that both sides hold, and Image those with the item's primary key.
	// The two sides agree on a part if their images are equal.
	Shared, Image design.Item
}

// Differing returns the shared attributes in which two parts differ.
func (p *Part) Differing(q *Part) []string { return differing(p.Shared, q.Shared) }
