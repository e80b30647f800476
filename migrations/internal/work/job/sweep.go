package job

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Sweep is a scan that writes as it goes, with a checkpoint in the ledger for
// each page. It counts bad items, and leaves it to a pass to name them.
type Sweep struct {
	*Job
	page  func(context.Context, *design.Table, *bulk.Page) (Tally, error)
	twins twins
}

// Sweep returns the job's bulk copy, backfill or cleanup.
func (j *Job) Sweep() *Sweep {
	s := &Sweep{Job: j}
	switch j.open.Phase {
	case ledger.Copy:
		s.page = s.copy
	case ledger.Backfill:
		s.page = s.backfill
	default:
		s.page = s.clean
	}
	return s
}

// Run sweeps every table to its end.
func (s *Sweep) Run(ctx context.Context) (Tally, error) {
	if s.Crew != nil {
		return s.spread(ctx)
	}
	var total Tally
	for table := range s.tables() {
		tally, err := s.RunSegments(ctx, table, nil)
		if err != nil {
			return total, err
		}
		total.add(tally)
	}
	return total, nil
}

// RunSegments sweeps some segments, or all if only is nil, of the table at this
// index of [Job.Tables]. The tally includes what the ledger held for the others.
func (s *Sweep) RunSegments(ctx context.Context, table int, only []int) (Tally, error) {
	segments, err := s.Segments(ctx, table)
	if err != nil {
		return Tally{}, err
	}
	saved, err := s.checkpoints(ctx)
	if err != nil {
		return Tally{}, err
	}
	t := s.tables()[table]
	scan, tallies := s.scan(t, segments, only), make([]Tally, segments)
	scan.Cursors, scan.Borrows, scan.Progress = map[int]bulk.Cursor{}, true, &s.Counts.Read
	for i := range segments {
		if c := saved[segmentUnit(t, i)]; c.Segments == segments {
			scan.Cursors[i], tallies[i] = c.Cursor, c.Tally
			s.Counts.Resumed.Add(c.Cursor.Items)
		}
	}
	scan.Page = func(ctx context.Context, page *bulk.Page) error {
		tally, err := s.page(ctx, t, page)
		tallies[page.Segment].add(tally)
		return err
	}
	scan.Checkpoint = func(ctx context.Context, segment int, c bulk.Cursor) error {
		return s.journal.Save(ctx, segmentUnit(t, segment), c.Pages, checkpoint{Segments: segments, Cursor: c, Tally: tallies[segment]})
	}
	if s.open.Phase == ledger.Copy {
		// The pass will miss the item, try it alone, and name it.
		scan.Rejected = func(bulk.Table, design.Item, error) error { return nil }
	}
	err = bulk.Run(ctx, scan)
	var total Tally
	for _, tally := range tallies {
		total.add(tally)
	}
	return total, stopped(err)
}

func segmentUnit(t *design.Table, segment int) string { return fmt.Sprintf("%s#%d", t.Name, segment) }

// SawTwins reports whether this process seems to have put two items at one key.
func (s *Sweep) SawTwins() bool { return s.twins.any() }

// copy puts the new items without conditions. It only saves time: whatever it
// leaves stale or missing, the pass repairs.
func (s *Sweep) copy(_ context.Context, t *design.Table, page *bulk.Page) (Tally, error) {
	var tally Tally
	exposed, keys := map[*codec.Form]bool{}, s.twins.batch(2*len(page.Items))
	var wants []codec.Placed
	for _, item := range page.Items {
		form, err := s.Scope.Codec.Identify(t.Name, item)
		if err == nil {
			wants, err = s.Scope.Wants(form, item, wants...)
		}
		if err != nil {
			tally.Rejects++
			continue
		}
		for _, want := range wants {
			keys.add(want)
			if _, known := exposed[want.Form]; !known {
				exposed[want.Form] = s.Scope.Exposed(want.Form)
			}
			if !exposed[want.Form] {
				page.Put(bulk.Table{Name: s.Physical(want.Form.Table), Design: want.Form.Table}, want.Item)
				tally.Changed++
			}
		}
	}
	keys.commit()
	s.Counts.Written.Add(tally.Changed)
	return tally, nil
}

// backfill updates each item straight from the scan.
func (s *Sweep) backfill(ctx context.Context, t *design.Table, page *bulk.Page) (Tally, error) {
	var changed, rejects atomic.Int64
	err := page.Each(ctx, page.Items, func(ctx context.Context, item design.Item) error {
		var update *scope.Update
		form, err := s.Scope.Codec.Identify(t.Name, item)
		if err == nil {
			update, err = s.Scope.Rewrite(form, item)
		}
		// Where two names disagree, a mirror leaves it to the stream to show which is newer.
		if update != nil && (s.open.Kind != ledger.MirrorKind || s.disputed(form, item) == nil) {
			changed.Add(1)
			err = s.update(ctx, t, item, update)
		}
		if badItem(err) != nil {
			rejects.Add(1)
			err = nil
		}
		return err
	})
	return Tally{changed.Load(), rejects.Load()}, err
}

// clean removes items and attributes. It leaves alone what it cannot identify.
func (s *Sweep) clean(ctx context.Context, t *design.Table, page *bulk.Page) (Tally, error) {
	var tally Tally
	var singly []design.Item
	for _, item := range page.Items {
		switch form, err := s.cleanup.Codec.Identify(t.Name, item); {
		case err != nil:
			tally.Rejects++
		case s.cleanup.Drops(form) && !form.Shared:
			page.Delete(bulk.Table{Name: s.Physical(t), Design: t}, item)
			s.Counts.Written.Add(1)
			tally.Changed++
		case s.cleanup.Drops(form) || s.cleanup.Strips(form, item) != nil:
			singly = append(singly, item)
			tally.Changed++
		}
	}
	return tally, page.Each(ctx, singly, func(ctx context.Context, item design.Item) error {
		form, err := s.cleanup.Codec.Identify(t.Name, item)
		if err != nil {
			return err
		}
		if s.cleanup.Drops(form) {
			return s.drop(ctx, form, item)
		}
		return s.strip(ctx, form, item, s.cleanup.Strips(form, item))
	})
}
