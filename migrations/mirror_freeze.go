package migrations

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// switchOver freezes the stores, proves the two sides equal, and makes the change
// with every guard raised. However it fails, it tries to leave the stores thawed.
// It returns what is left of sealing the side that stores leave.
func (s *session) switchOver(ctx context.Context, m *move, o CutoverOptions, c change) (finish func(context.Context) error, err error) {
	flow, err := s.flow(m, s.route.Open)
	if err != nil {
		return nil, err
	}
	const attempts = 3
	for attempt, switches := 1, s.route.Switches; ; attempt++ {
		if err := s.approach(ctx, o); err != nil {
			return nil, err
		}
		var seal *sealer
		if seal, err = s.trySwitch(ctx, m, flow, o, c); err == nil {
			return seal.finish, nil
		}
		switch failed := s.giveUp(ctx); {
		case s.route.Switches != switches && failed == nil: // The switch landed, and its reply was lost.
			return seal.finish, nil
		case errors.Is(failed, ledger.ErrLeaseLost):
			return nil, err
		case failed != nil:
			return nil, errors.Join(err, fmt.Errorf("stores may still hold their writes for a while, or a stream be disabled: run `up`, which ends both: %w", failed))
		case !errors.Is(err, ledger.ErrFreezeLapsed):
			return nil, err
		case attempt == attempts:
			return nil, fmt.Errorf("the switch was given up %d times, and stores write again; run the command from a machine with a steady connection: %w", attempts, err)
		}
	}
}

// trySwitch makes the change unless a store may have taken this runner for dead.
func (s *session) trySwitch(ctx context.Context, m *move, flow *scope.Scope, o CutoverOptions, c change) (*sealer, error) {
	freeze, err := s.freeze(ctx, flow, o)
	if err != nil {
		return nil, err
	}
	seal := s.newSealer(flow, s.route.Open)
	if err := s.whileFrozen(ctx, freeze, func(ctx context.Context) error { return s.prove(ctx, m, o, seal) }); err != nil {
		return nil, unsaved(err)
	}
	s.progress.wait(PhaseCutover, "", 0)
	if ctx, err = freeze.End(ctx); err != nil {
		return nil, err
	}
	edit := c.edit
	c.raise, c.edit = true, func(r *ledger.Route) {
		r.Frozen, r.Queries, r.Open.Seal = false, "", seal.name
		r.Switches++
		edit(r)
	}
	return seal, s.commit(ctx, c)
}

// flow returns the scope of a mirror in the direction that it runs.
func (r *Runner) flow(m *move, open *ledger.Migration) (*scope.Scope, error) {
	if !open.Back {
		return m.scope, nil
	}
	return scope.Back(m.base, m.target, r.config.Transforms, open.Reshapes...)
}

func (s *session) freeze(ctx context.Context, flow *scope.Scope, o CutoverOptions) (*ledger.Freeze, error) {
	freeze, err := s.lease.BeginFreeze(ctx, s.route.Version+1, s.waits)
	if err != nil {
		return nil, err
	}
	return freeze, s.commit(ctx, change{edit: func(r *ledger.Route) {
		if r.Frozen, r.Open.Pulsed = true, true; o.CloseStream {
			for _, t := range sourceTables(flow) {
				r.Open.Closed = append(r.Open.Closed, r.Open.Tables[t.Name])
			}
		}
	}})
}

// whileFrozen keeps the freeze going while work runs. A stop or a pause ends the
// work, since stores are waiting, and so does a freeze that has lapsed.
func (s *session) whileFrozen(ctx context.Context, freeze *ledger.Freeze, work func(context.Context) error) error {
	paused := &WaitingError{For: AwaitResume, Step: s.route.Open.Step, Reason: "the stage was paused, so the switch was given up", Next: "run `resume`, then this command again"}
	ctx, cancel := context.WithCancelCause(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel(nil)
	repeat := func(every time.Duration, f func() error) {
		helpers.Go(func() {
			var err error
			for err == nil {
				if err = s.sleep(ctx, every); err == nil {
					err = f()
				}
			}
			cancel(err)
		})
	}
	repeat(s.waits.RunnerLease/8, func() error { return freeze.Renew(ctx) })
	repeat(eventEvery, func() error {
		if s.pacer.Paused() {
			return paused
		}
		return nil
	})
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// giveUp thaws the stores after a switch that failed. Its last write of the route
// may have landed, so the route is read again.
func (s *session) giveUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(stopGrace, s.waits.RunnerLease))
	defer cancel()
	for {
		route, err := s.ledger.Route(ctx)
		if err != nil {
			return err
		}
		s.route = route
		s.observe()
		// Even if it is not frozen: a new version keeps a late freeze from landing.
		if err = s.commit(ctx, change{edit: unfreeze}); err == nil {
			return s.reopen(ctx)
		} else if !errors.Is(err, ledger.ErrRouteMoved) { // Otherwise a late request has just landed.
			return err
		}
	}
}

func unfreeze(r *ledger.Route) { r.Frozen = false }

// thaw undoes what is left of a switch that did not happen.
func (s *session) thaw(ctx context.Context) error {
	if s.route.Frozen {
		if err := s.commit(ctx, change{edit: unfreeze}); err != nil {
			return err
		}
	}
	return s.reopen(ctx)
}

// unfinished reports whether a switch has left something for [session.thaw].
func unfinished(route ledger.Route) bool {
	return route.Frozen || route.Open != nil && route.Open.Closed != nil
}
