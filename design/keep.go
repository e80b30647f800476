package design

import (
	"fmt"
	"maps"
	"slices"
)

// Keep says that stores write an entity's records by themselves, in the transactions that write
// the records of another entity, its owner. Without totals, each kept record repeats part of one
// owner. With them, it adds up all the owners that give its key.
type Keep struct {
	Owner string `json:"owner"`
	// Mark is the attribute that an owner has once the kept records include it. A write of
	// an owner without it therefore takes nothing away from them.
	Mark string `json:"mark"`
	// Fields maps each field that is copied to the owner's field that it is copied from.
	Fields map[string]string `json:"fields"`
	// Each, if not empty, is a set or a list of the owner. The owner then has a kept record for
	// each distinct element, and the field that is copied from Each holds that element.
	Each string `json:"each,omitempty"`
	// When leaves out the owners that do not meet these conditions.
	When []Condition `json:"when,omitempty"`

	// The totals. Count is the field that counts the owners, and Sums maps fields to the owner's
	// fields that they add up. Last is the field that holds the highest value that the owner's
	// field Number has ever had. A new owner with no number gets the next.
	Count  string            `json:"count,omitempty"`
	Sums   map[string]string `json:"sums,omitempty"`
	Last   string            `json:"last,omitempty"`
	Number string            `json:"number,omitempty"`

	State KeepState `json:"state,omitempty"`
}

// KeepState says how far a stage has come in adding a [Keep] for owners that exist already.
type KeepState string

// The states, in order. Stores serve the kept entity only in the last.
const (
	// KeepWaiting has stores keep up with the owners that are marked, and mark no others. No
	// owner may be marked until every store does that.
	KeepWaiting KeepState = "waiting"
	// KeepFilling (routed) has stores mark every owner that they write, while a migration marks the rest.
	KeepFilling KeepState = "filling"
	KeepLive    KeepState = ""
)

// Totals reports whether the kept records add their owners up.
func (k *Keep) Totals() bool { return k.Count != "" || k.Last != "" || len(k.Sums) > 0 }

// KeptFrom returns the entities whose records are kept from those of an owner.
func (d *Design) KeptFrom(owner string) (kept []*Entity) {
	for i := range d.Entities {
		if e := &d.Entities[i]; e.Keep != nil && e.Keep.Owner == owner {
			kept = append(kept, e)
		}
	}
	return kept
}

// KeepProblem says why stores could not keep the records of e exactly, or returns "".
func (d *Design) KeepProblem(e *Entity) string {
	k := e.Keep
	owner := d.Entity(k.Owner)
	switch {
	case owner == nil || owner.Keep != nil || k.Mark == "":
		return fmt.Sprintf("is kept from %q, which must be another entity that is not kept itself", k.Owner)
	case owner.Expiry != "" || e.Expiry != "":
		return "is kept, so neither it nor its owner can have an expiry: DynamoDB would delete records without a store"
	case d.Regrouping(e.ID) != nil || d.Regrouping(owner.ID) != nil || e.Sentinels != nil:
		return "is kept, so it can have no sentinel, and neither it nor its owner can be split or merged"
	case k.Last != "" && (k.Each != "" || k.When != nil):
		return "numbers its owners, so it must cover each of them once"
	}
	if problem := k.typeProblem(e, owner); problem != "" {
		return problem
	}
	var sources []string // of the key
	for _, name := range slices.Sorted(maps.Keys(k.Fields)) {
		if slices.Contains(e.Layout.Key, e.Current(name)) {
			sources = append(sources, owner.Current(k.Fields[name]))
		} else if k.Totals() {
			return fmt.Sprintf("adds up several owners, so it cannot copy %q, which is not in its key", name)
		}
	}
	needed := []string{}
	if k.Each != "" {
		needed = append(needed, owner.Current(k.Each))
	}
	if !k.Totals() {
		needed = append(needed, owner.Layout.Key...)
	}
	if len(sources) < len(e.Layout.Key) || slices.ContainsFunc(needed, func(name string) bool { return !slices.Contains(sources, name) }) {
		return fmt.Sprintf("needs a key that is copied from its owner, and includes %q", needed)
	}
	return ""
}

// typeProblem says which field is unknown, or is not stored as the keep needs.
func (k *Keep) typeProblem(e, owner *Entity) string {
	type pair struct {
		kept, from string
		numbers    bool
	}
	var pairs []pair
	for _, name := range slices.Sorted(maps.Keys(k.Fields)) {
		pairs = append(pairs, pair{name, k.Fields[name], false})
	}
	for _, name := range slices.Sorted(maps.Keys(k.Sums)) {
		pairs = append(pairs, pair{name, k.Sums[name], true})
	}
	if k.Last != "" {
		pairs = append(pairs, pair{k.Last, k.Number, true})
	}
	for _, p := range pairs {
		switch to, from := e.Field(p.kept), owner.Field(p.from); {
		case to == nil || from == nil:
			return fmt.Sprintf("takes %q from %q of %s, and one of them is no field", p.kept, p.from, owner.ID)
		case p.numbers && (to.Type != Number || from.Type != Number):
			return fmt.Sprintf("takes %q from %q of %s, and both must be numbers", p.kept, p.from, owner.ID)
		case p.from == k.Each && from.Type != Document:
			return fmt.Sprintf("has a record for each element of %q, which is no set or list", p.from)
		case p.from != k.Each && (to.Type != from.Type || (to.Format.OfTime() || from.Format.OfTime()) && to.Format != from.Format):
			return fmt.Sprintf("stores %q in another type or unit than %s stores %q in", p.kept, owner.ID, p.from)
		}
	}
	if f := e.Field(k.Count); k.Count != "" && (f == nil || f.Type != Number) {
		return fmt.Sprintf("counts in %q, which must be a number field", k.Count)
	}
	if at := slices.IndexFunc(k.When, func(c Condition) bool { return owner.Field(c.Field) == nil }); at >= 0 {
		return fmt.Sprintf("tests %q, which is no field of %s", k.When[at].Field, owner.ID)
	}
	return ""
}
