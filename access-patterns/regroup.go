package accesspatterns

import (
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
)

// Split retires the entity whole, which is no longer declared, and turns each of its records
// into records of the new entities that t names. Make t with [design.NewParts].
//
// Stores keep both sides in step, in one transaction, until a contract step, so writes never
// pause. The new entities are served from the cutover, and the old one until the contract step.
// Every release that writes the old entity must first have t, through [Link].
func Split(t design.Transform, whole string) ModelOption { return regroup(t, whole, false) }

// Merge is the reverse of [Split]: it retires the entities that t names, which are no longer
// declared, and joins their records into those of the new entity whole.
func Merge(t design.Transform, whole string) ModelOption { return regroup(t, whole, true) }

func regroup(t design.Transform, whole string, merge bool) ModelOption {
	return func(m *modelSpec) {
		parts, err := t.Parts()
		if err != nil {
			m.Fault("declaration-invalid", fmt.Sprintf("cannot split or merge %s by the function %q: %v", whole, t.Name, err), "correct the function's structs")
			return
		}
		r := design.Regrouping{Name: t.Name, Whole: whole, Parts: parts, Merge: merge}
		older, _ := r.Sides()
		m.Regroupings, m.Retired, m.Transforms = append(m.Regroupings, r), append(m.Retired, older...), append(m.Transforms, t)
	}
}
