package pace

import (
	"context"
	"errors"

	"github.com/keyshift-dev/keyshift/design"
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
	expectedKey  struct{}
	segmentKey   struct{}
	throttlesKey struct{}
)

// Until returns a context whose requests stop waiting, for capacity or for a retry, once stop is
// closed. Unlike cancellation it lets a request that was already sent finish, so the outcome of a
// write stays known.
func Until(ctx context.Context, stop <-chan struct{}) context.Context {
	return context.WithValue(ctx, untilKey{}, stop)
}

// expected is what the caller has told the pacer about a write to one table.
type expected struct {
	units   int
	item    design.Item
	charges []Charge
}

// Expect tells the pacer what a write to one table will take, where its input does not show its items.
func Expect(ctx context.Context, units int, charges []Charge) context.Context {
	return context.WithValue(ctx, expectedKey{}, expected{units: units, charges: charges})
}

// ExpectItem tells the pacer which item an UpdateItem will leave. The update costs by the size of
// the whole item, and writes to each index that holds it.
func ExpectItem(ctx context.Context, item design.Item) context.Context {
	return context.WithValue(ctx, expectedKey{}, expected{units: putUnits(item), item: item})
}

// segment is one segment of a scan.
type segment struct {
	table         string
	number, total int
}

// InSegment returns a context for scanning one segment of a table, and for requests about the items
// that were found there. They all go to one partition.
func InSegment(ctx context.Context, table string, number, total int) context.Context {
	return context.WithValue(ctx, segmentKey{}, segment{table, number, total})
}

// addHints adds to a request what its context says about it.
func (r *request) addHints(ctx context.Context) {
	r.segment, _ = ctx.Value(segmentKey{}).(segment)
	if e, ok := ctx.Value(expectedKey{}).(expected); ok && len(r.parts) == 1 {
		r.parts[0].size, r.charges = float64(e.units), e.charges
		r.writes = []itemWrite{{r.parts[0].table, e.item, e.units}}
	}
}

// ReturnThrottles returns a context whose throttled requests fail with
// [ErrThrottled], for a caller that has other work to send in the meantime.
func ReturnThrottles(ctx context.Context) context.Context {
	return context.WithValue(ctx, throttlesKey{}, true)
}
