package verify

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"

	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// mirror compares the sides of a mirror that can be followed.
func (c Verifier) mirror(ctx context.Context, stored protocol.Stored) (n Counted, _ error) {
	open := stored.Route.Open
	step, err := c.Begun(stored, open)
	if err != nil {
		return n, err
	}
	flow, err := step.Flow(open)
	if err != nil {
		return n, err
	}
	runner, err := c.Ledger.Runner(ctx)
	if err = cmp.Or(protocol.Unlinked(flow).Err(), err); err != nil {
		return n, err
	}
	j := job.Reading(flow, open.Tables, rand.Text(), c.Worker())
	j.Check = c.Readable
	if n, err = c.Mirrored(ctx, j, runner.Token != ""); err != nil {
		return n, err
	}
	found := c.Rejects.Findings()
	for i := range found {
		if scope.IsDifference(found[i]) {
			found[i].Fix = "if the mirror is only behind, `up` brings it up to date; `cutover --writers-stopped` repairs any other difference"
		}
	}
	return n, found.Err()
}

// Mirrored compares the sides of a mirror. If a follower is at work, the new side is always
// a little behind, so only the differences that outlast several looks are reported.
func (c Verifier) Mirrored(ctx context.Context, j *job.Job, followed bool) (Counted, error) {
	const looks, pollsApart = 8, 5
	var mu sync.Mutex
	var suspects []spill.Suspect
	patient := followed
	j.Divert = func(ctx context.Context, suspect spill.Suspect) (job.Tally, error) {
		v, err := j.RepairMirror(ctx, suspect, nil)
		if err != nil || v.Finding == nil {
			return job.Tally{}, err
		}
		mu.Lock()
		defer mu.Unlock()
		if patient && scope.IsDifference(*v.Finding) && len(suspects) < call.MaxFindings {
			suspects = append(suspects, suspect)
		} else {
			j.Report(*v.Finding)
		}
		return job.Tally{}, nil
	}
	n, err := c.compare(ctx, j)
	for look := 1; err == nil && len(suspects) > 0; look++ {
		again := suspects
		suspects, patient, err = nil, look < looks, c.Sleep(ctx, pollsApart*c.StreamPoll())
		for i := 0; err == nil && i < len(again); i++ {
			_, err = j.Divert(ctx, again[i])
		}
	}
	return n, call.Unsaved(err)
}
