package kinds

import (
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	p "github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// managed is a step that adds, on a stage where every writer is a store. Stores write both
// sides from before the comparison until the contract step, so nothing pauses, and going
// back is one commit.
type managed struct {
	name  p.KindName
	takes func(p.Step) bool
}

func (k managed) Name() p.KindName               { return k.name }
func (k managed) Takes(step p.Step, _ bool) bool { return k.takes(step) }

func (managed) After(step p.Step) *design.Design { return codec.Cutover(step.Start(), step.Target) }

func (managed) Check(t *p.Turn, step p.Step) design.Findings {
	if (mirror{}).Takes(step, t.Foreign(t.Route)) { // Nothing would copy the foreign writers' writes.
		return p.Refusal("writer-bypass", fmt.Sprintf("step %s began on the understanding that every writer is the store, and foreign writers are now declared", step.ID()),
			"`abort` it, then run `up`, which uses a mirror")
	}
	return checkAdding(t, step)
}

func (managed) Begin(t *p.Turn, step p.Step) ledger.Phase { return beginAdding(t, step) }

func (k managed) Up(t *p.Turn, step p.Step) {
	switch open := t.Route.Open; open.Phase {
	case ledger.Backfill:
		// The backfill need not wait for late writes, since the comparison repairs what they undo.
		awaitIndexes(t, step)
		settled := t.Do(p.Wait{Reason: "a store may still follow the previous route"}).Found
		scanned := t.Do(p.Scan{Activity: p.Backfilling, CheckNames: open.Bypassed})
		// An earlier run's part may have been done before the wait was over.
		k.scanned(t, scanned, settled && !scanned.Resumed && scanned.Rejects == 0 && !step.Scope.Copies())
	case ledger.Verify:
		awaitEarlierWrites(t, step)
		awaitIndexes(t, step)
		k.scanned(t, k.compare(t, step), true)
	case ledger.Ready:
		k.hold(t, step)
		k.cutOver(t, step)
	default:
		prepare(t, step, k.writeBoth)
	}
}

// writeBoth tells stores to write both sides.
func (managed) writeBoth(t *p.Turn, step p.Step) p.Change {
	return p.Change{Design: step.Scope.Codec.Design, Edit: func(r *ledger.Route) {
		r.Quick, r.Open.Prepared, r.Open.WroteBoth, r.Open.Refused = r.Quick || t.Stage.Timing.Quick, true, true, ""
		repairAgain(r.Open, step)
	}}
}

// repairAgain makes repairing every item the step's next work.
func repairAgain(open *ledger.Migration, step p.Step) {
	if open.Phase, open.Repaired = ledger.Verify, false; step.Scope.Rewrites() {
		open.Phase = ledger.Backfill
	}
}

// scanned moves on after a scan. complete says that it left nothing unrepaired. The step is
// ready once such a scan has found nothing to change.
func (managed) scanned(t *p.Turn, scan p.Event, complete bool) {
	t.Edit(func(r *ledger.Route) {
		if r.Open.Phase, r.Open.Repaired, r.Open.Refused = ledger.Verify, complete, ""; complete && scan.Changed == 0 {
			r.Open.Phase = ledger.Ready
		}
	})
	t.Verified = t.Route.Version
}

// compare compares the sides. The first comparison repairs. A later one can find a difference
// only if something bypasses the store, and then leaves it for a person to see.
func (managed) compare(t *p.Turn, step p.Step) p.Event {
	compared := t.Do(p.Compare{Activity: p.Verifying})
	if compared.Rejects == 0 {
		return compared
	}
	bypass := bypassed(compared, "move that writer to the store, or declare foreign writers; the next `up` overwrites the new side from the old, so first write through the store any value that only the new side has")
	change := p.Change{Edit: func(r *ledger.Route) {
		r.Open.Bypassed = r.Open.Bypassed || r.Open.Repaired
		repairAgain(r.Open, step)
	}}
	if bypass == nil && !step.Scope.Rewrites() && !t.Route.Open.CutOver {
		// Only the data is at fault. Stores go back to the old side, so that they can
		// write every record while it is mended.
		change = p.Change{Design: codec.Prepare(step.Base, step.Target), Edit: func(r *ledger.Route) {
			r.Open.Phase, r.Open.Repaired, r.Open.Bypassed = ledger.Check, false, false
		}}
	}
	t.Reject(append(bypass, compared.Findings...), change)
	return compared
}

// hold stops `up` before a cutover that a person is to decide on.
func (managed) hold(t *p.Turn, step p.Step) {
	w := &p.WaitingError{For: p.ForCutover, Step: step.Number, Then: &p.Goal{Command: p.Cutover}}
	switch {
	case t.TakenBack(t.Stored, step.Step):
		w.Reason = "the cutover of step " + step.ID() + " was taken back, so `up` does not repeat it"
		w.Next = "once the reason for going back is mended, run `cutover`; or supersede the step with `new --supersedes`"
	case t.Goal.Hold && step.TouchesItems():
		w.Reason, w.Next = "step "+step.ID()+" is verified and held", "run `cutover`, or `abort`"
	default:
		return
	}
	t.Do(p.Reach{Activity: p.Ready})
	t.Fail(w)
}

func (k managed) Cutover(t *p.Turn, step p.Step) {
	if !t.MayCutOver() {
		return
	}
	t.Lease()
	t.Do(p.Enter{Step: step})
	t.RefuseIfPaused()
	t.Do(p.CheckIntact{})
	k.cutOver(t, step)
}

// cutOver makes stores read the new side. Unless this command has just verified the step,
// that may be days ago, so the sides are compared again first.
func (k managed) cutOver(t *p.Turn, step p.Step) {
	if !t.Going() {
		return
	}
	awaitIndexes(t, step)
	if t.Verified != t.Route.Version && !t.Goal.NoVerify && step.TouchesItems() {
		t.Do(p.CheckSpill{})
		k.compare(t, step)
	}
	t.Commit(p.Change{Design: codec.Cutover(step.Base, step.Target), Record: p.Applied(step.Step), Reports: p.CuttingOver, Edit: func(r *ledger.Route) {
		r.Open.Prepared, r.Open.CutOver = true, true
		r.Step, r.Open, r.Last = step.Number, nil, r.Open
	}})
	t.Do(p.Reach{Activity: p.Done})
}

// Back makes stores read the old side again. They have written it all along, so it waits for nothing.
func (managed) Back(t *p.Turn, step p.Step) {
	if !t.MayGoBack() {
		return
	}
	last := t.Route.Last
	t.Lease()
	t.Do(p.Enter{Step: step, Leaving: true})
	t.Commit(p.Change{Design: step.Scope.Codec.Design, Record: takenBack(last), Reports: p.CuttingOver, Edit: func(r *ledger.Route) {
		r.Step, r.Open, r.Last, r.Aborted = last.From, last, nil, 0
	}})
	t.Do(p.Reach{Activity: p.Ready})
}

func (managed) Abort(t *p.Turn, step p.Step) {
	if !beginAbort(t, step) {
		return
	}
	open, prepared := t.Route.Open, codec.Prepare(step.Base, step.Target)
	if open.Phase != ledger.Undo {
		// Once the sides were equal, the old one may have lost items that the new one still has.
		cleaned := step.Scope.Tables(func(f *codec.Form) bool { return step.Scope.NewSide(f) && step.Base.Table(f.Table.Name) != nil })
		if (open.Repaired || open.Bypassed) && (len(cleaned) > 0 || step.Scope.Renames()) && !t.Goal.AcceptLoss {
			t.Do(p.CheckUndo{Tables: cleaned})
		}
		t.MoveOn(ledger.Undo, nil)
	}
	if open.CutOver && t.Route.Design != prepared.Checksum() {
		// A write that read the new side could land after one that no longer updates it.
		t.Settle()
	}
	undo(t, step, prepared)
}
