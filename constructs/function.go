package constructs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	cdk "github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/keyshift-dev/keyshift/internal/deploy"
)

// FunctionOptions says how the project's Lambda function is built and run. A zero
// field takes its default.
type FunctionOptions struct {
	// Package is the Go package whose main calls worker.Main: "./cmd/worker".
	Package string
	// MemoryMB also sets the function's share of a processor: 1769, which is one.
	MemoryMB int
	// ARM builds for arm64, not x86-64.
	ARM bool
}

// spillDays is how long the bucket keeps the temporary files of a comparison that nobody resumes.
const spillDays = 14

// addFunction adds the project's function, with a role that allows only its logs,
// a new bucket for its spill files, and the statements.
func (d *Deployment) addFunction(stack awscdk.Stack, o FunctionOptions, env map[string]*string, statements []awsiam.PolicyStatement) (awslambda.Function, awss3.Bucket, error) {
	architecture, goarch := awslambda.Architecture_X86_64(), "amd64"
	if o.ARM {
		architecture, goarch = awslambda.Architecture_ARM_64(), "arm64"
	}
	code, err := d.build(stack, *stack.Node().Id(), cmp.Or(o.Package, "./cmd/worker"), goarch)
	if err != nil {
		return nil, nil, err
	}
	bucket := d.spillBucket(stack)
	logs := awslogs.NewLogGroup(stack, new("Logs"), &awslogs.LogGroupProps{Retention: awslogs.RetentionDays_ONE_MONTH, RemovalPolicy: awscdk.RemovalPolicy_DESTROY})
	statements = append(append(statements, spillStatements(bucket)...), statement([]string{"logs:CreateLogStream", "logs:PutLogEvents"}, *logs.LogGroupArn()))
	role := serviceRole(stack, "FunctionRole", "lambda.amazonaws.com", statements,
		"Spill files have random names, a stream's ARN ends in the time at which it was turned on, and nothing else is a wildcard.",
		`/^Resource::<Spill\w+\.Arn>\/spill\/\*$/`, `/^Resource::.*:table\/[\w.-]+\/stream\/\*$/`)
	variables := map[string]*string{deploy.StageVariable: &d.Stage.Name, deploy.SpillVariable: spillURL(bucket)}
	maps.Copy(variables, env)
	function := awslambda.NewFunction(stack, new("Function"), &awslambda.FunctionProps{
		Runtime: awslambda.Runtime_PROVIDED_AL2023(), Architecture: architecture, Handler: new("bootstrap"), Code: awslambda.Code_FromAsset(&code, nil),
		MemorySize: jsii.Number(cmp.Or(o.MemoryMB, 1769)), Timeout: awscdk.Duration_Minutes(jsii.Number(15)),
		Role: role, LogGroup: logs, Environment: &variables,
	})
	// The CDK makes each function depend on its role, which cfn-lint calls redundant.
	resourceOf(function).AddMetadata(new("cfn-lint"), map[string]map[string][]string{"config": {"ignore_checks": {"W3005"}}})
	return function, bucket, nil
}

// build compiles the function, and returns the folder that holds it. For a stack
// that this run of the CDK will not deploy, the folder is empty. The CDK reads a
// folder only once, so each asset needs one of its own.
func (d *Deployment) build(stack awscdk.Stack, folder, pkg, goarch string) (string, error) {
	dir, err := filepath.Abs(filepath.Join(*d.App.Outdir(), "keyshift-build", folder))
	if err == nil {
		err = os.RemoveAll(dir)
	}
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err != nil || !*stack.BundlingRequired() {
		return dir, err
	}
	// Without the commit's hash in it, the function changes only when its code does.
	cmd := exec.CommandContext(context.Background(), "go", "build", "-tags=lambda.norpc", "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Join(dir, "bootstrap"), "--", pkg)
	cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+goarch, "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the function from %s, which must be a main package: %w\n%s", pkg, err, out)
	}
	return dir, nil
}

func (d *Deployment) spillBucket(stack awscdk.Stack) awss3.Bucket {
	props := &awss3.BucketProps{
		BlockPublicAccess: awss3.BlockPublicAccess_BLOCK_ALL(), EnforceSSL: new(true), Encryption: awss3.BucketEncryption_S3_MANAGED,
		LifecycleRules: &[]*awss3.LifecycleRule{{Expiration: awscdk.Duration_Days(jsii.Number(spillDays))}},
		RemovalPolicy:  awscdk.RemovalPolicy_DESTROY,
	}
	// Spill files hold the keys of items, so they are as secret as the tables.
	if key := d.keyIn(stack); key != nil {
		props.Encryption, props.EncryptionKey, props.BucketKeyEnabled = awss3.BucketEncryption_KMS, key, new(true)
	}
	bucket := awss3.NewBucket(stack, new("Spill"), props)
	suppress(bucket, suppression{ID: "AwsSolutions-S1", Reason: "The bucket holds only working files, which expire, and access logs would need a second bucket."})
	return bucket
}

func spillURL(bucket awss3.Bucket) *string { return new("s3://" + *bucket.BucketName()) }

func spillStatements(bucket awss3.Bucket) []awsiam.PolicyStatement {
	statements := []awsiam.PolicyStatement{
		statement([]string{"s3:ListBucket"}, *bucket.BucketArn()),
		statement([]string{"s3:DeleteObject", "s3:GetObject", "s3:PutObject"}, *bucket.ArnForObjects(new("spill/*"))),
	}
	if key := bucket.EncryptionKey(); key != nil {
		s := statement([]string{"kms:Decrypt", "kms:GenerateDataKey"}, *key.KeyArn())
		s.AddCondition(new("StringLike"), map[string]string{"kms:ViaService": "s3.*.amazonaws.com"})
		statements = append(statements, s)
	}
	return statements
}

// serviceRole adds a role, and tells cdk-nag why the resources that match the
// patterns are wildcards.
func serviceRole(scope cdk.Construct, id, service string, statements []awsiam.PolicyStatement, why string, patterns ...string) awsiam.Role {
	role := awsiam.NewRole(scope, &id, &awsiam.RoleProps{
		AssumedBy:      awsiam.NewServicePrincipal(&service, nil),
		InlinePolicies: &map[string]awsiam.PolicyDocument{"keyshift": awsiam.NewPolicyDocument(&awsiam.PolicyDocumentProps{Statements: &statements})},
	})
	suppress(role, suppression{ID: "AwsSolutions-IAM5", Reason: why, Patterns: patterns})
	return role
}

// suppression is a rule of cdk-nag that a resource breaks on purpose.
type suppression struct {
	ID, Reason string
	Patterns   []string
}

// suppress writes the metadata that cdk-nag reads, so that no app need link it.
func suppress(c cdk.Construct, suppressions ...suppression) {
	var rules []map[string]any
	for _, s := range suppressions {
		rule := map[string]any{"id": s.ID, "reason": s.Reason}
		var patterns []map[string]string
		for _, pattern := range s.Patterns {
			patterns = append(patterns, map[string]string{"regex": pattern})
			rule["applies_to"] = patterns
		}
		rules = append(rules, rule)
	}
	resourceOf(c).AddMetadata(new("cdk_nag"), map[string]any{"rules_to_suppress": rules})
}

func resourceOf(c cdk.Construct) awscdk.CfnResource {
	if resource, ok := c.(awscdk.CfnResource); ok {
		return resource
	}
	return c.Node().DefaultChild().(awscdk.CfnResource)
}
