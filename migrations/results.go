package migrations

import (
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// Phase is a part of a step's work.
type Phase string

// The phases. A step goes through those that it needs.
const (
	PhaseLease    = Phase(protocol.Leasing)     // watching whether the lease's holder is alive
	PhaseDeploy   = Phase(protocol.Deploying)   // making or removing tables and indexes
	PhaseCheck    = Phase(protocol.Checking)    // looking for items that the step cannot take
	PhaseCopy     = Phase(protocol.Copying)     // filling a new layout in bulk
	PhaseSettle   = Phase(protocol.Settling)    // waiting until no write under an earlier route can land
	PhaseBackfill = Phase(protocol.Backfilling) // updating items in place
	PhaseVerify   = Phase(protocol.Verifying)   // comparing both sides, and repairing before cutover
	PhaseIndex    = Phase(protocol.Indexing)    // waiting for DynamoDB to build an index
	PhaseFollow   = Phase(protocol.Following)   // keeping a mirror fresh from its stream
	PhaseFreeze   = Phase(protocol.Freezing)    // holding the writes of stores, for a mirror's cutover
	PhaseReady    = Phase(protocol.Ready)       // verified, and not cut over
	PhasePaused   = Phase(protocol.Paused)      // between two phases
	PhaseCutover  = Phase(protocol.CuttingOver)
	PhaseCleanup  = Phase(protocol.CleaningUp) // removing what is no longer part of the design
	PhaseWatch    = Phase(protocol.Watching)   // reading streams for writes that bypass the store
	PhaseAborted  = Phase(protocol.Aborted)
	PhaseRehearse = Phase(protocol.Rehearsing)
	PhaseList     = Phase(protocol.Listing)   // noting the keys of the records that a data step covers
	PhaseApply    = Phase(protocol.Applying)  // changing those records
	PhaseRestore  = Phase(protocol.Restoring) // putting their earlier values back
	PhaseDone     = Phase(protocol.Done)
)

// Kind says what a step does to a stage's data.
type Kind string

// The kinds of step.
const (
	KindCreate   = Kind(protocol.Created)    // the first design of a stage
	KindSchema   = Kind(protocol.Schema)     // no item changes
	KindCopy     = Kind(protocol.Copy)       // an entity moves to new keys
	KindInPlace  = Kind(protocol.InPlace)    // items change under the keys that they have
	KindMirror   = Kind(protocol.Mirror)     // a copy that follows the table's stream
	KindContract = Kind(protocol.Contract)   // what earlier steps left behind is removed
	KindRewrite  = Kind(protocol.Rewrite)    // a function changes records
	KindPurge    = Kind(protocol.Purge)      // a function picks records to delete
	KindSeed     = Kind(protocol.Seed)       // records are put where they are absent
	KindKeep     = Kind(protocol.Keep)       // records that stores keep, such as counts, are made from their owners
	KindSkipped  = Kind(protocol.Skipped)    // a later step supersedes it
	KindBaseline = Kind(protocol.Adopted)    // the first design of a stage whose tables were there before it
	KindDeploy   = Kind(protocol.Redeployed) // a deploy of the step that a stage is at, for changes that need no step
)

// Capacity is capacity units consumed, indexes included.
type Capacity struct {
	ReadUnits  float64 `json:"read_units"`
	WriteUnits float64 `json:"write_units"`
}

// Event is a run's progress at one moment.
type Event struct {
	// Step and Name are zero outside any step.
	Step  int    `json:"step"`
	Name  string `json:"name"`
	Phase Phase  `json:"phase"`
	// Pass counts a phase's scans from 1, where it may take several.
	Pass int `json:"pass,omitempty"`
	// Done is the items that the phase has dealt with, and Total an estimate of all
	// that it will, or 0 if there is none.
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
	// Rate is in items a second.
	Rate float64 `json:"rate"`
	// SecondsLeft is an estimate for the phase, or 0 if there is none.
	SecondsLeft float64 `json:"seconds_left"`
	// Waiting is the reason for a wait, if the run is in one.
	Waiting string `json:"waiting,omitempty"`
}

// Rejects counts the findings about items, of which a result lists the first
// [MaxFindings].
type Rejects struct {
	Count int64 `json:"count"`
	// File holds all of them, one JSON finding to a line.
	File string `json:"file,omitempty"`
}

// MaxFindings is how many findings about items a result or an error lists.
const MaxFindings = call.MaxFindings

// Result is what a call that changes a stage did.
type Result struct {
	Stage string `json:"stage"`
	// From and Step are the last step that was cut over, before and after.
	From int `json:"from"`
	Step int `json:"step"`
	// Steps lists those that the call worked on. It is empty if there was
	// nothing to do.
	Steps    []StepResult `json:"steps"`
	Seconds  float64      `json:"seconds"`
	Capacity Capacity     `json:"capacity"`
	// Findings holds warnings, and the findings of the error if it has any.
	Findings design.Findings `json:"findings"`
	Rejects  Rejects         `json:"rejects"`
}

// StepResult is the work that one call did on one step.
type StepResult struct {
	Number int    `json:"number"`
	Name   string `json:"name"`
	Kind   Kind   `json:"kind"`
	// Reached is where the step stands: [PhaseDone] once it is applied.
	Reached Phase         `json:"reached"`
	Phases  []PhaseResult `json:"phases"`
	// Seconds is all of the step's time, and SettleSeconds its part in [PhaseSettle].
	Seconds       float64 `json:"seconds"`
	SettleSeconds float64 `json:"settle_seconds"`
}

// PhaseResult is the work done in one phase, or in one scan of it.
type PhaseResult struct {
	Phase   Phase   `json:"phase"`
	Seconds float64 `json:"seconds"`
	// Read counts the items scanned, and Written those put, updated or deleted.
	Read     int64    `json:"read"`
	Written  int64    `json:"written"`
	Capacity Capacity `json:"capacity"`
}

// Verification is the result of [Runner.Verify].
type Verification struct {
	Stage string `json:"stage"`
	Step  int    `json:"step"`
	// Records counts the records checked, and Items the items read for them.
	Records  int64           `json:"records"`
	Items    int64           `json:"items"`
	Seconds  float64         `json:"seconds"`
	Capacity Capacity        `json:"capacity"`
	Findings design.Findings `json:"findings"`
	Rejects  Rejects         `json:"rejects"`
}
