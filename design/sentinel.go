package design

import (
	"fmt"
	"slices"
)

// Sentinel is a record of another entity whose key holds a value of its owner, so that
// no two owners have that value.
type Sentinel struct {
	Entity string `json:"entity"`
	// From maps a field of the sentinel to the owner's field that it copies.
	From map[string]string `json:"from"`
	// Values holds the constant fields of the sentinel.
	Values map[string]Value `json:"values,omitempty"`
}

// sentinel checks that the owner's fields and the constants make a whole key.
func (v *validator) sentinel(owner *Entity, s Sentinel) {
	at, e := subject{entity: owner.ID}, v.design.Entity(s.Entity)
	if e == nil || e.Sentinels != nil {
		v.fault(at, fmt.Sprintf("keeps a sentinel of %q, which must be another entity that keeps none itself", s.Entity))
		return
	}
	var given []string
	for name, from := range s.From {
		v.declared(owner, from)
		given = append(given, e.Current(name))
	}
	for name := range s.Values {
		given = append(given, e.Current(name))
	}
	slices.Sort(given)
	v.declared(e, given...)
	if slices.ContainsFunc(e.Layout.Key, func(name string) bool { return !slices.Contains(given, name) }) {
		v.fault(at, fmt.Sprintf("gives its sentinel %s the fields %q, and its key needs %q", e.ID, given, e.Layout.Key))
	}
}
