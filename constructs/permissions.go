package constructs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// anyStream ends the ARN of any stream of a table. A stream's own ARN ends in the time at which it
// was turned on.
const anyStream = "/stream/*"

// permissions collects what one principal may do. Every principal may also read the route.
type permissions struct {
	stage design.Stage
	// actions holds DynamoDB's actions by the end of an ARN, after "table/".
	actions map[string][]string
	// A planner reads the whole ledger and describes tables. A runner also writes the
	// ledger and reads the stack.
	planner, runner bool
	// dataSteps says that the history has a rewrite, a purge or a seed.
	dataSteps bool

	// tenants holds the actions that are limited to some partition keys, by the pattern of those keys.
	tenants map[string]*permissions
	model   *decl.Model
	// refusal says why some access cannot be granted.
	refusal error
}

func newPermissions(stage design.Stage) *permissions {
	return &permissions{stage: stage, actions: map[string][]string{}, tenants: map[string]*permissions{}}
}

// allow adds actions on a table or, given the rest of its ARN, on a part of one.
func (p *permissions) allow(t *design.Table, part string, actions ...string) {
	p.add(p.stage.TableName(t)+part, actions)
}

func (p *permissions) add(resource string, actions []string) {
	all := slices.Concat(p.actions[resource], actions)
	slices.Sort(all)
	p.actions[resource] = slices.Compact(all)
}

// allowDescribing allows describing every table with the stage's prefix. Otherwise IAM would deny
// the request for a table that a later step adds, and the runner could not tell that the table is
// simply missing.
func (p *permissions) allowDescribing(t *design.Table) {
	prefix := p.stage.TableName(&design.Table{})
	if prefix != "" {
		p.add(prefix+"*", describeActions())
	}
	if prefix == "" || !strings.HasPrefix(p.stage.TableName(t), prefix) {
		p.allow(t, "", describeActions()...)
	}
}

func (p *permissions) allowMigrating(d *design.Design) {
	for i := range d.Tables {
		p.allow(&d.Tables[i], "", append(itemActions(), "Scan", "DescribeTable", "DescribeTimeToLive")...)
		p.allow(&d.Tables[i], anyStream, streamActions()...)
	}
	p.allowLookups(d)
}

// allowLookups lets the function of a data step read whatever a store can.
func (p *permissions) allowLookups(d *design.Design) {
	if !p.dataSteps {
		return
	}
	for i := range d.Tables {
		t := &d.Tables[i]
		p.allow(t, "", "BatchGetItem", "Query")
		for _, x := range t.Indexes {
			p.allow(t, "/index/"+x.Name, "Query", "Scan")
		}
	}
}

func (p *permissions) allowPlan(plan *design.Plan, action string) {
	for _, leg := range plan.Legs {
		if leg.Index.Name == "" {
			p.allow(leg.Table, "", action)
		} else {
			p.allow(leg.Table, "/index/"+leg.Index.Name, action)
		}
		if action == "Query" && leg.MayGet() {
			p.allow(leg.Table, "", "GetItem")
		}
	}
}

// itemStatements returns a statement for each set of actions, in a stable order.
func (d *Deployment) itemStatements(p *permissions) []awsiam.PolicyStatement {
	resources := map[string][]string{}
	for _, resource := range slices.Sorted(maps.Keys(p.actions)) {
		actions := strings.Join(p.actions[resource], " ")
		resources[actions] = append(resources[actions], resource)
	}
	var all []awsiam.PolicyStatement
	for _, actions := range slices.Sorted(maps.Keys(resources)) {
		all = append(all, d.tableStatement(strings.Fields(actions), resources[actions]...))
	}
	for _, pattern := range slices.Sorted(maps.Keys(p.tenants)) {
		for _, s := range d.itemStatements(p.tenants[pattern]) {
			s.AddCondition(new("ForAllValues:StringLike"), map[string][]string{"dynamodb:LeadingKeys": {pattern}})
			all = append(all, s)
		}
	}
	return all
}

// writes reports whether any of the actions writes an item.
func (p *permissions) writes() bool {
	return slices.Contains(slices.Concat(slices.Collect(maps.Values(p.actions))...), "PutItem") ||
		slices.ContainsFunc(slices.Collect(maps.Values(p.tenants)), (*permissions).writes)
}

// statements adds to [Deployment.itemStatements] what the principal needs of the ledger, the stack and the key.
func (d *Deployment) statements(p *permissions) []awsiam.PolicyStatement {
	all := d.itemStatements(p)
	switch {
	case p.runner:
		all = append(all, d.ledgerStatement(), statement([]string{"cloudformation:DescribeStacks"}, d.arn("cloudformation", "stack/"+d.stackName()+"/*")))
	case p.planner:
		all = append(all, d.tableStatement([]string{"GetItem", "Query", "DescribeTable"}, d.ledgerName()))
	default:
		all = append(all, d.routeStatement())
	}
	if !p.runner && p.dataSteps && p.writes() {
		all = append(all, d.notesStatement("BatchGetItem", "moves#at#*"), d.notesStatement("PutItem", "moves#*"))
	}
	if p.planner {
		all = append(all, statement([]string{"lambda:ListEventSourceMappings"}, "*")) // It takes no resource.
	}
	if d.options.KeyARN != "" {
		all = append(all, keyStatement(d.options.KeyARN, p))
	}
	return all
}

func (d *Deployment) ledgerStatement() awsiam.PolicyStatement {
	return d.tableStatement(append(itemActions(), "Query", "DescribeTable"), d.ledgerName())
}

func (d *Deployment) routeStatement() awsiam.PolicyStatement {
	s := d.tableStatement([]string{"GetItem"}, d.ledgerName())
	s.AddCondition(new("ForAllValues:StringEquals"), map[string][]string{"dynamodb:LeadingKeys": {design.RoutePartition}})
	return s
}

// notesStatement lets a store tell a rewrite or a purge where it moves a record. The notes that it
// may read hold only hashes.
func (d *Deployment) notesStatement(action, partitions string) awsiam.PolicyStatement {
	s := d.tableStatement([]string{action}, d.ledgerName())
	s.AddCondition(new("ForAllValues:StringLike"), map[string][]string{"dynamodb:LeadingKeys": {partitions}})
	return s
}

// keyStatement allows the same KMS actions as the CDK's own table grants, but only when DynamoDB
// makes the call.
func keyStatement(arn string, p *permissions) awsiam.PolicyStatement {
	actions := []string{"kms:Decrypt", "kms:DescribeKey"}
	if p.writes() {
		actions = append(actions, "kms:Encrypt", "kms:GenerateDataKey", "kms:GenerateDataKeyWithoutPlaintext", "kms:ReEncryptFrom", "kms:ReEncryptTo")
	}
	s := statement(actions, arn)
	s.AddCondition(new("StringLike"), map[string]string{"kms:ViaService": "dynamodb.*.amazonaws.com"})
	return s
}

func (d *Deployment) tableStatement(actions []string, resources ...string) awsiam.PolicyStatement {
	var qualified, arns []string
	for _, action := range slices.Sorted(slices.Values(actions)) {
		qualified = append(qualified, "dynamodb:"+action)
	}
	for _, resource := range resources {
		arns = append(arns, d.arn("dynamodb", "table/"+resource))
	}
	return statement(qualified, arns...)
}

func (d *Deployment) arn(service, resource string) string {
	return fmt.Sprintf("arn:%s:%s:%s:%s:%s", *awscdk.Aws_PARTITION(), service, d.region(), cmp.Or(d.Stage.Account, *awscdk.Aws_ACCOUNT_ID()), resource)
}

func (d *Deployment) region() string { return cmp.Or(d.Stage.Region, *awscdk.Aws_REGION()) }

func statement(actions []string, arns ...string) awsiam.PolicyStatement {
	return awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{Actions: jsii.Strings(actions...), Resources: jsii.Strings(arns...)})
}
