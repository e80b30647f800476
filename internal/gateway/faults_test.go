package gateway_test

import (
	"context"
	"sync"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

func TestALedgerThatIsGoneOrDeniedGivesARetryableError(t *testing.T) {
	t.Parallel()
	for _, code := range []string{"ResourceNotFoundException", "AccessDeniedException"} {
		t.Run(code, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				w := newWorld(t, changes()["new table"], 1)
				w.ok(send(w.direct, "PutItem", put))
				w.hold()
				g, before := w.gateway(1), w.contents()
				w.proxy.On(faults.Match{Table: "shops-ledger"}, faults.Fail(code, "no"))
				expect(t, send(g, "TransactWriteItems", countOnce("within the lease")), "InternalServerError", "shops-ledger")
				time.Sleep(2 * time.Second)
				for op, body := range map[string]string{"UpdateItem": count, "GetItem": get, "BatchWriteItem": `{"RequestItems":{"shops":[{"DeleteRequest":{"Key":{` + key + `}}}]}}`} {
					expect(t, send(g, op, body), "InternalServerError", "shops-ledger")
				}
				if w.contents() != before {
					t.Errorf("it wrote: %s", w.contents())
				}
				w.proxy.Clear()
				w.ok(send(g, "TransactWriteItems", countOnce("within the lease")))
				w.proxy.On(faults.Match{Table: "shops"}, faults.Fail(code, "no"))
				expect(t, send(g, "UpdateItem", count), code)
			})
		})
	}
}

func TestAMigrationsTransactionFailsNoWriteThatIsPassedOn(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		var meet func()
		w := newWorld(t, change{to: model(nil, nil, func(_ *ap.Table, e *ap.Entity[order, orderKey]) {
			ap.Rewrite("double", e, func(_ context.Context, s *size) error {
				meet()
				s.Size *= 2
				return nil
			})
		})}, 1)
		g := w.gateway(1)
		w.ok(send(g, "PutItem", put))
		conflict := func() { w.proxy.On(faults.Match{Table: "shops", Times: 1}, faults.Conflict()) }
		conflict()
		expect(t, send(g, "UpdateItem", count), "TransactionConflictException") // At rest, that is the program's own doing.
		meet = sync.OnceFunc(func() {
			for op, body := range map[string]string{"UpdateItem": count, "TransactWriteItems": countOnce("token")} {
				conflict()
				if reply := send(g, op, body); !reply.OK() {
					t.Errorf("%s: %s", op, reply.Body)
				}
			}
		})
		testkit.Must(w.Up(t.Context(), migrations.UpOptions{Released: true}))(t)
		expect(t, send(g, "GetItem", get), `"hits":{"N":"2"}`, `"size":{"N":"2"}`)
	})
}

func TestWritesOfOneItemTakeTurns(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := newWorld(t, changes()["new table"], 1)
		w.ok(send(w.direct, "PutItem", put))
		w.hold()
		g := w.gateway(1)
		w.proxy.On(faults.Match{}, faults.Delay(time.Millisecond, time.Millisecond))
		var all sync.WaitGroup
		for range 100 {
			all.Go(func() { expect(t, send(g, "UpdateItem", count), "{}") })
		}
		all.Wait()
		if expect(t, send(w.direct, "GetItem", get), `"hits":{"N":"100"}`); w.proxy.Count("TransactWriteItems", "shops") != 100 {
			t.Errorf("they took %d transactions", w.proxy.Count("TransactWriteItems", "shops"))
		}
	})
}

// After a key change, an update through the old layout can move the record that a rewrite is about to change.
func TestARewriteChangesEachRecordOnceWhileAGatewayMovesIt(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		var move func(city string)
		var once sync.Once
		w := newWorld(t, change{to: model(nil, nil, func(_ *ap.Table, e *ap.Entity[order, cityKey]) {
			ap.Rewrite("double", e, func(_ context.Context, s *size) error {
				once.Do(func() { move("Lima") })
				s.Size *= 2
				return nil
			})
		})}, 1)
		g := w.gateway(1)
		move = func(city string) {
			expect(t, send(g, "TransactWriteItems", `{"ClientRequestToken":"`+city+`","TransactItems":[{"Update":{"TableName":"shops","Key":{`+key+`},
				"UpdateExpression":"SET city = :c, gsi1pk = :k","ExpressionAttributeValues":{":c":{"S":"`+city+`"},":k":{"S":"order#`+city+`#"}}}}]}`), "{}")
		}
		w.ok(send(g, "PutItem", put))
		testkit.Must(w.Up(t.Context(), migrations.UpOptions{To: 3, Released: true}))(t)
		expect(t, send(g, "GetItem", get), `"city":{"S":"Lima"}`, `"size":{"N":"2"}`)
	})
}
