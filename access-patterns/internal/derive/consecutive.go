package derive

import "slices"

// consecutive orders items so that the members of each set are next to each other, which makes
// each set one key range. It returns nil if no order does. The sets hold only those items.
//
// It starts from the largest set, and adds each set that overlaps one that it has: these fix an
// order of blocks. Every other set lies inside one block or outside them all, and is ordered there.
func consecutive(items []string, sets [][]string) []string {
	sets = slices.DeleteFunc(slices.Clone(sets), func(s []string) bool { return len(s) < 2 || len(s) >= len(items) || !subset(s, items) })
	if len(sets) == 0 {
		return items
	}
	slices.SortStableFunc(sets, func(a, b []string) int { return len(b) - len(a) })
	blocks := sets[:1:1]
	for _, s := range linked(sets[0], sets[1:], overlap)[1:] {
		if blocks = refine(blocks, s); blocks == nil {
			return nil
		}
	}
	var order []string
	for _, block := range append(blocks, without(items, slices.Concat(blocks...)...)) {
		inner := consecutive(block, sets)
		if len(inner) < len(block) {
			return nil
		}
		order = append(order, inner...)
	}
	return order
}

// overlap reports whether two sets share some items, and each has others too.
func overlap(a, b []string) bool {
	common := len(a) - len(without(a, b...))
	return common > 0 && common < len(a) && common < len(b)
}

// refine splits and extends an order of blocks so that s is consecutive in it, or returns nil.
func refine(blocks [][]string, s []string) [][]string {
	var touched []int
	for i, block := range blocks {
		if len(without(block, s...)) < len(block) {
			touched = append(touched, i)
		}
	}
	lo, hi := touched[0], touched[len(touched)-1]
	if lo+1 < hi && !subset(slices.Concat(blocks[lo+1:hi]...), s) {
		return nil
	}
	fresh := without(s, slices.Concat(blocks...)...)
	outside := func(i int) []string { return without(blocks[i], s...) }
	inside := func(i int) []string { return without(blocks[i], outside(i)...) }
	middle := [][]string{inside(lo)}
	if lo < hi {
		middle = slices.Concat(middle, blocks[lo+1:hi], [][]string{inside(hi)})
	}
	var refined [][]string
	switch {
	case fresh == nil:
		refined = slices.Concat(blocks[:lo], [][]string{outside(lo)}, middle, [][]string{outside(hi)}, blocks[hi+1:])
	case hi == len(blocks)-1 && (lo == hi || outside(hi) == nil):
		refined = slices.Concat(blocks[:lo], [][]string{outside(lo)}, middle, [][]string{fresh})
	case lo == 0 && (lo == hi || outside(lo) == nil):
		refined = slices.Concat([][]string{fresh}, middle, [][]string{outside(hi)}, blocks[hi+1:])
	}
	return slices.DeleteFunc(refined, func(block []string) bool { return len(block) == 0 })
}

// linked returns first, and then those of the rest that a chain of links joins to it. Each comes
// after one that it is linked to.
func linked[T any](first T, rest []T, link func(a, b T) bool) []T {
	all, rest := []T{first}, slices.Clone(rest)
	for i := 0; i < len(all); i++ {
		rest = slices.DeleteFunc(rest, func(other T) bool {
			joins := link(all[i], other)
			if joins {
				all = append(all, other)
			}
			return joins
		})
	}
	return all
}
