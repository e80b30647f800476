package protocol

import (
	"time"

	"github.com/keyshift-dev/keyshift/design"
)

// Refusal returns a finding that ends a command.
func Refusal(code, message, fix string) design.Findings {
	return design.Findings{{Code: code, Message: message, Fix: fix}}
}

// Warning returns a finding that lets a command go on.
func Warning(code, message, fix string) design.Finding {
	return design.Finding{Code: code, Message: message, Fix: fix, Warning: true}
}

// Codes of findings that several packages give.
const (
	CodeNoWayBack = "no-way-back"
	CodeNotEmpty  = "table-not-empty"
	CodeReadsLag  = "reads-lag"
	CodeUnwatched = "stream-unwatched"
)

// AcceptAgain is how a finding about a loss tells the operator to go on all the same.
const AcceptAgain = "run the command again with --accept-loss"

// Accepted returns the warning that takes the place of a finding under --accept-loss.
func Accepted(f design.Finding) design.Finding {
	f.Warning, f.Fix = true, "nothing, since --accept-loss was given"
	return f
}

// WaitingError is the error of a command that cannot go on until someone acts.
type WaitingError struct {
	For  Awaited
	Step int
	// Reason says what is missing, and Next what to do about it.
	Reason, Next string
	// Until is when a wait [ForTime] ends.
	Until time.Time
	// Then, if not nil, is the command that a forecast expects the operator to run.
	Then *Goal
}

func (w *WaitingError) Error() string { return w.Reason + ": " + w.Next }

// Awaited is what a [WaitingError] waits for.
type Awaited string

// What a command can wait for.
const (
	ForDeploy  Awaited = "deploy"
	ForOwner   Awaited = "owner"
	ForRelease Awaited = "release"
	ForCutover Awaited = "cutover"
	ForResume  Awaited = "resume"
	ForTime    Awaited = "time"
	ForUp      Awaited = "up"
)
