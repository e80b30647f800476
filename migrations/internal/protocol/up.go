package protocol

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// up does one piece of work: it begins a step, or takes the open one through a phase.
func (t *Turn) up() {
	if !t.Admitted && !t.admitUp() {
		t.tidy()
		return
	}
	if !t.stepsLeft() && !t.changesForeignWriters() {
		if t.Goal.AcceptLoss && len(t.Retained) > 0 {
			t.Edit(func(r *ledger.Route) { r.Retained = without(r.Retained, t.Retained) })
		}
		t.tidy()
		return
	}
	if t.Do(AwaitResume{}).Paused {
		t.Verified = 0 // A pause can last for days.
	}
	switch open := t.Route.Open; {
	case !t.Going():
	case t.Route.Version == 0:
		t.create()
	case t.changesForeignWriters():
		t.Edit(func(r *ledger.Route) { r.Foreign = t.Goal.ForeignWriters })
	case open == nil:
		t.begin(t.History.Step(t.Route.Step + 1))
	case open.Back && !t.Goal.Follow:
		t.Fail(GoingBack(open))
	case open.Phase == ledger.Undo, open.Step > t.Route.Step && t.History.SupersededBy(open.Step, t.Goal.To) != nil:
		t.abortOpenStep()
	default:
		t.advance()
	}
	t.restart()
}

func (t *Turn) tidy() {
	for _, k := range kindsWith[Tidier](t.Protocol) {
		k.Tidy(t)
	}
}

// admitUp makes the checks that `up` needs only once, and takes the lease if there is work.
func (t *Turn) admitUp() bool {
	g := t.Goal
	t.Fail(t.Disagreements(t.Stored).Err())
	t.Do(CheckIntact{})
	if t.Route.Step > g.To {
		t.Warn("nothing-to-do", fmt.Sprintf("the stage is at step %d, past step %d", t.Route.Step, g.To), "`up` never goes back: see `cutover --back`")
	}
	switch {
	case t.Route.Version == 0:
		t.Do(CheckUnused{})
		t.Do(ProvideLedger{})
	case t.stepsLeft():
		t.Do(Survey{t.History.Step(min(t.Route.Step+1, g.To))})
	case !t.changesForeignWriters() && !g.Deploy && (!g.AcceptLoss || len(t.Route.Retained) == 0):
		return false
	}
	t.Lease()
	t.RefuseIfPaused()
	t.redeploy()
	t.Admitted, t.Retained = true, slices.Sorted(maps.Keys(t.Route.Retained))
	return true
}

// stepsLeft reports whether the stage has work to do on the steps up to the goal's.
func (t *Turn) stepsLeft() bool {
	return t.Route.Step < t.Goal.To || t.Route.Open != nil && t.Route.Open.Step <= t.Goal.To
}

// changesForeignWriters reports whether a flag differs from the ledger's setting.
func (t *Turn) changesForeignWriters() bool {
	g, known := t.Goal, t.Route.Foreign
	return t.Route.Version > 0 && (g.ForeignWriters && !known || g.NoForeignWriters && !g.ForeignWriters && known)
}

// GoingBack is what a command that goes forward says of a step that has begun to go back.
func GoingBack(open *ledger.Migration) *WaitingError {
	return &WaitingError{
		For: ForCutover, Step: open.Step, Reason: fmt.Sprintf("step %d (%s) has begun to go back", open.Step, open.Name),
		Next: "go on with `cutover --back`; or `abort`, to stay on the step", Then: &Goal{Command: Abort},
	}
}

// redeploy deploys the step that the stage is at, unless a pending step's deploy is to come.
// Capacity, options and shared policies change without a step, and only a deploy applies them.
func (t *Turn) redeploy() {
	switch open := t.Route.Open; {
	case !t.Goal.Deploy || t.Route.Version == 0:
	case open == nil:
		// Tables must be in the stack before the next step can change them.
		t.Do(Redeploy{Step: Step{Step: t.History.Step(t.Route.Step), Kind: Redeployed}, OnlyToImport: t.Route.Step < t.Goal.To})
	case (open.Prepared || open.Phase == ledger.Ready) && open.Phase != ledger.Undo && open.Kind != string(Contract):
		t.Do(Redeploy{Step: Step{Step: t.History.Step(open.Step), Kind: KindName(open.Kind)}})
	}
}

// create gives a stage its first route. No store can have written under an earlier one, so
// there is nothing to wait for. It starts at the goal's step, unless its stack is deployed at
// an earlier one, from which CloudFormation can only go a step at a time.
func (t *Turn) create() {
	t.Do(CheckUnused{})
	step := t.History.Step(cmp.Or(t.Do(FindFirstStep{}).Step, t.Goal.To))
	t.Do(Enter{Step: Step{Step: step, Kind: Created}})
	t.Do(Deploy{step})
	t.Do(AwaitIndexes{step})
	var open *ledger.Migration
	for _, k := range kindsWith[Creator](t.Protocol) {
		open = cmp.Or(open, k.OpenAtCreation(t, step))
	}
	t.Commit(Change{Design: &step.Design, Record: Applied(step), Edit: func(r *ledger.Route) { r.Step, r.Open = step.Number, open }})
	t.Do(Reach{Done})
}

// begin opens a step in the ledger, if nothing that can be known yet is in its way.
func (t *Turn) begin(frozen *design.Step) {
	base := t.Design(t.Route.Design)
	if t.History.SupersededBy(frozen.Number, t.Goal.To) != nil || t.appliedBefore(frozen) {
		t.skip(frozen, base)
		return
	}
	step, err := t.Pending(base, frozen, t.Route)
	if t.Fail(err); !t.Going() {
		return
	}
	t.Do(Enter{Step: step})
	t.Require(step.kind.Check(t, step))
	t.checkSpill(step)
	t.Do(CheckTables{step})
	phase := step.kind.Begin(t, step)
	t.Edit(func(r *ledger.Route) {
		r.Open, r.Aborted = t.Open(step, phase), 0
		// Whoever wrote another stack's table is likely to write what replaces it.
		r.Foreign = r.Foreign || step.Kind == Mirror && step.OnOthersTable()
		// A retained table may come back into the design.
		r.Retained = without(r.Retained, slices.Collect(maps.Values(r.Open.Tables)))
	})
}

// skip deploys a superseded step, and leaves its data alone.
func (t *Turn) skip(step *design.Step, base *design.Design) {
	t.Do(Enter{Step: Step{Step: step, Kind: Skipped}})
	for _, table := range base.Tables {
		kept := step.Design.Table(table.Name)
		if kept == nil || slices.ContainsFunc(table.Indexes, func(x design.Index) bool { return kept.Index(x.Name) == nil }) {
			t.Require(Refusal("history-broken", fmt.Sprintf("step %s is superseded, but its deploy would take from table %s what the stage still reads", step.ID(), table.Name),
				fmt.Sprintf("apply it with `up --to %d`", step.Number)))
		}
	}
	t.Do(Deploy{step})
	record := Applied(step)
	record.Skipped = true
	t.Commit(Change{Record: record, Edit: func(r *ledger.Route) { r.Step, r.Last = step.Number, nil }})
	t.Do(Reach{Done})
}

// advance takes the open step through its phase.
func (t *Turn) advance() {
	step, ok := t.begun(t.Route.Open)
	if !ok {
		return
	}
	t.Do(Enter{Step: step})
	t.Require(step.kind.Check(t, step))
	t.Do(CheckIntact{})
	if t.Route.Open.Phase != ledger.Ready {
		t.checkSpill(step)
	}
	step.kind.Up(t, step)
}

// checkSpill comes before the route changes, so that stores are not left writing both
// sides for a step that could never be verified.
func (t *Turn) checkSpill(step Step) {
	if step.Contract || step.TouchesItems() || step.Scope.Checks() {
		t.Do(CheckSpill{})
	}
}

// without returns the digests of retained tables, less those of these tables.
func without(digests map[string]int64, tables []string) map[string]int64 {
	digests = maps.Clone(digests)
	maps.DeleteFunc(digests, func(table string, _ int64) bool { return slices.Contains(tables, table) })
	return digests
}
