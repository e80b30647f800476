package importer

import (
	"fmt"
	"regexp"

	"github.com/keyshift-dev/keyshift/design"
)

var stateName = regexp.MustCompile(`(?i)status|state|stage|phase`)

// explainIndex looks at the samples that have every field of an index's keys and yet are not in the index.
// Either a condition makes the index sparse, or they are so few that they are probably mistakes. It
// reports whether one of the two holds.
func (e *entity) explainIndex(x *design.Index) bool {
	p, ok := e.path(x)
	if !ok {
		return true
	}
	in := where(e.samples, func(s sample) bool { return x.Holds(s.item) })
	out := where(e.samples, func(s sample) bool { return !x.Holds(s.item) && every(p.Fields(), s.has) })
	switch {
	case len(out) == 0:
		return true
	case len(in) == 0:
		return false
	}
	if c, ok := e.condition(in, out); ok {
		e.sparse[x.Name] = []design.Condition{c}
		return true
	}
	if len(in) < 2 || len(out) > max(1, len(in)/50) {
		return false
	}
	for _, s := range out {
		e.strays[e.keyOf(s.item)] = true
	}
	e.todo = append(e.todo, fmt.Sprintf("%s lists %d of the %d samples, and no field says why it lacks %s. `baseline` reports such items: give them the index's keys, or declare the rule with ap.Sparse.",
		x.Name, len(in), len(in)+len(out), design.NewItemKey(e.Name, e.Key(out[0].item))))
	return true
}

// condition returns a condition that all samples in the index meet, and none of those outside it. It
// prefers a value, such as a status, to the mere presence of a field.
func (e *entity) condition(in, out []sample) (design.Condition, bool) {
	var candidates, present []design.Condition
	for _, f := range e.fields {
		if e.inKey(f) || !allHave(in, f.Name) {
			continue
		}
		v, same := constant(in, f.Name)
		if same && f.Type == v.Type && (v.Type == design.Bool || stateName.MatchString(f.Name) || len(in) > 2) {
			candidates = append(candidates, design.Condition{Field: f.Name, Equals: v})
		}
		present = append(present, design.Condition{Field: f.Name})
	}
	for _, c := range append(candidates, present...) {
		if every(out, func(s sample) bool { return !c.Holds(s.item) }) {
			return c, true
		}
	}
	return design.Condition{}, false
}
