package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/jitter"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

const (
	maxPages     = 128 // under way at once, each of another segment
	maxScans     = 16  // requests at once
	maxBatches   = 64  // requests at once, for each table written
	maxCalls     = 96  // of Page.Each at once
	callsPerPage = 16
	stopGrace    = 10 * time.Second
)

// run is one call of Run.
type run struct {
	Job
	budget  *budget
	scanner scanner
	parts   sync.Pool // of *part
	scans   chan struct{}
	callers callers

	// Closing quit ends all waiting, but lets requests that were sent finish, so that even a failed
	// run knows the outcome of each of its writes. abort closes it.
	quit  <-chan struct{}
	abort context.CancelCauseFunc
	// stopping is closed with Stop or quit.
	stopping chan struct{}

	mu      sync.Mutex
	writers map[string]*writer
	writing sync.WaitGroup
}

// Run scans the job's segments to their ends. When it returns, none of its
// requests or calls is still running.
func Run(ctx context.Context, job Job) error {
	pending, err := job.pending()
	if err != nil {
		return err
	}
	life, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r := &run{
		Job: job, budget: newBudget(job.Pacer), quit: life.Done(), abort: abort, writers: map[string]*writer{},
		scanner: scanner{client: job.Pacer.Client(), options: job.Options},
		scans:   make(chan struct{}, maxScans), callers: callers{calls: make(chan func())}, stopping: make(chan struct{}),
	}
	defer close(r.callers.calls)
	go r.limitStop()
	ctx = pace.Until(ctx, r.quit)

	var workers sync.WaitGroup
	var stopped atomic.Bool
	for range min(len(pending), maxPages) {
		workers.Go(func() {
			var err error
			for segment := range pending {
				if err = r.segment(ctx, segment); err != nil {
					break
				}
			}
			if errors.Is(err, ErrStopped) {
				stopped.Store(true) // The other segments may finish their pages.
			} else if err != nil {
				abort(err)
			}
		})
	}
	workers.Wait()
	if stopped.Load() {
		err = ErrStopped
	}
	if life.Err() != nil {
		err = context.Cause(life)
	}
	abort(nil)
	r.writing.Wait()
	return err
}

// pending returns the unfinished segments, shuffled. Neighbouring segments share a partition, and a
// random order would often run them together. Ordering by multiples of the golden ratio spreads any
// consecutive few evenly over the table.
func (j *Job) pending() (chan int, error) {
	if j.Segments < 1 {
		return nil, fmt.Errorf("scan %s: %d is no number of segments", j.Table, j.Segments)
	}
	segments := slices.Compact(slices.Sorted(slices.Values(j.Only)))
	if j.Only == nil {
		segments = jitter.Perm(j.Segments)
	}
	offset := jitter.Uint64()
	place := func(segment int) uint64 { return offset + uint64(segment)*0x9e3779b97f4a7c15 }
	slices.SortFunc(segments, func(a, b int) int { return cmp.Compare(place(a), place(b)) })
	pending := make(chan int, len(segments))
	defer close(pending)
	for _, s := range segments {
		if s < 0 || s >= j.Segments {
			return nil, fmt.Errorf("scan %s: there is no segment %d of %d", j.Table, s, j.Segments)
		}
		if !j.Cursors[s].Done {
			pending <- s
		}
	}
	return pending, nil
}

// limitStop gives the pages under way stopGrace to finish after a stop, and then abandons them.
func (r *run) limitStop() {
	select {
	case <-r.Stop:
	case <-r.quit:
	}
	close(r.stopping)
	for deadline := time.Now().Add(stopGrace); !r.Pacer.Paused() && time.Now().Before(deadline); {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-r.quit:
			return
		}
	}
	r.abort(ErrStopped)
}

func (r *run) segment(ctx context.Context, segment int) error {
	for cursor := r.Cursors[segment]; !cursor.Done; {
		var err error
		if cursor, err = r.page(ctx, segment, cursor); err != nil {
			return err
		}
	}
	return nil
}

// page reads the page at a cursor, does all that it calls for, and checkpoints and returns the
// cursor after it.
func (r *run) page(ctx context.Context, segment int, cursor Cursor) (Cursor, error) {
	grant, err := r.budget.grant(r.Table, r.stopping)
	if err != nil {
		return cursor, err
	}
	defer grant.release()
	out, err := r.read(ctx, segment, cursor, grant)
	if err != nil {
		return cursor, err
	}
	page := &Page{Segment: segment, run: r, writes: map[Table][]*write{}, done: make(chan struct{})}
	cursor, err = cursor.after(out), page.handle(ctx, out.items)
	if r.scanner.bodies.Put(out.body); err != nil {
		return cursor, err
	}
	if r.submit(ctx, page, grant) {
		select {
		case <-page.done:
		case <-r.quit:
			return cursor, ErrStopped
		}
	}
	if r.Checkpoint == nil {
		return cursor, nil
	}
	return cursor, r.Checkpoint(ctx, segment, cursor)
}

func (r *run) read(ctx context.Context, segment int, cursor Cursor, grant *grant) (scanned, error) {
	r.scans <- struct{}{}
	defer func() { <-r.scans }()
	if Closed(r.Stop) || Closed(r.quit) {
		return scanned{}, ErrStopped
	}
	// A page that is still waiting for capacity has not begun, so a stop ends its wait.
	out, err := r.scanner.scan(pace.InSegment(pace.Until(ctx, r.stopping), r.Table, segment, r.Segments), &dynamodb.ScanInput{
		TableName: &r.Table, ConsistentRead: new(true), ExclusiveStartKey: cursor.Key, Limit: new(int32(grant.items)),
		Segment: new(int32(segment)), TotalSegments: new(int32(r.Segments)),
	})
	if err != nil {
		return out, fmt.Errorf("scan %s: %w", r.Table, err)
	}
	grant.read(len(out.items), out.body.Len())
	return out, nil
}

// submit hands a page's writes to the writers of their tables, and reports
// whether it had any.
func (r *run) submit(ctx context.Context, page *Page, grant *grant) bool {
	writes, count, memory := page.writes, 0, 0
	page.Items, page.writes, page.scratch = nil, nil, nil
	for _, list := range writes {
		count, memory = count+len(list), memory+memoryOf(list)
	}
	grant.handled(memory, count > 0 || page.each)
	page.queued = int64(count)
	page.left.Store(page.queued)
	for table, list := range writes {
		r.writer(ctx, table).add(list)
	}
	return count > 0
}

// reject reports a write that cannot be made.
func (r *run) reject(table Table, item design.Item, cause error) error {
	key := table.Design.Key(item)
	if r.Rejected != nil {
		return r.Rejected(table, key, cause)
	}
	text, err := wire.Marshal(key)
	return fmt.Errorf("write %s to %s: %w", text, table.Name, errors.Join(cause, err))
}

func (r *run) writer(ctx context.Context, table Table) *writer {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.writers[table.Name]
	if w == nil {
		w = newWriter(r, table)
		r.writers[table.Name] = w
		r.budget.writesTo(table.Name)
		r.writing.Go(func() { w.dispatch(ctx) })
	}
	return w
}

// callers runs the calls of [Page.Each], in order of arrival. Its goroutines last as long as the
// run, because growing a new goroutine's stack to the depth of an SDK call costs a tenth of the
// request.
type callers struct {
	start sync.Once
	calls chan func()
}

func (c *callers) call(f func()) {
	c.start.Do(func() {
		for range maxCalls {
			go func() {
				for f := range c.calls {
					f()
				}
			}()
		}
	})
	c.calls <- f
}

// Closed reports whether a channel such as [Job.Stop] is closed.
func Closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
