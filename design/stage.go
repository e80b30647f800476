package design

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Stage is one deployment of a model, such as "dev" or "prod". Nothing in it is
// frozen. Only Name is required.
type Stage struct {
	Name string
	// Account and Region, if set, are checked before a migration writes.
	Account, Region string

	// Prefix goes before every table's name. It defaults to Name and "-".
	Prefix string
	// Tables gives whole physical names, by the name in the design. A table
	// that another stack owns has no prefix, so it needs one only if they differ.
	Tables map[string]string

	// ForeignWriters says that something other than the store writes the
	// tables, so that data moves through a mirror.
	ForeignWriters bool
	// ManagedWriters says that every writer of the tables that other stacks own is a store or is
	// behind a gateway. Without it, data moves out of such a table through a mirror.
	ManagedWriters bool
	// AllowDuplicates lets a mirror put its new items in the table that holds the old
	// ones. Set it only if every reader that is not the store skips the new items.
	AllowDuplicates bool

	// LeaveBehind lists, by a table's name in the design, the settings that its records
	// may lose when they move to another table. `up` refuses to lose any other.
	LeaveBehind map[string][]Setting

	// Capacity sets the throughput of the tables: on demand by default.
	Capacity Capacity
	// Prices overrides the prices in estimates of cost.
	Prices Prices
	// Deploy is for a stage whose tables come from `migrate template`, and not from the CDK.
	Deploy Deploy

	// Timing overrides the waits of a migration.
	Timing Timing
}

// Deploy says which tool makes a stage's tables, and what the templates for it hold besides
// the design and the capacity.
type Deploy struct {
	// Tool is empty for the CDK. With another, `up` prints that tool's commands.
	Tool Tool
	// KeyARN is the KMS key that encrypts the tables and the ledger, in place of the one that AWS owns.
	KeyARN string
	// Tags go on the tables and the ledger.
	Tags map[string]string
	// AlarmTopicARN is an SNS topic. With one, each table and GSI gets alarms on its throttles.
	AlarmTopicARN string
}

// Tool is a program that makes tables from what `migrate template` prints.
type Tool string

// The tools. Terraform stands for OpenTofu too, and CloudFormation for SAM.
const (
	Terraform      Tool = "terraform"
	CloudFormation Tool = "cloudformation"
)

// Setting is something that a live table has besides its design.
type Setting string

// The settings that a move compares between the old table and the new.
const (
	Encryption         Setting = "encryption" // by a KMS key
	ResourcePolicy     Setting = "resource-policy"
	TableClass         Setting = "table-class"
	Tags               Setting = "tags"
	VectorIndexes      Setting = "vector-indexes"
	Recovery           Setting = "point-in-time-recovery"
	DeletionProtection Setting = "deletion-protection"
	Kinesis            Setting = "kinesis" // streaming destinations
)

// Timing holds the durations that a migration's guarantee rests on. A zero
// field takes its default.
type Timing struct {
	// RouteLease is how long a store trusts the route it read: 30 seconds.
	RouteLease time.Duration
	// Margin allows for clocks that run at different rates: 5 seconds.
	Margin time.Duration
	// Landing is the assumption that a request takes effect within this long of
	// being signed, or never: 20 minutes.
	Landing time.Duration
	// RunnerLease is how long a silent runner keeps its lease: 30 seconds.
	RunnerLease time.Duration
	// Quick cuts a step over as soon as every store has seen its route, without waiting out
	// Landing, and makes the default RouteLease 15 seconds. No acknowledged write can be lost by
	// that. But a write that a store reported with ErrUnknownOutcome or ErrMayRepeat, and that
	// lands after the comparison, can be seen and then be gone. Every store of the stage needs a
	// release of Keyshift that has this field. Contract steps and aborts still wait in full.
	Quick bool
}

// LocalName is the name of the built-in stage for an emulator. Its tables
// have no prefix, and its waits are a few seconds.
const LocalName = "local"

// FindStage returns the stage with this name. The local stage need not be listed.
func FindStage(stages []Stage, name string) (Stage, error) {
	var names []string
	for _, s := range stages {
		if s.Name == "" || slices.Contains(names, s.Name) {
			return Stage{}, fmt.Errorf("a stage has the name %q: give each a name of its own", s.Name)
		}
		names = append(names, s.Name)
	}
	if !slices.Contains(names, LocalName) {
		stages, names = append(slices.Clip(stages), Stage{Name: LocalName}), append(names, LocalName)
	}
	if i := slices.Index(names, name); i >= 0 {
		return stages[i], nil
	}
	return Stage{}, fmt.Errorf("there is no stage %q: choose one of %s, or add it to the project's stages", name, strings.Join(names, ", "))
}

// Local reports whether this is the stage for an emulator.
func (s Stage) Local() bool { return s.Name == LocalName }

// TableName returns the physical name of a table in this stage.
func (s Stage) TableName(t *Table) string {
	if name, ok := s.Tables[t.Name]; ok {
		return name
	}
	if t.Existing && !s.Local() {
		return t.Name
	}
	return s.prefix() + t.Name
}

// LedgerName returns the physical name of a model's ledger in this stage.
func (s Stage) LedgerName(model string) string { return s.prefix() + model + "-ledger" }

func (s Stage) prefix() string {
	if s.Local() {
		return s.Prefix
	}
	return cmp.Or(s.Prefix, s.Name+"-")
}

// Waits returns the stage's timing with its defaults filled in.
func (s Stage) Waits() Timing {
	t, d := s.Timing, Timing{RouteLease: 30 * time.Second, Margin: 5 * time.Second, Landing: 20 * time.Minute, RunnerLease: 30 * time.Second}
	if t.Quick {
		d.RouteLease = 15 * time.Second
	}
	if s.Local() {
		d = Timing{RouteLease: time.Second, Margin: 250 * time.Millisecond, Landing: time.Second, RunnerLease: 4 * time.Second}
	}
	return Timing{cmp.Or(t.RouteLease, d.RouteLease), cmp.Or(t.Margin, d.Margin), cmp.Or(t.Landing, d.Landing), cmp.Or(t.RunnerLease, d.RunnerLease), t.Quick}
}

// Settle returns how long a migration waits after it changes the route. After that, no
// write that a store made under an earlier route can still land.
func (t Timing) Settle() time.Duration { return t.RouteLease + t.Margin + t.Landing }

// LedgerTable describes a model's ledger. Its physical name is [Stage.LedgerName].
func LedgerTable(model string) *Table {
	return &Table{
		Name: model + "-ledger", ID: "ledger", NoStream: true,
		Partition: Attribute{"pk", String}, Sort: &Attribute{"sk", String},
	}
}

// RoutePartition is the partition of the ledger that stores read. They need no
// access to any other.
const RoutePartition = "route"
