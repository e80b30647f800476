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
	for _, c := range []struct{ change, oldName, foreign, newName, later string }{
		{"rename", "name", `{"S":"Foreign"}`, "title", `{"S":"Later"}`},
		{"fills", "size", `{"N":"7"}`, "grams", `{"N":"3000"}`},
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
				w.ok(send(w.gateway(1), "UpdateItem", count))
				expect(t, send(w.direct, "GetItem", get), `"hits":{"N":"1"}`, fmt.Sprintf("%q:%s", c.newName, c.later), fmt.Sprintf("%q:%s", c.oldName, c.foreign))
			})
		})
	}
}
