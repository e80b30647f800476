package constructs_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"

	"github.com/keyshift-dev/keyshift/constructs"
	"github.com/keyshift-dev/keyshift/constructs/ecsgateway"
)

func wantInTemplate(t *testing.T, tp template, parts ...string) {
	t.Helper()
	text := string(must(json.Marshal(tp))(t)) + strings.Join(allowed(t, tp, "AWS::IAM::Policy"), "\n")
	parts = append(parts, `prod-library-ledger ConditionCheckItem,GetItem,PutItem,UpdateItem {"ForAllValues:StringLike":{"dynamodb:LeadingKeys":["gateway*"]}}`, route)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in\n%s", part, text)
		}
	}
}

func TestAFunctionGetsTheGatewayAsAnExtension(t *testing.T) {
	_, p := movedLibrary(t)
	d := unbuilt(t, p)
	stack := awscdk.NewStack(d.App, new("Service"), nil)
	newFunction := func(id string) awslambda.Function {
		return awslambda.NewFunction(stack, &id, &awslambda.FunctionProps{
			Runtime: awslambda.Runtime_NODEJS_22_X(), Handler: new("index.handler"), Code: awslambda.Code_FromInline(new("exports.handler = () => {}")),
		})
	}
	function := newFunction("Old")
	wantError(t, d.AttachGateway(function, constructs.GatewayOptions{}), "Speaks is 0")
	succeed(t, d.AttachGateway(function, constructs.GatewayOptions{Speaks: 1}))
	succeed(t, d.AttachGateway(newFunction("New"), constructs.GatewayOptions{Speaks: 2}))
	wantInTemplate(t, templateOf(t, stack), "AWS::Lambda::LayerVersion", `"AWS_ENDPOINT_URL_DYNAMODB":"http://127.0.0.1:8001"`, "/index/author-index Query,Scan")
	var scripts []string
	for _, file := range must(filepath.Glob(filepath.Join(*d.App.Outdir(), "asset.*", "extensions", "keyshift-gateway")))(t) {
		scripts = append(scripts, string(must(os.ReadFile(file))(t)))
	}
	const want = "#!/bin/sh\nexec /opt/keyshift-migrate 'gateway' '--stage' 'prod' '--speaks' '1' '--port' '8001' '--lambda-extension' 'keyshift-gateway'\n"
	if slices.Sort(scripts); !slices.Equal(scripts, []string{want, strings.Replace(want, "'1'", "'2'", 1)}) {
		t.Errorf("the layers have the scripts %q", scripts)
	}
}

func TestATaskGetsTheGatewayAsAContainer(t *testing.T) {
	_, p := movedLibrary(t)
	d := unbuilt(t, p)
	stack, image := awscdk.NewStack(d.App, new("Service"), nil), awsecs.ContainerImage_FromRegistry(new("service"), nil)
	program := awsecs.NewFargateTaskDefinition(stack, new("Task"), nil).AddContainer(new("app"), &awsecs.ContainerDefinitionOptions{Image: image})
	_, err := ecsgateway.Attach(d, program, ecsgateway.Options{Speaks: 2})
	wantError(t, err, "needs an Image")
	must(ecsgateway.Attach(d, program, ecsgateway.Options{Speaks: 2, Port: 9000, Image: image}))(t)
	wantInTemplate(t, templateOf(t, stack), `["CMD","/migrate","gateway","--probe","--port","9000"]`,
		`{"Condition":"HEALTHY","ContainerName":"app-gateway"}`, `"Value":"http://127.0.0.1:9000"`)
}
