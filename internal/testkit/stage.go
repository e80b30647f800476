package testkit

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/schema"
)

// Stage is a stage on the emulator, whose tables have a prefix of their own. A test
// sets its route by hand, with no runner. Its methods fail the test on any error.
type Stage struct {
	design.Stage
	Client *dynamodb.Client
	T      testing.TB
	Model  string
}

// LocalStage returns a local stage with a new prefix, and no tables yet.
func LocalStage(t testing.TB) design.Stage {
	return design.Stage{Name: design.LocalName, Prefix: emulatortest.Name(t) + "-"}
}

// Deploy returns a new stage that serves the design from empty tables.
func Deploy(t testing.TB, d *design.Design) *Stage {
	t.Helper()
	s := &Stage{Stage: LocalStage(t), Client: emulatortest.Client(t), T: t, Model: d.Model}
	OK(t, schema.Create(t.Context(), s.Client, s.LedgerName(d.Model), design.LedgerTable(d.Model)))
	s.Serve(d)
	return s
}

// Serve adds the tables and indexes that a design needs, and routes the stage to it.
// It moves no data.
func (s *Stage) Serve(d *design.Design) {
	s.T.Helper()
	for i := range d.Tables {
		OK(s.T, s.provide(s.T.Context(), &d.Tables[i]))
	}
	checksum := Must(s.Ledger().PutDesign(s.T.Context(), d))(s.T)
	s.Reroute(func(route *ledger.Route) {
		route.Lease, route.Directions = s.Waits().RouteLease, ledger.Directions{Design: checksum}
	})
}

// provide returns once the table and all its indexes are active.
func (s *Stage) provide(ctx context.Context, t *design.Table) error {
	for {
		live, err := schema.Describe(ctx, s.Client, s.TableName(t))
		if err != nil {
			return err
		}
		if live.Exists() && live.Building() != "" {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		gaps := slices.DeleteFunc(live.Compare(t), func(d schema.Difference) bool {
			return d.Gap != schema.MissingTable && d.Gap != schema.MissingIndex && d.Gap != schema.Conflict
		})
		if len(gaps) == 0 {
			return nil
		}
		if err := schema.Apply(ctx, s.Client, gaps[0]); err != nil {
			return err
		}
	}
}

// Ledger returns the stage's ledger.
func (s *Stage) Ledger() *ledger.Ledger {
	return &ledger.Ledger{Client: s.Client, Table: s.LedgerName(s.Model)}
}

// Reroute changes the stage's route, or makes its first.
func (s *Stage) Reroute(change func(*ledger.Route)) {
	s.T.Helper()
	route, err := s.Ledger().Route(s.T.Context())
	if !errors.Is(err, ledger.ErrNoRoute) {
		OK(s.T, err)
	}
	change(&route)
	Must(s.Ledger().SetRoute(s.T.Context(), route))(s.T)
}

// Items returns every item of the table with this physical name, from a consistent scan.
func Items(t testing.TB, client *dynamodb.Client, table string) []design.Item {
	t.Helper()
	var all []design.Item
	pages := dynamodb.NewScanPaginator(client, &dynamodb.ScanInput{TableName: &table, ConsistentRead: new(true)})
	for pages.HasMorePages() {
		all = append(all, Must(pages.NextPage(t.Context()))(t).Items...)
	}
	return all
}

// Put stores items as a foreign writer would, in the table with this physical name.
func Put(t testing.TB, client *dynamodb.Client, table string, items ...design.Item) {
	t.Helper()
	for _, item := range items {
		Must(client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &table, Item: item}))(t)
	}
}
