package constructs

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsstepfunctions"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/deploy"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

//go:embed workers.asl.json
var workersDefinition string

// workersRetries says how the state machine retries a worker. It waits longest when Lambda is out
// of concurrency, which the application shares. It gives up soon on other errors, since the worker
// has retried those itself.
const workersRetries = `[
  {"ErrorEquals": ["` + deploy.RefusedError + `"], "MaxAttempts": 0},
  {"ErrorEquals": ["Lambda.TooManyRequestsException"],
   "IntervalSeconds": 1, "BackoffRate": 2, "MaxDelaySeconds": 60, "JitterStrategy": "FULL", "MaxAttempts": 200},
  {"ErrorEquals": ["Lambda.ServiceException", "Lambda.AWSLambdaException", "Lambda.SdkClientException", "Lambda.ClientExecutionTimeoutException"],
   "IntervalSeconds": 2, "BackoffRate": 2, "JitterStrategy": "FULL", "MaxAttempts": 6},
  {"ErrorEquals": ["Sandbox.Timedout", "Lambda.Unknown", "Runtime.ExitError", "Runtime.OutOfMemory"],
   "IntervalSeconds": 1, "BackoffRate": 2, "MaxAttempts": 4},
  {"ErrorEquals": ["States.ALL"], "IntervalSeconds": 1, "BackoffRate": 2, "MaxAttempts": 2}
]`

// Workers is the stack that `up --distributed` runs on. It costs nothing while idle.
type Workers struct {
	Stack    awscdk.Stack
	Machine  awsstepfunctions.CfnStateMachine
	Function awslambda.Function
	Bucket   awss3.Bucket

	name string
}

// NewWorkers adds a stack with a state machine, the project's function and a bucket
// for spill files. It builds the function with the go command, and needs no Docker.
//
// The function holds the history and may use its tables, so deploy the stack with
// each new step. It can change neither the route nor the lease.
func (d *Deployment) NewWorkers(o FunctionOptions) (*Workers, error) {
	w := &Workers{name: deploy.WorkersName(d.model.Name(), d.Stage.Name)}
	w.Stack = d.addStack(w.name, "Workers for distributed migrations, managed by Keyshift")
	statements, err := d.workerStatements()
	if err != nil {
		return nil, err
	}
	if w.Function, w.Bucket, err = d.addFunction(w.Stack, o, nil, statements); err != nil {
		return nil, err
	}
	role := serviceRole(w.Stack, "MachineRole", "states.amazonaws.com", []awsiam.PolicyStatement{
		statement([]string{"lambda:InvokeFunction"}, *w.Function.FunctionArn()),
		statement([]string{"states:StartExecution"}, w.arn("stateMachine", "")),
		statement([]string{"states:DescribeExecution", "states:StopExecution"}, w.arn("execution", ":*"), w.arn("execution", "/*")),
	}, "A Distributed Map starts executions of its own state machine, under random names.", `/^Resource::.*:execution:[\w-]+[:\/]\*$/`)
	w.Machine = awsstepfunctions.NewCfnStateMachine(w.Stack, new("Machine"), &awsstepfunctions.CfnStateMachineProps{
		StateMachineName: &w.name, StateMachineType: new("STANDARD"), RoleArn: role.RoleArn(),
		DefinitionString: new(strings.NewReplacer(
			`"RETRY"`, workersRetries, `"CONCURRENCY"`, strconv.Itoa(deploy.MaxWorkers),
			"${Partition}", *w.Stack.Partition(), "${Function}", *w.Function.FunctionArn(),
		).Replace(workersDefinition)),
		Tags: &[]*awsstepfunctions.CfnStateMachine_TagsEntryProperty{{Key: new(deploy.SpillTag), Value: spillURL(w.Bucket)}},
	})
	suppress(w.Machine,
		suppression{ID: "AwsSolutions-SF1", Reason: "A standard workflow keeps its whole history for 90 days, and delivering logs needs permissions on every resource."},
		suppression{ID: "AwsSolutions-SF2", Reason: "The machine only calls one function, and X-Ray needs permissions on every resource."})
	return w, nil
}

// arn builds an ARN from the machine's name. Its role cannot refer to the machine itself, which
// would be a circular dependency.
func (w *Workers) arn(kind, suffix string) string {
	return fmt.Sprintf("arn:%s:states:%s:%s:%s:%s%s", *w.Stack.Partition(), *w.Stack.Region(), *w.Stack.Account(), kind, w.name, suffix)
}

func (d *Deployment) workerStatements() ([]awsiam.PolicyStatement, error) {
	statements, err := d.needs(0, len(d.history), []Access{{everyStep: true, need: func(p *permissions, routed *design.Design) {
		for i := range routed.Tables {
			p.allow(&routed.Tables[i], "", "BatchWriteItem", "ConditionCheckItem", "DeleteItem", "DescribeTable", "GetItem", "PutItem", "Scan", "UpdateItem")
		}
		p.allowLookups(routed)
	}}})
	if d.hasDataSteps() {
		// A data step keeps its progress and the records' earlier values in these partitions of the ledger.
		kept := d.tableStatement(itemActions(), d.ledgerName())
		kept.AddCondition(new("ForAllValues:StringLike"), map[string][]string{"dynamodb:LeadingKeys": {"data", "data#*"}})
		statements = append(statements, kept, d.tableStatement([]string{"DescribeTable"}, d.ledgerName()))
	}
	checkpoints := d.tableStatement([]string{"PutItem"}, d.ledgerName())
	checkpoints.AddCondition(new("ForAllValues:StringEquals"), map[string][]string{"dynamodb:LeadingKeys": ledger.WorkerPartitions()})
	return append(statements, d.tableStatement([]string{"GetItem", "Query"}, d.ledgerName()), checkpoints), err
}

// GrantRun adds what --distributed needs to a role that has [Migrate].
func (w *Workers) GrantRun(grantee awsiam.IGrantable) error {
	_, err := addToPolicy(grantee, append(spillStatements(w.Bucket),
		statement([]string{"states:ListTagsForResource", "states:StartExecution"}, w.arn("stateMachine", "")),
		statement([]string{"states:DescribeExecution", "states:StopExecution"}, w.arn("execution", ":*"))))
	return err
}
