package job

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
)

// maxFailures ends the search for failing units, since all of them may fail.
const maxFailures = 3

// Did is what one call of [Job.Do] came to.
type Did struct {
	// Progress says that the next call will have less to do.
	Progress bool
	Twins    bool
}

// Do runs or resumes a part of the job. A unit that fails is named, and does not
// hold up the others.
func (j *Job) Do(ctx context.Context, part Part) (did Did, err error) {
	if !slices.Contains([]PartKind{sweepPart, scanPart, joinPart}, part.Kind) || part.Table < 0 || part.Kind != joinPart && part.Table >= len(j.tables()) {
		return did, fmt.Errorf("the job has no %q of table %d", part.Kind, part.Table)
	}
	var run func(units []int) error
	var sweep *Sweep
	if part.Kind == sweepPart {
		sweep = j.Sweep()
		run = func(units []int) error {
			_, err := sweep.RunSegments(ctx, part.Table, units)
			return err
		}
	} else {
		p, err := j.Pass(ctx)
		if err != nil {
			return did, err
		}
		run = func(units []int) error { return p.Scan(ctx, part.Table, units) }
		if part.Kind == joinPart {
			run = func(units []int) error { return p.joinAll(ctx, units, part.Join, &did) }
		}
	}
	err = j.isolate(ctx, part, run)
	return Did{did.Progress || j.Counts.Read.Load() > 0, sweep != nil && sweep.SawTwins()}, err
}

// isolate runs all the units together, and halves any set that fails.
func (j *Job) isolate(ctx context.Context, part Part, run func([]int) error) error {
	var failures []error
	for sets := [][]int{part.Units}; len(sets) > 0 && len(failures) < maxFailures; {
		units := sets[0]
		switch err := run(units); {
		case err == nil:
			sets = sets[1:]
		case ctx.Err() != nil, errors.Is(err, bulk.ErrStopped), errors.Is(err, spill.ErrDamaged),
			errors.Is(err, ledger.ErrLeaseLost), errors.Is(err, ledger.ErrRouteChanged):
			return err
		case len(units) == 1:
			sets, failures = sets[1:], append(failures, fmt.Errorf("%s: %w", part.name(j, units...), err))
		default:
			sets = append([][]int{units[:len(units)/2], units[len(units)/2:]}, sets[1:]...)
		}
	}
	return errors.Join(failures...)
}

// joinAll joins the partitions that are not done, and stores their findings.
func (p *Pass) joinAll(ctx context.Context, partitions []int, join string, did *Did) error {
	saved, err := p.checkpoints(ctx)
	if err != nil {
		return err
	}
	files := p.files.ID()
	for _, partition := range partitions {
		if saved[partitionUnit(partition)].stands(files, join) {
			continue
		}
		select {
		case <-p.Stop:
			return bulk.ErrStopped
		default:
		}
		found := &findingsFile{storage: p.Spill, folder: p.folder + "/findings/" + rand.Text()}
		p.Report = found.adder(ctx)
		c := checkpoint{Cursor: bulk.Cursor{Done: true}}
		if c.Tally, err = p.Join(ctx, partition); err != nil {
			return err
		}
		if c.Joined, err = found.close(ctx); err != nil {
			return err
		}
		c.Joined.Files, c.Joined.Join = files, join
		if err := p.journal.Save(ctx, partitionUnit(partition), 0, c); err != nil {
			return err
		}
		did.Progress = true
	}
	return nil
}
