package tables

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// CheckLoad is migrations.Runner.CheckLoad.
func (c *Tables) CheckLoad(ctx context.Context) error {
	if err := c.CheckPlace(ctx); err != nil {
		return err
	}
	stored, err := c.Stored(ctx)
	if err != nil {
		return err
	}
	route := stored.Route
	if err := cmp.Or(c.Disagreements(stored).Err(), c.CheckLedger(ctx, route)); err != nil {
		return err
	}
	err = c.CheckTables(ctx, route, func(string) bool { return true })
	found, refused := errors.AsType[design.Findings](err)
	if !refused || route.Open != nil {
		return err
	}
	d, err := c.Ledger.Design(ctx, route.Design)
	if err != nil {
		return err
	}
	// Under another name, the table may be another stage's.
	renamed := func(table string) bool { return route.TableIDs[c.Stage.TableName(d.Table(table))] == "" }
	if len(protocol.TwoSided(d)) > 0 || len(d.Regroupings) > 0 || slices.ContainsFunc(InUse(d), renamed) {
		return found
	}
	return slices.DeleteFunc(found, func(f design.Finding) bool { return f.Code == CodeReplaced }).Err()
}
