package migrations

import (
	"errors"
	"fmt"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// ErrOutOfTime says that a run stopped at its time limit, or because its context
// ended, with its progress saved and its lease released.
var ErrOutOfTime = call.ErrOutOfTime

// ErrScanLost is an [ErrOutOfTime] that cut short a scan which no run can resume, such as the
// proof of a mirror's cutover. A run with no more time than this one will not finish either.
var ErrScanLost = call.ErrScanLost

// WaitingError says that the stage cannot go on until someone acts.
type WaitingError struct {
	For  Awaited `json:"for"`
	Step int     `json:"step"`
	// Reason says what is missing, and Next what to do about it.
	Reason string `json:"reason"`
	Next   string `json:"next"`
	// Until, for [AwaitTime], is when to run the command again, by DynamoDB's clock.
	Until time.Time `json:"until,omitzero"`
}

// Awaited is what a [WaitingError] waits for.
type Awaited string

// What a stage can wait for.
const (
	AwaitDeploy  = Awaited(protocol.ForDeploy)  // of the stage's stack
	AwaitOwner   = Awaited(protocol.ForOwner)   // of a table that another stack owns
	AwaitRelease = Awaited(protocol.ForRelease) // of the application
	AwaitCutover = Awaited(protocol.ForCutover)
	AwaitResume  = Awaited(protocol.ForResume)
	AwaitTime    = Awaited(protocol.ForTime) // to pass, after [UpOptions.Leave]
	AwaitUp      = Awaited(protocol.ForUp)   // to make the step ready
)

func (e *WaitingError) Error() string { return e.Reason + ": " + e.Next }

// LeaseHeldError says that another runner is at work on the stage.
type LeaseHeldError struct {
	Holder string `json:"holder"`
	// Since is by the holder's clock.
	Since time.Time `json:"since"`
}

func (e *LeaseHeldError) Error() string {
	return fmt.Sprintf("%s has been migrating this stage since %s, and is still at work: wait for it or stop it; `status` shows its progress",
		e.Holder, e.Since.UTC().Format(time.RFC3339))
}

// public gives an error of the internal packages the type that this package documents.
func public(err error) error {
	if w, ok := errors.AsType[*protocol.WaitingError](err); ok {
		return &WaitingError{Awaited(w.For), w.Step, w.Reason, w.Next, w.Until}
	}
	if held, ok := errors.AsType[*ledger.HeldError](err); ok {
		return &LeaseHeldError{held.Holder, held.Since}
	}
	return err
}
