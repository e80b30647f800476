package derive

import (
	"maps"
	"slices"
)

// Lists of names, used as sets.

func sorted(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func sameSet(a, b []string) bool { return subset(a, b) && subset(b, a) }

func subset(a, b []string) bool {
	return !slices.ContainsFunc(a, func(name string) bool { return !slices.Contains(b, name) })
}

func without(names []string, drop ...string) []string {
	var kept []string
	for _, name := range names {
		if !slices.Contains(drop, name) {
			kept = append(kept, name)
		}
	}
	return kept
}

// firstIf is a sort key that puts true before false.
func firstIf(is bool) int {
	if is {
		return 0
	}
	return 1
}
