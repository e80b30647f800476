package migrations

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// Cutover makes stores read the step that is ready or, with Back, read as they did
// before the latest step. They go on writing both sides, so neither way pauses or
// loses a write, and going back waits for nothing.
//
// A mirror has one side that is written. It is switched, either way, only under
// WritersStopped, and stores hold their writes meanwhile.
func (r *Runner) Cutover(ctx context.Context, o CutoverOptions) (*Result, error) {
	var unsealed *ledger.Migration
	needed := func(ctx context.Context, c *call, route ledger.Route) (bool, error) {
		err := c.mayCutOver(ctx, route, o)
		if err != nil {
			return false, err
		}
		switch unsealed, err = c.unsealed(ctx, route, o); {
		case unsealed != nil || err != nil:
			return true, err
		case steersMirror(route, o):
			return canSteerMirror(ctx, c, route, o)
		case o.Back:
			return canGoBack(ctx, c, route)
		}
		return canCutOver(ctx, c, route, o)
	}
	return r.steer(ctx, o.For, o.Limits, needed, func(ctx context.Context, s *session) error {
		switch {
		case unsealed != nil:
			return s.finishSeal(ctx, unsealed)
		case steersMirror(s.route, o):
			return s.cutoverMirror(ctx, o)
		case o.Back:
			return s.back(ctx)
		}
		open := s.route.Open
		s.progress.step(open.Step, open.Name, Kind(open.Kind))
		m, err := s.openMove(ctx, open)
		if err != nil {
			return err
		}
		if err := s.unpaused(); err != nil {
			return err
		}
		step := r.config.History.Step(open.Step)
		if err := s.mayAdvance(ctx, step, m); err != nil {
			return err
		}
		if o.NoVerify {
			s.verified = s.route.Version
		}
		return s.cutover(ctx, step, m)
	})
}

// mayCutOver refuses options that the stage cannot honour, so that none is ignored, and
// a stage that has lost what the cutover would rest on.
func (r *Runner) mayCutOver(ctx context.Context, route ledger.Route, o CutoverOptions) error {
	const codeNoMirror = "no-mirror"
	m := cmp.Or(route.Open, route.Last)
	switch {
	case o.Reads && o.WritersStopped:
		return errors.New("a cutover moves either only reads, or reads and writes: set Reads or WritersStopped, not both")
	case o.Reads && (!mirrors(route.Open) || route.Open.Back):
		return refusal(codeNoMirror, "--reads moves only queries, to a mirror that is not switched yet, and the stage has none",
			"`status` shows where the stage is; without --reads, `cutover` moves gets and queries together")
	case o.Back && m != nil && !m.Back && (m == route.Open || !mirrors(m)):
		return r.intactBehind(ctx, route, m)
	}
	return r.intact(ctx, route)
}

func canCutOver(ctx context.Context, c *call, route ledger.Route, o CutoverOptions) (bool, error) {
	if err := c.agree(ctx, route); err != nil {
		return false, err
	}
	switch open := route.Open; {
	case open != nil && open.Phase == ledger.Ready:
		return true, nil
	case open != nil:
		reason := fmt.Sprintf("step %d (%s) is not ready for a cutover", open.Step, open.Name)
		if open.Refused != "" {
			reason += ", and was last refused with " + open.Refused
		}
		return false, &WaitingError{For: AwaitUp, Step: open.Step, Reason: reason, Next: "run `up`"}
	// A repeated command succeeds. WritersStopped repeats only a mirror's switch: after any
	// other step it is meant for the next, and success would have the writers moved too soon.
	case route.Step == len(c.config.History), route.Last != nil && route.Aborted == 0 && (!o.WritersStopped || mirrors(route.Last)):
		c.warn(warning("nothing-to-do", fmt.Sprintf("step %d is cut over already, and no later one has begun", route.Step), "`status` shows the pending steps"))
		return false, nil
	}
	return false, &WaitingError{For: AwaitUp, Step: route.Step + 1, Reason: fmt.Sprintf("step %d has not begun", route.Step+1), Next: "run `up`"}
}

// cutover moves reads. Readiness that this session did not just establish may be
// days old, so it is checked again first.
func (s *session) cutover(ctx context.Context, step *design.Step, m *move) error {
	if err := s.awaitIndexes(ctx, step); err != nil {
		return err
	}
	if s.verified != s.route.Version && m.touchesItems() {
		if err := s.checkSpill(ctx, m, Kind(s.route.Open.Kind)); err != nil {
			return err
		}
		tally, err := s.pass(ctx, PhaseVerify)
		if err != nil {
			return err
		}
		if tally.Rejects > 0 {
			return s.unready(ctx, m)
		}
	}
	s.progress.wait(PhaseCutover, "", 0)
	err := s.commit(ctx, change{design: codec.Cutover(m.base, m.target), applied: applied(step), edit: func(r *ledger.Route) {
		r.Open.Prepared, r.Open.CutOver = true, true
		r.Step, r.Open, r.Last = step.Number, nil, r.Open
	}})
	return s.reached(PhaseDone, err)
}

func canGoBack(_ context.Context, c *call, route ledger.Route) (bool, error) {
	switch open := route.Open; {
	case open == nil && route.Last != nil:
		return true, nil
	case open == nil:
		return false, refusal(codeNoWayBack, "the stage has no cutover to take back: only the latest step can go back, and no contract step can",
			"add a step that changes the design again")
	case open.Step > route.Step && open.CutOver:
		c.warn(warning("nothing-to-do", fmt.Sprintf("step %d has gone back already", open.Step), "`cutover` goes forward again, and `abort` gives the step up"))
		return false, nil
	case open.Step > route.Step:
		return false, refusal(codeNoWayBack, fmt.Sprintf("step %d (%s) has begun, and is not cut over", open.Step, open.Name), "`abort` it")
	}
	return false, pastContract(route.Open)
}

const codeNoWayBack = "no-way-back"

func pastContract(open *ledger.Migration) error {
	return refusal(codeNoWayBack, fmt.Sprintf("under the contract step %d (%s), stores no longer write what the earlier design needs", open.Step, open.Name),
		"finish it with `up`, then add a step that changes the design again")
}

func (s *session) back(ctx context.Context) error {
	last := *s.route.Last
	s.progress.step(last.Step, last.Name, Kind(last.Kind))
	m, err := s.openMove(ctx, &last)
	if err != nil {
		return err
	}
	s.progress.wait(PhaseCutover, "", 0)
	err = s.commit(ctx, change{design: m.scope.Codec.Design, applied: unapplied(&last), edit: func(r *ledger.Route) {
		r.Step, r.Open, r.Last, r.Aborted = last.From, &last, nil, 0
	}})
	return s.reached(PhaseReady, err)
}
