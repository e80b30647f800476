package tables

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// HowToDeploy is for a message that has no survey at hand. It names `up --deploy` if a
// command without the live capacity could lower that.
func (c *Tables) HowToDeploy(step *design.Step) string {
	set := c.Stage.Capacity
	if c.DescribeDeploy == nil || c.usesCDK() && (set.Mode == design.Autoscaled || set.Warm != (design.Throughput{}) || len(set.Overrides) > 0) {
		return "`up --deploy`"
	}
	return "`" + c.DescribeDeploy(call.Deployment{Stage: c.Stage.Name, Step: step.Number}) + "`"
}

// usesCDK reports whether the CDK deploys the stage. Only then can a command deploy it itself.
func (c *Tables) usesCDK() bool { return c.Stage.Deploy.Tool == "" }

func (c *Tables) awaitDeploy(s *survey, reason string) error {
	next := "run `up --deploy`"
	if c.DescribeDeploy != nil {
		if next = "run `" + c.DescribeDeploy(c.deployment(s)) + "` and then this command again"; c.usesCDK() {
			next += ", or `up --deploy`"
		}
	}
	return &protocol.WaitingError{For: protocol.ForDeploy, Step: s.step.Number, Reason: reason, Next: next}
}

// admit inspects a step, and returns an error unless it is deployed or this call can
// deploy it.
func (c *Tables) admit(ctx context.Context, step *design.Step) (*survey, error) {
	s, err := c.inspect(ctx, step)
	if err != nil {
		return nil, err
	}
	err = c.deployable(s)
	if waiting, ok := errors.AsType[*protocol.WaitingError](err); ok && waiting.For == protocol.ForDeploy {
		reason, _, err := c.cooldown(ctx, s)
		if err != nil {
			return nil, err
		}
		if reason != "" {
			waiting.Next = "wait, since " + reason + "; then " + waiting.Next
		}
	}
	if err == nil && s.stack.known && s.stack.status == "" && !c.MayDeploy && c.usesCDK() {
		c.Warn(protocol.Warning(codeOrphan, "the stage has its tables, and there is no stack "+s.stack.name, "unless a stack of another name holds them, run `up --deploy`, which imports them"+orTerraform))
	}
	return s, err
}

// deployable returns nil if the tables are at the survey's step, or this call can
// bring them there.
func (c *Tables) deployable(s *survey) error {
	if err := s.conflicts().Err(); err != nil {
		return err
	}
	needed := s.needed()
	if theirs := slices.DeleteFunc(slices.Clone(needed), func(d schema.Difference) bool { return !s.foreign(d) }); len(theirs) > 0 {
		return &protocol.WaitingError{
			For: protocol.ForOwner, Step: s.step.Number, Reason: fmt.Sprintf("step %s needs a change to a table that only its owner can make", s.step.ID()),
			Next: "have its owner " + strings.Join(texts(theirs), "; and ") + "; then run this command again",
		}
	}
	why := s.undeployed()
	if len(needed) > 0 {
		why = "to do: " + strings.Join(texts(needed), "; ")
	}
	if why == "" || s.local || c.MayDeploy {
		return nil
	}
	return c.awaitDeploy(s, fmt.Sprintf("step %s is not deployed (%s)", s.step.ID(), why))
}

// Deploy brings the tables to a step, and waits until they take writes.
func (c *Tables) Deploy(ctx context.Context, step *design.Step) error {
	c.Progress.Wait(protocol.Deploying, "", 0)
	t, err := c.admit(ctx, step)
	switch {
	case err != nil:
		return err
	case t.local:
		return c.deployLocally(ctx, t)
	case c.MayDeploy:
		return c.deployStack(ctx, t)
	}
	return c.noteExpiry(ctx, t)
}

func (c *Tables) deployLocally(ctx context.Context, s *survey) error {
	for _, d := range s.needed() {
		if _, err := c.awaitTables(ctx, s.step, d.Gap != schema.MissingTable); err != nil {
			return err
		}
		if err := schema.Apply(ctx, c.Client, d); err != nil {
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
func (c *Tables) closeGaps(ctx context.Context, s *survey, gap schema.Gap) error {
	var err error
	s.differences = slices.DeleteFunc(s.differences, func(d schema.Difference) bool {
		if d.Gap != gap || d.Manual {
			return false
		}
		err = errors.Join(err, schema.Apply(ctx, c.Client, d))
		return true
	})
	return err
}

func (c *Tables) pollEvery() time.Duration { return min(c.Waits.Margin, 5*time.Second) }

// awaitTables returns a survey in which DynamoDB is not [survey.busy].
func (c *Tables) awaitTables(ctx context.Context, step *design.Step, indexes bool) (*survey, error) {
	for wait := c.pollEvery() / 8; ; wait = min(2*wait, c.pollEvery()) {
		s, err := c.survey(ctx, step)
		if err != nil || s.busy(indexes) == "" {
			return s, err
		}
		phase := protocol.Indexing
		if s.busy(false) != "" {
			phase = protocol.Deploying
		}
		c.Progress.Wait(phase, s.busy(indexes), 0)
		if err := c.Sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

// AwaitIndexes waits until every index of a deployed step can be read.
func (c *Tables) AwaitIndexes(ctx context.Context, step *design.Step) error {
	t, err := c.awaitTables(ctx, step, true)
	if err == nil && t.local {
		// An earlier release gave the target of a move its stream only at this point.
		err = c.closeGaps(ctx, t, schema.MissingStream)
	}
	if err != nil {
		return err
	}
	return t.drift().Err()
}
