package gateway_test

import (
	"encoding/json"
	"errors"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/gateway"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

type (
	shop struct {
		Shop string `dynamodbav:"shop"`
	}
	orderKey struct {
		shop
		ID string `dynamodbav:"id"`
	}
	city struct {
		City string `dynamodbav:"city"`
	}
	parties struct {
		Buyer  string `dynamodbav:"buyer"`
		Seller string `dynamodbav:"seller"`
	}
	name struct {
		Name string `dynamodbav:"name"`
	}
	size struct {
		Size int `dynamodbav:"size"`
	}
	common struct {
		orderKey
		city
		parties
	}
	order struct {
		common
		name
		size
	}
	renamedOrder struct {
		common
		size
		Title string `dynamodbav:"title"`
	}
	grams struct {
		Grams int `dynamodbav:"grams"`
	}
	filledOrder struct {
		common
		name
		grams
		Search string `dynamodbav:"search"`
	}
	cityKey struct {
		city
		orderKey
	}
	party struct {
		Party string `dynamodbav:"party"`
	}
)

// model returns a model of shops and their orders, which are listed by city.
func model[Order, Key any](table []ap.TableOption, options []ap.EntityOption, more func(*ap.Entity[Order, Key])) *ap.Model {
	m := ap.NewModel("shops")
	t := m.Table("shops", table...)
	ap.NewEntity[shop, shop](t, "shop")
	orders := ap.NewEntity[Order, Key](t, "order", options...)
	ap.NewQuery[city, ap.Unordered](orders, "by_city")
	if more != nil {
		more(orders)
	}
	return m
}

// changes holds a second model for each kind of step.
func changes() map[string]*ap.Model {
	toGrams := design.NewConversion("grams",
		func(s size) (grams, error) { return grams{s.Size * 1000}, nil }, func(g grams) (size, error) { return size{g.Grams / 1000}, nil })
	return map[string]*ap.Model{
		"new table": model[order, orderKey]([]ap.TableOption{ap.Named("shops2")}, nil, nil),
		"new keys":  model[order, cityKey](nil, nil, nil),
		"copies": model(nil, nil, func(e *ap.Entity[order, orderKey]) {
			ap.NewQuery[party, ap.Unordered](e, "by_party", ap.AnyOf("party", "buyer", "seller"), ap.OneRequest())
		}),
		"new index": model(nil, nil, func(e *ap.Entity[order, orderKey]) { ap.NewQuery[name, ap.Unordered](e, "by_name") }),
		"rename":    model[renamedOrder, orderKey](nil, []ap.EntityOption{ap.Renamed("name", "title")}, nil),
		"fills":     model[filledOrder, orderKey](nil, []ap.EntityOption{ap.Converted(toGrams), ap.Computed(design.Lower("name", "search"))}, nil),
	}
}

// world is a stage on an emulator of its own, which also has a table outside the model.
type world struct {
	*migrations.Runner
	t      *testing.T
	config migrations.Config
	direct wire.Service
	// proxy stands between the gateways and the emulator.
	proxy *faults.Proxy
}

// newWorld returns a stage at a step of the history that goes to the model, and through its contract step if it needs one.
func newWorld(t *testing.T, to *ap.Model, step int) *world {
	t.Helper()
	h := testkit.Next(t, model[order, orderKey](nil, nil, nil), nil, ap.NextOptions{})
	h = testkit.Next(t, to, testkit.Next(t, to, h, ap.NextOptions{}), ap.NextOptions{Contract: true})
	w := &world{t: t, direct: emulator.New(emulator.Options{}).Service()}
	w.proxy = faults.Wrap(w.direct, faults.Options{Seed: 1})
	t.Cleanup(func() { w.proxy.Close() })
	w.config = migrations.Config{History: h, Transforms: to.Transforms(), Stage: design.Stage{Name: design.LocalName}, AWS: emulator.InProcess(w.direct), WorkDir: t.TempDir()}
	w.Runner = testkit.Must(migrations.New(w.config))(t)
	testkit.Must(w.Up(t.Context(), migrations.UpOptions{To: min(step, len(h)), Released: true}))(t)
	w.ok(send(w.direct, "CreateTable", `{"TableName":"audit","BillingMode":"PAY_PER_REQUEST",
		"KeySchema":[{"AttributeName":"id","KeyType":"HASH"}],"AttributeDefinitions":[{"AttributeName":"id","AttributeType":"S"}]}`))
	return w
}

func (w *world) gatewayConfig(speaks int) gateway.Config {
	c := w.config
	return gateway.Config{AWS: emulator.InProcess(w.proxy.Service()), Model: "shops", Stage: c.Stage, Speaks: speaks, History: c.History, Transforms: c.Transforms}
}

func (w *world) gateway(speaks int) wire.Service {
	w.t.Helper()
	return testkit.Must(gateway.Open(w.t.Context(), w.gatewayConfig(speaks)))(w.t).Serve
}

// hold takes the stage to where step 2 is verified, and not cut over.
func (w *world) hold() {
	w.t.Helper()
	if _, err := w.Up(w.t.Context(), migrations.UpOptions{To: 2, Released: true, Hold: true}); !waits(err) {
		w.t.Fatalf("up --hold: %v", err)
	}
}

func waits(err error) bool {
	_, ok := errors.AsType[*migrations.WaitingError](err)
	return ok
}

func (w *world) ok(reply wire.Reply) {
	w.t.Helper()
	if !reply.OK() {
		w.t.Fatalf("%s", reply.Body)
	}
}

func send(to wire.Service, op, body string) wire.Reply {
	return to(wire.NewRequest("DynamoDB_20120810."+op, []byte(body)))
}

func text(v any) string {
	body, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(body)
}
