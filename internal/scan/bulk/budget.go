package bulk

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

const (
	// maxMemory bounds the bytes that pages and their writes hold.
	maxMemory = 14 << 20
	// readMemory is enough for a run that only reads, and so has nothing to mix.
	readMemory = 10 << 20
	// pageMemory is about what a full page of large items holds.
	pageMemory = 2 << 20
	// busyPages is how many pages of large items hide the wait for replies.
	busyPages = 12
	// memoryPerUnit turns a write rate into the memory that keeps a writer busy
	// for a second or two. More would only be redone after a kill.
	memoryPerUnit = 1 << 10

	// A page that leads to writes is short, so that many segments share the
	// memory, yet long enough that its checkpoint costs little beside it.
	writtenPageItems = 500
	readPageItems    = 1000
	leastPageItems   = 100
	leastCappedItems = 10
)

// budget decides when another page may be read, and how long it may be.
type budget struct {
	pacer *pace.Pacer
	turn  chan struct{} // held by the claim that is next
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

// claim is one page's share of the budget.
type claim struct {
	budget *budget
	items  int // the most to read
	bytes  int
}

func newBudget(p *pace.Pacer) *budget {
	return &budget{pacer: p, turn: make(chan struct{}, 1), freed: make(chan struct{}, 1)}
}

// claim waits for room for a page. Once stop is closed it returns [ErrStopped].
func (b *budget) claim(table string, stop <-chan struct{}) (*claim, error) {
	b.turn <- struct{}{}
	defer func() { <-b.turn }()
	for {
		if c := b.tryClaim(table); c != nil {
			return c, nil
		}
		select {
		case <-b.freed:
		case <-stop:
			return nil, ErrStopped
		}
	}
}

func (b *budget) tryClaim(table string) *claim {
	b.mu.Lock()
	defer b.mu.Unlock()
	least := busyPages * min(pageMemory, writtenPageItems*b.perItem)
	room, items := float64(max(readMemory, least)), float64(readPageItems)
	if b.quiet < 4 {
		room = float64(max(maxMemory, least))
		if items = writtenPageItems; b.crowded.Load() {
			items /= 2
		}
		for _, name := range b.written {
			rate := b.pacer.WriteRate(name)
			room, items = min(room, rate*memoryPerUnit), min(items, rate)
		}
	}
	// A read unit is 4 KB, so this is at most a second's worth of small items.
	items = max(leastPageItems, min(items, 4*b.pacer.ReadRate(table)))
	// A run that stops before a page is written saves nothing, so under a low cap
	// short runs would repeat the same long page for ever.
	if b.quiet < 4 {
		items = min(items, max(leastCappedItems, b.pacer.WriteCap()))
	}
	c := &claim{budget: b, items: int(items), bytes: min(pageMemory, int(items)*b.perItem)}
	if b.perItem == 0 {
		c.bytes, room = pageMemory, 4*pageMemory
	}
	// Two pages are always allowed, so that one is read while the other is written.
	if b.pages >= 2 && float64(b.used+c.bytes) > room {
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

// read resizes the claim to the text that came, and as much again for what is
// made of it.
func (c *claim) read(items, text int) {
	b, bytes := c.budget, 2*text
	b.update(func() {
		b.used += bytes - c.bytes
		if c.bytes = bytes; items > 0 {
			b.perItem = max(bytes/items, b.perItem-b.perItem/8)
		}
	})
}

// handled swaps the page's items for its writes, which the writer frees.
func (c *claim) handled(bytes int, wrote bool) {
	b := c.budget
	b.update(func() {
		b.used += bytes - c.bytes
		c.bytes = 0
		if b.quiet++; wrote {
			b.quiet = 0
		}
	})
}

func (c *claim) release() {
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
