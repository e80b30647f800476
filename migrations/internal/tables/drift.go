package tables

import (
	"context"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// DriftFrom compares the live tables with the step that the stage is at. What a
// later step has is no drift, since its stack may be deployed already.
func (c *Tables) DriftFrom(ctx context.Context, route ledger.Route) (design.Findings, error) {
	if route.Version == 0 {
		return nil, nil
	}
	s, err := c.survey(ctx, c.History.Step(route.Step))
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
		if slices.Contains(needed, d) || slices.ContainsFunc(c.History[route.Step:], later) {
			continue
		}
		f := design.Finding{Code: call.CodeDrift, Message: fmt.Sprintf("table %s has what its design lacks, so a deploy may fail until you %s", d.Name, d.Text), Fix: "declare it; or, once you know that nothing relies on it, " + d.Text}
		if f.Warning = s.foreign(d); f.Warning {
			f.Message = fmt.Sprintf("table %s has what its design lacks: unless something else needs it, its owner can %s", d.Name, d.Text)
			c.Warn(f)
		} else {
			found = append(found, f)
		}
	}
	return found, nil
}

// LostIndexes returns a finding for each index of a step that is gone or has other keys, since
// its queries fail. Other drift leaves stores working, and is for [Tables.Plan] to report.
func (c *Tables) LostIndexes(ctx context.Context, step *design.Step) (design.Findings, error) {
	s := &survey{step: step, before: &design.Design{}}
	for _, table := range slices.Compact(slices.Sorted(slices.Values(Read(&step.Design)))) {
		t := step.Design.Table(table)
		if live, err := schema.Describe(ctx, c.Client, c.Stage.TableName(t)); err == nil {
			s.differences = append(s.differences, live.Compare(t)...)
		} else if !call.Denied(err) {
			return nil, err
		}
	}
	s.differences = s.where(func(d schema.Difference) bool { return d.Gap == schema.MissingIndex || d.Gap == schema.Conflict })
	return s.drift(), nil
}

// Gaps says in words what the live tables need for a step, and returns what no deploy can mend.
func (c *Tables) Gaps(ctx context.Context, step *design.Step) ([]string, design.Findings, error) {
	s, err := c.survey(ctx, step)
	if err != nil {
		return nil, nil, err
	}
	return texts(s.where(func(d schema.Difference) bool { return d.Gap != schema.Conflict && s.needs(d) })), s.conflicts(), nil
}

// Survey performs [protocol.Survey].
func (c *Tables) Survey(ctx context.Context, step *design.Step) error {
	_, err := c.survey(ctx, step)
	return err
}

// CheckStep performs [protocol.CheckTables].
func (c *Tables) CheckStep(ctx context.Context, step protocol.Step) error {
	s, err := c.survey(ctx, step.Step)
	if err != nil {
		return err
	}
	return append(s.lost(step.Base), s.conflicts()...).Err()
}

// CheckDeployable performs [protocol.CheckDeployable].
func (c *Tables) CheckDeployable(ctx context.Context, step *design.Step) error {
	_, err := c.admit(ctx, step)
	return err
}
