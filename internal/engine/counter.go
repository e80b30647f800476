package engine

import (
	"maps"

	"github.com/keyshift-dev/keyshift/design"
)

// DeclareKept is [Declare] for a tool that writes the records of a kept entity itself, which no program may.
func DeclareKept(e *design.Entity) *Entity {
	kept := Declare(e)
	kept.internal = true
	return kept
}

// RaiseCounter returns the write that makes sure that a counter gives out no number up to the given
// record's. The counter's other totals stay as its owners make them.
func RaiseCounter(counters *Entity, record design.Item) Write {
	key, last := counters.Key(record), counters.declared.Current(counters.declared.Keep.Last)
	return Write{Entity: counters, Kind: Update, Item: key, Change: func(stored design.Item) (design.Item, error) {
		given, err := exact(record, last)
		if err != nil {
			return nil, err
		}
		if have, err := exact(stored, last); err != nil || have.Cmp(given) >= 0 {
			return stored, err
		}
		raised := maps.Clone(key)
		maps.Copy(raised, stored)
		raised[last] = record[last]
		return raised, nil
	}}
}
