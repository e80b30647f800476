// Package server runs a gateway as a process beside a program. It is what the commands
// `migrate gateway` and `keyshift gateway` share.
package server

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/gateway"
)

// Help is the part of the commands' help that says what a gateway does.
const Help = `Serve DynamoDB's protocol on 127.0.0.1 for programs that use the layout of one step, and
write as a store does, so that they run through a migration. Point them at it with
` + endpointVariable + `. GET /health checks it, and SIGTERM lets requests finish.
`

const endpointVariable = "AWS_ENDPOINT_URL_DYNAMODB"

// Flags are those of a gateway's command.
type Flags struct {
	Speaks int
	// Probe says that the command only checks a running gateway.
	Probe     bool
	port      uint16
	extension string
}

// Add gives a command the flags.
func (f *Flags) Add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&f.Speaks, "speaks", 0, "The programs use the tables, keys and attribute names of step `N`")
	flags.Uint16Var(&f.port, "port", 8001, "Listen on port `N`; 0 takes any that is free")
	flags.BoolVar(&f.Probe, "probe", false, "Only check the gateway that runs on --port, and exit 1 unless it is healthy")
	flags.StringVar(&f.extension, "lambda-extension", "", "Run as the Lambda extension whose file in /opt/extensions has this `NAME`")
}

// Prepare checks the flags. It must run before the AWS settings are read: a gateway often shares its
// environment with the program, and must not take the program's endpoint, which is itself, for DynamoDB's.
func (f *Flags) Prepare(endpoint string) error {
	switch {
	case f.Speaks < 1:
		return console.Usage("give --speaks the number of the step whose layout the programs use")
	case f.isOwn(endpoint), endpoint == "" && f.isOwn(os.Getenv("AWS_ENDPOINT_URL")):
		return console.Usage("DynamoDB's endpoint is the gateway's own port %d: choose another with --port", f.port)
	case f.isOwn(os.Getenv(endpointVariable)), endpoint != "":
		return os.Unsetenv(endpointVariable)
	}
	return nil
}

func (f *Flags) isOwn(endpoint string) bool {
	u, err := url.Parse(endpoint)
	return err == nil && u.Port() == strconv.Itoa(int(f.port)) && (u.Hostname() == "127.0.0.1" || u.Hostname() == "localhost")
}

// drainTime is how long requests may take to finish at the end. ECS kills a container 30 seconds after SIGTERM.
const drainTime = 25 * time.Second

// Run serves until ctx ends, or Lambda shuts the extension down.
func (f *Flags) Run(ctx context.Context, c *console.Console, config gateway.Config) error {
	config.Speaks = f.Speaks
	g, err := gateway.Open(ctx, config)
	if err != nil {
		return err
	}
	listener, err := wire.Listen(ctx, int(f.port), handler(g))
	if err != nil {
		return fmt.Errorf("%w: choose another with --port, or any free one with --port 0", err)
	}
	c.Note("Serving step %d of stage %s at %s.", f.Speaks, config.Stage.Name, listener.URL)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go watch(ctx, c, g)
	if f.extension == "" {
		<-ctx.Done()
	} else {
		err = runExtension(ctx, "http://"+os.Getenv("AWS_LAMBDA_RUNTIME_API"), f.extension)
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	listener.Drain(draining)
	c.Leave(console.Result{Data: struct {
		Endpoint string `json:"endpoint"`
	}{listener.URL}})
	return err
}

func handler(g *gateway.Gateway) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			g.ServeHTTP(w, r)
		case r.URL.Path != "/health":
			http.NotFound(w, r)
		default:
			ctx, cancel := context.WithTimeout(r.Context(), 4*time.Second)
			defer cancel()
			if err := g.Check(ctx); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
			}
		}
	})
}

// watch keeps the layout noted while the programs are idle, and logs each change in the gateway's health.
// Those messages are about the stage, and never hold an item's data.
func watch(ctx context.Context, c *console.Console, g *gateway.Gateway) {
	for last := "healthy"; ; {
		now := "healthy"
		if err := g.Check(ctx); err != nil {
			now = "not healthy: " + err.Error()
		}
		if now != last && ctx.Err() == nil {
			c.Note("The gateway is %s", now)
		}
		last = now
		select {
		case <-ctx.Done():
			return
		case <-time.After(g.Lease()):
		}
	}
}

// Check asks the gateway that runs on the port whether it is healthy.
func (f *Flags) Check(ctx context.Context) error {
	_, _, err := call(ctx, http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/health", f.port), nil, "")
	return err
}

// call makes a request on this machine, and fails unless the answer is 200.
func call(ctx context.Context, method, url string, header http.Header, body string) ([]byte, http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	maps.Copy(request.Header, header)
	client := wire.NewClient()
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %s", url, response.Status, bytes.TrimSpace(text))
	}
	return text, response.Header, err
}
