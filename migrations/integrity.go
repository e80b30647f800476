package migrations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// The ledger says which side of a move is the truth, and a repair makes the other side
// match it. This file checks that the ledger is whole, and that the tables are the ones
// which it speaks of, before any command acts on that.

const (
	codeLedgerDamaged = "ledger-damaged"
	codeReplaced      = "table-replaced"

	runBaseline = "run `baseline`, which rebuilds the ledger from the history and the tables, and changes no item"
)

// intact refuses a stage whose ledger is damaged, or that has lost a table.
func (r *Runner) intact(ctx context.Context, route ledger.Route) error {
	return together(
		func() error { return r.checkLedger(ctx, route) },
		func() error { return r.checkTables(ctx, route, func(string) bool { return true }) })
}

// together runs checks at once, and returns the error of the first in the list that has one.
// Every command makes them, even with nothing to do, so it should not wait for each in turn.
func together(checks ...func() error) error {
	errs := make([]error, len(checks))
	var all sync.WaitGroup
	for i, check := range checks {
		all.Go(func() { errs[i] = check() })
	}
	all.Wait()
	return cmp.Or(errs...)
}

// intactBehind is [Runner.intact] for a command that returns to the design before m.
// That is the way out if the step's new tables are lost, so it needs only the old ones.
func (r *Runner) intactBehind(ctx context.Context, route ledger.Route, m *ledger.Migration) error {
	if err := r.checkLedger(ctx, route); err != nil {
		return err
	}
	base, err := r.ledger.Design(ctx, m.Base)
	if err != nil {
		return err
	}
	return r.checkTables(ctx, route, func(table string) bool { return slices.Contains(tablesRead(base), table) })
}

// checkLedger refuses a ledger that lacks something, or that is older than the tables may be.
func (r *Runner) checkLedger(ctx context.Context, route ledger.Route) error {
	damaged := func(what string) error {
		// A runner may have written the route and a record since the route was read.
		if now, err := r.route(ctx); err != nil || now.Version != route.Version {
			return err
		}
		return refusal(codeLedgerDamaged, fmt.Sprintf("the ledger %s %s", r.ledger.Table, what), runBaseline)
	}
	records, err := r.ledger.Steps(ctx)
	if err != nil {
		return err
	}
	if route.Version == 0 && len(records) > 0 {
		return damaged(fmt.Sprintf("has lost its route, so no store can open: it records steps up to %d", records[len(records)-1].Number))
	}
	for _, record := range records {
		if r.outruns(record, route.Step, route.Version) {
			return damaged(fmt.Sprintf("records step %d as applied, and has an older route, of step %d", record.Number, route.Step))
		}
	}
	if lost, err := r.lostDesigns(ctx, route); err != nil {
		return err
	} else if len(lost) > 0 {
		return damaged("has lost a design that its route names, which stores or the runner need")
	}
	if len(route.TableIDs) > 0 {
		if id, err := r.tableID(ctx, r.ledger.Table); err != nil && !denied(err) {
			return err
		} else if err == nil && route.Replaced(r.ledger.Table, id) {
			return damaged("was restored or copied from another table, so its route may be older than the items")
		}
	}
	return nil
}

// outruns reports whether a record shows that a stage cannot be at a step. Only the latest
// cutover can have been taken back, no contract step, and none that is newer than the route,
// whose version is 0 if it is lost.
func (r *Runner) outruns(record ledger.Applied, step int, version int64) bool {
	return record.Number > step+1 || record.Number > step && (r.isContract(record) || version > 0 && record.Version > version)
}

func (r *Runner) isContract(record ledger.Applied) bool {
	step := r.config.History.Step(record.Number)
	return step != nil && step.Contract && step.Checksum() == record.Checksum
}

// lostDesigns returns the checksums that the route or more names, and that the ledger has no design for.
func (r *Runner) lostDesigns(ctx context.Context, route ledger.Route, more ...string) (lost []string, _ error) {
	named := append(route.Designs(), more...)
	for _, name := range slices.AppendSeq(slices.Clone(route.Seals), maps.Values(route.Retained)) {
		if seal, err := r.ledger.Seal(ctx, name); err != nil {
			return nil, err
		} else if seal != nil {
			named = append(named, seal.Design)
		}
	}
	for _, checksum := range named {
		if _, err := r.ledger.Design(ctx, checksum); errors.Is(err, ledger.ErrDesignLost) {
			lost = append(lost, checksum)
		} else if err != nil {
			return nil, err
		}
	}
	return lost, nil
}

// checkTables refuses if a table that the route relies on, and that matters, is gone or
// is another table under the same name.
func (r *Runner) checkTables(ctx context.Context, route ledger.Route, matters func(table string) bool) error {
	if route.Version == 0 {
		return nil
	}
	d, err := r.ledger.Design(ctx, route.Design)
	if err != nil {
		return err
	}
	names := r.tableNames(d)
	if len(r.config.History) == 0 && route.Open != nil { // A follower knows only what the ledger says.
		names = route.Open.Tables
	}
	var found design.Findings
	for _, table := range tablesInUse(d) {
		if !matters(table) {
			continue
		}
		id, err := r.tableID(ctx, names[table])
		switch {
		case denied(err): // A role that cannot describe a table cannot scan it for a repair either.
		case err != nil:
			return err
		case id == "":
			found = append(found, lostTable(route, d, table, tableLost(names[table])[0]))
		case route.Replaced(names[table], id):
			found = append(found, lostTable(route, d, table, design.Finding{
				Code:    codeReplaced,
				Message: fmt.Sprintf("table %s is not the table that stage %s has been using: it was made again or restored, and may lack items", names[table], r.config.Stage.Name),
				Fix:     "run `baseline`, which checks its items against the other tables, and changes none",
			}))
		}
	}
	return found.Err()
}

// lostTable gives a finding the way out that the other side of a move offers, if one does.
func lostTable(route ledger.Route, d *design.Design, table string, f design.Finding) design.Finding {
	switch open, read := route.Open, slices.Contains(tablesRead(d), table); {
	case open != nil && open.Step > route.Step && !read:
		f.Fix = "run `abort`, then `up`, which copies the items again: stores do not read this table yet"
	case open != nil && open.Step > route.Step && open.WroteBoth && slices.ContainsFunc(d.Entities, func(e design.Entity) bool { return movesOut(&e, table) }):
		f.Fix = fmt.Sprintf("keep the tables of step %d, which may hold the only copy, and run `baseline --to %[1]d`: it makes stores use them if that loses no record", open.Step)
	case open == nil && route.Last != nil && !mirrors(route.Last) && slices.ContainsFunc(d.Entities, func(e design.Entity) bool { return movesOut(&e, table) }):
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

// tableID tells a table from any other that has had its name. It is empty if there is none.
func (r *Runner) tableID(ctx context.Context, name string) (string, error) {
	live, err := schema.Describe(ctx, r.client, name)
	if err != nil || !live.Exists() {
		return "", err
	}
	// Some emulators give no ID.
	return cmp.Or(aws.ToString(live.TableId), aws.ToTime(live.CreationDateTime).UTC().Format(time.RFC3339Nano)), nil
}

// tableIDs returns [ledger.Route.TableIDs] for a routed design. It keeps those that are known.
func (r *Runner) tableIDs(ctx context.Context, d *design.Design, known map[string]string) (map[string]string, error) {
	names := []string{r.ledger.Table}
	for _, table := range tablesInUse(d) {
		names = append(names, r.config.Stage.TableName(d.Table(table)))
	}
	ids := map[string]string{}
	for _, name := range names {
		if ids[name] = known[name]; ids[name] == "" {
			var err error
			if ids[name], err = r.tableID(ctx, name); err != nil && !denied(err) {
				return nil, err
			}
		}
	}
	return ids, nil
}

// tablesRead returns the tables that stores read under a routed design.
func tablesRead(d *design.Design) (tables []string) {
	for _, e := range d.Entities {
		if !e.Retired && !e.Pending {
			tables = append(tables, e.Layout.Table)
		}
	}
	return tables
}

// tablesWritten returns the tables that stores write under a routed design.
func tablesWritten(d *design.Design) []string {
	tables := tablesRead(d)
	for _, e := range d.Entities {
		if e.Shadow != nil && !e.Retired {
			tables = append(tables, e.Shadow.Table)
		}
	}
	return tables
}

// tablesInUse returns the tables that stores write under a routed design, and those that a step is filling.
func tablesInUse(d *design.Design) []string {
	tables := tablesWritten(d)
	for _, e := range d.Entities {
		if e.Pending && !e.Retired {
			tables = append(tables, e.Layout.Table)
		}
		for _, l := range e.Dormant {
			if l.Generation > e.Layout.Generation {
				tables = append(tables, l.Table)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(tables)))
}

// scanning is [call.scanning] for work that may write. A table can be replaced during
// the wait before it, so the tables are checked again.
func (s *session) scanning(ctx context.Context, phase Phase, tables []string, counts *job.Counts) error {
	check := s.intact
	if open := s.route.Open; open != nil && open.Phase == ledger.Undo {
		check = func(ctx context.Context, route ledger.Route) error { return s.intactBehind(ctx, route, open) }
	}
	if err := check(ctx, s.route); err != nil {
		return err
	}
	s.counts = counts
	return s.call.scanning(ctx, phase, tables, counts)
}
