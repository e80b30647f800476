package executor

import (
	"context"
	"errors"

	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// headway is what tells whether a run that is out of time leaves the next one less to do.
type headway struct {
	// made says that the run has changed the route or sat out a wait.
	made bool
	// scan is the progress of the latest scan.
	scan *job.Counts
	// unread says that the run ended while it read the streams, with no checkpoint to go on from.
	unread bool
}

// unlessFutile turns "out of time" into a refusal if runs like this one will never finish.
// A pipeline would otherwise start them for ever.
func (e *Executor) unlessFutile(ctx context.Context, err error) error {
	switch h := e.headway; {
	case !errors.Is(call.Explain(ctx, err), call.ErrOutOfTime) || errors.Is(e.Caller.Err(), context.Canceled):
	case h.scan != nil && h.scan.Restarted.Load():
		return protocol.Refusal("pass-lost",
			"the working files of the last run's scan are not here, so this run began the scan again, and ran out of time too: runs like it will never finish",
			call.KeepFiles+"; or keep the folder .keyshift between runs; or give one run enough time with --for")
	case h.unread && !h.made:
		return protocol.Refusal("run-too-short",
			"the step must read the streams up to the present within one run, and this run had too little time for that: runs like it will never finish",
			"give one run more time with --for")
	}
	return err
}
