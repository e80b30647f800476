package constructs_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/constructs"
	"github.com/keyshift-dev/keyshift/design"
)

// unbuilt returns a deployment whose functions are not compiled.
func unbuilt(t *testing.T, p constructs.Project) *constructs.Deployment {
	return must(p.Deployment(newApp(t, map[string]any{"stage": "prod", "aws:cdk:bundling-stacks": []string{}})))(t)
}

// allowedInRoles is [allowed] for the policies within roles.
func allowedInRoles(t *testing.T, tp template) []string {
	policies := template{Resources: map[string]resource{}}
	for id, r := range tp.Resources {
		if r.Type == "AWS::IAM::Role" {
			policies.Resources[id] = resource{Type: "policy", Properties: decode[[]map[string]json.RawMessage](t, r.Properties["Policies"])[0]}
		}
	}
	return allowed(t, policies, "policy")
}

func TestWorkersCannotWriteTheRouteOrTheLease(t *testing.T) {
	_, p := movedLibrary(t)
	w := must(unbuilt(t, p).NewWorkers(constructs.FunctionOptions{}))(t)
	lines := allowedInRoles(t, templateOf(t, w.Stack))
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, `"*"`) }); i >= 0 {
		t.Errorf("on every resource: %s", lines[i])
	}
	wantLines(t, slices.DeleteFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "prod-library-ledger") }),
		route, "prod-library-ledger GetItem,Query",
		`prod-library-ledger PutItem {"ForAllValues:StringEquals":{"dynamodb:LeadingKeys":["checkpoints","workers"]}}`)
}

func TestGrantRun(t *testing.T) {
	_, p := movedLibrary(t)
	d := unbuilt(t, p)
	w := must(d.NewWorkers(constructs.FunctionOptions{}))(t)
	role := awsiam.NewRole(w.Stack, new("Runner"), &awsiam.RoleProps{AssumedBy: awsiam.NewAccountRootPrincipal()})
	succeed(t, w.GrantRun(role))
	lines := strings.Join(allowed(t, templateOf(t, w.Stack), "AWS::IAM::Policy"), "\n")
	for _, want := range []string{
		`:stateMachine:keyshift-library-prod-workers"]]} states:ListTagsForResource,states:StartExecution`,
		`:execution:keyshift-library-prod-workers:*"]]} states:DescribeExecution,states:StopExecution`,
		`"/spill/*"]]} s3:DeleteObject,s3:GetObject,s3:PutObject`,
	} {
		if !strings.Contains(lines, want) {
			t.Errorf("no %s in\n%s", want, lines)
		}
	}
}

func TestAFunctionThatDoesNotBuild(t *testing.T) {
	_, p := movedLibrary(t)
	_, err := prod(t, p, 1).NewWorkers(constructs.FunctionOptions{})
	wantError(t, err, "./cmd/worker, which must be a main package")
}

func TestTheLagAlarmFiresOnSilence(t *testing.T) {
	_, p := movedLibrary(t)
	d := unbuilt(t, withOptions(p, constructs.Options{AlarmTopicARN: "arn:aws:sns:eu-west-1:111122223333:on-call"}))
	_, err := d.NewFollower(constructs.FollowerOptions{MaxLag: time.Second})
	wantError(t, err, "at least 2m")
	f := must(d.NewFollower(constructs.FollowerOptions{}))(t)
	templateOf(t, f.Stack).all("AWS::CloudWatch::Alarm")[0].has(t, map[string]string{
		"TreatMissingData": `"breaching"`, "Threshold": "300", "Namespace": `"Keyshift"`, "MetricName": `"MirrorLag"`,
		"Dimensions": `[{"Name":"Ledger","Value":"prod-library-ledger"}]`, "AlarmActions": `["arn:aws:sns:eu-west-1:111122223333:on-call"]`,
	})
}

func TestWorkersGetWhatADataStepNeeds(t *testing.T) {
	l := newLibrary[isbn]("first", false)
	h := next(t, nil, l.model, ap.NextOptions{})
	h = must(h.Append(design.Step{Name: "old", Design: h.Head().Design, Data: &design.DataChange{Kind: design.Purge, ID: "old", Entity: "book"}}))(t)
	w := must(unbuilt(t, project(t, l.model, h)).NewWorkers(constructs.FunctionOptions{}))(t)
	lines := strings.Join(allowedInRoles(t, templateOf(t, w.Stack)), "\n")
	for _, want := range []string{`PutItem,UpdateItem {"ForAllValues:StringLike":{"dynamodb:LeadingKeys":["data","data#*"]}}`, "prod-first/index/author-index Query,Scan"} {
		if !strings.Contains(lines, want) {
			t.Errorf("no %s in\n%s", want, lines)
		}
	}
}
