// Package storetest gives a test a throwaway store on Keyshift's emulator of DynamoDB.
//
// The emulator runs inside the test binary and needs nothing installed. It works under testing/synctest.
// To use another endpoint, set KEYSHIFT_TEST_ENDPOINT to its URL.
package storetest

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/store"
)

// Open returns a store with empty tables of its own, so that tests can run in
// parallel. Its design is derived afresh from the model: for the one that a
// history has frozen, use [Deploy].
func Open(t testing.TB, model *ap.Model, options ...store.Option) *store.DB {
	t.Helper()
	d, err := model.Design(nil)
	testkit.OK(t, err)
	return Deploy(t, d).Open(model, options...)
}

// Stage is a local stage whose tables have a prefix of their own.
type Stage struct {
	design.Stage
	// Client reaches the stage's emulator.
	Client *dynamodb.Client

	t testing.TB
}

// Deploy returns a new stage that serves the design from empty tables.
func Deploy(t testing.TB, d *design.Design) *Stage {
	t.Helper()
	s := testkit.Deploy(t, d)
	return &Stage{Stage: s.Stage, Client: s.Client, t: t}
}

// Open returns a store of the stage.
func (s *Stage) Open(model *ap.Model, options ...store.Option) *store.DB {
	s.t.Helper()
	db, err := store.Open(s.t.Context(), s.Client, model, s.Stage, options...)
	testkit.OK(s.t, err)
	return db
}

// Serve adds the tables and indexes that a design needs, and routes the stage to
// it. It moves no data. Open stores follow within a second, or on [store.DB.Refresh].
func (s *Stage) Serve(d *design.Design) {
	s.t.Helper()
	(&testkit.Stage{Stage: s.Stage, Client: s.Client, T: s.t, Model: d.Model}).Serve(d)
}
