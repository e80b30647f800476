package job

import (
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/keyshift-dev/keyshift/internal/codec"
)

const maxHashes = 1 << 20

// twins notices keys that a bulk copy writes twice, so that a collision is
// usually refused before stores are told to write both sides. When it is full it
// keeps a sample of the keys. It proves nothing: the pass does that.
type twins struct {
	mu     sync.Mutex
	hashes []uint64
	mask   uint64 // a hash is kept if it has none of these bits
	found  bool
}

// keyBatch collects the keys of one page.
type keyBatch struct {
	twins  *twins
	hashes []uint64
	key    []byte
}

func (t *twins) batch(size int) *keyBatch {
	return &keyBatch{twins: t, hashes: make([]uint64, 0, size)}
}

func (b *keyBatch) add(p codec.Placed) {
	b.key = p.Form.Table.AppendKey(append(b.key[:0], p.Form.Table.Name...), p.Item)
	b.hashes = append(b.hashes, xxh3.Hash(b.key))
}

func (b *keyBatch) commit() {
	t := b.twins
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range b.hashes {
		if len(t.hashes) == maxHashes {
			t.look()
			t.mask = t.mask<<1 | 1
			t.hashes = slices.DeleteFunc(t.hashes, func(h uint64) bool { return h&t.mask != 0 })
		}
		if h&t.mask == 0 && !t.found {
			t.hashes = append(t.hashes, h)
		}
	}
}

func (t *twins) look() {
	before := len(t.hashes)
	slices.Sort(t.hashes)
	t.hashes = slices.Compact(t.hashes)
	t.found = t.found || len(t.hashes) < before
}

func (t *twins) any() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.look()
	return t.found
}
