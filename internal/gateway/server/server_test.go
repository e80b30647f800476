package server

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

func TestAnExtensionRunsUntilLambdaShutsDown(t *testing.T) {
	t.Parallel()
	var calls []string
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		calls = append(calls, r.Method+" "+r.URL.Path+" "+r.Header.Get("Lambda-Extension-Name")+r.Header.Get("Lambda-Extension-Identifier")+string(body))
		w.Header().Set("Lambda-Extension-Identifier", "id")
		_, _ = io.WriteString(w, `{"eventType":"SHUTDOWN","shutdownReason":"spindown"}`)
	}))
	defer api.Close()
	const want = `POST /2020-01-01/extension/register name{"events":["SHUTDOWN"]}, GET /2020-01-01/extension/event/next id`
	if err := runExtension(t.Context(), api.URL, "name"); err != nil || strings.Join(calls, ", ") != want {
		t.Errorf("%v, after %q", err, calls)
	}
}

func TestTheGatewayNeverSendsToItself(t *testing.T) {
	f := Flags{Speaks: 1, port: 8001}
	t.Setenv("AWS_ENDPOINT_URL", "")
	for endpoint, kept := range map[string]bool{"http://127.0.0.1:8001": false, "http://localhost:8001/": false, "http://127.0.0.1:8000": true} {
		t.Setenv(endpointVariable, endpoint)
		if err := f.Prepare(""); err != nil || (os.Getenv(endpointVariable) != "") != kept {
			t.Errorf("%s: %v, and the variable is %q", endpoint, err, os.Getenv(endpointVariable))
		}
		if err := f.Prepare(endpoint); (err == nil) != kept {
			t.Errorf("--endpoint %s: %v", endpoint, err)
		}
	}
}
