package constructs

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/jsii-runtime-go"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/infra"
)

// addTable adds the resource of a table. Its indexes keep the design's order, which no later step changes.
func (s *Stack) addTable(t infra.Table) awsdynamodb.Table {
	table := awsdynamodb.NewTable(s.Stack, &t.LogicalID, s.tableProps(t))
	resource := table.Node().DefaultChild().(awsdynamodb.CfnTable)
	resource.OverrideLogicalId(&t.LogicalID)
	if t.LastExpiry != "" {
		resource.SetTimeToLiveSpecification(&awsdynamodb.CfnTable_TimeToLiveSpecificationProperty{AttributeName: &t.LastExpiry, Enabled: false})
	}
	scale(t.Capacity(""), table.AutoScaleReadCapacity, table.AutoScaleWriteCapacity)
	for _, x := range t.Indexes {
		if !x.Local {
			addGlobalIndex(table, &x, t.Capacity(x.Name))
			continue
		}
		table.AddLocalSecondaryIndex(&awsdynamodb.LocalSecondaryIndexProps{
			IndexName: &x.Name, SortKey: attribute(x.Sort[0]),
			ProjectionType: awsdynamodb.ProjectionType(x.Projection), NonKeyAttributes: optionalList(x.Include),
		})
	}
	return table
}

func (s *Stack) tableProps(t infra.Table) *awsdynamodb.TableProps {
	p, kept := t.Capacity(""), !s.deployment.options.Disposable
	props := &awsdynamodb.TableProps{
		TableName: &t.Physical, PartitionKey: attribute(t.Partition), TimeToLiveAttribute: optional(t.Expiry),
		RemovalPolicy: s.deployment.removalPolicy(), DeletionProtection: &kept,
		PointInTimeRecoverySpecification: &awsdynamodb.PointInTimeRecoverySpecification{PointInTimeRecoveryEnabled: &kept},
		BillingMode:                      awsdynamodb.BillingMode(t.BillingMode()), WarmThroughput: warm(p),
	}
	if t.Sort != nil {
		props.SortKey = attribute(*t.Sort)
	}
	if !t.NoStream {
		props.Stream = awsdynamodb.StreamViewType_NEW_AND_OLD_IMAGES
	}
	if s.key != nil {
		props.Encryption, props.EncryptionKey = awsdynamodb.TableEncryption_CUSTOMER_MANAGED, s.key
	}
	if p.Mode == design.OnDemand {
		props.MaxReadRequestUnits, props.MaxWriteRequestUnits = units(p.Max)
	} else {
		props.ReadCapacity, props.WriteCapacity = units(p.Start)
	}
	return props
}

func addGlobalIndex(table awsdynamodb.Table, x *design.Index, p infra.Capacity) {
	props := &awsdynamodb.GlobalSecondaryIndexProps{
		IndexName: &x.Name, PartitionKeys: attributes(x.Partition), SortKeys: attributes(x.Sort),
		ProjectionType: awsdynamodb.ProjectionType(x.Projection), NonKeyAttributes: optionalList(x.Include),
		WarmThroughput: warm(p),
	}
	if p.Mode == design.OnDemand {
		props.MaxReadRequestUnits, props.MaxWriteRequestUnits = units(p.Max)
	} else {
		props.ReadCapacity, props.WriteCapacity = units(p.Start)
	}
	table.AddGlobalSecondaryIndex(props)
	scale(p,
		func(bounds *awsdynamodb.EnableScalingProps) awsdynamodb.IScalableTableAttribute {
			return table.AutoScaleGlobalSecondaryIndexReadCapacity(&x.Name, bounds)
		},
		func(bounds *awsdynamodb.EnableScalingProps) awsdynamodb.IScalableTableAttribute {
			return table.AutoScaleGlobalSecondaryIndexWriteCapacity(&x.Name, bounds)
		})
}

func scale(p infra.Capacity, read, write func(*awsdynamodb.EnableScalingProps) awsdynamodb.IScalableTableAttribute) {
	if p.Mode != design.Autoscaled {
		return
	}
	target := &awsdynamodb.UtilizationScalingProps{TargetUtilizationPercent: jsii.Number(p.Utilization)}
	read(&awsdynamodb.EnableScalingProps{MinCapacity: jsii.Number(p.Units.Read), MaxCapacity: jsii.Number(p.Max.Read)}).ScaleOnUtilization(target)
	write(&awsdynamodb.EnableScalingProps{MinCapacity: jsii.Number(p.Units.Write), MaxCapacity: jsii.Number(p.Max.Write)}).ScaleOnUtilization(target)
}

func warm(p infra.Capacity) *awsdynamodb.WarmThroughput {
	if p.Warm == (design.Throughput{}) {
		return nil
	}
	read, write := units(p.Warm)
	return &awsdynamodb.WarmThroughput{ReadUnitsPerSecond: read, WriteUnitsPerSecond: write}
}

func units(t design.Throughput) (read, write *float64) {
	return optional(float64(t.Read)), optional(float64(t.Write))
}

func attribute(a design.Attribute) *awsdynamodb.Attribute {
	kinds := map[design.Type]awsdynamodb.AttributeType{
		design.String: awsdynamodb.AttributeType_STRING,
		design.Number: awsdynamodb.AttributeType_NUMBER,
		design.Binary: awsdynamodb.AttributeType_BINARY,
	}
	return &awsdynamodb.Attribute{Name: &a.Name, Type: kinds[a.Type]}
}

func attributes(list []design.Attribute) *[]*awsdynamodb.Attribute {
	if len(list) == 0 {
		return nil
	}
	all := make([]*awsdynamodb.Attribute, len(list))
	for i, a := range list {
		all[i] = attribute(a)
	}
	return &all
}

// optional returns nil for the zero value, which leaves a property out.
func optional[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

func optionalList(list []string) *[]*string {
	if len(list) == 0 {
		return nil
	}
	return jsii.Strings(list...)
}

func (d *Deployment) removalPolicy() awscdk.RemovalPolicy {
	if d.options.Disposable {
		return awscdk.RemovalPolicy_DESTROY
	}
	return awscdk.RemovalPolicy_RETAIN
}
