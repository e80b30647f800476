package constructs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsssm"
	cdk "github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/infra"
)

// Source is a feed, an entity or a table of a model.
type Source interface {
	ID() string
	Model() *ap.Model
}

// SubscribeOptions steers [Deployment.Subscribe]. A zero field takes its default.
type SubscribeOptions struct {
	// BatchSize is the most records in one call: 100.
	BatchSize int
	// Retries is how often a failing batch is tried again: 10. With -1 it blocks
	// its shard until it succeeds or, after 24 hours, expires.
	Retries int
	// Failures takes the whole records of each batch that is given up on. The
	// default is a new bucket, which is retained.
	Failures awss3.IBucket
}

// Subscription is what [Deployment.Subscribe] made.
type Subscription struct {
	// Mappings holds a mapping for each table, by its name in the design.
	Mappings map[string]awslambda.CfnEventSourceMapping
	Failures awss3.IBucket
}

// Subscribe sends a function the stream of each table that holds the source at the deployment's
// step. During a move, that is both tables. It reads from the oldest record, honours reports of
// partial failure, and splits a failing batch so that only the bad record is given up on. The
// function may also read the route.
//
// Deploy the stack of the tables at that step first. After a step that adds a table, deploy the
// function's stack again before the cutover and within 24 hours. A function can subscribe to a
// table once, and gets the records of all its entities, at least once each. DynamoDB allows two
// readers on a stream, and a mirror or a contract step counts as one.
func (d *Deployment) Subscribe(function awslambda.IFunction, source Source, o SubscribeOptions) (*Subscription, error) {
	tables, err := d.tablesOf(source)
	if err != nil {
		return nil, fmt.Errorf("subscribe to %s: %w", source.ID(), err)
	}
	for _, t := range tables {
		if function.Stack().Node().TryFindChild(new(d.mappingID(function, t))) != nil {
			return nil, fmt.Errorf("subscribe to %s: the function already gets the stream of %s: handle all its feeds from that subscription", source.ID(), t.Name)
		}
	}
	s := &Subscription{Mappings: map[string]awslambda.CfnEventSourceMapping{}, Failures: o.Failures}
	if s.Failures == nil {
		s.Failures = d.failuresBucket(function, source)
	}
	for _, t := range tables {
		if s.Mappings[t.Name], err = d.addMapping(function, t, s.Failures, o); err != nil {
			return nil, fmt.Errorf("subscribe to %s: %w", source.ID(), err)
		}
	}
	return s, nil
}

// tablesOf returns the tables in the deployment's step that hold the source, or
// held it before a move that is still open.
func (d *Deployment) tablesOf(source Source) ([]*design.Table, error) {
	if err := declaredIn(d.model, []Source{source}); err != nil {
		return nil, err
	}
	holds := func(t *design.Table) bool { return t.ID == source.ID() }
	if _, whole := source.(*ap.Table); !whole {
		entity := source.ID()
		if pattern, ok := source.(ap.Pattern); ok {
			if kind := kindOf(pattern); kind != decl.Feed {
				return nil, fmt.Errorf("it is a %s: give a feed, an entity or a table", kind)
			}
			entity = pattern.Info().Query.Members[0].Entity
		}
		holds = func(t *design.Table) bool {
			return slices.ContainsFunc(d.history[earliestInUse(d.history, d.Step)-1:d.Step], func(s *design.Step) bool {
				e := s.Design.Entity(entity)
				return e != nil && e.Layout.Table == t.Name
			})
		}
	}
	var tables []*design.Table
	frozen := &d.history.Step(d.Step).Design
	for i := range frozen.Tables {
		if t := &frozen.Tables[i]; holds(t) {
			tables = append(tables, t)
		}
	}
	return tables, nil
}

// subscriptionID names a resource of a function's subscriptions, in its stack.
func subscriptionID(kind string, function awslambda.IFunction, name string) string {
	path := strings.TrimPrefix(*function.Node().Path(), *function.Stack().Node().Path())
	return infra.LogicalID(kind, path+"/"+name)
}

// mappingID does not depend on the source, so that changing the source does not replace the
// mapping. Lambda refuses a second mapping from a stream to a function, even while CloudFormation
// replaces the first.
func (d *Deployment) mappingID(function awslambda.IFunction, t *design.Table) string {
	return subscriptionID("Stream", function, d.Stage.TableName(t))
}

func (d *Deployment) failuresBucket(function awslambda.IFunction, source Source) awss3.IBucket {
	id := subscriptionID("Failures", function, d.stackName()+"/"+source.ID())
	return awss3.NewBucket(function.Stack(), &id, &awss3.BucketProps{
		BlockPublicAccess: awss3.BlockPublicAccess_BLOCK_ALL(), EnforceSSL: new(true),
		Encryption: awss3.BucketEncryption_S3_MANAGED, RemovalPolicy: d.removalPolicy(),
	})
}

func (d *Deployment) addMapping(function awslambda.IFunction, t *design.Table, failures awss3.IBucket, o SubscribeOptions) (awslambda.CfnEventSourceMapping, error) {
	scope, id := function.Stack(), d.mappingID(function, t)
	stream, err := d.streamARN(scope, t)
	if err != nil {
		return nil, err
	}
	policies, err := addToPolicy(function, d.mappingStatements(t, failures))
	if err != nil {
		return nil, err
	}
	mapping := awslambda.NewCfnEventSourceMapping(scope, &id, &awslambda.CfnEventSourceMappingProps{
		FunctionName: function.FunctionName(), EventSourceArn: stream,
		// LATEST would miss what is written in the minutes before polling begins.
		StartingPosition: new("TRIM_HORIZON"),
		BatchSize:        jsii.Number(cmp.Or(o.BatchSize, 100)), MaximumRetryAttempts: jsii.Number(cmp.Or(o.Retries, 10)),
		BisectBatchOnFunctionError: true, FunctionResponseTypes: jsii.Strings("ReportBatchItemFailures"),
		DestinationConfig: &awslambda.CfnEventSourceMapping_DestinationConfigProperty{
			OnFailure: &awslambda.CfnEventSourceMapping_OnFailureProperty{Destination: failures.BucketArn()},
		},
		MetricsConfig: &awslambda.CfnEventSourceMapping_MetricsConfigProperty{Metrics: jsii.Strings("EventCount")},
	})
	mapping.Node().AddDependency(policies...)
	d.addAlarm(scope, id+"Failures", alarm{
		namespace: "AWS/Lambda", metric: "OnFailureDestinationDeliveredEventCount", minutes: 1,
		description: "A function gave up on stream records: replay them from its bucket of failures.",
		dimensions:  []*awscloudwatch.CfnAlarm_DimensionProperty{{Name: new("EventSourceMappingUUID"), Value: mapping.AttrId()}},
	})
	return mapping, nil
}

func (d *Deployment) streamARN(scope cdk.Construct, t *design.Table) (*string, error) {
	switch arn := d.options.StreamARNs[t.Name]; {
	case t.NoStream:
		return nil, fmt.Errorf("table %s has no stream at step %d: take ap.NoStream off it, and deploy that step", t.Name, d.Step)
	case !t.Existing:
		return awsssm.StringParameter_ValueForStringParameter(scope, new(infra.StreamParameter(d.Stage.TableName(t))), nil), nil
	case arn == "":
		return nil, fmt.Errorf("another stack owns table %s: give its stream in the StreamARNs of stage %s", t.Name, d.Stage.Name)
	default:
		return &arn, nil
	}
}

func (d *Deployment) mappingStatements(t *design.Table, failures awss3.IBucket) []awsiam.PolicyStatement {
	p := newPermissions(d.Stage)
	p.allow(t, anyStream, streamActions()...)
	statements := append(d.statements(p),
		statement([]string{"dynamodb:ListStreams"}, "*"), // It takes no resource.
		statement([]string{"s3:ListBucket"}, *failures.BucketArn()),
		statement([]string{"s3:PutObject"}, *failures.ArnForObjects(new("*"))))
	if key := failures.EncryptionKey(); key != nil {
		statements = append(statements, statement([]string{"kms:GenerateDataKey", "kms:Decrypt"}, *key.KeyArn()))
	}
	return statements
}
