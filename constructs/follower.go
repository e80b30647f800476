package constructs

import (
	"cmp"
	"fmt"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"

	"github.com/keyshift-dev/keyshift/internal/deploy"
)

// FollowerOptions steers [Deployment.NewFollower]. A zero field takes its default.
type FollowerOptions struct {
	FunctionOptions
	// MaxLag is the lag above which the alarm fires: 5 minutes.
	MaxLag time.Duration
}

// Follower is a stack that keeps a stage's mirror fresh.
type Follower struct {
	Stack    awscdk.Stack
	Function awslambda.Function
	// Alarm tells the stage's AlarmTopicARN, if it has one.
	Alarm awscloudwatch.CfnAlarm
}

// NewFollower adds a stack with a scheduled function. Whenever the stage has a mirror and no
// command is at work, the function copies changes from the old layout to the new. An alarm fires
// when the mirror lags, or when nothing reports the lag. Deploy the stack with each new step, as
// for [Deployment.NewWorkers].
func (d *Deployment) NewFollower(o FollowerOptions) (*Follower, error) {
	// Up to a minute passes between one invocation's end and the next one's start.
	const leastLag = 2 * time.Minute
	if o.MaxLag = cmp.Or(o.MaxLag, 5*time.Minute); o.MaxLag < leastLag {
		return nil, fmt.Errorf("a MaxLag of %s would fire while all is well: give at least %s", o.MaxLag, leastLag)
	}
	f := &Follower{Stack: d.addStack(d.stackName()+"-follower", "The follower of a stage's mirror, managed by Keyshift")}
	statements, err := d.needs(0, len(d.history), []Access{{everyStep: true, need: (*permissions).allowMigrating}})
	if err != nil {
		return nil, err
	}
	statements = append(statements, d.ledgerStatement())
	if f.Function, _, err = d.addFunction(f.Stack, o.FunctionOptions, map[string]*string{deploy.FollowVariable: new("true")}, statements); err != nil {
		return nil, err
	}
	// The next minute's invocation is the retry.
	f.Function.ConfigureAsyncInvoke(&awslambda.EventInvokeConfigOptions{RetryAttempts: jsii.Number(0), MaxEventAge: awscdk.Duration_Minutes(jsii.Number(1))})
	rule := awsevents.NewCfnRule(f.Stack, new("Schedule"), &awsevents.CfnRuleProps{
		ScheduleExpression: new("rate(1 minute)"),
		Targets:            []*awsevents.CfnRule_TargetProperty{{Id: new("Follower"), Arn: f.Function.FunctionArn()}},
	})
	awslambda.NewCfnPermission(f.Stack, new("ScheduleInvokes"), &awslambda.CfnPermissionProps{
		Action: new("lambda:InvokeFunction"), FunctionName: f.Function.FunctionArn(), Principal: new("events.amazonaws.com"), SourceArn: rule.AttrArn(),
	})
	f.Alarm = d.lagAlarm(f.Stack, o.MaxLag)
	return f, nil
}

func (d *Deployment) lagAlarm(stack awscdk.Stack, most time.Duration) awscloudwatch.CfnAlarm {
	props := &awscloudwatch.CfnAlarmProps{
		Namespace: new(deploy.LagNamespace), MetricName: new(deploy.LagMetric),
		Dimensions:       []*awscloudwatch.CfnAlarm_DimensionProperty{{Name: new(deploy.LagDimension), Value: new(d.ledgerName())}},
		AlarmDescription: new("A mirror lags, or nothing reports its lag: run `migrate status`, and read the follower's logs."),
		Statistic:        new("Maximum"), Period: jsii.Number(60), EvaluationPeriods: jsii.Number(5), DatapointsToAlarm: jsii.Number(5),
		ComparisonOperator: new("GreaterThanThreshold"), Threshold: jsii.Number(most.Seconds()), TreatMissingData: new("breaching"),
	}
	if d.options.AlarmTopicARN != "" {
		props.AlarmActions = &[]any{d.options.AlarmTopicARN}
	}
	return awscloudwatch.NewCfnAlarm(stack, new("Lag"), props)
}
