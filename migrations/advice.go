package migrations

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// advise warns of what a step does to those around the tables.
func (c *call) advise(ctx context.Context, step pending) error {
	written := step.scope.Tables(func(f *codec.Form) bool {
		return step.scope.Writes() && (step.scope.Joined(f) || step.scope.Rewritten(f))
	})
	if step.Contract {
		cleanup, err := scope.AfterContract(step.base, step.target)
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
	lost, err := c.lostSettings(ctx, step.Step, step.move, schema.Settings())
	if err != nil {
		return err
	}
	for _, f := range lost { // The CDK app may carry it over, which no plan can see.
		c.warn(warning(f.Code, f.Message+"; `up` will stop for it", f.Fix))
	}
	return c.warnSilenced(ctx, step)
}

// warnSilenced warns of the streams that will hear no more of an entity.
func (c *call) warnSilenced(ctx context.Context, step pending) error {
	for _, r := range step.Reshapes {
		if from := step.base.Entity(r.From); from != nil {
			err := c.warnConsumers(ctx, step.base.Table(from.Layout.Table), "stream-silent", fmt.Sprintf("will hear no more of %s after the mirror's switch", r.From),
				fmt.Sprintf("before then, make it read the changes of %q", r.To))
			if err != nil {
				return err
			}
		}
	}
	for _, e := range step.base.Entities {
		next := step.target.Entity(e.ID)
		for _, l := range []*design.Layout{&e.Layout, e.Shadow} {
			if l == nil || next == nil || l.Table == next.Layout.Table || l == e.Shadow && !step.Contract {
				continue
			}
			end := "the next contract step"
			if step.kind == KindMirror {
				end = "the mirror's switch"
			}
			err := c.warnConsumers(ctx, step.base.Table(l.Table), "stream-silent", fmt.Sprintf("will hear no more of %s after %s", e.ID, end),
				"before then, move it to the stream of "+c.config.Stage.TableName(step.target.Table(next.Layout.Table)))
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// warnConsumers warns of each Lambda function that reads a table's stream. AWS
// lists no other kind of reader.
func (c *call) warnConsumers(ctx context.Context, t *design.Table, code, fate, fix string) error {
	if c.config.Stage.Local() {
		return nil
	}
	live, err := c.describe(ctx, c.config.Stage.TableName(t))
	if err != nil || !live.Exists() || live.StreamSpecification == nil || live.LatestStreamArn == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	pages := lambda.NewListEventSourceMappingsPaginator(lambda.NewFromConfig(c.config.AWS), &lambda.ListEventSourceMappingsInput{EventSourceArn: live.LatestStreamArn})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			c.warn(warning(code, fmt.Sprintf("any reader of the stream of %s %s; they could not be listed: %v", live.Name, fate, err), fix))
			break
		}
		for _, m := range page.EventSourceMappings {
			c.warn(warning(code, fmt.Sprintf("%s reads the stream of %s, and %s", aws.ToString(m.FunctionArn), live.Name, fate), fix))
		}
	}
	return nil
}
