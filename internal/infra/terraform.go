package infra

import (
	"bytes"
	_ "embed" // for the template
	"regexp"
	"slices"
	"strconv"
	"text/template"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/deploy"
)

//go:embed terraform.tmpl
var terraformText string

// terraform returns the stack as one file of a Terraform module.
func (s *Stack) terraform() ([]byte, error) {
	t := template.New("terraform").Funcs(template.FuncMap{
		// str escapes "${" too, so a user's text is never taken for an expression.
		"str":      func(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) },
		"label":    func(name string) string { return label(s.Model, name) },
		"table":    s.tableLabel,
		"variable": func() string { return deploy.StepVariable },
		"absent":   s.absentTables,
		"safeFrom": s.safeFrom,
	})
	var out bytes.Buffer
	err := template.Must(t.Parse(terraformText)).Execute(&out, s)
	return hclwrite.Format(out.Bytes()), err
}

var identifier = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// label names a block. It holds the model's name, to keep clear of the module's other blocks. The
// result must never change, since Terraform replaces a resource whose label does.
func label(model, name string) string {
	text := model + "_" + name
	if !identifier.MatchString(text) {
		return LogicalID("keyshift_", text)
	}
	return text
}

// tableLabel is the same in every stage, and cannot be the ledger's for a table of the design.
func (s *Stack) tableLabel(t Table) string {
	if t.LogicalID == LedgerID {
		return label(s.Model, "ledger")
	}
	return label(s.Model, "table_"+t.Name)
}

// absentTables returns the tables that another step's template has and this one lacks. Terraform
// destroys a resource that leaves its configuration, unless a block tells it only to forget it.
// Later steps count too, since someone may apply an old template.
func (s *Stack) absentTables() (absent []Table) {
	listed := slices.Clone(s.Tables[1:])
	for _, step := range s.history {
		for i := range step.Design.Tables {
			t := &step.Design.Tables[i]
			if !t.Existing && !slices.ContainsFunc(listed, func(other Table) bool { return other.Name == t.Name }) {
				listed = append(listed, Table{Table: t, Physical: s.Stage.TableName(t)})
			}
		}
	}
	return listed[len(s.Tables)-1:]
}

// safeFrom returns the steps from which Terraform can go to this one at any time, since it would
// only add tables and indexes. From any other, it must wait until `up` asks for it.
func (s *Stack) safeFrom() []string {
	steps := []string{strconv.Itoa(s.Step.Number)}
	for n := s.Step.Number; n > 1 && onlyAdds(s.history.Step(n-1), s.history.Step(n)); n-- {
		steps = slices.Insert(steps, 0, strconv.Itoa(n-1))
	}
	return steps
}

// onlyAdds counts a new time to live as a removal, since DynamoDB then begins to delete items.
func onlyAdds(before, step *design.Step) bool {
	return !step.Contract && !slices.ContainsFunc(step.Design.Tables, func(t design.Table) bool {
		was := before.Design.Table(t.Name)
		return was != nil && (was.Expiry != t.Expiry || t.NoStream && !was.NoStream || t.Existing != was.Existing)
	})
}
