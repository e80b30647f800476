package kinds

import (
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	p "github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// This file holds what the aborts of all steps that add have in common.

// beginAbort closes a step that has written nothing yet. It reports whether there is more to undo.
func beginAbort(t *p.Turn, step p.Step) bool {
	if t.Route.Open.Phase == ledger.Leave {
		// Stores have left an earlier move's old side for good, so its watch must still end.
		t.Settle()
		readWatch(t, step, p.AfterSettling)
	}
	if !t.Route.Open.Prepared {
		endAbort(t, nil, nil)
		return false
	}
	return t.Going()
}

// undo removes what the step wrote among the items that stores go on reading, and closes it.
// Under prepared, stores know the step's items, and write only the old side.
func undo(t *p.Turn, step p.Step, prepared *design.Design) {
	open := t.Route.Open
	cleanup, err := scope.AfterAbort(step.Base, step.Target, open.WroteBoth, step.Reshapes...)
	if t.Fail(err); !t.Going() {
		return
	}
	// A store keeps the attributes that it does not know. So one that read an item before
	// a scan may put them back after it, and the scan is repeated.
	const mostScans = 3
	for n := 0; n < mostScans && len(cleanup.Tables()) > 0; n++ {
		if n > 0 || t.Route.Design != prepared.Checksum() {
			t.MoveOn(ledger.Undo, prepared)
		}
		if clean(t).Changed == 0 {
			break
		}
	}
	var filled []string
	for _, table := range step.Scope.Tables(step.Scope.NewSide) {
		filled = append(filled, table.Name)
	}
	if open.CutOver && slices.ContainsFunc(step.Target.Entities, func(e design.Entity) bool { return step.Base.Entity(e.ID) == nil }) {
		endAbort(t, prepared, filled) // The application may have stored records of a new entity. They stay, unserved.
	} else {
		endAbort(t, step.Base, filled)
	}
}

// clean removes what no longer belongs in the tables, once no store can write it.
func clean(t *p.Turn) p.Event {
	t.Settle()
	cleaned := t.Do(p.Scan{Activity: p.CleaningUp})
	if cleaned.Rejects > 0 {
		t.Warn(codec.CodeItemUnknown, fmt.Sprintf("%d items match no entity, and were left as they are", cleaned.Rejects), "`verify` names them")
	}
	return cleaned
}

// swept stops the runners of a cleanup, or of a step that is given up, and notes that their writes may still land.
func swept(r *ledger.Route) { r.Sweeps, r.Unchecked = r.Sweeps+1, true }

// endAbort closes the open step. d is nil if the step has written nothing, and filled lists the
// tables in which it leaves items.
func endAbort(t *p.Turn, d *design.Design, filled []string) {
	t.Commit(p.Change{Design: d, Edit: func(r *ledger.Route) {
		r.Filled = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Filled, filled))))
		if r.Open, r.Aborted = nil, r.Open.Step; d != nil {
			swept(r)
		}
	}})
	t.Do(p.Reach{Activity: p.Aborted})
}
