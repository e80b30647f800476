package engine

import (
	"context"
	"sync"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// A mirror's cutover freezes the route: stores hold their writes while the runner proves
// that both sides are equal.
//
// longestHold bounds a write's wait for a freeze to end. Each waiting write holds a
// request or a Lambda invocation, and a busy application would run out of those.
const longestHold = 6 * time.Second

// frozenError is the [ErrBusy] of a write that gave up waiting for a freeze to end.
type frozenError struct{}

func (frozenError) Error() string { return "the cutover is not over yet: try again later" }
func (frozenError) Unwrap() error { return ErrBusy }

// freezeWait lets all the writes that wait for a freeze share one poll of the route.
type freezeWait struct {
	mu             sync.Mutex
	polled, gaveUp time.Time
}

// turn reports whether this caller is the one to read the route in this interval.
func (w *freezeWait) turn(interval time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.polled) < interval {
		return false
	}
	w.polled = time.Now()
	return true
}

// over reports whether a write must give up, because its own time is up or another
// write has just given up. Otherwise a batch would wait once for each of its records.
func (w *freezeWait) over(timeUp bool, interval time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if timeUp {
		w.gaveUp = time.Now()
	}
	return timeUp || time.Since(w.gaveUp) < interval
}

// awaitUnfrozen returns a route that is not frozen, after a short wait if need be.
func (a *attempt) awaitUnfrozen(ctx context.Context) (*ledger.View, error) {
	view, err := a.follower.View(ctx)
	for began := time.Now(); err == nil && view.Frozen; {
		interval := min(view.Lease/10, time.Second)
		left := min(a.options.Patience, longestHold) - time.Since(began)
		if a.freeze.over(left <= 0, interval) {
			return nil, frozenError{}
		}
		if err := smithytime.SleepWithContext(ctx, min(interval, left)); err != nil {
			return nil, err
		}
		if a.freeze.turn(interval) {
			view, err = a.follower.Refresh(ctx)
		} else {
			view, err = a.follower.View(ctx)
		}
	}
	return view, err
}

// confirmFrozen keeps a consistent read off the side that a mirror's cutover has just
// left. The cutover does not wait for leases on the frozen route, so other stores may be
// writing the new side already. They are not if a fresh read still finds the route frozen.
func (a *attempt) confirmFrozen(ctx context.Context, consistent bool) error {
	if !consistent || !a.view.Frozen {
		return nil
	}
	view, err := a.follower.Refresh(ctx)
	if err == nil && view.Directions != a.view.Directions {
		return errAgain
	}
	return err
}
