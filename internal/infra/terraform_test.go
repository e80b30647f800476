package infra_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/infra"
	"github.com/keyshift-dev/keyshift/internal/infra/infratest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
)

// parsed returns the blocks of a step's Terraform, by their type and labels. A removed block goes by its address.
func parsed(t *testing.T, step int, stage design.Stage) map[string]*hclsyntax.Body {
	t.Helper()
	m, h := infratest.History(t, true)
	text := testkit.Must(infra.Describe(h, step, stage, m.Workload(), nil).Template(design.Terraform))(t)
	file, faults := hclsyntax.ParseConfig(text, "tables.tf", hcl.InitialPos)
	if faults.HasErrors() {
		t.Fatalf("%v in\n%s", faults, text)
	}
	blocks := map[string]*hclsyntax.Body{}
	for _, b := range file.Body.(*hclsyntax.Body).Blocks {
		name := b.Type + " " + strings.Join(b.Labels, ".")
		if from := b.Body.Attributes["from"]; from != nil {
			name += string(from.Expr.Range().SliceBytes(text))
		}
		if blocks[name] != nil {
			t.Errorf("there are two of %s", name)
		}
		blocks[name] = b.Body
	}
	return blocks
}

// flat returns a line for each constant of a block: its path, and its value as JSON.
func flat(body *hclsyntax.Body, path string) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(body.Attributes)) {
		if v, faults := body.Attributes[name].Expr.Value(nil); !faults.HasErrors() {
			text, _ := ctyjson.SimpleJSONValue{Value: v}.MarshalJSON()
			lines = append(lines, path+name+"="+string(text))
		}
	}
	for _, b := range body.Blocks {
		lines = append(lines, flat(b.Body, path+b.Type+".")...)
	}
	return lines
}

func TestTerraformHoldsEverySetting(t *testing.T) {
	t.Parallel()
	const books = "resource aws_dynamodb_table.library_table_books"
	stages := infratest.Stages()
	for _, c := range []struct {
		stage design.Stage
		step  int
		block string
		want  []string
	}{
		{stages[0], 1, books, []string{
			`name="plain-books"`, `hash_key="Author"`, `range_key="ISBN"`, `billing_mode="PAY_PER_REQUEST"`, `stream_view_type="NEW_AND_OLD_IMAGES"`,
			`deletion_protection_enabled=true`, `point_in_time_recovery.enabled=true`, `lifecycle.prevent_destroy=true`,
			`ttl.attribute_name="Expires"`, `ttl.enabled=true`, `local_secondary_index.range_key="Year"`, `attribute.type="N"`,
			`global_secondary_index.key_schema.attribute_name="Author"`, fmt.Sprintf(`global_secondary_index.non_key_attributes=[%q,"Expires"]`, infratest.OddName),
		}},
		{stages[0], 3, books, []string{`ttl.attribute_name="Expires"`, `ttl.enabled=false`, `global_secondary_index.hash_key="ISBN"`}},
		{stages[1], 1, books, []string{`on_demand_throughput.max_write_request_units=9000`, `global_secondary_index.warm_throughput.read_units_per_second=15000`}},
		// At peak the table takes 30 writes of one unit, and as many for its LSI.
		{stages[2], 1, books, []string{`billing_mode="PROVISIONED"`, `write_capacity=75`, `global_secondary_index.write_capacity=38`}},
		{stages[3], 1, "resource aws_appautoscaling_target.library_" + infra.LogicalID("Table", "books") + "Write", []string{`resource_id="table/scaled-books"`, `min_capacity=40`, `max_capacity=240`}},
		{stages[3], 1, "resource aws_dynamodb_table.library_ledger", []string{`name="scaled-library-ledger"`, `billing_mode="PAY_PER_REQUEST"`}},
		{stages[4], 1, books, []string{`server_side_encryption.enabled=true`, `tags={"cost:centre":"7","team":"books and loans"}`}},
		{stages[4], 1, "resource aws_cloudwatch_metric_alarm.library_LedgerReadThrottleEvents", []string{`datapoints_to_alarm=3`}},
	} {
		block := parsed(t, c.step, c.stage)[c.block]
		if block == nil {
			t.Fatalf("stage %s has no %s", c.stage.Name, c.block)
		}
		got := flat(block, "")
		if missing := slices.DeleteFunc(c.want, func(line string) bool { return slices.Contains(got, line) }); len(missing) > 0 {
			t.Errorf("%s of stage %s lacks %q in\n%s", c.block, c.stage.Name, missing, strings.Join(got, "\n"))
		}
	}
}

// Whichever two steps' files follow each other, each table stays or is forgotten.
func TestTerraformDestroysNoTable(t *testing.T) {
	t.Parallel()
	var files []map[string]*hclsyntax.Body
	for step := 1; step <= 4; step++ {
		files = append(files, parsed(t, step, design.Stage{Name: "prod"}))
	}
	forgotten := 0
	for i, before := range files {
		for name := range before {
			address, isTable := strings.CutPrefix(name, "resource aws_dynamodb_table.")
			for j, after := range files {
				removed := after["removed aws_dynamodb_table."+address]
				if isTable && (removed == nil) == (after[name] == nil) {
					t.Errorf("from step %d to %d, %s must either stay or be forgotten", i+1, j+1, address)
				}
				if removed != nil {
					if forgotten++; !slices.Contains(flat(removed, ""), "lifecycle.destroy=false") {
						t.Errorf("step %d destroys %s", j+1, address)
					}
				}
			}
		}
	}
	if forgotten == 0 {
		t.Error("no table ever leaves")
	}
}

func TestTerraformRemovesNothingUnasked(t *testing.T) {
	t.Parallel()
	alltrue := function.New(&function.Spec{
		Params: []function.Parameter{{Type: cty.DynamicPseudoType}}, Type: function.StaticReturnType(cty.Bool),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			return cty.BoolVal(!slices.ContainsFunc(args[0].AsValueSlice(), cty.Value.False)), nil
		},
	})
	object := func(name string, v cty.Value) cty.Value { return cty.ObjectVal(map[string]cty.Value{name: v}) }
	allows := func(guard hclsyntax.Expression, applied, asked int) bool {
		values := cty.ListValEmpty(cty.String)
		if applied > 0 {
			values = cty.ListVal([]cty.Value{cty.StringVal(fmt.Sprint(applied))})
		}
		v, faults := guard.Value(&hcl.EvalContext{
			Functions: map[string]function.Function{"alltrue": alltrue, "contains": stdlib.ContainsFunc},
			Variables: map[string]cty.Value{
				"var":  object("keyshift_step", cty.NumberIntVal(int64(asked))),
				"data": object("aws_ssm_parameters_by_path", object("keyshift_step", object("values", values))),
			},
		})
		if faults.HasErrors() {
			t.Fatal(faults)
		}
		return v.True()
	}
	got := map[int][]int{}
	for step := 1; step <= 4; step++ {
		guard := parsed(t, step, design.Stage{Name: "prod"})["resource aws_ssm_parameter.keyshift_step"].Blocks[0].Body.Blocks[0].Body.Attributes["condition"].Expr
		for applied := range 5 {
			if allows(guard, applied, 0) {
				got[step] = append(got[step], applied)
			}
			if !allows(guard, applied, step) {
				t.Errorf("step %d is refused after %d, although it was asked for", step, applied)
			}
		}
	}
	if diff := cmp.Diff(map[int][]int{1: {0, 1}, 2: {0, 1, 2}, 3: {0, 3}, 4: {0, 4}}, got); diff != "" {
		t.Errorf("the applied steps that each step may follow unasked (-want +got):\n%s", diff)
	}
}

func TestTemplatesRefuseBadSettings(t *testing.T) {
	t.Parallel()
	m, h := infratest.History(t, false)
	for want, stage := range map[string]design.Stage{
		"not its ID or alias": {Name: "prod", Deploy: design.Deploy{KeyARN: "alias/books"}},
		"are both named":      {Name: "prod", Tables: map[string]string{"loans": "prod-books"}},
		"cannot name":         {Name: "prod", Prefix: "a b"},
	} {
		for _, tool := range infra.Tools() {
			if _, err := infra.Describe(h, 1, stage, m.Workload(), nil).Template(tool); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gives %v, want %q", tool, err, want)
			}
		}
	}
}
