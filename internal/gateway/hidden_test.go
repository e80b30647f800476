package gateway_test

import (
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

func TestAWriteDoesNotReplaceARecordThatTheProgramCannotSee(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		var h design.History
		for _, withCities := range []bool{false, true} {
			m := ap.NewModel("shops")
			table := m.Table("shops", ap.Key(ap.S("pk")))
			ap.NewEntity[shop, shop](table, "shop", ap.Template("pk", "{shop}"), ap.Mark("kind", "shop"))
			if withCities {
				ap.NewEntity[city, city](table, "city", ap.Template("pk", "{city}"), ap.Mark("kind", "city"))
			}
			h = testkit.Next(t, m, h, ap.NextOptions{})
		}
		w := &world{t: t, direct: emulator.New(emulator.Options{}).Service()}
		w.proxy = faults.Wrap(w.direct, faults.Options{Seed: 1})
		t.Cleanup(func() { w.proxy.Close() })
		w.config = migrations.Config{History: h, Stage: design.Stage{Name: design.LocalName}, AWS: emulator.InProcess(w.direct), WorkDir: t.TempDir()}
		testkit.Must(testkit.Must(migrations.New(w.config))(t).Up(t.Context(), migrations.UpOptions{Released: true}))(t)

		w.ok(send(w.gateway(2), "PutItem", `{"TableName":"shops","Item":{"pk":{"S":"Oslo"},"city":{"S":"Oslo"},"kind":{"S":"city"}}}`))
		expect(t, send(w.gateway(1), "PutItem", `{"TableName":"shops","ConditionExpression":"attribute_not_exists(pk)",
			"Item":{"pk":{"S":"Oslo"},"shop":{"S":"Oslo"},"kind":{"S":"shop"}}}`), "ValidationException", "another record has that key")
		expect(t, send(w.direct, "GetItem", `{"TableName":"shops","Key":{"pk":{"S":"Oslo"}},"ConsistentRead":true}`), `"kind":{"S":"city"}`)
	})
}
