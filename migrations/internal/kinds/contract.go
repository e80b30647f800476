package kinds

import (
	"fmt"
	"maps"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	p "github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// contract is a step that removes what earlier steps left behind. Once stores are told to
// stop writing the old side, there is no way back.
type contract struct{}

func (contract) Name() p.KindName                 { return p.Contract }
func (contract) Takes(step p.Step, _ bool) bool   { return step.Contract }
func (contract) After(step p.Step) *design.Design { return step.Target }

func (contract) Check(_ *p.Turn, step p.Step) design.Findings {
	if step.TouchesItems() {
		return p.Refusal("history-broken", fmt.Sprintf("the contract step %s needs items that this stage was never given", step.ID()),
			"restore the step that superseded the one that this stage skipped")
	}
	return p.Unlinked(step.Scope)
}

func (k contract) Begin(t *p.Turn, step p.Step) ledger.Phase {
	k.hold(t, step)
	t.Do(p.CheckGateways{Step: step})
	return ledger.Audit
}

func (k contract) Up(t *p.Turn, step p.Step) {
	switch t.Route.Open.Phase {
	case ledger.Audit:
		closeIfRefused(t, func() { t.Require(k.abandonsForeignWriters(t)) })
		k.hold(t, step)
		audit(t, step)
		t.Do(p.CheckGateways{Step: step})
		t.Commit(p.Change{Design: codec.Contract(step.Base, step.Target), Record: p.Applied(step.Step), Edit: func(r *ledger.Route) {
			r.Step, r.Last, r.Digests, r.Quick, r.Open.Phase = step.Number, nil, nil, false, ledger.Cleanup
		}})
	case ledger.Cleanup:
		t.Settle()
		readWatch(t, step, p.AfterSettling)
		clean(t)
		t.Commit(p.Change{Design: step.Target, Edit: func(r *ledger.Route) {
			r.Open.Phase, r.Open.Refused, r.Open.Prepared = ledger.Deploy, "", true
			swept(r)
		}})
	case ledger.Deploy: // It comes last, when no store can still use what it removes.
		k.digestRetained(t, step)
		readWatch(t, step, p.AfterCleaning)
		t.Do(p.Deploy{Step: step.Step})
		k.warnRetained(t, step)
		t.Edit(func(r *ledger.Route) { r.Open = nil })
		t.Do(p.Reach{Activity: p.Done})
	default:
		t.UnknownPhase(step)
	}
}

func (contract) Cutover(t *p.Turn, _ p.Step) { t.MayCutOver() }
func (contract) Back(t *p.Turn, _ p.Step)    { t.MayGoBack() }
func (contract) Abort(t *p.Turn, _ p.Step)   { endAbort(t, nil, nil) }

func (contract) hold(t *p.Turn, step p.Step) {
	if t.Goal.Hold {
		t.Fail(&p.WaitingError{For: p.ForCutover, Step: step.Number, Reason: "the contract step " + step.ID() + " cannot be taken back, and is held", Next: "run `up` without --hold"})
	}
}

// abandonsForeignWriters refuses if foreign writers were declared after a managed step was
// cut over. They still write its old side, which the contract step would give up.
func (contract) abandonsForeignWriters(t *p.Turn) design.Findings {
	const (
		abandons = " was cut over on the understanding that every writer is the store, and foreign writers are now declared, whose writes a contract step would abandon"
		goOn     = "if they write only other entities, run this step without ForeignWriters and with --no-foreign-writers"
	)
	last := t.Route.Last
	if last.IsMirror() || !t.Foreign(t.Route) {
		return nil
	}
	if last != nil {
		step, err := t.Begun(t.Stored, last)
		if t.Fail(err); err == nil && step.Scope.Writes() {
			return p.Refusal("writer-bypass", fmt.Sprintf("step %d (%s)", last.Step, last.Name)+abandons, "run `cutover --back`, `abort` and `up`, which uses a mirror; or, "+goOn)
		}
	}
	// A digest shows that there was a switch since the last contract step, for which the writers were moved.
	if moved := p.TwoSided(t.Design(t.Route.Design)); len(moved) > 0 && len(t.Route.Digests) == 0 {
		return p.Refusal("writer-bypass", fmt.Sprintf("the move of %q", moved)+abandons, "once they use the store, or "+goOn)
	}
	if open := t.Design(t.Route.Design).Regroupings; len(open) > 0 {
		return p.Refusal("writer-bypass", fmt.Sprintf("the split or merge %q", open[0].Name)+abandons, "once they use the store, or "+goOn)
	}
	return nil
}

// digestRetained records a digest of each table that leaves the design, or checks the one
// that an earlier run recorded. No store writes such a table, so any later change is the work
// of a writer that was missed. Another stack's table is its owner's to write.
func (contract) digestRetained(t *p.Turn, step p.Step) {
	for _, table := range step.Retained() {
		open := t.Route.Open
		physical := open.Tables[table.Name]
		name, recorded := t.Route.Retained[physical]
		switch {
		case table.Existing, recorded && t.Goal.AcceptLoss:
		case recorded:
			t.Do(p.CheckDigests{Names: []int64{name}, Retained: physical})
		default:
			digest := p.Digest{Name: t.Route.Version, Of: step.Base, Digest: ledger.Digest{Step: open.Step, Tables: open.Tables, Whole: table.Name}}
			if !t.Do(p.MakeDigest{Digest: digest}).Skipped {
				retained := map[string]int64{physical: digest.Name}
				maps.Copy(retained, t.Route.Retained)
				t.Edit(func(r *ledger.Route) { r.Retained = retained })
			}
		}
	}
}

func (contract) warnRetained(t *p.Turn, step p.Step) {
	for _, table := range step.Retained() {
		fix := "delete it when you no longer want its items"
		if !t.Stage.Local() && !t.Goal.Deploy && !table.Existing {
			fix = "take it out of the stack, if that is not done yet, with " + t.DeployCommand(step.Step) + "; then " + fix
		}
		t.Warn("table-retained", fmt.Sprintf("table %s is no longer read or written, and is kept", t.Stage.TableName(table)), fix)
	}
}
