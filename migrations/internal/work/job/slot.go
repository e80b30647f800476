package job

import (
	"context"
	"slices"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/internal/slots"
)

// slot is one key, and the sources that have to do with it, at one moment.
type slot struct {
	key  spill.Key
	item design.Item
	// holder is set if the item is derived from a source, which is then owner.
	// Any other item makes the key occupied.
	holder    *slots.Holder
	owner     spill.Key
	ownerItem design.Item
	occupied  bool

	claims []claim
	// more lists the sources that claim the key, and did not fit in the transaction.
	more   []spill.Key
	faults design.Findings

	// whole says that the reading decides the key. If not, sources is what to read next.
	whole   bool
	sources []spill.Key
}

// claim is a source that wants the key.
type claim struct {
	key  spill.Key
	form *codec.Form
	item design.Item
	want codec.Placed
}

// read reads a key and its sources in one transaction. Read apart, a key that
// changed hands in between would look like a collision.
func (h *hints) read(ctx context.Context, key spill.Key, sources []spill.Key) (*slot, error) {
	return h.readWith(ctx, key, sources, h.Together)
}

func (h *hints) readWith(ctx context.Context, key spill.Key, sources []spill.Key, fetch func(context.Context, []spill.Key) ([]design.Item, error)) (*slot, error) {
	const room = MaxTogether - 1
	s := &slot{key: key, sources: sources}
	if len(sources) > room {
		if err := h.thin(ctx, s); err != nil {
			return nil, err
		}
	}
	keys := slices.Clone(s.sources[:min(len(s.sources), room)])
	s.more = s.sources[len(keys):]
	sourcesRead := len(keys)
	at := func(k spill.Key) int { return slices.IndexFunc(keys, func(l spill.Key) bool { return sameKey(k, l) }) }
	if !h.inspect && at(key) < 0 {
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		s.whole = true
		return s, nil
	}
	items, err := fetch(ctx, keys)
	if err != nil {
		return nil, err
	}
	for i := range sourcesRead {
		h.weigh(s, keys[i], items[i])
	}
	if !h.inspect {
		h.hold(s, items[at(key)])
	}
	s.dropExpired(time.Now())
	s.whole = len(s.claims) > 1 || len(s.more) == 0
	if s.holder != nil && len(s.claims) < 2 {
		if i := at(s.owner); i >= 0 {
			s.ownerItem = items[i]
		} else {
			s.whole, s.sources = false, append([]spill.Key{s.owner}, s.sources...)
		}
	}
	return s, nil
}

// dropExpired lets expired records give way, as stores do. If all have expired,
// the holder keeps the key.
func (s *slot) dropExpired(now time.Time) {
	expired := func(c claim) bool { return c.want.Form.Entity.Expired(c.want.Item, now) }
	switch live := slices.DeleteFunc(slices.Clone(s.claims), expired); {
	case len(live) > 0:
		s.claims = live
	case len(s.claims) > 1:
		s.claims = slices.DeleteFunc(s.claims, func(c claim) bool { return s.holder == nil || !sameKey(c.key, s.owner) })
	}
}

// thin drops the sources that no longer claim the key.
func (h *hints) thin(ctx context.Context, s *slot) error {
	apart := &slot{key: s.key}
	for _, k := range s.sources {
		item, err := h.get(ctx, k)
		if err != nil {
			return err
		}
		h.weigh(apart, k, item)
	}
	s.sources = nil
	for _, c := range apart.claims {
		s.sources = append(s.sources, c.key)
	}
	return nil
}

// weigh notes whether the item at a source's key claims the slot.
func (h *hints) weigh(s *slot, key spill.Key, item design.Item) {
	if item == nil {
		return
	}
	var wants []codec.Placed
	form, err := h.Scope.Codec.Identify(key.Table.Name, item)
	if err == nil {
		wants, err = h.Scope.Wants(form, item)
	}
	if bad := badItem(err); bad != nil {
		s.faults = append(s.faults, bad.Finding(h.ItemKey(key.Table, item)))
	}
	for _, want := range wants {
		if sameKey(s.key, spill.Key{Table: want.Form.Table, Key: want.Key()}) {
			s.claims = append(s.claims, claim{key, form, item, want})
		}
	}
}

// hold notes whose the item at the slot's key is. What no migration can have
// written is a fault, and is never replaced.
func (h *hints) hold(s *slot, item design.Item) {
	if s.item = item; item == nil {
		return
	}
	form, err := h.Scope.Codec.Identify(s.key.Table.Name, item)
	if err == nil {
		if s.occupied = !h.Scope.Joined(form); s.occupied {
			return
		}
		s.holder, s.owner.Table, err = h.Scope.Hold(form, item)
	}
	if bad := badItem(err); bad != nil {
		s.faults = append(s.faults, bad.Finding(h.ItemKey(s.key.Table, item)))
		return
	}
	if s.occupied = s.holder == nil; !s.occupied {
		s.owner.Key = s.holder.SourceKey
	}
}
