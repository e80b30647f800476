package migrations

import (
	"cmp"
	"context"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/rehearsal"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// rehearse gives each planned step that touches items its rehearsal.
func (c planner) rehearse(ctx context.Context, p *Plan, route ledger.Route, steps []protocol.Step, limits Limits) error {
	for i, step := range steps {
		// Once a data step has changed some records, a rehearsal would change them again.
		if step.Scope != nil && step.Data != nil && (route.Open == nil || route.Open.Step != step.Number || route.Open.Phase == ledger.Deploy || route.Open.Phase == ledger.List) {
			var err error
			if p.Steps[i].Rehearsal, err = c.rehearseData(ctx, route, step, limits); err != nil {
				return err
			}
		}
	}
	steps = slices.DeleteFunc(slices.Clone(steps), func(s protocol.Step) bool { return s.Scope == nil || s.Data != nil })
	if len(steps) == 0 {
		return nil
	}
	r := new(rehearsal.Rehearsal)
	var designs []*design.Design
	for _, step := range steps {
		rehearsed, err := c.rehearsed(step)
		if err != nil {
			return err
		}
		rehearsed.Begun = route.Open != nil && route.Open.WroteBoth && step.Number == steps[0].Number
		r.Steps, designs = append(r.Steps, rehearsed), append(designs, step.Base, step.Target)
	}
	r.Job = job.Reading(nil, c.TableNames(designs...), "", c.Worker())
	var names []string
	for _, t := range r.Tables() {
		names = append(names, r.Job.Physical(t))
	}
	if err := c.Scanning(ctx, protocol.Rehearsing, names, r.Job.Counts); err != nil {
		return err
	}
	if err := r.Run(ctx); err != nil {
		return err
	}
	for i, step := range r.Steps {
		if len(step.Reads()) == 0 {
			continue
		}
		at := slices.IndexFunc(p.Steps, func(s PlannedStep) bool { return s.Number == step.Number })
		var err error
		if p.Steps[at].Rehearsal, err = c.predict(ctx, steps[i].Scope.Codec.Design, step.Count, step.Reads(), limits); err != nil {
			return err
		}
	}
	return nil
}

func (c planner) rehearsed(step protocol.Step) (s *rehearsal.Step, err error) {
	s = &rehearsal.Step{Number: step.Number, Scope: step.Scope, Mirror: step.Kind == protocol.Mirror}
	if s.Before, err = codec.Compile(step.Start()); err != nil || !step.Contract {
		return s, err
	}
	if s.Scope, err = scope.Contracting(step.Base, step.Target, c.Transforms); err != nil {
		return nil, err
	}
	for _, t := range step.Retained() {
		if !t.Existing {
			s.Retained = append(s.Retained, t.Name)
		}
	}
	s.Cleanup, err = scope.AfterContract(step.Base, step.Target)
	return s, err
}

// predict prices a step's count. Its writes take as long as they do on the table
// or index that needs longest, and its scans follow one another.
func (c planner) predict(ctx context.Context, tables *design.Design, n rehearsal.Count, reads map[design.Resource]float64, limits Limits) (*Rehearsal, error) {
	r := &Rehearsal{Records: n.Records, Written: n.Written, Deleted: n.Deleted, Rejects: n.Rejects, Collisions: n.Collisions}
	var reading, writing float64
	for resource, units := range reads {
		rate, err := c.Rate(ctx, tables.Table(resource.Table), resource.Index)
		if err != nil {
			return nil, err
		}
		r.Capacity.ReadUnits += units
		reading += units / min(rate.Read, cmp.Or(limits.MaxRCU, rate.Read))
	}
	for resource, units := range n.Writes {
		rate, err := c.Rate(ctx, tables.Table(resource.Table), resource.Index)
		if err != nil {
			return nil, err
		}
		r.Capacity.WriteUnits += units
		writing = max(writing, units/rate.Write)
	}
	if limits.MaxWCU > 0 {
		writing = max(writing, r.Capacity.WriteUnits/limits.MaxWCU)
	}
	prices := c.Stage.Prices.WithDefaults()
	r.Seconds = reading + writing
	r.Dollars = (r.Capacity.ReadUnits*prices.MillionReads + r.Capacity.WriteUnits*prices.MillionWrites) / 1e6
	return r, nil
}
