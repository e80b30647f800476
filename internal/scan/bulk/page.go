package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/keyshift-dev/keyshift/design"
)

// Page is part of one page of a scan. It is valid until [Job.Page] returns, but
// its items may be kept, unless the job only borrows them.
type Page struct {
	Segment int
	Items   []design.Item

	run     *run
	writes  map[Table][]*write
	scratch []byte
	err     error // from the first write that could not be encoded
	each    bool  // Each had work to do

	// So many items wait for so many writes, of which some are left.
	waiting, queued int64
	left            atomic.Int64
	done            chan struct{}
}

// Put writes the item unconditionally, some time after the whole page is handled.
// Writes have no order, even to one key. It is not safe for concurrent use.
func (p *Page) Put(table Table, item design.Item) { p.add(table, item, false) }

// Delete is [Page.Put] for deleting the item with this key. A whole item serves
// as its key.
func (p *Page) Delete(table Table, key design.Item) { p.add(table, table.Design.Key(key), true) }

func (p *Page) add(table Table, item design.Item, remove bool) {
	w, scratch, err := newWrite(p.scratch, table.Design, item, remove)
	if p.scratch = scratch; err == nil {
		w.page, p.writes[table] = p, append(p.writes[table], w)
	} else if p.err == nil {
		p.err = p.run.reject(table, item, err)
	}
}

// Each calls do for the items concurrently, for work that takes a request an
// item, and returns the first error. Pages take turns, which spreads the
// requests over partitions. After an error the remaining items are skipped.
func (p *Page) Each(ctx context.Context, items []design.Item, do func(context.Context, design.Item) error) error {
	if len(items) > 0 {
		p.each = true
		p.run.budget.writesTo(p.run.Table)
	}
	results, running := make(chan error, callsPerPage), 0
	var first error
	for _, item := range items {
		if running == callsPerPage {
			if first, running = <-results, running-1; first != nil {
				break
			}
		}
		p.run.callers.call(func() {
			if closed(p.run.quit) {
				results <- ErrStopped
			} else {
				results <- do(ctx, item)
			}
		})
		running++
	}
	for range running {
		first = cmp.Or(first, <-results)
	}
	return first
}

// finish counts one write as done, and with it a share of the page's items. Pages
// take turns to write, so counting whole pages would show nothing until the end.
func (p *Page) finish() {
	left := p.left.Add(-1)
	p.advance(p.waiting*(left+1)/p.queued - p.waiting*left/p.queued)
	if left == 0 {
		close(p.done)
	}
}

func (p *Page) advance(items int64) {
	if p.run.Progress != nil {
		p.run.Progress.Add(items)
	}
}

// part is the room for decoding part of a page.
type part struct {
	parser
	maps [64]design.Item
}

// decode returns the first few items of a page.
func (p *part) decode(texts [][]byte) (_ []design.Item, err error) {
	const partBytes = 128 << 10
	n := 0
	for size := 0; n < min(len(p.maps), len(texts)) && size < partBytes && err == nil; n++ {
		p.maps[n], err = p.parse(texts[n], p.maps[n])
		size += len(texts[n])
	}
	return p.maps[:n:n], err
}

// handle decodes a page's items in parts, and gives each part to [Job.Page].
func (p *Page) handle(ctx context.Context, texts [][]byte) error {
	room, ok := p.run.parts.Get().(*part)
	if !ok {
		room = new(part)
	}
	for len(texts) > 0 {
		items, err := room.decode(texts)
		if err != nil {
			return fmt.Errorf("scan %s: %w", p.run.Table, err)
		}
		p.Items, texts = slices.Clone(items), texts[len(items):]
		if err := errors.Join(p.run.Page(ctx, p), p.err); err != nil {
			return err
		}
		if len(p.writes) > 0 {
			p.waiting += int64(len(items))
		} else {
			p.advance(int64(len(items)))
		}
		if !p.run.Borrows {
			clear(items)
		}
		for _, item := range items {
			clear(item)
		}
	}
	p.run.parts.Put(room)
	return nil
}
