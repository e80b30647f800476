package engine

import (
	"hash/maphash"
	"sync/atomic"
	"time"
)

// hotRecords remembers the records on which an Add has lately met a conflict.
// Transactions on one item cancel each other and are still charged for, while plain
// updates do not conflict. So the store sends a hot record's Adds as plain updates.
//
// Its size is fixed. A record that it forgets early only meets one more conflict.
type hotRecords [64]atomic.Pointer[hotRecord]

type hotRecord struct {
	identity string
	until    time.Time
}

const staysHot = 10 * time.Second

var hotSeed = maphash.MakeSeed()

func (h *hotRecords) place(identity string) *atomic.Pointer[hotRecord] {
	return &h[maphash.String(hotSeed, identity)%uint64(len(h))]
}

func (h *hotRecords) add(identity string) {
	h.place(identity).Store(&hotRecord{identity, time.Now().Add(staysHot)})
}

func (h *hotRecords) has(identity string) bool {
	r := h.place(identity).Load()
	return r != nil && r.identity == identity && time.Now().Before(r.until)
}
