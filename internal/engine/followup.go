package engine

import (
	"context"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// A follow-up is a write that the design adds to the caller's transaction, on a record of
// another entity. It is a change like any other, so it keeps that record's copies too.

// bindRelated finds the entities that the follow-ups of the entity's writes are on.
func (b *binding) bindRelated() {
	var ids []string
	if r := b.codec.Design.Regrouping(b.ID); r != nil {
		ids = slices.Concat(r.Sides())
	}
	for _, s := range b.Sentinels {
		ids = append(ids, s.Entity)
	}
	for _, kept := range b.Kept {
		ids = append(ids, kept.ID)
	}
	for _, id := range ids {
		if b.related == nil {
			b.related = map[string]*Entity{}
		}
		b.related[id] = Declare(b.codec.Entity(id).Entity)
		b.related[id].internal = true
	}
}

// width returns how many items a write stores, if no key changes.
func (b *binding) width() int {
	n := len(b.Forms)
	for _, s := range b.Sentinels {
		n += len(b.codec.Entity(s.Entity).Forms)
	}
	for _, kept := range b.Kept {
		n += len(b.codec.Entity(kept.ID).Forms)
	}
	if b.codec.Design.Regrouping(b.ID) != nil {
		n++ // at the least
	}
	return n
}

// followUp returns an update of a related record. Its errors are blamed on c.
func (c *change) followUp(entity string, key design.Item, update func(design.Item) (design.Item, error)) *change {
	return &change{Write: Write{Entity: c.related[entity], Kind: Update, Item: key, Change: update}, index: c.index}
}

// followUps returns more and the other changes that these need, with their effects worked out.
func (a *attempt) followUps(ctx context.Context, changes, more []*change) ([]*change, error) {
	for _, c := range changes {
		if c.group != nil && c.ID == c.group.Whole && (c.writes || c.mends != nil) {
			parts, err := c.keepParts()
			if err != nil {
				return nil, blame(c.index, err)
			}
			more = append(more, parts...)
		}
		for _, s := range c.Sentinels {
			if c.writes {
				more = append(more, c.keepSentinel(s)...)
			}
		}
	}
	wholes, err := wholeEdits(changes)
	for _, w := range wholes {
		if w.cause != nil {
			more = append(more, a.keepWhole(ctx, w))
		}
	}
	if err != nil || more == nil {
		return nil, err
	}
	if err := a.resolve(ctx, more); err != nil {
		return more, err
	}
	var later []*change
	for _, c := range changes {
		later = append(later, c.later...)
	}
	return append(more, later...), a.resolve(ctx, later)
}
