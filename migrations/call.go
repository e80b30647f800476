package migrations

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// stopGrace is how long work may go on after a stop, to reach a checkpoint.
const stopGrace = 15 * time.Second

// call is what one call of a [Runner] needs in order to work on items.
type call struct {
	*Runner
	// stop is closed when the caller's context ends or the time limit passes.
	// Requests under way then finish, so that none has an unknown outcome.
	stop <-chan struct{}
	// cancel ends them too.
	cancel context.CancelCauseFunc
	// interrupted is closed when the caller's context ends.
	interrupted <-chan struct{}

	pacer    *pace.Pacer
	progress *progress
	rejects  *itemFindings
	warnings design.Findings
	// deployed is the step that the call deployed last, or 0.
	deployed int
}

// outcome is what every kind of result has.
type outcome struct {
	seconds  float64
	capacity Capacity
	findings design.Findings
	rejects  Rejects
	steps    []StepResult
}

// do runs work, and returns its error as the package documents it.
func (r *Runner) do(ctx context.Context, limit time.Duration, limits Limits, work func(context.Context, *call) error) (outcome, error) {
	began := time.Now()
	c := &call{Runner: r, interrupted: ctx.Done(), pacer: pace.New(r.client), rejects: newItemFindings(r.config.WorkDir)}
	if limit != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	c.stop = ctx.Done()
	working, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	c.cancel = cancel
	defer context.AfterFunc(ctx, func() {
		select {
		case <-time.After(stopGrace):
			cancel(ErrOutOfTime)
		case <-working.Done():
		}
	})()
	c.pacer.SetCaps(pace.Caps{WCU: limits.MaxWCU, RCU: limits.MaxRCU})
	c.progress = newProgress(r.config.Events, c.pacer)

	err := limits.check()
	if err == nil {
		err = explain(working, work(working, c))
	}
	o := outcome{steps: c.progress.close(), capacity: consumed(c.pacer), seconds: time.Since(began).Seconds()}
	refused, _ := errors.AsType[design.Findings](err)
	o.findings = append(append(design.Findings{}, refused...), c.warnings...)
	for i := range o.findings {
		if o.findings[i].Keys == nil {
			o.findings[i].Keys = []design.ItemKey{}
		}
	}
	var unwritten error
	if o.rejects, unwritten = c.rejects.close(); unwritten != nil {
		err = errors.Join(err, unwritten)
	}
	return o, err
}

func explain(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return context.Cause(ctx)
	case stopped(err):
		return ErrOutOfTime
	case errors.Is(err, ledger.ErrRouteChanged), errors.Is(err, ledger.ErrRouteMoved):
		return ledger.ErrLeaseLost
	}
	return err
}

// stopped reports whether work on items ended because the call must stop.
func stopped(err error) bool {
	return errors.Is(err, bulk.ErrStopped) || errors.Is(err, pace.ErrGaveUp)
}

// sleep waits, unless the call must stop.
func (c *call) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-c.stop:
		return ErrOutOfTime
	default:
	}
	select {
	case <-time.After(d):
		return nil
	case <-c.stop:
		return ErrOutOfTime
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *call) warn(found ...design.Finding) {
	for _, f := range found {
		if !slices.ContainsFunc(c.warnings, func(g design.Finding) bool { return g.Message == f.Message }) {
			c.warnings = append(c.warnings, f)
		}
	}
}

func (c *call) worker() job.Worker {
	return job.Worker{
		Pacer: c.pacer, Transforms: c.config.Transforms, Spill: c.config.Spill,
		Stop: c.stop, Report: c.rejects.add, Counts: new(job.Counts),
	}
}

// scanning begins a phase that reads these tables.
func (c *call) scanning(ctx context.Context, phase Phase, tables []string, counts *job.Counts) error {
	var total int64
	for _, name := range tables {
		live, err := schema.Describe(ctx, c.client, name)
		if err != nil {
			return err
		}
		if !live.Exists() {
			return tableLost(name)
		}
		total += aws.ToInt64(live.ItemCount)
	}
	c.progress.scan(phase, counts, total)
	return nil
}
