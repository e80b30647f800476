package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
	smithytime "github.com/aws/smithy-go/time"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// A shard can be missing from a listing. So a drain ends only after this many listings in a row
// show nothing more to read, which is as many as AWS's own reader tries. Where listing is slow, two
// are enough once confirmTime has passed.
const (
	confirmations = 10
	confirmTime   = 10 * time.Second
)

// idlePolls is the time between listings, in polls, when no shard is known to be missing.
const idlePolls = 10

// Reader reads one stream. Position and Lag may be called at any time, but only one Follow,
// CatchUp or Drain at once. Each goes on from where the last one stopped.
type Reader struct {
	service *service
	opts    Options
	workers *semaphore.Weighted
	// news tells the search for shards that one has ended, or has caught up.
	news chan struct{}

	mu      sync.Mutex
	lineage lineage
	listing listing
	asOf    map[string]time.Time // for each shard that has been read: how far, on this machine's clock
	goal    goal
}

// NewReader returns a reader that starts at a position from [Mark] or [Reader.Position].
func NewReader(client Client, from Position, opts Options) *Reader {
	opts = opts.withDefaults()
	return &Reader{
		service: newService(client, from.arn, opts.Poll),
		opts:    opts,
		workers: semaphore.NewWeighted(int64(opts.Workers)),
		news:    make(chan struct{}, 1),
		lineage: lineage{cursors: maps.Clone(from.cursors)},
		asOf:    map[string]time.Time{},
		goal:    goal{empty: map[string]int{}},
	}
}

// Position returns a position that is before every page that has not been handled.
func (r *Reader) Position() Position {
	r.mu.Lock()
	defer r.mu.Unlock()
	return Position{r.service.arn, maps.Clone(r.lineage.cursors)}
}

// Lag returns roughly how far behind the slowest shard is, and false until each has been read once.
// It assumes that an empty page is the tip of an open shard, so it is for display and proves
// nothing.
func (r *Reader) Lag() (time.Duration, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lag time.Duration
	for id, c := range r.lineage.cursors {
		if c.Done {
			continue
		}
		if r.asOf[id].IsZero() {
			return 0, false
		}
		lag = max(lag, time.Since(r.asOf[id]))
	}
	return lag, true
}

// Follow hands records to handle until the context ends or something fails, and returns why: a
// handler's error, [ErrTrimmed] or [ErrClosed] among others. No handler is running when it returns.
func (r *Reader) Follow(ctx context.Context, handle Handler) error {
	l, err := r.list(ctx)
	if err != nil {
		return err
	}
	if err := r.run(ctx, l, handle); err != nil {
		return err
	}
	return fmt.Errorf("follow %s: %w", r.service.arn, ErrClosed)
}

// Drain reads a disabled stream, or one being disabled, to the end of every shard. Nil proves
// that every record after the position has been handled. An enabled stream gives [ErrOpen].
func (r *Reader) Drain(ctx context.Context, handle Handler) error {
	l, err := r.list(ctx)
	// The stream can hear of the table's change a moment after the caller has.
	for tries := 1; err == nil && l.status != types.StreamStatusDisabling && l.status != types.StreamStatusDisabled; tries++ {
		if tries == confirmations {
			return fmt.Errorf("drain %s: %w", r.service.arn, ErrOpen)
		}
		if err = smithytime.SleepWithContext(ctx, r.opts.Poll); err == nil {
			l, err = r.list(ctx)
		}
	}
	if err != nil {
		return err
	}
	return r.run(ctx, l, handle)
}

func (r *Reader) list(ctx context.Context) (listing, error) {
	if len(r.Position().cursors) == 0 {
		return listing{}, errors.New("the stream position is empty: mark the stream first")
	}
	return r.service.list(ctx)
}

// run reads each shard in a goroutine of its own, and returns nil once the stream is drained.
func (r *Reader) run(ctx context.Context, first listing, handle Handler) error {
	group, ctx := errgroup.WithContext(ctx)
	begin := func(id string) {
		group.Go(func() error {
			if err := r.readShard(ctx, id, handle); err != nil {
				return fmt.Errorf("read %s of %s: %w", id, r.service.arn, err)
			}
			return nil
		})
	}
	for id, c := range r.Position().cursors {
		if !c.Done {
			begin(id)
		}
	}
	group.Go(func() error { return r.discover(ctx, first, begin) })
	return group.Wait()
}

// discover begins shards as their parents end, and lists the stream again when that is due.
func (r *Reader) discover(ctx context.Context, l listing, begin func(id string)) error {
	listedAt := time.Now()
	confirmed, unconfirmedAt := 0, listedAt
	for {
		wait, drained, err := r.advance(l, begin)
		if err != nil {
			return fmt.Errorf("follow %s: %w", r.service.arn, err)
		}
		if !drained {
			confirmed, unconfirmedAt = 0, time.Now()
		} else if confirmed >= confirmations || confirmed >= 2 && time.Since(unconfirmedAt) > confirmTime {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.news:
		case <-time.After(wait - time.Since(listedAt)):
			if l, err = r.service.list(ctx); err != nil {
				return err
			}
			listedAt = time.Now()
			confirmed++
			r.goal.listings++
		}
	}
}

// advance starts the shards that a listing makes ready. It returns how long to wait before listing
// again, and whether this listing shows the stream read to its end.
func (r *Reader) advance(l listing, begin func(id string)) (wait time.Duration, drained bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listing = l
	begun, err := r.lineage.advance(l)
	if err != nil {
		return 0, false, err
	}
	for _, id := range begun {
		parent := l.shards[id].parent
		r.asOf[id], r.goal.empty[id] = r.asOf[parent], r.goal.empty[parent]
		begin(id)
	}
	maps.DeleteFunc(r.asOf, func(id string, _ time.Time) bool { return r.lineage.finished[id] })
	maps.DeleteFunc(r.goal.empty, func(id string, _ int) bool { return r.lineage.finished[id] })
	switch {
	case l.status == types.StreamStatusDisabled && r.lineage.exhausted(l):
		return 0, true, nil
	case !r.goal.until.IsZero() && r.goal.reached(&r.lineage, r.opts.Quiet):
		return 0, false, errCaughtUp
	case r.lineage.waiting():
		return r.opts.Poll, false, nil
	case !r.goal.until.IsZero():
		return r.opts.period() * time.Duration(r.opts.Quiet) / catchUpListings, false, nil
	}
	return idlePolls * r.opts.Poll, false, nil
}
