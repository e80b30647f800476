package migrations

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/schema"
)

func (r *Runner) canDeploy(o UpOptions) bool {
	return o.Deploy && r.config.Deploy != nil && !r.config.Stage.Local()
}

// deployCommand is for a message that has no survey at hand. It names `up --deploy` if a
// command without the live capacity could lower that.
func (r *Runner) deployCommand(step *design.Step) string {
	c := r.config.Stage.Capacity
	if r.config.DeployCommand == nil || c.Mode == design.Autoscaled || c.Warm != (design.Throughput{}) || len(c.Overrides) > 0 {
		return "`up --deploy`"
	}
	return "`" + r.config.DeployCommand(Deployment{Stage: r.config.Stage.Name, Step: step.Number}) + "`"
}

func (r *Runner) awaitDeploy(s *survey, reason string) error {
	next := "run `up --deploy`"
	if r.config.DeployCommand != nil {
		next = "run `" + r.config.DeployCommand(r.deployment(s)) + "` and then this command again, or `up --deploy`"
	}
	return &WaitingError{For: AwaitDeploy, Step: s.step.Number, Reason: reason, Next: next}
}

// admit inspects a step, and returns an error unless it is deployed or this call can
// deploy it.
func (c *call) admit(ctx context.Context, step *design.Step, o UpOptions) (*survey, error) {
	s, err := c.inspect(ctx, step)
	if err != nil {
		return nil, err
	}
	err = c.deployable(s, o)
	if waiting, ok := errors.AsType[*WaitingError](err); ok && waiting.For == AwaitDeploy {
		reason, _, err := c.cooldown(ctx, s)
		if err != nil {
			return nil, err
		}
		if reason != "" {
			waiting.Next = "wait, since " + reason + "; then " + waiting.Next
		}
	}
	if err == nil && s.stack.known && s.stack.status == "" && !c.canDeploy(o) {
		c.warn(warning(codeOrphan, "the stage has its tables, and there is no stack "+s.stack.name, "unless a stack of another name holds them, run `up --deploy`, which imports them"))
	}
	return s, err
}

// deployable returns nil if the tables are at the survey's step, or this call can
// bring them there.
func (r *Runner) deployable(s *survey, o UpOptions) error {
	if err := s.conflicts().Err(); err != nil {
		return err
	}
	needed := s.needed()
	if theirs := slices.DeleteFunc(slices.Clone(needed), func(d schema.Difference) bool { return !s.foreign(d) }); len(theirs) > 0 {
		return &WaitingError{
			For: AwaitOwner, Step: s.step.Number, Reason: fmt.Sprintf("step %s needs a change to a table that only its owner can make", s.step.ID()),
			Next: "have its owner " + strings.Join(texts(theirs), "; and ") + "; then run this command again",
		}
	}
	why := s.undeployed()
	if len(needed) > 0 {
		why = "to do: " + strings.Join(texts(needed), "; ")
	}
	if why == "" || s.local || r.canDeploy(o) {
		return nil
	}
	return r.awaitDeploy(s, fmt.Sprintf("step %s is not deployed (%s)", s.step.ID(), why))
}

// awaitGrants stops before an entity moves into a table that exists already. No
// table shows whether that step is deployed, and until it is, stores that are told
// to write both sides are denied the new one.
func (r *Runner) awaitGrants(step *design.Step, m *move, o UpOptions) error {
	if r.config.Stage.Local() || r.canDeploy(o) || o.Released {
		return nil
	}
	for _, id := range codec.Moved(m.base, m.target) {
		from, to := m.base.Entity(id).Layout.Table, m.target.Entity(id).Layout.Table
		if t := m.base.Table(to); t != nil && to != from {
			return &WaitingError{
				For: AwaitDeploy, Step: step.Number,
				Reason: fmt.Sprintf("step %s moves %s into table %s, which its writers may not be granted until the step is deployed", step.ID(), id, r.config.Stage.TableName(t)),
				Next:   "run " + r.deployCommand(step) + ", deploy the stacks that hold grants of their own, and run `up --released`",
			}
		}
	}
	return nil
}

// deploy brings the tables to a step, and waits until they take writes.
func (s *session) deploy(ctx context.Context, step *design.Step, o UpOptions) error {
	s.progress.wait(PhaseDeploy, "", 0)
	t, err := s.admit(ctx, step, o)
	switch {
	case err != nil:
	case t.local:
		err = s.deployLocally(ctx, t)
	case s.canDeploy(o):
		err = s.deployStack(ctx, t)
	default:
		err = s.noteExpiry(ctx, t)
	}
	if err != nil {
		return err
	}
	return s.keepSettings(ctx, step, settingsBeforeCopy())
}

func (c *call) deployLocally(ctx context.Context, s *survey) error {
	for _, d := range s.needed() {
		if _, err := c.awaitTables(ctx, s.step, d.Gap != schema.MissingTable); err != nil {
			return err
		}
		if err := schema.Apply(ctx, c.client, d); err != nil {
			return err
		}
	}
	s, err := c.survey(ctx, s.step)
	if err != nil {
		return err
	}
	return c.closeGaps(ctx, s, schema.MissingExpiry)
}

// closeGaps applies, on the local stage, what a table does not get as it is created.
func (c *call) closeGaps(ctx context.Context, s *survey, gap schema.Gap) error {
	var err error
	s.differences = slices.DeleteFunc(s.differences, func(d schema.Difference) bool {
		if d.Gap != gap || d.Manual {
			return false
		}
		err = errors.Join(err, schema.Apply(ctx, c.client, d))
		return true
	})
	return err
}

func (r *Runner) pollEvery() time.Duration { return min(r.waits.Margin, 5*time.Second) }

// awaitTables returns a survey in which DynamoDB is not [survey.busy].
func (c *call) awaitTables(ctx context.Context, step *design.Step, indexes bool) (*survey, error) {
	for {
		s, err := c.survey(ctx, step)
		if err != nil || s.busy(indexes) == "" {
			return s, err
		}
		phase := PhaseIndex
		if s.busy(false) != "" {
			phase = PhaseDeploy
		}
		c.progress.wait(phase, s.busy(indexes), 0)
		if err := c.sleep(ctx, c.pollEvery()); err != nil {
			return nil, err
		}
	}
}

// awaitIndexes waits until every index of a deployed step can be read. Every cutover
// comes through here, so it also compares the settings of the tables again.
func (s *session) awaitIndexes(ctx context.Context, step *design.Step) error {
	t, err := s.awaitTables(ctx, step, true)
	if err == nil && t.local {
		// An earlier release gave the target of a move its stream only at this point.
		err = s.closeGaps(ctx, t, schema.MissingStream)
	}
	if err == nil {
		err = t.drift().Err()
	}
	if open := s.route.Open; err != nil || open == nil || open.Phase != ledger.Ready {
		return err
	}
	return s.keepSettings(ctx, step, schema.Settings())
}
