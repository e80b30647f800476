// Package executor performs the actions that package protocol decides on, and tells it how
// each ended. It decides nothing itself, and [Executor.commit] is the only code that writes
// the route.
//
// Read this file first: [Run] is the loop, and [Executor.perform] lists every action.
package executor

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/baseline"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/tables"
	"github.com/keyshift-dev/keyshift/migrations/internal/verify"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/datastep"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// Executor runs one command.
type Executor struct {
	verify.Verifier
	goal protocol.Goal
	Options
	baseline baseline.Examiner

	// route is the route as the protocol last read or wrote it. While the command holds the
	// lease nobody else changes it, so this is the truth, or the next commit fails.
	route ledger.Route
	lease *lease
	// freeze is set while stores are told to hold their writes.
	freeze *freeze
	// copying is set while this process goes on with a bulk copy between two actions.
	copying *scanning
	// wrote is when this or an earlier runner can last have written an item.
	wrote      time.Time
	spillWorks bool
	headway    headway
}

// Options says how a command is run.
type Options struct {
	// Holder names this runner in the lease, and Caps limits its capacity.
	Holder string
	Caps   ledger.Caps
	// Fleet, if not nil, does the scans and comparisons.
	Fleet Fleet
	// Yield is set for a command that follows a mirror. It is called when another command
	// asks for the lease.
	Yield func()
	// WatchRoom, if not zero, is how many bytes a watch may hold.
	WatchRoom int
}

// Run takes a stage towards a goal. It returns the last step that was cut over, before and after.
func Run(ctx context.Context, c *call.Call, g protocol.Goal, o Options) (from, to int, _ error) {
	e := &Executor{Verifier: verify.Verifier{Tables: &tables.Tables{Call: c, MayDeploy: g.Deploy}}, goal: g, Options: o}
	e.baseline = baseline.Examiner{Verifier: e.Verifier, Goal: g}
	if err := e.CheckPlace(ctx); err != nil {
		return 0, 0, err
	}
	stored, err := c.Stored(ctx)
	if err != nil {
		return 0, 0, err
	}
	defer e.release(ctx)
	defer e.stopPulses()
	defer e.stopCopying()
	from = stored.Route.Step
	for s := c.Start(stored, g); ; {
		if stop, ok := s.Next().(protocol.Stop); ok {
			return from, s.Route.Step, e.unlessOvertaken(ctx, e.unlessFutile(ctx, stop.Err))
		}
		e.route = s.Route
		event := e.do(ctx, s.Stored, s.Next())
		if _, leased := s.Next().(protocol.TakeLease); leased && event.Err == nil {
			from = event.Route.Step
		}
		s = s.Apply(event)
	}
}

// do performs an action under the context that it needs.
func (e *Executor) do(ctx context.Context, stored protocol.Stored, a protocol.Action) (event protocol.Event) {
	switch a := a.(type) {
	case protocol.Regardless:
		e.stopPulses()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(call.StopGrace, e.Waits.RunnerLease))
		defer cancel()
		return e.do(ctx, stored, a.Action)
	case protocol.Commit:
		if a.EndsFreeze {
			e.stopPulses()
		}
	case protocol.AwaitFreeze:
		e.startPulses(ctx)
	}
	event.Err = e.whileFrozen(ctx, func(ctx context.Context) error { return e.perform(ctx, stored, a, &event) })
	return event
}

// perform does one action, and sets the fields of the event that its comment names.
func (e *Executor) perform(ctx context.Context, stored protocol.Stored, a protocol.Action, event *protocol.Event) (err error) {
	switch a := a.(type) {
	case protocol.Refuse:
		return a.Err
	case protocol.Enter:
		e.Progress.Step(a.Step.Number, a.Step.Name, a.Step.Kind)
	case protocol.Reach:
		e.Progress.Reach(a.Activity)
	case protocol.Warn:
		e.Warn(a.Finding)
	case protocol.ForgetFindings:
		e.Rejects.Discard()
	case protocol.ReadPause:
		event.Paused = e.Pacer.Paused()
	case protocol.AwaitResume:
		event.Paused, err = e.awaitResume(ctx)
	case protocol.Wait:
		event.Found, err = e.wait(ctx, a)

	case protocol.TakeLease:
		event.Stored, err = e.takeLease(ctx, stored)
	case protocol.ReadRoute:
		if event.Route, err = e.Ledger.Route(ctx); err == nil {
			e.lease.observe(event.Route)
		}
	case protocol.Commit:
		event.Route, err = e.commit(ctx, stored, a)
	case protocol.CheckLedger:
		return e.CheckLedger(ctx, e.route)
	case protocol.CheckIntact:
		return e.Intact(ctx, e.route, a.For)
	case protocol.ExamineBaseline:
		needed, err := e.baseline.Examine(ctx, stored)
		event.Skipped = !needed
		return err
	case protocol.ProveBaseline:
		event.Adoption, err = e.baseline.Prove(ctx)
	case protocol.CheckGateways:
		return e.checkGateways(ctx, a.Step)
	case protocol.ForgetRecord:
		return e.Ledger.Forget(ctx, a.Number)

	case protocol.CheckUnused:
		return e.CheckUnused(ctx)
	case protocol.ProvideLedger:
		return e.ProvideLedger(ctx, e.History.Step(e.goal.To))
	case protocol.FindFirstStep:
		event.Step, err = e.FirstStep(ctx, e.goal.To)
	case protocol.Survey:
		return e.Survey(ctx, a.Step)
	case protocol.CheckTables:
		return e.CheckStep(ctx, a.Step)
	case protocol.CheckDeployable:
		return e.CheckDeployable(ctx, a.Step)
	case protocol.Deploy:
		return e.Deploy(ctx, a.Step)
	case protocol.Redeploy:
		return e.Redeploy(ctx, a, e.route)
	case protocol.AwaitIndexes:
		return e.AwaitIndexes(ctx, a.Step)
	case protocol.CheckSettings:
		return e.CheckSettings(ctx, a)
	case protocol.FindItems:
		event.Found, err = e.HoldsItems(ctx, a.Table)
	case protocol.CheckExists:
		if id, err := e.TableID(ctx, a.Table); err != nil || id == "" {
			return cmp.Or[error](err, call.TableLost(a.Table))
		}
	case protocol.IdentifyTables:
		event.TableIDs, err = e.TableIDs(ctx, a.Design, nil)

	case protocol.CheckSpill:
		if !e.spillWorks {
			err = e.CheckSpill(ctx)
			e.spillWorks = err == nil
		}
	case protocol.Scan:
		return e.scan(ctx, a, event)
	case protocol.FinishScan:
		return e.finishCopy(ctx, event)
	case protocol.Compare:
		return e.compare(ctx, a, event)
	case protocol.CheckUndo:
		return e.checkUndo(ctx, a)
	case protocol.CompareLossy:
		before := e.Rejects.Except()
		_, err = e.Mirrored(ctx, job.Reading(a.Scope, a.Tables, rand.Text(), e.Worker()), false)
		event.Findings, event.Rejects = e.Rejects.Findings(), e.Rejects.Except()-before

	case protocol.ChangeData:
		return e.changeData(ctx, a, event)
	case protocol.DiscardData:
		return datastep.Discard(ctx, e.Pacer, e.Ledger.Table, e.route)

	case protocol.MakeDigest:
		event.Skipped, err = e.onRetained(ctx, a.Tables[a.Whole], func() error { return e.digests().Make(ctx, a.Digest) })
	case protocol.FindLostDigest:
		digest, err := e.Ledger.Digest(ctx, a.Name)
		event.Found = digest == nil
		return err
	case protocol.CheckDigests:
		_, err = e.onRetained(ctx, a.Retained, func() error { return e.digests().Check(ctx, a.Names...) })
	case protocol.MarkWatch:
		return e.markWatch(ctx, a, event)
	case protocol.ReadWatch:
		return e.readWatch(ctx, a, event)

	case protocol.CheckStreams:
		_, err = e.streams(ctx, a.Scope, a.Open)
	case protocol.MarkMirror:
		return e.markMirror(ctx)
	case protocol.CompareMirror:
		return e.compareMirror(ctx, a)
	case protocol.CatchUp:
		return e.catchUp(ctx, a)
	case protocol.OfferLease:
		e.lease.offered.Store(true)
	case protocol.KeepFresh:
		return e.keepFresh(ctx)
	case protocol.RaiseGuards:
		_, err = e.lease.Raise(ctx, 0, ledger.Lanes)
	case protocol.BeginFreeze:
		return e.beginFreeze(ctx)
	case protocol.AwaitFreeze:
		return e.awaitFreeze(ctx)
	case protocol.ProveStill:
		return e.proveStill(ctx, a, event)
	case protocol.Drain:
		return e.drain(ctx)
	case protocol.EnableStreams:
		return e.setStreams(ctx, true)

	default:
		return fmt.Errorf("the executor has no action %T", a)
	}
	return err
}
