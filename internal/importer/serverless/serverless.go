// Package serverless reads the tables of a Serverless Framework service. It replaces the framework's
// ${...} variables (variables.go), which leaves a CloudFormation template.
package serverless

import (
	"cmp"
	"path/filepath"
	"slices"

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
				merged.Set(key, merge(merged.Get(key), entries.Get(key)))
			}
		}
		template.Set(section, merged)
	}
	for _, part := range parts.Items() {
		extend(template.Get("Resources"), part.Get("extensions"))
	}
	return cloudformation.Read(s, template, vars)
}

// merge lays b over a as the framework does: maps by key, and lists by position.
func merge(a, b *tree.Node) *tree.Node {
	switch {
	case a.Is(tree.Map) && b.Is(tree.Map):
		out := a.Map(nil)
		for _, key := range slices.Concat(a.Keys(), b.Keys()) {
			if out.Get(key) == nil {
				out.Set(key, merge(a.Get(key), b.Get(key)))
			}
		}
		return out
	case a.Is(tree.List) && b.Is(tree.List):
		items := make([]*tree.Node, max(len(a.Items()), len(b.Items())))
		for i := range items {
			items[i] = merge(a.Item(i), b.Item(i))
		}
		return a.List(items...)
	case b == nil, a.Err() != nil && !b.Is(tree.Text):
		return a
	}
	return b
}

// extend applies resources.extensions, in which each property replaces the resource's own.
func extend(resources, extensions *tree.Node) {
	for _, id := range extensions.Keys() {
		if resources.Get(id) == nil {
			continue // The framework makes this resource, so it is no table.
		}
		r := merge(resources.Get(id), extensions.Get(id))
		if given, merged := extensions.Get(id, "Properties"), r.Get("Properties"); merged.Is(tree.Map) {
			for _, name := range given.Keys() {
				merged.Set(name, given.Get(name))
			}
		}
		resources.Set(id, r)
	}
}
