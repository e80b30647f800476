package executor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// lease is the stage's lease while a command holds it. Its heartbeats also carry the
// command's progress out, and the operator's pause and caps in.
type lease struct {
	*ledger.Lease
	call  *call.Call
	yield func()
	// offered says that another command may ask for the lease, and idle that the command only waits.
	offered, idle atomic.Bool
	stop          func()

	mu sync.Mutex
	// known is how long the route's directions had stood at the time since.
	known ledger.News
	since time.Time
}

// takeLease performs [protocol.TakeLease].
func (e *Executor) takeLease(ctx context.Context, before protocol.Stored) (protocol.Stored, error) {
	if _, err := e.Describe(ctx, e.Ledger.Table); err != nil {
		return before, err
	}
	taken, err := e.Ledger.Acquire(ctx, ledger.Claim{
		Holder: e.Holder, Duration: e.Waits.RunnerLease, Caps: e.Caps,
		Asks: e.Yield == nil, Used: before.Route.Version > 0 || len(before.Records) > 0,
		Wait: func(holder ledger.Runner, d time.Duration) error {
			e.headway.made = true
			e.Progress.Wait(protocol.Leasing, fmt.Sprintf("%s has the lease, and loses it after %s of silence", holder.Holder, holder.Duration), 0)
			return e.Sleep(ctx, d)
		},
	})
	if err != nil {
		return before, err
	}
	l := &lease{Lease: taken, call: e.Call, yield: e.Yield, known: taken.Taken.News, since: time.Now()}
	e.wrote = time.Now()
	l.obey(taken.Taken)
	var heart sync.WaitGroup
	beating, stop := context.WithCancel(ctx)
	e.lease, l.stop = l, func() { stop(); heart.Wait() }
	stored, err := e.Stored(ctx)
	if err == nil {
		l.observe(stored.Route)
		heart.Go(func() { l.beat(beating) })
	}
	return stored, err
}

// unlessOvertaken withholds a refusal if the lease has been lost. A runner that stalled may have judged
// the items by a route that another has changed since, before any heartbeat could tell it so.
func (e *Executor) unlessOvertaken(ctx context.Context, err error) error {
	if _, refused := errors.AsType[design.Findings](err); !refused || e.lease == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), call.StopGrace)
	defer cancel()
	if _, lost := e.lease.Renew(ctx, e.lease.news()); errors.Is(lost, ledger.ErrLeaseLost) {
		e.Rejects.Discard()
		return lost
	}
	return err
}

func (e *Executor) release(ctx context.Context) {
	if e.lease == nil {
		return
	}
	e.lease.stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), call.StopGrace)
	defer cancel()
	if err := e.lease.Release(ctx, e.lease.news()); err != nil {
		e.Warn(protocol.Warning("lease-kept", "the lease could not be released: "+err.Error(),
			fmt.Sprintf("nothing: the next run takes it over after %s", e.Waits.RunnerLease)))
	}
}

// beat renews the lease, and ends the call if that is lost. Safety does not rest on how soon
// it notices: without the lease no write to the ledger can land, and once the route has
// changed, no write to an item is sent.
//
// Heartbeats leave on time whether or not the last was answered, so that a slow endpoint
// does not make a live runner look silent.
func (l *lease) beat(ctx context.Context) {
	type reply struct {
		item ledger.Runner
		err  error
	}
	const mostUnanswered = 16
	replies, unanswered := make(chan reply, mostUnanswered), 0
	var sending sync.WaitGroup
	defer sending.Wait()
	lasts := l.call.Waits.RunnerLease
	every := max(time.Millisecond, min(lasts/8, 2*time.Second))
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for latest, sent, renewed := int64(0), time.Now(), time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			// A command that only waits has no news, so it saves most of its writes.
			canWait := l.idle.Load() && unanswered == 0 && !renewed.Before(sent) && time.Since(sent)+every/2 < lasts/4
			if unanswered < mostUnanswered && !canWait {
				unanswered, sent = unanswered+1, time.Now()
				sending.Go(func() {
					item, err := l.Renew(ctx, l.news())
					replies <- reply{item, err}
				})
			}
		case r := <-replies:
			switch unanswered--; {
			case r.err == nil && r.item.Beat > latest:
				l.obey(r.item)
				latest, renewed = r.item.Beat, time.Now()
			case r.err == nil || ctx.Err() != nil:
			case errors.Is(r.err, ledger.ErrLeaseLost):
				l.call.Cancel(r.err)
			case time.Since(renewed) > lasts:
				l.call.Cancel(fmt.Errorf("stopped, because the lease could not be renewed; run the command again: %w", r.err))
			}
		}
	}
}

// obey applies the settings that other commands may change.
func (l *lease) obey(item ledger.Runner) {
	if l.yield != nil && item.Asked == item.Token {
		l.yield()
	}
	l.call.Pacer.SetCaps(pace.Caps(item.Caps))
	if item.Paused {
		l.call.Pacer.Pause()
	} else {
		l.call.Pacer.Resume()
	}
}

func (l *lease) news() ledger.News {
	progress := l.call.Progress.JSON()
	l.mu.Lock()
	defer l.mu.Unlock()
	news := l.known
	news.Observed, news.Progress, news.Yields = news.Observed+time.Since(l.since), progress, l.offered.Load()
	return news
}

// observe takes account of a route that has just been read or written.
func (l *lease) observe(route ledger.Route) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.known.Observed += time.Since(l.since)
	l.known, l.since = l.known.For(route), time.Now()
}
