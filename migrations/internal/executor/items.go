package executor

import (
	"context"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/verify"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// loadJob returns the work on items that the route calls for.
func (e *Executor) loadJob(ctx context.Context) (*job.Job, error) {
	w, open, g := e.Worker(), e.route.Open, e.goal
	// Outside a mirror, a loss can be accepted only after a refusal has named the
	// differences, so that the flag never covers one that nobody has seen.
	w.MayDelete = g.AcceptLoss && (g.Command == protocol.Up || g.Command == protocol.Back) && (open.IsMirror() || open.Refused != "")
	j, err := job.Load(ctx, e.Ledger, e.route.Version, e.lease.Taken.Generation, w)
	if err == nil && j.Scope != nil {
		err = protocol.Unlinked(j.Scope).Err()
	}
	return j, err
}

// beginScan checks the tables once more, since one can be replaced during the wait before a
// scan that writes, and then reports the scan.
func (e *Executor) beginScan(ctx context.Context, a protocol.Activity, tables []string, counts *job.Counts) (err error) {
	var only *design.Design
	if open := e.route.Open; open.Phase == ledger.Undo {
		if only, err = e.Ledger.Design(ctx, open.Base); err != nil {
			return err
		}
	}
	if err := e.Intact(ctx, e.route, only); err != nil {
		return err
	}
	e.headway.scan = counts
	return e.Scanning(ctx, a, tables, counts)
}

// beginJob returns the route's job, to be done by the fleet if there is one.
func (e *Executor) beginJob(ctx context.Context, a protocol.Activity) (*job.Job, error) {
	j, err := e.loadJob(ctx)
	if err != nil {
		return nil, err
	}
	if e.Fleet != nil {
		j.Crew = e.dispatch
	}
	return j, e.beginScan(ctx, a, j.Tables(), j.Counts)
}

func (e *Executor) compare(ctx context.Context, a protocol.Compare, event *protocol.Event) error {
	j, err := e.beginJob(ctx, a.Activity)
	if err != nil {
		return err
	}
	_, tally, err := j.Compare(ctx)
	if tally.Changed > 0 || j.Counts.Written.Load() > 0 {
		e.wrote = time.Now()
	}
	event.Changed, event.Rejects, event.Findings = tally.Changed, tally.Rejects, e.Rejects.Findings()
	return err
}

func (e *Executor) checkUndo(ctx context.Context, a protocol.CheckUndo) error {
	// An abort must work without the step's functions.
	j, err := job.Load(ctx, e.Ledger, e.route.Version, e.lease.Taken.Generation, e.Worker())
	if err != nil {
		return err
	}
	return j.CheckUndo(ctx, a.Tables)
}

func (e *Executor) digests() verify.Digests {
	return verify.Digests{Verifier: e.Verifier, Lease: e.lease.Lease, Version: e.route.Version, GoOn: protocol.AcceptAgain}
}

// onRetained runs read. If that is of a retained table which is gone or may not be read, it
// reports that it skipped it.
func (e *Executor) onRetained(ctx context.Context, table string, read func() error) (skipped bool, _ error) {
	if table == "" {
		return false, read()
	}
	done, err := e.IfReadable(ctx, table, read)
	return !done, err
}
