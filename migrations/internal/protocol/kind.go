package protocol

import (
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// KindName names a kind of step, in the ledger and in results.
type KindName string

// The names. The first four are of work that opens no step in the ledger, and so needs no [Kind].
const (
	Created    KindName = "create"
	Skipped    KindName = "skipped"
	Redeployed KindName = "deploy"
	Adopted    KindName = "baseline"

	Schema   KindName = "schema"
	Copy     KindName = "copy"
	InPlace  KindName = "in_place"
	Mirror   KindName = ledger.MirrorKind
	Contract KindName = "contract"
)

// Kind is the way in which one kind of step is applied and undone.
type Kind interface {
	Name() KindName
	// Takes reports whether a step is of this kind, on a stage that has foreign writers or not.
	Takes(step Step, foreignWriters bool) bool
	// After returns the design that stores run under once the step is done.
	After(Step) *design.Design
	// Check returns what keeps the step from going forward. The protocol asks before the step
	// begins, before each of its phases and before a cutover, but never before going back or
	// aborting: those must stay possible when Check refuses.
	Check(*Turn, Step) design.Findings

	// Begin returns the step's first phase. The protocol then opens the step in the ledger.
	Begin(*Turn, Step) ledger.Phase
	// Up does the work of the open step's phase. It must commit or fail.
	Up(*Turn, Step)
	// Cutover and Back are given the open step or, if there is none, the last one that was
	// cut over. They call [Turn.Lease] once they know that there is something to do.
	Cutover(*Turn, Step)
	Back(*Turn, Step)
	// Abort undoes the open step, and closes it.
	Abort(*Turn, Step)
}

// Follower is a kind whose step can be kept up to date for as long as it is open.
type Follower interface {
	// Follow does that until the command must stop.
	Follow(*Turn, Step)
}

// Undoer is a kind whose step can be aborted once it is done, without going back first.
type Undoer interface {
	// Undo does that to the last step that was cut over.
	Undo(*Turn, Step)
}

// Creator is a kind whose earlier steps matter to a stage that is created at a later one.
type Creator interface {
	// OpenAtCreation returns the open step that does their work, or nil if there is none to do.
	OpenAtCreation(*Turn, *design.Step) *ledger.Migration
}

// Tidier is a kind that keeps items in the ledger for as long as its step can be aborted.
type Tidier interface {
	// Tidy deletes those that are no longer needed. Every `up` that succeeds ends with it, even
	// one that has nothing to do and so holds no lease.
	Tidy(*Turn)
}

// kindsWith returns the kinds that have an optional interface.
func kindsWith[T any](p *Protocol) (found []T) {
	for _, k := range p.Kinds {
		if k, ok := k.(T); ok {
			found = append(found, k)
		}
	}
	return found
}

// kind returns the kind with this name. If there is none, a later release has begun the step.
func (p *Protocol) kind(name KindName) (Kind, error) {
	for _, k := range p.Kinds {
		if k.Name() == name {
			return k, nil
		}
	}
	return nil, fmt.Errorf("a step is of the kind %q: %w", name, ledger.ErrTooNew)
}

// UnknownPhase fails the turn because the open step is in a phase that its kind does not have.
func (t *Turn) UnknownPhase(step Step) {
	t.Fail(fmt.Errorf("step %s is in the phase %q: %w", step.ID(), t.Route.Open.Phase, ledger.ErrTooNew))
}
