package stream

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
	smithytime "github.com/aws/smithy-go/time"
)

// readShard handles a shard's pages in order, from its cursor to its end.
func (r *Reader) readShard(ctx context.Context, id string, handle Handler) error {
	var iterator *string
	for {
		began := time.Now()
		p, err := r.step(ctx, id, iterator, handle)
		switch {
		case err != nil:
			return err
		case p.ended:
			return nil
		case p.idle:
			if err := smithytime.SleepWithContext(ctx, r.idleWait(id)-time.Since(began)); err != nil {
				return err
			}
		}
		iterator = p.next
	}
}

// progress is the outcome of one step. A nil next asks for a new iterator.
type progress struct {
	next        *string
	idle, ended bool
}

// step reads one page, handles it and moves the cursor past it.
func (r *Reader) step(ctx context.Context, id string, iterator *string, handle Handler) (progress, error) {
	if err := r.workers.Acquire(ctx, 1); err != nil {
		return progress{}, err
	}
	defer r.workers.Release(1)
	r.mu.Lock()
	c := r.lineage.cursors[id]
	r.mu.Unlock()
	if iterator == nil {
		var err error
		if iterator, err = r.resume(ctx, id, c); err != nil {
			return progress{}, err
		}
	}
	readAt := time.Now()
	p, err := r.service.read(ctx, iterator)
	if is[*types.ExpiredIteratorException](err) {
		return progress{idle: true}, nil
	} else if err != nil {
		return progress{}, err
	}
	if len(p.records) > 0 {
		records, err := p.convert()
		if err != nil {
			return progress{}, err
		}
		p.records = slices.Clone(p.records[len(p.records)-1:]) // The handler may take long, and the rest need not be held.
		if err := handle(ctx, records); err != nil {
			return progress{}, err
		}
	}
	r.moveCursor(id, p, readAt)
	return progress{next: p.next, idle: len(p.records) == 0, ended: p.next == nil}, nil
}

// resume returns an iterator at the cursor. A cursor with no sequence number starts at the trim
// horizon, and DynamoDB gives no error if records were trimmed there. So only the cursor's age can
// show that none were.
func (r *Reader) resume(ctx context.Context, id string, c cursor) (*string, error) {
	if c.After != "" {
		iterator, _, err := r.service.seek(ctx, id, types.ShardIteratorTypeAfterSequenceNumber, &c.After)
		return iterator, err
	}
	iterator, at, err := r.service.seek(ctx, id, types.ShardIteratorTypeTrimHorizon, nil)
	if err == nil && c.Since.mayBeTrimmed(at) {
		return nil, fmt.Errorf("%w: the position is nearly a day old, or older", ErrTrimmed)
	}
	return iterator, err
}

// moveCursor moves a shard's cursor past a page that has been handled.
func (r *Reader) moveCursor(id string, p page, readAt time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, behind := r.lineage.cursors[id], !r.goal.until.IsZero() && r.goal.empty[id] < r.opts.Quiet
	if len(p.records) > 0 {
		written := aws.ToTime(p.last().ApproximateCreationDateTime)
		c.After, c.OpenAt = aws.ToString(p.last().SequenceNumber), max(c.OpenAt, hourOf(written))
		r.asOf[id] = readAt.Add(written.Sub(p.at))
		r.goal.saw(id, written, r.opts.Quiet)
	} else if !r.listing.shards[id].closed {
		r.asOf[id] = readAt
		r.goal.empty[id]++
	}
	c.Done = p.next == nil
	r.lineage.cursors[id] = c
	if c.Done || behind && r.goal.empty[id] >= r.opts.Quiet {
		select {
		case r.news <- struct{}{}:
		default:
		}
	}
}

// idleWait returns the time from an empty page to the next. It is short in a closed shard, where an empty page
// is only a gap between records.
func (r *Reader) idleWait(id string) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listing.shards[id].closed {
		return r.opts.period() / 4
	}
	return r.opts.period()
}
