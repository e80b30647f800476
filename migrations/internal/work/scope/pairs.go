package scope

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Pair is two attributes that hold one value: the two sides of a rename or a conversion, before its
// cutover. Stores still read Old.
type Pair struct {
	Old, New string
	// Optional says that a record may lack the value.
	Optional bool

	conversion *design.Fill // nil for a rename
}

// pairs returns the pairs that a form's items have.
func pairs(f *codec.Form) (all []Pair) {
	e := f.Entity
	for _, field := range e.Fields {
		if field.Pending && !slices.Contains(f.Layout.KeyOnly, field.Name) {
			all = append(all, Pair{Old: field.Alias, New: field.Name, Optional: field.Optional})
		}
	}
	for _, fill := range e.Fills {
		if fill.Pending {
			field := e.Field(fill.Outputs[0])
			all = append(all, Pair{e.Field(fill.Inputs[0]).Attribute(), field.Name, field.Optional, &fill})
		}
	}
	return all
}

// Pairs returns the pairs of a form, if the scope rewrites it.
func (s *Scope) Pairs(f *codec.Form) []Pair {
	if r := s.rewrites[f]; r != nil {
		return r.pairs
	}
	return nil
}

// Renames reports whether the scope keeps any value under two names.
func (s *Scope) Renames() bool {
	return len(s.Tables(func(f *codec.Form) bool { return len(s.Pairs(f)) > 0 })) > 0
}

// Back returns the value of p.Old that a value of p.New stands for. The error is
// a [*design.ItemError].
func (s *Scope) Back(f *codec.Form, p Pair, v types.AttributeValue) (types.AttributeValue, error) {
	if p.conversion == nil {
		return v, nil
	}
	e := &design.Entity{Fields: f.Entity.Fields, Fills: []design.Fill{*p.conversion}}
	record, _, err := s.Transforms.Write(e, design.Item{p.New: v}, nil)
	return record[e.Current(p.conversion.Inputs[0])], err
}

// clashes reports whether an item that the step has not touched holds a value of
// its own under the new name of a conversion. A release that went out before the
// step may have written both.
func (s *Scope) clashes(f *codec.Form, p Pair, item design.Item) bool {
	if p.conversion == nil || ddb.Absent(item[p.New]) {
		return false
	}
	record, err := f.View(item)
	return err == nil && !s.Transforms.InStep(f.Entity.Entity, *p.conversion, record)
}

// unconverted returns the converted attributes that an abort removes from an item, because nothing
// would keep them up to date afterwards. It keeps one that holds more detail than the old
// attribute, unless a later write of the old attribute has made it stale.
func (c *Cleanup) unconverted(f *codec.Form, item design.Item) (names []string) {
	for _, p := range c.pairs[f] {
		record, err := f.View(item)
		if err != nil || item[p.New] == nil || !c.Transforms.Links(*p.conversion) {
			continue
		}
		if e := f.Entity.Entity; c.Transforms.Redundant(e, *p.conversion, record) || item[p.Old] != nil && !c.Transforms.InStep(e, *p.conversion, record) {
			names = append(names, p.New)
		}
	}
	return names
}
