package migrations

import (
	"time"

	"github.com/keyshift-dev/keyshift/design"
)

// Status is where a stage stands.
type Status struct {
	Stage string `json:"stage"`
	// Step is the last step that was cut over: 0 for a stage with no design yet.
	Step int `json:"step"`
	Head int `json:"head"`
	// Current says that the stage is at the head, with no work left.
	Current bool `json:"current"`
	// Steps lists every step of the history.
	Steps []StepStatus `json:"steps"`
	// Migration is the step that has begun and is not done, if there is one.
	Migration *Migration `json:"migration,omitempty"`
	// Runner is the holder of the lease, if there is one. It may have died.
	Runner *RunnerStatus `json:"runner,omitempty"`
	// CanGoBack says that `cutover --back` would undo the latest step.
	CanGoBack bool   `json:"can_go_back"`
	Paused    bool   `json:"paused"`
	Limits    Limits `json:"limits"`
	// Findings says where the history, the ledger and the tables disagree.
	Findings design.Findings `json:"findings"`
}

// StepStatus is one step of a stage.
type StepStatus struct {
	Number int    `json:"number"`
	Name   string `json:"name"`
	// State is "applied", "skipped", "begun" or "pending".
	State string `json:"state"`
	// Applied is by the clock of the runner that applied it.
	Applied time.Time `json:"applied,omitzero"`
}

// Migration is a step that has begun.
type Migration struct {
	Step  int    `json:"step"`
	Name  string `json:"name"`
	Kind  Kind   `json:"kind"`
	Phase Phase  `json:"phase"`
	// Waiting says why it does not go on, if it does not, and Next what to do.
	Waiting string `json:"waiting,omitempty"`
	Next    string `json:"next,omitempty"`
	// Until is when the step's current wait is over, by DynamoDB's clock, if it is in one.
	Until time.Time `json:"until,omitzero"`
	// Mirror is set once a mirror can be followed.
	Mirror *MirrorStatus `json:"mirror,omitempty"`
}

// RunnerStatus is what the holder of a stage's lease last reported.
type RunnerStatus struct {
	Holder string `json:"holder"`
	// Since and Seen are by the holder's clock.
	Since    time.Time `json:"since"`
	Seen     time.Time `json:"seen"`
	Progress Event     `json:"progress"`
}

// MirrorStatus is where a running mirror stands.
type MirrorStatus struct {
	// Ready says that its comparison is done, and Back that it copies from the new side
	// to the old.
	Ready bool `json:"ready"`
	Back  bool `json:"back"`
	// Reads says that it answers queries, and Frozen that stores hold their writes.
	Reads  bool `json:"reads"`
	Frozen bool `json:"frozen"`
	// Seen is the time of the follower's last checkpoint, by its clock.
	Seen time.Time `json:"seen,omitzero"`
	// LagSeconds is roughly how old a write may be that the mirror lacks, or nil
	// if that is not known. It grows while nothing follows.
	LagSeconds *float64 `json:"lag_seconds"`
	// Findings names the items that it cannot copy. They block the cutover.
	Findings design.Findings `json:"findings"`
}
