package constructs

import (
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// reachable returns every design that a store can run under, from the time that a stage has
// finished the step numbered finished (0 for none) until it has finished the step numbered last.
//
// It includes the designs from the middle of each step. While an index is being filled, a pattern
// may use another index than it does before or after.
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

// earliestInUse returns the first step whose layouts a stage may still write after it has finished
// a step. That is the last contract step, unless that one was superseded, in which case the stage
// may have skipped it.
func earliestInUse(h design.History, finished int) int {
	for n := finished; n > 1; n-- {
		if h.Step(n).Contract && h.SupersededBy(n, len(h)) == nil {
			return n
		}
	}
	return 1
}
