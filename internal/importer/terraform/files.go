package terraform

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/keyshift-dev/keyshift/internal/importer/tree"
)

var fileSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "resource", LabelNames: []string{"type", "name"}},
	{Type: "module", LabelNames: []string{"name"}},
	{Type: "variable", LabelNames: []string{"name"}},
	{Type: "locals"},
}}

// IsSource reports whether a file's name is that of Terraform's or OpenTofu's source.
func IsSource(path string) bool {
	return slices.Contains([]string{".tf", ".tofu"}, filepath.Ext(strings.TrimSuffix(path, ".json")))
}

func placeOf(r hcl.Range) tree.Place { return tree.Place{File: r.Filename, Line: r.Start.Line} }

// placeOfFault returns the place of the first fault, if it has one.
func placeOfFault(faults hcl.Diagnostics, otherwise tree.Place) tree.Place {
	if faults[0].Subject == nil {
		return otherwise
	}
	return placeOf(*faults[0].Subject)
}

func describe(faults hcl.Diagnostics) string {
	return strings.TrimSuffix(cmp.Or(faults[0].Detail, faults[0].Summary), ".")
}

func fileError(f *tree.File, faults hcl.Diagnostics) error {
	if !faults.HasErrors() {
		return nil
	}
	return placeOfFault(faults, tree.Place{File: f.Name, Line: 1}).Errorf("%s: %s", faults[0].Summary, describe(faults))
}

func parseBody(f *tree.File) (hcl.Body, error) {
	var parsed *hcl.File
	var faults hcl.Diagnostics
	if f.IsJSON() {
		parsed, faults = hcljson.Parse(f.Text, f.Name)
	} else {
		parsed, faults = hclsyntax.ParseConfig(f.Text, f.Name, hcl.InitialPos)
	}
	return parsed.Body, fileError(f, faults)
}

// parse returns the blocks of a file that can bear on a table.
func parse(f *tree.File) (hcl.Blocks, error) {
	body, err := parseBody(f)
	if err != nil {
		return nil, err
	}
	content, _, faults := body.PartialContent(fileSchema)
	return content.Blocks, fileError(f, faults)
}

// eachFile calls read for the files of a folder that have a wanted name, in the order of their names.
// It goes on past a fault, and returns the first.
func eachFile(dir string, wanted func(name string) bool, read func(*tree.File) error) error {
	entries, failure := os.ReadDir(dir)
	for _, entry := range entries {
		if !wanted(entry.Name()) || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		f, err := tree.Open(filepath.Join(dir, entry.Name()))
		if err == nil {
			err = read(f)
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// parseFolder returns the blocks of a module as its override files leave them, and those files' own.
func parseFolder(dir string) (all, overrides hcl.Blocks, err error) {
	err = eachFile(dir, IsSource, func(f *tree.File) error {
		blocks, err := parse(f)
		if isOverride(f.Path) {
			overrides = append(overrides, blocks...)
		} else {
			all = append(all, blocks...)
		}
		return err
	})
	return override(all, overrides), overrides, err
}

// readVarFiles returns the values in the files that Terraform loads by itself, in its order.
func readVarFiles(dir string) (map[string]input, error) {
	inputs := map[string]input{}
	read := func(f *tree.File) error {
		body, err := parseBody(f)
		if err != nil {
			return err
		}
		arguments, faults := body.JustAttributes()
		for name, a := range arguments {
			inputs[name] = new(module).input(a, nil)
		}
		return fileError(f, faults)
	}
	return inputs, cmp.Or(
		eachFile(dir, func(name string) bool { return strings.TrimSuffix(name, ".json") == "terraform.tfvars" }, read),
		eachFile(dir, func(name string) bool { return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".auto.tfvars") }, read))
}
