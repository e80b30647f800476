package job

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
)

// maxFailures ends the search for the units that fail, because all of them might.
const maxFailures = 3

// Did is the result of one call of [Job.Do].
type Did struct {
	// Progress says that the next call will have less to do.
	Progress bool
	// Collided says that a copy seems to have put two items at one key.
	Collided bool
}

// Do runs or resumes a part of the job, in a worker. If a unit fails, the error names it, and the
// other units are still done.
func (j *Job) Do(ctx context.Context, part Part) (did Did, err error) {
	var t *design.Table
	var table string
	if tables := j.tables(); (part.Kind == writePart || part.Kind == readPart) && 0 <= part.Table && part.Table < len(tables) {
		t, table = tables[part.Table], j.Physical(tables[part.Table])
	} else if part.Kind != joinPart {
		return did, fmt.Errorf("the job has no %q of table %d", part.Kind, part.Table)
	}
	s, p := j.Scan(), &Comparison{Job: j}
	if part.Kind != writePart {
		if err := p.openFiles(ctx); err != nil {
			return did, err
		}
	}
	err = part.Isolate(ctx, table, func(units []int) (err error) {
		switch part.Kind {
		case writePart:
			_, err = s.scan(ctx, t, units)
		case readPart:
			err = p.scan(ctx, t, units)
		case joinPart:
			err = p.joinPartitions(ctx, units, part.Join, &did)
		}
		return err
	})
	return Did{did.Progress || j.Counts.Read.Load() > 0, s.SawCollision()}, err
}

// Isolate runs all the part's units together. If that fails, it runs each half, and so on, until it
// has found the units at fault. table is the physical name of the part's table, for their errors.
func (p Part) Isolate(ctx context.Context, table string, run func(units []int) error) error {
	var failures []error
	for sets := [][]int{p.Units}; len(sets) > 0 && len(failures) < maxFailures; {
		units := sets[0]
		switch err := run(units); {
		case err == nil:
			sets = sets[1:]
		case ctx.Err() != nil, errors.Is(err, bulk.ErrStopped), errors.Is(err, spill.ErrDamaged),
			errors.Is(err, ledger.ErrLeaseLost), errors.Is(err, ledger.ErrRouteChanged):
			return err
		case len(units) == 1:
			sets, failures = sets[1:], append(failures, fmt.Errorf("%s: %w", p.name(table, units...), err))
		default:
			sets = append([][]int{units[:len(units)/2], units[len(units)/2:]}, sets[1:]...)
		}
	}
	return errors.Join(failures...)
}

// joinPartitions joins the partitions that are not done, and stores their findings for the runner.
func (p *Comparison) joinPartitions(ctx context.Context, partitions []int, join string, did *Did) error {
	saved, err := p.checkpoints(ctx)
	if err != nil {
		return err
	}
	files := p.files.ID()
	for _, partition := range partitions {
		if saved[partitionUnit(partition)].isJoined(files, join) {
			continue
		}
		if bulk.Closed(p.Stop) {
			return bulk.ErrStopped
		}
		found := &findingsFile{storage: p.Spill, folder: p.folder + "/findings/" + rand.Text()}
		p.Report = found.adder(ctx)
		c := checkpoint{Cursor: bulk.Cursor{Done: true}}
		if c.Tally, err = p.join(ctx, partition); err != nil {
			return err
		}
		if c.Joined, err = found.close(ctx); err != nil {
			return err
		}
		c.Joined.Files, c.Joined.Join = files, join
		if err := p.save(ctx, partitionUnit(partition), c); err != nil {
			return err
		}
		did.Progress = true
	}
	return nil
}
