package constructs_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/keyshift-dev/keyshift/constructs"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/infra"
	"github.com/keyshift-dev/keyshift/internal/infra/infratest"
)

// essentials is a template without what the CDK words in its own way.
type essentials struct {
	Parameters, Outputs map[string]any
	Tables              map[string]map[string]any
	// Others has a line for each other resource, with its type and its settings.
	Others []string
}

func essentialsOf(t *testing.T, text []byte) essentials {
	e := decode[essentials](t, text)
	delete(e.Parameters, "BootstrapVersion")
	e.Tables = map[string]map[string]any{}
	for id, r := range decode[struct{ Resources map[string]map[string]any }](t, text).Resources {
		properties := r["Properties"].(map[string]any)
		if r["Type"] == "AWS::DynamoDB::Table" {
			if e.Tables[id] = r; properties["BillingMode"] == "PROVISIONED" { // the default
				delete(properties, "BillingMode")
			}
			continue
		}
		maps.DeleteFunc(properties, func(name string, _ any) bool {
			return slices.Contains([]string{"RoleARN", "ResourceId", "PolicyName", "ScalingTargetId", "Tags"}, name)
		})
		e.Others = append(e.Others, fmt.Sprintf("%s %s", r["Type"], must(json.Marshal(properties))(t)))
	}
	slices.SortFunc(e.Others, strings.Compare)
	return e
}

func TestPrintedTemplateSaysWhatTheStackDoes(t *testing.T) {
	m, h := infratest.History(t, true)
	for _, stage := range infratest.Stages() {
		for _, step := range []int{2, 4} {
			d := constructs.DeploymentIn(newApp(t, nil), m, h, stage, step)
			want := must(json.Marshal(assertions.Template_FromStack(d.NewStack().Stack, nil).ToJSON()))(t)
			got := must(infra.Describe(h, step, stage, m.Workload(), nil).Template(design.CloudFormation))(t)
			byAttribute := cmpopts.SortSlices(func(a, b any) bool {
				x, _ := a.(map[string]any)
				y, _ := b.(map[string]any)
				return x["AttributeType"] != nil && y["AttributeType"] != nil && fmt.Sprint(x) < fmt.Sprint(y)
			})
			if diff := cmp.Diff(essentialsOf(t, want), essentialsOf(t, got), byAttribute); diff != "" {
				t.Errorf("stage %s at step %d (-CDK +printed):\n%s", stage.Name, step, diff)
			}
		}
	}
}
