package migrations

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/kinds"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/tables"
)

// outcome is what every kind of result has.
type outcome struct {
	seconds  float64
	capacity Capacity
	findings design.Findings
	rejects  Rejects
	steps    []StepResult
}

// do runs one call of a runner, and returns its error as the package documents it. Work is
// told to stop when ctx ends or the time limit passes, and cancelled a little later.
func (r *Runner) do(ctx context.Context, limit time.Duration, limits Limits, work func(context.Context, *tables.Tables) error) (outcome, error) {
	began, batches := time.Now(), new(call.Batches)
	pacer := pace.New(dynamodb.New(r.setup.Client.Options(), batches.Option))
	pacer.SetCaps(pace.Caps{WCU: limits.MaxWCU, RCU: limits.MaxRCU})
	progress := newProgress(r.config.Events, pacer)
	c := &call.Call{Setup: r.setup, Caller: ctx, Pacer: pacer, Batches: batches, Progress: progress, Rejects: call.NewRejects(r.config.WorkDir)}
	t := &tables.Tables{Call: c}
	c.Protocol = &protocol.Protocol{History: r.config.History, Stage: r.config.Stage, Transforms: r.config.Transforms, Kinds: kinds.All(), DeployCommand: t.HowToDeploy}

	ctx, stop := limited(ctx, limit)
	defer stop()
	working, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	c.Stop, c.Cancel = ctx.Done(), cancel
	defer context.AfterFunc(ctx, func() {
		select {
		case <-time.After(call.StopGrace):
			cancel(ErrOutOfTime)
		case <-working.Done():
		}
	})()

	err := limits.check()
	if err == nil {
		err = public(call.Explain(working, work(working, t)))
	}
	refused, _ := errors.AsType[design.Findings](err)
	o := outcome{steps: progress.close(), capacity: consumed(pacer), seconds: time.Since(began).Seconds(), findings: listed(refused, c.Warnings)}
	var unwritten error
	if o.rejects.Count, o.rejects.File, unwritten = c.Rejects.Close(); unwritten != nil {
		err = errors.Join(err, unwritten)
	}
	return o, err
}

// look is [Runner.do] for a call that reads the ledger and describes tables, and so has no
// progress to report or save.
func (r *Runner) look(ctx context.Context, work func(*tables.Tables) error) error {
	quiet := *r
	quiet.config.Events = nil
	_, err := quiet.do(ctx, 0, Limits{}, func(_ context.Context, t *tables.Tables) error { return work(t) })
	return err
}

// read returns the ledger, once it is sure to be the stage's.
func read(ctx context.Context, t *tables.Tables) (protocol.Stored, error) {
	if err := t.CheckPlace(ctx); err != nil {
		return protocol.Stored{}, err
	}
	return t.Stored(ctx)
}

func limited(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, limit)
}

// listed joins findings for a result, in whose JSON an empty list is never null.
func listed(lists ...design.Findings) design.Findings {
	all := append(design.Findings{}, slices.Concat(lists...)...)
	for i := range all {
		if all[i].Keys == nil {
			all[i].Keys = []design.ItemKey{}
		}
	}
	return all
}
