package terraform

import (
	"cmp"
	"strings"

	"github.com/keyshift-dev/keyshift/internal/importer"
	"github.com/keyshift-dev/keyshift/internal/importer/tree"
)

// ReadState adds to a source the tables of a state file, or of what `terraform show -json` prints for
// a state or a plan. Of a plan it takes the tables as they will be once it is applied.
func ReadState(s *importer.Source, root *tree.Node) error {
	if shown := cmp.Or(root.Get("planned_values"), root.Get("values")); shown != nil {
		return readShown(s, shown.Get("root_module"))
	}
	if version := root.Get("version"); version != nil && version.Value() != "4" {
		return version.Errorf("state of version %s cannot be read: import the output of `terraform show -json`", version.Value())
	}
	for _, r := range root.Get("resources").Items() {
		for _, instance := range r.Get("instances").Items() {
			if instance.Get("deposed") != nil {
				continue
			}
			if err := addManaged(s, r, r.Get("name").Value(), instance.Get("attributes")); err != nil {
				return err
			}
		}
	}
	return nil
}

func readShown(s *importer.Source, module *tree.Node) error {
	for _, r := range module.Get("resources").Items() {
		if r.Get("deposed_key") != nil {
			continue
		}
		// A plan lacks a name that is not known yet, and the address then tells the tables apart.
		id := strings.NewReplacer("module.", "", r.Get("type").Value()+".", "").Replace(r.Get("address").Value())
		if err := addManaged(s, r, id, r.Get("values")); err != nil {
			return err
		}
	}
	for _, child := range module.Get("child_modules").Items() {
		if err := readShown(s, child); err != nil {
			return err
		}
	}
	return nil
}

// addManaged passes over data sources, whose tables are defined somewhere else.
func addManaged(s *importer.Source, r *tree.Node, id string, values *tree.Node) error {
	if r.Get("mode").Value() != "managed" {
		return nil
	}
	return addResource(s, r.Get("type").Value(), id, cmp.Or(values, r).Place, values)
}
