package gateway_test

import (
	"strings"
	"testing"

	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
)

func TestAStatementNamesATableOnlyByItsWholeName(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		g := newWorld(t, changes()["new table"], 3).gateway(2)
		for from, refused := range map[string]bool{
			`"shops2"`: false, `"shops-archive"`: false, `"old_shops"`: false,
			`"shops"`: true, `shops`: true, `"shops"."gsi1"`: true, `shops.gsi1`: true, `shops--all`: true,
		} {
			reply := send(g, "ExecuteStatement", text(object{"Statement": "SELECT * FROM " + from}))
			if strings.Contains(string(reply.Body), "gateway refused") != refused {
				t.Errorf("%s: %s", from, reply.Body)
			}
		}
	})
}
