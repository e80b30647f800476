package importer

import (
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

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

func (s sample) has(name string) bool { return !codec.Absent(s.item[name]) }

// value is the zero Value unless the attribute is a scalar.
func (s sample) value(name string) design.Value {
	v, _ := design.ValueOf(s.item[name])
	return v
}

func where[T any](all []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !test(v) })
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

// groupBy sorts samples by a label, and keeps the order of first appearance.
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

// ownAttributes returns those that every one of a has, and none of b.
func ownAttributes(a, b []sample) []string {
	return where(attributesOf(a[:1]), func(name string) bool {
		return every(b, func(s sample) bool { return s.item[name] == nil }) && allHave(a, name)
	})
}
