package engine

import (
	"fmt"
	"maps"
	"slices"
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
		more = append(more, c.followUp(s.Entity, was, func(stored design.Item) (design.Item, error) {
			if c.namesAnother(s, stored, was) {
				return stored, nil
			}
			return nil, nil
		}))
	}
	if now == nil || ddb.EqualItems(was, now) {
		return more
	}
	return append(more, c.followUp(s.Entity, now, func(stored design.Item) (design.Item, error) {
		if stored != nil && (wasAt != nowAt || c.namesAnother(s, stored, was)) {
			return nil, fmt.Errorf("%w: %q of %s is unique", ErrTaken, uniqueFields(s), c.ID)
		}
		record := design.Item{}
		maps.Copy(record, stored)
		maps.Copy(record, now)
		return record, nil
	}))
}

// namesAnother reports whether a stored sentinel names its owner, by fields of the owner's key, and is
// not the record's own. Two records can have one value if they were there before the sentinels.
func (c *change) namesAnother(s design.Sentinel, stored, own design.Item) bool {
	return slices.ContainsFunc(s.Fields, func(t design.Template) bool {
		fields := (&design.Path{Partition: []design.Template{t}}).Fields()
		ofKey := len(fields) > 0 && !slices.ContainsFunc(fields, func(name string) bool { return !slices.Contains(c.Layout.Key, c.Current(name)) })
		name := c.codec.Entity(s.Entity).Current(t.Attribute)
		return ofKey && stored[name] != nil && !ddb.Equal(stored[name], own[t.Attribute])
	})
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
