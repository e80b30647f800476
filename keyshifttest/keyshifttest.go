// Package keyshifttest holds one-line tests for a project's model. Each takes the
// folder of its history, and fails the test with what is wrong and how to fix it.
//
// keyshifttest.go has the tests of a design, and migration.go the test of a step.
package keyshifttest

import (
	"io/fs"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/testkit"
)

// HistoryIsCurrent fails the test on anything that `check` refuses: a history
// that was edited, or that the declarations have left behind, a bad declaration,
// or a fault in a stage's capacity. It logs warnings.
func HistoryIsCurrent(t testing.TB, model *ap.Model, history fs.FS, stages ...design.Stage) {
	t.Helper()
	for _, f := range model.Check(read(t, history), stages...) {
		if f.Warning {
			t.Logf("warning: %s", f)
		} else {
			t.Errorf("%s", f)
		}
	}
}

// PatternsAreServed fails the test for each pattern that the history's last step
// cannot answer without a scan, or in one request if the pattern demands that.
func PatternsAreServed(t testing.TB, model *ap.Model, history fs.FS) {
	t.Helper()
	d := head(t, history)
	for _, p := range decl.Of(model, d).Patterns {
		if plan := serve(t, d, p); plan != nil && p.OneRequest {
			limit(t, p, plan, 1)
		}
	}
}

// TakesAtMost fails the test if the first page of a pattern takes more than so
// many requests under the history's last step.
func TakesAtMost(t testing.TB, pattern ap.Pattern, history fs.FS, requests int) {
	t.Helper()
	d := head(t, history)
	p := decl.Of(pattern.Model(), d).Pattern(pattern.ID())
	if plan := serve(t, d, p); plan != nil {
		limit(t, p, plan, requests)
	}
}

// AnswersAreRight runs every pattern on the emulator, under the history's last
// step, and fails the test unless it returns the right records in the right order.
//
// It writes generated records with awkward keys as a store would, and reads them
// back in small pages, in both directions and within ranges, and counts them. The answers must
// equal those found by looking at every record. The records are the same on
// each run. Strings include prefixes of each other, separators, both
// cases and characters beyond ASCII; numbers include 2 and 10, negatives, fractions and the
// largest value; times have several zones and precisions. An optional field is absent from
// a fifth of the records. It does not test feeds, index lag or your structs' own encoding.
//
// Where an entity has unique fields, or another is kept from it, it also stores, replaces and deletes
// records one by one. Exactly the writes that repeat a unique value must be refused, each new record
// must get the next number, and the kept records must be those that their owners give.
//
// To use another endpoint, set KEYSHIFT_TEST_ENDPOINT to its URL.
func AnswersAreRight(t testing.TB, model *ap.Model, history fs.FS) {
	t.Helper()
	d := head(t, history)
	trial := testkit.NewTrial(t, model, d)
	for _, p := range decl.Of(model, d).Patterns {
		if serve(t, d, p) == nil {
			continue
		}
		if err := trial.Try(t.Context(), p); err != nil {
			t.Errorf("%s: pattern %s: %v", p.Place, p.ID, err)
		}
	}
	if err := testkit.Upkeep(t, model, d); err != nil {
		t.Errorf("%v", err)
	}
}

func limit(t testing.TB, p *decl.Pattern, plan *design.Plan, most int) {
	t.Helper()
	if n := plan.Requests(); n > most {
		t.Errorf("%s: pattern %s takes %d requests, and may take %d: declare it with OneRequest or fewer shards, and run `new NAME`", p.Place, p.ID, n, most)
	}
}

// serve returns the pattern's plan, or fails the test and returns nil. It also returns
// nil for a feed, which needs no plan.
func serve(t testing.TB, d *design.Design, p *decl.Pattern) *design.Plan {
	t.Helper()
	if err := p.Faults.Err(); err != nil {
		t.Errorf("%v", err)
		return nil
	}
	if p.Kind == decl.Feed {
		if e := d.Entity(p.Query.Members[0].Entity); e == nil || d.Table(e.Layout.Table).NoStream {
			t.Errorf("%s: feed %s has no stream to read in the history's last step: run `new NAME`", p.Place, p.ID)
		}
		return nil
	}
	plan := d.Serve(p.Query)
	if plan == nil {
		t.Errorf("%s: pattern %s would need a scan under the history's last step: run `new NAME`", p.Place, p.ID)
	}
	return plan
}

func read(t testing.TB, history fs.FS) design.History {
	t.Helper()
	h, err := design.ReadHistory(history)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return h
}

// head returns the design that a stage runs under after the history's last step.
func head(t testing.TB, history fs.FS) *design.Design {
	t.Helper()
	h := read(t, history)
	if len(h) == 0 {
		t.Fatalf("the history has no steps: pass the folder that holds %s, or run `new NAME`", design.HeadFile)
	}
	return codec.Applied(h, len(h))
}
