package protocol

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// run is one turn of the command. `up` takes a turn for each phase, and the others take one.
func (t *Turn) run() {
	if t.Route.SwitchCutShort() { // Stores may be waiting, so this comes before any refusal.
		t.Lease()
		t.Thaw()
		t.restart()
		return
	}
	err := t.Try(map[Command]func(){
		Up: t.up, Cutover: t.cutover, Back: t.back, Abort: t.abort, Follow: t.follow, Baseline: t.baseline,
	}[t.Goal.Command])
	// The ledger must show a refusal to delete much of a side, since `baseline` may then choose
	// that side. The new version also makes the next run scan again, and see what was put back.
	if found, _ := errors.AsType[design.Findings](err); len(found) > 0 && found[0].Code == scope.CodeDeletes && t.Route.Open != nil {
		t.Reject(found, Change{})
	}
	t.Fail(err)
}

// Thaw lets stores write again after a switch that did not happen, and gives back the
// streams that it disabled.
func (t *Turn) Thaw() {
	if t.Route.Frozen {
		t.Edit(func(r *ledger.Route) { r.Frozen = false })
	}
	t.ReopenStreams()
}

// ReopenStreams gives new streams to the tables whose streams a switch has disabled.
func (t *Turn) ReopenStreams() {
	if open := t.Route.Open; open != nil && open.Closed != nil {
		t.Do(EnableStreams{})
		t.Edit(func(r *ledger.Route) { r.Open.Closed = nil })
	}
}

// begun returns a step that the ledger holds. If there is none such, the turn has failed.
func (t *Turn) begun(m *ledger.Migration) (Step, bool) {
	step, err := t.Begun(t.Stored, m)
	t.Fail(err)
	return step, err == nil
}

func (t *Turn) cutover() {
	open := t.Route.Open
	t.checkReads()
	t.Do(CheckIntact{})
	if latest := cmp.Or(open, t.Route.Last); latest == nil {
		t.MayCutOver()
	} else if step, ok := t.begun(latest); ok {
		if open != nil {
			t.Fail(t.Disagreements(t.Stored).Err())
			t.Require(step.kind.Check(t, step))
		}
		step.kind.Cutover(t, step)
	}
}

// checkReads refuses --reads where it would otherwise be ignored.
func (t *Turn) checkReads() {
	switch open := t.Route.Open; {
	case t.Goal.Reads && t.Goal.WritersStopped:
		t.Fail(errors.New("a cutover moves either only reads, or reads and writes: set Reads or WritersStopped, not both"))
	case t.Goal.Reads && (!open.IsMirror() || open.Back):
		t.Fail(Refusal("no-mirror", "--reads moves only queries, to a mirror that is not cut over yet, and the stage has none",
			"`status` shows where the stage is; without --reads, `cutover` moves gets and queries together"))
	}
}

// MayCutOver reports whether a step is ready for its cutover. If none is, it says why.
func (t *Turn) MayCutOver() bool {
	t.Fail(t.Disagreements(t.Stored).Err())
	switch route, open := t.Route, t.Route.Open; {
	case open != nil && open.Phase == ledger.Ready:
		return true
	case open != nil:
		reason := fmt.Sprintf("step %d (%s) is not ready for a cutover", open.Step, open.Name)
		if open.Refused != "" {
			reason += ", and was last refused with " + open.Refused
		}
		t.Fail(&WaitingError{For: ForUp, Step: open.Step, Reason: reason, Next: "run `up`"})
	// A repeated command succeeds. --writers-stopped repeats only a mirror's switch: after any
	// other step it is meant for the next one, and success would have the writers restarted too soon.
	case route.Step == len(t.History), route.Last != nil && route.Aborted == 0 && (!t.Goal.WritersStopped || route.Last.IsMirror()):
		t.Warn("nothing-to-do", fmt.Sprintf("step %d is cut over already, and no later one has begun", route.Step), "`status` shows the pending steps")
	default:
		t.Fail(&WaitingError{For: ForUp, Step: route.Step + 1, Reason: fmt.Sprintf("step %d has not begun", route.Step+1), Next: "run `up`"})
	}
	return false
}

func (t *Turn) back() {
	t.checkReads()
	latest := cmp.Or(t.Route.Open, t.Route.Last)
	if latest == nil {
		t.Do(CheckIntact{})
		t.MayGoBack()
		return
	}
	// A mirror that is switched goes back by copying from its new tables.
	t.checkBehind(latest, latest.Back || latest.IsMirror() && t.Route.Open == nil)
	if step, ok := t.begun(latest); ok {
		step.kind.Back(t, step)
	}
}

// checkBehind is [CheckIntact] for a command that returns to the design before a step. That
// is the way out if the step's new tables are lost, so it needs those only if told so.
func (t *Turn) checkBehind(m *ledger.Migration, newTablesToo bool) {
	if newTablesToo {
		t.Do(CheckIntact{})
	} else {
		t.Do(CheckIntact{For: t.Designs[m.Base]})
	}
}

// MayGoBack reports whether the latest cutover can be taken back. If not, it says why.
func (t *Turn) MayGoBack() bool {
	switch open := t.Route.Open; {
	case open == nil && t.Route.Last != nil:
		return true
	case open == nil:
		t.Fail(Refusal(CodeNoWayBack, "the stage has no cutover to take back: only the latest step can go back, and no contract step can",
			"add a step that changes the design again"))
	case open.Step > t.Route.Step && open.CutOver:
		t.Warn("nothing-to-do", fmt.Sprintf("step %d has gone back already", open.Step), "`cutover` goes forward again, and `abort` gives the step up")
	case open.Step > t.Route.Step:
		t.Fail(Refusal(CodeNoWayBack, fmt.Sprintf("step %d (%s) has begun, and is not cut over", open.Step, open.Name), "`abort` it"))
	default:
		t.Fail(pastContract(open))
	}
	return false
}

func pastContract(open *ledger.Migration) error {
	if open.Kind != string(Contract) {
		return Refusal(CodeNoWayBack, fmt.Sprintf("the stage is being created at step %d (%s), so it has no earlier step", open.Step, open.Name), "finish it with `up`")
	}
	return Refusal(CodeNoWayBack, fmt.Sprintf("under the contract step %d (%s), stores no longer write what the earlier design needs", open.Step, open.Name),
		"finish it with `up`, then add a step that changes the design again")
}

func (t *Turn) abort() {
	switch open, last := t.Route.Open, t.Route.Last; {
	case open != nil && open.Step == t.Route.Step && !open.Back:
		t.Fail(pastContract(open))
	case open != nil:
		t.checkBehind(open, open.Back)
		t.Lease()
		t.abortOpenStep()
	case last != nil && t.Route.Aborted == 0:
		if step, ok := t.begun(last); ok {
			if k, ok := step.kind.(Undoer); ok {
				t.checkBehind(last, false)
				k.Undo(t, step)
				return
			}
		}
		t.Fail(Refusal("step-cut-over", fmt.Sprintf("step %d (%s) is cut over, so stores read it", last.Step, last.Name),
			"to give it up, run `cutover --back` and then `abort`"))
	default:
		t.Warn("nothing-to-do", "no step has begun, so there is none to abort", "`status` shows where the stage is")
		t.Do(CheckLedger{})
	}
}

func (t *Turn) abortOpenStep() {
	if !t.Going() {
		return
	}
	if step, ok := t.begun(t.Route.Open); ok {
		t.Do(Enter{Step: step, Leaving: true})
		step.kind.Abort(t, step)
	}
}

func (t *Turn) follow() {
	if !t.Route.Open.Followable() {
		return
	}
	if step, ok := t.begun(t.Route.Open); ok {
		t.Lease()
		t.Do(Enter{Step: step})
		if f, ok := step.kind.(Follower); ok {
			f.Follow(t, step)
		}
	}
}

func (t *Turn) baseline() {
	t.Fail(t.Disagreements(t.Stored).Err())
	if t.Do(ExamineBaseline{}).Skipped {
		return
	}
	t.Lease()
	if proved := t.Do(ProveBaseline{}).Adoption; proved != nil {
		proved.Adopt(t)
	}
	t.Do(Reach{Done})
}
