package migrations

import (
	"context"
	"errors"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/mirror"
)

// FollowOptions steers [Follow].
type FollowOptions struct {
	// Model is the model's name, which with the stage names the ledger.
	Model string
	// For, if not zero, is how long to follow.
	For time.Duration
	Limits
}

// Follow keeps a stage's running mirror fresh until the time limit, the end of the
// context or the end of the mirror, none of which is an error. It needs no history:
// only the ledger, and the transforms of the step. It gives way to any command that
// wants the stage's lease, and goes on afterwards.
//
// It returns the mirror as it left it, or nil if none is running. If another
// runner is at work when it starts, the error is a [*LeaseHeldError].
func Follow(ctx context.Context, c Config, o FollowOptions) (*MirrorStatus, error) {
	r, err := newRunner(c, o.Model)
	if err != nil {
		return nil, err
	}
	following, cancel := limited(ctx, o.For)
	defer cancel()
	if _, err = r.follow(following, o.Limits, false); err != nil && !errors.Is(err, ErrOutOfTime) {
		return nil, err
	}
	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	return r.Mirror(ctx)
}

func limited(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, limit)
}

var errYielded = errors.New("the lease was asked for")

// follower marks the context of a call that follows, and holds what stops it.
type follower struct{}

func yielder(ctx context.Context) context.CancelCauseFunc {
	yield, _ := ctx.Value(follower{}).(context.CancelCauseFunc)
	return yield
}

// yielding runs a call that follows. If that gave way, the error is errYielded.
func yielding(ctx context.Context, call func(context.Context) (*Result, error)) (*Result, error) {
	ctx, yield := context.WithCancelCause(ctx)
	defer yield(nil)
	result, err := call(context.WithValue(ctx, follower{}, yield))
	if errors.Is(err, ErrOutOfTime) && errors.Is(context.Cause(ctx), errYielded) {
		err = errYielded
	}
	return result, err
}

// upFollowing is Up under [UpOptions.Follow]. Once it has given way it only follows:
// whoever switched or aborted the mirror has not asked for the next step.
func (r *Runner) upFollowing(ctx context.Context, o UpOptions) (*Result, error) {
	ctx, cancel := limited(ctx, o.For)
	defer cancel()
	o.For = 0
	first, err := yielding(ctx, func(ctx context.Context) (*Result, error) { return r.Up(ctx, o) })
	if !errors.Is(err, errYielded) {
		return first, err
	}
	result, err := r.follow(ctx, o.Limits, true)
	result.add(first)
	if err == nil {
		result.Findings = append(result.Findings, noted(warning("mirror-ended", "another command has switched or aborted the mirror, so there is nothing left to follow", "`status` shows where the stage is")))
	}
	return result, err
}

// add counts an earlier part of the same call.
func (r *Result) add(earlier *Result) {
	r.From, r.Steps, r.Seconds = earlier.From, append(earlier.Steps, r.Steps...), r.Seconds+earlier.Seconds
	r.Capacity = Capacity{r.Capacity.ReadUnits + earlier.Capacity.ReadUnits, r.Capacity.WriteUnits + earlier.Capacity.WriteUnits}
}

// follow returns nil when no mirror is running.
func (r *Runner) follow(ctx context.Context, limits Limits, yielded bool) (*Result, error) {
	needed := func(_ context.Context, _ *call, route ledger.Route) (bool, error) { return running(route.Open), nil }
	total := &Result{Stage: r.config.Stage.Name}
	for {
		if yielded {
			r.awaitTurn(ctx)
		}
		result, err := yielding(ctx, func(ctx context.Context) (*Result, error) {
			return r.steer(ctx, 0, limits, needed, func(ctx context.Context, s *session) error { return s.keepUp(ctx, false) })
		})
		result.add(total)
		_, held := errors.AsType[*LeaseHeldError](err)
		if total, yielded = result, errors.Is(err, errYielded) || held && yielded; !yielded {
			return total, err
		}
	}
}

// awaitTurn leaves the lease to the command that asked for it, until that is done
// or silent. A failure to read it is left for the next attempt to report.
func (r *Runner) awaitTurn(ctx context.Context) {
	first, err := r.ledger.Runner(ctx)
	for last, since := first, time.Now(); err == nil && time.Since(since) < r.waits.RunnerLease/2; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(r.streamPoll()):
		}
		var now ledger.Runner
		if now, err = r.ledger.Runner(ctx); now.Token == "" && (now.Generation != first.Generation || first.Token != "") {
			return
		}
		if now.Beat != last.Beat || now.Generation != last.Generation {
			last, since = now, time.Now()
		}
	}
}

// keepUp follows until the call must stop.
func (s *session) keepUp(ctx context.Context, acceptLoss bool) error {
	s.progress.step(s.route.Open.Step, s.route.Open.Name, KindMirror)
	s.yields.Store(true)
	for {
		if err := s.firstPass(ctx, acceptLoss); err != nil {
			return err
		}
		err := s.following(ctx, func(ctx context.Context, _ *mirror.Mirror) error {
			s.progress.wait(PhaseFollow, "the mirror is ready, and is kept fresh until `cutover --writers-stopped`", 0)
			return s.sleep(ctx, 1<<63-1)
		})
		if !errors.Is(err, mirror.ErrLost) {
			return err
		}
	}
}
