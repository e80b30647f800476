package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

// Page is a few dozen items of one page of a scan. It is valid until [Job.Page] returns. The items
// may be kept for longer, unless [Job.Borrows] is set.
type Page struct {
	Segment int
	Items   []design.Item

	run     *run
	writes  map[Table][]*write
	keysOf  func(Table) pace.Keys
	scratch []byte
	err     error // from the first write that could not be encoded
	each    bool  // Each had work to do

	// For progress: waiting items caused queued writes, of which left are not yet done.
	waiting, queued int64
	left            atomic.Int64
	done            chan struct{}
}

// Put queues an unconditional put, which is sent after the whole page has been handled. Queued
// writes land in no particular order, even those to one key. Put is not safe for concurrent use.
func (p *Page) Put(table Table, item design.Item) { p.add(table, item, false) }

// Delete is [Page.Put] for deleting the item with this key. A whole item serves
// as its key.
func (p *Page) Delete(table Table, key design.Item) { p.add(table, table.Design.Key(key), true) }

func (p *Page) add(table Table, item design.Item, remove bool) {
	w, scratch, err := newWrite(p.scratch, table.Design, item, remove)
	if p.scratch = scratch; err == nil {
		w.charges = p.keysOf(table).Append(nil, item, int(w.units))
		w.page, p.writes[table] = p, append(p.writes[table], w)
	} else if p.err == nil {
		p.err = p.run.reject(table, item, err)
	}
}

// Each calls do for the items concurrently, for work that needs a request for each item. It returns
// the first error, and then skips the remaining items. The pages of all segments take turns, which
// spreads the requests over partitions.
func (p *Page) Each(ctx context.Context, items []design.Item, do func(context.Context, design.Item) error) error {
	if len(items) > 0 {
		p.each = true
		p.run.budget.writesTo(p.run.Table)
	}
	ctx = pace.InSegment(ctx, p.run.Table, p.Segment, p.run.Segments)
	results, running := make(chan error, callsPerPage), 0
	var first error
	for _, item := range items {
		if running == callsPerPage {
			if first, running = <-results, running-1; first != nil {
				break
			}
		}
		p.run.callers.call(func() {
			if Closed(p.run.quit) {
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

// finish counts one write as done, and adds its share of the page's items to the progress. Pages
// take turns to write, so counting only whole pages would show no progress until the end.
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

// part holds the memory that is reused for decoding a few dozen items.
type part struct {
	parser
	maps [64]design.Item
}

// decode returns the first few items of a page. Their names and values are cut from one copy of
// their text, all of which stays in memory while any is kept.
func (p *part) decode(texts [][]byte) (_ []design.Item, err error) {
	const partBytes = 128 << 10
	n, size := 0, 0
	for ; n < min(len(p.maps), len(texts)) && size < partBytes; n++ {
		size += len(texts[n])
	}
	var copied strings.Builder
	copied.Grow(size)
	p.strings, p.numbers = nil, nil // Their earlier values would keep an earlier part's text.
	for i := 0; i < n && err == nil; i++ {
		start := copied.Len()
		copied.Write(texts[i])
		p.maps[i], err = p.parse(copied.String()[start:], p.maps[i])
	}
	return p.maps[:n:n], err
}

// handle decodes a page's items in parts, and gives each part to [Job.Page].
func (p *Page) handle(ctx context.Context, texts [][]byte) error {
	keys := map[Table]pace.Keys{}
	p.keysOf = func(table Table) pace.Keys {
		if _, known := keys[table]; !known {
			keys[table], _ = p.run.Pacer.Keys(ctx, table.Name) // It fails only if the run has ended.
		}
		return keys[table]
	}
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
