package mirror

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/internal/scan/stream"
)

// The time between checkpoints, and between new tries at what is unrepaired, in polls.
const (
	checkpointPolls = 5
	recheckPolls    = 30
)

const lastCheckpointTime = 10 * time.Second

// While follows the streams for as long as work runs, and then stores a checkpoint. When it
// returns, no request is under way, but one that was cancelled may still land until the guards are
// raised. The error may be [ErrLost].
func (m *Mirror) While(ctx context.Context, work func(context.Context) error) error {
	done := errors.New("the work is done")
	group, running := errgroup.WithContext(ctx)
	for table, reader := range m.readers {
		group.Go(func() error { return lost(reader.Follow(running, m.handler(table))) })
	}
	group.Go(func() error { return every(running, checkpointPolls*m.Poll, m.checkpoint) })
	group.Go(func() error { return every(running, recheckPolls*m.Poll, m.retry) })
	group.Go(func() error {
		if err := work(running); err != nil {
			return err
		}
		return done
	})
	err := group.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCheckpointTime)
	defer cancel()
	if unsaved := m.checkpoint(ctx); errors.Is(err, done) {
		return unsaved
	}
	return err
}

func every(ctx context.Context, d time.Duration, f func(context.Context) error) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(d):
			if err := f(ctx); err != nil {
				return err
			}
		}
	}
}

func lost(err error) error {
	if errors.Is(err, stream.ErrTrimmed) || errors.Is(err, stream.ErrClosed) {
		return fmt.Errorf("%w: %w", ErrLost, err)
	}
	return err
}

// handler returns the handler of a table's stream. That returns only when a page's suspects are all
// repaired or kept, so the checkpoint never gets ahead of the work.
func (m *Mirror) handler(table string) stream.Handler {
	t, renames := m.table(table), m.Job.Scope.Renames()
	return func(ctx context.Context, page []stream.Record) error {
		m.pages.Add(1)
		var suspects []spill.Suspect
		for _, record := range page {
			if renames && record.New != nil {
				m.Job.Note(&m.Names, t, record.Old, record.New)
			}
			suspects = append(suspects, m.Job.Suspects(t, record.Old, record.New)...)
			if m.CountWrites && m.Job.ByWriter(t, record) {
				m.writes.Add(1)
			}
		}
		return m.inLanes(ctx, suspects, m.repairLane)
	}
}

// Lag returns roughly how far behind the slowest shard is, and false until that
// is known. It proves nothing.
func (m *Mirror) Lag() (time.Duration, bool) {
	var most time.Duration
	for _, reader := range m.readers {
		lag, known := reader.Lag()
		if !known {
			return 0, false
		}
		most = max(most, lag)
	}
	return most, true
}

// FallingBehind reports whether changes come faster than the mirror repairs them: at its last
// checkpoint, its lag was a minute (60 polls) over the least that it has been.
func (m *Mirror) FallingBehind() bool {
	return time.Duration(m.lastLag.Load()-m.leastLag.Load()) > 60*m.Poll
}

// checkpoint stores the mirror's progress. It reads the positions before the unrepaired suspects,
// so that it includes every suspect that the positions have passed.
func (m *Mirror) checkpoint(ctx context.Context) error {
	positions := map[string]stream.Position{}
	for table, reader := range m.readers {
		positions[table] = reader.Position()
	}
	state := m.unrepaired.state()
	state.Positions, state.Seen = positions, time.Now().UTC()
	lag, known := m.Lag()
	if known {
		state.LagSeconds = new(lag.Seconds())
		m.lastLag.Store(int64(lag))
		m.leastLag.Store(min(m.leastLag.Load(), int64(lag)))
	}
	if err := m.save(ctx, *state); err != nil || !known || m.MaxLag == 0 {
		return err
	}
	return m.Lease.VouchForMirror(ctx, m.MaxLag-lag)
}
