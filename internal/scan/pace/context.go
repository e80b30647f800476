package pace

import (
	"context"
	"errors"
)

var (
	// ErrStopped is the error of a request that was still waiting when the channel given to [Until]
	// closed.
	ErrStopped = errors.New("stopped before the work was finished")
	// ErrThrottled is the error of a throttled request under [ReturnThrottles].
	ErrThrottled = errors.New("throttled")
)

type (
	untilKey     struct{}
	unitsKey     struct{}
	throttlesKey struct{}
)

// Until returns a context whose requests stop waiting, for capacity or for a retry, once stop is
// closed. Unlike cancellation it lets a request that was already sent finish, so the outcome of a
// write stays known.
func Until(ctx context.Context, stop <-chan struct{}) context.Context {
	return context.WithValue(ctx, untilKey{}, stop)
}

// Expect tells the pacer how many units a request to one table will take, where its input does not
// show that. An UpdateItem, for example, costs by the size of the whole item.
func Expect(ctx context.Context, units int) context.Context {
	return context.WithValue(ctx, unitsKey{}, units)
}

// ReturnThrottles returns a context whose throttled requests fail with
// [ErrThrottled], for a caller that has other work to send in the meantime.
func ReturnThrottles(ctx context.Context) context.Context {
	return context.WithValue(ctx, throttlesKey{}, true)
}
