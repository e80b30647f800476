package executor

import (
	"context"
	"fmt"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// Remaining returns how long it is until every store's lease on an earlier route has ended
// and, with landing, until no request that was sent under one can land. The news says how
// long the route has stood.
func Remaining(waits design.Timing, route ledger.Route, news ledger.News, landing bool) time.Duration {
	if route.Changed == 0 {
		return 0
	}
	left := max(route.Lease, route.PriorLease) + waits.Margin
	if landing {
		left += waits.Landing
	}
	if news.Changed == route.Changed {
		left -= news.Observed
	}
	return max(0, left)
}

// Until returns the time, on DynamoDB's clock, from which that clock proves a wait to be over. It
// is zero if DynamoDB's replies have no time.
func Until(waits design.Timing, route ledger.Route, news ledger.News, landing bool) time.Time {
	if news.Date == 0 || news.Dated != route.Changed {
		return time.Time{}
	}
	return time.Unix(news.Date, 0).Add(Remaining(waits, route, ledger.News{}, landing) + ledger.DateMargin + time.Second).UTC().Truncate(time.Second)
}

// worthLeaving is the wait that a command sits out even if it may leave. Coming back takes
// longer than staying, by the margin on DynamoDB's clock.
const worthLeaving = 2 * ledger.DateMargin

func (e *Executor) wait(ctx context.Context, a protocol.Wait) (settled bool, err error) {
	news := e.lease.news()
	left := Remaining(e.Waits, e.route, news, a.Landing)
	if until := Until(e.Waits, e.route, news, a.Landing); e.goal.Leave && left > worthLeaving && !until.IsZero() {
		e.Progress.Reach(protocol.Settling)
		step := e.route.Step + 1
		if e.route.Open != nil {
			step = e.route.Open.Step
		}
		return false, &protocol.WaitingError{
			For: protocol.ForTime, Step: step, Until: until,
			Reason: fmt.Sprintf("step %d must wait, since %s", step, a.Reason),
			Next:   "run this command again from " + until.Format(time.RFC3339) + "; nothing need run until then",
		}
	}
	if left > 0 {
		e.headway.made = true
		e.lease.idle.Store(true)
		defer e.lease.idle.Store(false)
		e.Progress.Wait(protocol.Settling, a.Reason, left)
		err = e.Sleep(ctx, left)
	}
	return err == nil && Remaining(e.Waits, e.route, news, true) <= left, err
}

// pausePoll is how often a command looks whether its heartbeat has brought news of a pause.
const pausePoll = 200 * time.Millisecond

// awaitResume returns once the command may begin its next piece of work.
func (e *Executor) awaitResume(ctx context.Context) (wasPaused bool, _ error) {
	for ; e.Pacer.Paused(); wasPaused = true {
		e.Progress.Wait(protocol.Paused, "the stage is paused: `resume` goes on", 0)
		if err := e.Sleep(ctx, pausePoll); err != nil {
			return true, err
		}
	}
	return wasPaused, e.Sleep(ctx, 0)
}
