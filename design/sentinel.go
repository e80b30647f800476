package design

import (
	"fmt"
	"slices"
)

// Sentinel is a record of another entity whose key holds a value of its owner, so that
// no two owners have that value.
type Sentinel struct {
	Entity string `json:"entity"`
	// Fields has a template for each field of the sentinel. Its parts are literals and
	// fields of the owner.
	Fields []Template `json:"fields"`
}

// sentinel checks that the templates make a whole key from the owner's fields.
func (v *validator) sentinel(owner *Entity, s Sentinel) {
	at, e := subject{entity: owner.ID}, v.design.Entity(s.Entity)
	if e == nil || e.Sentinels != nil {
		v.fault(at, fmt.Sprintf("keeps a sentinel of %q, which must be another entity that keeps none itself", s.Entity))
		return
	}
	var given []string
	for _, t := range s.Fields {
		if len(t.Parts) == 0 || slices.ContainsFunc(t.Parts, func(p Part) bool { return p.Shards != 0 }) {
			v.fault(at, fmt.Sprintf("needs a template of literals and fields for %q of its sentinel %s", t.Attribute, e.ID))
		}
		given = append(given, e.Current(t.Attribute))
	}
	v.declared(e, given...)
	v.declared(owner, (&Path{Partition: s.Fields}).Fields()...)
	if slices.ContainsFunc(e.Layout.Key, func(name string) bool { return !slices.Contains(given, name) }) {
		v.fault(at, fmt.Sprintf("gives its sentinel %s the fields %q, and its key needs %q", e.ID, given, e.Layout.Key))
	}
}
