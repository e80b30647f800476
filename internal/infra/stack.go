// Package infra describes the AWS resources that a stage needs at one step: its tables and its
// ledger, with their names and capacity. Package constructs builds CDK resources from that
// description, and this package prints it for Terraform or CloudFormation. It does not link the CDK.
//
// Read stack.go first.
package infra

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/keyshift-dev/keyshift/access-patterns/cost"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/deploy"
)

// Description is that of the stack in CloudFormation's console.
const Description = "DynamoDB tables and their migration ledger, managed by Keyshift"

// Stack is a stage's tables at one step.
type Stack struct {
	Name, Model string
	Stage       design.Stage
	Step        *design.Step
	// Tables holds the ledger, and then each table of the step that no other stack owns.
	Tables []Table

	history design.History
}

// Table is a table of a [Stack].
type Table struct {
	*design.Table
	// LogicalID names its resource, and Physical is its name in DynamoDB.
	LogicalID, Physical string
	// Capacities holds the capacity of the table, and then that of each GSI.
	Capacities []Capacity
	// LastExpiry is the attribute of a time to live that an earlier step had, if this one has none.
	// To turn a time to live off, a template must still name its attribute.
	LastExpiry string
}

// LedgerID is the logical ID of the ledger.
const LedgerID = "Ledger"

// Describe returns a stage's stack at a step, which the history must have. The workload sizes
// provisioned tables. live is the capacity that the tables have now, and may be nil.
func Describe(h design.History, step int, stage design.Stage, w cost.Workload, live deploy.Live) *Stack {
	frozen := &h.Step(step).Design
	s := &Stack{Name: deploy.StackName(frozen.Model, stage.Name), Model: frozen.Model, Stage: stage, Step: h.Step(step), history: h}
	for i := range frozen.Tables {
		if t := &frozen.Tables[i]; !t.Existing {
			s.Tables = append(s.Tables, Table{Table: s.inFirstOrder(*t), LogicalID: LogicalID("Table", t.Name), Physical: stage.TableName(t), LastExpiry: s.lastExpiry(t)})
		}
	}
	s.size(w.Demand(h, step, stage), live)
	s.Tables = slices.Insert(s.Tables, 0, Table{
		Table: design.LedgerTable(s.Model), LogicalID: LedgerID, Physical: stage.LedgerName(s.Model),
		Capacities: []Capacity{{Provision: design.Provision{Mode: design.OnDemand}}},
	})
	return s
}

// inFirstOrder returns the table with its indexes in the order in which steps added them. A contract
// step may order them otherwise, to choose which one patterns read, and that must not change the template.
func (s *Stack) inFirstOrder(t design.Table) *design.Table {
	var names []string
	for _, step := range s.history[:s.Step.Number] {
		if was := step.Design.Table(t.Name); was != nil {
			names = slices.DeleteFunc(names, func(name string) bool { return was.Index(name) == nil })
			for _, x := range was.Indexes {
				if !slices.Contains(names, x.Name) {
					names = append(names, x.Name)
				}
			}
		}
	}
	t.Indexes = slices.SortedFunc(slices.Values(t.Indexes), func(a, b design.Index) int { return slices.Index(names, a.Name) - slices.Index(names, b.Name) })
	return &t
}

func (s *Stack) lastExpiry(t *design.Table) string {
	for _, step := range slices.Backward(s.history[:s.Step.Number-1]) {
		was := step.Design.Table(t.Name)
		if was == nil || t.Expiry != "" {
			break
		}
		if was.Expiry != "" {
			return was.Expiry
		}
	}
	return ""
}

// Capacity returns the capacity of the named GSI, or of the table itself for "".
func (t Table) Capacity(index string) Capacity {
	return t.Capacities[slices.IndexFunc(t.Capacities, func(c Capacity) bool { return c.Index == index })]
}

// BillingMode returns the table's mode in DynamoDB's words.
func (t Table) BillingMode() string {
	if t.Capacity("").Mode == design.OnDemand {
		return "PAY_PER_REQUEST"
	}
	return "PROVISIONED"
}

// idOf returns the logical ID from which the scaling and the alarms of a GSI, or of the table itself for "", are named.
func (t Table) idOf(index string) string {
	if index == "" {
		return t.LogicalID
	}
	return LogicalID(t.LogicalID, index)
}

var notInLogicalID = regexp.MustCompile(`[^A-Za-z0-9]`)

// LogicalID names a resource by its kind and its name in the design alone. The result must never
// change, since CloudFormation replaces a resource whose ID does.
func LogicalID(kind, name string) string {
	letters, sum := notInLogicalID.ReplaceAllString(name, ""), sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s%.64s%X", kind, letters, sum[:4])
}

// StreamParameter names the SSM parameter that holds the ARN of a table's stream, given the
// table's physical name. Other stacks need it, since the ARN ends in a time.
func StreamParameter(table string) string { return "/keyshift/" + table + "/stream-arn" }

// Guard is a CloudFormation parameter that allows one value. A deploy sends the stack's previous
// value again unless it is told another, so CloudFormation refuses a template whose value differs
// before it changes anything. An output repeats the value, for the runner to read.
type Guard struct{ ID, Value, Refusal string }

// Guards returns the guard on the step, and one on the name of each table.
func (s *Stack) Guards() []Guard {
	guards := []Guard{{deploy.StepParameter, strconv.Itoa(s.Step.Number), "the stage is at another step: run `migrate up`, which says how to deploy it"}}
	for _, t := range s.Tables {
		guards = append(guards, Guard{t.LogicalID + "Name", t.Physical, "a new name would replace the table with an empty one: restore the stage's Prefix and Tables"})
	}
	return guards
}

// UnitsOutput returns the output that tells the next deploy which autoscaled units this one asked
// for the table and its GSIs. The value is empty if the table is not autoscaled.
func (t Table) UnitsOutput() (id, value string) {
	if t.Capacity("").Mode != design.Autoscaled {
		return "", ""
	}
	asked := deploy.Live{}
	for _, c := range t.Capacities {
		asked[c.String()] = deploy.LiveCapacity{Asked: c.Start}
	}
	text, _ := json.Marshal(asked) // It holds only numbers.
	return LogicalID(deploy.UnitsOutput, t.Name), string(text)
}

// Alarm watches the throttles of a table, or of one GSI: a GSI's are not counted with its table's.
type Alarm struct {
	ID, Index, Metric, Description string
	// Minutes is how many of the last five minutes must have had a throttle.
	Minutes int
}

// Alarms returns the alarms on a table and its GSIs. A stage with no topic to tell has none.
func (s *Stack) Alarms(t Table) (all []Alarm) {
	if s.Stage.Deploy.AlarmTopicARN == "" {
		return nil
	}
	for _, c := range t.Capacities {
		for _, metric := range []string{"ReadThrottleEvents", "WriteThrottleEvents"} {
			// The SDK's retries absorb a throttled minute or two.
			all = append(all, Alarm{t.idOf(c.Index) + metric, c.Index, metric, "DynamoDB is throttling requests: raise the capacity, or look for a hot key.", 3})
		}
	}
	return all
}

var (
	keyARN    = regexp.MustCompile(`^arn:[^:]+:kms:[^:]+:[^:]+:key/.`)
	tableName = regexp.MustCompile(`^[\w.-]{3,255}$`)
)

// CheckKey refuses a stage's KMS key, if it has one, unless it is given by its own ARN. A policy on
// an alias would deploy, and allow nothing.
func CheckKey(stage, arn string) error {
	if arn != "" && !keyARN.MatchString(arn) {
		return fmt.Errorf("the KeyARN of stage %s is %q: give the key's own ARN, not its ID or alias", stage, arn)
	}
	return nil
}

// CheckNames makes sure that each table has a legal physical name of its own in the stage, and the
// same one at every step.
func CheckNames(h design.History, stage design.Stage) error {
	names, tables := map[string]string{}, map[string]string{stage.LedgerName(h.Head().Design.Model): "the ledger"}
	for _, s := range h {
		for i := range s.Design.Tables {
			t := &s.Design.Tables[i]
			name := stage.TableName(t)
			was, known := names[t.Name]
			switch other, taken := tables[name]; {
			case known && was != name:
				return fmt.Errorf("step %s changes the owner of table %s, which would rename it from %s to %s: name it in the Tables of stage %s", s.ID(), t.Name, was, name, stage.Name)
			case !known && taken:
				return fmt.Errorf("table %s and %s are both named %s: correct the Tables of stage %s", t.Name, other, name, stage.Name)
			}
			names[t.Name], tables[name] = name, "table "+t.Name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		if !tableName.MatchString(name) {
			return fmt.Errorf("%q cannot name %s: make the Name, Prefix and Tables of stage %s give 3 to 255 letters, digits and _.-", name, tables[name], stage.Name)
		}
	}
	return nil
}
