// Package protocol decides what a command does to a stage. It makes no request and reads
// no clock: a [State] gives the next [Action], and the executor performs that and reports
// an [Event], which gives the next state.
//
//	for s := p.Start(stored, goal); ; s = s.Apply(perform(s.Next())) { ... }
//
// `plan` and `status` run the same loop with made-up events: see [State.Forecast].
//
// This package holds what all steps share. Each kind of step is a [Kind], written as
// ordinary code against a [Turn]. Read this file first, then turn.go and up.go.
package protocol

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// Protocol is what stays the same during a command. It is not safe for concurrent use.
type Protocol struct {
	// History is empty for a follower, which needs only the ledger.
	History    design.History
	Stage      design.Stage
	Transforms design.Transforms
	// Kinds is in order of precedence: a step goes to the first that takes it.
	Kinds []Kind
	// DeployCommand says, for a message, how a person deploys a step.
	DeployCommand func(*design.Step) string

	// These save doing the same work again for each action.
	steps     map[stepKey]Step
	checksums map[*design.Step]string
}

// Stored is what the stage's ledger holds.
type Stored struct {
	// Route has version 0 on a stage with no design.
	Route   ledger.Route
	Records []ledger.Applied
	// Designs holds the designs that the route names, by checksum. An entry never
	// changes, so all the states of a command share one map.
	Designs map[string]*design.Design
}

// Facts is what a command has established. It is never stored, so a command that is run
// again proves each of these again.
type Facts struct {
	// Leased says that the command holds the stage's lease.
	Leased bool
	// Admitted says that `up` has passed the checks that it makes only once.
	Admitted bool
	// Verified is the version of the route under which both sides were just found equal.
	Verified int64
	// BeganCopy says that the command began the open step's bulk copy, so that no other runner has a part in it.
	BeganCopy bool
	// Retained lists the retained tables that earlier commands left.
	Retained []string
}

// State is one moment of a command. Applying an event returns a new state and leaves the
// old one as it was, so a test can branch from any moment.
type State struct {
	// Stored is the ledger as the command last read or wrote it.
	Stored
	Goal Goal

	protocol *Protocol
	// began is where the current turn started, and events what has happened since.
	began  start
	events []Event
	next   Action
}

type start struct {
	Stored
	Facts
}

// Start returns the state of a command that has read the ledger, and done nothing else.
func (p *Protocol) Start(stored Stored, g Goal) State {
	return State{Goal: g, protocol: p, began: start{Stored: stored}}.decide()
}

// Next returns what the executor must do. After a [Stop] there is nothing more.
func (s State) Next() Action { return s.next }

// Apply returns the state after the next action has ended with this event.
func (s State) Apply(e Event) State {
	s.events = append(slices.Clip(s.events), e)
	return s.decide()
}

// decide runs the turn from its start, answering each action from the events so far. The
// first action that has no event yet is the next one.
func (s State) decide() State {
	for {
		t := &Turn{Protocol: s.protocol, Goal: s.Goal, Stored: s.began.Stored, Facts: s.began.Facts, events: s.events}
		t.run()
		if t.again != nil {
			s.began, s.events = *t.again, nil
			continue
		}
		if s.Stored, s.next = t.Stored, t.next; s.next == nil {
			s.next = Stop{Err: t.failure}
		}
		return s
	}
}
