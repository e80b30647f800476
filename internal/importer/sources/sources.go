// Package sources reads files of table definitions and sample items into an [importer.Source]. It tells
// a file's format from its content, and leaves the reading to the package for that format.
package sources

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/internal/importer"
	"github.com/keyshift-dev/keyshift/internal/importer/cloudformation"
	"github.com/keyshift-dev/keyshift/internal/importer/serverless"
	"github.com/keyshift-dev/keyshift/internal/importer/terraform"
	"github.com/keyshift-dev/keyshift/internal/importer/tree"
	"github.com/keyshift-dev/keyshift/internal/importer/workbench"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
)

const formats = "give a CloudFormation or SAM template, serverless.yml, Terraform's source, state or plan, " +
	"the output of describe-table, or a NoSQL Workbench model"

// Read reads the tables that some files define. A path may also be a folder of Terraform's source, or "-"
// for stdin. It is an error if none of them defines a table.
func Read(paths []string, vars *tree.Vars) (*importer.Source, error) {
	s := new(importer.Source)
	var empty []string
	for _, path := range paths {
		before := len(s.Tables) + len(s.Skipped)
		if err := readPath(s, path, vars); err != nil {
			return nil, err
		}
		// Most files of a Terraform module have no table, and `import *.tf` names them all.
		if len(s.Tables)+len(s.Skipped) == before && (!terraform.IsSource(path) || len(paths) == 1) {
			empty = append(empty, path)
		}
	}
	switch {
	case empty != nil:
		return nil, fmt.Errorf("%s: the file describes no table: %s", empty[0], formats)
	case s.Tables == nil:
		return nil, fmt.Errorf("there is no table to import: %s", cmp.Or(strings.Join(s.Skipped, "; "), formats))
	}
	return s, nil
}

func readPath(s *importer.Source, path string, vars *tree.Vars) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return terraform.ReadFolder(s, path, vars)
	}
	var f *tree.File
	var err error
	if path == "-" {
		f, err = tree.Read("stdin", os.Stdin)
	} else {
		f, err = tree.Open(path)
	}
	if err != nil {
		return err
	}
	return ReadFile(s, f, vars)
}

// terraformBlock begins a block of Terraform's language, which has no colon as a line of YAML would.
var terraformBlock = regexp.MustCompile(`(?m)^(resource|module|variable)[ \t]+[\w" \t-]+\{`)

// ReadFile adds the tables of one file to a source, if it has any.
func ReadFile(s *importer.Source, f *tree.File, vars *tree.Vars) error {
	switch {
	case slices.Contains([]string{".js", ".mjs", ".cjs", ".ts"}, filepath.Ext(f.Path)):
		return fmt.Errorf("%s is a program: import what `serverless print` or `cdk synth` makes of it, or the live table with --table", f.Name)
	case terraform.IsSource(f.Path), terraformBlock.Match(f.Text):
		return terraform.ReadFile(s, f, vars)
	case f.IsJSON():
		// A model may be large with sample items, which need no tree.
		var model workbench.Model
		if err := f.Unmarshal(&model); err != nil {
			return fmt.Errorf("%w: %s", err, formats)
		}
		if len(model.DataModel) > 0 {
			if err := model.AddTo(s); err != nil {
				return fmt.Errorf("%s: %w", f.Name, err)
			}
			return nil
		}
	}
	root, err := f.Parse()
	if err != nil || !root.Is(tree.Map) {
		return err
	}
	// describe-table and create-table each wrap the description. The input of create-table has no wrapper.
	switch described := cmp.Or(root.Get("Table"), root.Get("TableDescription"), root); {
	case root.Get("Resources") != nil:
		return cloudformation.Read(s, root, vars)
	case root.Get("service") != nil:
		return serverless.Read(s, f, root, vars)
	case root.Get("terraform_version") != nil, root.Get("format_version") != nil:
		return terraform.ReadState(s, root)
	case root.Get("resource") != nil && f.IsJSON():
		return terraform.ReadFile(s, f, vars)
	case described.Get("KeySchema") != nil:
		return s.Define("table", described.Place, described)
	}
	return nil
}

// ReadItems takes up to most samples from a path that [itemfile.Read] can read. If the source has
// several tables, the path must be written TABLE=PATH.
func ReadItems(s *importer.Source, path string, most int) error {
	t := s.Tables[0]
	if name, rest, _ := strings.Cut(path, "="); rest != "" && s.Table(name) != nil {
		t, path = s.Table(name), rest
	} else if len(s.Tables) > 1 {
		var names []string
		for _, t := range s.Tables {
			names = append(names, t.Name)
		}
		return fmt.Errorf("nothing says which table the items in %s are of: write --items TABLE=PATH, with one of %s", path, strings.Join(names, ", "))
	}
	for record, err := range itemfile.Read(path) {
		if err != nil {
			return err
		}
		if most == 0 || t.Full() {
			t.Partial = true
			break
		}
		t.Sample(record.Item, "", record.Place.String())
		most--
	}
	return nil
}
