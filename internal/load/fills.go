package load

import (
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// replay applies, oldest first, the conversions and defaults that read an attribute
// which a contract step has since removed. Without that, a record exported before
// their step would lose the value. Its fields must have their current names. The
// error is a [*codec.ItemError].
func (e *entity) replay(record design.Item, functions design.Transforms) error {
	stage := e.routed.Entity
	for _, v := range slices.Backward(e.versions) {
		for _, f := range v.form.Entity.Fills {
			ended := slices.ContainsFunc(f.Inputs, func(name string) bool { return !codec.Absent(record[name]) && slices.Contains(stage.Removed, name) })
			if !ended || f.Kind == design.Computed && slices.ContainsFunc(f.Outputs, func(name string) bool { return record[stage.Current(name)] != nil }) {
				continue
			}
			filled, unlinked, err := functions.Write(&design.Entity{Fields: stage.Fields, Fills: []design.Fill{f}}, record, nil)
			if err != nil {
				return err
			}
			if unlinked != nil {
				return &codec.ItemError{
					Code: "transform-missing", Fix: "give the function to NewModel with ap.Link",
					Message: fmt.Sprintf("the item has %q, which only the function %q can turn into %q, and this program does not link it", f.Inputs, f.Name, f.Outputs),
				}
			}
			maps.Copy(record, filled)
			if f.Kind == design.Converted {
				delete(record, f.Inputs[0])
			}
		}
	}
	return nil
}
