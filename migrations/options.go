package migrations

import (
	"fmt"
	"math"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// Limits caps the capacity units that a run consumes each second, on all tables
// and indexes together. Zero is no cap: the run then yields when it is throttled.
type Limits struct {
	MaxWCU float64 `json:"max_wcu"`
	MaxRCU float64 `json:"max_rcu"`
}

func (l Limits) check() error {
	for _, units := range []float64{l.MaxWCU, l.MaxRCU} {
		if !(units >= 0) || math.IsInf(units, 0) {
			return fmt.Errorf("%v is no cap on capacity: give a positive number, or 0 for none", units)
		}
	}
	return nil
}

func (l Limits) caps() ledger.Caps { return ledger.Caps{WCU: l.MaxWCU, RCU: l.MaxRCU} }

// UpOptions steers [Runner.Up]. The zero value applies every pending step.
type UpOptions struct {
	// To is the last step to apply. Zero is the head.
	To int
	// Hold stops before the first cutover, with a [*WaitingError].
	Hold bool
	// For, if not zero, stops the run after this long, with [ErrOutOfTime].
	For time.Duration
	// Leave stops with [AwaitTime] in place of a wait of over two minutes. The time counts
	// with no runner at work.
	Leave bool
	// Deploy lets the run call [Config.Deploy].
	Deploy bool
	// Released says that every running application has the release that the
	// pending steps were frozen with.
	Released bool
	// ReleasedStep says what Released does, but only of the steps up to this one. A
	// pipeline passes it on to its next run, which may have newer steps.
	ReleasedStep int
	// ForeignWriters says what [design.Stage.ForeignWriters] does. The ledger
	// remembers it until a run has NoForeignWriters.
	ForeignWriters, NoForeignWriters bool
	// Follow keeps a mirror fresh once it is ready, where Up would otherwise stop.
	// It gives way to other commands, and returns nil once one has ended the mirror.
	Follow bool
	// AcceptLoss goes on although a side that a mirror's cutover or a contract step left
	// has been written since, or its stream cannot tell. Tables that earlier runs retained
	// are then no longer watched. It also lets a repair delete much of a new side.
	AcceptLoss bool
	Limits
}

// CutoverOptions steers [Runner.Cutover].
type CutoverOptions struct {
	// Back makes stores read as they did before the latest cutover.
	Back bool
	// NoVerify cuts over at once. Otherwise both sides are first compared again,
	// which refuses a write that bypassed the store since the step became ready.
	NoVerify bool
	// Reads sends only queries to a mirror.
	Reads bool
	// WritersStopped says that no writer but the store is at work, so that a mirror
	// can be cut over. Stores hold their writes until its sides are proved equal.
	WritersStopped bool
	// CloseStream proves that by disabling the stream and reading it to its end,
	// with no scan. The table then gets a new stream, which its consumers must move to.
	CloseStream bool
	// AcceptLoss takes a mirror's cutover back although that loses writes.
	AcceptLoss bool
	// For, if not zero, stops that comparison after this long, with [ErrOutOfTime].
	For time.Duration
	Limits
}

// AbortOptions steers [Runner.Abort].
type AbortOptions struct {
	// AcceptLoss goes on although that gives up records or writes which only the step's layout has.
	AcceptLoss bool
	// Leave is [UpOptions.Leave].
	Leave bool
	// For, if not zero, stops the run after this long, with [ErrOutOfTime].
	For time.Duration
	Limits
}

// BaselineOptions steers [Runner.Baseline].
type BaselineOptions struct {
	// To is the step that the tables are at. Zero is the step that the ledger proves the
	// stage to be at, and otherwise the first.
	To int
	// Deploy lets the run call [Config.Deploy], for the stage's ledger.
	Deploy bool
	// AcceptLoss adopts the step although other tables, or the old side of a move, hold
	// what its own layout lacks. That is left unread, and a later step may delete it.
	AcceptLoss bool
	// RewritesPending says that no rewrite after the step has changed a record. Without a ledger
	// that shows so, a baseline is otherwise refused, since `up` would change those records again.
	RewritesPending bool
	Limits
}

// PlanOptions steers [Runner.Plan].
type PlanOptions struct {
	// To is the last step to plan. Zero is the head.
	To int
	// Rehearse reads every item that the pending steps touch, and takes it
	// through them in memory.
	Rehearse bool
	// ForeignWriters plans as if [UpOptions.ForeignWriters] were set.
	ForeignWriters bool
	// Limits caps the rehearsal's reads, and is assumed for the time it predicts.
	Limits
}

// VerifyOptions steers [Runner.Verify].
type VerifyOptions struct {
	Limits
}
