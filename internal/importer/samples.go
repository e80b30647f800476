package importer

import (
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// sample is one item of a table.
type sample struct {
	item design.Item
	// facet is the Workbench facet that lists the item, if any.
	facet string
}

// attributesOf returns the names of the samples' attributes, sorted.
func attributesOf(samples []sample) []string {
	names := map[string]bool{}
	for _, s := range samples {
		for name := range s.item {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func (s sample) has(name string) bool { return !ddb.Absent(s.item[name]) }

// value returns an attribute that is a string, number, binary or boolean, and otherwise the zero Value.
func (s sample) value(name string) design.Value {
	v, _ := design.ValueOf(s.item[name])
	return v
}

func where[T any](all []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !test(v) })
}

// first returns the first element that passes the test, or nil.
func first[T any](all []*T, test func(*T) bool) *T {
	if i := slices.IndexFunc(all, test); i >= 0 {
		return all[i]
	}
	return nil
}

func every[T any](all []T, test func(T) bool) bool {
	return !slices.ContainsFunc(all, func(v T) bool { return !test(v) })
}

func allHave(samples []sample, name string) bool {
	return every(samples, func(s sample) bool { return s.has(name) })
}

// constant returns the string or boolean that every sample has in an attribute.
func constant(samples []sample, name string) (design.Value, bool) {
	v := samples[0].value(name)
	return v, (v.Type == design.String || v.Type == design.Bool) && v.Text != "" && every(samples, func(s sample) bool { return s.value(name) == v })
}

// distinct counts the values of an attribute.
func distinct(samples []sample, name string) int {
	seen := map[design.Value]bool{}
	for _, s := range samples {
		seen[s.value(name)] = true
	}
	return len(seen)
}

// groupBy groups samples by a label. It returns the labels in order of first appearance.
func groupBy[L comparable](samples []sample, label func(sample) L) (labels []L, groups map[L][]sample) {
	groups = map[L][]sample{}
	for _, s := range samples {
		l := label(s)
		if groups[l] == nil {
			labels = append(labels, l)
		}
		groups[l] = append(groups[l], s)
	}
	return labels, groups
}

// ownAttributes returns the attributes that every sample in a has, and none in b.
func ownAttributes(a, b []sample) []string {
	return where(attributesOf(a[:1]), func(name string) bool {
		return every(b, func(s sample) bool { return s.item[name] == nil }) && allHave(a, name)
	})
}

// appendNew appends the elements that the list does not have yet.
func appendNew[T comparable](list []T, more ...T) []T {
	for _, v := range more {
		if !slices.Contains(list, v) {
			list = append(list, v)
		}
	}
	return list
}
