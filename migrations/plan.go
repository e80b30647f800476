package migrations

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/schema"
)

// Plan says what [Runner.Up] would do, and where the live tables have drifted from
// the design. It takes no lease and writes nothing. If Up would refuse, or there
// is drift, the error is the plan's findings.
func (r *Runner) Plan(ctx context.Context, o PlanOptions) (*Plan, error) {
	if o.Rehearse {
		var done func()
		r, done = r.withScratch(ctx)
		defer done()
	}
	p := &Plan{Stage: r.config.Stage.Name, Steps: []PlannedStep{}}
	out, err := r.do(ctx, 0, o.Limits, func(ctx context.Context, c *call) error { return c.plan(ctx, p, o) })
	p.Findings, p.Rejects, p.Capacity = out.findings, out.rejects, out.capacity
	return p, err
}

// pending is a step that a stage has yet to finish.
type pending struct {
	*design.Step
	kind Kind
	// move is nil for a step that is skipped, or that creates the stage.
	*move
}

func (c *call) plan(ctx context.Context, p *Plan, o PlanOptions) (err error) {
	if p.To, err = c.last(o.To); err != nil {
		return err
	}
	if err := c.checkPlace(ctx); err != nil {
		return err
	}
	route, err := c.route(ctx)
	if err != nil {
		return err
	}
	p.Step, route.Foreign = route.Step, route.Foreign || o.ForeignWriters
	if err := c.agree(ctx, route); err != nil {
		return err
	}
	if err := c.intact(ctx, route); err != nil {
		return err
	}
	steps, err := c.pendingSteps(ctx, route, p.To)
	if err != nil {
		return err
	}
	found, err := c.driftFrom(ctx, route)
	if err != nil {
		return err
	}
	for _, step := range steps {
		obstacles, err := c.planStep(ctx, p, route, step)
		if err != nil {
			return err
		}
		for _, f := range obstacles {
			if !slices.ContainsFunc(found, func(g design.Finding) bool { return g.Message == f.Message }) {
				found = append(found, f)
			}
		}
	}
	if route.Version == 0 && len(found) == 0 {
		err := c.checkUnused(ctx, p.To)
		if !denied(err) {
			return err
		}
		c.warn(warning(codeNotEmpty, "this role may not read items, so the plan assumes that the new stage's tables are empty",
			"if they hold items, run `baseline` first: `up` refuses otherwise"))
		return nil
	}
	if o.Rehearse && len(found) == 0 {
		if err := c.rehearse(ctx, p, route, steps, o.Limits); err != nil {
			return err
		}
	}
	return append(found, c.rejects.findings()...).Err()
}

// pendingSteps returns the steps up to last, each from where the one before ends.
func (c *call) pendingSteps(ctx context.Context, route ledger.Route, last int) (steps []pending, err error) {
	first, checksum := route.Step+1, route.Design
	var base *design.Design
	if route.Version == 0 {
		step, err := c.firstStep(ctx, last)
		if err != nil {
			return nil, err
		}
		steps, first, base = append(steps, pending{Step: step, kind: KindCreate}), step.Number+1, &step.Design
	} else {
		if route.Open != nil && !route.Open.Back {
			first, checksum = route.Open.Step, route.Open.Base
		}
		if base, err = c.ledger.Design(ctx, checksum); err != nil {
			return nil, err
		}
	}
	later, err := c.chain(base, first, last, route, func(n int) bool { return n <= route.Step })
	return append(steps, later...), err
}

// chain returns the steps from first to last, for a stage that runs under base. A superseded
// step is skipped, unless applied says that the stage has moved its data.
func (r *Runner) chain(base *design.Design, first, last int, route ledger.Route, applied func(int) bool) (steps []pending, _ error) {
	h := r.config.History
	for n := first; n <= last; n++ {
		step := h.Step(n)
		if !applied(n) && h.SupersededBy(n, last) != nil {
			steps = append(steps, pending{Step: step, kind: KindSkipped})
			continue
		}
		m, err := r.newMove(base, &step.Design, step.Reshapes...)
		if err != nil {
			return nil, err
		}
		next := pending{step, m.kind(step, r.foreign(route)), m}
		if mirrors(route.Open) && route.Open.Step == n {
			next.kind = KindMirror
		}
		steps, base = append(steps, next), next.after()
	}
	return steps, nil
}

// after returns the design that stores run under once the step is done.
func (p pending) after() *design.Design {
	switch p.kind {
	case KindContract:
		return p.target
	case KindMirror:
		return codec.Switched(p.released(), p.target)
	default:
		return codec.Cutover(p.released(), p.target)
	}
}

// driftFrom compares the live tables with the step that the stage is at. What a
// later step has is no drift, since its stack may be deployed already.
func (c *call) driftFrom(ctx context.Context, route ledger.Route) (design.Findings, error) {
	if route.Version == 0 {
		return nil, nil
	}
	s, err := c.survey(ctx, c.config.History.Step(route.Step))
	if err != nil {
		return nil, err
	}
	if route.Open != nil && route.Open.Step == route.Step { // A contract's deploy is still to come.
		return s.conflicts(), nil
	}
	// Another stack's table needs its stream only once there is a step to apply.
	s.differences = s.where(func(d schema.Difference) bool { return d.Gap != schema.MissingStream || !d.Table.Existing })
	found, needed := s.drift(), s.needed()
	for _, d := range s.differences {
		later := func(step *design.Step) bool {
			t := step.Design.Table(d.Table.Name)
			return t != nil && (d.Gap == schema.ExtraIndex && t.Index(d.Index) != nil || d.Gap == schema.ExtraExpiry && t.Expiry != "")
		}
		if slices.Contains(needed, d) || slices.ContainsFunc(c.config.History[route.Step:], later) {
			continue
		}
		f := design.Finding{Code: codeDrift, Message: fmt.Sprintf("table %s has what its design lacks, so a deploy may fail until you %s", d.Name, d.Text), Fix: "declare it; or, once you know that nothing relies on it, " + d.Text}
		if f.Warning = s.foreign(d); f.Warning {
			f.Message = fmt.Sprintf("table %s has what its design lacks: unless something else needs it, its owner can %s", d.Name, d.Text)
			c.warn(f)
		} else {
			found = append(found, f)
		}
	}
	return found, nil
}

// planStep adds a step to the plan, and returns what would refuse it.
func (c *call) planStep(ctx context.Context, p *Plan, route ledger.Route, step pending) (design.Findings, error) {
	s, err := c.survey(ctx, step.Step)
	if err != nil {
		return nil, err
	}
	planned := PlannedStep{Number: step.Number, Name: step.Name, Kind: step.kind, Changes: append([]string{}, step.Changes...)}
	planned.Deploy = slices.DeleteFunc(texts(s.where(func(d schema.Difference) bool { return d.Gap != schema.Conflict && s.needs(d) })), func(text string) bool {
		return slices.ContainsFunc(p.Steps, func(earlier PlannedStep) bool { return slices.Contains(earlier.Deploy, text) })
	})
	found := s.conflicts()
	if step.move != nil {
		fills, err := step.newKeyFills()
		if err != nil {
			return nil, err
		}
		planned.NeedsRelease, planned.SettleSeconds = len(fills) > 0, c.settleSeconds(step)
		found = append(found, step.obstacles(step.Step, step.kind)...)
		found = append(found, c.unmirrored(route, step.Step, step.move)...)
		found = append(found, c.duplicates(route, step.Step, step.move)...)
		c.adviseFreeze(step)
		if step.Contract && step.Number == route.Step+1 {
			err := c.checkLastUnmirrored(ctx, route)
			refused, ok := errors.AsType[design.Findings](err)
			if found = append(found, refused...); err != nil && !ok {
				return nil, err
			}
		}
		if planned.TakenBack, err = c.takenBack(ctx, route, step.Step); err != nil {
			return nil, err
		}
		if planned.Deletes, err = c.deletes(step); err != nil {
			return nil, err
		}
		planned.Transactions = transactionLimits(step)
		if err := c.advise(ctx, step); err != nil {
			return nil, err
		}
	}
	p.Steps = append(p.Steps, planned)
	return found, nil
}

func (r *Runner) settleSeconds(step pending) float64 {
	settle := r.waits.Settle().Seconds()
	if step.Contract {
		return 2 * settle
	}
	var seconds float64
	if step.newcomers() {
		seconds += (r.waits.RouteLease + r.waits.Margin).Seconds()
	}
	if len(step.reopened) > 0 {
		seconds += 2 * settle
	}
	if step.touchesItems() {
		seconds += settle
	}
	return seconds
}
