package codec

import (
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// CodeNotKept is the code of an owner that its kept records do not include.
const CodeNotKept = "record-not-kept"

// KeptRecords returns the copied fields of each record of kept that an owner's record has a share in.
// It has none where it lacks a value for a field of the key.
func KeptRecords(kept, owner *design.Entity, record design.Item) (all []design.Item) {
	k := kept.Keep
	for _, c := range k.When {
		if c.Field = owner.Current(c.Field); !c.Holds(record) {
			return nil
		}
	}
	copied, element := design.Item{}, ""
	for name, from := range k.Fields {
		if from == k.Each {
			element = kept.Current(name)
		} else {
			ddb.Assign(copied, kept.Current(name), record[owner.Current(from)])
		}
	}
	if all = []design.Item{copied}; k.Each != "" {
		all = nil
		for _, v := range values.Members(record[owner.Current(k.Each)]) {
			one := maps.Clone(copied)
			one[element] = v
			all = append(all, one)
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(all, func(one design.Item) bool {
		var key []byte
		for _, name := range kept.Layout.Key {
			if ddb.Absent(one[name]) || keySize(one[name]) == 0 {
				return true
			}
			key = ddb.AppendValue(key, one[name])
		}
		again := seen[string(key)]
		seen[string(key)] = true
		return again
	})
}

// Filling returns the design under which a migration fills the kept entities that wait in from
// and are live in to, and those entities' IDs.
func Filling(from, to *design.Design) (d *design.Design, ids []string) {
	for _, e := range from.Entities {
		if next := to.Entity(e.ID); e.Keep != nil && e.Keep.State != design.KeepLive && next != nil && next.Keep != nil && next.Keep.State == design.KeepLive {
			ids = append(ids, e.ID)
		}
	}
	if ids == nil {
		return from, nil
	}
	d = from.Clone()
	for _, id := range ids {
		d.Entity(id).Keep.State = design.KeepFilling
	}
	return d, ids
}

// checkKept refuses a stored record that was not written through a store, and so is missing from
// the records that are kept from it.
func (e *EntityCodec) checkKept(record design.Item) error {
	for _, kept := range e.Kept {
		if k := kept.Keep; k.State == design.KeepLive && !kept.Retired && record[k.Mark] == nil {
			return &design.ItemError{
				Code: CodeNotKept, Message: fmt.Sprintf("no store wrote this %s, so the records of %s leave it out", e.ID, kept.ID),
				Fix: "put it again through a store; or, to adopt a table, declare " + kept.ID + " in a step after the baseline",
			}
		}
	}
	return nil
}
