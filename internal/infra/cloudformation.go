package infra

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/deploy"
)

// object is a JSON object of a CloudFormation template.
type object map[string]any

// given returns o without its zero values, which are the settings that a stage leaves out.
// It returns nil if that leaves nothing, so that an outer call drops it too.
func given(o object) object {
	maps.DeleteFunc(o, func(_ string, v any) bool { return reflect.ValueOf(v).IsZero() })
	if len(o) == 0 {
		return nil
	}
	return o
}

func ref(id string) object { return object{"Ref": id} }

func resource(kind string, properties object) object {
	return object{"Type": kind, "Properties": given(properties)}
}

// cloudFormation returns the stack as a template in JSON. Its tables, parameters and outputs are
// named as in the CDK's stack, so the runner reads either stack in the same way.
func (s *Stack) cloudFormation() ([]byte, error) {
	parameters, resources, outputs := object{}, object{}, object{}
	for _, g := range s.Guards() {
		parameters[g.ID] = object{"Type": "String", "Default": g.Value, "AllowedValues": []string{g.Value}, "ConstraintDescription": g.Refusal}
		outputs[deploy.GuardOutput+g.ID] = object{"Value": ref(g.ID)}
	}
	for _, t := range s.Tables {
		// Retain also covers the step that takes the table out of the template.
		resources[t.LogicalID] = object{"Type": "AWS::DynamoDB::Table", "Properties": s.cfnTable(t), "DeletionPolicy": "Retain", "UpdateReplacePolicy": "Retain"}
		if !t.NoStream {
			resources[t.LogicalID+"Stream"] = resource("AWS::SSM::Parameter", object{
				"Name": StreamParameter(t.Physical), "Type": "String", "Value": object{"Fn::GetAtt": []string{t.LogicalID, "StreamArn"}},
			})
		}
		if id, value := t.UnitsOutput(); value != "" {
			outputs[id] = object{"Value": value}
		}
		addCfnScaling(resources, t)
		s.addCfnAlarms(resources, t)
	}
	text, err := json.MarshalIndent(object{
		"AWSTemplateFormatVersion": "2010-09-09", "Description": Description,
		"Parameters": parameters, "Resources": resources, "Outputs": outputs,
	}, "", "  ")
	return append(text, '\n'), err
}

func (s *Stack) cfnTable(t Table) object {
	var attributes, global, local, tags []object
	for _, a := range t.KeyAttributes() {
		attributes = append(attributes, object{"AttributeName": a.Name, "AttributeType": a.Type})
	}
	for _, x := range t.Indexes {
		index := object{
			"IndexName": x.Name, "KeySchema": cfnKeys(&x),
			"Projection": given(object{"ProjectionType": x.Projection, "NonKeyAttributes": x.Include}),
		}
		if x.Local {
			local = append(local, index)
		} else {
			global = append(global, withCfnCapacity(index, t.Capacity(x.Name)))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.Stage.Deploy.Tags)) {
		tags = append(tags, object{"Key": key, "Value": s.Stage.Deploy.Tags[key]})
	}
	table := object{
		"TableName": t.Physical, "BillingMode": t.BillingMode(), "Tags": tags,
		"AttributeDefinitions": attributes, "KeySchema": cfnKeys(t.Primary()), "GlobalSecondaryIndexes": global, "LocalSecondaryIndexes": local,
		"DeletionProtectionEnabled": true, "PointInTimeRecoverySpecification": object{"PointInTimeRecoveryEnabled": true},
	}
	if !t.NoStream {
		table["StreamSpecification"] = object{"StreamViewType": "NEW_AND_OLD_IMAGES"}
	}
	if attribute := cmp.Or(t.Expiry, t.LastExpiry); attribute != "" {
		table["TimeToLiveSpecification"] = object{"AttributeName": attribute, "Enabled": t.Expiry != ""}
	}
	if key := s.Stage.Deploy.KeyARN; key != "" {
		table["SSESpecification"] = object{"SSEEnabled": true, "SSEType": "KMS", "KMSMasterKeyId": key}
	}
	return withCfnCapacity(table, t.Capacity(""))
}

func cfnKeys(x *design.Index) (keys []object) {
	for _, a := range x.Partition {
		keys = append(keys, object{"AttributeName": a.Name, "KeyType": "HASH"})
	}
	for _, a := range x.Sort {
		keys = append(keys, object{"AttributeName": a.Name, "KeyType": "RANGE"})
	}
	return keys
}

// withCfnCapacity completes the properties of a table or GSI.
func withCfnCapacity(o object, c Capacity) object {
	o["WarmThroughput"] = given(object{"ReadUnitsPerSecond": c.Warm.Read, "WriteUnitsPerSecond": c.Warm.Write})
	if c.Mode == design.OnDemand {
		o["OnDemandThroughput"] = given(object{"MaxReadRequestUnits": c.Max.Read, "MaxWriteRequestUnits": c.Max.Write})
	} else {
		o["ProvisionedThroughput"] = object{"ReadCapacityUnits": c.Start.Read, "WriteCapacityUnits": c.Start.Write}
	}
	return given(o)
}

func addCfnScaling(resources object, t Table) {
	for _, c := range t.Scalings() {
		// With no RoleARN, Application Auto Scaling uses its service-linked role.
		target := resource("AWS::ApplicationAutoScaling::ScalableTarget", object{
			"ServiceNamespace": "dynamodb", "ResourceId": c.ResourceID, "ScalableDimension": c.Dimension, "MinCapacity": c.Min, "MaxCapacity": c.Max,
		})
		target["DependsOn"] = t.LogicalID
		resources[c.ID+"Target"] = target
		resources[c.ID+"Policy"] = resource("AWS::ApplicationAutoScaling::ScalingPolicy", object{
			"PolicyName": c.ID, "PolicyType": "TargetTrackingScaling", "ScalingTargetId": ref(c.ID + "Target"),
			"TargetTrackingScalingPolicyConfiguration": object{"TargetValue": c.Utilization, "PredefinedMetricSpecification": object{"PredefinedMetricType": c.Metric}},
		})
	}
}

func (s *Stack) addCfnAlarms(resources object, t Table) {
	for _, a := range s.Alarms(t) {
		dimensions := []object{{"Name": "TableName", "Value": ref(t.LogicalID)}}
		if a.Index != "" {
			dimensions = append(dimensions, object{"Name": "GlobalSecondaryIndexName", "Value": a.Index})
		}
		resources[a.ID] = object{"Type": "AWS::CloudWatch::Alarm", "Properties": object{
			"Namespace": "AWS/DynamoDB", "MetricName": a.Metric, "Dimensions": dimensions, "AlarmDescription": a.Description,
			"Statistic": "Sum", "Period": 60, "EvaluationPeriods": 5, "DatapointsToAlarm": a.Minutes,
			"ComparisonOperator": "GreaterThanThreshold", "Threshold": 0, "TreatMissingData": "notBreaching",
			"AlarmActions": []string{s.Stage.Deploy.AlarmTopicARN},
		}}
	}
}
