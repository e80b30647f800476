package job

import (
	"slices"
	"sync"
)

const maxHashes = 1 << 19

// collisions notices keys that a bulk copy writes twice. A collision can then usually be refused
// before stores are told to write both sides. Past maxHashes keys it keeps only a sample, so it
// proves nothing: the comparison does that.
type collisions struct {
	mu     sync.Mutex
	hashes []uint64
	mask   uint64 // a hash is in the sample if it has none of these bits
	found  bool
}

// add notes the hashes of some keys.
func (c *collisions) add(hashes []uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range hashes {
		if len(c.hashes) == maxHashes {
			c.search()
			c.mask = c.mask<<1 | 1
			c.hashes = slices.DeleteFunc(c.hashes, func(h uint64) bool { return h&c.mask != 0 })
		}
		if h&c.mask == 0 && !c.found {
			c.hashes = append(c.hashes, h)
		}
	}
}

// search looks for a hash that was added twice.
func (c *collisions) search() {
	before := len(c.hashes)
	slices.Sort(c.hashes)
	c.hashes = slices.Compact(c.hashes)
	c.found = c.found || len(c.hashes) < before
}

func (c *collisions) any() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.search()
	return c.found
}
