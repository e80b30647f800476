package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/guregu/dynamo/v2"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/store"
)

// Event is the record of every contender.
type Event struct {
	Home    string `dynamodbav:"homeTeam"  dynamo:"homeTeam"`
	Away    string `dynamodbav:"awayTeam"  dynamo:"awayTeam"`
	Date    int64  `dynamodbav:"eventDate" dynamo:"eventDate"`
	City    string `dynamodbav:"city"      dynamo:"city"`
	Country string `dynamodbav:"country"   dynamo:"country"`
	Sport   string `dynamodbav:"sport"     dynamo:"sport"`
	ID      int64  `dynamodbav:"eventId"   dynamo:"eventId"`
}

type eventKey struct {
	Home string `dynamodbav:"homeTeam"`
	Date int64  `dynamodbav:"eventDate"`
}

type home struct {
	Team string `dynamodbav:"homeTeam"`
}

type city struct {
	Name string `dynamodbav:"city"`
}

// keyedEvent is an event with the keys that the peers make by hand.
type keyedEvent struct {
	Event
	PK    string `dynamodbav:"pk"     dynamo:"pk"`
	SK    string `dynamodbav:"sk"     dynamo:"sk"`
	GSIPK string `dynamodbav:"gsi1pk" dynamo:"gsi1pk"`
	GSISK string `dynamodbav:"gsi1sk" dynamo:"gsi1sk"`
}

func sortKey(date int64) string { return fmt.Sprintf("event#%012d", date) }

func keyed(e Event) keyedEvent {
	return keyedEvent{e, "team#" + e.Home, sortKey(e.Date), "city#" + e.City, sortKey(e.Date)}
}

func sampleEvent(i int) Event {
	return Event{"Chile", "Peru", 1_700_000_000 + int64(i), "Santiago", "Chile", "football", int64(i)}
}

// contender makes one call, and returns the events that it read.
type contender func() ([]Event, error)

func contenderNames() []string { return []string{"sdk", "keyshift", "guregu"} }

type call struct {
	name       string
	repeats    int
	events     int // in the reply
	contenders []contender
}

// clients are the three contenders, on one canned endpoint.
type clients struct {
	endpoint *canned
	sdk      *dynamodb.Client
	guregu   dynamo.Table
	db       *store.DB
	events   *ap.Entity[Event, eventKey]
	atHome   *ap.Query[Event, home, int64]
	form     *codec.Form
}

func newClients(ctx context.Context) (*clients, error) {
	c := &clients{endpoint: &canned{reply: []byte("{}"), ledger: map[string]json.RawMessage{}}}
	c.sdk = clientOf(c.endpoint)
	c.guregu = dynamo.NewFromIface(c.sdk).Table("events")

	model := ap.NewModel("bench")
	c.events = ap.NewEntity[Event, eventKey](model.Table("events"), "event")
	c.atHome = ap.NewQuery[home, int64](c.events, "home_events", ap.OrderBy("eventDate"))
	ap.NewQuery[city, int64](c.events, "city_events", ap.OrderBy("eventDate"))
	d, err := model.Design(nil)
	if err != nil {
		return nil, err
	}
	stage := design.Stage{Name: "bench"}
	compiled, err := codec.Compile(d)
	if err := errors.Join(err, serve(ctx, c.sdk, stage, d)); err != nil {
		return nil, err
	}
	c.form = compiled.Entity("event").Forms[0]
	c.db, err = store.Open(ctx, c.sdk, model, stage)
	return c, err
}

// serve routes a stage to a design.
func serve(ctx context.Context, client *dynamodb.Client, stage design.Stage, d *design.Design) error {
	l := &ledger.Ledger{Client: client, Table: stage.LedgerName(d.Model)}
	checksum, err := l.PutDesign(ctx, d)
	if err == nil {
		_, err = l.SetRoute(ctx, ledger.Route{Lease: stage.Waits().RouteLease, Directions: ledger.Directions{Design: checksum}})
	}
	return err
}

// items returns events as the store lays them out, until there are so many or
// they take 1 MB.
func (c *clients) items(most int) ([]map[string]design.Value, error) {
	var all []map[string]design.Value
	for size := 0; len(all) < most && size < 1<<20; {
		record, err := attributevalue.MarshalMap(sampleEvent(len(all)))
		if err != nil {
			return nil, err
		}
		item, err := c.form.Encode(record)
		if err != nil {
			return nil, err
		}
		all, size = append(all, design.NewItemKey("", item).Key), size+ddb.ItemSize(item)
	}
	return all, nil
}

func newCalls(ctx context.Context) ([]call, error) {
	c, err := newClients(ctx)
	if err != nil {
		return nil, err
	}
	items, err := c.items(1 << 20)
	if err != nil {
		return nil, err
	}
	type page struct{ Items []map[string]design.Value }
	one, oneErr := json.Marshal(struct{ Item map[string]design.Value }{items[0]})
	patched, patchedErr := json.Marshal(struct{ Attributes map[string]design.Value }{items[0]})
	hundred, hundredErr := json.Marshal(page{items[:100]})
	full, fullErr := json.Marshal(page{items})
	more, moreErr := trackerCalls(ctx)
	return append([]call{
		{"get", 3000, 1, c.answered(one, c.get(ctx))},
		{"put", 3000, 0, c.answered([]byte("{}"), c.put(ctx))},
		{"patch", 3000, 1, c.answered(patched, c.patch(ctx))},
		{"count", 3000, 0, c.answered([]byte(`{"Count":100}`), c.count(ctx))},
		{"query of 100", 25, 100, c.answered(hundred, c.query(ctx, 100))},
		{"page of 1 MB", 1, len(items), c.answered(full, c.query(ctx, 0))},
	}, more...), errors.Join(oneErr, patchedErr, hundredErr, fullErr, moreErr)
}

func (c *clients) answered(reply []byte, contenders []contender) []contender {
	for i, call := range contenders {
		contenders[i] = func() ([]Event, error) {
			c.endpoint.reply = reply
			return call()
		}
	}
	return contenders
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func (c *clients) get(ctx context.Context) []contender {
	want := sampleEvent(0)
	return []contender{
		func() ([]Event, error) {
			key := design.Item{"pk": text("team#" + want.Home), "sk": text(sortKey(want.Date))}
			out, err := c.sdk.GetItem(ctx, &dynamodb.GetItemInput{TableName: new("events"), Key: key})
			if err != nil {
				return nil, err
			}
			found := make([]Event, 1)
			return found, attributevalue.UnmarshalMap(out.Item, &found[0])
		},
		func() ([]Event, error) {
			found, err := store.Of(c.db, c.events).Get(ctx, eventKey{want.Home, want.Date})
			return []Event{found}, err
		},
		func() ([]Event, error) {
			found := make([]Event, 1)
			return found, c.guregu.Get("pk", "team#"+want.Home).Range("sk", dynamo.Equal, sortKey(want.Date)).One(ctx, &found[0])
		},
	}
}

func (c *clients) put(ctx context.Context) []contender {
	e := sampleEvent(0)
	return []contender{
		func() ([]Event, error) {
			item, err := attributevalue.MarshalMap(keyed(e))
			if err == nil {
				_, err = c.sdk.PutItem(ctx, &dynamodb.PutItemInput{TableName: new("events"), Item: item})
			}
			return nil, err
		},
		func() ([]Event, error) { return nil, store.Of(c.db, c.events).Put(ctx, e) },
		func() ([]Event, error) { return nil, c.guregu.Put(keyed(e)).Run(ctx) },
	}
}

func (c *clients) patch(ctx context.Context) []contender {
	e := sampleEvent(0)
	return []contender{
		func() ([]Event, error) {
			out, err := c.sdk.UpdateItem(ctx, &dynamodb.UpdateItemInput{
				TableName: new("events"), Key: design.Item{"pk": text("team#" + e.Home), "sk": text(sortKey(e.Date))},
				UpdateExpression: new("SET #sport = :sport ADD #id :one"), ConditionExpression: new("attribute_exists(pk)"), ReturnValues: types.ReturnValueAllNew,
				ExpressionAttributeNames:  map[string]string{"#sport": "sport", "#id": "eventId"},
				ExpressionAttributeValues: design.Item{":sport": text(e.Sport), ":one": &types.AttributeValueMemberN{Value: "1"}},
			})
			if err != nil {
				return nil, err
			}
			found := make([]Event, 1)
			return found, attributevalue.UnmarshalMap(out.Attributes, &found[0])
		},
		func() ([]Event, error) {
			found, err := store.Of(c.db, c.events).Patch(ctx, eventKey{e.Home, e.Date}, store.Set("sport", e.Sport), store.Increment("eventId", 1))
			return []Event{found}, err
		},
		func() ([]Event, error) {
			found := make([]Event, 1)
			update := c.guregu.Update("pk", "team#"+e.Home).Range("sk", sortKey(e.Date)).Set("sport", e.Sport).Add("eventId", 1)
			return found, update.If("attribute_exists(pk)").Value(ctx, &found[0])
		},
	}
}

func (c *clients) count(ctx context.Context) []contender {
	team := sampleEvent(0).Home
	return []contender{
		func() ([]Event, error) {
			_, err := c.sdk.Query(ctx, &dynamodb.QueryInput{
				TableName: new("events"), KeyConditionExpression: new("pk = :pk AND begins_with(sk, :sk)"), Select: types.SelectCount,
				ExpressionAttributeValues: design.Item{":pk": text("team#" + team), ":sk": text("event#")},
			})
			return nil, err
		},
		func() ([]Event, error) {
			_, err := store.Query(c.db, c.atHome, home{team}).Count(ctx)
			return nil, err
		},
		func() ([]Event, error) {
			_, err := c.guregu.Get("pk", "team#"+team).Range("sk", dynamo.BeginsWith, "event#").Count(ctx)
			return nil, err
		},
	}
}

func (c *clients) query(ctx context.Context, size int) []contender {
	team := sampleEvent(0).Home
	return []contender{
		func() (found []Event, err error) {
			in := &dynamodb.QueryInput{
				TableName: new("events"), KeyConditionExpression: new("pk = :pk AND begins_with(sk, :sk)"),
				ExpressionAttributeValues: design.Item{":pk": text("team#" + team), ":sk": text("event#")},
			}
			if size > 0 {
				in.Limit = new(int32(size))
			}
			out, err := c.sdk.Query(ctx, in)
			if err == nil {
				err = attributevalue.UnmarshalListOfMaps(out.Items, &found)
			}
			return found, err
		},
		func() ([]Event, error) {
			page, err := store.Query(c.db, c.atHome, home{team}).Page(ctx, size, "")
			return page.Items, err
		},
		func() (found []Event, err error) {
			err = c.guregu.Get("pk", "team#"+team).Range("sk", dynamo.BeginsWith, "event#").SearchLimit(size).All(ctx, &found)
			return found, err
		},
	}
}
