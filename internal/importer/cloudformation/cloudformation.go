// Package cloudformation reads the tables of a CloudFormation or SAM template. intrinsics.go works out
// the template's functions, with each parameter at its default unless the user gives a value.
package cloudformation

import (
	"cmp"
	"strings"

	"github.com/keyshift-dev/keyshift/internal/importer"
	"github.com/keyshift-dev/keyshift/internal/importer/tree"
)

// Read adds the tables of a template to a source.
func Read(s *importer.Source, root *tree.Node, vars *tree.Vars) error {
	t := newTemplate(root, vars)
	resources := root.Get("Resources").As(tree.Map)
	if err := resources.Err(); err != nil {
		return err
	}
	for _, id := range resources.Keys() {
		r := resources.Get(id)
		switch kind := r.Get("Type"); {
		case strings.HasPrefix(id, "Fn::"):
			s.Skip(id, cmp.Or(r, resources).Errorf("CloudFormation expands it. Import any tables in it with --table."))
		case kind.Err() != nil:
			s.Skip("the resource "+id, kind.Err())
		case kind.Value() == "AWS::CloudFormation::Stack", kind.Value() == "AWS::Serverless::Application":
			s.Skip("the nested stack "+id, r.Errorf("if it has tables, import its template too."))
		case kind.Value() == "AWS::DynamoDB::Table", kind.Value() == "AWS::DynamoDB::GlobalTable", kind.Value() == simpleTable:
			if err := t.addTable(s, id, r); err != nil {
				return err
			}
		}
	}
	return nil
}

const simpleTable = "AWS::Serverless::SimpleTable"

func (t *template) addTable(s *importer.Source, id string, r *tree.Node) error {
	// A table whose condition cannot be resolved exists in some stage, so it is imported.
	if name := r.Get("Condition"); name != nil && t.condition(name).Value() == "false" {
		s.Skip("the table "+id, name.Errorf("its condition %s is false. To import it, give other parameters with --var.", name.Value()))
		return nil
	}
	properties := t.resolve(r.Get("Properties"))
	if r.Get("Type").Value() == simpleTable {
		properties = expandSimple(r.Place, properties)
	}
	return s.Define(id, r.Place, properties)
}

// expandSimple returns the properties of the table that SAM makes of a SimpleTable.
func expandSimple(at tree.Place, properties *tree.Node) *tree.Node {
	name := cmp.Or(properties.Get("PrimaryKey", "Name"), at.Text("id"))
	stored := cmp.Or(properties.Get("PrimaryKey", "Type"), at.Text("String"))
	if letter := map[string]string{"String": "S", "Number": "N", "Binary": "B"}[stored.Value()]; letter != "" {
		stored = at.Text(letter)
	}
	key := at.List(stored.Map(map[string]*tree.Node{"AttributeName": name, "AttributeType": stored, "KeyType": at.Text("HASH")}))
	return at.Map(map[string]*tree.Node{"TableName": properties.Get("TableName"), "AttributeDefinitions": key, "KeySchema": key})
}
