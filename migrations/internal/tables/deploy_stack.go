package tables

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/deploy"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// This file updates a stage's stack, for `up --deploy`.

// deployment asks for the survey's step, with the capacity that the tables have now
// wherever the stage's settings could ask for less: a template that changes autoscaled
// units sets them, and one that lowers warm throughput fails.
func (c *Tables) deployment(s *survey) call.Deployment {
	live := deploy.Live{}
	for t, table := range s.owned() {
		for _, x := range append([]design.Index{{}}, t.Indexes...) {
			has, _ := table.Provision(x.Name)
			set := c.Stage.Capacity.Provision(t, x.Name, design.Demand{})
			resource := design.Resource{Table: t.Name, Index: x.Name}.String()
			var keep deploy.LiveCapacity
			if set.Mode == design.Autoscaled {
				keep.Units, keep.Asked = has.Units, s.stack.units[resource].Asked
			}
			if set.Warm != (design.Throughput{}) {
				keep.Warm = has.Warm
			}
			if keep != (deploy.LiveCapacity{}) {
				live[resource] = keep
			}
		}
	}
	d := call.Deployment{Stage: c.Stage.Name, Step: s.step.Number, Import: len(s.orphans) > 0}
	if len(live) > 0 {
		text, _ := json.Marshal(live) // It holds only numbers.
		d.Live = string(text)
	}
	return d
}

// Redeploy performs [protocol.Redeploy].
func (c *Tables) Redeploy(ctx context.Context, a protocol.Redeploy, route ledger.Route) error {
	step, kind := a.Step.Step, a.Step.Kind
	if a.OnlyToImport {
		if k, err := c.awaitStack(ctx); err != nil || !k.known || k.step > 0 {
			return err
		}
	}
	t, err := c.inspect(ctx, step)
	if err != nil {
		return err
	}
	// A deploy waits for every index, which can take hours, and nothing would follow the mirror meanwhile.
	if route.Open.Followable() && t.busy(true) != "" {
		return nil
	}
	// Stores no longer use a table that is missing here, or [Tables.Intact] would have refused.
	if lost := t.ours().lost(&step.Design); len(lost) > 0 {
		c.Warn(protocol.Warning(call.CodeDrift, fmt.Sprintf("step %s was not deployed again, since %s", step.ID(), lost[0].Message),
			"apply the contract step that takes the table out of the stack; changes of capacity, options and policies arrive with its deploy"))
		return nil
	}
	c.Progress.Step(step.Number, step.Name, kind)
	c.Progress.Wait(protocol.Deploying, "", 0)
	if err = t.conflicts().Err(); err == nil {
		err = c.deployStack(ctx, t)
	}
	if err == nil && kind == protocol.Redeployed {
		c.Progress.Reach(protocol.Done)
	}
	return err
}

// deployStack deploys even a step that changes no table, so that the stack's
// guard moves with the stage.
func (c *Tables) deployStack(ctx context.Context, t *survey) error {
	step := t.step
	ahead, err := c.deployedBeyond(ctx, t)
	switch {
	case err != nil:
		return err
	case ahead != "" && len(t.ours().needed()) == 0:
		if t.route.Step == step.Number && t.route.Open == nil {
			c.Warn(protocol.Warning("stack-ahead", fmt.Sprintf("step %s was not deployed again, since that could remove %s", step.ID(), ahead),
				"changes of capacity, options and policies arrive with the deploy of that later step"))
		}
		return c.noteExpiry(ctx, t)
	case ahead != "":
		return c.awaitDeploy(t, fmt.Sprintf("step %s is not deployed, and `up --deploy` leaves that to you, since it could remove %s", step.ID(), ahead))
	case c.deployed != step.Number:
		if err := c.runDeploy(ctx, step); err != nil {
			return err
		}
	}
	// A description can lag behind the update, and so can a shared policy.
	for deadline := time.Now().Add(4 * c.Waits.Margin); ; {
		route := t.route
		if t, err = c.awaitTables(ctx, step, false); err != nil {
			return err
		}
		t.route = route
		found := t.ours().drift()
		if len(found) == 0 {
			return c.noteExpiry(ctx, t)
		}
		if time.Now().After(deadline) {
			return found
		}
		if err := c.Sleep(ctx, c.pollEvery()); err != nil {
			return err
		}
	}
}

// ours returns the survey without what no deploy can change.
func (s *survey) ours() *survey {
	own := *s
	own.differences = s.where(func(d schema.Difference) bool { return !s.foreign(d) })
	return &own
}

// runDeploy deploys a step once DynamoDB would accept its changes, and checks that the
// stack has reached it.
func (c *Tables) runDeploy(ctx context.Context, step *design.Step) error {
	for {
		s, err := c.awaitTables(ctx, step, true)
		if err != nil {
			return err
		}
		reason, left, err := c.cooldown(ctx, s)
		if err != nil {
			return err
		}
		if reason == "" {
			break
		}
		c.Progress.Wait(protocol.Deploying, reason, left)
		if err := c.Sleep(ctx, c.pollEvery()); err != nil {
			return err
		}
	}
	// Capacity and the stack may have changed during those waits.
	s, err := c.inspect(ctx, step)
	if err != nil {
		return err
	}
	if ahead, err := c.deployedBeyond(ctx, s); err != nil {
		return err
	} else if ahead != "" {
		return protocol.Refusal("stage-ahead", fmt.Sprintf("a deploy of step %s could remove %s", step.ID(), ahead),
			"run the command for the step that the stack is at, with --to, from a commit that has it")
	}
	if err := c.callDeploy(ctx, c.deployment(s)); err != nil {
		return err
	}
	k, err := c.awaitStack(ctx)
	if err != nil {
		return err
	}
	if k.status != "" && k.step != step.Number {
		return protocol.Refusal(call.CodeDrift, fmt.Sprintf("the deploy of step %s ended, and stack %s is %s at step %d", step.ID(), k.name, k.status, k.step),
			"mend the cause that the stack's events give, and run this command again")
	}
	if c.deployed = step.Number; k.status != "" && s.stack.known && len(s.orphans) > 0 {
		c.Warn(protocol.Warning("table-imported", fmt.Sprintf("stack %s has imported %s, and an import changes no setting", k.name, strings.Join(s.orphans, " and ")),
			"run CloudFormation's drift detection on the stack, and turn on what a table lacks, such as point-in-time recovery"))
	}
	return nil
}

// callDeploy lets a deploy outlast the call's time limit, but not an interrupt.
func (c *Tables) callDeploy(ctx context.Context, d call.Deployment) error {
	c.Progress.Wait(protocol.Deploying, "CloudFormation is updating the stack", 0)
	deploying, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	go func() {
		select {
		case <-c.Caller.Done():
			cancel(call.ErrOutOfTime)
		case <-deploying.Done():
		}
	}()
	err := c.RunDeploy(deploying, d)
	if err != nil && deploying.Err() != nil {
		return context.Cause(deploying)
	}
	return err
}

// deployedBeyond names what the stack has of a step after the survey's, or returns "".
func (c *Tables) deployedBeyond(ctx context.Context, at *survey) (string, error) {
	step := at.step
	if at.stack.step > step.Number {
		return fmt.Sprintf("what step %d put in stack %s", at.stack.step, at.stack.name), nil
	}
	if at.stack.status != "" {
		return "", nil
	}
	known := map[design.Resource]bool{}
	for _, s := range c.History {
		for i := range s.Design.Tables {
			t := &s.Design.Tables[i]
			for _, x := range append([]design.Index{{}}, t.Indexes...) {
				resource := design.Resource{Table: t.Name, Index: x.Name}
				isNew := !known[resource] && s.Number > step.Number && !t.Existing
				if known[resource] = true; !isNew {
					continue
				}
				live, err := c.Describe(ctx, c.Stage.TableName(t))
				if err != nil {
					return "", err
				}
				if live.Has(x.Name) {
					return resource.String() + ", which is a later step's", nil
				}
			}
		}
	}
	return "", nil
}
