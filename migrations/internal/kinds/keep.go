package kinds

import (
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	p "github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// keep fills the kept entities that the step before added, by marking each of their owners. The
// transaction that marks an owner also adds it to the kept records, so none is counted twice.
type keep struct{}

func (keep) Name() p.KindName { return p.Keep }

func (keep) Takes(step p.Step, _ bool) bool {
	_, ids := codec.Filling(step.Base, step.Target)
	return ids != nil
}

func (keep) After(step p.Step) *design.Design { return codec.Cutover(step.Base, step.Target) }

func (keep) Check(t *p.Turn, step p.Step) design.Findings {
	if !t.Foreign(t.Route) {
		return nil
	}
	return p.Refusal("writer-bypass", fmt.Sprintf("step %s adds records that only stores can keep in step, and the stage has foreign writers", step.ID()),
		"move those writers to the store, and run `up --no-foreign-writers`")
}

func (keep) Begin(*p.Turn, p.Step) ledger.Phase { return ledger.Deploy }

func (k keep) Up(t *p.Turn, step p.Step) {
	switch t.Route.Open.Phase {
	case ledger.Deploy:
		t.Do(p.Deploy{Step: step.Step})
		t.Settle() // A store that knows nothing of the marks could change a marked owner unnoticed.
		filling, _ := codec.Filling(step.Base, step.Target)
		// Going back past the step before would leave marks and totals that nothing keeps.
		t.Commit(p.Change{Design: filling, Edit: func(r *ledger.Route) {
			r.Open.Phase, r.Open.Began, r.Open.Prepared, r.Last = ledger.List, r.Version, true, nil
		}})
	case ledger.List:
		t.Settle() // A store that does not mark yet could create an owner behind the scan.
		t.Do(p.ChangeData{Activity: p.Listing})
		t.MoveOn(ledger.Apply, nil)
	case ledger.Apply:
		if applied := t.Do(p.ChangeData{Activity: p.Applying}); applied.Rejects > 0 {
			t.Reject(applied.Findings, p.Change{})
		}
		t.Commit(p.Change{Design: k.After(step), Record: p.Applied(step.Step), Edit: func(r *ledger.Route) { r.Step, r.Open = step.Number, nil }})
		t.Do(p.DiscardData{})
		t.Do(p.Reach{Activity: p.Done})
	default:
		t.UnknownPhase(step)
	}
}

// Cutover and Back only explain themselves, since the step is never ready and leaves no way back.
func (keep) Cutover(t *p.Turn, _ p.Step) { t.MayCutOver() }
func (keep) Back(t *p.Turn, _ p.Step)    { t.MayGoBack() }

// Abort leaves the marks. Stores go on keeping up with the owners that have them, so the next
// attempt has only the others to do.
func (keep) Abort(t *p.Turn, step p.Step) {
	endAbort(t, step.Base, nil)
	t.Do(p.DiscardData{})
}
