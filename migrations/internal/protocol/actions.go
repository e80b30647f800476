package protocol

import (
	"errors"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Action is one thing for the executor to do. Each can be cut short and done again.
type Action interface{ action() }

// Event is how an action ended. The zero value is plain success, and each action's comment
// names the other fields that it sets.
type Event struct {
	Err error
	Stored
	// Changed counts the items that were not as they should be, and Rejects those that
	// nothing could be done for. Findings names the rejects.
	Changed, Rejects int64
	Findings         design.Findings
	// Writes counts the writes that other programs made.
	Writes int64
	// Found answers an action that looks for something, and Skipped says that an action
	// had nothing to work on.
	Found, Skipped bool
	Paused         bool
	// Unanswered says that a request of the bulk copy got no answer, and could still land.
	Unanswered bool
	// Resumed says that an earlier run did a part of a scan.
	Resumed  bool
	Step     int
	TableIDs map[string]string
	Adoption Adoption
}

// The course of a command.
type (
	// Stop ends the command, with an error or with success.
	Stop struct{ Err error }
	// Refuse fails with its error. A forecast notes it, and goes on.
	Refuse struct{ Err error }
	// Regardless performs an action even if the command has been told to stop.
	Regardless struct{ Action }
	// Enter reports that the command now works on a step. Leaving says that it undoes the step.
	Enter struct {
		Step    Step
		Leaving bool
	}
	// Reach reports where the step now stands.
	Reach struct{ Activity }
	// Warn adds a warning to the result.
	Warn struct{ design.Finding }
	// ForgetFindings drops the findings about items so far, which have refused nothing.
	ForgetFindings struct{}
	// ReadPause sets Paused if the stage is paused.
	ReadPause struct{}
	// AwaitResume waits for as long as the stage is paused, and sets Paused if it was.
	AwaitResume struct{}
	// Wait waits until every store has the current route and, with Landing, until no
	// request that was sent under an earlier one can land. It sets Found if that is so afterwards.
	Wait struct {
		Landing bool
		Reason  string
	}
)

// The ledger.
type (
	// TakeLease takes the stage's lease, and sets Stored.
	TakeLease struct{}
	// ReadRoute sets Route, after a commit whose outcome is unknown.
	ReadRoute struct{}
	// Commit replaces the route From with To, if it still is From and the lease is still
	// held. It sets Route to what it wrote.
	Commit struct {
		Change
		From, To ledger.Route
	}
	// CheckLedger refuses a ledger that is damaged.
	CheckLedger struct{}
	// CheckIntact is [CheckLedger], and also refuses if a table is gone or was made again.
	// If For is not nil, only the tables that stores read under that design count.
	CheckIntact struct{ For *design.Design }
	// ExamineBaseline sets Skipped if `baseline` has nothing to do.
	ExamineBaseline struct{}
	// ProveBaseline checks every item against the step to adopt, and sets Adoption.
	ProveBaseline struct{}
	// CheckGateways fails with a [WaitingError] if a contract step would take its layout from a gateway that is in use.
	CheckGateways struct{ Step Step }
	// ForgetRecord deletes the record of a step.
	ForgetRecord struct{ Number int }
)

// Route returns To, with the version at which its directions to stores last changed.
func (c Commit) Route() ledger.Route {
	if c.To.Directions != c.From.Directions && c.From.Version > 0 {
		c.To.Changed = c.From.Version + 1
	}
	return c.To
}

// Adoption is a route that `baseline` has proved.
type Adoption interface {
	// Adopt commits it.
	Adopt(*Turn)
}

// The tables and the stack.
type (
	// CheckUnused refuses if a stage with no design has items.
	CheckUnused struct{}
	// ProvideLedger makes the ledger of a stage that has none.
	ProvideLedger struct{}
	// FindFirstStep sets Step if the stack of a new stage is deployed at a step already.
	FindFirstStep struct{}
	// Survey refuses a step's tables if no migration may write them.
	Survey struct{ Step *design.Step }
	// CheckTables refuses if a table that a step starts from is gone, or if one differs from
	// the step in a way that no deploy can mend.
	CheckTables struct{ Step Step }
	// CheckDeployable refuses unless a step is deployed, or this command can deploy it.
	CheckDeployable struct{ Step *design.Step }
	// Deploy brings the tables to a step, and waits until they take writes.
	Deploy struct{ Step *design.Step }
	// Redeploy deploys the step that the stage is at again. With OnlyToImport, it does so
	// only if the stack does not hold the tables yet.
	Redeploy struct {
		Step         Step
		OnlyToImport bool
	}
	// AwaitIndexes waits until every index of a deployed step can be read.
	AwaitIndexes struct{ Step *design.Step }
	// CheckSettings refuses if a table that a step fills lacks a setting of its source.
	CheckSettings struct {
		Step       Step
		BeforeCopy bool
	}
	// FindItems sets Found if the table with this physical name holds an item.
	FindItems struct{ Table string }
	// CheckExists refuses if the table with this physical name is gone.
	CheckExists struct{ Table string }
	// IdentifyTables sets TableIDs to those of the tables that a design uses.
	IdentifyTables struct{ Design *design.Design }
)

// Work on items. The phase of the open step says which items.
type (
	// CheckSpill refuses if a comparison would have nowhere to keep its working files.
	CheckSpill struct{}
	// Scan copies, backfills or cleans up, and sets Changed and Rejects. It sets Found if it
	// seems to have put two items at one key. With CheckNames, it first refuses to remove many
	// values that only a renamed attribute's new name holds. A copy also sets Unanswered.
	//
	// With Overlap, a long copy sets only Paused once about one settle is left of it. The route may
	// then change, and FinishScan gives the copy's event.
	Scan struct {
		Activity
		CheckNames, Overlap bool
	}
	// FinishScan waits for the end of a [Scan] that has set Paused.
	FinishScan struct{}
	// Compare reads both sides and joins them, and sets Changed, Rejects and Findings.
	Compare struct{ Activity }
	// CheckUndo refuses if the items that an abort deletes from these tables are the only copy.
	CheckUndo struct{ Tables []*design.Table }
	// CompareLossy sets Findings to the items that a step, done again, would not give. Rejects
	// counts those that no earlier comparison of the command has named.
	CompareLossy struct {
		Scope  *scope.Scope
		Tables map[string]string
	}
)

// Digest is a checksum of the items that stores have left, by which a later write to them is found.
type Digest struct {
	// Name is the version of the route under which it is begun, or 0 if no items are left.
	Name int64
	// Of is a design that knows the items.
	Of *design.Design
	ledger.Digest
}

// Looking for writers that bypass the store.
type (
	// MakeDigest scans the items, and stores their digest. For a retained table that is
	// deleted or may not be read, it sets Skipped.
	MakeDigest struct{ Digest }
	// FindLostDigest sets Found if the ledger has no digest by this name.
	FindLostDigest struct{ Name int64 }
	// CheckDigests refuses if items have changed since one of these digests. Retained is the
	// physical name of the retained table that they cover, if they do.
	CheckDigests struct {
		Names    []int64
		Retained string
	}
	// MarkWatch notes the present position in the streams of what a step gives up, or sets
	// Skipped if there are none. It sets Findings if the streams cannot be read.
	MarkWatch struct{ Step Step }
	// ReadWatch reads those streams up to the present, if they are marked, and refuses a write
	// that bypassed the store. It sets Findings if the streams cannot tell.
	ReadWatch struct {
		Step Step
		At   Moment
	}
)

// Moment is one of the points at which a step reads the streams that it watches.
type Moment int

// The moments, in order.
const (
	AfterComparing Moment = iota + 1
	AfterSettling
	AfterCleaning
)

// ErrPlaceLost says that a mirror may have missed changes, and needs a new mark and a new comparison.
var ErrPlaceLost = errors.New("the mirror has lost its place in a stream")

// Mirrors. An action that follows the streams can fail with [ErrPlaceLost]. With
// TrustOldNames, a renamed attribute whose two names disagree takes the old name's value.
type (
	// CheckStreams refuses unless each source table of a scope has a stream with both images.
	CheckStreams struct {
		Scope *scope.Scope
		Open  *ledger.Migration
	}
	// MarkMirror notes a position in the streams that is before every later change.
	MarkMirror struct{}
	// CompareMirror compares and repairs both sides while it follows the streams.
	CompareMirror struct{ TrustOldNames bool }
	// CatchUp follows the streams up to about the present, and refuses if items stay unrepaired.
	// With Briefly, it does not chase a busy stream for longer than a lease lasts. With
	// RestartIfOverflowed, more unrepaired items than the ledger lists count as a lost place.
	CatchUp struct{ TrustOldNames, Briefly, RestartIfOverflowed bool }
	// OfferLease lets any other command take the lease from now on.
	OfferLease struct{}
	// KeepFresh follows the streams until the command must stop.
	KeepFresh struct{}
	// RaiseGuards keeps every write that the mirror has sent so far from landing.
	RaiseGuards struct{}
	// BeginFreeze writes the first sign of life of a freeze. The next commit must freeze the route.
	BeginFreeze struct{}
	// AwaitFreeze follows the streams until every store holds its writes. From here until the
	// freeze ends, the executor keeps showing stores that it is alive.
	AwaitFreeze struct{}
	// ProveStill follows the streams for Quiet, and sets Writes. If there were none and Digest
	// is not nil, it then compares both sides, and sets Changed and Rejects. If all three are
	// zero it stores the digest, which that comparison has made.
	ProveStill struct {
		Quiet  time.Duration
		Digest *Digest
	}
	// Drain disables the streams that the route lists as closed, and reads them to their ends.
	Drain struct{}
	// EnableStreams gives those tables new streams.
	EnableStreams struct{}
)

func (Stop) action()            {}
func (Refuse) action()          {}
func (Regardless) action()      {}
func (Enter) action()           {}
func (Reach) action()           {}
func (Warn) action()            {}
func (ForgetFindings) action()  {}
func (ReadPause) action()       {}
func (AwaitResume) action()     {}
func (Wait) action()            {}
func (TakeLease) action()       {}
func (ReadRoute) action()       {}
func (Commit) action()          {}
func (CheckGateways) action()   {}
func (CheckLedger) action()     {}
func (CheckIntact) action()     {}
func (ExamineBaseline) action() {}
func (ProveBaseline) action()   {}
func (ForgetRecord) action()    {}
func (CheckUnused) action()     {}
func (ProvideLedger) action()   {}
func (FindFirstStep) action()   {}
func (Survey) action()          {}
func (CheckTables) action()     {}
func (CheckDeployable) action() {}
func (Deploy) action()          {}
func (Redeploy) action()        {}
func (AwaitIndexes) action()    {}
func (CheckSettings) action()   {}
func (FindItems) action()       {}
func (CheckExists) action()     {}
func (IdentifyTables) action()  {}
func (CheckSpill) action()      {}
func (FinishScan) action()      {}
func (Scan) action()            {}
func (Compare) action()         {}
func (CheckUndo) action()       {}
func (CompareLossy) action()    {}
func (MakeDigest) action()      {}
func (FindLostDigest) action()  {}
func (CheckDigests) action()    {}
func (MarkWatch) action()       {}
func (ReadWatch) action()       {}
func (CheckStreams) action()    {}
func (MarkMirror) action()      {}
func (CompareMirror) action()   {}
func (CatchUp) action()         {}
func (OfferLease) action()      {}
func (KeepFresh) action()       {}
func (RaiseGuards) action()     {}
func (BeginFreeze) action()     {}
func (AwaitFreeze) action()     {}
func (ProveStill) action()      {}
func (Drain) action()           {}
func (EnableStreams) action()   {}
