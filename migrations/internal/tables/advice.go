package tables

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Advise warns of what a step does to those around the tables.
func (c *Tables) Advise(ctx context.Context, step protocol.Step) error {
	written := step.Scope.Tables(func(f *codec.Form) bool {
		return step.Scope.Writes() && (step.Scope.NewSide(f) || step.Scope.Rewritten(f))
	})
	if step.Contract {
		cleanup, err := scope.AfterContract(step.Base, step.Target)
		if err != nil {
			return err
		}
		written = cleanup.Tables()
	}
	for _, t := range written {
		err := c.warnConsumers(ctx, t, "stream-flooded", fmt.Sprintf("will get a record for each item that step %s writes there", step.ID()),
			"make sure that it can keep up with, and ignores, changes that no user made; --max-wcu slows them")
		if err == nil && !step.Contract {
			err = c.adviseWarmth(ctx, step, t)
		}
		if err != nil {
			return err
		}
	}
	lost, err := c.lostSettings(ctx, step, schema.Settings())
	if err != nil {
		return err
	}
	for _, f := range lost { // The CDK app may carry it over, which no plan can see.
		c.Warn(protocol.Warning(f.Code, f.Message+"; `up` will stop for it", f.Fix))
	}
	if step.Kind == protocol.Mirror {
		c.Warn(protocol.Warning("writes-held",
			fmt.Sprintf("the cutover of step %s stops stores' writes for %s and a scan of each side; a write waits a few seconds, and then fails with ErrBusy",
				step.ID(), c.Waits.RouteLease+c.Waits.Margin+c.QuietTime()),
			"cut over at a quiet time, and have callers try again; `plan --rehearse` predicts the scans, and `cutover --close-stream` needs none"))
	}
	return c.warnSilenced(ctx, step)
}

// warnSilenced warns of the streams that will hear no more of an entity.
func (c *Tables) warnSilenced(ctx context.Context, step protocol.Step) error {
	for _, r := range step.Reshapes {
		if from := step.Base.Entity(r.From); from != nil {
			err := c.warnConsumers(ctx, step.Base.Table(from.Layout.Table), "stream-silent", fmt.Sprintf("will hear no more of %s after the mirror's cutover", r.From),
				fmt.Sprintf("before then, make it read the changes of %q", r.To))
			if err != nil {
				return err
			}
		}
	}
	for _, e := range step.Base.Entities {
		next := step.Target.Entity(e.ID)
		for _, l := range []*design.Layout{&e.Layout, e.Shadow} {
			if l == nil || next == nil || l.Table == next.Layout.Table || l == e.Shadow && !step.Contract {
				continue
			}
			end := "the next contract step"
			if step.Kind == protocol.Mirror {
				end = "the mirror's cutover"
			}
			err := c.warnConsumers(ctx, step.Base.Table(l.Table), "stream-silent", fmt.Sprintf("will hear no more of %s after %s", e.ID, end),
				"before then, move it to the stream of "+c.Stage.TableName(step.Target.Table(next.Layout.Table)))
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// warnConsumers warns of each Lambda function that reads a table's stream. AWS
// lists no other kind of reader.
func (c *Tables) warnConsumers(ctx context.Context, t *design.Table, code, fate, fix string) error {
	if c.Stage.Local() {
		return nil
	}
	live, err := c.Describe(ctx, c.Stage.TableName(t))
	if err != nil || !live.Exists() || live.StreamSpecification == nil || live.LatestStreamArn == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	pages := lambda.NewListEventSourceMappingsPaginator(lambda.NewFromConfig(c.AWS), &lambda.ListEventSourceMappingsInput{EventSourceArn: live.LatestStreamArn})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			c.Warn(protocol.Warning(code, fmt.Sprintf("any reader of the stream of %s %s; they could not be listed: %v", live.Name, fate, err), fix))
			break
		}
		for _, m := range page.EventSourceMappings {
			c.Warn(protocol.Warning(code, fmt.Sprintf("%s reads the stream of %s, and %s", aws.ToString(m.FunctionArn), live.Name, fate), fix))
		}
	}
	return nil
}
