package migrations

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/mirror"
)

// steersMirror reports whether a cutover with these options is a mirror's.
func steersMirror(route ledger.Route, o CutoverOptions) bool {
	if open := route.Open; open != nil {
		return mirrors(open) && (!o.Back || open.Back || route.Queries != "")
	}
	return o.Back && mirrors(route.Last)
}

func canSteerMirror(ctx context.Context, c *call, route ledger.Route, o CutoverOptions) (bool, error) {
	if o.Back {
		return true, nil
	}
	switch open := route.Open; {
	case open.Back:
		return false, goingBack(open)
	case !running(open) || !open.WasReady:
		return false, notReady(open)
	case !o.Reads && !o.WritersStopped:
		return false, awaitSwitch(route)
	}
	return true, c.agree(ctx, route)
}

func (s *session) cutoverMirror(ctx context.Context, o CutoverOptions) error {
	if o.Back {
		return s.backMirror(ctx, o)
	}
	open := s.route.Open
	s.progress.step(open.Step, open.Name, KindMirror)
	if err := s.unpaused(); err != nil {
		return err
	}
	step := s.config.History.Step(open.Step)
	m, err := s.openMove(ctx, open)
	if err == nil {
		err = s.awaitIndexes(ctx, step)
	}
	if err != nil {
		return err
	}
	if !o.WritersStopped {
		return s.moveReads(ctx, m, o)
	}
	seal, err := s.switchOver(ctx, m, o, change{design: codec.Switched(m.base, m.target), applied: applied(step), edit: func(r *ledger.Route) {
		r.Mirror, r.Open.CutOver = false, true
		if r.Open.Seal != 0 {
			r.Seals = append(slices.Clip(r.Seals), r.Open.Seal)
		}
		r.Step, r.Open, r.Last = step.Number, nil, r.Open
	}})
	if err != nil {
		return err
	}
	s.warnWriters(m)
	return s.reached(PhaseDone, seal(ctx))
}

func notReady(open *ledger.Migration) error {
	return &WaitingError{For: AwaitUp, Step: open.Step, Reason: fmt.Sprintf("the mirror of step %d (%s) is not ready", open.Step, open.Name), Next: "run `up`"}
}

// approach catches up, by a new pass if it must, and refuses a mirror that has troubles.
func (s *session) approach(ctx context.Context, o CutoverOptions) error {
	for {
		err := s.firstPass(ctx, o.AcceptLoss)
		if err == nil {
			err = s.following(ctx, func(ctx context.Context, m *mirror.Mirror) error {
				if err := s.trustOldNames(ctx, m, o.AcceptLoss); err != nil {
					return err
				}
				if err := s.catchUp(ctx, m, nil); err != nil {
					return err
				}
				return s.untroubled(ctx, m)
			})
		}
		if !errors.Is(err, mirror.ErrLost) {
			return err
		}
	}
}

// moveReads sends queries to the new side.
func (s *session) moveReads(ctx context.Context, m *move, o CutoverOptions) error {
	if err := s.approach(ctx, o); err != nil {
		return err
	}
	queries, err := s.ledger.PutDesign(ctx, codec.Switched(m.base, m.target))
	if err != nil {
		return err
	}
	if err := s.commit(ctx, change{edit: func(r *ledger.Route) { r.Queries = queries }}); err != nil {
		return err
	}
	s.warn(warning(codeReadsLag, "queries now read the mirror, and show a write only once a follower has copied it: "+s.readsFallBack(),
		"keep `up --follow` running, and watch the lag in `status`; `cutover --back` returns queries to the old side"))
	return s.reached(PhaseReady, nil)
}

const codeReadsLag = "reads-lag"

func (r *Runner) readsFallBack() string {
	return fmt.Sprintf("while it is over %s behind, queries read the old side, and patterns that only the mirror serves fail", r.maxLag())
}

// warnWriters says what the writers that were stopped must do from now on.
func (s *session) warnWriters(m *move) {
	if !s.foreign(s.route) {
		return
	}
	duty := "the new layout"
	if names := m.scope.Outputs(); names != nil {
		duty += fmt.Sprintf(", with the attributes %s, and with both names of a renamed attribute until the contract step", strings.Join(names, ", "))
	}
	s.warn(warning("writers-restart", "nothing follows the stream any more, so a writer that is not the store must itself write "+duty,
		"restart such writers only once they do, or use the store; `verify` names the items that one gets wrong"))
}

// unsealed returns the migration whose switch these options ask for again, if that
// was made and cut short before its seal.
func (r *Runner) unsealed(ctx context.Context, route ledger.Route, o CutoverOptions) (*ledger.Migration, error) {
	m := route.Open
	if m == nil {
		m = route.Last
	}
	if m == nil || m.Seal == 0 || !o.WritersStopped || o.Back != (m == route.Open) {
		return nil, nil
	}
	if seal, err := r.ledger.Seal(ctx, m.Seal); seal != nil || err != nil {
		return nil, err
	}
	return m, nil
}

func (s *session) finishSeal(ctx context.Context, switched *ledger.Migration) error {
	s.progress.step(switched.Step, switched.Name, KindMirror)
	m, err := s.openMove(ctx, switched)
	if err != nil {
		return err
	}
	as, reached := *switched, PhaseDone
	if as.Back = s.route.Open != nil; as.Back {
		reached = PhaseFollow
	}
	flow, err := s.flow(m, &as)
	if err != nil {
		return err
	}
	seal := s.newSealer(flow, switched)
	seal.name = switched.Seal
	return s.reached(reached, seal.finish(ctx))
}
