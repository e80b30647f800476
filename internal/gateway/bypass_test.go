package gateway_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

func TestAnUpdateKeepsALaterWriteAndTheEvidenceOfAForeignOne(t *testing.T) {
	t.Parallel()
	set := func(name, value string) string {
		return fmt.Sprintf(`{"TableName":"shops","Key":{%s},"UpdateExpression":"SET #a = :v","ExpressionAttributeNames":{"#a":%q},"ExpressionAttributeValues":{":v":%s}}`, key, name, value)
	}
	for _, c := range []struct{ change, oldName, foreign, newName, later, seen, own string }{
		{"rename", "name", `{"S":"Foreign"}`, "title", `{"S":"Later"}`, `{"S":"Later"}`, `{"S":"Own"}`},
		{"fills", "size", `{"N":"7"}`, "grams", `{"N":"3000"}`, `{"N":"3"}`, `{"N":"5"}`},
	} {
		t.Run(c.change, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				w := newWorld(t, changes()[c.change], 1)
				w.ok(send(w.direct, "PutItem", put))
				w.hold()
				testkit.Must(w.Cutover(t.Context(), migrations.CutoverOptions{}))(t)
				time.Sleep(2 * time.Second)
				w.ok(send(w.direct, "UpdateItem", set(c.oldName, c.foreign)))
				w.ok(send(w.gateway(2), "UpdateItem", set(c.newName, c.later)))
				old := w.gateway(1)
				w.ok(send(old, "UpdateItem", count))
				expect(t, send(w.direct, "GetItem", get), `"hits":{"N":"1"}`, fmt.Sprintf("%q:%s", c.newName, c.later), fmt.Sprintf("%q:%s", c.oldName, c.foreign))

				// The old release reads what a store would, and then its own write.
				for op, body := range map[string]string{"GetItem": get, "Scan": `{"TableName":"shops"}`} {
					expect(t, send(old, op, body), fmt.Sprintf("%q:%s", c.oldName, c.seen))
				}
				w.ok(send(old, "UpdateItem", set(c.oldName, c.own)))
				expect(t, send(old, "GetItem", get), fmt.Sprintf("%q:%s", c.oldName, c.own))
				if _, err := w.Verify(t.Context(), migrations.VerifyOptions{}); err == nil {
					t.Error("verify misses the foreign write")
				}
			})
		})
	}
}
