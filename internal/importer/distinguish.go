package importer

import (
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// entities infers the table's entities. Two kinds of item that nothing tells apart become one entity.
func (t *Table) entities() []*entity {
	s := newClassifier(t)
	kinds := s.kinds()
	for {
		var all []*entity
		for _, k := range kinds {
			all = append(all, &entity{classifier: s, kind: k, label: s.labelOf(k, kinds)})
		}
		for _, e := range all {
			e.infer(all)
		}
		a, b := tellApart(all)
		if a < 0 {
			t.noteFacets(all)
			t.noteEmptyIndexes()
			t.findSentinels(all)
			return all
		}
		kinds[a] = join(kinds[a], kinds[b])
		kinds[a].todo = append(kinds[a].todo, fmt.Sprintf("this holds the items of both %q and %q, since no key or attribute tells them apart.", all[a].label, all[b].label))
		kinds = slices.Delete(kinds, b, b+1)
	}
}

// noteFacets adds a TODO for each Workbench facet that got no entity.
func (t *Table) noteFacets(all []*entity) {
	for _, f := range t.Facets {
		sampled := slices.ContainsFunc(t.samples, func(s sample) bool { return s.facet == f.Name })
		if !sampled && !slices.ContainsFunc(all, func(e *entity) bool { return e.label == f.Name }) {
			t.todo = append(t.todo, fmt.Sprintf("the facet %q has no sample items of its own to show its keys, so it has no entity.", f.Name))
		}
	}
}

// noteEmptyIndexes adds a TODO for each index that lists no sample, since no entity will write its keys.
func (t *Table) noteEmptyIndexes() {
	for _, x := range t.Indexes {
		if len(t.samples) > 0 && !slices.ContainsFunc(t.samples, func(s sample) bool { return x.Holds(s.item) }) {
			t.todo = append(t.todo, fmt.Sprintf("the index %s lists no sample. If an entity belongs in it, give that its keys, as fields or by ap.Template.", x.Name))
		}
	}
}

// tellApart finds entities that could have the same primary key, and gives them a mark or an attribute
// that tells their items apart. It returns the first pair for which there is none, or -1.
func tellApart(all []*entity) (int, int) {
	for j, b := range all {
		for i, a := range all[:j] {
			pathA, _ := a.path(a.Primary())
			pathB, _ := b.path(b.Primary())
			if pathA.Overlaps(&pathB) && !a.marksDiffer(b) && !a.markApart(b) && !a.hasApart(b) {
				return i, j
			}
		}
	}
	return -1, -1
}

func (e *entity) marksDiffer(o *entity) bool {
	for name, v := range e.constants {
		if w, ok := o.constants[name]; ok && v != w {
			return true
		}
	}
	return false
}

// markApart looks for an attribute that has one value in all samples of e and another in all of o, and
// makes it a mark of both.
func (e *entity) markApart(o *entity) bool {
	for _, f := range e.fields {
		if !e.markable(f.Name) || !o.markable(f.Name) {
			continue
		}
		v, constantE := constant(e.samples, f.Name)
		w, constantO := constant(o.samples, f.Name)
		if constantE && constantO && v != w && (v.Type == design.Bool || typeName.MatchString(f.Name) || min(len(e.samples), len(o.samples)) > 2) {
			e.setMark(f.Name, v)
			o.setMark(f.Name, w)
			return true
		}
	}
	return false
}

// markable reports whether an attribute is free to be a mark: no key or condition needs it as a field.
func (e *entity) markable(name string) bool {
	used := slices.Contains(e.has, name)
	for _, p := range e.paths() {
		used = used || slices.Contains(p.Fields(), name) || slices.ContainsFunc(p.When, func(c design.Condition) bool { return c.Field == name })
	}
	return !e.isKey(name) && !used && name != e.created && name != e.updated
}

func (e *entity) setMark(name string, v design.Value) {
	e.constants[name] = v
	e.fields = slices.DeleteFunc(e.fields, func(f *field) bool { return f.Name == name })
}

// hasApart looks, for each of two entities, for an attribute that it always has and the other never has.
func (e *entity) hasApart(o *entity) bool {
	mine, theirs := e.telling(o), o.telling(e)
	if mine == "" || theirs == "" {
		return false
	}
	e.has, o.has = appendNew(e.has, mine), appendNew(o.has, theirs)
	return true
}

// telling returns such an attribute of e, or "". It prefers one that is in use for this already.
func (e *entity) telling(o *entity) string {
	own := where(ownAttributes(e.kind.samples, o.kind.samples), func(name string) bool { return e.field(name) != nil && o.field(name) == nil })
	for _, name := range slices.Concat(e.has, own) {
		if slices.Contains(own, name) {
			return name
		}
	}
	return ""
}
