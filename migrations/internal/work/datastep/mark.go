package datastep

import (
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// marking is the kind of a run that adds owners to their kept records. It needs no undo, and
// covers even the records that the application creates or moves, since stores mark those.
const marking design.DataKind = "keep"

// MarkOwners makes the run mark the owners of the kept entities that are being filled.
func (r *Run) MarkOwners() {
	for _, e := range r.codec.Design.Entities {
		if k := e.Keep; k != nil && k.State == design.KeepFilling {
			r.Change, r.marks = &design.DataChange{Kind: marking, ID: e.ID, Entity: k.Owner}, append(r.marks, k.Mark)
		}
	}
}

func (r *Run) lacksMark(record design.Item) bool {
	return slices.ContainsFunc(r.marks, func(name string) bool { return record[name] == nil })
}

// markWrite returns the write that marks an owner, and changes neither its version nor its times.
func (r *Run) markWrite(entity string, key design.Item) engine.Write {
	return engine.Write{Entity: r.entities[entity], Kind: engine.Update, Item: key, Quiet: true, Change: func(record design.Item) (design.Item, error) {
		record = maps.Clone(record)
		for i := 0; record != nil && i < len(r.marks); i++ {
			record[r.marks[i]] = engine.Marked
		}
		return record, nil
	}}
}

// concurrency returns how many chunks are visited at once. Owners that share a total take turns,
// so more of those would only undo each other's reads.
func (r *Run) concurrency() int {
	for _, e := range r.codec.Design.Entities {
		if e.Keep != nil && e.Keep.Totals() && (r.Change == nil || r.Change.Entity == e.Keep.Owner) {
			return 2
		}
	}
	return concurrency
}
