package tables

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// ProvideLedger makes sure that a stage with no design has a ledger to lease.
func (c *Tables) ProvideLedger(ctx context.Context, step *design.Step) error {
	live, err := c.Describe(ctx, c.Ledger.Table)
	if err != nil || live.Exists() {
		return err
	}
	c.Progress.Step(step.Number, step.Name, protocol.Created)
	c.Progress.Wait(protocol.Deploying, "", 0)
	if c.Stage.Local() {
		return schema.Create(ctx, c.Client, c.Ledger.Table, design.LedgerTable(step.Design.Model))
	}
	if !c.MayDeploy {
		s, err := c.inspect(ctx, step)
		if err != nil {
			return err
		}
		return c.awaitDeploy(s, fmt.Sprintf("stage %s has no ledger table %s in %s", c.Stage.Name, c.Ledger.Table, c.Client.Options().Region))
	}
	if err := c.runDeploy(ctx, step); err != nil {
		return err
	}
	if live, err = c.Describe(ctx, c.Ledger.Table); err == nil && !live.Exists() {
		return protocol.Refusal(call.CodeDrift, "the deploy made no table "+c.Ledger.Table, "give the CDK app and this command the same stage, account and Region")
	}
	return err
}

// FirstStep returns the latest step up to last that the stack of a new stage is deployed at, or 0.
func (c *Tables) FirstStep(ctx context.Context, last int) (int, error) {
	for n := last; n > 0 && !c.Stage.Local(); n-- {
		t, err := c.survey(ctx, c.History.Step(n))
		if err != nil || len(t.needed()) == 0 {
			return n, err
		}
	}
	return 0, nil
}

// CheckUnused refuses to start a stage afresh over items, which would be ignored.
func (c *Tables) CheckUnused(ctx context.Context) error {
	var designs []*design.Design
	for _, step := range c.History {
		designs = append(designs, &step.Design)
	}
	for _, name := range slices.Sorted(maps.Values(c.TableNames(designs...))) {
		used, err := c.HoldsItems(ctx, name)
		if err != nil {
			return err
		}
		if used {
			return protocol.Refusal(protocol.CodeNotEmpty, fmt.Sprintf("table %s holds items, and stage %s has no record of their design: they are new to Keyshift, or the ledger was lost", name, c.Stage.Name),
				"run `baseline`, which adopts them or rebuilds the ledger, and changes no item")
		}
	}
	return nil
}

// HoldsItems reports whether a table exists and has an item.
func (c *Tables) HoldsItems(ctx context.Context, table string) (bool, error) {
	live, err := c.Describe(ctx, table)
	if err != nil {
		return false, err
	}
	if !live.Usable() {
		return false, live.Denied
	}
	pages := dynamodb.NewScanPaginator(c.Client, &dynamodb.ScanInput{TableName: &table, Limit: new(int32(1)), ConsistentRead: new(true)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return false, fmt.Errorf("look for items in %s: %w", table, err)
		}
		if page.Count > 0 {
			return true, nil
		}
	}
	return false, nil
}
