package executor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// ErrRefused says that a worker must not do a task, so that trying again is no use.
var ErrRefused = errors.New("the worker refuses the task")

// ErrPaused says that a worker stopped because the stage is paused.
var ErrPaused = errors.New("paused")

// Work runs or resumes a task. It stops the call with halt, which must cancel c.Caller. If the
// task must be given again, the error is [ErrPaused] or [bulk.ErrStopped].
func Work(ctx context.Context, c *call.Call, t Task, halt context.CancelCauseFunc) error {
	w := &shiftWorker{Call: c, task: t, halt: halt, tools: c.Worker()}
	return w.run(ctx)
}

// shiftWorker is one call of [Work].
type shiftWorker struct {
	*call.Call
	task  Task
	halt  context.CancelCauseFunc
	tools job.Worker
	// copying says that the task is part of a bulk copy.
	copying bool
	// before is the report of earlier calls.
	before ledger.Report
	// beat is the runner's last heartbeat, and heard when that was first seen.
	beat  ledger.Runner
	heard time.Time
}

func refuseTask(why string) error { return fmt.Errorf("%w: %s", ErrRefused, why) }

// run does the task and reports on it.
func (w *shiftWorker) run(ctx context.Context) (err error) {
	t := w.task
	switch {
	case t.Format != taskFormat:
		return refuseTask("it is from another release of Keyshift: " + redeploy)
	case t.Ledger != w.Ledger.Table:
		return refuseTask(fmt.Sprintf("it is for the ledger %s, and the worker's is %s: %s", t.Ledger, w.Ledger.Table, redeploy))
	}
	if err := w.listen(ctx); err != nil {
		return err
	}
	if w.before, err = w.Ledger.Report(ctx, ledger.Round{ID: t.Round, Generation: t.Generation}, t.Worker); err != nil {
		return err
	}
	did, err := w.attend(ctx)
	if why := context.Cause(w.Caller); why != nil && (errors.Is(err, bulk.ErrStopped) || err != nil && ctx.Err() != nil) {
		err = stoppedFor(why, did)
	}
	report := w.report()
	report.Waiting, report.Collided, report.Damaged = "", report.Collided || did.Collided, errors.Is(err, spill.ErrDamaged)
	if err == nil {
		report.Finished = len(t.Units) > 0
	} else if !errors.Is(err, bulk.ErrStopped) && !errors.Is(err, ErrPaused) {
		report.Failure = err.Error()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), call.StopGrace/3)
	defer cancel()
	if unsent := w.Ledger.SetReport(ctx, report); err == nil {
		return unsent
	}
	return err
}

const redeploy = "deploy the workers again, from the commit that the command was built from"

// stoppedFor returns the error of work that stopped early. It keeps a task that
// cannot advance from being given again for ever.
func stoppedFor(why error, did job.Did) error {
	switch {
	case errors.Is(why, ErrRefused), errors.Is(why, ErrPaused):
		return why
	case did.Progress:
		return bulk.ErrStopped
	}
	return errors.New("a worker's time ran out before it reached one checkpoint: raise the caps or the tables' capacity, or run this part without workers")
}

// attend does the work while it follows the runner's settings.
func (w *shiftWorker) attend(ctx context.Context) (job.Did, error) {
	j, err := w.load(ctx)
	if err != nil || len(w.task.Units) == 0 {
		return job.Did{}, err
	}
	if w.copying {
		shift, err := w.Ledger.OpenShift(ctx, w.task.Version, w.task.Worker)
		if err != nil {
			return job.Did{}, err
		}
		defer func() {
			if !w.Batches.MayLand(w.Waits) {
				_ = w.Ledger.CloseShift(ctx, shift) // If this fails, the runner only waits longer.
			}
		}()
		// The runner withdraws the round before it reads the shifts. So it sees this one, or the worker stops here.
		// Finished checkpoints would not stop it for certain, since the step's next scan replaces them.
		if err := w.listen(ctx); err != nil {
			return job.Did{}, err
		}
	}
	var watcher sync.WaitGroup
	done := make(chan struct{})
	watcher.Go(func() { w.watch(ctx, done) })
	defer watcher.Wait()
	defer close(done)
	return j.Do(ctx, w.task.Part)
}

// doer does the part of a job, or of a data step, that a task names.
type doer interface {
	Do(context.Context, job.Part) (job.Did, error)
}

func (w *shiftWorker) load(ctx context.Context) (doer, error) {
	route, err := w.Route(ctx)
	if err != nil {
		return nil, err
	}
	open := route.Open
	if route.Version != w.task.Version || open == nil || open.Checksum != w.task.Checksum {
		return nil, refuseTask("the stage has moved on since it was given")
	}
	if w.copying = open.Copying(); protocol.IsData(open) {
		return w.loadRun(ctx, route)
	}
	j, err := job.Load(ctx, w.Ledger, w.task.Version, w.task.Generation, w.tools)
	if err != nil || j.Scope == nil { // A cleanup calls none of the project's functions.
		return j, err
	}
	if err := w.checkStep(open); err != nil {
		return nil, err
	}
	if names := j.Scope.Unlinked(); names != nil {
		return nil, refuseTask(fmt.Sprintf("the worker does not link the functions %q: %s", names, redeploy))
	}
	return j, nil
}

func (w *shiftWorker) checkStep(open *ledger.Migration) error {
	if step := w.History.Step(open.Step); step == nil || step.Checksum() != open.Checksum {
		return refuseTask(fmt.Sprintf("the worker's history lacks step %d (%s) as the stage began it: %s", open.Step, open.Name, redeploy))
	}
	return nil
}

// listen applies the runner's settings, and says so if the work must stop.
func (w *shiftWorker) listen(ctx context.Context) error {
	runner, err := w.Ledger.Runner(ctx)
	if err != nil {
		return err
	}
	round, err := w.Ledger.Round(ctx)
	switch {
	case err != nil:
		return err
	case runner.Token == "" || runner.Generation != w.task.Generation:
		return refuseTask("the command that gave it no longer holds the lease")
	case round.ID != w.task.Round:
		return refuseTask("the command that gave it has withdrawn it")
	}
	if w.heard.IsZero() || runner.Beat != w.beat.Beat {
		w.beat, w.heard = runner, time.Now()
	}
	w.Pacer.Share(pace.Caps(runner.Caps), round.Active)
	if runner.Paused && len(w.task.Units) > 0 {
		w.Pacer.Pause()
		return ErrPaused
	}
	return nil
}

// watch halts the work when it must stop. Until the runner's lease would have run
// out, it bears with a ledger that does not answer.
func (w *shiftWorker) watch(ctx context.Context, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-time.After(lookEvery(w.Waits)):
		}
		asked := time.Now()
		switch err := w.listen(ctx); {
		case errors.Is(err, ErrRefused), errors.Is(err, ErrPaused):
			w.halt(err)
			return
		case asked.Sub(w.heard) > w.beat.Duration:
			w.halt(refuseTask("the command that gave it has gone silent"))
			return
		}
		_ = w.Ledger.SetReport(ctx, w.report()) // The next says it all again.
	}
}

func (w *shiftWorker) report() ledger.Report {
	r := w.before
	read, write := call.Consumed(w.Pacer)
	r.Read, r.Written = r.Read+w.tools.Counts.Read.Load(), r.Written+w.tools.Counts.Written.Load()
	r.ReadUnits, r.WriteUnits = r.ReadUnits+read, r.WriteUnits+write
	r.Clean = !w.tools.Counts.Rejected.Load()
	r.Waiting, r.Failure, r.Finished, r.Damaged = w.Pacer.Waiting(), "", false, false
	return r
}
