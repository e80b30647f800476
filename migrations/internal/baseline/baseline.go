// Package baseline works out the route of a stage that has items and no ledger to trust:
// its tables were there before Keyshift, or its ledger was lost, damaged or restored.
//
// rebuild.go derives a route from the history, proof.go proves that it gives up no item,
// and adopt.go has the protocol commit it.
package baseline

import (
	"cmp"
	"context"

	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/tables"
	"github.com/keyshift-dev/keyshift/migrations/internal/verify"
)

// Examiner does the reading for one call of `baseline`.
type Examiner struct {
	verify.Verifier
	Goal protocol.Goal

	adoption *adoption
}

// Examine performs [protocol.ExamineBaseline], and reports whether there is work to do.
func (c *Examiner) Examine(ctx context.Context, stored protocol.Stored) (_ bool, err error) {
	a, err := c.newAdoption(ctx, stored)
	if a == nil || err != nil {
		return false, err
	}
	if a.filled, err = c.checkLater(ctx, a); err != nil {
		return false, err
	}
	if err := c.checkRewrites(ctx, a); err != nil {
		return false, err
	}
	c.adoption = a
	return true, c.PrepareBaseline(ctx, a.step, a.kept, a.rebuilds)
}

// Prove performs [protocol.ProveBaseline], for what [Examiner.Examine] has found.
func (c *Examiner) Prove(ctx context.Context) (_ protocol.Adoption, err error) {
	a := c.adoption
	if !c.Goal.AcceptLoss {
		if err := cmp.Or(c.checkLeft(ctx, a), c.checkCopied(ctx, a)); err != nil {
			return nil, err
		}
	}
	if a.proved, err = c.proveItems(ctx, a); err != nil {
		return nil, err
	}
	if !c.Goal.AcceptLoss {
		if err := cmp.Or(a.checkSwitched(), c.checkEmptied(ctx, a)); err != nil {
			return nil, err
		}
	}
	for _, record := range a.records {
		if c.Outruns(record, a.step.Number, a.route.Version) {
			a.stale = append(a.stale, record.Number)
		}
	}
	a.leavesOldSides, err = c.leavesOldSides(ctx, a)
	return a, err
}

// leavesOldSides reports whether stores write an old side that the proved design gives up.
func (c *Examiner) leavesOldSides(ctx context.Context, a *adoption) (bool, error) {
	if !a.live || a.stays || a.proved == a.both {
		return false, nil
	}
	routed, err := c.Ledger.Design(ctx, a.route.Design)
	if err != nil || len(protocol.TwoSided(routed)) == 0 {
		return false, err
	}
	for _, table := range tables.Written(routed) { // No write of both sides can land if one of its tables is gone.
		if id, err := c.TableID(ctx, c.Stage.TableName(routed.Table(table))); id == "" {
			return false, err
		}
	}
	return true, nil
}
