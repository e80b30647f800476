package job

import (
	"context"
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

// Tally is what some work came across, in this run and earlier ones.
type Tally struct {
	// Changed counts the items that were not as they should be, and Rejects those that nothing
	// could be done for.
	Changed int64 `json:"changed,omitempty"`
	Rejects int64 `json:"rejects,omitempty"`
}

func (t *Tally) add(u Tally) { t.Changed, t.Rejects = t.Changed+u.Changed, t.Rejects+u.Rejects }

// checkpoint is a job's progress, stored in the ledger under the name of a unit of work:
//
//   - a table's name holds the number of Segments that the table is scanned in;
//   - a [segmentUnit] holds a scan's Cursor and Tally;
//   - a [partitionUnit] holds a comparison's Tally, and Joined if a worker did the join;
//   - [begunUnit] says whether a comparison has Begun and not ended.
type checkpoint struct {
	Segments int         `json:"segments,omitempty"`
	Cursor   bulk.Cursor `json:"cursor,omitzero"`
	Tally
	Joined joined `json:"joined,omitzero"`
	Begun  bool   `json:"begun,omitempty"`
}

const begunUnit = "#begun"

func segmentUnit(t *design.Table, segment int) string { return fmt.Sprintf("%s#%d", t.Name, segment) }

func partitionUnit(partition int) string { return fmt.Sprintf("#%d", partition) }

// checkpoints returns the job's checkpoints by unit.
func (j *Job) checkpoints(ctx context.Context) (map[string]checkpoint, error) {
	if j.journal == nil {
		return nil, nil
	}
	return j.journal.Load(ctx)
}

// save stores the checkpoint of a unit, unless the job only reads.
func (j *Job) save(ctx context.Context, unit string, c checkpoint) error {
	if j.journal == nil {
		return nil
	}
	return j.journal.Save(ctx, unit, 0, c)
}

// segments returns the number of segments that a table is scanned in. The first call chooses and
// stores it, so the runner must call it before any worker does.
func (j *Job) segments(ctx context.Context, t *design.Table) (int, error) {
	saved, err := j.checkpoints(ctx)
	if n := saved[t.Name].Segments; err != nil || n > 0 {
		return n, err
	}
	n, err := bulk.Segments(pace.Until(ctx, j.Stop), j.Pacer, j.Physical(t), j.options...)
	if err != nil {
		return 0, err
	}
	return n, j.save(ctx, t.Name, checkpoint{Segments: n})
}
