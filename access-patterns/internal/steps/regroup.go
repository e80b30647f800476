package steps

import (
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// regroupings describes the splits and merges that begin or end.
func (w *words) regroupings() {
	for _, r := range w.to.Regroupings {
		if w.from.Regrouping(r.Whole) != nil {
			continue
		}
		older, newer := r.Sides()
		verb := "Split"
		if r.Merge {
			verb = "Merge"
		}
		w.say("%s %s into %s by the function %q. Both are written and served until a contract step. Release the application first: one that lacks the function cannot write them.",
			verb, list(older), list(newer), r.Name)
	}
}

// unlinkedRegroupings reports the functions that stores need to keep a design's splits and
// merges in step, and that the model lacks.
func unlinkedRegroupings(m *decl.Model, d *design.Design) (names []string) {
	for _, r := range d.Regroupings {
		if m.Transforms.Regrouper(&r, d) == nil {
			names = append(names, r.Name)
		}
	}
	return names
}
