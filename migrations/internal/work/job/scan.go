package job

import (
	"context"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Scan is a scan that writes as it goes, with a checkpoint in the ledger for each page. It only
// counts the items that it cannot handle. A comparison names them later.
type Scan struct {
	*Job
	// Resumed says that an earlier run had done some pages. Read it once Run has returned.
	Resumed bool

	page       func(context.Context, *design.Table, *bulk.Page) (Tally, error)
	collisions collisions
}

// Scan returns the job's bulk copy, backfill or cleanup.
func (j *Job) Scan() *Scan {
	s := &Scan{Job: j}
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

// Run scans every table to its end.
func (s *Scan) Run(ctx context.Context) (total Tally, err error) {
	for i, t := range s.tables() {
		var tally Tally
		if s.Crew != nil {
			tally, err = s.scanByCrew(ctx, i)
		} else {
			tally, err = s.scan(ctx, t, nil)
		}
		if total.add(tally); err != nil {
			break
		}
	}
	return total, err
}

// scan handles some segments of a table, or all of them if only is nil. The tally includes what
// the ledger held for the others.
func (s *Scan) scan(ctx context.Context, t *design.Table, only []int) (Tally, error) {
	segments, err := s.segments(ctx, t)
	if err != nil {
		return Tally{}, err
	}
	saved, err := s.checkpoints(ctx)
	if err != nil {
		return Tally{}, err
	}
	scan, tallies := s.bulkJob(t, segments, only), make([]Tally, segments)
	scan.Cursors, scan.Borrows, scan.Progress = map[int]bulk.Cursor{}, true, &s.Counts.Read
	for i := range segments {
		if c := saved[segmentUnit(t, i)]; c.Segments == segments {
			scan.Cursors[i], tallies[i] = c.Cursor, c.Tally
			s.resume(c.Cursor)
		}
	}
	scan.Page = func(ctx context.Context, page *bulk.Page) error {
		tally, err := s.page(ctx, t, page)
		if tallies[page.Segment].add(tally); tallies[page.Segment].Rejects > 0 {
			s.Counts.Rejected.Store(true)
		}
		return err
	}
	scan.Checkpoint = func(ctx context.Context, segment int, c bulk.Cursor) error {
		return s.journal.Save(ctx, segmentUnit(t, segment), c.Pages, checkpoint{Segments: segments, Cursor: c, Tally: tallies[segment]})
	}
	if s.open.Phase == ledger.Copy {
		// The comparison will find the item missing, write it by itself, and report the refusal.
		scan.Rejected = func(bulk.Table, design.Item, error) error { return nil }
	}
	err = bulk.Run(ctx, scan)
	var total Tally
	for _, tally := range tallies {
		total.add(tally)
	}
	return total, err
}

// resume notes what an earlier run did of a segment.
func (s *Scan) resume(c bulk.Cursor) {
	s.Counts.Resumed.Add(c.Items)
	s.Resumed = s.Resumed || c.Pages > 0
}

// SawCollision reports whether the copy seems to have put two items at one key.
func (s *Scan) SawCollision() bool { return s.collisions.any() }

// copy puts the new side's items, without conditions. It only saves time: the comparison repairs
// whatever it leaves stale or missing. It skips the keys at which it could overwrite an item that
// stores read.
func (s *Scan) copy(_ context.Context, t *design.Table, page *bulk.Page) (Tally, error) {
	var tally Tally
	exposed, hashes := map[*codec.Form]bool{}, make([]uint64, 0, 2*len(page.Items))
	var key []byte
	var wants []codec.Placed
	for _, item := range page.Items {
		form, err := s.Scope.Codec.Identify(t.Name, item)
		if err == nil {
			wants, err = s.Scope.Makes(form, item, wants...)
		}
		if err != nil {
			tally.Rejects++
			continue
		}
		for _, want := range wants {
			key = want.Form.Table.AppendKey(append(key[:0], want.Form.Table.Name...), want.Item)
			hashes = append(hashes, xxh3.Hash(key))
			if _, known := exposed[want.Form]; !known {
				exposed[want.Form] = s.Scope.Exposed(want.Form)
			}
			if !exposed[want.Form] {
				page.Put(bulk.Table{Name: s.Physical(want.Form.Table), Design: want.Form.Table}, want.Item)
				tally.Changed++
			}
		}
	}
	s.collisions.add(hashes)
	s.Counts.Written.Add(tally.Changed)
	return tally, nil
}

// backfill updates each item in place, on condition that it is still as the scan read it.
func (s *Scan) backfill(ctx context.Context, t *design.Table, page *bulk.Page) (Tally, error) {
	var changed, rejects atomic.Int64
	err := page.Each(ctx, page.Items, func(ctx context.Context, item design.Item) error {
		var update *scope.Update
		form, err := s.Scope.Codec.Identify(t.Name, item)
		if err == nil {
			update, err = s.Scope.Rewrite(form, item)
		}
		// If a renamed attribute's two names disagree, only the stream can tell a mirror which is
		// newer.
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

// clean removes the items and attributes that a contract step or an abort gives up. It deletes in
// batches, unless another entity could take the key meanwhile. It leaves alone any item that it
// cannot identify.
func (s *Scan) clean(ctx context.Context, t *design.Table, page *bulk.Page) (Tally, error) {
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
