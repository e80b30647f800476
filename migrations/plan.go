package migrations

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/executor"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/tables"
)

// Plan says what [Runner.Up] would do, and where the live tables have drifted from
// the design. It takes no lease and writes nothing. If Up would refuse, or there
// is drift, the error is the plan's findings.
func (r *Runner) Plan(ctx context.Context, o PlanOptions) (*Plan, error) {
	p := &Plan{Stage: r.config.Stage.Name, Steps: []PlannedStep{}}
	out, err := r.do(ctx, 0, o.Limits, func(ctx context.Context, t *tables.Tables) error {
		if o.Rehearse {
			defer t.UseScratch(ctx)()
		}
		return planner{t}.plan(ctx, p, o)
	})
	p.Findings, p.Rejects, p.Capacity = out.findings, out.rejects, out.capacity
	return p, err
}

// planner adds what the live tables say to the protocol's forecast.
type planner struct{ *tables.Tables }

func (c planner) plan(ctx context.Context, p *Plan, o PlanOptions) (err error) {
	if p.To, err = c.LastStep(o.To); err != nil {
		return err
	}
	stored, err := read(ctx, c.Tables)
	if err != nil {
		return err
	}
	route := stored.Route
	p.Step = route.Step
	if err := cmp.Or(c.Disagreements(stored).Err(), c.Intact(ctx, route, nil)); err != nil {
		return err
	}
	steps, refusals, err := c.forecast(ctx, p, stored, o)
	if err != nil {
		return err
	}
	found, err := c.DriftFrom(ctx, route)
	if err != nil {
		return err
	}
	for i, step := range steps {
		conflicts, err := c.describe(ctx, p, i, stored, step)
		if err != nil {
			return err
		}
		refusals = append(refusals, conflicts...)
	}
	for _, f := range refusals {
		if !slices.ContainsFunc(found, func(g design.Finding) bool { return g.Message == f.Message }) {
			found = append(found, f)
		}
	}
	switch {
	case len(found) > 0:
	case route.Version == 0:
		return c.checkUnused(ctx)
	case o.Rehearse:
		if err := c.rehearse(ctx, p, route, steps, o.Limits); err != nil {
			return err
		}
	}
	return append(found, c.Rejects.Findings()...).Err()
}

// forecast gives the plan the steps that `up` would work on, with their waits. It returns
// those steps, and all that would refuse them.
func (c planner) forecast(ctx context.Context, p *Plan, stored protocol.Stored, o PlanOptions) (steps []protocol.Step, refusals design.Findings, err error) {
	goal, known := protocol.Goal{Command: protocol.Up, To: p.To, ForeignWriters: o.ForeignWriters}, protocol.Event{}
	if stored.Route.Version == 0 {
		if known.Step, err = c.FirstStep(ctx, p.To); err != nil {
			return nil, nil, err
		}
	}
	planned := new(PlannedStep) // The waits of an abort belong to no planned step.
	waited := map[int64]time.Duration{}
	for s := range c.Start(stored, goal).ForecastAll(known) {
		switch a := s.Next().(type) {
		case protocol.Enter:
			if n := len(steps); a.Leaving {
				planned = new(PlannedStep)
			} else if step := a.Step; n == 0 || steps[n-1].Number != step.Number {
				steps, p.Steps = append(steps, step), append(p.Steps, PlannedStep{Number: step.Number, Name: step.Name, Kind: Kind(step.Kind), Changes: append([]string{}, step.Changes...)})
				planned = &p.Steps[n]
			}
		case protocol.Wait:
			route := s.Route
			route.Lease = c.Waits.RouteLease
			left := executor.Remaining(c.Waits, route, ledger.News{Changed: route.Changed, Observed: waited[route.Changed]}, a.Landing)
			waited[route.Changed] += left
			planned.SettleSeconds += left.Seconds()
			if c.Waits.Quick && a.Landing && left > 0 {
				planned.NotQuick = cmp.Or(planned.NotQuick, a.Reason)
			}
		case protocol.Refuse:
			found, _ := errors.AsType[design.Findings](a.Err)
			waiting, _ := errors.AsType[*protocol.WaitingError](a.Err)
			refusals, planned.NeedsRelease = append(refusals, found...), planned.NeedsRelease || waiting != nil && waiting.For == protocol.ForRelease
		case protocol.Stop:
			if _, waits := errors.AsType[*protocol.WaitingError](a.Err); a.Err != nil && !waits {
				return nil, nil, a.Err
			}
		}
	}
	return steps, refusals, nil
}

// describe says what the plan's step at this index does to the tables and the items. It
// returns the differences from the live tables that no deploy can mend.
func (c planner) describe(ctx context.Context, p *Plan, i int, stored protocol.Stored, step protocol.Step) (design.Findings, error) {
	planned := &p.Steps[i]
	gaps, conflicts, err := c.Gaps(ctx, step.Step)
	planned.Deploy = slices.DeleteFunc(gaps, func(text string) bool {
		return slices.ContainsFunc(p.Steps[:i], func(earlier PlannedStep) bool { return slices.Contains(earlier.Deploy, text) })
	})
	if err != nil || step.Scope == nil {
		return conflicts, err
	}
	planned.TakenBack, planned.Transactions = c.TakenBack(stored, step.Step), transactionLimits(step)
	if planned.Deletes, err = c.deletes(step); err != nil {
		return nil, err
	}
	return conflicts, c.Advise(ctx, step)
}

func (c planner) checkUnused(ctx context.Context) error {
	err := c.CheckUnused(ctx)
	if !call.Denied(err) {
		return err
	}
	c.Warn(protocol.Warning(protocol.CodeNotEmpty, "this role may not read items, so the plan assumes that the new stage's tables are empty",
		"if they hold items, run `baseline` first: `up` refuses otherwise"))
	return nil
}
