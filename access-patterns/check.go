package accesspatterns

import (
	"github.com/keyshift-dev/keyshift/access-patterns/internal/steps"
	"github.com/keyshift-dev/keyshift/design"
)

// Check returns everything that is wrong with the declarations, and reports it if the history's
// last step does not serve them. For each stage given, it also checks table names and capacity.
// Findings that are only warnings give a nil Err.
func (m *Model) Check(h design.History, stages ...design.Stage) design.Findings {
	return steps.Check(m.under(steps.Head(h)), h, stages...)
}

// Design returns the design that serves the declarations: that of the history's last step if it
// does, and otherwise the one that [Model.Next] would freeze. The history may be empty. The error
// is [design.Findings].
func (m *Model) Design(h design.History) (*design.Design, error) {
	head := steps.Head(h)
	r := steps.Derive(m.under(head), h, 0)
	if err := r.Findings.Err(); err != nil {
		return nil, err
	}
	if !steps.Differ(head, r.Design) {
		return head, nil
	}
	return r.Design, nil
}
