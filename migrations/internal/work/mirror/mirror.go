// Package mirror keeps a step's new side up to date while foreign writers, which know nothing of
// the step, change the old side. Read mirror.go first.
//
// It follows the old side's streams (follow.go), but never copies from a record. A record only
// makes some keys suspect, and the mirror reads those again and repairs them. Each key is repaired
// in one lane (lane.go), so a write that lands late cannot undo a newer one. What cannot be
// repaired stays in the checkpoint (state.go).
//
// That makes each write a transaction with one of 64 guard items in the ledger, which costs twice
// the item's write units, and two more in the ledger. When changes come quickly, a lane repairs up
// to 50 keys with one read and one transaction (queue.go).
package mirror

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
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

// ErrLost says that changes may have been missed. The streams must be marked again, and the sides
// compared again.
var ErrLost = errors.New("the mirror has lost its place in a stream")

// Config is what a mirror needs from the runner that holds the stage's lease.
type Config struct {
	Job    *job.Job
	Ledger *ledger.Ledger
	Lease  *ledger.Lease
	// Marked is the version of the route at which the streams were marked:
	// [ledger.Mirroring.Marked].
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

// Mirror follows the streams under one version of the route.
type Mirror struct {
	Config
	Names job.Names

	readers    map[string]*stream.Reader
	lanes      [ledger.Lanes]lane
	unrepaired unrepaired
	changes    atomic.Int64
	writes     atomic.Int64
	pages      atomic.Int64
	// leastLag is the least lag at any checkpoint, and lastLag that at the last one.
	leastLag, lastLag atomic.Int64
}

// Mark stores a checkpoint from which the mirror will see every later change.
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

// Open returns a mirror at its last checkpoint. It first raises every lane's guard, so that no
// write of an earlier runner can still land. The error may be [ErrLost].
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
	// An earlier runner may not have noticed yet that it has lost the lease. If it saved a
	// checkpoint now, that could skip a change which this mirror is about to overwrite with a stale
	// item. Saving the checkpoint under the new lease makes its saves fail.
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
	m.unrepaired.load(state, m.table)
	m.leastLag.Store(math.MaxInt64)
	return m, nil
}

func (m *Mirror) table(name string) *design.Table { return m.Job.Scope.Codec.Design.Table(name) }

// Changes returns how many writes the mirror has begun because the sides differed.
func (m *Mirror) Changes() int64 { return m.changes.Load() }

// Writes returns how many stream records have shown an application writing a source item.
func (m *Mirror) Writes() int64 { return m.writes.Load() }

// Pages returns how many pages with records the mirror has read.
func (m *Mirror) Pages() int64 { return m.pages.Load() }

func identify(suspect spill.Suspect) string {
	t := suspect.Target.Table
	return strconv.FormatBool(suspect.Flagged) + " " + t.Name + " " + string(t.AppendKey(nil, suspect.Target.Key))
}

// Repair repairs a suspect that did not come from a stream record, but from a comparison or an
// earlier failure. For a flagged item it also repairs the keys that the item now claims: a new
// release of the project's function may have made it transformable, and no record would say so.
func (m *Mirror) Repair(ctx context.Context, suspect spill.Suspect) (total job.Tally, err error) {
	var suspects []spill.Suspect
	if suspect.Flagged {
		if suspects, err = m.Job.Derived(ctx, suspect.Target); err != nil {
			return total, err
		}
	}
	for _, suspect := range append(suspects, suspect) {
		tally, err := m.repair(ctx, suspect)
		if total.Rejects += tally.Rejects; err != nil {
			return total, err
		}
	}
	return total, nil
}

// repair makes a suspect key right, in that key's lane. If it cannot, it keeps the suspect as
// unrepaired, and counts a reject.
func (m *Mirror) repair(ctx context.Context, suspect spill.Suspect) (job.Tally, error) {
	id := identify(suspect)
	l := m.laneOf(id)
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return job.Tally{}, err
	}
	defer l.turn.Release(1)
	return m.repairOne(ctx, l, id, suspect)
}

// repairOne is [Mirror.repair] for a caller that holds the lane.
func (m *Mirror) repairOne(ctx context.Context, l *lane, id string, suspect spill.Suspect) (job.Tally, error) {
	if err := l.ready(ctx); err != nil {
		return job.Tally{}, err
	}
	// The sources of an earlier collision have no stream record when the key comes free.
	suspect.Sources = union(suspect.Sources, m.unrepaired.sources(id))
	verdict, err := m.Job.RepairMirror(ctx, suspect, l)
	if err != nil {
		return job.Tally{}, err
	}
	if verdict.Finding == nil {
		m.unrepaired.clear(id)
		return job.Tally{}, nil
	}
	suspect.Sources = verdict.Sources
	if !m.unrepaired.keep(id, suspect, *verdict.Finding) {
		m.Job.Report(*verdict.Finding)
	}
	return job.Tally{Rejects: 1}, nil
}

func (m *Mirror) laneOf(id string) *lane { return &m.lanes[xxh3.HashString(id)%ledger.Lanes] }

// inLanes calls work for each lane's share of the suspects, concurrently.
func (m *Mirror) inLanes(ctx context.Context, suspects []spill.Suspect, work func(context.Context, *lane, []hint) error) error {
	shares := map[*lane][]hint{}
	for _, suspect := range suspects {
		id := identify(suspect)
		l := m.laneOf(id)
		shares[l] = append(shares[l], hint{id, suspect})
	}
	group, ctx := errgroup.WithContext(ctx)
	for l, share := range shares {
		group.Go(func() error { return work(ctx, l, share) })
	}
	return group.Wait()
}

// repairLane returns once a lane's share of a page is repaired or kept. Whoever holds the lane works
// on the shares of all pages, so that a batch is full whenever enough is waiting.
func (m *Mirror) repairLane(ctx context.Context, l *lane, share []hint) error {
	end := l.waiting.push(share)
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.turn.Release(1)
	for l.waiting.done < end {
		batch, taken := l.waiting.peek()
		if err := m.repairBatch(ctx, l, batch); err != nil {
			return err
		}
		l.waiting.drop(taken)
	}
	return nil
}

// repairBatch repairs suspects together as far as it can, and the rest one by one. The caller holds their lane.
func (m *Mirror) repairBatch(ctx context.Context, l *lane, batch map[string]spill.Suspect) error {
	var together, singly []spill.Suspect
	for id, suspect := range batch {
		if suspect.Flagged || m.unrepaired.has(id) {
			singly = append(singly, suspect)
		} else {
			together = append(together, suspect)
		}
	}
	err := l.ready(ctx)
	if err == nil && len(together) > 1 {
		together, err = m.Job.RepairMirrorBatch(ctx, together, l)
	}
	for _, suspect := range append(singly, together...) {
		if err == nil {
			_, err = m.repairOne(ctx, l, identify(suspect), suspect)
		}
	}
	return err
}

// retry tries every unrepaired suspect again.
func (m *Mirror) retry(ctx context.Context) error {
	return m.inLanes(ctx, m.unrepaired.suspects(), func(ctx context.Context, _ *lane, share []hint) (err error) {
		for i := 0; i < len(share) && err == nil; i++ {
			_, err = m.Repair(ctx, share[i].Suspect)
		}
		return err
	})
}

// Recheck tries every unrepaired suspect again, and returns the findings that remain.
func (m *Mirror) Recheck(ctx context.Context) (design.Findings, error) {
	if err := m.retry(ctx); err != nil {
		return nil, err
	}
	return m.unrepaired.state().Findings(), nil
}

// HasUnrepaired reports whether any suspect is unrepaired.
func (m *Mirror) HasUnrepaired() bool { return len(m.unrepaired.suspects()) > 0 }

// Overflowed returns [State.Overflow].
func (m *Mirror) Overflowed() bool { return m.unrepaired.state().Overflow }
