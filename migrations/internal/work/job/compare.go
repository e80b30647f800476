package job

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
)

const (
	partitionsAtOnce = 2
	suspectsAtOnce   = 8 // in each partition
)

// Comparison is a comparison of two sides. It scans both into working files, joins them by key, and
// reads again each key at which they seem to differ.
type Comparison struct {
	*Job
	// Records counts the records that this process has scanned.
	Records atomic.Int64

	files  *spill.Comparison
	spares sync.Pool // of *[]codec.Placed, for Scope.Wants
}

// Compare runs or resumes the job's comparison. If a job from [Load] ends early, it keeps the
// working files for the next run.
func (j *Job) Compare(ctx context.Context) (*Comparison, Tally, error) {
	resume, err := j.begin(ctx)
	if err != nil {
		return nil, Tally{}, err
	}
	p := &Comparison{Job: j}
	tally, err := p.run(ctx, resume)
	if resume && errors.Is(err, spill.ErrDamaged) {
		p = &Comparison{Job: j}
		tally, err = p.run(ctx, false)
	}
	if err == nil || j.journal == nil {
		err = errors.Join(err, j.Spill.Remove(ctx, j.folder))
	}
	if err != nil {
		return p, tally, err
	}
	j.Counts.Restarted.Store(false)
	return p, tally, j.save(ctx, begunUnit, checkpoint{})
}

// begin reports whether there are working files to resume from. If not, it notes in the ledger
// that a comparison has begun. The same note is kept beside the working files, so one that is only
// in the ledger shows that an earlier run's files were lost, as they are on a new CI machine.
func (j *Job) begin(ctx context.Context) (resume bool, err error) {
	if j.journal == nil {
		return false, nil
	}
	if kept, err := j.Spill.List(ctx, j.folder+"/"+j.name); err != nil || len(kept) > 0 {
		return true, err
	}
	inLedger, err := j.journal.Get(ctx, begunUnit)
	if err != nil {
		return false, err
	}
	notes, err := j.Spill.List(ctx, j.folder)
	if err != nil {
		return false, err
	}
	j.Counts.Restarted.Store(inLedger != nil && inLedger.Begun && !slices.Contains(notes, j.name+".begun"))
	return false, j.save(ctx, begunUnit, checkpoint{Begun: true})
}

// clear removes the working files of all the stage's comparisons, and notes that this one has begun.
func (j *Job) clear(ctx context.Context) error {
	if err := j.Spill.Remove(ctx, j.folder); err != nil || j.journal == nil {
		return err
	}
	return j.Spill.Put(ctx, j.folder+"/"+j.name+".begun", []byte{0})
}

// openFiles reads what the working files hold so far.
func (p *Comparison) openFiles(ctx context.Context) (err error) {
	p.files, err = spill.Open(ctx, p.Spill, p.folder+"/"+p.name, p.Scope.Codec.Design.Tables)
	return err
}

func (p *Comparison) run(ctx context.Context, resume bool) (Tally, error) {
	if !resume {
		if err := p.clear(ctx); err != nil {
			return Tally{}, err
		}
	}
	if err := p.openFiles(ctx); err != nil {
		return Tally{}, err
	}
	for i, t := range p.tables() {
		var err error
		if p.Crew != nil {
			err = p.scanByCrew(ctx, i)
		} else {
			err = p.scan(ctx, t, nil)
		}
		if err != nil {
			return Tally{}, err
		}
	}
	if err := p.checkDeletes(ctx); err != nil {
		return Tally{}, err
	}
	if p.Crew != nil {
		return p.joinByCrew(ctx)
	}
	return p.joinAll(ctx, resume)
}

// scan reads some segments of a table into the working files, or all of them if only is nil.
func (p *Comparison) scan(ctx context.Context, t *design.Table, only []int) error {
	scanned, complete := p.files.Scanned(t.Name)
	if p.Counts.Resumed.Add(scanned); complete {
		return nil
	}
	segments, err := p.segments(ctx, t)
	if err != nil {
		return err
	}
	return p.files.Scan(ctx, t.Name, p.bulkJob(t, segments, only), func(item design.Item, b *spill.Batch) error {
		p.Counts.Read.Add(1)
		p.record(t, item, b)
		return nil
	})
}

// record notes in the working files that an item was found, and which items it calls for.
func (p *Comparison) record(t *design.Table, item design.Item, b *spill.Batch) {
	spare, ok := p.spares.Get().(*[]codec.Placed)
	if !ok {
		spare = new([]codec.Placed)
	}
	defer p.spares.Put(spare)
	m := p.mode()
	x, err := p.examine(m, t, item, *spare...)
	if x.wants != nil {
		*spare = x.wants
	}
	if err != nil || x.update != nil {
		b.Flag(t, item)
	}
	if x.form == nil {
		return
	}
	if p.Saw != nil {
		p.Saw(x.form, item)
	}
	if x.form == x.form.Entity.Source {
		p.Records.Add(1)
	}
	if !m.precheck && p.Scope.Joined(x.form) {
		b.Found(t, item)
	}
	x.noteParts(item, b)
	for _, want := range x.wants {
		b.Want(want.Form.Table, want.Item, t, item)
	}
}

// joinAll joins every partition in this process. It checkpoints only those in which it repaired
// something, because joining the others again would count the same.
func (p *Comparison) joinAll(ctx context.Context, resume bool) (total Tally, err error) {
	var saved map[string]checkpoint
	if resume {
		if saved, err = p.checkpoints(ctx); err != nil {
			return total, err
		}
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partitionsAtOnce)
	for partition := range spill.Partitions {
		group.Go(func() (err error) {
			// Findings are not stored, so a partition that had any is joined again.
			c := saved[partitionUnit(partition)]
			if !c.Cursor.Done || c.Rejects > 0 {
				if c.Tally, err = p.join(ctx, partition); err == nil && c.Changed > 0 {
					err = p.save(ctx, partitionUnit(partition), checkpoint{Cursor: bulk.Cursor{Done: true}, Tally: c.Tally})
				}
			}
			mu.Lock()
			defer mu.Unlock()
			total.add(c.Tally)
			return err
		})
	}
	err = group.Wait()
	return total, err
}

// join follows up the suspects of one of the [spill.Partitions]. Every table must be scanned.
func (p *Comparison) join(ctx context.Context, partition int) (total Tally, failed error) {
	followUp := p.Divert
	if followUp == nil {
		followUp = p.recheck
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(pace.Until(ctx, p.Stop))
	group.SetLimit(suspectsAtOnce)
	for suspect, err := range p.files.Suspects(ctx, partition, names(p.tables())...) {
		if bulk.Closed(p.Stop) {
			err = bulk.ErrStopped
		}
		if failed = err; failed != nil || ctx.Err() != nil {
			break
		}
		// A precheck wants no item found, so only a collision or a flagged item is suspect.
		if p.Divert == nil && p.mode().precheck && !suspect.Flagged && len(suspect.Sources) < 2 {
			continue
		}
		group.Go(func() error {
			tally, err := followUp(ctx, suspect)
			mu.Lock()
			defer mu.Unlock()
			total.add(tally)
			return err
		})
	}
	failed = cmp.Or(failed, context.Cause(ctx))
	failed = cmp.Or(group.Wait(), failed)
	return total, failed
}
