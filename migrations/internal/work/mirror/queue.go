package mirror

import (
	"sync"

	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// hint is a suspect, with its [identify].
type hint struct {
	id string
	spill.Suspect
}

// queue holds the hints that wait for a lane. Anyone may push, and the rest is for the lane's holder.
// A hint leaves only once it is repaired or kept, so a failure loses none.
type queue struct {
	mu    sync.Mutex
	hints []hint
	// done counts the hints that have left.
	done int
}

// push adds hints, and returns what done will be once they have left.
func (q *queue) push(hints []hint) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hints = append(q.hints, hints...)
	return q.done + len(q.hints)
}

// peek returns a batch of distinct keys, and how many of the first hints it stands for.
func (q *queue) peek() (batch map[string]spill.Suspect, taken int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch = make(map[string]spill.Suspect, min(len(q.hints), job.MaxBatch))
	for _, h := range q.hints {
		if known, ok := batch[h.id]; ok {
			h.Sources = union(known.Sources, h.Sources)
		} else if len(batch) == job.MaxBatch {
			break
		}
		batch[h.id], taken = h.Suspect, taken+1
	}
	return batch, taken
}

func (q *queue) drop(n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	clear(q.hints[:n])
	q.hints, q.done = q.hints[n:], q.done+n
}
