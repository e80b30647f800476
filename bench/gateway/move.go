package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/gateway"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

var local = design.Stage{Name: design.LocalName}

// A job is one call, as a store makes it and as a program on the old layout sends it.
type job struct {
	name     string
	store    func() error
	op, body string
}

func jobs(ctx context.Context, db *store.DB) []job {
	events := store.Of(db, sports.Events)
	event := func(date int64) sports.Event {
		return sports.Event{Home: "Peru", Away: "Bolivia", Date: date, City: "Lima"}
	}
	item := func(date int) string {
		return fmt.Sprintf(`"Item":{"homeTeam":{"S":"Chile"},"eventDate":{"N":"%d"},"awayTeam":{"S":"Brazil"},"city":{"S":"Santiago"}}`, date)
	}
	const table, key = `"TableName":"EVENT",`, `"Key":{"homeTeam":{"S":"Chile"},"eventDate":{"N":"1"}}`
	const add = table + key + `,"UpdateExpression":"ADD eventId :1","ExpressionAttributeValues":{":1":{"N":"1"}}`
	const two = `"TransactItems":[{"Update":{` + add + `}},{"Put":{` + table + `%s}}]`
	first := event(1).Key()
	transact := func() error {
		return db.Transact(ctx, store.Add(sports.Events, first, "eventId", 1), store.Put(sports.Events, event(2)))
	}
	var ops []store.Op
	var puts []string
	for date := 10; date < 35; date++ {
		ops, puts = append(ops, store.Put(sports.Events, event(int64(date)))), append(puts, `{"PutRequest":{`+item(date)+`}}`)
	}
	return []job{
		{"put", func() error { return events.Put(ctx, event(1)) }, "PutItem", table + item(1)},
		{"get", func() error { _, err := events.Get(ctx, first); return err }, "GetItem", table + key},
		{"update", func() error { return events.Add(ctx, first, "eventId", 1) }, "UpdateItem", add},
		{"transaction", transact, "TransactWriteItems", fmt.Sprintf(two, item(2))},
		{"transaction with a token", transact, "TransactWriteItems", fmt.Sprintf(two+`,"ClientRequestToken":"%%s"`, item(2))},
		{"batch of 25", func() error { return db.WriteBatch(ctx, ops...) }, "BatchWriteItem", `"RequestItems":{"EVENT":[` + strings.Join(puts, ",") + `]}`},
		{
			"query", func() error {
				_, err := store.Query(db, sports.HomeEvents, sports.Home{Team: "Peru"}).List(ctx)
				return err
			},
			"Query", table + `"KeyConditionExpression":"homeTeam = :t","ExpressionAttributeValues":{":t":{"S":"Chile"}}`,
		},
		{"delete", func() error { return events.Delete(ctx, first) }, "DeleteItem", table + key},
	}
}

// countRequests prints how many requests each job takes while both layouts are written, before the cutover and after it.
func countRequests(ctx context.Context, dir string) error {
	service := emulator.New(emulator.Options{}).Service()
	runner, err := deploy(ctx, service, local, dir)
	if err != nil {
		return err
	}
	if _, err := runner.Up(ctx, migrations.UpOptions{Hold: true}); !errors.As(err, new(*migrations.WaitingError)) {
		return cmp.Or(err, errors.New("the move was not held"))
	}
	if err := countUnderRoute(ctx, service, "before"); err != nil {
		return err
	}
	if _, err := runner.Cutover(ctx, migrations.CutoverOptions{}); err != nil {
		return err
	}
	return countUnderRoute(ctx, service, "after")
}

func countUnderRoute(ctx context.Context, service wire.Service, when string) error {
	var sent atomic.Int64
	counted := emulator.InProcess(func(r wire.Request) wire.Reply {
		sent.Add(1)
		return service(r)
	})
	db, err := store.Open(ctx, dynamodb.NewFromConfig(counted), sports.Model, local)
	if err != nil {
		return err
	}
	g, err := gateway.Open(ctx, gateway.Config{AWS: counted, Model: "sports", Stage: local, Speaks: 1})
	if err != nil {
		return err
	}
	fmt.Printf("Requests %s the cutover, of a store and of a gateway:\n", when)
	for _, j := range jobs(ctx, db) {
		sent.Store(0)
		if err := j.store(); err != nil {
			return err
		}
		ofStore := sent.Swap(0)
		if reply := g.Serve(wire.Request{Op: j.op, Body: []byte("{" + strings.Replace(j.body, "%s", when, 1) + "}")}); !reply.OK() {
			return fmt.Errorf("%s: %s", j.name, reply.Body)
		}
		fmt.Printf("  %-25s %3d %3d\n", j.name, ofStore, sent.Load())
	}
	return nil
}
