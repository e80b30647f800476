package constructs

import (
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// reachable returns designs that between them hold every layout and plan that
// a store can meet in a stage that has finished the step numbered finished (or
// none), until it has finished the step numbered last.
//
// Plans come from routed designs too: a pending path or entity changes which of
// two equal indexes is chosen.
func reachable(h design.History, finished, last int) []*design.Design {
	first := earliestInUse(h, finished)
	designs := []*design.Design{&h.Step(first).Design}
	for _, s := range h[first:last] {
		to := &s.Design
		designs = append(designs, to)
		origins := h[s.Number-2 : s.Number-1]
		if s.Supersedes != 0 {
			origins = h[max(first, s.Supersedes-1)-1 : s.Number-1]
		}
		for _, origin := range origins {
			if from := &origin.Design; s.Contract {
				designs = append(designs, codec.Contract(from, to))
			} else {
				designs = append(designs, codec.Prepare(from, to), codec.WriteBoth(from, to), codec.Cutover(from, to))
			}
		}
	}
	return designs
}

// earliestInUse returns the first step whose layouts a stage may still write
// once it has finished a step: the last contract step, unless the stage may
// have skipped the data of that one.
func earliestInUse(h design.History, finished int) int {
	for n := finished; n > 1; n-- {
		if h.Step(n).Contract && h.SupersededBy(n, len(h)) == nil {
			return n
		}
	}
	return 1
}
