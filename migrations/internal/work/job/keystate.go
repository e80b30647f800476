package job

import (
	"context"
	"slices"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
)

// keyState is the item at one key, and the sources that want that key, as read at one moment.
type keyState struct {
	key  spill.Key
	item design.Item // nil if the key is empty

	// holder is set if the item is derived from a source. owner is that source's key, and
	// ownerItem what is there now.
	holder    *codec.Holder
	owner     spill.Key
	ownerItem design.Item
	// occupied says that the item is not a derived one, so that the job must leave it alone.
	occupied bool

	claims []claim
	// more lists further sources that claim the key, but did not fit in the transaction.
	more []spill.Key
	// faults are about items that could not be decoded or transformed.
	faults design.Findings

	// complete says that enough was read to decide what the key should hold. If not, the key must
	// be read again, with sources.
	complete bool
	sources  []spill.Key
}

// claim is a source that wants the key.
type claim struct {
	key  spill.Key
	form *codec.Form
	item design.Item
	want codec.Placed // what it wants there
}

// collides reports whether two records need the key.
func (s *keyState) collides() bool { return len(s.claims) > 1 || len(s.claims) == 1 && s.occupied }

// heldBy reports whether the item at the key belongs to a claim's source. It compares the sources'
// keys and not the contents, because two sources may give equal items.
func (s *keyState) heldBy(c claim) bool { return s.holder != nil && s.owner.Equal(c.key) }

// fetcher reads the items at some keys: [Job.Together] or [Job.oneByOne].
type fetcher func(context.Context, []spill.Key) ([]design.Item, error)

// readKey reads a key and the sources that may want it. Only a read in one transaction can prove a
// collision: otherwise a key that passed from one source to another meanwhile would look like one.
//
// A precheck reads only the sources, because the key's table may not exist yet.
func (j *Job) readKey(ctx context.Context, m mode, key spill.Key, sources []spill.Key, fetch fetcher) (_ *keyState, err error) {
	const room = MaxTogether - 1
	if len(sources) > room {
		if sources, err = j.stillClaiming(ctx, key, sources); err != nil {
			return nil, err
		}
	}
	fit := min(len(sources), room)
	s, keys := &keyState{key: key, sources: sources, more: sources[fit:]}, slices.Clone(sources[:fit])
	if !m.precheck && !slices.ContainsFunc(keys, key.Equal) {
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		s.complete = true
		return s, nil
	}
	items, err := fetch(ctx, keys)
	if err != nil {
		return nil, err
	}
	for i := range fit {
		j.noteClaim(s, keys[i], items[i])
	}
	if !m.precheck {
		j.noteHolder(s, items[slices.IndexFunc(keys, key.Equal)])
	}
	s.dropExpired(time.Now())
	s.complete = len(s.claims) > 1 || len(s.more) == 0
	if s.holder != nil && len(s.claims) < 2 {
		if i := slices.IndexFunc(keys, s.owner.Equal); i >= 0 {
			s.ownerItem = items[i]
		} else {
			s.complete, s.sources = false, append([]spill.Key{s.owner}, s.sources...)
		}
	}
	return s, nil
}

// dropExpired drops the claims of expired records, as a store would. If all of them have expired,
// the one that holds the key keeps it.
func (s *keyState) dropExpired(now time.Time) {
	expired := func(c claim) bool { return c.want.Form.Entity.Expired(c.want.Item, now) }
	switch live := slices.DeleteFunc(slices.Clone(s.claims), expired); {
	case len(live) > 0:
		s.claims = live
	case len(s.claims) > 1:
		s.claims = slices.DeleteFunc(s.claims, func(c claim) bool { return !s.heldBy(c) })
	}
}

// stillClaiming reads the sources one at a time, and returns those that still claim the key.
func (j *Job) stillClaiming(ctx context.Context, key spill.Key, sources []spill.Key) (claiming []spill.Key, _ error) {
	s := &keyState{key: key}
	for _, k := range sources {
		item, err := j.get(ctx, k)
		if err != nil {
			return nil, err
		}
		j.noteClaim(s, k, item)
	}
	return s.claimants(), nil
}

// claimants returns the keys of the sources that claim the key.
func (s *keyState) claimants() (keys []spill.Key) {
	for _, c := range s.claims {
		keys = append(keys, c.key)
	}
	return append(keys, s.more...)
}

// noteClaim notes whether the item at a source's key claims the key of s.
func (j *Job) noteClaim(s *keyState, key spill.Key, item design.Item) {
	if item == nil {
		return
	}
	var wants []codec.Placed
	form, err := j.Scope.Codec.Identify(key.Table.Name, item)
	if err == nil {
		wants, err = j.Scope.Wants(form, item)
	}
	if bad := badItem(err); bad != nil {
		s.faults = append(s.faults, bad.Finding(j.ItemKey(key.Table, item)))
	}
	for _, want := range wants {
		if s.key.Equal(keyOf(want)) {
			s.claims = append(s.claims, claim{key, form, item, want})
		}
	}
}

// noteHolder notes which source the item at the key belongs to. An item that no migration can have
// written is a fault, and is never replaced.
func (j *Job) noteHolder(s *keyState, item design.Item) {
	if s.item = item; item == nil {
		return
	}
	form, err := j.Scope.Codec.Identify(s.key.Table.Name, item)
	if err == nil {
		if s.occupied = !j.Scope.Joined(form); s.occupied {
			return
		}
		s.holder, s.owner.Table, err = j.Scope.Hold(form, item)
	}
	if bad := badItem(err); bad != nil {
		s.faults = append(s.faults, bad.Finding(j.ItemKey(s.key.Table, item)))
		return
	}
	if s.occupied = s.holder == nil; !s.occupied {
		s.owner.Key = s.holder.SourceKey
	}
}
