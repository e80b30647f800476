package executor

import (
	"context"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/verify"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/mirror"
)

// freeze is a stop of the stores' writes. Stores write again by themselves if the runner
// goes silent, so it keeps rewriting a ledger item, its pulse, for as long as they must wait.
type freeze struct {
	*ledger.Freeze
	// pulsing is set from startPulses to stopPulses. It ends early if the switch must be given up.
	pulsing context.Context //nolint:containedctx // It spans several actions.
	stop    func()
}

func (e *Executor) beginFreeze(ctx context.Context) error {
	f, err := e.lease.BeginFreeze(ctx, e.route.Version+1, e.Waits)
	e.freeze = &freeze{Freeze: f}
	return err
}

// startPulses keeps the freeze going. A stop or a pause ends it, since stores are waiting,
// and so does a pulse that came too late.
func (e *Executor) startPulses(ctx context.Context) {
	f := e.freeze
	paused := &protocol.WaitingError{For: protocol.ForResume, Step: e.route.Open.Step, Reason: "the stage was paused, so the cutover was given up", Next: "run `resume`, then this command again"}
	ctx, cancel := context.WithCancelCause(ctx)
	var helpers sync.WaitGroup
	f.pulsing, f.stop = ctx, func() { cancel(nil); helpers.Wait() }
	repeat := func(every time.Duration, do func() error) {
		helpers.Go(func() {
			var err error
			for err == nil {
				if err = e.Sleep(ctx, every); err == nil {
					err = do()
				}
			}
			cancel(err)
		})
	}
	repeat(e.Waits.RunnerLease/8, func() error { return f.Renew(ctx) })
	repeat(pausePoll, func() error {
		if e.Pacer.Paused() {
			return paused
		}
		return nil
	})
}

func (e *Executor) stopPulses() {
	if f := e.freeze; f != nil && f.pulsing != nil {
		f.stop()
		f.pulsing = nil
	}
}

// whileFrozen runs work. During a freeze, the work ends with the freeze, and cannot be resumed.
func (e *Executor) whileFrozen(ctx context.Context, work func(context.Context) error) error {
	if e.freeze == nil || e.freeze.pulsing == nil {
		return work(ctx)
	}
	ctx = e.freeze.pulsing
	err := work(ctx) //nolint:contextcheck // It descends from the command's.
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return call.Unsaved(err)
}

func (e *Executor) awaitFreeze(ctx context.Context) error {
	left := Remaining(e.Waits, e.route, e.lease.news(), false)
	e.Progress.Wait(protocol.Freezing, "a store may not yet know that it must hold its writes", left)
	return e.following(ctx, func(ctx context.Context, m *mirror.Mirror) error {
		if err := e.Sleep(ctx, left); err != nil {
			return err
		}
		return e.awaitPresent(ctx, m, nil)
	})
}

func (e *Executor) proveStill(ctx context.Context, a protocol.ProveStill, event *protocol.Event) error {
	var opened *mirror.Mirror
	var sum *verify.Sum
	err := e.following(ctx, func(ctx context.Context, m *mirror.Mirror) (err error) {
		opened = m
		if err := e.listen(ctx, m, a.Quiet); err != nil || m.Writes() > 0 || a.Digest == nil {
			return err
		}
		if sum, err = e.digests().Begin(*a.Digest); err != nil {
			return err
		}
		m.Job.Saw = sum.See
		tally, err := e.compareSides(ctx, m)
		if event.Rejects = tally.Rejects; err == nil {
			err = e.listen(ctx, m, 0)
		}
		if err != nil {
			return err
		}
		return e.refuseUnrepaired(ctx, m)
	})
	if err != nil {
		return err
	}
	// These are read last, when the mirror has no request under way.
	if event.Writes = opened.Writes(); sum == nil {
		return nil
	}
	if event.Changed = opened.Changes(); event.Writes+event.Changed+event.Rejects > 0 {
		return nil
	}
	return sum.Store(ctx)
}

// listen reads the streams up to d from now, or until they show a writer.
func (e *Executor) listen(ctx context.Context, m *mirror.Mirror, d time.Duration) error {
	if d > 0 {
		e.Progress.Wait(protocol.Freezing, "stores hold their writes, to see whether another writer is still at work", d)
	}
	for began := time.Now(); time.Since(began) < d && m.Writes() == 0; {
		if err := e.Sleep(ctx, m.Poll/4); err != nil {
			return err
		}
	}
	if err := e.awaitPresent(ctx, m, func() bool { return m.Writes() > 0 }); err != nil || m.Writes() == 0 {
		return err
	}
	// The mirror gets a moment to copy that write. Otherwise the next round would read its record again, and count it as another.
	patience := time.Now().Add(e.Waits.Margin)
	return e.awaitPresent(ctx, m, func() bool { return time.Now().After(patience) })
}

func (e *Executor) drain(ctx context.Context) error {
	return e.withMirror(ctx, func(m *mirror.Mirror) error {
		e.Progress.Wait(protocol.Freezing, "stores hold their writes while the stream is read to its end", 0)
		if err := e.setStreams(ctx, false); err != nil {
			return err
		}
		if err := m.Drain(ctx); err != nil {
			return err
		}
		return e.refuseUnrepaired(ctx, m)
	})
}
