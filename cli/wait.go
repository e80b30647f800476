package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/migrations"
)

// upWaiting is `up --wait`. Where `up` would exit 4 until someone changes the tables, it prints
// what to apply, waits without holding the lease, and goes on.
func (a *app) upWaiting(ctx context.Context, s *session, o migrations.UpOptions) (*migrations.Result, error) {
	began, waiting := time.Now(), ctx
	if o.For > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, o.For)
		defer cancel()
	}
	r, err := s.runner.Up(ctx, o)
	for said, grace := "", 0; r != nil; {
		w, ok := errors.AsType[*migrations.WaitingError](err)
		switch {
		case ok && (w.For == migrations.AwaitDeploy || w.For == migrations.AwaitOwner):
			if w.Reason != said {
				a.console.Note("Waiting: %s.\n  To go on, %s. This run goes on by itself once the tables are there.", w.Reason, w.Next)
			} else if r.Step > 0 {
				return r, err // The tables are as the step has them, so it waits for something else.
			}
			said, grace = w.Reason, settingPolls
		case grace > 0 && lacksSetting(err):
			grace--
		default:
			return r, err
		}
		if !s.awaitTables(waiting, o.To, w) {
			return r, err
		}
		if deadline, limited := waiting.Deadline(); limited {
			o.For = max(time.Until(deadline), time.Millisecond)
		}
		earlier := r
		if r, err = s.runner.Up(ctx, o); r != nil {
			addEarlier(r, earlier)
			r.Seconds = time.Since(began).Seconds()
		}
	}
	return r, err
}

// settingPolls is how many more times a run looks at a new table that lacks a setting. Terraform
// turns on point-in-time recovery only after the table is active.
const settingPolls = 24

func lacksSetting(err error) bool {
	found, _ := errors.AsType[design.Findings](err)
	return slices.ContainsFunc(found, func(f design.Finding) bool { return f.Code == "setting-lost" })
}

// awaitTables returns true after at least one pause, once a plan shows nothing to deploy for the
// step that w waits for. w may be nil. It returns false if ctx ends first.
func (s *session) awaitTables(ctx context.Context, to int, w *migrations.WaitingError) bool {
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(s.stage.Waits().Margin):
		}
		if w == nil {
			return true
		}
		// If the plan fails, `up` meets the same cause and reports it.
		p, _ := s.runner.Plan(ctx, migrations.PlanOptions{To: to})
		if p == nil || !slices.ContainsFunc(p.Steps, func(step migrations.PlannedStep) bool { return step.Number == w.Step && len(step.Deploy) > 0 }) {
			return ctx.Err() == nil
		}
	}
}

// addEarlier adds to a result the steps that an earlier run finished, and what that run used and found.
func addEarlier(r, earlier *migrations.Result) {
	for _, step := range slices.Backward(earlier.Steps) {
		if step.Reached == migrations.PhaseDone {
			r.Steps = slices.Insert(r.Steps, 0, step)
		}
	}
	for _, f := range earlier.Findings {
		if f.Warning && !slices.ContainsFunc(r.Findings, func(own design.Finding) bool { return own.Message == f.Message }) {
			r.Findings = append(r.Findings, f)
		}
	}
	r.Capacity.ReadUnits += earlier.Capacity.ReadUnits
	r.Capacity.WriteUnits += earlier.Capacity.WriteUnits
}
