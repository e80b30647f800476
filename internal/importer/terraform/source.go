package terraform

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/dynblock"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/gocty"

	"github.com/keyshift-dev/keyshift/internal/importer"
	"github.com/keyshift-dev/keyshift/internal/importer/tree"
)

// ReadFile adds to a source the tables of one file of Terraform's source, and of the local modules that
// it calls. Variables and locals may be in the files beside it.
func ReadFile(s *importer.Source, f *tree.File, vars *tree.Vars) error {
	own, err := parse(f)
	if err != nil {
		return err
	}
	m := &module{source: s, dir: filepath.Dir(f.Path)}
	if isOverride(f.Path) {
		return tree.Place{File: f.Name, Line: 1}.Errorf("an override file only changes what the files beside it define: import their folder")
	}
	if f.Path != "" {
		// A fault in another file matters only if a table needs a value from it, which is then named.
		var overrides hcl.Blocks
		m.blocks, overrides, _ = parseFolder(m.dir)
		own = override(own, overrides)
	}
	m.blocks = append(m.blocks, own...)
	return m.readRoot(own, vars, f.Path != "")
}

// ReadFolder is [ReadFile] for all the files of a module.
func ReadFolder(s *importer.Source, dir string, vars *tree.Vars) (err error) {
	m := &module{source: s, dir: dir}
	if m.blocks, _, err = parseFolder(dir); err != nil {
		return err
	}
	return m.readRoot(m.blocks, vars, true)
}

func (m *module) readRoot(blocks hcl.Blocks, vars *tree.Vars, inFolder bool) (err error) {
	inputs := map[string]input{}
	if inFolder {
		if inputs, err = readVarFiles(m.dir); err != nil {
			return err
		}
	}
	m.workspace = vars.Get(tree.Place{}, workspaceName)
	m.evaluate(inputs, vars)
	return m.read(blocks)
}

// read adds the tables that the blocks define.
func (m *module) read(blocks hcl.Blocks) error {
	for _, b := range blocks {
		var add func(id string, ctx *hcl.EvalContext) error
		switch at := placeOf(b.DefRange); {
		case b.Type == "module":
			add = m.caller(b)
		case b.Type == "resource" && (b.Labels[0] == tableType || otherTypes[b.Labels[0]] != ""):
			add = func(id string, ctx *hcl.EvalContext) error {
				return addResource(m.source, b.Labels[0], id, at, m.values(at, dynblock.Expand(b.Body, ctx), ctx, tableShape))
			}
		}
		if add == nil {
			continue
		}
		for _, i := range m.instances(b) {
			if err := add(m.prefix+b.Labels[len(b.Labels)-1]+i.suffix, i.ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// caller returns the function that adds the tables of one instance of a module, or nil if there are none to read.
func (m *module) caller(b *hcl.Block) func(id string, ctx *hcl.EvalContext) error {
	const deepest = 16
	at, what := placeOf(b.DefRange), "the module "+b.Labels[0]
	arguments, _ := b.Body.JustAttributes() // A nested block is no input.
	switch from := node(m.input(arguments["source"], nil)).Value(); {
	case registryModule.MatchString(from):
		return func(id string, ctx *hcl.EvalContext) error {
			in := at.Map(nil)
			for name, a := range arguments {
				in.Set(name, node(m.input(a, ctx)))
			}
			if in.Get("create_table").Value() == "false" || in.Get("create").Value() == "false" {
				m.source.Skip(what, at.Errorf("it creates no table with these variables."))
				return nil
			}
			return addResource(m.source, tableType, id, at, registryValues(in))
		}
	case strings.HasPrefix(from, "./"), strings.HasPrefix(from, "../"):
		dir := filepath.Join(m.dir, from)
		blocks, _, err := parseFolder(dir)
		if err == nil && slices.Contains(m.callers, dir) || len(m.callers) > deepest {
			err = at.Errorf("it calls itself.")
		}
		if err != nil {
			m.source.Skip(what, err)
			return nil
		}
		return func(id string, ctx *hcl.EvalContext) error {
			child := &module{source: m.source, dir: dir, blocks: blocks, workspace: m.workspace, prefix: id + "-", callers: append(slices.Clip(m.callers), filepath.Clean(m.dir))}
			inputs := map[string]input{}
			for name, a := range arguments {
				inputs[name] = m.input(a, ctx)
			}
			child.evaluate(inputs, new(tree.Vars))
			return child.read(blocks)
		}
	case strings.Contains(strings.ToLower(from+b.Labels[0]), "dynamo"):
		m.source.Skip(what, at.Errorf("its source is not in this repository, so import the output of `terraform show -json`."))
	}
	return nil
}

// instance is one of the resources or modules that count or for_each makes of a block.
type instance struct {
	suffix string
	ctx    *hcl.EvalContext
}

func (m *module) instances(b *hcl.Block) (all []instance) {
	add := func(key string, count, each cty.Value) {
		ctx := m.ctx.NewChild()
		ctx.Variables = map[string]cty.Value{"count": count, "each": each}
		all = append(all, instance{key, ctx})
	}
	content, _, _ := b.Body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "count"}, {Name: "for_each"}}})
	if len(content.Attributes) == 0 {
		return []instance{{"", m.ctx}}
	}
	what := strings.Join(b.Labels, ".")
	for name, a := range content.Attributes {
		in, count := m.input(a, m.ctx), 0
		switch v := in.value; {
		case name == "count" && v.IsKnown() && gocty.FromCtyValue(v, &count) == nil:
			for i := range min(count, importer.MaxTables+1) {
				add(fmt.Sprint("-", i), cty.ObjectVal(map[string]cty.Value{"index": cty.NumberIntVal(int64(i))}), cty.DynamicVal)
			}
		case name == "for_each" && v.IsKnown() && !v.IsNull() && v.CanIterateElements():
			for key, value := range v.Elements() {
				add("-"+node(input{value: key}).Value(), cty.DynamicVal, cty.ObjectVal(map[string]cty.Value{"key": key, "value": value}))
			}
		default:
			// The instances probably have the same keys, so one stands for all.
			m.source.Skip("any but the first instance of "+what, in.at.Unresolved(name, in.reason()).Err())
			add("", cty.DynamicVal, cty.DynamicVal)
		}
	}
	if all == nil && b.Type == "resource" {
		m.source.Skip(what, placeOf(b.DefRange).Errorf("it has no instance. To import it, give other variables with --var."))
	}
	return all
}

// shape lists the arguments and the nested blocks to read from a block.
type shape struct {
	arguments []string
	blocks    map[string]shape
}

var (
	indexShape = shape{
		[]string{"name", "hash_key", "range_key", "projection_type", "non_key_attributes"},
		map[string]shape{"key_schema": {arguments: []string{"attribute_name", "key_type"}}},
	}
	tableShape = shape{
		[]string{"name", "hash_key", "range_key"},
		map[string]shape{
			"attribute":              {arguments: []string{"name", "type"}},
			"ttl":                    {arguments: []string{"attribute_name", "enabled"}},
			"global_secondary_index": indexShape,
			"local_secondary_index":  indexShape,
		},
	}
)

// values returns a block as the state would hold it: a map, with a list for each type of nested block.
func (m *module) values(at tree.Place, body hcl.Body, ctx *hcl.EvalContext, s shape) *tree.Node {
	out := at.Map(nil)
	for _, name := range s.arguments {
		content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
		out.Set(name, node(m.input(content.Attributes[name], ctx)))
	}
	for name, inner := range s.blocks {
		content, _, faults := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: name}}})
		var items []*tree.Node
		for _, b := range content.Blocks {
			items = append(items, m.values(placeOf(b.DefRange), b.Body, ctx, inner))
		}
		if faults.HasErrors() {
			items = append(items, placeOfFault(faults, at).Unresolved("the block "+name, describe(faults)))
		}
		out.Set(name, at.List(items...))
	}
	return out
}
