package executor

import (
	"context"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// Remaining returns how long it is until every store's lease on an earlier route has ended
// and, with landing, until no request that was sent under one can land. Only time that a
// holder of the stage's lease has watched counts, so no two clocks are ever compared.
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

func (e *Executor) wait(ctx context.Context, a protocol.Wait) error {
	left := Remaining(e.Waits, e.route, e.lease.news(), a.Landing)
	if left == 0 {
		return nil
	}
	e.headway.made = true
	e.lease.idle.Store(true)
	defer e.lease.idle.Store(false)
	e.Progress.Wait(protocol.Settling, a.Reason, left)
	return e.Sleep(ctx, left)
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
