package executor

import (
	"context"
	"fmt"

	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/datastep"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// openRun returns the run of the open data step. Unless that is being undone, the history must have the step.
func openRun(ctx context.Context, c *call.Call, w job.Worker, route ledger.Route) (*datastep.Run, error) {
	open := route.Open
	d, err := c.Ledger.Design(ctx, open.Base)
	if err != nil {
		return nil, err
	}
	r, err := datastep.Open(ctx, w, c.Stage, d.Model)
	if err != nil || open.Phase == ledger.Undo {
		return r, err
	}
	switch step := c.History.Step(open.Step); {
	case open.Kind == string(protocol.Keep):
		r.MarkOwners()
	case open.Step == route.Step:
		err = r.SeedFrom(ctx, c.History, c.SeedsUpTo(step.Number))
	case open.Kind == string(protocol.Seed):
		err = r.SeedFrom(ctx, c.History, c.History[step.Number-1:step.Number])
	default:
		r.Change = step.Data
	}
	return r, err
}

func (e *Executor) changeData(ctx context.Context, a protocol.ChangeData, event *protocol.Event) error {
	r, err := openRun(ctx, e.Call, e.Worker(), e.route)
	if err != nil {
		return err
	}
	if e.Fleet != nil {
		r.Crew = e.dispatch
	}
	tables, err := r.Tables(ctx)
	if err == nil {
		err = e.beginScan(ctx, a.Activity, tables, r.Counts)
	}
	var tally datastep.Tally
	switch {
	case err != nil:
	case a.Activity == protocol.Listing:
		err = r.List(ctx)
	case a.Activity == protocol.Applying:
		tally, err = r.Apply(ctx)
	default:
		tally, err = r.Undo(ctx, e.goal.AcceptLoss && e.goal.Command != protocol.Up)
	}
	if err != nil {
		return err
	}
	event.Changed, event.Rejects = tally.Changed, tally.Failed
	for _, f := range e.Rejects.Findings() {
		if f.Warning {
			e.Warnings = append(e.Warnings, f)
		} else {
			event.Findings = append(event.Findings, f)
		}
	}
	if tally.Failed > 0 && event.Findings == nil { // The warnings have filled the list.
		event.Findings = protocol.Refusal("item-refused", fmt.Sprintf("%d records could not be written", tally.Failed), "the rejects file names them")
	}
	if tally.Unreadable > 0 && a.Activity == protocol.Applying {
		e.Warn(protocol.Warning(codec.CodeItemUnknown, fmt.Sprintf("%d items are no records that a store could get, and were left as they are", tally.Unreadable), "`verify` names them"))
	}
	// The result lists all the warnings, and the next step must not take them for its own findings.
	if e.goal.Command == protocol.Up && tally.Failed == 0 && tally.Skipped <= call.MaxFindings {
		e.Rejects.Discard()
	}
	return nil
}

// loadRun is [shiftWorker.load] for a task of a data step.
func (w *shiftWorker) loadRun(ctx context.Context, route ledger.Route) (doer, error) {
	if route.Open.Phase != ledger.Undo && route.Open.Kind != string(protocol.Keep) {
		if err := w.checkStep(route.Open); err != nil {
			return nil, err
		}
		step := w.History.Step(route.Open.Step)
		if _, err := w.Transforms.Revision(step.Data, step.Design.Entity(step.Data.Entity)); err != nil {
			return nil, refuseTask(fmt.Sprintf("the worker needs the function %q, and %v: %s", step.Data.ID, err, redeploy))
		}
	}
	return openRun(ctx, w.Call, w.tools, route)
}
