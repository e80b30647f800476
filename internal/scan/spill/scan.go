package spill

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
)

// Scan runs or resumes the scan with this name. It calls record for each item, concurrently, and
// record must not keep the item's map. However the scan ends, the finished pages are stored.
//
// Scan sets the job's Cursors, Page and Checkpoint. If the job has a Checkpoint already, that is
// called too, after each page. If Segments is zero, Scan chooses it, so workers that share a scan
// must all be given the number.
func (p *Comparison) Scan(ctx context.Context, name string, job bulk.Job, record func(item design.Item, b *Batch) error) error {
	if err := p.resume(ctx, name, &job); err != nil {
		return err
	}
	job.Borrows = true
	batches := sync.Pool{New: func() any { return &Batch{tables: p.tables} }}
	pending := make([]*Batch, job.Segments) // A segment has one page under way at most.
	job.Page = func(_ context.Context, page *bulk.Page) error {
		b := pending[page.Segment]
		if b == nil {
			b = batches.Get().(*Batch)
			b.data, pending[page.Segment] = b.data[:0], b
		}
		for _, item := range page.Items {
			if err := record(item, b); err != nil {
				return err
			}
		}
		return b.err
	}
	report := job.Checkpoint
	job.Checkpoint = func(ctx context.Context, segment int, cursor bulk.Cursor) error {
		var entries []byte
		if b := pending[segment]; b != nil {
			entries, pending[segment] = b.data, nil
			defer batches.Put(b)
		}
		err := p.commit(ctx, entries, mark{name, job.Segments, segment, cursor.Pages - 1, cursor})
		if err != nil || report == nil {
			return err
		}
		return report(ctx, segment, cursor)
	}
	err := bulk.Run(ctx, job)
	p.mu.Lock()
	defer p.mu.Unlock()
	if failed := p.flush(ctx); failed != nil && !errors.Is(err, failed) {
		return errors.Join(err, failed)
	}
	return err
}

// resume gives the job its segments and cursors.
func (p *Comparison) resume(ctx context.Context, name string, job *bulk.Job) (err error) {
	p.mu.Lock()
	s := p.scans[name]
	p.mu.Unlock()
	if job.Segments == 0 && s != nil {
		job.Segments = s.segments
	} else if job.Segments == 0 {
		if job.Segments, err = bulk.Segments(ctx, job.Pacer, job.Table, job.Options...); err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if s = p.progress(name, job.Segments); s.segments != job.Segments {
		return fmt.Errorf("the scan %q began with %d segments, and cannot go on with %d", name, s.segments, job.Segments)
	}
	job.Cursors = maps.Clone(s.cursors)
	return nil
}

// commit adds a page's entries and its cursor to the buffer together, and stores the buffer when it
// is full or old.
func (p *Comparison) commit(ctx context.Context, entries []byte, m mark) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return p.err
	}
	p.buffer.add(entries)
	p.advance(m)
	key := markKey{m.Scan, m.Segment}
	if earlier, ok := p.marks[key]; ok {
		m.From = earlier.From
	}
	p.marks[key] = m
	if p.buffer.size < p.objectBytes && time.Since(p.flushed) < flushEvery {
		return nil
	}
	return p.flush(ctx)
}

// flush stores the buffer. The caller holds the lock.
func (p *Comparison) flush(ctx context.Context) error {
	if p.err != nil || len(p.marks) == 0 {
		return p.err
	}
	var o *object
	h := header{Tables: p.tableNames(), Marks: slices.Collect(maps.Values(p.marks))}
	if o, p.err = p.buffer.flush(ctx, p.storage, p.folder, h); p.err == nil {
		p.objects, p.flushed = append(p.objects, o), time.Now()
		clear(p.marks)
	}
	return p.err
}
