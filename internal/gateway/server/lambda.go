package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// runExtension registers with Lambda's Extensions API, and returns when Lambda shuts down or ctx ends. Lambda starts
// the function only once every extension has registered, so the gateway is listening by then.
func runExtension(ctx context.Context, api, name string) error {
	api += "/2020-01-01/extension/"
	_, header, err := call(ctx, http.MethodPost, api+"register", http.Header{"Lambda-Extension-Name": {name}}, `{"events":["SHUTDOWN"]}`)
	if err != nil {
		return fmt.Errorf("register as a Lambda extension: %w", err)
	}
	const identifier = "Lambda-Extension-Identifier"
	for {
		text, _, err := call(ctx, http.MethodGet, api+"event/next", http.Header{identifier: {header.Get(identifier)}}, "")
		var event struct{ EventType string }
		if err == nil {
			err = json.Unmarshal(text, &event)
		}
		switch {
		case ctx.Err() != nil, event.EventType == "SHUTDOWN":
			return nil //nolint:nilerr // A stop ends the request, and is no failure.
		case err != nil:
			return fmt.Errorf("wait for Lambda's next event: %w", err)
		}
	}
}
