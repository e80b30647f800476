package kinds

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	p "github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// mirror is a step that adds, where stores cannot keep the new side up to date: some writers
// are not stores, or a Go function reshapes the records. Only the runner writes the new side,
// from the old side's stream. To end that, all writes stop for a moment: see mirror_switch.go.
type mirror struct{}

func (mirror) Name() p.KindName { return p.Mirror }

func (mirror) Takes(step p.Step, foreignWriters bool) bool {
	return step.Scope.Reshapes() || (foreignWriters || step.OnOthersTable()) && step.Scope.Writes()
}

func (mirror) After(step p.Step) *design.Design { return codec.Switched(step.Start(), step.Target) }

func (mirror) Check(t *p.Turn, step p.Step) design.Findings {
	if step.Scope.Regroups() {
		return p.Refusal("regroup-invalid", fmt.Sprintf("step %s has a split or a merge, which only stores can keep in step, and needs a mirror: it has foreign writers, another stack's table or a reshape", step.ID()),
			fmt.Sprintf("once every writer is a store, run `up --no-foreign-writers`; or take ap.Split or ap.Merge out of the step with `new NAME --supersedes %d`, and use ap.Reshape or a step of its own", step.Number))
	}
	return checkAdding(t, step)
}

func (mirror) Begin(t *p.Turn, step p.Step) ledger.Phase { return beginAdding(t, step) }

func (k mirror) Up(t *p.Turn, step p.Step) {
	switch open := t.Route.Open; {
	case !open.Followable() && open.Phase != ledger.Backfill:
		prepare(t, step, k.start)
	case p.Doubted(open): // The comparison is about to decide that again.
		t.MoveOn(open.Phase, nil)
	case open.Phase == ledger.Backfill:
		if step.Scope.Renames() {
			// To a store on the previous route, a new name is an undeclared attribute. If it changed a
			// record's key, it would carry that name's value along, and nothing would show that it is stale.
			t.Do(p.Wait{Reason: "a store may not yet know the new names"})
		}
		t.Do(p.Scan{Activity: p.Backfilling})
		t.MoveOn(ledger.Follow, nil)
	case t.Goal.Follow:
		k.Follow(t, step)
	default:
		k.makeReady(t, step)
		awaitIndexes(t, step)
		t.Do(p.Reach{Activity: p.Ready})
		t.Fail(awaitSwitch(t.Route))
	}
}

// start tells stores of the mirror. That also fences off a copier that was lost, and starts the
// wait for its requests, and for the writes of stores that do not know of the mirror yet.
func (k mirror) start(t *p.Turn, step p.Step) p.Change {
	if step.Scope.Renames() && !t.Route.Mirror {
		// Only the stream tells which of two names was written last, so a rename needs it
		// from before anything writes the new one.
		k.mark(t)
	}
	// The guards also tell `baseline` that there was a mirror, should the route be lost.
	return p.Change{Design: codec.Mirrored(step.Base, step.Target), RaiseGuards: true, Edit: func(r *ledger.Route) {
		r.Quick = r.Quick || t.Stage.Timing.Quick
		r.Mirror, r.Open.Prepared, r.Open.WroteBoth, r.Open.Refused = true, true, true, ""
		if r.Open.Phase = ledger.Follow; step.Scope.Rewrites() {
			r.Open.Phase = ledger.Backfill
		}
	}}
}

func (mirror) mark(t *p.Turn) {
	t.Do(p.MarkMirror{})
	t.Edit(func(r *ledger.Route) { r.Open.Marked, r.Open.Digest = r.Version, 0 })
}

// follow does an action that follows the streams. If the mirror loses its place there, follow
// takes the step back to before the mark, and returns why.
func (mirror) follow(t *p.Turn, a p.Action) (e p.Event, lost error) {
	err := t.Try(func() { e = t.Do(a) })
	if !errors.Is(err, p.ErrPlaceLost) {
		t.Fail(err)
		return e, nil
	}
	t.Edit(func(r *ledger.Route) { r.Open.Phase, r.Open.Marked = ledger.Follow, 0 })
	return e, err
}

// compare marks the streams and compares the sides while it follows them, unless the mirror
// is ready already.
func (k mirror) compare(t *p.Turn, step p.Step) {
	acceptLoss := t.Goal.AcceptLoss
	for t.Going() && t.Route.Open.Phase == ledger.Follow {
		open := t.Route.Open
		if !open.WasReady {
			awaitEarlierWrites(t, step)
		}
		if open.Marked == 0 {
			if !acceptLoss && open.Digest != 0 { // After going back, the comparison would undo whatever was written to the new side.
				t.Do(p.CheckDigests{Names: []int64{open.Digest}})
			}
			k.mark(t)
		}
		if _, lost := k.follow(t, p.CompareMirror{TrustOldNames: acceptLoss || open.OldNames}); lost == nil {
			t.Edit(func(r *ledger.Route) { r.Open.Phase, r.Open.WasReady, r.Open.OldNames = ledger.Ready, true, false })
		}
	}
}

// whenReady does an action that follows the streams of a ready mirror. Whenever the mirror
// has lost its place, it compares the sides again first.
func (k mirror) whenReady(t *p.Turn, step p.Step, a p.Action) {
	for t.Going() {
		k.compare(t, step)
		if _, lost := k.follow(t, a); lost == nil {
			return
		}
	}
}

// makeReady brings the mirror to ready, and near the end of its streams.
func (k mirror) makeReady(t *p.Turn, step p.Step) {
	catchUp := p.CatchUp{TrustOldNames: t.Goal.AcceptLoss, Briefly: true}
	if t.Going() && t.Route.Open.Phase == ledger.Ready {
		// Unrepaired items that did not fit in the checkpoint take a new comparison, but only one.
		first := catchUp
		first.RestartIfOverflowed = true
		if _, lost := k.follow(t, first); lost == nil {
			return
		}
	}
	k.whenReady(t, step, catchUp)
}

func (k mirror) Follow(t *p.Turn, step p.Step) {
	t.Do(p.OfferLease{})
	k.whenReady(t, step, p.KeepFresh{})
}

func awaitSwitch(route ledger.Route) *p.WaitingError {
	open := route.Open
	w := &p.WaitingError{
		For: p.ForCutover, Step: open.Step, Reason: fmt.Sprintf("the mirror of step %d (%s) is ready", open.Step, open.Name),
		Next: "keep it fresh with `up --follow`; send queries to it with `cutover --reads`; and once every writer that is not the store has stopped, run `cutover --writers-stopped`",
		Then: &p.Goal{Command: p.Cutover, WritersStopped: true},
	}
	switch {
	case open.Back:
		w.Reason = fmt.Sprintf("step %d (%s) is ready to go back", open.Step, open.Name)
		w.Next = "once every writer that is not the store has stopped, run `cutover --back --writers-stopped`; or `abort`, to stay on the step"
	case route.Queries != "":
		w.Reason += ", and answers queries"
		w.Next = "keep it fresh with `up --follow`; and once every writer that is not the store has stopped, run `cutover --writers-stopped`"
	}
	return w
}

func (k mirror) Cutover(t *p.Turn, step p.Step) {
	switch g, open := t.Goal, t.Route.Open; {
	case open == nil:
		if !finishDigest(t, step, t.Route.Last) {
			t.MayCutOver()
		}
		return
	case open.Back:
		t.Fail(p.GoingBack(open))
	case !open.Followable() || !open.WasReady:
		t.Fail(&p.WaitingError{For: p.ForUp, Step: open.Step, Reason: fmt.Sprintf("the mirror of step %d (%s) is not ready", open.Step, open.Name), Next: "run `up`"})
	case !g.Reads && !g.WritersStopped:
		t.Fail(awaitSwitch(t.Route))
	}
	t.Lease()
	t.Do(p.Enter{Step: step})
	if t.RefuseIfPaused(); !t.Going() {
		return
	}
	awaitIndexes(t, step)
	if t.Goal.Reads {
		k.moveReads(t, step)
		return
	}
	finish := k.switchSides(t, step, p.Change{Design: codec.Switched(step.Base, step.Target), Record: p.Applied(step.Step), Edit: func(r *ledger.Route) {
		if r.Mirror, r.Open.CutOver = false, true; r.Open.Digest != 0 {
			r.Digests = append(slices.Clip(r.Digests), r.Open.Digest)
		}
		r.Step, r.Open, r.Last = step.Number, nil, r.Open
	}})
	k.warnWriters(t, step)
	finish()
	t.Do(p.Reach{Activity: p.Done})
}

// moveReads sends queries to the new side. Gets and writes stay on the old.
func (k mirror) moveReads(t *p.Turn, step p.Step) {
	k.whenReady(t, step, p.CatchUp{TrustOldNames: t.Goal.AcceptLoss})
	t.Edit(func(r *ledger.Route) { r.Queries = t.Name(codec.Switched(step.Base, step.Target)) })
	t.Warn(p.CodeReadsLag, "queries now read the mirror, and show a write only once a follower has copied it: "+t.ReadsFallBack(),
		"keep `up --follow` running, and watch the lag in `status`; `cutover --back` returns queries to the old side")
	t.Do(p.Reach{Activity: p.Ready})
}

// warnWriters says what the writers that were stopped must do from now on.
func (mirror) warnWriters(t *p.Turn, step p.Step) {
	if !t.Foreign(t.Route) {
		return
	}
	duty := "the new layout"
	if names := step.Scope.Outputs(); names != nil {
		duty += fmt.Sprintf(", with the attributes %s, and with both names of a renamed attribute until the contract step", strings.Join(names, ", "))
	}
	t.Warn("writers-restart", "nothing follows the stream any more, so a writer that is not the store must itself write "+duty,
		"restart such writers only once they do, or use the store; `verify` names the items that one gets wrong")
}

func (k mirror) Abort(t *p.Turn, step p.Step) {
	if t.Route.Open.Back {
		k.stayOnStep(t, step)
		return
	}
	if !beginAbort(t, step) {
		return
	}
	if open := t.Route.Open; open.Phase != ledger.Undo && !t.Goal.AcceptLoss {
		checkDigests(t, open.Digest) // After going back, a writer may have stayed on the new side.
		if open.WroteBoth && step.Scope.Renames() {
			k.saveNewNames(t, step)
		}
	}
	// Stores confirm their writes against the design, so that stays until all know of the abort.
	wasUndoing := t.Route.Open.Phase == ledger.Undo
	if t.Route.Mirror {
		t.Commit(p.Change{RaiseGuards: true, Edit: func(r *ledger.Route) { r.Mirror, r.Queries, r.Open.Phase = false, "", ledger.Undo }})
	}
	t.Do(p.Wait{Reason: "a store may not yet know that the mirror has stopped"})
	if !wasUndoing {
		t.MoveOn(ledger.Undo, nil)
	}
	undo(t, step, codec.Prepare(step.Base, step.Target))
}

// saveNewNames copies to the old names what foreign writers have put under the new ones,
// which an abort removes. It refuses if the two names disagree in an item.
func (k mirror) saveNewNames(t *p.Turn, step p.Step) {
	const orAccept = "; or, if nothing writes only the new names, run `abort --accept-loss`"
	if p.Unlinked(step.Scope) != nil {
		t.Fail(p.Refusal(scope.CodeNames, "an abort removes the step's new attribute names, and this program lacks the functions to save what was written only there",
			"run it from the commit that has the step"+orAccept))
	}
	err := t.Try(func() {
		if t.Route.Open.Marked != 0 {
			if _, lost := k.follow(t, p.CatchUp{}); lost == nil {
				return
			}
		}
		k.whenReady(t, step, p.CatchUp{}) // Only a comparison can find them now.
	})
	if w, ok := errors.AsType[*p.WaitingError](err); ok {
		err = &p.WaitingError{For: w.For, Step: w.Step, Reason: w.Reason, Next: w.Next + orAccept}
	}
	found, refused := errors.AsType[design.Findings](err)
	if !refused {
		t.Fail(err)
		return
	}
	// Other unrepaired items are often the reason for the abort, and lose nothing by it.
	found = slices.DeleteFunc(slices.Clone(found), func(f design.Finding) bool { return f.Code != scope.CodeNames })
	for i := range found {
		found[i].Fix = "write the right value under both names; or run `abort --accept-loss`, which keeps the value of the old name"
	}
	t.Fail(found.Err())
	t.Do(p.ForgetFindings{})
}
