package executor

import (
	"context"
	"fmt"
	"time"

	"github.com/keyshift-dev/keyshift/internal/spoken"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// checkGateways holds a contract step back while a gateway's note says that programs use what the step removes.
// A note that this misses loses no write: that gateway refuses requests once the layout is gone.
func (e *Executor) checkGateways(ctx context.Context, step protocol.Step) error {
	speakers, err := e.Ledger.Speakers(ctx)
	if err != nil {
		return err
	}
	// The step just before a contract step has all that the declarations need, and also what they have dropped.
	latest := spoken.Step(e.History, step.Number)
	for _, s := range speakers {
		if s.Step >= 1 && s.Step < latest && time.Now().Before(s.Until) && spoken.Breaks(&e.History.Step(s.Step).Design, step.Base, step.Target) {
			return &protocol.WaitingError{
				For: protocol.ForRelease, Step: step.Number,
				Reason: fmt.Sprintf("a gateway still serves the layout of step %d, which the contract step %s removes", s.Step, step.ID()),
				Next: fmt.Sprintf("move its programs to a gateway with --speaks %d, stop it, and run `up` again after %s",
					latest, s.Until.UTC().Format("15:04:05 UTC")),
			}
		}
	}
	return nil
}
