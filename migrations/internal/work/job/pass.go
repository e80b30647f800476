package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

const (
	hintsAtOnce      = 8 // in each partition
	partitionsAtOnce = 2
)

// Pass scans both sides, joins them, and looks again at each mismatch.
type Pass struct {
	*Job
	// Records counts the records that this process has scanned.
	Records atomic.Int64

	files  *spill.Pass
	spares sync.Pool // of *[]codec.Placed, for Scope.Wants
	// inspect looks only at sources, for what the step could not take. repair
	// mends differences, where otherwise they are findings. fill gives records
	// the values that stores may leave out.
	inspect, repair, fill bool
}

// Pass opens the job's pass, with whatever its working files already hold.
func (j *Job) Pass(ctx context.Context) (*Pass, error) {
	phase := j.open.Phase
	p := &Pass{Job: j, inspect: phase == ledger.Check, repair: phase == ledger.Verify && !j.open.Repaired}
	p.fill = p.repair || phase == ledger.Audit || phase == ledger.Follow
	var err error
	p.files, err = j.openFiles(ctx)
	return p, err
}

func (j *Job) openFiles(ctx context.Context) (*spill.Pass, error) {
	return spill.Open(ctx, j.Spill, j.folder+"/"+j.name, j.Scope.Codec.Design.Tables)
}

// begunUnit is the checkpoint which says that a pass has begun and not ended.
const begunUnit = "#begun"

// Compare runs or resumes the job's whole pass. Its working files are kept only
// if it stops early.
func (j *Job) Compare(ctx context.Context) (*Pass, Tally, error) {
	if j.journal == nil {
		return j.compare(ctx, false)
	}
	kept, err := j.Spill.List(ctx, j.folder+"/"+j.name)
	if err != nil {
		return nil, Tally{}, err
	}
	if len(kept) == 0 {
		if err := j.begin(ctx); err != nil {
			return nil, Tally{}, err
		}
	}
	p, tally, err := j.compare(ctx, len(kept) > 0)
	if err == nil {
		j.Counts.Restarted.Store(false)
		err = j.journal.Save(ctx, begunUnit, 0, checkpoint{})
	}
	return p, tally, err
}

// begin notes that a pass starts from nothing, in the ledger and beside its working files.
// A note in the ledger alone shows that an earlier run's files are lost.
func (j *Job) begin(ctx context.Context) error {
	inLedger, err := j.journal.Get(ctx, begunUnit)
	if err != nil {
		return err
	}
	notes, err := j.Spill.List(ctx, j.folder)
	if err != nil {
		return err
	}
	j.Counts.Restarted.Store(inLedger != nil && inLedger.Begun && !slices.Contains(notes, j.name+".begun"))
	return j.journal.Save(ctx, begunUnit, 0, checkpoint{Begun: true})
}

// clear removes the files of every pass of the stage, and leaves the note of this one.
func (j *Job) clear(ctx context.Context) error {
	if err := j.Spill.Remove(ctx, j.folder); err != nil || j.journal == nil {
		return err
	}
	return j.Spill.Put(ctx, j.folder+"/"+j.name+".begun", []byte{0})
}

func (j *Job) compare(ctx context.Context, resume bool) (*Pass, Tally, error) {
	for ; ; resume = false {
		if !resume {
			if err := j.clear(ctx); err != nil {
				return nil, Tally{}, err
			}
		}
		var tally Tally
		p, err := j.Pass(ctx)
		if err == nil {
			tally, err = p.run(ctx, resume)
		}
		if err == nil || j.journal == nil {
			return p, tally, errors.Join(err, j.Spill.Remove(ctx, j.folder))
		}
		if !resume || !errors.Is(err, spill.ErrDamaged) {
			return p, tally, err
		}
	}
}

func (p *Pass) run(ctx context.Context, resume bool) (Tally, error) {
	if p.Crew != nil {
		return p.spread(ctx)
	}
	for table := range p.tables() {
		if err := p.Scan(ctx, table, nil); err != nil {
			return Tally{}, err
		}
	}
	if err := p.checkDeletes(ctx); err != nil {
		return Tally{}, err
	}
	var joined map[string]checkpoint
	if resume {
		var err error
		if joined, err = p.checkpoints(ctx); err != nil {
			return Tally{}, err
		}
	}
	var mu sync.Mutex
	var total Tally
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partitionsAtOnce)
	for partition := range spill.Partitions {
		group.Go(func() (err error) {
			// Findings are not stored, so a partition that had any is joined again.
			c := joined[partitionUnit(partition)]
			if !c.Cursor.Done || c.Rejects > 0 {
				if c.Tally, err = p.Join(ctx, partition); err == nil && c.Changed > 0 {
					err = p.Joined(ctx, partition, c.Tally)
				}
			}
			mu.Lock()
			defer mu.Unlock()
			total.add(c.Tally)
			return err
		})
	}
	err := group.Wait()
	return total, err
}

func partitionUnit(partition int) string { return fmt.Sprintf("#%d", partition) }

// Joined records in the ledger that a partition is done.
func (p *Pass) Joined(ctx context.Context, partition int, tally Tally) error {
	if p.journal == nil {
		return nil
	}
	return p.journal.Save(ctx, partitionUnit(partition), 0, checkpoint{Cursor: bulk.Cursor{Done: true}, Tally: tally})
}

// Scan reads into the working files some segments, or all if only is nil, of the
// table at this index of [Job.Tables].
func (p *Pass) Scan(ctx context.Context, table int, only []int) error {
	t := p.tables()[table]
	scanned, complete := p.files.Scanned(t.Name)
	if p.Counts.Resumed.Add(scanned); complete {
		return nil
	}
	segments, err := p.Segments(ctx, table)
	if err != nil {
		return err
	}
	return stopped(p.files.Scan(ctx, t.Name, p.scan(t, segments, only), func(item design.Item, b *spill.Batch) error {
		p.Counts.Read.Add(1)
		p.record(t, item, b)
		return nil
	}))
}

func (p *Pass) record(t *design.Table, item design.Item, b *spill.Batch) {
	spare, ok := p.spares.Get().(*[]codec.Placed)
	if !ok {
		spare = new([]codec.Placed)
	}
	defer p.spares.Put(spare)
	x, err := p.examine(t, item, *spare...)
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
	if !p.inspect && p.Scope.Joined(x.form) {
		b.Found(t, item)
	}
	for _, want := range x.wants {
		b.Want(want.Form.Table, want.Item, t, item)
	}
}

// examined is what one item calls for.
type examined struct {
	form   *codec.Form
	update *scope.Update
	wants  []codec.Placed
}

// examine returns as much as it worked out before any error.
func (p *Pass) examine(t *design.Table, item design.Item, spare ...design.Placed) (x examined, err error) {
	if x.form, err = p.Scope.Codec.Identify(t.Name, item); err != nil {
		return x, err
	}
	if p.inspect {
		if err := p.Scope.Admit(x.form, item); err != nil {
			return x, err
		}
	}
	if x.wants, err = p.Scope.Wants(x.form, item, spare...); err != nil {
		return x, err
	}
	x.update, err = p.Scope.Rewrite(x.form, item)
	if x.update != nil && (p.inspect || x.update.Lazy && !p.fill) {
		x.update = nil
	}
	if err == nil && x.update == nil && p.Check != nil {
		err = p.Check(x.form, item)
	}
	return x, err
}

// Join follows up the mismatches of one of the [spill.Partitions], once every
// table is scanned.
func (p *Pass) Join(ctx context.Context, partition int) (Tally, error) {
	h := &hints{Pass: p}
	group, ctx := errgroup.WithContext(pace.Until(ctx, p.Stop))
	group.SetLimit(hintsAtOnce)
	var failed error
	for m, err := range p.files.Mismatches(ctx, partition, names(p.tables())...) {
		select {
		case <-p.Stop:
			err = bulk.ErrStopped
		default:
		}
		if failed = err; failed != nil || ctx.Err() != nil {
			break
		}
		switch {
		case p.Divert != nil:
			group.Go(func() error {
				tally, err := p.Divert(ctx, m)
				h.rejects.Add(tally.Rejects)
				return err
			})
		case m.Flagged:
			group.Go(func() error { return h.item(ctx, m.Target) })
		case !p.inspect || len(m.Sources) > 1:
			group.Go(func() error { return h.slot(ctx, m.Target, m.Sources) })
		}
	}
	if failed == nil {
		failed = context.Cause(ctx)
	}
	if err := group.Wait(); err != nil {
		failed = err
	}
	return Tally{h.changed.Load(), h.rejects.Load()}, stopped(failed)
}
