// Package mirror keeps a step's derived items right while writers that know
// nothing of the step change their sources. It follows the sources' streams, and
// takes each record only as a hint to read the items again.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/internal/scan/stream"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// ErrLost says that changes may have been missed, so that only a new mark and a
// new pass can make the mirror whole.
var ErrLost = errors.New("the mirror has lost its place in a stream")

// Config is what the holder of a stage's lease brings to its mirror.
type Config struct {
	Job    *job.Job
	Ledger *ledger.Ledger
	Lease  *ledger.Lease
	// Marked is [ledger.Mirroring.Marked].
	Marked  int64
	Streams stream.Client
	// ARNs gives the stream of each table that holds sources, by its name in the design.
	ARNs map[string]string
	// Poll is the wait after an empty page.
	Poll time.Duration
	// MaxLag is how far behind the mirror may be and still answer queries. It is 0
	// for a mirror that is not ready.
	MaxLag time.Duration
	// CountWrites turns [Mirror.Writes] on.
	CountWrites bool
}

// Mirror is one stretch of following, under one version of the route.
type Mirror struct {
	Config
	Names job.Names

	readers  map[string]*stream.Reader
	lanes    [ledger.Lanes]lane
	troubles troubles
	changes  atomic.Int64
	writes   atomic.Int64
	pages    atomic.Int64
}

// Mark stores a checkpoint that is before every later change.
func Mark(ctx context.Context, c Config) error {
	if _, err := c.Lease.Raise(ctx, 0, ledger.Lanes); err != nil {
		return err
	}
	state := State{Positions: map[string]stream.Position{}, Seen: time.Now().UTC()}
	for table, arn := range c.ARNs {
		position, err := stream.Mark(ctx, c.Streams, arn, stream.Options{Poll: c.Poll})
		if err != nil {
			return err
		}
		state.Positions[table] = position
	}
	return c.save(ctx, state)
}

// Open raises every guard, so that no earlier write can land, and returns a mirror
// that is at its checkpoint. The error may be [ErrLost].
func Open(ctx context.Context, c Config) (*Mirror, error) {
	guard, err := c.Lease.Raise(ctx, 0, ledger.Lanes)
	if err != nil {
		return nil, err
	}
	state, err := Read(ctx, c.Ledger, c.Marked)
	if err != nil {
		return nil, err
	}
	if state == nil {
		return nil, fmt.Errorf("%w: the ledger has no checkpoint", ErrLost)
	}
	// An earlier holder that has yet to notice could pass a change for which this one
	// is about to write a stale item. Saving its checkpoint again keeps it from saving.
	if err := c.save(ctx, *state); err != nil {
		return nil, err
	}
	m := &Mirror{Config: c, readers: map[string]*stream.Reader{}}
	for table, arn := range c.ARNs {
		if state.Positions[table].StreamARN() != arn {
			return nil, fmt.Errorf("%w: the stream of %s has been replaced", ErrLost, c.Job.Physical(m.table(table)))
		}
		m.readers[table] = stream.NewReader(c.Streams, state.Positions[table], stream.Options{Poll: c.Poll})
	}
	for i := range m.lanes {
		m.lanes[i] = lane{turn: semaphore.NewWeighted(1), mirror: m, number: i, guard: guard}
	}
	m.troubles.load(state, m.table)
	return m, nil
}

func (m *Mirror) table(name string) *design.Table { return m.Job.Scope.Codec.Design.Table(name) }

// Changes returns how many writes the mirror has begun because the sides differed.
func (m *Mirror) Changes() int64 { return m.changes.Load() }

// Writes returns how many records the mirror has read of others' writes to its sources.
func (m *Mirror) Writes() int64 { return m.writes.Load() }

// Pages returns how many pages with records the mirror has read.
func (m *Mirror) Pages() int64 { return m.pages.Load() }

func identify(hint spill.Mismatch) string {
	return fmt.Sprintf("%t %s %s", hint.Flagged, hint.Target.Table.Name, hint.Target.Table.AppendKey(nil, hint.Target.Key))
}

// Settle follows up a hint that no record gave. A flagged item may have been put
// right by a new release of a function, and then no record names its keys either.
func (m *Mirror) Settle(ctx context.Context, hint spill.Mismatch) (total job.Tally, err error) {
	var hints []spill.Mismatch
	if hint.Flagged {
		if hints, err = m.Job.Derived(ctx, hint.Target); err != nil {
			return total, err
		}
	}
	for _, hint := range append(hints, hint) {
		tally, err := m.fix(ctx, hint)
		if total.Rejects += tally.Rejects; err != nil {
			return total, err
		}
	}
	return total, nil
}

// fix follows up a hint in its key's lane. What it cannot put right it keeps as a
// trouble, and returns as a reject.
func (m *Mirror) fix(ctx context.Context, hint spill.Mismatch) (job.Tally, error) {
	id := identify(hint)
	l := &m.lanes[xxh3.HashString(id)%ledger.Lanes]
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return job.Tally{}, err
	}
	defer l.turn.Release(1)
	if err := l.ready(ctx); err != nil {
		return job.Tally{}, err
	}
	// A source that lost a key gets no hint of its own when the key comes free.
	hint.Sources = union(hint.Sources, m.troubles.sources(id))
	verdict, err := m.Job.Mend(ctx, hint, l)
	if err != nil {
		return job.Tally{}, err
	}
	if verdict.Finding == nil {
		m.troubles.clear(id)
		return job.Tally{}, nil
	}
	hint.Sources = verdict.Sources
	if !m.troubles.keep(id, hint, *verdict.Finding) {
		m.Job.Report(*verdict.Finding)
	}
	return job.Tally{Rejects: 1}, nil
}

// all follows up hints concurrently, and each key once.
func all(ctx context.Context, hints []spill.Mismatch, settle func(context.Context, spill.Mismatch) (job.Tally, error)) error {
	merged := map[string]spill.Mismatch{}
	for _, hint := range hints {
		id := identify(hint)
		hint.Sources = union(merged[id].Sources, hint.Sources)
		merged[id] = hint
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(ledger.Lanes)
	for _, hint := range merged {
		group.Go(func() error {
			_, err := settle(ctx, hint)
			return err
		})
	}
	return group.Wait()
}

// Recheck looks again at every trouble, and returns the findings that remain.
func (m *Mirror) Recheck(ctx context.Context) (design.Findings, error) {
	if err := all(ctx, m.troubles.hints(), m.Settle); err != nil {
		return nil, err
	}
	return m.troubles.state().Findings(), nil
}

// Troubled reports whether the mirror keeps any trouble.
func (m *Mirror) Troubled() bool { return len(m.troubles.hints()) > 0 }

// Overflowed returns [State.Overflow].
func (m *Mirror) Overflowed() bool { return m.troubles.state().Overflow }
