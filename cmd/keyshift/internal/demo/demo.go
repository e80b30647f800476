// Package demo changes the keys of the sports example while an application writes to it, and prints each
// stage. Every figure that it prints is measured. Read demo.tell first.
package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

const team = "Chile"

// MinEvents and MaxEvents bound the demo. It holds its events in memory, and needs some of other teams for its writers.
const (
	MinEvents = 20
	MaxEvents = 1_000_000
)

// result is what the demo measured.
type result struct {
	Events         int     `json:"events"`
	RequestsBefore int64   `json:"requests_before"`
	RequestsAfter  int64   `json:"requests_after"`
	Acknowledged   int     `json:"writes_acknowledged"`
	Failed         int     `json:"writes_failed"`
	Lost           int     `json:"writes_lost"`
	SlowestWrite   float64 `json:"slowest_write_seconds"`
	Seconds        float64 `json:"seconds"`
}

type demo struct {
	*console.Console
	history design.History
	stage   design.Stage
	client  *dynamodb.Client
	runner  *migrations.Runner
	db      *store.DB
	queries queryCounter
	result  result
}

// Run runs the demo on the emulator at an endpoint, or else on one of its own.
func Run(ctx context.Context, c *console.Console, endpoint string, events int) (err error) {
	began := time.Now()
	d := &demo{Console: c, stage: design.Stage{Name: design.LocalName}}
	if d.history, err = sports.History(); err != nil {
		return err
	}
	d.Say(console.Bold, "Keyshift: change a live table's keys, and lose no write\n")
	d.heading(1, "The design is derived from the access patterns")
	d.showDesign(d.history.Step(1))

	config := emulator.Config(endpoint)
	if endpoint == "" {
		config = emulator.InProcess(emulator.New(emulator.Options{}).Service())
	}
	work, err := os.MkdirTemp("", "keyshift-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()
	if endpoint != "" {
		d.stage.Prefix = "demo-" + strings.ToLower(rand.Text()[:8]) + "-"
	}
	if err := d.connect(ctx, config, work); err != nil {
		return err
	}
	if endpoint != "" {
		defer func() { err = errors.Join(err, d.deleteTables(ctx)) }()
	}
	if err = d.tell(ctx, events); errors.Is(err, migrations.ErrOutOfTime) {
		return context.Canceled
	}
	d.result.Seconds = time.Since(began).Seconds()
	r := console.Result{Data: d.result}
	if err == nil {
		r.Text = fmt.Sprintf("\nThat took %s on an emulator. Start a project: keyshift init DIR --module PATH\n", console.Seconds(d.result.Seconds))
	}
	c.Leave(r)
	return err
}

func (d *demo) connect(ctx context.Context, config aws.Config, work string) (err error) {
	d.client = dynamodb.NewFromConfig(config)
	if _, err := d.client.ListTables(ctx, &dynamodb.ListTablesInput{Limit: aws.Int32(1)}); err != nil {
		return fmt.Errorf("no DynamoDB emulator answers at %s: %w", *config.BaseEndpoint, err)
	}
	d.runner, err = migrations.New(migrations.Config{
		History: d.history, Stage: d.stage, AWS: config, WorkDir: work,
		Events: func(e migrations.Event) {
			d.Bar(console.Progress{Task: "   " + string(e.Phase), Done: e.Done, Total: e.Total, Rate: e.Rate, SecondsLeft: e.SecondsLeft, Waiting: e.Waiting})
		},
	})
	return err
}

// tell runs the five stages of the demo.
func (d *demo) tell(ctx context.Context, count int) (err error) {
	events := slices.Collect(sports.Generate(1, count))
	d.heading(2, "Load events, and ask for one team's")
	if err := d.load(ctx, events); err != nil {
		return err
	}
	if d.result.RequestsBefore, err = d.query(ctx, events); err != nil {
		return err
	}

	d.heading(3, "Add ap.OneRequest() to team_events, and the design changes")
	d.showDesign(d.history.Step(2))

	d.heading(4, fmt.Sprintf("Migrate, while %d writers add, change and delete events", writerCount))
	app := startApplication(ctx, d.db, slices.DeleteFunc(slices.Clone(events), plays))
	err = d.migrate(ctx)
	writes := app.stop()
	if err != nil {
		return err
	}
	if d.result.RequestsAfter, err = d.query(ctx, events); err != nil {
		return err
	}

	d.heading(5, "Check every write against the tables, with plain SDK reads")
	return d.audit(ctx, events, writes)
}

func (d *demo) load(ctx context.Context, events []sports.Event) (err error) {
	if _, err := d.runner.Up(ctx, migrations.UpOptions{To: 1}); err != nil {
		return err
	}
	if d.db, err = store.Open(ctx, dynamodb.New(d.client.Options(), d.queries.option), sports.Model, d.stage); err != nil {
		return err
	}
	for some := range slices.Chunk(events, 200) {
		d.Bar(console.Progress{Task: "   load", Done: int64(d.result.Events), Total: int64(len(events))})
		var puts []store.Op
		for _, e := range some {
			puts = append(puts, store.Put(sports.Events, e))
		}
		if err := d.db.WriteBatch(ctx, puts...); err != nil {
			return err
		}
		d.result.Events += len(some)
	}
	d.row("loaded", console.Count(d.result.Events, "event"), "", console.Plain)
	return nil
}

// plays reports whether an event is one that the demo queries. The writers leave those alone.
func plays(e sports.Event) bool { return e.Home == team || e.Away == team }

// query lists the team's events and checks them. The same code runs before and after the migration.
func (d *demo) query(ctx context.Context, loaded []sports.Event) (requests int64, _ error) {
	before := d.queries.Load()
	events, err := store.Query(d.db, sports.TeamEvents, sports.Team{Name: team}).List(ctx)
	if err != nil {
		return 0, err
	}
	requests = d.queries.Load() - before
	if want := slices.DeleteFunc(slices.Clone(loaded), func(e sports.Event) bool { return !plays(e) }); !slices.Equal(events, want) {
		return 0, fmt.Errorf("the query gave %d events that are not the %d of %s, which is a fault in Keyshift: please report it", len(events), len(want), team)
	}
	d.row("team_events", fmt.Sprintf("%s of %s, in ", console.Count(len(events), "event"), team), console.Count(requests, "request"), console.Bold)
	return requests, nil
}

func (d *demo) migrate(ctx context.Context) error {
	r, err := d.runner.Up(ctx, migrations.UpOptions{})
	if err != nil {
		return err
	}
	d.showPhases(r.Steps[0].Phases)
	// The writers go on until they too read the new table.
	if err := d.db.Refresh(ctx); err != nil {
		return err
	}
	v, err := d.runner.Verify(ctx, migrations.VerifyOptions{})
	if err = cmp.Or(err, v.Findings.Err()); err != nil {
		return err
	}
	d.row("verify again", console.Count(v.Records, "event")+", no difference", "", console.Plain)
	return nil
}

// deleteTables deletes what the demo made on the user's emulator, even after an interrupt.
func (d *demo) deleteTables(ctx context.Context) (failed error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	for _, t := range append(slices.Clone(d.history.Head().Design.Tables), *design.LedgerTable(sports.Model.Name())) {
		name := d.stage.TableName(&t)
		_, err := d.client.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: &name})
		if _, absent := errors.AsType[*types.ResourceNotFoundException](err); err != nil && !absent {
			failed = errors.Join(failed, fmt.Errorf("delete the demo's table %s: %w", name, err))
		}
	}
	return failed
}
