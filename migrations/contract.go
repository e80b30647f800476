package migrations

import (
	"context"
	"errors"
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/watch"
)

// contract does the work of a contract step's phase. Its deploy comes last, when
// no store can still use what the deploy removes.
func (s *session) contract(ctx context.Context, step *design.Step, m *move, o UpOptions) error {
	switch s.route.Open.Phase {
	case ledger.Audit:
		if err := s.unbegin(ctx, s.checkLastUnmirrored(ctx, s.route)); err != nil {
			return err
		}
		if err := holdContract(step, o); err != nil {
			return err
		}
		if err := s.auditWatched(ctx, m, o.AcceptLoss); err != nil {
			return err
		}
		return s.commit(ctx, change{design: codec.Contract(m.base, m.target), applied: applied(step), edit: func(r *ledger.Route) {
			r.Step, r.Last, r.Seals, r.Open.Phase = step.Number, nil, nil, ledger.Cleanup
		}})
	case ledger.Cleanup:
		if err := s.lookSettled(ctx, m, onLoss{o.AcceptLoss, acceptAgain}); err != nil {
			return err
		}
		if _, err := s.clean(ctx); err != nil {
			return err
		}
		return s.moveOn(ctx, ledger.Deploy, m.target)
	case ledger.Deploy:
		if err := s.sealRetained(ctx, m, o.AcceptLoss); err != nil {
			return err
		}
		if err := s.look(ctx, m, watch.Cleaned, onLoss{o.AcceptLoss, acceptAgain}); err != nil {
			return err
		}
		if err := s.deploy(ctx, step, o); err != nil {
			return err
		}
		s.warnRetained(step, m, o)
		return s.reached(PhaseDone, s.commit(ctx, change{edit: func(r *ledger.Route) { r.Open = nil }}))
	default:
		return fmt.Errorf("step %s is in the phase %q: %w", step.ID(), s.route.Open.Phase, ledger.ErrTooNew)
	}
}

func holdContract(step *design.Step, o UpOptions) error {
	if !o.Hold {
		return nil
	}
	return &WaitingError{For: AwaitCutover, Step: step.Number, Reason: "the contract step " + step.ID() + " cannot be taken back, and is held", Next: "run `up` without --hold"}
}

// audit proves that the side which stores are about to stop writing holds nothing
// that the other lacks. Either may be the right one, so it repairs nothing. After
// a refusal the step has not begun, and the one before it can still go back.
// The route must have settled.
func (s *session) audit(ctx context.Context) error {
	tally, err := s.pass(ctx, PhaseVerify)
	if err != nil || tally.Rejects == 0 {
		return err
	}
	return s.refuse(ctx, change{edit: func(r *ledger.Route) { r.Open = nil }},
		s.bypass("move that writer to the store, then write each record named as it should be, with `load` or a put that has no condition or version, or delete its old item if the record should not exist; or, to take the old side as the truth and overwrite the new, run `cutover --back`, then `cutover` and `up` as they say")...)
}

// auditWatched is [session.audit], with what a pass cannot see: the
// streams since before it began, and the sides that mirrors left.
func (s *session) auditWatched(ctx context.Context, m *move, acceptLoss bool) error {
	if err := s.settle(ctx); err != nil {
		return err
	}
	if err := s.unbegin(ctx, s.beginWatch(ctx, m, acceptLoss)); err != nil {
		return err
	}
	if err := s.audit(ctx); err != nil {
		return err
	}
	if err := s.unbegin(ctx, s.unbroken(ctx, acceptLoss, s.route.Seals...)); err != nil {
		return err
	}
	return s.unbegin(ctx, s.look(ctx, m, watch.Verified, onLoss{acceptLoss, acceptAgain}))
}

// unbegin refuses a step as [session.audit] does, if err is findings.
func (s *session) unbegin(ctx context.Context, err error) error {
	if found, ok := errors.AsType[design.Findings](err); ok {
		return s.refuse(ctx, change{edit: func(r *ledger.Route) { r.Open = nil }}, found...)
	}
	return err
}

// clean sweeps, once no store can write what it removes.
func (s *session) clean(ctx context.Context) (job.Tally, error) {
	if err := s.settle(ctx); err != nil {
		return job.Tally{}, err
	}
	j, err := s.job(ctx, PhaseCleanup)
	if err != nil {
		return job.Tally{}, err
	}
	tally, err := j.Sweep().Run(ctx)
	if tally.Rejects > 0 {
		s.warn(warning(codec.CodeItemUnknown, fmt.Sprintf("%d items match no entity, and were left as they are", tally.Rejects), "`verify` names them"))
	}
	return tally, err
}
