package protocol

import (
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// Turn lets a phase be written as a plain list of actions, although the protocol returns
// only one action at a time. The phase is run again from its start after each event, and
// [Turn.Do] hands back the events that it already has. So a phase must depend on nothing
// but the turn, and change nothing else.
//
// A turn halts at the first action that has no event yet, or at a failure. From then on its
// methods do nothing, as those of a bufio.Writer do after an error. A phase therefore checks
// no errors, but a loop must test [Turn.Going].
type Turn struct {
	*Protocol
	Goal Goal
	// Stored follows the turn's commits.
	Stored
	Facts

	events []Event
	// urgent makes each action a [Regardless].
	urgent bool

	// A turn that has halted has one of these.
	next    Action
	failure error
	again   *start
}

// Going reports whether the turn has not halted.
func (t *Turn) Going() bool { return t.next == nil && t.failure == nil && t.again == nil }

// Do returns the event of an action. An event with an error fails the turn.
func (t *Turn) Do(a Action) Event {
	switch {
	case !t.Going():
		return Event{}
	case len(t.events) == 0:
		if t.next = a; t.urgent {
			t.next = Regardless{a}
		}
		return Event{}
	}
	e := t.events[0]
	t.events, t.failure = t.events[1:], e.Err
	return e
}

// Fail ends the command with an error, unless that is nil.
func (t *Turn) Fail(err error) {
	if t.Going() {
		t.failure = err
	}
}

// Require ends the command if there are findings. Unlike [Turn.Fail], it lets a forecast go on.
func (t *Turn) Require(found design.Findings) {
	if err := found.Err(); err != nil {
		t.Do(Refuse{err})
	}
}

// Try runs part of a phase. If that part fails, Try returns the error and the turn goes on.
func (t *Turn) Try(part func()) error {
	if !t.Going() {
		return nil
	}
	part()
	err := t.failure
	t.failure = nil
	return err
}

// Regardless runs part of a phase even if the command has been told to stop.
func (t *Turn) Regardless(part func()) {
	t.urgent = true
	part()
	t.urgent = false
}

// restart ends the turn, and begins a new one from the route as it now is.
func (t *Turn) restart() {
	if t.Going() {
		t.again = &start{t.Stored, t.Facts}
	}
}

// Lease takes the stage's lease, which a command needs before it changes anything. If
// another runner changed the route meanwhile, the command decides again from the start.
func (t *Turn) Lease() {
	if t.Leased {
		return
	}
	before := t.Route.Version
	if e := t.Do(TakeLease{}); t.Going() {
		t.Stored, t.Leased = e.Stored, true
	}
	if t.Route.Version != before {
		t.restart()
	}
}

// Change is one write of the route. Checkpoints and proofs belong to a version of the
// route, so work that was begun before a change cannot be resumed after it.
type Change struct {
	// Design, if not nil, is what stores are to run under.
	Design *design.Design
	// Record, if not nil, is written in the same transaction.
	Record *ledger.Applied
	// Edit changes a copy of the route and of its open step.
	Edit func(*ledger.Route)
	// RaiseGuards keeps every write that a mirror has sent so far from landing.
	RaiseGuards bool
	// EndsFreeze sends the write only if no store can have given up waiting for the runner.
	EndsFreeze bool
	// Replaces says that the route stands in for a lost one, whose checkpoints must not count.
	Replaces bool
	// KeepsCopying lets the bulk copy that is under way go on under the new route.
	KeepsCopying bool
	// Reports, if not empty, is shown as the command's activity during the write.
	Reports Activity
}

// Also returns the change with a further edit.
func (c Change) Also(edit func(*ledger.Route)) Change {
	c.Edit = inOrder(c.Edit, edit)
	return c
}

// First returns the change with an edit before its own.
func (c Change) First(edit func(*ledger.Route)) Change {
	c.Edit = inOrder(edit, c.Edit)
	return c
}

func inOrder(first, second func(*ledger.Route)) func(*ledger.Route) {
	return func(r *ledger.Route) {
		if first(r); second != nil {
			second(r)
		}
	}
}

// Commit writes the route.
func (t *Turn) Commit(c Change) {
	if !t.Going() {
		return
	}
	commit := Commit{Change: c, From: t.Route}
	if len(t.events) == 0 { // A replay has the event already, and need not hash designs again.
		commit.To = t.changed(c)
	}
	if e := t.Do(commit); t.Going() {
		t.Route = e.Route
	}
	if r := c.Record; r != nil && t.Going() {
		t.Records = append(slices.DeleteFunc(slices.Clone(t.Records), func(old ledger.Applied) bool { return old.Number == r.Number }), *r)
	}
}

// changed returns the route with a change.
func (t *Turn) changed(c Change) ledger.Route {
	r := t.Route
	if r.Open != nil {
		r.Open = new(*r.Open)
	}
	if c.Design != nil {
		if r.Design = t.Name(c.Design); r.Design != t.Route.Design {
			r.Copier = 0
		}
	}
	c.Edit(&r)
	return r
}

// Edit commits a change that leaves the stores' design as it is.
func (t *Turn) Edit(edit func(*ledger.Route)) { t.Commit(Change{Edit: edit}) }

// MoveOn takes the open step to a phase and, unless d is nil, the stores to that design.
func (t *Turn) MoveOn(phase ledger.Phase, d *design.Design) {
	t.Commit(Change{Design: d, Edit: func(r *ledger.Route) {
		r.Open.Phase, r.Open.Refused = phase, ""
		r.Open.Prepared = r.Open.Prepared || d != nil
	}})
}

// Reject ends the command with findings. First it commits why, for `status`, together with
// a change that says what the next run is to do.
func (t *Turn) Reject(found design.Findings, c Change) {
	t.Commit(c.First(func(r *ledger.Route) { r.Open.Refused = found[0].Code + ": " + found[0].Message }))
	t.Fail(found)
}

// Name returns the checksum by which a route names a design. The executor stores the design
// with the first commit that names it.
func (t *Turn) Name(d *design.Design) string {
	checksum := d.Checksum()
	if t.Designs[checksum] == nil {
		t.Designs[checksum] = d
	}
	return checksum
}

// Design returns a design that the route names. If the ledger has lost it, the turn fails
// and the design is empty.
func (t *Turn) Design(checksum string) *design.Design {
	if d := t.Designs[checksum]; d != nil {
		return d
	}
	t.Fail(fmt.Errorf("design %s: %w", checksum, ledger.ErrDesignLost))
	return new(design.Design)
}

// EarlierWrite is the usual reason for a wait.
const EarlierWrite = "a write that was sent under the previous route could still land"

// Settle waits until no write that was sent under an earlier route can land.
func (t *Turn) Settle() { t.SettleBecause(EarlierWrite) }

// SettleBecause is [Turn.Settle] with a reason for people.
func (t *Turn) SettleBecause(reason string) {
	if t.Do(Wait{Landing: true, Reason: reason}); t.Going() {
		t.Route.Unchecked = false // The next commit stores that.
	}
}

// Warn adds a warning to the command's result.
func (t *Turn) Warn(code, message, fix string) { t.Do(Warn{Warning(code, message, fix)}) }

// RefuseIfPaused keeps a command from starting only to wait for a person.
func (t *Turn) RefuseIfPaused() {
	if t.Do(ReadPause{}).Paused {
		t.Fail(&WaitingError{For: ForResume, Step: t.Route.Step + 1, Reason: "the stage is paused", Next: "run `resume`, then this command again"})
	}
}
