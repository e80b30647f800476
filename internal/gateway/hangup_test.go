package gateway_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/gateway"
	"github.com/keyshift-dev/keyshift/internal/testkit"
)

func TestAWriteIsGivenUpWhenItsProgramHangsUp(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := newWorld(t, changes()["new keys"], 1)
		w.ok(send(w.direct, "PutItem", put))
		w.hold()
		g := testkit.Must(gateway.Open(t.Context(), w.gatewayConfig(1)))(t)
		w.proxy.On(faults.Match{}, faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
			if r.Op == "GetItem" && !strings.Contains(string(r.Body), "shops-ledger") {
				time.Sleep(200 * time.Millisecond)
			}
			return next(r)
		}))
		// The program times out once, and sends the request again.
		for _, timeout := range []time.Duration{100 * time.Millisecond, time.Minute} {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(count))
			r.Header.Set("X-Amz-Target", "DynamoDB_20120810.UpdateItem")
			g.ServeHTTP(httptest.NewRecorder(), r)
			cancel()
		}
		time.Sleep(time.Minute)
		expect(t, send(w.direct, "GetItem", get), `"hits":{"N":"1"}`)
	})
}
