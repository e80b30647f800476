package kinds

import (
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	p "github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Stores write only one side of a mirror, so taking back its switch is a mirror too: from
// the new side to the old, with a switch of its own.

func (k mirror) Back(t *p.Turn, step p.Step) {
	open := t.Route.Open
	switch {
	case open != nil && finishDigest(t, step, open):
		return
	case open != nil && !open.Back && t.Route.Queries == "":
		t.MayGoBack()
		return
	}
	t.Lease()
	t.Do(p.Enter{Step: step, Leaving: true})
	if open != nil && !open.Back {
		t.Edit(func(r *ledger.Route) { r.Queries = "" })
		t.Do(p.Reach{Activity: p.Ready})
		return
	}
	t.RefuseIfPaused()
	flow, err := scope.Back(step.Base, step.Target, t.Transforms, step.Reshapes...)
	if t.Fail(err); !t.Going() {
		return
	}
	found := p.Unlinked(step.Scope)
	if names := flow.Irreversible(); names != nil {
		found = append(found, p.Refusal(p.CodeNoWayBack, fmt.Sprintf("step %d (%s) is cut over, and its functions %q have no inverse with which to copy later writes back", step.Number, step.Name, names),
			"give each one with design.Invert; or add a step that changes the design again")...)
	}
	t.Fail(found.Err())
	switch {
	case !flow.Copies():
		k.backInPlace(t, step)
		return
	case open == nil:
		k.reverse(t, flow)
	}
	if t.Going() {
		k.copyBack(t, step)
	}
}

// backInPlace needs no pause, since every item still has what the old design reads.
func (k mirror) backInPlace(t *p.Turn, step p.Step) {
	last := *t.Route.Last
	checkLossless(t, step, &last)
	last.Phase, last.Marked, last.WasReady, last.OldNames = ledger.Follow, 0, false, t.Goal.AcceptLoss
	t.Commit(p.Change{Design: codec.Mirrored(step.Base, step.Target), Record: takenBack(&last), Edit: func(r *ledger.Route) {
		r.Step, r.Open, r.Last, r.Aborted, r.Mirror = last.From, &last, nil, 0, true
	}})
	if step.Scope.Renames() {
		// If this fails, the stage has gone back all the same. `up` marks it then, and names the items in doubt.
		_ = t.Try(func() { k.mark(t) })
	}
	t.Do(p.Reach{Activity: p.Following})
}

// reverse opens the mirror that takes the new side as the truth.
func (mirror) reverse(t *p.Turn, flow *scope.Scope) {
	last, digest := *t.Route.Last, t.Route.Last.Digest
	t.Do(p.CheckStreams{Scope: flow, Open: t.Route.Last})
	for _, table := range flow.Tables(flow.Joined) {
		t.Do(p.CheckExists{Table: last.Tables[table.Name]})
	}
	checkDigests(t, digest)
	last.Back, last.Phase, last.Marked, last.Digest, last.WasReady = true, ledger.Follow, 0, 0, false
	t.Edit(func(r *ledger.Route) {
		r.Open, r.Last, r.Aborted, r.Mirror = &last, nil, 0, true
		r.Digests = slices.DeleteFunc(slices.Clone(r.Digests), func(name int64) bool { return name == digest })
	})
}

// copyBack brings the reversed mirror to ready, and switches it if the writers have stopped.
func (k mirror) copyBack(t *p.Turn, step p.Step) {
	old := codec.Mirrored(step.Base, step.Target)
	// No stream says that a table was made again, so the mirror then needs a new comparison.
	if ids := t.Do(p.IdentifyTables{Design: old}).TableIDs; !maps.Equal(ids, t.Route.TableIDs) {
		t.Edit(func(r *ledger.Route) { r.TableIDs, r.Open.Phase, r.Open.Marked = ids, ledger.Follow, 0 })
	}
	k.makeReady(t, step)
	if !t.Goal.WritersStopped {
		t.Do(p.Reach{Activity: p.Ready})
		t.Fail(awaitSwitch(t.Route))
	}
	finish := k.switchSides(t, step, p.Change{Design: old, Record: takenBack(t.Route.Open), Edit: func(r *ledger.Route) {
		r.Step, r.Open.Back, r.Open.Phase, r.Open.Marked = r.Open.From, false, ledger.Follow, 0
		r.Open.WasReady = false // A store's write may still land on the new side.
	}})
	finish()
	t.Do(p.Reach{Activity: p.Following})
}

// checkLossless refuses to go back if the step, done again on the old side, would not give
// what the application has on the new.
func checkLossless(t *p.Turn, step p.Step, m *ledger.Migration) {
	lossy := step.Scope.Lossy()
	if t.Goal.AcceptLoss || !lossy.Copies() && !lossy.Rewrites() {
		return
	}
	if found := t.Do(p.CompareLossy{Scope: lossy, Tables: m.Tables}).Findings; len(found) > 0 {
		t.Fail(append(p.Refusal("way-back-lossy", "the new side holds what the old side would not keep: the step, done again, would not give the items named",
			"undo those changes, or correct the inverse; or give them up with --accept-loss"), found...))
	}
}

// stayOnStep gives up going back. The old side has changed, so it needs a new digest.
func (mirror) stayOnStep(t *p.Turn, step p.Step) {
	if t.Route.Open.Marked != 0 {
		t.Commit(p.Change{RaiseGuards: true, Edit: func(r *ledger.Route) { r.Open.Phase, r.Open.Marked = ledger.Follow, 0 }})
	} else { // Without a commit, a digest's scan that was stopped can go on.
		t.Do(p.RaiseGuards{})
	}
	digest := digestOfLeftSide(step.Scope, t.Route.Open, t.Route.Version)
	t.Do(p.MakeDigest{Digest: digest})
	t.Edit(func(r *ledger.Route) {
		r.Open.Back, r.Open.Phase, r.Open.Digest = false, ledger.Ready, digest.Name
		r.Mirror, r.Digests, r.Open, r.Last = false, append(slices.Clip(r.Digests), digest.Name), nil, r.Open
	})
	t.Do(p.Reach{Activity: p.Done})
}
