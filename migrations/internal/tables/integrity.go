package tables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// The ledger says which side of a move is the truth, and a repair makes the other side
// match it. This file checks that the ledger is whole, and that the tables are the ones
// which it speaks of, before any command acts on that.

const (
	codeLedgerDamaged = "ledger-damaged"
	// CodeReplaced is the code of the finding that a table was made again under the same name.
	CodeReplaced = "table-replaced"

	runBaseline = "run `baseline`, which rebuilds the ledger from the history and the tables, and changes no item"
)

// Intact refuses a stage whose ledger is damaged, or that has lost a table. If only is not
// nil, just the tables that stores read under that design count.
func (c *Tables) Intact(ctx context.Context, route ledger.Route, only *design.Design) error {
	matters := func(table string) bool { return only == nil || slices.Contains(Read(only), table) }
	return call.Together(
		func() error { return c.CheckLedger(ctx, route) },
		func() error { return c.CheckTables(ctx, route, matters) })
}

// CheckLedger refuses a ledger that lacks something, or that is older than the tables may be.
func (c *Tables) CheckLedger(ctx context.Context, route ledger.Route) error {
	damaged := func(what string) error {
		// A runner may have written the route and a record since the route was read.
		if now, err := c.Route(ctx); err != nil || now.Version != route.Version {
			return err
		}
		return protocol.Refusal(codeLedgerDamaged, fmt.Sprintf("the ledger %s %s", c.Ledger.Table, what), runBaseline)
	}
	return call.Together(func() error {
		records, err := c.Ledger.Steps(ctx)
		if err == nil && route.Version == 0 && len(records) > 0 {
			return damaged(fmt.Sprintf("has lost its route, so no store can open: it records steps up to %d", records[len(records)-1].Number))
		}
		for _, record := range records {
			if c.Outruns(record, route.Step, route.Version) {
				return damaged(fmt.Sprintf("records step %d as applied, and has an older route, of step %d", record.Number, route.Step))
			}
		}
		return err
	}, func() error {
		lost, err := c.LostDesigns(ctx, route)
		if len(lost) > 0 {
			return damaged("has lost a design that its route names, which stores or the runner need")
		}
		return err
	}, func() error {
		if len(route.TableIDs) == 0 {
			return nil
		}
		id, err := c.TableID(ctx, c.Ledger.Table)
		if err == nil && route.Replaced(c.Ledger.Table, id) {
			return damaged("was restored or copied from another table, so its route may be older than the items")
		}
		if call.Denied(err) {
			return nil
		}
		return err
	})
}

// Outruns reports whether a record shows that a stage cannot be at a step. Only the latest
// cutover can have been taken back, no contract step, and none that is newer than the route,
// whose version is 0 if it is lost.
func (c *Tables) Outruns(record ledger.Applied, step int, version int64) bool {
	return record.Number > step+1 || record.Number > step && (c.IsContract(record) || version > 0 && record.Version > version)
}

// IsContract reports whether a record is that of a contract step of the history.
func (c *Tables) IsContract(record ledger.Applied) bool {
	step := c.History.Step(record.Number)
	return step != nil && step.Contract && step.Checksum() == record.Checksum
}

// LostDesigns returns the checksums that the route or more names, and that the ledger has no design for.
func (c *Tables) LostDesigns(ctx context.Context, route ledger.Route, more ...string) ([]string, error) {
	named := append(route.Designs(), more...)
	for _, name := range slices.AppendSeq(slices.Clone(route.Digests), maps.Values(route.Retained)) {
		if digest, err := c.Ledger.Digest(ctx, name); err != nil {
			return nil, err
		} else if digest != nil {
			named = append(named, digest.Design)
		}
	}
	lost, err := call.Each(slices.Compact(slices.Sorted(slices.Values(named))), func(checksum string) (string, error) {
		if _, err := c.Ledger.ReadDesign(ctx, checksum); !errors.Is(err, ledger.ErrDesignLost) {
			return "", err
		}
		return checksum, nil
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(lost, func(checksum string) bool { return checksum == "" }), nil
}

// CheckTables refuses if a table that the route relies on, and that matters, is gone or
// is another table under the same name.
func (c *Tables) CheckTables(ctx context.Context, route ledger.Route, matters func(table string) bool) error {
	if route.Version == 0 {
		return nil
	}
	d, err := c.Ledger.Design(ctx, route.Design)
	if err != nil {
		return err
	}
	names := c.TableNames(d)
	if len(c.History) == 0 && route.Open != nil { // A follower knows only what the ledger says.
		names = route.Open.Tables
	}
	found, err := call.Each(InUse(d), func(table string) (design.Findings, error) {
		if !matters(table) {
			return nil, nil
		}
		switch id, err := c.TableID(ctx, names[table]); {
		case call.Denied(err): // A role that cannot describe a table cannot scan it for a repair either.
		case err != nil:
			return nil, err
		case id == "":
			return design.Findings{lostTable(route, d, table, call.TableLost(names[table])[0])}, nil
		case route.Replaced(names[table], id):
			return design.Findings{lostTable(route, d, table, design.Finding{
				Code:    CodeReplaced,
				Message: fmt.Sprintf("table %s is not the table that stage %s has been using: it was made again or restored, and may lack items", names[table], c.Stage.Name),
				Fix:     "run `baseline`, which checks its items against the other tables, and changes none",
			})}, nil
		}
		return nil, nil
	})
	return cmp.Or(err, slices.Concat(found...).Err())
}

// lostTable gives a finding the way out that the other side of a move offers, if one does.
func lostTable(route ledger.Route, d *design.Design, table string, f design.Finding) design.Finding {
	switch open, read := route.Open, slices.Contains(Read(d), table); {
	case open != nil && open.Step > route.Step && !read:
		f.Fix = "run `abort`, then `up`, which copies the items again: stores do not read this table yet"
	case open != nil && open.Step > route.Step && open.WroteBoth && slices.ContainsFunc(d.Entities, func(e design.Entity) bool { return movesOut(&e, table) }):
		f.Fix = fmt.Sprintf("keep the tables of step %d, which may hold the only copy, and run `baseline --to %[1]d`: it makes stores use them if that loses no record", open.Step)
	case open == nil && route.Last != nil && !route.Last.IsMirror() && slices.ContainsFunc(d.Entities, func(e design.Entity) bool { return movesOut(&e, table) }):
		f.Fix = "if the step before has the items, run `cutover --back`, `abort` and `up`; otherwise " + f.Fix
	case open == nil && !read:
		f.Fix = "run `baseline`, which stops the writes to this table: stores no longer read it"
	}
	return f
}

// movesOut reports whether an entity is read in a table, and has a side in another.
func movesOut(e *design.Entity, table string) bool {
	elsewhere := func(l design.Layout) bool { return l.Table != table }
	return e.Layout.Table == table && (e.Shadow != nil && elsewhere(*e.Shadow) || slices.ContainsFunc(e.Dormant, elsewhere))
}

// TableID tells a table from any other that has had its name. It is empty if there is none.
func (c *Tables) TableID(ctx context.Context, name string) (string, error) {
	live, err := schema.Describe(ctx, c.Client, name)
	if err != nil || !live.Exists() {
		return "", err
	}
	// Some emulators give no ID.
	return cmp.Or(aws.ToString(live.TableId), aws.ToTime(live.CreationDateTime).UTC().Format(time.RFC3339Nano)), nil
}

// TableIDs returns [ledger.Route.TableIDs] for a routed design. It keeps those that are known.
func (c *Tables) TableIDs(ctx context.Context, d *design.Design, known map[string]string) (map[string]string, error) {
	names := []string{c.Ledger.Table}
	for _, table := range InUse(d) {
		names = append(names, c.Stage.TableName(d.Table(table)))
	}
	ids := map[string]string{}
	for _, name := range names {
		if ids[name] = known[name]; ids[name] == "" {
			var err error
			if ids[name], err = c.TableID(ctx, name); err != nil && !call.Denied(err) {
				return nil, err
			}
		}
	}
	return ids, nil
}
