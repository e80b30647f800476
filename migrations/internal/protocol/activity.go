package protocol

// Activity is what a command reports that it is doing. Package migrations shows it as a
// Phase. It is finer than the phase that the ledger stores, which also covers waits.
type Activity string

// The activities, and the states in which a step can be left.
const (
	Leasing     Activity = "lease"
	Deploying   Activity = "deploy"
	Checking    Activity = "check"
	Copying     Activity = "copy"
	Settling    Activity = "settle"
	Backfilling Activity = "backfill"
	Verifying   Activity = "verify"
	Indexing    Activity = "index"
	Following   Activity = "follow"
	Freezing    Activity = "freeze"
	CuttingOver Activity = "cutover"
	CleaningUp  Activity = "cleanup"
	Watching    Activity = "watch"
	Rehearsing  Activity = "rehearse"
	Paused      Activity = "paused"
	Ready       Activity = "ready"
	Aborted     Activity = "aborted"
	Done        Activity = "done"
)
