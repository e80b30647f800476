package gateway

import (
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/request"
)

// store turns the edit's new item into a record, and makes sure that the record gives that item back.
func (c *call) store(e *edit, f *form) error {
	wanted, record, err := f.recordOf(e)
	if err != nil {
		return err
	}
	stored, err := c.Set(e.slot, f.routed, record, e.Kind == request.Put)
	if err != nil {
		return err
	}
	// Some libraries take an item out of an index by removing only one of its keys, and count on finding the other again.
	// Verification allows that only on the side that the others are copies of.
	for name, v := range wanted {
		if stored[name] == nil && f.routed == f.routed.Entity.Source && f.spoken.Leftover(wanted, name) {
			if stored[name] = v; !f.routed.Leftover(stored, name) {
				delete(stored, name)
			}
		}
	}
	e.after = f.show(stored)
	for _, item := range []design.Item{wanted, e.after} {
		for _, name := range slices.Sorted(maps.Keys(item)) {
			if !ddb.Equal(wanted[name], e.after[name]) && !f.mayDiffer(name, e.before, wanted, e.after) {
				return refuse("%q is not what the fields of this %s give, so the other layout could not hold the item as it is written: make its keys and fields agree", name, f.spoken)
			}
		}
	}
	return nil
}

// recordOf returns the item that an edit wants stored, and its record under the route's design.
func (f *form) recordOf(e *edit) (wanted, record design.Item, err error) {
	wanted = maps.Clone(e.after)
	for _, name := range f.hidden {
		// A program may write back an attribute that it read just before the gateway knew to hide it.
		if v := wanted[name]; v != nil && !ddb.Equal(v, e.slot.Item[name]) {
			return nil, nil, refuse("another layout of %s needs the attribute %q for itself: stop writing it", f.spoken, name)
		}
		delete(wanted, name)
	}
	if record, err = f.spoken.Decode(wanted); err != nil {
		return nil, nil, err
	}
	for _, kept := range f.spoken.Entity.Kept {
		name := f.spoken.Entity.Current(kept.Keep.Number)
		if kept.Keep.Last != "" && ddb.Float(record[name]) == 0 && (e.before == nil || ddb.Float(e.before[name]) != 0) {
			return nil, nil, refuse("the %s has no %q, and only a store gives out numbers: give it one", f.spoken, name)
		}
	}
	routed := f.routed.Entity
	for _, field := range f.spoken.Entity.Fields {
		if name := routed.Current(field.Name); name != field.Name && record[field.Name] != nil {
			record[name] = record[field.Name]
			delete(record, field.Name)
		}
	}
	if e.Kind == request.Update {
		// The other side of a conversion may be more exact, so it stays unless this side changes.
		for _, fill := range routed.Fills {
			for _, name := range fill.Written() {
				if name = routed.Current(name); e.slot.Record[name] != nil && slices.Contains(f.hidden, name) && routed.Field(name).Alias == "" {
					record[name] = e.slot.Record[name]
				}
			}
		}
	}
	return wanted, record, nil
}

// mayDiffer reports whether the gateway may store an attribute otherwise than a program wants, because the design derives it.
func (f *form) mayDiffer(name string, before, wanted, stored design.Item) bool {
	own, routed := f.spoken.Entity, f.routed.Entity
	unchanged := wanted[name] == nil || ddb.Equal(wanted[name], before[name])
	derived := slices.Contains(f.spoken.Derived(), name)
	switch {
	case unchanged && slices.ContainsFunc(routed.Fills, func(fill design.Fill) bool { return routed.Overlap(fill.Outputs, []string{name}) }):
		return true
	case unchanged && derived && len(own.Fills) > 0:
		return true // The key may be made from such a field.
	case stored[name] == nil:
		return f.spoken.Leftover(wanted, name)
	}
	// A library puts an item back in an index by setting one key, but a copy has lost the other.
	return wanted[name] == nil && derived && slices.ContainsFunc(f.spoken.Table.Indexes, func(x design.Index) bool {
		keys := x.Keys()
		return slices.ContainsFunc(keys, func(a design.Attribute) bool { return a.Name == name }) &&
			slices.ContainsFunc(keys, func(a design.Attribute) bool { return f.spoken.Leftover(wanted, a.Name) })
	})
}
