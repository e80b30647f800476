package scope

import (
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
)

// The codes of findings on which the runner's next action depends.
const (
	// CodeMissing, CodeDiffers and CodeExtra are differences between two sides.
	CodeMissing = "item-missing"
	CodeDiffers = "item-differs"
	CodeExtra   = "item-extra"
	// CodeDeletes says that a repair would delete a large part of one side.
	CodeDeletes = "repair-deletes"
	// CodeNames says that an item's old and new names for an attribute disagree.
	CodeNames = "names-disagree"
)

// IsDifference reports whether a finding says that two things which should agree do not, rather
// than that a record cannot be stored.
func IsDifference(f design.Finding) bool {
	return f.Code == CodeMissing || f.Code == CodeDiffers || f.Code == CodeExtra
}

// Missing is the refusal of work that needs Go functions which the program does not link.
func Missing(names []string) design.Findings {
	return design.Findings{{
		Code: "transform-missing", Message: fmt.Sprintf("the stage needs the functions %q, which this program does not link", names),
		Fix: "declare them, or give them to NewModel with ap.Link", Keys: []design.ItemKey{},
	}}
}
