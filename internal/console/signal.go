package console

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// A signal within echoTime of the first counts as the same one. Wrappers such as
// `go tool` and `timeout` forward a signal that the process has already received.
const echoTime = 200 * time.Millisecond

// untilSignal returns a context that is cancelled by the first SIGINT or SIGTERM.
// A second signal ends the process.
func (c *Console) untilSignal() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		var first time.Time
		for range signals {
			if first.IsZero() {
				first = time.Now()
				cancel()
				c.Note("Stopping cleanly. Interrupt again to stop at once.")
			} else if time.Since(first) > echoTime {
				os.Exit(c.finish(errInterrupted))
			}
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(signals)
		cancel()
	}
}
