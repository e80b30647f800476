package gateway_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/gateway"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

const (
	key    = `"pk":{"S":"shop#a#"},"sk":{"S":"order#1#"}`
	fields = `"shop":{"S":"a"},"id":{"S":"1"},"city":{"S":"Oslo"},"buyer":{"S":"x"},"seller":{"S":"v"},"name":{"S":"Pen"},"size":{"N":"1"}`
	index  = `"gsi1pk":{"S":"order#Oslo#"},"gsi1sk":{"S":"order#a#1#"}`
	item   = `{` + key + `,` + fields + `,` + index + `}`
	put    = `{"TableName":"shops","Item":` + item + `}`
	get    = `{"TableName":"shops","Key":{` + key + `},"ConsistentRead":true}`
	count  = `{"TableName":"shops","Key":{` + key + `},"UpdateExpression":"ADD hits :1","ExpressionAttributeValues":{":1":{"N":"1"}}}`
)

func countOnce(token string) string {
	return `{"ClientRequestToken":"` + token + `","TransactItems":[{"Update":` + count + `}]}`
}

func expect(t *testing.T, reply wire.Reply, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(string(reply.Body), part) {
			t.Errorf("got %s, want %s", reply.Body, part)
		}
	}
}

// contents returns all that the model's tables hold.
func (w *world) contents() string {
	return string(send(w.direct, "Scan", `{"TableName":"shops"}`).Body) + string(send(w.direct, "Scan", `{"TableName":"shops2"}`).Body)
}

func TestWhatCannotBeKeptInStepIsRefusedAndNothingIsWritten(t *testing.T) {
	t.Parallel()
	changed := func(from, to string) string { return strings.Replace(put, from, to, 1) }
	stray := `{"pk":{"S":"other"},"sk":{"S":"thing"}}`
	for _, c := range []struct{ change, op, body, cause string }{
		{"new table", "PutItem", `{"TableName":"shops","Item":` + stray + `}`, "match no entity"},
		{"new table", "PutItem", changed(`order#Oslo#`, `order#Lima#`), `\"gsi1pk\" is not what the fields`},
		{"new table", "PutItem", changed(`"id":{"S":"1"}`, `"id":{"S":"2"}`), "keys and fields agree"},
		{"new table", "UpdateItem", strings.Replace(count, "ADD hits", "REMOVE gsi1pk, gsi1sk ADD hits", 1), "keys and fields agree"},
		{"new table", "BatchWriteItem", `{"RequestItems":{"shops":[{"DeleteRequest":{"Key":{` + key + `}}},{"PutRequest":{"Item":` + stray + `}}]}}`, "match no entity"},
		{"new table", "ExecuteStatement", `{"Statement":"DELETE FROM \"shops\""}`, "ExecuteStatement is not available"},
		{"new table", "DeleteTable", `{"TableName":"shops"}`, "DeleteTable is not available"},
		{"new table", "PutItem", changed(`"shops"`, `"shops2"`), "not in the layout of step 1"},
		{"new table", "PutItem", changed(`"shops"`, `"arn:aws:dynamodb:us-east-1:123456789012:table/shops"`), "not by its ARN"},
		{"new index", "PutItem", changed(`"name":{"S":"Pen"}`, `"name":{"N":"1"}`), `\"name\" is part of a key`},
		{"rename", "PutItem", changed(`"size"`, `"title":{"S":"Mine"},"size"`), `needs the attribute \"title\"`},
		{"fills", "PutItem", changed(`"size":{"N":"1"}`, `"size":{"S":"big"}`), `the function \"grams\" failed`},
	} {
		t.Run(c.cause, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				w := newWorld(t, changes()[c.change], 1)
				w.ok(send(w.direct, "PutItem", put))
				w.hold()
				before := w.contents()
				if expect(t, send(w.gateway(1), c.op, c.body), "ValidationException", c.cause); w.contents() != before {
					t.Errorf("it wrote: %s", w.contents())
				}
			})
		})
	}
}

func TestAKeyThatIsEmptyOrTooLongIsRefusedAsByDynamoDB(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := newWorld(t, changes()["new table"], 1)
		w.hold()
		g, before := w.gateway(1), w.contents()
		for _, sort := range []string{"", strings.Repeat("x", 1025)} {
			bad := `{"pk":{"S":"shop#a#"},"sk":{"S":"` + sort + `"}}`
			for _, r := range [][2]string{
				{"DeleteItem", `{"TableName":"shops","Key":` + bad + `}`},
				{"BatchWriteItem", `{"RequestItems":{"shops":[{"DeleteRequest":{"Key":` + bad + `}},{"PutRequest":{"Item":` + item + `}}]}}`},
				{"TransactWriteItems", `{"ClientRequestToken":"t","TransactItems":[{"Delete":{"TableName":"shops","Key":` + bad + `}},{"Put":` + put + `}]}`},
				{"TransactWriteItems", `{"TransactItems":[{"Put":{"TableName":"shops","Item":` + bad + `}}]}`},
			} {
				type failure struct {
					Type                string `json:"__type"`
					CancellationReasons []struct{ Code string }
				}
				answer := func(s wire.Service) string {
					return text(testkit.Must(wire.Decode[failure](send(s, r[0], r[1]).Body))(t))
				}
				if got, want := answer(g), answer(w.direct); got != want || w.contents() != before {
					t.Errorf("%s with a key of %d bytes: got %s, want %s", r[0], len(sort), got, want)
				}
			}
		}
	})
}

func TestPartiQLShowsNoMark(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := newWorld(t, changes()["new table"], 1)
		for op, reply := range map[string]string{"ExecuteStatement": `{"Items":[{%s}]}`, "BatchExecuteStatement": `{"Responses":[{"Item":{%s}}]}`} {
			const own = `"pk":{"S":"a"}`
			w.proxy.On(faults.Match{Op: op}, faults.Func(func(faults.Request, func(faults.Request) faults.Reply) faults.Reply {
				return wire.Success(fmt.Appendf(nil, reply, own+`,"keyshift:owner":{"S":"b"}`))
			}))
			expect(t, send(w.gateway(1), op, `{"Statement":"SELECT * FROM shops"}`), fmt.Sprintf(reply, own))
		}
	})
}

func TestTheLeaseIsTheRoutesWhateverTheGatewayIsTold(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		config := newWorld(t, changes()["new table"], 1).gatewayConfig(1)
		want := config.Stage.Waits().RouteLease
		config.Stage.Timing.RouteLease = time.Hour
		if got := testkit.Must(gateway.Open(t.Context(), config))(t).Lease(); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestTheGatewayKeepsTheCopiesOfItsLayout(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := newWorld(t, changes()["copies"], 1)
		w.ok(send(w.direct, "PutItem", put))
		testkit.Must(w.Up(t.Context(), migrations.UpOptions{Released: true}))(t)
		g := w.gateway(2)
		w.ok(send(g, "UpdateItem", count))
		page := testkit.Must(wire.Decode[struct{ Items []wire.Item }](send(g, "Scan", `{"TableName":"shops","FilterExpression":"attribute_exists(hits)"}`).Body))(t)
		refused := 0
		for _, copied := range page.Items {
			reply := send(g, "PutItem", text(object{"TableName": "shops", "Item": copied}))
			if strings.Contains(string(reply.Body), "which the gateway keeps up to date") {
				refused++
			}
		}
		if len(page.Items) != 3 || refused != 2 {
			t.Errorf("of %d items, %d are refused", len(page.Items), refused)
		}
	})
}

func TestALayoutIsServedFromReadyUntilAContractStepThatWaitsForIt(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w, ctx := newWorld(t, changes()["new table"], 1), t.Context()
		config := w.gatewayConfig(1)
		config.History, config.Transforms = nil, nil
		old, newer := testkit.Must(gateway.Open(ctx, config))(t), w.gateway(2)
		newGet := strings.Replace(get, `"shops"`, `"shops2"`, 1)
		w.ok(send(old.Serve, "PutItem", put))
		expect(t, send(newer, "GetItem", newGet), "step 2 is not ready")
		w.hold()
		expect(t, send(newer, "GetItem", newGet), "Oslo")
		testkit.Must(w.Cutover(ctx, migrations.CutoverOptions{}))(t)

		old = testkit.Must(gateway.Open(ctx, config))(t) // The ledger still has its layout.
		if _, err := w.Up(ctx, migrations.UpOptions{Released: true}); !waits(err) || !strings.Contains(err.Error(), "step 1") {
			t.Fatalf("with the old layout in use: %v", err)
		}
		w.ok(send(old.Serve, "UpdateItem", count))
		time.Sleep(time.Minute)
		w.ok(send(newer, "GetItem", newGet))
		testkit.Must(w.Up(ctx, migrations.UpOptions{Released: true}))(t)
		expect(t, send(newer, "GetItem", newGet), `"hits":{"N":"1"}`)
		if expect(t, send(old.Serve, "UpdateItem", count), "ValidationException", "a later step's layout"); old.Check(ctx) == nil {
			t.Error("the old gateway is healthy")
		}
	})
}

func TestNoWriteIsLostOrDoubledUnderFaults(t *testing.T) {
	t.Parallel()
	for _, change := range []string{"new keys", "rename"} {
		t.Run(change, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				w, ctx := newWorld(t, changes()[change], 1), t.Context()
				w.ok(send(w.direct, "PutItem", put))
				w.hold()
				gateways := []wire.Service{w.gateway(1), w.gateway(1)}
				w.proxy.Chaos(faults.Rates{DropReply: 0.1, LandLate: 0.05, Conflict: 0.1, Throttle: 0.05, Delay: 0.5, ServerError: 0.05, MaxDelay: 300 * time.Millisecond})
				const writers, each = 3, 15
				var all sync.WaitGroup
				var retries atomic.Int64
				for writer := range writers {
					all.Go(func() { countWithRetries(t, gateways, writer, each, &retries) })
				}
				for _, back := range []bool{false, true, false} {
					time.Sleep(3 * time.Second)
					testkit.Must(w.Cutover(ctx, migrations.CutoverOptions{Back: back}))(t)
				}
				all.Wait()
				time.Sleep(time.Minute)
				expect(t, send(w.direct, "GetItem", get), fmt.Sprintf(`"hits":{"N":"%d"}`, writers*each))
				testkit.Must(w.Verify(ctx, migrations.VerifyOptions{}))(t)
			})
		})
	}
}

func TestATokenTakesEffectOnceAcrossAChangeOfRoute(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := newWorld(t, changes()["new table"], 1)
		g := w.gateway(1)
		w.ok(send(g, "PutItem", put))
		w.ok(send(g, "TransactWriteItems", countOnce("passed on")))
		w.hold()
		expect(t, send(g, "TransactWriteItems", countOnce("passed on")), "InternalServerError", "may or may not")
		w.ok(send(g, "TransactWriteItems", countOnce("translated")))
		expect(t, send(g, "TransactWriteItems", strings.Replace(countOnce("translated"), "hits", "misses", 1)), "IdempotentParameterMismatch")
		testkit.Must(w.Abort(t.Context(), migrations.AbortOptions{}))(t)
		time.Sleep(time.Minute)
		w.ok(send(g, "TransactWriteItems", countOnce("translated")))
		expect(t, send(g, "GetItem", get), `"hits":{"N":"2"}`)
	})
}

func TestRequestsAndALostLedger(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := newWorld(t, changes()["new keys"], 1)
		g := w.gateway(1)
		var sent []string
		var ledgerDown bool
		w.proxy.On(faults.Match{}, faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
			if !strings.Contains(string(r.Body), "shops-ledger") {
				sent = append(sent, r.Op+" "+string(r.Body))
			} else if ledgerDown {
				return faults.Reply{}
			}
			return next(r)
		}))
		if w.ok(send(g, "PutItem", put)); len(sent) != 1 || sent[0] != "PutItem "+put {
			t.Errorf("at rest it sent %q", sent)
		}
		w.hold()
		for range 2 {
			time.Sleep(2 * time.Second)
			sent = nil
			if w.ok(send(g, "UpdateItem", count)); len(sent) != 2 {
				t.Errorf("during the move it sent %q", sent)
			}
			testkit.Must(w.Up(t.Context(), migrations.UpOptions{To: 2, Released: true}))(t)
		}

		ledgerDown, sent = true, nil
		time.Sleep(2 * time.Second)
		if reply := send(g, "UpdateItem", count); reply.Status != 500 || sent != nil {
			t.Errorf("with no ledger it sent %q, and answered %s", sent, reply.Body)
		}
		w.ok(send(g, "PutItem", `{"TableName":"audit","Item":{"id":{"S":"a"}}}`))
	})
}

// countWithRetries repeats each request with its token, as an SDK does after a failure, and here through the other gateway.
func countWithRetries(t *testing.T, gateways []wire.Service, writer, times int, retries *atomic.Int64) {
	t.Helper()
	for i := range times {
		for try := 0; !send(gateways[try%2], "TransactWriteItems", countOnce(fmt.Sprint(writer, "-", i))).OK() || try == 0; try++ {
			if retries.Add(1) > 1000 {
				t.Error("a write never succeeds")
				return
			}
		}
	}
}
