package migrations

import "github.com/keyshift-dev/keyshift/design"

// Plan is what [Runner.Up] would do.
type Plan struct {
	Stage string `json:"stage"`
	// Step is the last step that was cut over, and To the last one planned.
	Step  int           `json:"step"`
	To    int           `json:"to"`
	Steps []PlannedStep `json:"steps"`
	// Findings holds drift, advice, and what a rehearsal found.
	Findings design.Findings `json:"findings"`
	Rejects  Rejects         `json:"rejects"`
	// Capacity is what the rehearsal itself consumed.
	Capacity Capacity `json:"capacity"`
}

// PlannedStep is one pending step.
type PlannedStep struct {
	Number int    `json:"number"`
	Name   string `json:"name"`
	Kind   Kind   `json:"kind"`
	// Changes says in words what the step does, and Deploy what the live tables
	// need for it. Deploy is empty if they are as the step has them.
	Changes []string `json:"changes"`
	Deploy  []string `json:"deploy"`
	// Deletes says in words which items and attributes the step removes for good.
	Deletes []string `json:"deletes,omitempty"`
	// Transactions has an entry for each entity of which a transaction can hold fewer
	// records once the step has begun.
	Transactions []TransactionLimit `json:"transactions,omitempty"`
	// TakenBack says that the step's cutover was taken back, so that Up stops before it.
	TakenBack bool `json:"taken_back,omitempty"`
	// NeedsRelease says that Up stops before the step without [UpOptions.Released].
	NeedsRelease bool `json:"needs_release"`
	// SettleSeconds is how long the step waits, however small the tables are.
	SettleSeconds float64 `json:"settle_seconds"`
	// NotQuick says why the step waits in full, if it does so on a stage that has [design.Timing.Quick].
	NotQuick string `json:"not_quick,omitempty"`
	// Rehearsal is set if one was asked for and the step touches items.
	Rehearsal *Rehearsal `json:"rehearsal,omitempty"`
}

// TransactionLimit is how many records of one entity fit in DynamoDB's 100 items to a transaction.
type TransactionLimit struct {
	Entity string `json:"entity"`
	// Before, During and After count records. During holds until the contract step.
	Before int `json:"before"`
	During int `json:"during"`
	After  int `json:"after"`
	// Text says the same in words.
	Text string `json:"text"`
}

// Rehearsal is what a step would do to the items that the stage holds now.
type Rehearsal struct {
	// Records counts the records that the step takes, and Written the items that
	// it would put, update or delete.
	Records int64 `json:"records"`
	Written int64 `json:"written"`
	// Deleted counts those of the written items that it would delete.
	Deleted int64 `json:"deleted"`
	// Changed counts the records that a data step would change, delete or put, and Samples
	// shows a few of them.
	Changed int64    `json:"changed,omitempty"`
	Samples []Sample `json:"samples,omitempty"`
	// Rejects counts the items that it would refuse, and Collisions the keys that
	// several records would claim.
	Rejects    int64 `json:"rejects"`
	Collisions int64 `json:"collisions"`
	// Capacity, Seconds and Dollars are predictions. Seconds leaves out the
	// settle waits, and Dollars is at on-demand prices.
	Capacity Capacity `json:"capacity"`
	Seconds  float64  `json:"seconds"`
	Dollars  float64  `json:"dollars"`
}
