package tables

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

const codePlace = "wrong-place"

// CheckPlace refuses another Region or account than the stage's. The ledger says
// which account this is. Before there is one, most credentials do, and for the
// rest the CDK refuses to deploy.
func (c *Tables) CheckPlace(ctx context.Context) error {
	stage, options := c.Stage, c.Client.Options()
	if stage.Region != "" && stage.Region != options.Region {
		return protocol.Refusal(codePlace, fmt.Sprintf("stage %s is in %s, and this command is set up for %s", stage.Name, stage.Region, options.Region),
			"set AWS_REGION to "+stage.Region)
	}
	if stage.Account == "" {
		return nil
	}
	if live, err := c.Describe(ctx, c.Ledger.Table); err != nil || live.Exists() || options.Credentials == nil {
		return err
	}
	credentials, err := options.Credentials.Retrieve(ctx)
	if err != nil {
		return fmt.Errorf("get AWS credentials: %w", err)
	}
	return c.checkAccount(credentials.AccountID)
}

func (c *Tables) checkAccount(have string) error {
	if want := c.Stage.Account; want != "" && have != "" && want != have {
		return protocol.Refusal(codePlace, fmt.Sprintf("stage %s is in account %s, and these credentials are of account %s", c.Stage.Name, want, have),
			"use credentials of the stage's account")
	}
	return nil
}

// Describe reads a table, and refuses one that no migration may write.
//
// IAM denies a request before DynamoDB can say that there is no such table, and a role may
// get access to a pending step's table from that step's deploy. So a denied table that only
// pending steps have counts as absent.
func (c *Tables) Describe(ctx context.Context, name string) (*schema.Live, error) {
	live, err := schema.Describe(ctx, c.Client, name)
	if call.Denied(err) && name != c.Ledger.Table {
		if route, unread := c.Route(ctx); unread == nil && route.Version > 0 && !c.inUse(route, name) {
			return &schema.Live{Name: name, Denied: err}, nil
		}
	}
	if err != nil || !live.Exists() {
		return live, err
	}
	if parsed, err := arn.Parse(aws.ToString(live.TableArn)); err == nil {
		if err := c.checkAccount(parsed.AccountID); err != nil {
			return nil, err
		}
	}
	elsewhere := func(replica types.ReplicaDescription) bool {
		return aws.ToString(replica.RegionName) != c.Client.Options().Region
	}
	if slices.ContainsFunc(live.Replicas, elsewhere) {
		return nil, protocol.Refusal("table-multi-region", fmt.Sprintf("table %s has replicas in other Regions, where no condition or transaction of this one holds", name),
			"remove the replicas for as long as the migration takes")
	}
	return live, nil
}

// survey is the live tables beside those of one step.
type survey struct {
	step *design.Step
	// before is the design of the step before, or an empty one.
	before      *design.Design
	local       bool
	tables      []*schema.Live
	differences []schema.Difference

	// [Tables.inspect] sets these: the route, the stack, and the tables that a deploy must import into it.
	route   ledger.Route
	stack   stack
	orphans []string
}

// owned returns the live tables that belong in the stage's own stack, with their designs.
func (s *survey) owned() iter.Seq2[*design.Table, *schema.Live] {
	return func(yield func(*design.Table, *schema.Live) bool) {
		for i, live := range s.tables {
			if t := &s.step.Design.Tables[i]; !t.Existing && live.Exists() && !yield(t, live) {
				return
			}
		}
	}
}

func (c *Tables) survey(ctx context.Context, step *design.Step) (*survey, error) {
	s := &survey{step: step, before: &design.Design{}, local: c.Stage.Local()}
	if parent := c.History.Step(step.Number - 1); parent != nil {
		s.before = &parent.Design
	}
	tables, err := call.Each(step.Design.Tables, func(t design.Table) (*schema.Live, error) {
		live, err := c.Describe(ctx, c.Stage.TableName(&t))
		if err != nil {
			return nil, err
		}
		return live, live.ReadExpiry(ctx, c.Client)
	})
	if err != nil {
		return s, err
	}
	for i, live := range tables {
		s.tables, s.differences = append(s.tables, live), append(s.differences, live.Compare(&step.Design.Tables[i])...)
	}
	return s, nil
}

func (s *survey) where(test func(schema.Difference) bool) []schema.Difference {
	return slices.DeleteFunc(slices.Clone(s.differences), func(d schema.Difference) bool { return !test(d) })
}

// needed returns what must change before the step is deployed.
func (s *survey) needed() []schema.Difference { return s.where(s.needs) }

// needs counts what a table has in excess only if the step removes it, from a
// table of this stack.
func (s *survey) needs(d schema.Difference) bool {
	was := s.before.Table(d.Table.Name)
	switch d.Gap {
	case schema.ExtraIndex:
		return was != nil && was.Index(d.Index) != nil && !s.foreign(d)
	case schema.ExtraExpiry:
		return was != nil && was.Expiry != ""
	default:
		return true
	}
}

// lost returns a finding for each table of a routed design that is gone. A deploy
// would at best put an empty one in its place.
func (s *survey) lost(routed *design.Design) design.Findings {
	var found design.Findings
	for _, d := range s.differences {
		if d.Gap == schema.MissingTable && routed.Table(d.Table.Name) != nil {
			found = append(found, call.TableLost(d.Name)...)
		}
	}
	return found
}

// foreign reports whether only a table's owner can close a gap, and no deploy.
func (s *survey) foreign(d schema.Difference) bool { return d.Manual || d.Table.Existing && !s.local }

// conflicts returns the differences that no deploy can remove.
func (s *survey) conflicts() design.Findings {
	var found design.Findings
	for _, d := range s.where(func(d schema.Difference) bool { return d.Gap == schema.Conflict }) {
		found = append(found, protocol.Refusal(call.CodeDrift, d.Text,
			"check the stage's names, account and Region; if they are right, delete an index that does not match, but never a table that holds items: name another table in the stage's Tables")...)
	}
	return found
}

// drift returns needed differences of a step that should be deployed already.
func (s *survey) drift() design.Findings {
	found := s.conflicts()
	for _, d := range s.needed() {
		if i := slices.IndexFunc(s.tables, func(live *schema.Live) bool { return live.Name == d.Name }); i >= 0 && s.tables[i].Denied != nil {
			found = append(found, protocol.Refusal("table-denied", fmt.Sprintf("step %s is deployed, and this role may not use its table %s: %v", s.step.ID(), d.Name, s.tables[i].Denied),
				"deploy the stack that grants the role constructs.Migrate, and run this command again; a policy from Stack.Share needs no such deploy")...)
		} else if d.Gap == schema.MissingTable {
			found = append(found, call.TableLost(d.Name)...)
		} else if d.Gap != schema.Conflict {
			found = append(found, protocol.Refusal(call.CodeDrift, fmt.Sprintf("table %s is not as step %s has it, and CloudFormation does not notice a change made by hand", d.Name, s.step.ID()), d.Text)...)
		}
	}
	return found
}

// busy says what DynamoDB is still doing to the tables, or returns "". Unless
// indexes is set, building an index does not count.
func (s *survey) busy(indexes bool) string {
	for _, live := range s.tables {
		switch {
		case !live.Exists():
		case !live.Usable():
			return fmt.Sprintf("table %s is %s", live.Name, live.TableStatus)
		case indexes && live.Building() != "":
			return fmt.Sprintf("DynamoDB is building or deleting the index %s of %s", live.Building(), live.Name)
		}
	}
	return ""
}

func texts(differences []schema.Difference) []string {
	all := []string{}
	for _, d := range differences {
		all = append(all, d.Text)
	}
	return all
}
