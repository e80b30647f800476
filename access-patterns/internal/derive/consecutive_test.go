package derive

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func together(order []string, sets [][]string) bool {
	return !slices.ContainsFunc(sets, func(s []string) bool {
		first := slices.IndexFunc(order, func(item string) bool { return slices.Contains(s, item) })
		return first+len(s) > len(order) || !subset(order[first:first+len(s)], s)
	})
}

func someOrderWorks(order, rest []string, sets [][]string) bool {
	if len(rest) == 0 {
		return together(order, sets)
	}
	return slices.ContainsFunc(rest, func(next string) bool {
		return someOrderWorks(append(slices.Clip(order), next), without(rest, next), sets)
	})
}

func TestConsecutiveAgreesWithTryingEveryOrder(t *testing.T) {
	items := []string{"a", "b", "c", "d", "e", "f"}
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			sets := rapid.SliceOfN(rapid.SliceOfNDistinct(rapid.SampledFrom(items), 1, 4, rapid.ID), 1, 6).Draw(t, "sets")
			order := consecutive(items, sets)
			if order != nil && (len(order) != len(items) || !sameSet(order, items) || !together(order, sets)) || order == nil && someOrderWorks(nil, items, sets) {
				t.Fatalf("got %v for %v", order, sets)
			}
		}
	})
}
