package executor

import (
	"context"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// scanning is a scan that is under way.
type scanning struct {
	job    *job.Job
	scan   *job.Scan
	cancel context.CancelFunc
	// done is closed once tally and err are set.
	done  chan struct{}
	tally job.Tally
	err   error
}

// shortCopy is how long a copy runs before the next wait may overlap it. A bad record cannot be written
// during an overlap, and the copy has not yet found them all, so it is worth that only if it saves minutes.
const shortCopy = time.Minute

func (e *Executor) scan(ctx context.Context, a protocol.Scan, event *protocol.Event) error {
	j, err := e.beginJob(ctx, a.Activity)
	if err == nil && a.CheckNames && !j.MayDelete {
		err = j.CheckNames(ctx, "`up --accept-loss`")
	}
	if err != nil {
		return err
	}
	running, cancel := context.WithCancel(ctx)
	s := &scanning{job: j, scan: j.Scan(), cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		s.tally, s.err = s.scan.Run(running)
	}()
	if event.Paused = a.Overlap && e.nearsEnd(s); !event.Paused {
		return e.finishScan(ctx, s, event)
	}
	// Workers begin again from their checkpoints, under the next route. That route stops the present ones,
	// so the wait covers whatever they have sent, and whichever of them has died.
	if e.copying = s; e.Fleet != nil {
		e.stopCopying()
	}
	return nil
}

// keepCopying returns a route's directions, made such that only this runner's copy goes on under them.
func (e *Executor) keepCopying(to ledger.Route) ledger.Directions {
	if to.Copier = e.lease.Taken.Generation; e.copying != nil {
		e.copying.job.Fence.Allow(to.Directions)
	}
	if !to.Open.IsMirror() {
		e.Pacer.SetExclusive() // Stores are about to write the new tables too.
	}
	return to.Directions
}

// finishCopy performs [protocol.FinishScan].
func (e *Executor) finishCopy(ctx context.Context, event *protocol.Event) error {
	if e.copying != nil {
		return e.finishScan(ctx, e.copying, event)
	}
	if err := e.dismiss(ctx, e.route.Open.CopyVersion); err != nil {
		return err
	}
	return e.scan(ctx, protocol.Scan{Activity: protocol.Copying}, event)
}

// nearsEnd waits until about one settle is left of a copy that has met no bad item, and
// reports whether it is still under way then.
func (e *Executor) nearsEnd(s *scanning) bool {
	for wait := shortCopy; ; wait = shortCopy / 4 {
		select {
		case <-s.done:
			return false
		case <-time.After(wait):
		}
		// The estimate is rough. To begin too soon only costs the stores' second writes for longer.
		// From then on the copy leaves half of a new table's warm throughput to the stores.
		left := time.Duration(float64(e.Progress.Left()) * e.Pacer.SharedSlowdown())
		if left <= e.Waits.Settle()*5/4 && !s.job.Counts.Rejected.Load() && !e.Pacer.Paused() {
			return e.Fleet != nil || !s.scan.SawCollision() // Workers report a collision as a bad item.
		}
	}
}

func (e *Executor) finishScan(ctx context.Context, s *scanning, event *protocol.Event) error {
	<-s.done
	s.cancel()
	e.copying, e.wrote = nil, time.Now()
	event.Resumed = s.scan.Resumed
	event.Changed, event.Rejects, event.Found = s.tally.Changed, s.tally.Rejects, s.scan.SawCollision()
	if e.Fleet == nil || s.err != nil || !e.route.Open.Copying() {
		event.Unanswered = e.Batches.MayLand(e.Waits)
		return s.err
	}
	closed, err := e.Ledger.ShiftsClosed(ctx, e.route.Version)
	event.Unanswered = !closed
	return err
}

// stopCopying ends a copy that goes on between two actions.
func (e *Executor) stopCopying() {
	if s := e.copying; s != nil {
		s.cancel()
		<-s.done
		e.copying = nil
	}
}
