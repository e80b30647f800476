package migrations

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// mayAdvance is the guard of every way forward for a step that has begun: each phase of
// `up`, and `cutover`. Going back and `abort` stay possible when it refuses.
func (s *session) mayAdvance(ctx context.Context, step *design.Step, m *move) error {
	if err := append(s.unmirrored(s.route, step, m), unlinked(m.scope)...).Err(); err != nil {
		return err
	}
	if err := s.duplicates(s.route, step, m).Err(); err != nil {
		return err
	}
	return s.intact(ctx, s.route)
}

// unmirrored refuses an open step that relies on stores to write its new side, if foreign
// writers have been declared since it began. Nothing would copy their writes.
func (r *Runner) unmirrored(route ledger.Route, step *design.Step, m *move) design.Findings {
	if open := route.Open; open == nil || open.Step != step.Number || mirrors(open) || m.kind(step, r.foreign(route)) != KindMirror {
		return nil
	}
	return refusal("writer-bypass", fmt.Sprintf("step %s began on the understanding that every writer is the store, and foreign writers are now declared", step.ID()),
		"`abort` it, then run `up`, which uses a mirror")
}

// checkLastUnmirrored refuses a contract step after a cutover that [Runner.unmirrored]
// would refuse now. The contract would give up the side that the foreign writers write.
func (r *Runner) checkLastUnmirrored(ctx context.Context, route ledger.Route) error {
	last := route.Last
	if mirrors(last) || !r.foreign(route) {
		return nil
	}
	const (
		abandons = " was cut over on the understanding that every writer is the store, and foreign writers are now declared, whose writes a contract step would abandon"
		goOn     = "if they write only other entities, run this step without ForeignWriters and with --no-foreign-writers"
	)
	if last != nil {
		if m, err := r.openMove(ctx, last); err != nil {
			return err
		} else if m.scope.Writes() {
			return refusal("writer-bypass", fmt.Sprintf("step %d (%s)", last.Step, last.Name)+abandons, "run `cutover --back`, `abort` and `up`, which uses a mirror; or, "+goOn)
		}
	}
	d, err := r.ledger.Design(ctx, route.Design)
	// A seal shows a switch since the last contract step, for which the writers were moved.
	if err != nil || len(shadowed(d)) == 0 || len(route.Seals) > 0 {
		return err
	}
	return refusal("writer-bypass", fmt.Sprintf("the move of %q", shadowed(d))+abandons, "once they use the store, or "+goOn)
}

// takenBack reports whether a person took this step's cutover back. Its record outlives
// an abort, so a pipeline's next `up` cannot undo that decision either way.
func (r *Runner) takenBack(ctx context.Context, route ledger.Route, step *design.Step) (bool, error) {
	if open := route.Open; open != nil && open.Step == step.Number && open.CutOver {
		return true, nil
	}
	records, err := r.ledger.Steps(ctx)
	return step.Number > route.Step && slices.ContainsFunc(records, func(a ledger.Applied) bool { return a.Checksum == step.Checksum() }), err
}

// hold returns the wait of a step that is ready, unless `up` may cut it over.
func (s *session) hold(ctx context.Context, step *design.Step, m *move, o UpOptions) error {
	back, err := s.takenBack(ctx, s.route, step)
	if err != nil || !back && (!o.Hold || !m.touchesItems()) {
		return err
	}
	w := &WaitingError{For: AwaitCutover, Step: step.Number, Reason: "step " + step.ID() + " is verified and held", Next: "run `cutover`, or `abort`"}
	if back {
		w.Reason, w.Next = "the cutover of step "+step.ID()+" was taken back, so `up` does not repeat it", afterBack
	}
	s.progress.reach(PhaseReady)
	return w
}

const afterBack = "once the reason for going back is mended, run `cutover`; or supersede the step with `new --supersedes`"

// worker is [call.worker] for work that may write. Outside a mirror, a loss can be accepted
// only after a refusal has named the differences, so the flag never covers one unseen.
func (s *session) worker() job.Worker {
	w, open := s.call.worker(), s.route.Open
	w.MayDelete = s.mayDelete && open != nil && (mirrors(open) || open.Refused != "")
	return w
}

// noteDeletes records a refusal to delete much of a side, which lets `baseline` choose that
// side. The new version also makes the next run scan again, and so see what was put back.
func (s *session) noteDeletes(ctx context.Context, err error) error {
	if found, _ := errors.AsType[design.Findings](err); len(found) > 0 && found[0].Code == job.CodeDeletes {
		return s.refuse(ctx, change{}, found...)
	}
	return err
}
