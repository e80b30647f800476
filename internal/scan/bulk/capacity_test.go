package bulk

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

// account is an emulator whose tables "old" and "new" have partitions that throttle. Each has a
// GSI on the attribute "group". Replies take 5 ms of simulated time.
type account struct {
	*emulator.Emulator
	t     *testing.T
	pacer *pace.Pacer
	items int
}

// load says what the table "old" holds.
type load struct {
	items, size, groups int
	limit               emulator.Limit
	provisioned         bool
}

func newAccount(t *testing.T, l load) *account {
	a := &account{Emulator: emulator.New(emulator.Options{}), t: t, items: l.items}
	client := dynamodb.NewFromConfig(emulator.Config("http://127.0.0.1:9"), func(o *dynamodb.Options) {
		o.HTTPClient = wire.Service(func(r wire.Request) wire.Reply {
			time.Sleep(2 * time.Millisecond)
			defer time.Sleep(3 * time.Millisecond)
			return a.Service()(r)
		})
	})
	a.pacer = pace.New(client)
	key := func(name string) []types.KeySchemaElement {
		return []types.KeySchemaElement{{AttributeName: &name, KeyType: types.KeyTypeHash}}
	}
	for _, name := range []string{"old", "new"} {
		_, err := client.CreateTable(t.Context(), &dynamodb.CreateTableInput{
			TableName: &name, BillingMode: types.BillingModePayPerRequest, KeySchema: key("pk"),
			AttributeDefinitions: []types.AttributeDefinition{{AttributeName: new("pk"), AttributeType: "S"}, {AttributeName: new("group"), AttributeType: "S"}},
			GlobalSecondaryIndexes: []types.GlobalSecondaryIndex{
				{IndexName: new("groups"), KeySchema: key("group"), Projection: &types.Projection{ProjectionType: types.ProjectionTypeAll}},
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		a.SetLimits(name, emulator.Limits{Table: l.limit, Index: l.limit, Provisioned: l.provisioned})
	}
	padding := strings.Repeat("x", l.size)
	for i := range l.items {
		if err := a.Seed("old", fmt.Appendf(nil, `{"pk":{"S":"%d"},"group":{"S":"%d"},"text":{"S":%q}}`, i, i%l.groups, padding)); err != nil {
			t.Fatal(err)
		}
	}
	return a
}

func (a *account) run(page func(context.Context, *Page) error) time.Duration {
	a.t.Helper()
	began := time.Now()
	segments, err := Segments(a.t.Context(), a.pacer, "old")
	if err == nil {
		err = Run(a.t.Context(), Job{Pacer: a.pacer, Table: "old", Segments: segments, Page: page})
	}
	if err != nil {
		a.t.Fatal(err)
	}
	return time.Since(began)
}

// backfill gives every item of "old" an attribute, with a request for each.
func (a *account) backfill() time.Duration {
	return a.run(func(ctx context.Context, page *Page) error {
		return page.Each(ctx, page.Items, func(ctx context.Context, item design.Item) error {
			_, err := a.pacer.Client().UpdateItem(pace.ExpectItem(ctx, item), &dynamodb.UpdateItemInput{
				TableName: new("old"), Key: design.Item{"pk": item["pk"]}, UpdateExpression: new("SET added = pk"),
			})
			return err
		})
	})
}

// serve writes to "old" at random moments, and never retries, until stop is called. Each write
// takes a unit. stop returns how many there were, and how many of them were throttled.
func (a *account) serve(rate float64, item func(*rand.Rand) (key, group int)) (stop func() (writes, throttled int)) {
	var writes, throttled int
	var running sync.WaitGroup
	done, random := make(chan struct{}), rand.New(rand.NewPCG(1, 2))
	running.Go(func() {
		for ; !Closed(done); writes++ {
			time.Sleep(time.Duration(random.ExpFloat64() / rate * float64(time.Second)))
			key, group := item(random)
			body := fmt.Appendf(nil, `{"TableName":"old","Item":{"pk":{"S":"app%d"},"group":{"S":"%d"},"n":{"N":"%d"}}}`, key, group, writes)
			if reply := a.Service()(wire.NewRequest("DynamoDB_20120810.PutItem", body)); strings.Contains(string(reply.Body), "ThroughputExceeded") {
				throttled++
			} else if !reply.OK() {
				a.t.Errorf("the application failed: %s", reply.Body)
				return
			}
		}
	})
	return func() (int, int) {
		close(done)
		running.Wait()
		return writes, throttled
	}
}

func TestTheApplicationComesFirst(t *testing.T) {
	t.Parallel()
	five := emulator.Limit{Partitions: 5}
	spread := func(r *rand.Rand) (key, group int) { key = r.IntN(5000); return key, key }
	oneKey := func(*rand.Rand) (key, group int) { return 0, 0 }
	for name, c := range map[string]struct {
		load
		rate float64
		item func(*rand.Rand) (key, group int)
		// The migration must still get least units a second. It can learn of a hot partition only by
		// being throttled, and the application then loses some writes too. Chance moves both figures
		// from run to run, so the bounds are far from what is usual.
		least float64
		lost  int
	}{
		"on demand":                  {load{items: 2000, size: 9000, groups: 1000, limit: five}, 1500, spread, 1250, 0},
		"a hot key":                  {load{items: 2000, size: 9000, groups: 1000, limit: five}, 800, oneKey, 150, 200},
		"a hot key, and small items": {load{items: 12_000, size: 200, groups: 1000, limit: five}, 800, oneKey, 100, 60},
		"an index with only one key": {load{items: 600, size: 9000, groups: 1, limit: five}, 400, func(r *rand.Rand) (int, int) { return r.IntN(200), 0 }, 400, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				a := newAccount(t, c.load)
				stop := a.serve(c.rate, c.item)
				took := a.backfill()
				writes, throttled := stop()
				rate := float64(c.items*(1+c.size/1024)) / took.Seconds()
				t.Logf("%d of the application's %d writes were throttled, in %s at %.0f units a second", throttled, writes, took, rate)
				if throttled > c.lost+writes/10_000 || rate < c.least {
					t.Fail()
				}
			})
		})
	}
}

func TestANewTableIsFilledWithFewThrottles(t *testing.T) {
	t.Parallel()
	six := emulator.Limit{Partitions: 6}
	for _, l := range []struct {
		load
		mostThrottled, leastUsed float64
	}{
		{load{items: 30_000, size: 150, groups: 2000, limit: six}, 0.05, 0.85},
		// A partition's reserve holds only ten such writes, so chance alone often empties it.
		{load{items: 300, size: 100_000, groups: 2000, limit: six}, 1, 0.6},
	} {
		t.Run(fmt.Sprint(l.size), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				a := newAccount(t, l.load)
				a.pacer.SetExclusive("new")
				target := Table{"new", &design.Table{Partition: design.Attribute{Name: "pk", Type: design.String}}}
				a.run(func(_ context.Context, page *Page) error {
					for _, item := range page.Items {
						// One copy keeps its partition key, and so comes in the order of the new table's partitions.
						other := maps.Clone(item)
						other["pk"] = text("other" + pk(item))
						delete(other, "group")
						page.Put(target, item)
						page.Put(target, other)
					}
					return nil
				})
				c := a.Counters()["new"]
				used := c.WriteUnits / (float64(l.limit.Partitions*emulator.PartitionWriteUnits) * (c.LastWrite.Sub(c.FirstWrite) + emulator.Burst).Seconds())
				t.Logf("%d of %d writes were throttled, and %.1f%% of the capacity was used", c.Throttled, c.Writes, 100*used)
				if c.Writes != 2*l.items || float64(c.Throttled) > l.mostThrottled*float64(c.Writes) || used < l.leastUsed {
					t.Fail()
				}
			})
		})
	}
}
