package kinds

import (
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	p "github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// data is a rewrite, a purge or a seed. The runner writes as a store does, and the design stays
// the same. Stores are told only to note the records that they move.
type data struct{ name p.KindName }

func (k data) Name() p.KindName { return k.name }

func (k data) Takes(step p.Step, _ bool) bool {
	return step.Data != nil && p.KindName(step.Data.Kind) == k.name
}

func (data) After(step p.Step) *design.Design { return step.Base }

func (k data) Check(t *p.Turn, step p.Step) design.Findings {
	if k.name == p.Seed || step.Data == nil {
		return nil
	}
	if _, err := t.Transforms.Revision(step.Data, step.Target.Entity(step.Data.Entity)); err != nil {
		return p.Refusal("transform-unlinked", fmt.Sprintf("step %s needs the function of the %s %q, and %v", step.ID(), k.name, step.Data.ID, err),
			"declare it as it was, with a struct of its own; or run the command from the commit that added the step")
	}
	return nil
}

func (data) Begin(*p.Turn, p.Step) ledger.Phase { return ledger.Deploy }

func (k data) Up(t *p.Turn, step p.Step) {
	switch t.Route.Open.Phase {
	case ledger.Deploy: // No table changes, but a deploy gives workers the step and its function.
		if !seedsNewStage(t) {
			t.Do(p.Deploy{Step: step.Step})
		}
		t.Edit(func(r *ledger.Route) {
			if r.Open.Phase, r.Open.Began = ledger.List, r.Version; k.name != p.Seed {
				r.Tracked, r.TrackedEntity = r.Version, step.Data.Entity
			}
		})
	case ledger.List:
		if k.name != p.Seed {
			t.Do(p.Wait{Reason: "a store that has not seen the step could move a record without noting it"})
		}
		t.Do(p.ChangeData{Activity: p.Listing})
		t.MoveOn(ledger.Apply, nil)
	case ledger.Apply:
		if applied := t.Do(p.ChangeData{Activity: p.Applying}); applied.Rejects > 0 {
			t.Reject(applied.Findings, p.Change{})
		}
		finish := p.Change{Record: p.Applied(step.Step), Edit: func(r *ledger.Route) {
			r.Open.Refused = ""
			r.Step, r.Open, r.Last = step.Number, nil, r.Open
		}}
		if seedsNewStage(t) {
			finish = p.Change{Edit: func(r *ledger.Route) { r.Open = nil }}
		}
		t.Commit(finish)
		t.Do(p.Reach{Activity: p.Done})
	default:
		t.UnknownPhase(step)
	}
}

// seed is a data step that a new stage needs too.
type seed struct{ data }

// OpenAtCreation leaves a stage that is created at a step with the work of putting the records
// of the seeds up to it.
func (seed) OpenAtCreation(t *p.Turn, step *design.Step) *ledger.Migration {
	if len(t.SeedsUpTo(step.Number)) == 0 {
		return nil
	}
	return t.Open(p.Step{Step: step, Kind: p.Seed, Base: &step.Design, Target: &step.Design}, ledger.Deploy)
}

// seedsNewStage reports whether the open step only gives a new stage the records of earlier seeds.
func seedsNewStage(t *p.Turn) bool { return t.Route.Open != nil && t.Route.Open.Step == t.Route.Step }

// Cutover only explains itself, since a data step is never ready for one.
func (data) Cutover(t *p.Turn, _ p.Step) { t.MayCutOver() }

// Back aborts a step that is finished. Its records have no old side for stores to go back to.
func (k data) Back(t *p.Turn, step p.Step) {
	if !t.MayGoBack() {
		return
	}
	t.Lease()
	t.Do(p.Enter{Step: step, Leaving: true})
	t.Edit(func(r *ledger.Route) {
		r.Step, r.Open, r.Last = r.Last.From, new(*r.Last), nil
		r.Open.Phase = ledger.Undo
	})
	k.Abort(t, step)
}

func (data) Abort(t *p.Turn, step p.Step) {
	if !t.Going() {
		return
	}
	if t.Route.Open.Phase != ledger.Undo {
		t.MoveOn(ledger.Undo, nil)
	}
	t.Do(p.ForgetRecord{Number: step.Number})
	if t.Route.Open.Began > 0 {
		if restored := t.Do(p.ChangeData{Activity: p.Restoring}); restored.Rejects > 0 {
			t.Reject(restored.Findings, p.Change{})
		}
	}
	endAbort(t, nil, nil)
	t.Do(p.DiscardData{})
}

// Undo is Back, which leaves nothing for an abort to do.
func (k data) Undo(t *p.Turn, step p.Step) { k.Back(t, step) }

// Tidy deletes the earlier values of every kind of data step, so only the kind of the history's
// first need ask for it.
func (k data) Tidy(t *p.Turn) {
	if first := slices.IndexFunc(t.History, func(s *design.Step) bool { return s.Data != nil }); first >= 0 && k.Takes(p.Step{Step: t.History[first]}, false) {
		t.Do(p.DiscardData{})
	}
}
