package gateway_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/gateway"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

// world is a stage on an emulator of its own, which also has a table outside the model.
type world struct {
	*migrations.Runner
	t      *testing.T
	config migrations.Config
	direct wire.Service
	// proxy stands between the gateways and the emulator.
	proxy *faults.Proxy
}

// newWorld returns a stage at a step of the change's history, which ends in a contract step if it needs one.
func newWorld(t *testing.T, c change, step int) *world {
	t.Helper()
	h := testkit.Next(t, cmp.Or(c.from, model[order, orderKey](nil, nil, nil)), nil, ap.NextOptions{})
	h = testkit.Next(t, c.to, testkit.Next(t, c.to, h, ap.NextOptions{}), ap.NextOptions{Contract: true})
	w := &world{t: t, direct: emulator.New(emulator.Options{Seed: uint64(step), ExpiryDelay: 48 * time.Hour}).Service()}
	w.proxy = faults.Wrap(w.direct, faults.Options{Seed: 1})
	t.Cleanup(func() { w.proxy.Close() })
	w.config = migrations.Config{History: h, Transforms: c.to.Transforms(), Stage: design.Stage{Name: design.LocalName, ForeignWriters: c.mirror, AllowDuplicates: true}, AWS: emulator.InProcess(w.direct), WorkDir: t.TempDir()}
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
