//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/e2e/moto"
	"github.com/keyshift-dev/keyshift/examples/music"
	"github.com/keyshift-dev/keyshift/internal/infra"
	"github.com/keyshift-dev/keyshift/internal/infra/infratest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

func TestPrintedTemplatesPassTheLinter(t *testing.T) {
	t.Parallel()
	m, h := infratest.History(t, false)
	dir := t.TempDir()
	var files []string
	for _, stage := range infratest.Stages() {
		for _, step := range []int{2, 4} {
			file := filepath.Join(dir, fmt.Sprint(stage.Name, step, ".json"))
			testkit.OK(t, os.WriteFile(file, testkit.Must(infra.Describe(h, step, stage, m.Workload(), nil).Template(design.CloudFormation))(t), 0o600))
			files = append(files, file)
		}
	}
	lint(t, files...)
}

func TestUpGoesOnOnceThePrintedTemplateIsApplied(t *testing.T) {
	t.Parallel()
	server, h := moto.Start(t), testkit.Must(music.History())(t)
	stage := design.Stage{Name: "prod", Deploy: design.Deploy{Tool: design.CloudFormation}}
	runner := testkit.Must(migrations.New(migrations.Config{History: h, Stage: stage, AWS: server.Config(), WorkDir: t.TempDir()}))(t)
	_, err := runner.Up(t.Context(), migrations.UpOptions{})
	waiting, ok := errors.AsType[*migrations.WaitingError](err)
	if !ok || waiting.For != migrations.AwaitDeploy {
		t.Fatalf("with no tables, up gives %v", err)
	}
	stack := infra.Describe(h, waiting.Step, stage, music.Model.Workload(), nil)
	text := string(testkit.Must(stack.Template(design.CloudFormation))(t))
	testkit.Must(cloudformation.NewFromConfig(server.Config()).CreateStack(t.Context(), &cloudformation.CreateStackInput{StackName: &stack.Name, TemplateBody: &text}))(t)
	// Any table or index that differed from the design, or that the stack's outputs left out, would be a finding.
	if result, err := runner.Up(t.Context(), migrations.UpOptions{}); err != nil || len(result.Findings) > 0 || result.Step != len(h) {
		t.Errorf("%v, %+v", err, result)
	}
}
