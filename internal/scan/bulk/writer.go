package bulk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

const (
	batchItems = 25
	// batchBytes is the size at which a batch is full. Even with one more item of the largest size
	// it stays far below DynamoDB's 16 MB.
	batchBytes = 512 << 10
	// linger is how long a short batch waits for more writes.
	linger = 2 * time.Millisecond
)

// batch is the writes of one request.
type batch struct {
	writes       []*write
	bytes, units int
	maxUnits     float64
}

func (b *batch) add(w *write) {
	b.writes, b.bytes, b.units = append(b.writes, w), b.bytes+w.memory(), b.units+int(w.units)
}

func (b *batch) full() bool {
	return len(b.writes) == batchItems || b.bytes >= batchBytes || float64(b.units) >= b.maxUnits
}

// holds reports whether the batch has a write to the same key, which DynamoDB refuses.
func (b *batch) holds(w *write) bool {
	return slices.ContainsFunc(b.writes, func(v *write) bool { return v.key == w.key })
}

// writer sends the writes for one table.
type writer struct {
	run   *run
	table Table
	added chan struct{}

	mu    sync.Mutex
	lanes lanes
}

func newWriter(r *run, table Table) *writer {
	return &writer{run: r, table: table, added: make(chan struct{}, 1), lanes: lanes{byKey: map[uint64]*lane{}}}
}

func (w *writer) add(writes []*write) {
	w.mu.Lock()
	for _, v := range writes {
		w.lanes.add(v)
	}
	w.mu.Unlock()
	w.wake()
}

func (w *writer) wake() {
	select {
	case w.added <- struct{}{}:
	default:
	}
}

// dispatch sends batches until the run ends. Only one sender at a time fills its batch, so that
// batches are full.
func (w *writer) dispatch(ctx context.Context) {
	ctx = pace.ReturnThrottles(ctx)
	var senders sync.WaitGroup
	making := make(chan struct{}, 1) // A lock. Its holder waits on timers, which a mutex would stall under testing/synctest.
	for range maxBatches {
		senders.Go(func() {
			for {
				making <- struct{}{}
				writes := w.next()
				<-making
				if writes == nil {
					return
				}
				if err := w.send(ctx, writes); err != nil {
					w.run.abort(err)
				}
			}
		})
	}
	senders.Wait()
}

// next waits for a batch, and returns nil when the run ends.
func (w *writer) next() []*write {
	// A batch takes at most a fortieth of a second's capacity, so that it is no burst.
	b := batch{writes: make([]*write, 0, batchItems), maxUnits: max(1, w.run.Pacer.WriteRate(w.table.Name)/40)}
	var deadline time.Time
	for !Closed(w.run.quit) {
		now := time.Now()
		w.mu.Lock()
		ready := w.lanes.fill(&b, now)
		w.mu.Unlock()
		if len(b.writes) > 0 && deadline.IsZero() {
			deadline = now.Add(linger)
		}
		if b.full() || len(b.writes) > 0 && !now.Before(deadline) {
			return b.writes
		}
		var timer <-chan time.Time
		if len(b.writes) > 0 {
			timer = time.After(deadline.Sub(now))
		} else if !ready.IsZero() {
			timer = time.After(ready.Sub(now))
		}
		select {
		case <-w.added:
		case <-timer:
		case <-w.run.quit:
		}
	}
	return nil
}

// send makes one request, and queues again whatever was throttled.
func (w *writer) send(ctx context.Context, writes []*write) error {
	sent := time.Now()
	left, err := batchWrite(ctx, w.run.Pacer.Client(), w.table, writes, w.run.Options)
	switch {
	case errors.Is(err, pace.ErrThrottled):
		left = writes
	case ddb.Invalid(err) && len(writes) > 1:
		// The error does not say which write is invalid, so halve the batch until it is found.
		half := len(writes) / 2
		if err := w.send(ctx, writes[:half]); err != nil {
			return err
		}
		return w.send(ctx, writes[half:])
	case ddb.Invalid(err):
		if err := w.reject(writes[0], err); err != nil {
			return err
		}
	case err != nil:
		return fmt.Errorf("write to %s: %w", w.table.Name, err)
	}
	w.record(writes, left, sent)
	return nil
}

func (w *writer) reject(v *write, cause error) error {
	item, err := new(parser).parse(string(v.text), nil)
	if err != nil {
		return errors.Join(cause, err)
	}
	return w.run.reject(w.table, item, cause)
}

// record queues again the writes that were left unprocessed, and counts the others as done.
func (w *writer) record(writes, left []*write, sent time.Time) {
	done := make([]*write, 0, len(writes))
	now := time.Now()
	w.mu.Lock()
	for _, v := range writes {
		if slices.Contains(left, v) {
			w.lanes.throttled(v, sent, now)
		} else {
			w.lanes.written(v, sent)
			done = append(done, v)
		}
	}
	w.mu.Unlock()
	if len(left) > 0 {
		w.wake()
		w.run.budget.crowded.Store(true)
	}
	w.run.budget.free(done)
	for _, v := range done {
		v.page.finish()
	}
}
