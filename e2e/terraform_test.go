//go:build e2e && terraform

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/e2e/moto"
	"github.com/keyshift-dev/keyshift/internal/infra"
	"github.com/keyshift-dev/keyshift/internal/infra/infratest"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/internal/testkit"
)

// These tests have a build tag of their own, since the AWS provider is a download of 300 MB:
//
//	micromamba create -y -p DIR -c conda-forge opentofu terraform-provider-aws
//	KEYSHIFT_TOFU=DIR go test -tags e2e,terraform ./e2e -run Tofu

const requirements = `terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}
`

const provider = `provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}
`

// module is a Terraform module whose provider talks only to one endpoint.
type module struct {
	t                     *testing.T
	dir, prefix, endpoint string
}

func newModule(t *testing.T, endpoint string) *module {
	m := &module{t, t.TempDir(), os.Getenv("KEYSHIFT_TOFU"), endpoint}
	if m.prefix == "" {
		t.Fatal("set KEYSHIFT_TOFU to a conda environment with opentofu and terraform-provider-aws")
	}
	m.write("main.tf", []byte(requirements+provider))
	m.must("init", "-plugin-dir", filepath.Join(m.prefix, "plugins"))
	return m
}

func (m *module) write(name string, text []byte) {
	testkit.OK(m.t, os.WriteFile(filepath.Join(m.dir, name), text, 0o600))
}

func (m *module) run(args ...string) (string, error) {
	cmd := exec.CommandContext(m.t.Context(), filepath.Join(m.prefix, "bin", "tofu"), append(args, "-no-color")...)
	cmd.Dir, cmd.Env = m.dir, append(append(os.Environ(), moto.Env(m.endpoint)...), "CHECKPOINT_DISABLE=1", "TF_INPUT=0")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (m *module) must(args ...string) {
	m.t.Helper()
	if out, err := m.run(args...); err != nil {
		m.t.Fatalf("tofu %s: %v\n%s", args[0], err, out)
	}
}

func TestTofuAcceptsEverySetting(t *testing.T) {
	model, h := infratest.History(t, true)
	m := newModule(t, nowhere)
	var calls strings.Builder
	for _, stage := range infratest.Stages() {
		testkit.OK(t, os.Mkdir(filepath.Join(m.dir, stage.Name), 0o700))
		m.write(stage.Name+"/tables.tf", testkit.Must(infra.Describe(h, 4, stage, model.Workload(), nil).Template(design.Terraform))(t))
		m.write(stage.Name+"/main.tf", []byte(requirements))
		fmt.Fprintf(&calls, "module %q {\n  source = \"./%[1]s\"\n}\n", stage.Name)
	}
	m.write("stages.tf", []byte(calls.String()))
	m.must("get")
	m.must("validate")
	m.must("fmt", "-check", "-diff", "-recursive")
}

func TestTofuTakesAStageThroughItsSteps(t *testing.T) {
	model, h := infratest.History(t, false)
	server, stage := moto.Start(t), design.Stage{Name: "prod"}
	m, client := newModule(t, server.OneAtATime(t)), dynamodb.NewFromConfig(server.Config())
	describe := func(table *design.Table) *schema.Live {
		live := testkit.Must(schema.Describe(t.Context(), client, stage.TableName(table)))(t)
		testkit.OK(t, live.ReadExpiry(t.Context(), client))
		return live
	}
	for step := 2; step <= 4; step += 2 { // moto loses a table's attribute definitions when a GSI is added.
		m.write("tables.tf", testkit.Must(infra.Describe(h, step, stage, model.Workload(), nil).Template(design.Terraform))(t))
		if step == 4 {
			if out, err := m.run("apply", "-auto-approve"); err == nil || !strings.Contains(out, "The stage is at another step") {
				t.Fatalf("a contract step that nobody asked for gives %v\n%s", err, out)
			}
		}
		m.must("apply", "-auto-approve", fmt.Sprint("-var=keyshift_step=", step))
		for _, table := range append(h.Step(step).Design.Tables, *design.LedgerTable("library")) {
			for _, d := range describe(&table).Compare(&table) {
				t.Errorf("after step %d: %s", step, d.Text)
			}
		}
	}
	if !describe(h.Step(1).Design.Table("old.loans")).Exists() {
		t.Error("the retired table was destroyed")
	}
}
