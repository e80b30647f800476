package engine

import (
	"fmt"
	"maps"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// keepSentinel returns the follow-ups that give up the old record's sentinel, and claim the new one's.
func (c *change) keepSentinel(s design.Sentinel) (more []*change) {
	was, wasAt := c.sentinel(s, c.old)
	now, nowAt := c.sentinel(s, c.now)
	if was != nil && wasAt != nowAt {
		more = append(more, c.followUp(s.Entity, was, func(design.Item) (design.Item, error) { return nil, nil }))
	}
	if now == nil || ddb.EqualItems(was, now) {
		return more
	}
	return append(more, c.followUp(s.Entity, now, func(stored design.Item) (design.Item, error) {
		if stored != nil && wasAt != nowAt {
			return nil, fmt.Errorf("%w: %q of %s is unique", ErrTaken, uniqueFields(s), c.ID)
		}
		record := design.Item{}
		maps.Copy(record, stored)
		maps.Copy(record, now)
		return record, nil
	}))
}

// sentinel returns a record's sentinel and its key. It is nil if the record lacks the unique value.
func (c *change) sentinel(s design.Sentinel, owner design.Item) (design.Item, address) {
	record := codec.SentinelOf(s, c.lookup.Entity, owner)
	if owner == nil || record == nil {
		return nil, ""
	}
	form := c.codec.Entity(s.Entity).Forms[0]
	key, err := form.Key(record)
	if err != nil {
		return record, "" // Its follow-up reports that.
	}
	return record, addressIn(form.Table, key)
}

// uniqueFields names the owner's fields that a sentinel is made of.
func uniqueFields(s design.Sentinel) string {
	return strings.Join((&design.Path{Partition: s.Fields}).Fields(), ", ")
}
