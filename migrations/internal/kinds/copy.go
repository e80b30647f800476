package kinds

import (
	"cmp"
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
	t.Route.Unchecked = t.Route.Unchecked || !t.BeganCopy // Another runner's writes may be under way.
	// An overlap slows the copy, so a short wait is not worth one.
	copied := t.Do(p.Scan{Activity: p.Copying, Overlap: !resumed && whyWaitInFull(t, step) != ""})
	overlaps := copied.Paused
	if overlaps {
		early := keepUp(t, step).Also(func(r *ledger.Route) { r.Open.Phase, r.Open.CopyVersion = ledger.CopyBoth, version })
		early.KeepsCopying = true
		t.Commit(early)
		copied = t.Do(p.FinishScan{})
	}
	t.Route.Unchecked = t.Route.Unchecked || overlaps || copied.Unanswered
	if (copied.Rejects > 0 || copied.Found) && !t.Route.Open.IsMirror() {
		// While stores write both sides, they refuse to write a bad record. So all are looked for first.
		t.MoveOn(ledger.Check, codec.Prepare(step.Base, step.Target))
		return false
	}
	t.Commit(keepUp(t, step).Also(func(r *ledger.Route) {
		r.Open.CopyVersion = 0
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
func awaitEarlierWrites(t *p.Turn, step p.Step) {
	if !t.Going() {
		return
	}
	// Stores doubt a late reply only if the route has told them to.
	if why := whyWaitInFull(t, step); why != "" || !t.Route.Quick {
		t.SettleBecause(cmp.Or(why, "the step began before the stage was quick"))
	} else {
		t.Do(p.Wait{Reason: "a store may still follow the previous route"})
	}
}

// whyWaitInFull returns what keeps the open step from the quick timing, if anything does.
func whyWaitInFull(t *p.Turn, step p.Step) string {
	switch open := t.Route.Open; {
	case !t.Stage.Timing.Quick:
		return p.EarlierWrite
	case t.Route.Unchecked:
		return "a write of the copy could still land"
	case open.CutOver:
		return "a write from before the step went back could still land"
	case !open.IsMirror() && findsByOldSide(step):
		return "an older release finds the step's records through their old items, which a late write could change"
	}
	return ""
}

// findsByOldSide reports whether a record's old key may not give its new one. If a late write changed only the
// old side of such a record, an older release would miss it, and acknowledge a delete that removes nothing.
func findsByOldSide(step p.Step) bool {
	return step.Scope.Regroups() || slices.ContainsFunc(codec.Moved(step.Base, step.Target), func(id string) bool {
		return slices.ContainsFunc(step.Target.Entity(id).Layout.Key, func(field string) bool { return !slices.Contains(step.Base.Entity(id).Layout.Key, field) })
	})
}
