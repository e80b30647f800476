package pace

import (
	"context"
	"errors"
)

var (
	// ErrGaveUp is the error of a request that was waiting when the channel
	// given to [Until] closed.
	ErrGaveUp = errors.New("the request was given up while it waited")
	// ErrThrottled is the error of a throttled request under [ReturnThrottles].
	ErrThrottled = errors.New("throttled")
)

type (
	untilKey     struct{}
	unitsKey     struct{}
	throttlesKey struct{}
)

// Until returns a context whose requests stop waiting, for capacity or for a
// retry, once giveUp is closed. Unlike cancellation it lets an attempt that was
// sent finish, so it causes no unknown outcome.
func Until(ctx context.Context, giveUp <-chan struct{}) context.Context {
	return context.WithValue(ctx, untilKey{}, giveUp)
}

// Expect returns a context for a request to one table whose input does not show
// how many units it will take.
func Expect(ctx context.Context, units int) context.Context {
	return context.WithValue(ctx, unitsKey{}, units)
}

// ReturnThrottles returns a context whose throttled requests fail with
// [ErrThrottled], for a caller that has other work to send in the meantime.
func ReturnThrottles(ctx context.Context) context.Context {
	return context.WithValue(ctx, throttlesKey{}, true)
}
