package executor

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// commit writes the route, on condition that it is the one that the command holds, and that
// the lease is still held. It adds what the protocol cannot know: times, and the IDs of tables.
func (e *Executor) commit(ctx context.Context, stored protocol.Stored, c protocol.Commit) (next ledger.Route, err error) {
	if c.Reports != "" {
		e.Progress.Wait(c.Reports, "", 0)
	}
	if c.EndsFreeze {
		if ctx, err = e.freeze.End(ctx); err != nil {
			return next, err
		}
	}
	if c.KeepsCopying {
		c.To.Directions = e.keepCopying(c.To)
	}
	from, next := c.From, c.Route()
	for _, checksum := range next.Designs() {
		if d := stored.Designs[checksum]; d != nil && !slices.Contains(from.Designs(), checksum) {
			if _, err := e.Ledger.PutDesign(ctx, d); err != nil {
				return next, err
			}
		}
	}
	if c.Design != nil {
		if next.TableIDs, err = e.TableIDs(ctx, c.Design, next.TableIDs); err != nil {
			return next, err
		}
	}
	if c.Replaces || from.Version == 0 && e.lease.Taken.Changed > 0 { // The lease can remember a route that is lost.
		next.First = ledger.Restart()
	}
	if c.Replaces && from.Version == 0 {
		next.Changed = next.First // A contract step must wait for the writes of stores that followed the lost route.
	}
	if next.Directions != from.Directions {
		next.Lease, next.PriorLease = e.Waits.RouteLease, from.Lease
		if Remaining(e.Waits, from, e.lease.news(), true) > 0 {
			next.PriorLease = max(from.Lease, from.PriorLease)
		}
	}
	if next.Periods, err = e.Ledger.NextPeriods(ctx, from.Periods, from.Design, next.Design, time.Since(e.wrote)); err != nil {
		return next, err
	}
	record := c.Record
	if record != nil {
		record = new(*record)
		record.At = time.Now().UTC()
	}
	var guards []types.TransactWriteItem
	if c.RaiseGuards {
		guards = e.lease.RaiseAll()
	}
	if next, err = e.lease.SetRoute(ctx, next, record, guards...); err == nil {
		e.headway.made = true
		e.lease.observe(next)
	}
	return next, err
}
