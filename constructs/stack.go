package constructs

import (
	"maps"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsssm"
	"github.com/aws/jsii-runtime-go"

	"github.com/keyshift-dev/keyshift/internal/deploy"
	"github.com/keyshift-dev/keyshift/internal/infra"
)

// Stack holds a stage's tables and ledger. Other stacks must not refer to its
// resources: an export would stop a contract step from removing a table.
type Stack struct {
	// Stack is the CloudFormation stack.
	Stack awscdk.Stack
	// Tables holds the tables that the stack owns, by their names in the design.
	Tables map[string]awsdynamodb.Table
	Ledger awsdynamodb.Table

	deployment *Deployment
	key        awskms.IKey
}

// NewStack adds the stack of the tables to the app, at the deployment's step. It is named
// keyshift-MODEL-STAGE. Every table has point-in-time recovery and deletion protection, and is
// retained when a contract step takes it out of the stack.
func (d *Deployment) NewStack() *Stack {
	stage := d.Stage
	stage.Deploy.AlarmTopicARN = d.options.AlarmTopicARN
	described := infra.Describe(d.history, d.Step, stage, d.model.Workload(), d.live)
	s := &Stack{Stack: d.addStack(described.Name, infra.Description), Tables: map[string]awsdynamodb.Table{}, deployment: d}
	s.key = d.keyIn(s.Stack)
	for _, g := range described.Guards() {
		parameter := awscdk.NewCfnParameter(s.Stack, &g.ID, &awscdk.CfnParameterProps{
			Default: g.Value, AllowedValues: jsii.Strings(g.Value), ConstraintDescription: &g.Refusal,
		})
		awscdk.NewCfnOutput(s.Stack, new(deploy.GuardOutput+g.ID), &awscdk.CfnOutputProps{Value: parameter.ValueAsString()})
	}
	for _, t := range described.Tables {
		table := s.addTable(t)
		if t.LogicalID == infra.LedgerID {
			s.Ledger = table
		} else {
			s.Tables[t.Name] = table
		}
		if !t.NoStream {
			awsssm.NewCfnParameter(s.Stack, new(t.LogicalID+"Stream"), &awsssm.CfnParameterProps{
				Name: new(infra.StreamParameter(t.Physical)), Type: new("String"), Value: table.TableStreamArn(),
			})
		}
		if id, value := t.UnitsOutput(); value != "" {
			awscdk.NewCfnOutput(s.Stack, &id, &awscdk.CfnOutputProps{Value: &value})
		}
		for _, a := range described.Alarms(t) {
			s.alarmOnThrottles(table, a)
		}
	}
	return s
}

// addStack adds an empty stack in the stage's account and Region, with its tags.
func (d *Deployment) addStack(name, description string) awscdk.Stack {
	stack := awscdk.NewStack(d.App, &name, &awscdk.StackProps{
		Env:         &awscdk.Environment{Account: optional(d.Stage.Account), Region: optional(d.Stage.Region)},
		Description: &description,
	})
	for _, key := range slices.Sorted(maps.Keys(d.options.Tags)) {
		awscdk.Tags_Of(stack).Add(&key, new(d.options.Tags[key]), nil)
	}
	return stack
}

// keyIn returns the stage's KMS key for use in a stack, or nil if it has none.
func (d *Deployment) keyIn(stack awscdk.Stack) awskms.IKey {
	if d.options.KeyARN == "" {
		return nil
	}
	return awskms.Key_FromKeyArn(stack, new("Key"), &d.options.KeyARN)
}
