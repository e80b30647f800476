package migrations

import (
	"context"
	"crypto/rand"
	"sync"

	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// verifyMirror compares the sides of a running mirror.
func (c *call) verifyMirror(ctx context.Context, route ledger.Route, v *Verification) error {
	m, err := c.openMove(ctx, route.Open)
	if err != nil {
		return err
	}
	flow, err := c.flow(m, route.Open)
	if err != nil {
		return err
	}
	if err := unlinked(flow).Err(); err != nil {
		return err
	}
	runner, err := c.ledger.Runner(ctx)
	if err != nil {
		return err
	}
	j := job.Reading(flow, route.Open.Tables, rand.Text(), c.worker())
	j.Check = c.config.Transforms.CheckItem
	pass, err := c.compareMirror(ctx, j, runner.Token != "")
	if err != nil {
		return err
	}
	v.Records, v.Items = pass.Records.Load(), pass.Counts.Read.Load()
	found := c.rejects.findings()
	for i := range found {
		if job.IsDifference(found[i]) {
			found[i].Fix = "if the mirror is only behind, `up` brings it up to date; `cutover --writers-stopped` repairs any other difference"
		}
	}
	return found.Err()
}

// compareMirror reports the differences of a reading job, and writes nothing. If a
// follower is at work, it reports only those that outlast several looks.
func (c *call) compareMirror(ctx context.Context, j *job.Job, followed bool) (*job.Pass, error) {
	const looks, pollsApart = 8, 5
	var mu sync.Mutex
	var doubts []spill.Mismatch
	patient := followed
	j.Divert = func(ctx context.Context, hint spill.Mismatch) (job.Tally, error) {
		v, err := j.Mend(ctx, hint, nil)
		if err != nil || v.Finding == nil {
			return job.Tally{}, err
		}
		mu.Lock()
		defer mu.Unlock()
		if patient && job.IsDifference(*v.Finding) && len(doubts) < MaxFindings {
			doubts = append(doubts, hint)
		} else {
			j.Report(*v.Finding)
		}
		return job.Tally{}, nil
	}
	if err := c.scanning(ctx, PhaseVerify, j.Tables(), j.Counts); err != nil {
		return nil, err
	}
	pass, _, err := j.Compare(ctx)
	for look := 1; err == nil && len(doubts) > 0; look++ {
		again := doubts
		doubts, patient, err = nil, look < looks, c.sleep(ctx, pollsApart*c.streamPoll())
		for i := 0; err == nil && i < len(again); i++ {
			_, err = j.Divert(ctx, again[i])
		}
	}
	return pass, unsaved(err)
}
