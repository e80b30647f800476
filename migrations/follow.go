package migrations

import (
	"context"
	"errors"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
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
	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), call.StopGrace)
	defer cancel()
	return r.Mirror(ctx)
}

var errYielded = errors.New("the lease was asked for")

// yielding runs a command that follows a mirror. If it gave way to another, the error is errYielded.
func (r *Runner) yielding(ctx context.Context, g protocol.Goal, limits Limits) (*Result, error) {
	ctx, yield := context.WithCancelCause(ctx)
	defer yield(nil)
	result, err := r.run(ctx, g, 0, limits, func() { yield(errYielded) })
	if errors.Is(err, ErrOutOfTime) && errors.Is(context.Cause(ctx), errYielded) {
		err = errYielded
	}
	return result, err
}

// upFollowing is Up under [UpOptions.Follow]. Once it has given way it only follows:
// whoever cut over or aborted the mirror has not asked for the next step.
func (r *Runner) upFollowing(ctx context.Context, g protocol.Goal, limit time.Duration, limits Limits) (*Result, error) {
	ctx, cancel := limited(ctx, limit)
	defer cancel()
	first, err := r.yielding(ctx, g, limits)
	if !errors.Is(err, errYielded) {
		return first, err
	}
	result, err := r.follow(ctx, limits, true)
	result.add(first)
	if err == nil {
		result.Findings = listed(result.Findings, design.Findings{protocol.Warning("mirror-ended",
			"another command has cut over or aborted the mirror, so there is nothing left to follow", "`status` shows where the stage is")})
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
	total := &Result{Stage: r.config.Stage.Name}
	for {
		if yielded {
			r.awaitTurn(ctx)
		}
		result, err := r.yielding(ctx, protocol.Goal{Command: protocol.Follow}, limits)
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
	first, err := r.setup.Ledger.Runner(ctx)
	for last, since := first, time.Now(); err == nil && time.Since(since) < r.setup.Waits.RunnerLease/2; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(r.setup.StreamPoll()):
		}
		var now ledger.Runner
		if now, err = r.setup.Ledger.Runner(ctx); now.Token == "" && (now.Generation != first.Generation || first.Token != "") {
			return
		}
		if now.Beat != last.Beat || now.Generation != last.Generation {
			last, since = now, time.Now()
		}
	}
}
