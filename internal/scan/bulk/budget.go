package bulk

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

const (
	// maxMemory bounds the bytes that pages and their queued writes hold.
	maxMemory = 14 << 20
	// readMemory is the bound for a run that only reads. It has no writes to spread over
	// partitions, so it needs fewer pages at once.
	readMemory = 10 << 20
	// pageMemory is about what a full page of large items holds.
	pageMemory = 2 << 20
	// busyPages is how many pages of large items it takes to stay busy while awaiting replies.
	busyPages = 11
	// segmentUnits is the write rate that one page can be relied on to use in place. The pacer holds
	// each segment to a share of one partition, so a higher rate needs more pages, however large.
	segmentUnits = 200
	// memoryPerUnit turns a write rate into the memory that keeps a writer busy for a second or
	// two. Reading further ahead would only add to the work that a kill loses.
	memoryPerUnit = 1 << 10

	// A page that leads to writes is short, so that many segments fit in memory, but long enough
	// that its checkpoint adds little to its cost.
	writtenPageItems = 500
	readPageItems    = 1000
	leastPageItems   = 100
	leastCappedItems = 10
	// After quietPages pages in a row without a write, a run is taken to be one that only reads.
	quietPages = 4
)

// budget keeps a run within its memory. It decides when another page may be read, and how many
// items that page may have.
type budget struct {
	pacer *pace.Pacer
	turn  chan struct{} // held by the grant that is next
	freed chan struct{}
	// crowded says that writes were throttled, so pages should be shorter still.
	crowded atomic.Bool

	mu      sync.Mutex
	used    int
	pages   int
	perItem int      // bytes of memory, or 0 before the first page
	quiet   int      // pages in a row that wrote nothing
	written []string // tables
}

// grant is one page's share of the budget.
type grant struct {
	budget *budget
	items  int // the most to read
	bytes  int
}

func newBudget(p *pace.Pacer) *budget {
	return &budget{pacer: p, turn: make(chan struct{}, 1), freed: make(chan struct{}, 1)}
}

// grant waits for room for a page. Once stop is closed it returns [ErrStopped].
func (b *budget) grant(table string, stop <-chan struct{}) (*grant, error) {
	b.turn <- struct{}{}
	defer func() { <-b.turn }()
	for {
		if c := b.tryGrant(table); c != nil {
			return c, nil
		}
		select {
		case <-b.freed:
		case <-stop:
			return nil, ErrStopped
		}
	}
}

func (b *budget) tryGrant(table string) *grant {
	b.mu.Lock()
	defer b.mu.Unlock()
	least := busyPages * min(pageMemory, writtenPageItems*b.perItem)
	room, items := float64(max(readMemory, least)), float64(readPageItems)
	// Two pages are always allowed, so that one is read while the other is written.
	writing, pages := b.quiet < quietPages, 2.0
	if writing {
		room = float64(max(maxMemory, least))
		if items = writtenPageItems; b.crowded.Load() {
			items /= 2
		}
		for _, name := range b.written {
			rate := b.pacer.WriteRate(name)
			room, items = min(room, rate*memoryPerUnit), min(items, rate)
			if name == table && !math.IsInf(rate, 1) {
				pages = max(pages, min(rate/segmentUnits, busyPages))
			}
		}
	}
	// A read unit is 4 KB, so this is at most a second's worth of small items.
	items = max(leastPageItems, min(items, 4*b.pacer.ReadRate(table)))
	// A page is checkpointed only when all its writes are done. Under a low cap, short runs would
	// begin the same long page again and again.
	if writing {
		items = min(items, max(leastCappedItems, b.pacer.WriteCap()))
	}
	c := &grant{budget: b, items: int(items), bytes: min(pageMemory, int(items)*b.perItem)}
	if b.perItem == 0 {
		c.bytes, room = pageMemory, 4*pageMemory
	}
	if float64(b.pages) >= pages && float64(b.used+c.bytes) > room {
		return nil
	}
	b.used += c.bytes
	b.pages++
	return c
}

func (b *budget) writesTo(table string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.quiet = 0; !slices.Contains(b.written, table) {
		b.written = append(b.written, table)
	}
}

func (b *budget) update(change func()) {
	b.mu.Lock()
	change()
	b.mu.Unlock()
	select {
	case b.freed <- struct{}{}:
	default:
	}
}

// read corrects the grant once the page has arrived: to the size of its text, and as much again for
// the items and writes that are made from it.
func (c *grant) read(items, text int) {
	b, bytes := c.budget, 2*text
	b.update(func() {
		b.used += bytes - c.bytes
		if c.bytes = bytes; items > 0 {
			b.perItem = max(bytes/items, b.perItem-b.perItem/8)
		}
	})
}

// handled exchanges the memory of the page's items for that of its queued writes. The writer frees
// those as it finishes them. A page that wrote nothing keeps its share until it is released, because
// the caller may hold what it made of the items until the checkpoint.
func (c *grant) handled(bytes int, wrote bool) {
	b := c.budget
	b.update(func() {
		if b.quiet++; wrote {
			b.used += bytes - c.bytes
			c.bytes, b.quiet = 0, 0
		}
	})
}

func (c *grant) release() {
	b := c.budget
	b.update(func() {
		b.used -= c.bytes
		b.pages--
	})
}

func (b *budget) free(writes []*write) {
	bytes := memoryOf(writes)
	b.update(func() { b.used -= bytes })
}
