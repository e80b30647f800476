package datastep

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// List stores the key of each record that the step is to visit. It changes no record.
//
// The list is its own checkpoint. Each chunk says where the scan goes on, and is written only
// if its number is free, so no key is listed twice even if two processes scan one segment.
func (r *Run) List(ctx context.Context) error {
	h, err := r.provideHeader(ctx)
	if err != nil {
		return err
	}
	err = r.finish(ctx, h, job.Part{Kind: listPart}, func() ([]int, error) {
		last, err := r.lastChunks(ctx, h.segments())
		return slices.DeleteFunc(h.segments(), func(segment int) bool { return last[segment] != nil && last[segment].Last }), err
	})
	for again := err == nil && follows(h.Kind); again; again = errors.Is(err, errExists) {
		err = r.listMoved(ctx, h)
	}
	return err
}

func (r *Run) provideHeader(ctx context.Context) (*header, error) {
	if h, err := r.header(ctx); h != nil || err != nil {
		return h, err
	}
	h := &header{Step: r.open.Step, Kind: r.Change.Kind, ID: r.Change.ID, Segments: 1}
	if h.Kind != design.Seed {
		var err error
		h.Table = r.open.Tables[r.codec.Entity(r.Change.Entity).Layout.Table]
		if h.Segments, err = bulk.Segments(pace.Until(ctx, r.Stop), r.Pacer, h.Table); err != nil {
			return nil, err
		}
	}
	if err := create(ctx, r.shelf, r.headerKey(), h); !errors.Is(err, errExists) {
		return h, err
	}
	return r.provideHeader(ctx)
}

func (r *Run) lastChunks(ctx context.Context, segments []int) (map[int]*chunk, error) {
	var mu sync.Mutex
	last := map[int]*chunk{}
	err := each(ctx, segments, func(ctx context.Context, segment int) error {
		c, err := r.lastChunk(ctx, segment)
		mu.Lock()
		defer mu.Unlock()
		last[segment] = c
		return err
	})
	return last, err
}

// list lists some segments to their ends. If a chunk turns out to exist, a reply was lost or
// another process wrote it, so the listing goes on from what the ledger holds.
func (r *Run) list(ctx context.Context, h *header, segments []int) error {
	for {
		var err error
		if h.Kind == design.Seed {
			err = r.listSeeds(ctx)
		} else {
			err = r.scan(ctx, h, segments)
		}
		if !errors.Is(err, errExists) {
			return err
		}
	}
}

// lister fills the chunks of one segment.
type lister struct {
	shelf
	next chunk
}

// listerAfter returns the lister of a segment whose list ends at a chunk, which may be nil.
func (s shelf) listerAfter(segment int, last *chunk) *lister {
	l := &lister{s, chunk{Segment: segment}}
	if last != nil {
		l.next.Number = last.Number + 1
	}
	return l
}

// add lists a record. First it stores the chunk so far, if the record does not belong in it.
func (l *lister) add(ctx context.Context, entity string, e entry, size int) error {
	if c := &l.next; len(c.Entries) == chunkRecords || len(c.Entries) > 0 && (c.Bytes+size > chunkBytes || c.Entity != entity) {
		if err := l.flush(ctx); err != nil {
			return err
		}
	}
	l.next.Entity, l.next.Entries, l.next.Bytes = entity, append(l.next.Entries, e), l.next.Bytes+size
	return nil
}

func (l *lister) flush(ctx context.Context) error {
	c := l.next
	l.next = chunk{Segment: c.Segment, Number: c.Number + 1}
	return create(ctx, l.shelf, l.chunkKey(&c), &c)
}

// scan lists some segments, each from its last chunk on.
func (r *Run) scan(ctx context.Context, h *header, segments []int) error {
	keptKeys, err := r.keptKeys(ctx, h)
	if err != nil {
		return err
	}
	last, err := r.lastChunks(ctx, segments)
	if err != nil {
		return err
	}
	e := r.codec.Entity(r.Change.Entity)
	scan := bulk.Job{
		Pacer: r.Pacer, Table: h.Table, Segments: h.Segments, Cursors: map[int]bulk.Cursor{},
		Stop: r.Stop, Borrows: true, Progress: &r.Counts.Read,
	}
	listers := map[int]*lister{}
	for segment, c := range last {
		scan.Only, listers[segment] = append(scan.Only, segment), r.listerAfter(segment, c)
		if c != nil {
			scan.Cursors[segment] = bulk.Cursor{Key: c.Next, Done: c.Last}
		}
	}
	scan.Page = func(ctx context.Context, page *bulk.Page) error {
		l := listers[page.Segment]
		for _, item := range page.Items {
			record, readable := recordOf(r.codec, e.Forms[0], item)
			if !readable {
				l.next.Unreadable++
			}
			if record != nil && r.covers(ctx, e, record) {
				listed := entry{Key: r.entities[e.ID].Key(record)}
				if len(keptKeys) > 0 && keptKeys[engine.Place(e, record)] {
					listed.State = spared
				}
				if err := l.add(ctx, e.ID, listed, ddb.ItemSize(item)); err != nil {
					return err
				}
			}
			l.next.Next = e.Forms[0].Table.Key(item)
		}
		return nil
	}
	scan.Checkpoint = func(ctx context.Context, segment int, cursor bulk.Cursor) error {
		l := listers[segment]
		l.next.Next, l.next.Last = cursor.Key, cursor.Done
		return l.flush(ctx)
	}
	return bulk.Run(ctx, scan)
}

// recordOf returns the record of an item, or nil if it is of another form. It reports false for
// an item that no store could get: it is of no entity, or its fields do not make its key.
func recordOf(c *codec.Codec, form *codec.Form, item design.Item) (record design.Item, readable bool) {
	if found, err := c.Identify(form.Table.Name, item); found != form {
		return nil, err == nil
	}
	record, err := form.View(item)
	if err != nil {
		return nil, false
	}
	if key, err := form.Key(record); err != nil || !(codec.Placed{Form: form, Item: item}).SameKey(codec.Placed{Form: form, Item: key}) {
		return nil, false
	}
	return record, true
}

// covers reports whether a record belongs in the list. A purge lists only those that its function
// picks or fails on. A rewrite lists all, so as not to call its function twice for each.
func (r *Run) covers(ctx context.Context, e *codec.EntityCodec, record design.Item) bool {
	if e.Expired(record, time.Now()) {
		return false
	}
	if r.Change.Kind != design.Purge {
		return r.Change.Kind != marking || r.lacksMark(record)
	}
	record, _, err := r.Transforms.Fill(e.Entity, record)
	if err == nil {
		record, err = r.Transforms.Revise(ctx, r.Change, e.Entity, record)
	}
	return err != nil || record == nil
}

// keptKeys returns the places whose records an aborted run of the same rewrite
// changed, and could not put back.
func (r *Run) keptKeys(ctx context.Context, h *header) (map[string]bool, error) {
	places := map[string]bool{}
	for item, err := range r.query(ctx, keptPartition(h.ID), "", nil) {
		var keys []wire.Item
		if err == nil {
			keys, err = unpack[[]wire.Item](item)
		}
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			places[engine.Place(r.codec.Entity(r.Change.Entity), key)] = true
		}
	}
	return places, nil
}
