package gateway_test

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

// stored is an item of the table shops, as far as these tests read it.
type stored map[string]struct {
	S, N string
	SS   []string
}

func (w *world) scan(through wire.Service) []stored {
	w.t.Helper()
	return testkit.Must(wire.Decode[struct{ Items []stored }](send(through, "Scan", `{"TableName":"shops"}`).Body))(w.t).Items
}

func TestTagsAndTotalsFollowRandomWritesOfEitherRelease(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := newWorld(t, changes()["tags and totals"], 1)
		p, h := newProgram(t, w.config.History.Step(1)), w.config.History
		write := func(through wire.Service) {
			for range 60 {
				op, in := p.request()
				if reply := send(through, op, text(in)); strings.Contains(string(reply.Body), "Keyshift") {
					t.Fatalf("%s %s: %s", op, text(in), reply.Body)
				}
			}
		}
		old := w.gateway(1)
		write(old)
		testkit.Must(w.Up(t.Context(), migrations.UpOptions{Released: true}))(t)
		newer := w.gateway(len(h))
		for _, through := range []wire.Service{old, newer, old, newer} {
			write(through)
			checkTagsAndTotals(t, w.scan(newer))
		}

		before := w.contents()
		for _, it := range w.scan(newer) {
			if it["tag"].S+it["orders"].N != "" {
				kept := fmt.Sprintf(`{"TableName":"shops","Key":{"pk":{"S":%q},"sk":{"S":%q}}}`, it["pk"].S, it["sk"].S)
				expect(t, send(newer, "DeleteItem", kept), "ValidationException", "are kept from those of order")
			}
		}
		if expect(t, send(old, "PutItem", strings.Replace(put, `"size":{"N":"1"}`, `"size":{"S":"big"}`, 1)), "ValidationException", "is not a number"); w.contents() != before {
			t.Errorf("it wrote: %s", w.contents())
		}
	})
}

// checkTagsAndTotals works out from the orders what must be kept of them.
func checkTagsAndTotals(t *testing.T, items []stored) {
	t.Helper()
	got, want := map[string]int{}, map[string]int{}
	for _, it := range items {
		number := func(name string) int { return testkit.Must(strconv.Atoi(it[name].N))(t) }
		switch id, in := it["shop"].S+it["id"].S, it["city"].S; {
		case it["tag"].S != "":
			got[id+it["tag"].S]++
		case it["orders"].N != "":
			got["orders "+in], got["sizes "+in] = number("orders"), number("sizes")
		case it["size"].N != "":
			want["orders "+in]++
			want["sizes "+in] += number("size")
			for _, tag := range it["tags"].SS {
				want[id+tag]++
			}
		}
	}
	if !maps.Equal(got, want) || len(want) == 0 {
		t.Errorf("the table keeps %v, and its orders give %v", got, want)
	}
}

func TestAUniqueValueIsHeldAndGivenUp(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := newWorld(t, change{to: model[order, orderKey](nil, []ap.EntityOption{ap.UniqueIgnoringCase("name")}, nil)}, 1)
		w.ok(send(w.direct, "PutItem", put))
		testkit.Must(w.Up(t.Context(), migrations.UpOptions{Released: true}))(t)
		second := strings.NewReplacer("1#", "2#", `"id":{"S":"1"}`, `"id":{"S":"2"}`, "Pen", "PEN").Replace(put)
		rename := strings.NewReplacer("ADD hits :1", "SET #n = :1", `{"N":"1"}}`, `{"S":"Ink"}},"ExpressionAttributeNames":{"#n":"name"}`).Replace(count)
		for speaks := 1; speaks <= 2; speaks++ {
			g, before := w.gateway(speaks), w.contents()
			expect(t, send(g, "PutItem", second), "ValidationException", "another record has that key", "name")
			if expect(t, send(g, "TransactWriteItems", `{"TransactItems":[{"Put":`+second+`}]}`), "ValidationException"); w.contents() != before {
				t.Errorf("it wrote: %s", w.contents())
			}
			w.ok(send(g, "TransactWriteItems", `{"TransactItems":[{"Put":`+second+`},{"Update":`+rename+`}]}`))
			expect(t, send(g, "PutItem", put), "ValidationException", "another record has that key")
			w.ok(send(g, "DeleteItem", strings.Replace(get, "order#1#", "order#2#", 1)))
			w.ok(send(g, "PutItem", put))
		}
		testkit.Must(w.Verify(t.Context(), migrations.VerifyOptions{}))(t)
	})
}

func TestANumberThatAProgramGivesRaisesItsCounter(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		type counter struct {
			city
			Last int `dynamodbav:"last"`
		}
		w := newWorld(t, change{to: model(nil, nil, func(t *ap.Table, e *ap.Entity[order, orderKey]) {
			ap.NewEntity[counter, city](t, "counter", ap.KeptFrom(e, ap.Numbering("last", "size")))
		})}, 9)
		g := w.gateway(len(w.config.History))
		expect(t, send(g, "PutItem", strings.Replace(put, `,"size":{"N":"1"}`, "", 1)), "ValidationException", "number")
		expect(t, send(w.direct, "Scan", `{"TableName":"shops"}`), `"Count":0`)
		w.ok(send(g, "PutItem", strings.Replace(put, `"size":{"N":"1"}`, `"size":{"N":"7"}`, 1)))
		expect(t, send(g, "Scan", `{"TableName":"shops"}`), `"last":{"N":"7"}`)
	})
}
