package gateway_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/request"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

// keepingTokens makes a cancelled transaction keep its token, as DynamoDB may. The emulator's does not.
func keepingTokens(service wire.Service) wire.Service {
	var mu sync.Mutex
	kept := map[string]uint64{}
	return func(r wire.Request) wire.Reply {
		in, err := request.ParseTransactWrite(r.Body)
		if r.Op != "TransactWriteItems" || err != nil || in.Token == "" {
			return service(r)
		}
		mu.Lock()
		defer mu.Unlock()
		if first, used := kept[in.Token]; used && first != in.Fingerprint {
			return wire.Failure(ddb.Errorf("IdempotentParameterMismatchException", "The token is in use."))
		}
		reply := service(r)
		if strings.Contains(string(reply.Body), "TransactionCanceledException") {
			kept[in.Token] = in.Fingerprint
		}
		return reply
	}
}

// eitherWay runs a test on a stage with one order, where cancelled transactions free their tokens and where they keep them.
func eitherWay(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	t.Parallel()
	for _, keeps := range []bool{false, true} {
		t.Run(fmt.Sprint("keeps=", keeps), func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				w := newWorld(t, changes()["new table"], 1)
				if w.ok(send(w.direct, "PutItem", put)); keeps {
					w.proxy.Close()
					w.proxy = faults.Wrap(keepingTokens(w.direct), faults.Options{Seed: 1})
				}
				test(t, w)
			})
		})
	}
}

func TestATokenCostsNoRequestOfItsOwn(t *testing.T) {
	eitherWay(t, func(t *testing.T, w *world) {
		takes := func(token, want string) {
			g := w.gateway(1)
			var sent []string
			defer w.proxy.On(faults.Match{}, faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
				sent = append(sent, r.Op)
				return next(r)
			})).Remove()
			if w.ok(send(g, "TransactWriteItems", countOnce(token))); strings.Join(sent, " ") != want {
				t.Errorf("%s it sent %q", token, sent)
			}
		}
		w.hold()
		takes("at first", "TransactGetItems TransactWriteItems")
		time.Sleep(time.Hour)
		takes("later", "TransactGetItems TransactWriteItems")
		testkit.Must(w.Abort(t.Context(), migrations.AbortOptions{}))(t)
		takes("afterwards", "TransactWriteItems")
	})
}

func TestARequestThatWasPassedOnAndItsRepeatAreNotBothApplied(t *testing.T) {
	eitherWay(t, func(t *testing.T, w *world) {
		first := strings.Replace(countOnce("landed"), `"UpdateExpression"`, `"ConditionExpression":"attribute_not_exists(hits)","UpdateExpression"`, 1)
		w.ok(send(w.gateway(1), "TransactWriteItems", first))
		gates := map[string]*faults.Gate{"late": faults.NewGate(), "late, and the repeat loses a race": faults.NewGate()}
		for token, gate := range gates {
			w.proxy.On(faults.Match{Op: "TransactWriteItems", Times: 1}, faults.LandOnRelease(gate))
			expect(t, send(w.gateway(1), "TransactWriteItems", countOnce(token)), "InternalServerError")
		}
		w.hold()
		expect(t, send(w.gateway(1), "TransactWriteItems", first), "InternalServerError", "may or may not")
		w.ok(send(w.gateway(1), "TransactWriteItems", countOnce("late")))
		other := w.gateway(1)
		w.proxy.On(faults.Match{Op: "TransactWriteItems", Times: 1}, faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
			w.ok(send(other, "UpdateItem", count))
			return next(r)
		}))
		w.ok(send(w.gateway(1), "TransactWriteItems", countOnce("late, and the repeat loses a race")))
		for _, gate := range gates {
			gate.Release()
			<-gate.Landed()
		}
		expect(t, send(w.direct, "GetItem", get), `"hits":{"N":"4"}`)
	})
}

func TestAFailedTransactionCanBeRepeatedWithItsToken(t *testing.T) {
	eitherWay(t, func(t *testing.T, w *world) {
		w.hold()
		for i, wait := range []time.Duration{0, time.Hour} {
			time.Sleep(wait)
			id := fmt.Sprintf(`{"id":{"S":"%d"}}`, i)
			check := `}, {"ConditionCheck":{"TableName":"audit","Key":` + id + `,"ConditionExpression":"attribute_exists(id)"}}]}`
			body := strings.TrimSuffix(countOnce(fmt.Sprint(i)), "}]}") + check
			expect(t, send(w.gateway(1), "TransactWriteItems", body), "ConditionalCheckFailed")
			w.ok(send(w.direct, "PutItem", `{"TableName":"audit","Item":`+id+`}`))
			w.ok(send(w.gateway(1), "TransactWriteItems", body))
			w.ok(send(w.gateway(1), "TransactWriteItems", body))
		}
		expect(t, send(w.direct, "GetItem", get), `"hits":{"N":"2"}`)
	})
}

func TestRacingRepeatsTakeEffectOnce(t *testing.T) {
	eitherWay(t, func(t *testing.T, w *world) {
		w.hold()
		gateways := []wire.Service{w.gateway(1), w.gateway(1)}
		w.proxy.Chaos(faults.Rates{Delay: 0.5, MaxDelay: 20 * time.Millisecond})
		var all sync.WaitGroup
		var retries atomic.Int64
		for writer := range 6 {
			all.Go(func() { countWithRetries(t, gateways, writer/2, 5, &retries) })
		}
		all.Wait()
		expect(t, send(w.direct, "GetItem", get), `"hits":{"N":"15"}`)
	})
}
