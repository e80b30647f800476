package migrations

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// session is a call that holds the stage's lease. Nobody else changes the route
// meanwhile, so the session's copy of it is the truth, or its next write fails.
type session struct {
	*call
	lease *ledger.Lease
	route ledger.Route
	// verified is the version of the route that this session has just verified.
	verified int64
	// mayDelete says that the call accepts a loss.
	mayDelete bool
	// counts is the progress of the latest scan.
	counts *job.Counts
	// advanced says that the session has changed the route or sat out a wait, which the next need not repeat.
	advanced bool
	// unread says that the session ended in a reading of the streams, and leaves the next nothing to go on from.
	unread bool
	// spillWorks says that [session.checkSpill] has passed.
	spillWorks bool
	// yield, in a call that follows a mirror, stops it. Once yields is set, another
	// command can ask for that.
	yield  context.CancelCauseFunc
	yields atomic.Bool

	mu sync.Mutex
	// The directions set at version changed had been seen to stand for observed,
	// as of since.
	changed  int64
	observed time.Duration
	since    time.Time
}

// steer runs a call that may change the stage. If needed says so for the route as
// it is, steer takes the lease and runs work.
func (r *Runner) steer(ctx context.Context, limit time.Duration, limits Limits,
	needed func(context.Context, *call, ledger.Route) (bool, error), work func(context.Context, *session) error,
) (*Result, error) {
	result, caller := &Result{Stage: r.config.Stage.Name}, ctx
	o, err := r.do(ctx, limit, limits, func(ctx context.Context, c *call) error {
		if err := r.checkPlace(ctx); err != nil {
			return err
		}
		route, err := r.route(ctx)
		if err != nil {
			return err
		}
		result.From, result.Step = route.Step, route.Step
		if ok, err := needed(ctx, c, route); (!ok || err != nil) && !unfinished(route) {
			return err
		}
		return c.leased(ctx, route, limits, func(s *session) error {
			result.From = s.route.Step
			defer func() { result.Step = s.route.Step }()
			if err := s.thaw(ctx); err != nil {
				return err
			}
			if s.route.Version != route.Version {
				if ok, err := needed(ctx, c, s.route); !ok || err != nil {
					return err
				}
			}
			return s.unlessFutile(caller, ctx, s.noteDeletes(ctx, work(ctx, s)))
		})
	})
	result.Steps, result.Seconds, result.Capacity, result.Findings, result.Rejects = o.steps, o.seconds, o.capacity, o.findings, o.rejects
	return result, err
}

// leased runs work under the stage's lease.
func (c *call) leased(ctx context.Context, route ledger.Route, limits Limits, work func(*session) error) error {
	if _, err := c.describe(ctx, c.ledger.Table); err != nil {
		return err
	}
	used := route.Version > 0
	if !used {
		records, err := c.ledger.Steps(ctx)
		if used = len(records) > 0; err != nil {
			return err
		}
	}
	waited := false
	lease, err := c.ledger.Acquire(ctx, ledger.Claim{
		Holder: c.config.Holder, Duration: c.waits.RunnerLease, Caps: ledger.Caps{WCU: limits.MaxWCU, RCU: limits.MaxRCU},
		Asks: yielder(ctx) == nil, Used: used,
		Wait: func(holder ledger.Runner, d time.Duration) error {
			waited = true
			c.progress.wait(PhaseLease, fmt.Sprintf("%s has the lease, and loses it after %s of silence", holder.Holder, holder.Duration), 0)
			return c.sleep(ctx, d)
		},
	})
	if held, ok := errors.AsType[*ledger.HeldError](err); ok {
		return &LeaseHeldError{held.Holder, held.Since}
	}
	if err != nil {
		return err
	}
	s := &session{call: c, lease: lease, changed: lease.Taken.Changed, observed: lease.Taken.Observed, since: time.Now(), yield: yielder(ctx), advanced: waited}
	defer s.release(ctx)
	if s.route, err = c.route(ctx); err != nil {
		return err
	}
	s.observe()
	s.obey(lease.Taken)

	var heart sync.WaitGroup
	beating, stop := context.WithCancel(ctx)
	heart.Go(func() { s.beat(beating) })
	defer heart.Wait()
	defer stop()
	return work(s)
}

func (s *session) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	if err := s.lease.Release(ctx, s.news()); err != nil {
		s.warn(warning("lease-kept", "the lease could not be released: "+err.Error(),
			fmt.Sprintf("nothing: the next run takes it over after %s", s.waits.RunnerLease)))
	}
}

// beat renews the lease, and ends the call if that is lost. Safety does not rest
// on how soon it notices: a lost lease already fences the ledger, and a changed
// route the items.
//
// Heartbeats leave on time whether or not the last was answered, so that a slow
// endpoint does not make a live runner look silent.
func (s *session) beat(ctx context.Context) {
	type reply struct {
		item ledger.Runner
		err  error
	}
	const mostUnanswered = 16
	replies, unanswered := make(chan reply, mostUnanswered), 0
	var sending sync.WaitGroup
	defer sending.Wait()
	ticker := time.NewTicker(max(time.Millisecond, min(s.waits.RunnerLease/8, 2*time.Second)))
	defer ticker.Stop()
	for latest, renewed := int64(0), time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if unanswered < mostUnanswered {
				unanswered++
				sending.Go(func() {
					item, err := s.lease.Renew(ctx, s.news())
					replies <- reply{item, err}
				})
			}
		case r := <-replies:
			switch unanswered--; {
			case r.err == nil && r.item.Beat > latest:
				s.obey(r.item)
				latest, renewed = r.item.Beat, time.Now()
			case r.err == nil || ctx.Err() != nil:
			case errors.Is(r.err, ledger.ErrLeaseLost):
				s.cancel(r.err)
			case time.Since(renewed) > s.waits.RunnerLease:
				s.cancel(fmt.Errorf("stopped, because the lease could not be renewed; run the command again: %w", r.err))
			}
		}
	}
}

// obey applies the settings that others may change.
func (s *session) obey(item ledger.Runner) {
	if s.yield != nil && item.Asked == item.Token {
		s.yield(errYielded)
	}
	s.pacer.SetCaps(pace.Caps(item.Caps))
	if item.Paused {
		s.pacer.Pause()
	} else {
		s.pacer.Resume()
	}
}

func (s *session) news() ledger.News {
	progress, _ := json.Marshal(s.progress.now()) // Its numbers are all finite.
	s.mu.Lock()
	defer s.mu.Unlock()
	return ledger.News{Changed: s.changed, Observed: s.observed + time.Since(s.since), Progress: string(progress), Yields: s.yields.Load()}
}

// observe restarts the clock if the route has other directions than it timed.
func (s *session) observe() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != s.route.Changed {
		s.changed, s.observed, s.since = s.route.Changed, 0, time.Now()
	}
}

// remaining returns how long it is until every lease on an earlier route has
// ended, and extra has passed. Only time that a holder of the lease has watched
// counts, so no two clocks are ever compared.
func (r *Runner) remaining(route ledger.Route, news ledger.News, extra time.Duration) time.Duration {
	if route.Changed == 0 {
		return 0
	}
	left := max(route.Lease, route.PriorLease) + r.waits.Margin + extra
	if news.Changed == route.Changed {
		left -= news.Observed
	}
	return max(0, left)
}

// settle waits until no write that was made under an earlier route can land.
func (s *session) settle(ctx context.Context) error {
	return s.outwait(ctx, s.waits.Landing, "a write that was sent under the previous route could still land")
}

func (s *session) outwait(ctx context.Context, extra time.Duration, reason string) error {
	left := s.remaining(s.route, s.news(), extra)
	if left == 0 {
		return nil
	}
	s.advanced = true
	s.progress.wait(PhaseSettle, reason, left)
	return s.sleep(ctx, left)
}

// change is one write of the route.
type change struct {
	// design, if not nil, is what stores are to run under.
	design *design.Design
	// applied, if not nil, is recorded with it.
	applied *ledger.Applied
	// edit changes a copy of the route, and of its open migration.
	edit func(*ledger.Route)
	// raise raises every guard of a mirror with it.
	raise bool
}

// commit writes the route, by compare-and-set on the version that the session
// holds. Work that was begun under that version cannot be resumed after it.
func (s *session) commit(ctx context.Context, c change) (err error) {
	next := s.route
	if next.Open != nil {
		next.Open = new(*next.Open)
	}
	if c.design != nil {
		if next.Design, err = s.ledger.PutDesign(ctx, c.design); err != nil {
			return err
		}
	}
	c.edit(&next)
	if s.route.Version == 0 && s.lease.Taken.Changed > 0 { // The lease remembers a route that is lost.
		next.First = ledger.Restart()
	}
	if c.design != nil {
		if next.TableIDs, err = s.tableIDs(ctx, c.design, next.TableIDs); err != nil {
			return err
		}
	}
	if next.Directions != s.route.Directions {
		next.Lease, next.PriorLease = s.waits.RouteLease, s.route.Lease
		if s.remaining(s.route, s.news(), s.waits.Landing) > 0 {
			next.PriorLease = max(s.route.Lease, s.route.PriorLease)
		}
		if s.route.Version > 0 {
			next.Changed = s.route.Version + 1
		}
	}
	if next.Periods, err = s.ledger.NextPeriods(ctx, s.route.Periods, s.route.Design, next.Design); err != nil {
		return err
	}
	var guards []types.TransactWriteItem
	if c.raise {
		guards = s.lease.RaiseAll()
	}
	if next, err = s.lease.SetRoute(ctx, next, c.applied, guards...); err != nil {
		return err
	}
	s.route, s.advanced = next, true
	s.observe()
	return nil
}

// moveOn takes the open migration to a phase and, unless d is nil, stores to d.
func (s *session) moveOn(ctx context.Context, phase ledger.Phase, d *design.Design) error {
	return s.commit(ctx, change{design: d, edit: func(r *ledger.Route) {
		r.Open.Phase, r.Open.Refused = phase, ""
		r.Open.Prepared = r.Open.Prepared || d != nil
	}})
}

// proceed returns once the session may begin its next piece of work.
func (s *session) proceed(ctx context.Context) error {
	for s.pacer.Paused() {
		s.verified = 0
		s.progress.wait(PhasePaused, "the stage is paused: `resume` goes on", 0)
		if err := s.sleep(ctx, eventEvery); err != nil {
			return err
		}
	}
	return s.sleep(ctx, 0)
}

// reached reports where the step stands, unless err says that it did not get there.
func (s *session) reached(phase Phase, err error) error {
	if err == nil {
		s.progress.reach(phase)
	}
	return err
}
