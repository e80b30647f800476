package tables

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/smithy-go"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/deploy"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// Tables alone do not show that a deploy worked: when CloudFormation rolls one back, it
// keeps the new tables, which are protected, and may keep a new index. This file compares
// the live tables with what the stack says that it holds.

const (
	codeOrphan = "stack-orphan"

	orTerraform = "; if Terraform makes the tables, say so in the stage's Deploy"
)

// stack is what CloudFormation says of a stage's stack.
type stack struct {
	name string
	// known is false if the stack could not be read. status is empty if there is no stack.
	known  bool
	status types.StackStatus
	// step is that of the last deploy that succeeded, or 0, and tables the physical
	// names of what that deploy held.
	step   int
	tables []string
	// units is what that deploy's template asked of autoscaled tables and GSIs.
	units deploy.Live
}

// failed reports whether the stack exists, and no deploy of it has succeeded.
func (k stack) failed() bool { return k.status != "" && k.step == 0 }

// awaitStack returns the stack once CloudFormation is not working on it.
func (c *Tables) awaitStack(ctx context.Context) (stack, error) {
	for {
		k := c.readStack(ctx)
		// A stack stays in review for good if its first change set failed.
		if !strings.HasSuffix(string(k.status), "_IN_PROGRESS") || k.status == types.StackStatusReviewInProgress {
			return k, nil
		}
		c.Progress.Wait(protocol.Deploying, fmt.Sprintf("stack %s is %s", k.name, k.status), 0)
		if err := c.Sleep(ctx, c.pollEvery()); err != nil {
			return k, err
		}
	}
}

// readStack only warns if it cannot read the stack, since an endpoint may have no
// CloudFormation, and a role may get its permission from the very deploy that is to come.
func (c *Tables) readStack(ctx context.Context) stack {
	k := stack{name: deploy.StackName(c.History.Head().Design.Model, c.Stage.Name)}
	if c.Stage.Deploy.Tool == design.Terraform {
		return k
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	out, err := cloudformation.NewFromConfig(c.AWS).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &k.name})
	refused, answered := errors.AsType[smithy.APIError](err)
	if answered && refused.ErrorCode() == "ValidationError" && strings.Contains(refused.ErrorMessage(), "does not exist") {
		k.known = true
		return k
	}
	var cause string
	switch {
	case answered:
		cause = refused.ErrorCode()
	case err != nil || len(out.Stacks) == 0:
		cause = "no answer"
	case out.Stacks[0].StackStatus == types.StackStatusCreateComplete && len(out.Stacks[0].Outputs) == 0: // moto, after a change set
		cause = "no outputs"
	}
	if cause != "" {
		c.Warn(protocol.Warning("stack-unread", fmt.Sprintf("stack %s could not be read (%s), so only the tables show whether a deploy worked", k.name, cause),
			"on AWS, allow cloudformation:DescribeStacks on it, as constructs.Migrate does"+orTerraform))
		return k
	}
	k.known, k.status = true, out.Stacks[0].StackStatus
	for _, output := range out.Stacks[0].Outputs {
		switch guard, ours := strings.CutPrefix(aws.ToString(output.OutputKey), deploy.GuardOutput); {
		case ours && guard == deploy.StepParameter:
			k.step, _ = strconv.Atoi(aws.ToString(output.OutputValue)) // The template allows only a number.
		case ours:
			k.tables = append(k.tables, aws.ToString(output.OutputValue))
		case strings.HasPrefix(guard, deploy.UnitsOutput):
			_ = json.Unmarshal([]byte(aws.ToString(output.OutputValue)), &k.units) // The app may have an output of its own by such a name.
		}
	}
	return k
}

// inspect surveys a step's tables together with the stack, once neither is busy. It
// refuses what a deploy would fail on.
func (c *Tables) inspect(ctx context.Context, step *design.Step) (*survey, error) {
	if c.Stage.Local() {
		return c.awaitTables(ctx, step, false)
	}
	k, err := c.awaitStack(ctx)
	if err != nil {
		return nil, err
	}
	s, err := c.awaitTables(ctx, step, false)
	if err != nil {
		return nil, err
	}
	route, err := c.Route(ctx)
	if s.stack, s.route = k, route; err != nil || k.step > step.Number || len(s.conflicts()) > 0 {
		return s, err
	}
	ledgerTable, err := c.Describe(ctx, c.Ledger.Table)
	if err != nil {
		return nil, err
	}
	if ledgerTable.Exists() && !slices.Contains(k.tables, ledgerTable.Name) && (k.known || route.Version == 0) {
		s.orphans = append(s.orphans, ledgerTable.Name)
	}
	for t, live := range s.owned() {
		if slices.Contains(k.tables, live.Name) {
			err = c.checkLeftIndexes(s, route, t, live)
		} else {
			err = c.checkOrphan(ctx, s, route, t, live)
		}
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// checkOrphan notes a table that the stack does not hold for import, if it is what the
// deploy would have made. An import compares nothing, and takes a stranger's table too.
func (c *Tables) checkOrphan(ctx context.Context, s *survey, route ledger.Route, t *design.Table, live *schema.Live) error {
	unlike, inUse := texts(live.Compare(t)), c.inUse(route, live.Name)
	if inUse && len(unlike) > 0 && s.stack.step > 0 {
		return protocol.Refusal(codeOrphan,
			fmt.Sprintf("step %s brings table %s into stack %s, and an import needs it as the step has it: you would have to %s",
				s.step.ID(), live.Name, s.stack.name, strings.Join(unlike, ", and ")),
			"do that once you know that nothing relies on what it removes; or freeze the step again with the table declared as it is, and change it in a later step")
	}
	if !s.stack.known && (inUse || len(unlike) > 0) || inUse && len(unlike) > 0 {
		return nil
	}
	outside := fmt.Sprintf("table %s exists outside stack %s, where a deploy that was rolled back may have left it", live.Name, s.stack.name)
	if !inUse {
		used, err := c.HoldsItems(ctx, live.Name)
		switch {
		case err != nil:
			return err
		case used && !s.stack.known:
			return nil
		case used && (route.Version > 0 || len(unlike) > 0): // With no route, `baseline` is adopting them.
			return protocol.Refusal(codeOrphan, outside+", and it holds items that this stage did not write",
				"find out whose they are; to leave them alone, give table "+t.Name+" another name in the stage's Tables")
		case len(unlike) > 0:
			return protocol.Refusal(codeOrphan, fmt.Sprintf("%s; it is empty, and to be as step %s has it you would have to %s", outside, s.step.ID(), strings.Join(unlike, ", and ")),
				"do that, or, if nothing else uses the table, turn off its deletion protection and delete it; then run this command again")
		}
	}
	s.orphans = append(s.orphans, live.Name)
	return nil
}

// checkLeftIndexes refuses a GSI that the step adds, and that exists although the stack is
// at an earlier step. CloudFormation cannot import an index, and would fail to create it.
func (c *Tables) checkLeftIndexes(s *survey, route ledger.Route, t *design.Table, live *schema.Live) error {
	was := s.before.Table(t.Name)
	if was == nil || s.stack.step >= s.step.Number || route.Step >= s.step.Number || route.Open != nil && route.Open.Prepared && route.Open.Phase != ledger.Deploy {
		return nil
	}
	for _, x := range t.Indexes {
		if was.Index(x.Name) == nil && live.Has(x.Name) {
			return protocol.Refusal(codeOrphan,
				fmt.Sprintf("table %s has the GSI %s of step %s, and stack %s is at step %d: a deploy that was rolled back left it, or someone made it by hand",
					live.Name, x.Name, s.step.ID(), s.stack.name, s.stack.step),
				"delete that GSI, which no store reads yet, and run this command again")
		}
	}
	return nil
}

// inUse reports whether the stage has ever put items in a table, by its physical name.
func (c *Tables) inUse(route ledger.Route, name string) bool {
	for _, step := range c.History {
		begun := route.Open != nil && route.Open.Step == step.Number && route.Open.Prepared
		for i := range step.Design.Tables {
			t := &step.Design.Tables[i]
			if c.Stage.TableName(t) == name && (step.Number <= route.Step || begun || slices.Contains(route.Filled, t.Name)) {
				return true
			}
		}
	}
	return false
}

// undeployed says why the stack shows that the survey's step is not deployed, whatever
// the tables look like, or returns "".
func (s *survey) undeployed() string {
	switch k := s.stack; {
	case k.failed():
		return fmt.Sprintf("stack %s is %s", k.name, k.status)
	case k.status != "" && len(s.orphans) > 0:
		return fmt.Sprintf("stack %s is %s at step %d, and does not hold %s", k.name, k.status, k.step, strings.Join(s.orphans, " or "))
	}
	return ""
}
