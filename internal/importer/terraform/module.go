package terraform

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/keyshift-dev/keyshift/internal/importer"
	"github.com/keyshift-dev/keyshift/internal/importer/tree"
)

// module works out the expressions of one instance of a module. Whatever only a run of Terraform can
// tell, such as a data source, is an unknown value, and so is all that depends on it.
type module struct {
	source *importer.Source
	dir    string
	blocks hcl.Blocks
	// prefix begins the IDs of its tables, and callers lists the folders of the modules above it.
	prefix  string
	callers []string
	// workspace is the value that --var gives terraform.workspace, or nil.
	workspace *tree.Node

	ctx *hcl.EvalContext
	// why says why a variable or a local is unknown, by its reference, such as "var.stage".
	why map[string]string
}

const workspaceName = "terraform.workspace"

// input is the value of an argument. why says why it is not wholly known, if that can be told.
type input struct {
	value cty.Value
	at    tree.Place
	why   string
}

func (in input) reason() string {
	return cmp.Or(in.why, "it depends on a variable with no value or on another resource, so use --var, or import the output of `terraform show -json`")
}

// evaluate works out the module's variables and locals.
func (m *module) evaluate(inputs map[string]input, vars *tree.Vars) {
	m.why = map[string]string{}
	m.ctx = &hcl.EvalContext{Functions: functions(), Variables: map[string]cty.Value{}}
	for _, root := range []string{"data", "module", "path", "terraform", "ephemeral"} {
		m.ctx.Variables[root] = cty.DynamicVal
	}
	if m.workspace != nil {
		m.ctx.Variables["terraform"] = cty.ObjectVal(map[string]cty.Value{"workspace": cty.StringVal(m.workspace.Value())})
	} else {
		m.why[workspaceName] = "it depends on the workspace, so " + tree.GiveVar(workspaceName)
	}
	variables, locals := map[string]cty.Value{}, hcl.Attributes{}
	for _, b := range m.blocks {
		switch b.Type {
		case "resource":
			m.ctx.Variables[b.Labels[0]] = cty.DynamicVal
		case "variable":
			in := m.variable(b, inputs, vars)
			variables[b.Labels[0]], m.why["var."+b.Labels[0]] = in.value, in.why
		case "locals":
			defined, _ := b.Body.JustAttributes() // A nested block is no local.
			maps.Copy(locals, defined)
		}
	}
	m.ctx.Variables["var"] = cty.ObjectVal(variables)
	m.evaluateLocals(locals)
}

// variable returns the value that --var, the inputs or its default gives a variable, in its type.
func (m *module) variable(b *hcl.Block, inputs map[string]input, vars *tree.Vars) input {
	name, at := b.Labels[0], placeOf(b.DefRange)
	content, _, _ := b.Body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "default"}, {Name: "type"}}})
	kind, defaults := cty.DynamicPseudoType, (*typeexpr.Defaults)(nil)
	if a := content.Attributes["type"]; a != nil {
		kind, defaults, _ = typeexpr.TypeConstraintWithDefaults(a.Expr) // After a fault, any type will do.
	}
	in, given := inputs[name]
	switch text := vars.Get(at, name); {
	case text != nil && (kind.IsPrimitiveType() || kind == cty.DynamicPseudoType):
		in = input{value: cty.StringVal(text.Value())}
	case text != nil: // A list or a map is written as in a file.
		expression, faults := hclsyntax.ParseExpression([]byte(text.Value()), "--var "+name, hcl.InitialPos)
		if faults.HasErrors() {
			return input{cty.DynamicVal, at, fmt.Sprintf("--var %s is not valid: %s", name, describe(faults))}
		}
		in = m.input(&hcl.Attribute{Expr: expression}, nil)
	case given:
	case content.Attributes["default"] != nil:
		in = m.input(content.Attributes["default"], nil)
	default:
		return input{cty.DynamicVal, at, fmt.Sprintf("var.%s has no default, so %s", name, tree.GiveVar(name))}
	}
	if defaults != nil && !in.value.IsNull() {
		in.value = defaults.Apply(in.value)
	}
	var err error
	if in.value, err = convert.Convert(in.value, kind); err != nil {
		return input{cty.DynamicVal, at, fmt.Sprintf("the value of var.%s does not fit its type: %v", name, err)}
	}
	return in
}

// evaluateLocals works out each local after those that it uses. One that uses itself is unknown.
func (m *module) evaluateLocals(locals hcl.Attributes) {
	values := map[string]cty.Value{}
	var visit func(name string)
	visit = func(name string) {
		if _, begun := values[name]; begun || locals[name] == nil {
			return
		}
		values[name], m.why["local."+name] = cty.DynamicVal, "local."+name+" refers to itself"
		used := map[string]cty.Value{}
		for _, reference := range locals[name].Expr.Variables() {
			if other := member(reference); reference.RootName() == "local" && locals[other] != nil {
				visit(other)
				used[other] = values[other]
			}
		}
		ctx := m.ctx.NewChild()
		ctx.Variables = map[string]cty.Value{"local": cty.ObjectVal(used)}
		in := m.input(locals[name], ctx)
		values[name], m.why["local."+name] = in.value, in.why
	}
	for name := range locals {
		visit(name)
	}
	m.ctx.Variables["local"] = cty.ObjectVal(values)
}

// member returns the second name of a reference, such as "stage" in var.stage.
func member(reference hcl.Traversal) string {
	if len(reference) > 1 {
		if step, ok := reference[1].(hcl.TraverseAttr); ok {
			return step.Name
		}
	}
	return ""
}

// input evaluates an argument. One that is absent is null.
func (m *module) input(a *hcl.Attribute, ctx *hcl.EvalContext) input {
	if a == nil {
		return input{value: cty.NullVal(cty.DynamicPseudoType)}
	}
	value, faults := a.Expr.Value(ctx)
	in := input{value: value, at: placeOf(a.Expr.Range())}
	if faults.HasErrors() {
		// An object keeps the members that could be worked out.
		if in.why = describe(faults); value.IsWhollyKnown() {
			in.value = cty.DynamicVal
		}
	} else if !value.IsWhollyKnown() {
		for _, reference := range a.Expr.Variables() {
			in.why = cmp.Or(in.why, m.why[reference.RootName()+"."+member(reference)])
		}
	}
	return in
}

// node turns a value into a tree, in which each unknown part is unresolved.
func node(in input) *tree.Node {
	switch v := in.value; {
	case !v.IsKnown():
		return in.at.Unresolved("this value", in.reason())
	case v.IsNull():
		return nil
	case v.Type().IsObjectType(), v.Type().IsMapType():
		out := in.at.Map(nil)
		for key, value := range v.Elements() {
			out.Set(key.AsString(), node(input{value, in.at, in.why}))
		}
		return out
	case v.CanIterateElements():
		var items []*tree.Node
		for _, value := range v.Elements() {
			items = append(items, node(input{value, in.at, in.why}))
		}
		return in.at.List(items...)
	}
	text, _ := convert.Convert(in.value, cty.String) // Every primitive converts.
	return in.at.Text(text.AsString())
}
