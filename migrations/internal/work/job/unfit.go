package job

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// unfit says how an item differs from the one that its own record is encoded as.
func unfit(f *codec.Form, item design.Item, u *scope.Update, key design.ItemKey) design.Finding {
	finding := differs(u.Attributes, "what its other attributes call for", key)
	var faults []string
	for _, p := range f.Copy.Paths {
		if fault := pathFault(&p, item, u); fault != "" {
			faults = append(faults, fault)
		}
	}
	if faults != nil {
		finding.Message += ": " + strings.Join(faults, "; ")
		finding.Fix = "correct the item or, if it is right, the declaration of " + f.Entity.ID
	}
	return finding
}

// pathFault explains the differences in a path's key attributes, if there are any.
func pathFault(p *design.Path, item design.Item, u *scope.Update) string {
	var keys []string
	lacking, unwanted := true, true
	for _, t := range p.Templates() {
		if slices.Contains(u.Attributes, t.Attribute) {
			keys = append(keys, fmt.Sprintf("%q = %s", t.Attribute, t))
			lacking, unwanted = lacking && item[t.Attribute] == nil, unwanted && u.Want[t.Attribute] == nil
		}
	}
	switch all := strings.Join(keys, " and "); {
	case keys == nil:
		return ""
	case lacking:
		return fmt.Sprintf("it is missing from the index %s, where it needs %s", p.Index, all)
	case unwanted:
		return fmt.Sprintf("it has keys of the index %s, and not the fields of a record that belongs there", p.Index)
	default:
		return "it should have " + all
	}
}
