// Package serverless reads the tables of a Serverless Framework service. It replaces the framework's
// ${...} variables (variables.go), which leaves a CloudFormation template.
package serverless

import (
	"cmp"
	"path/filepath"

	"github.com/keyshift-dev/keyshift/internal/importer"
	"github.com/keyshift-dev/keyshift/internal/importer/cloudformation"
	"github.com/keyshift-dev/keyshift/internal/importer/tree"
)

// Read adds to a source the tables of a serverless.yml, whose tree is root. It follows ${file(...)}.
func Read(s *importer.Source, f *tree.File, root *tree.Node, vars *tree.Vars) error {
	v := &service{root: root, dir: filepath.Dir(f.Path), vars: vars, files: map[string]*tree.Node{}}
	v.resolve, v.follow = tree.Once(v.evaluate), tree.Once(v.expandText)
	s.Name = cmp.Or(s.Name, v.self("service").Value())

	// resources is one template, or a list of them to merge.
	parts := v.resolve(root.Get("resources"))
	if !parts.Is(tree.List) {
		parts = root.List(parts)
	}
	template := root.Map(nil)
	for _, section := range []string{"Parameters", "Mappings", "Conditions", "Resources"} {
		merged := root.Map(nil)
		for _, part := range parts.Items() {
			entries := part.Get(section).As(tree.Map)
			if err := entries.Err(); err != nil {
				s.Skip("a part of resources", err)
			}
			for _, key := range entries.Keys() {
				merged.Set(key, entries.Get(key))
			}
		}
		template.Set(section, merged)
	}
	return cloudformation.Read(s, template, vars)
}
