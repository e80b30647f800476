package constructs

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	cdk "github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/keyshift-dev/keyshift/internal/infra"
)

// alarm describes a metric whose normal value is zero, or none.
type alarm struct {
	namespace, metric, description string
	dimensions                     []*awscloudwatch.CfnAlarm_DimensionProperty
	// It fires once this many of the last five minutes had a value above zero.
	minutes int
}

func (s *Stack) alarmOnThrottles(table awsdynamodb.Table, a infra.Alarm) {
	dimensions := []*awscloudwatch.CfnAlarm_DimensionProperty{{Name: new("TableName"), Value: table.TableName()}}
	if a.Index != "" {
		dimensions = append(dimensions, &awscloudwatch.CfnAlarm_DimensionProperty{Name: new("GlobalSecondaryIndexName"), Value: &a.Index})
	}
	s.deployment.addAlarm(s.Stack, a.ID, alarm{"AWS/DynamoDB", a.Metric, a.Description, dimensions, a.Minutes})
}

// addAlarm does nothing in a stage that has no topic to tell.
func (d *Deployment) addAlarm(scope cdk.Construct, id string, a alarm) {
	if d.options.AlarmTopicARN == "" {
		return
	}
	awscloudwatch.NewCfnAlarm(scope, &id, &awscloudwatch.CfnAlarmProps{
		Namespace: &a.namespace, MetricName: &a.metric, Dimensions: &a.dimensions, AlarmDescription: &a.description,
		Statistic: new("Sum"), Period: jsii.Number(60), EvaluationPeriods: jsii.Number(5), DatapointsToAlarm: jsii.Number(a.minutes),
		ComparisonOperator: new("GreaterThanThreshold"), Threshold: jsii.Number(0), TreatMissingData: new("notBreaching"),
		AlarmActions: &[]any{d.options.AlarmTopicARN},
	})
}
