package kinds

import (
	"slices"

	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	p "github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// copyItems fills the new side in bulk, with writes that have no conditions. That only saves
// time: the new side may be anything until a comparison has repaired it. So near the end of a long
// copy, the route changes as it would afterwards, and the wait for earlier writes runs meanwhile.
//
// It reports whether the new side is prepared, and the caller has yet to move on.
func copyItems(t *p.Turn, step p.Step, keepUp func(*p.Turn, p.Step) p.Change) bool {
	resumed, version := t.Route.Open.Phase == ledger.CopyBoth, t.Route.Version
	if addsUnknownItems(step) && !resumed {
		t.Do(p.Wait{Reason: "a store may not yet know the new items from its own"})
	}
	if !step.Scope.Copies() {
		return true
	}
	copied := t.Do(p.Scan{Activity: p.Copying, Overlap: !resumed})
	if copied.Paused {
		early := keepUp(t, step).Also(func(r *ledger.Route) { r.Open.Phase, r.Open.CopyVersion = ledger.CopyBoth, version })
		early.KeepsCopying = true
		t.Commit(early)
		copied = t.Do(p.FinishScan{})
	}
	if (copied.Rejects > 0 || copied.Found) && !t.Route.Open.IsMirror() {
		// While stores write both sides, they refuse to write a bad record. So all are looked for first.
		t.MoveOn(ledger.Check, codec.Prepare(step.Base, step.Target))
		return false
	}
	t.Commit(keepUp(t, step).Also(func(r *ledger.Route) {
		r.Open.CopyVersion, r.Open.CopyAnswered = 0, t.BeganCopy && !copied.Unanswered
		if resumed || copied.Unanswered {
			// A write of the copy could land after the comparison. New directions stop every
			// earlier runner from sending more, and start the wait again.
			r.Copier = 0
		}
	}))
	return false
}

// awaitEarlierWrites is [p.Turn.Settle] before a step's comparison. On a quick stage it waits only
// until every store has the route, since a store acknowledges no write that lands later than that.
// Nobody checks a late write of the bulk copy, though, so one that is in doubt is waited for in full.
func awaitEarlierWrites(t *p.Turn, step p.Step) {
	if !t.Going() {
		return
	}
	if open := t.Route.Open; t.Stage.Timing.Quick && t.Route.Quick && !open.CutOver && (open.CopyAnswered || !step.Scope.Copies()) && keepsKeyFields(step) {
		t.Do(p.Wait{Reason: "a store may still follow the previous route"})
	} else {
		t.Settle()
	}
}

// keepsKeyFields reports whether every record's old key gives its new one. Otherwise an older release
// finds a record through the old side. If a late write had changed only that side, the release would
// then acknowledge a delete that removes nothing.
func keepsKeyFields(step p.Step) bool {
	return !step.Scope.Regroups() && !step.Scope.Reshapes() && !slices.ContainsFunc(codec.Moved(step.Base, step.Target), func(id string) bool {
		return slices.ContainsFunc(step.Target.Entity(id).Layout.Key, func(field string) bool { return !slices.Contains(step.Base.Entity(id).Layout.Key, field) })
	})
}
