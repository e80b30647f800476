package engine

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// This file gives owners their numbers: see [design.Keep].

// number gives the next number to each put of an owner that has none. The transaction's write
// of the counter then fails unless that is still as it was read here.
func (t *transaction) number(ctx context.Context, a *attempt) error {
	t.counters = nil
	var given map[string]*big.Rat
	for _, c := range t.inNumberingOrder() {
		if c.unnumbered != nil {
			c.Item, c.unnumbered = c.unnumbered, nil
		}
		if c.Kind != Put || a.view.Codec.Entity(c.Entity.ID()) == nil || a.view.Codec.Entity(c.Entity.ID()).Kept == nil {
			continue
		}
		b, err := c.Entity.bind(a.view.Codec)
		if err != nil {
			return blame(c.index, err)
		}
		for _, kept := range b.Kept {
			if given == nil {
				given = map[string]*big.Rat{}
			}
			if err := t.numberOne(ctx, a, c, b, kept, given); err != nil {
				return blame(c.index, err)
			}
		}
	}
	return nil
}

// inNumberingOrder returns the changes, with those last that are unlikely to use a number.
func (t *transaction) inNumberingOrder() []*change {
	last := func(c *change) bool { return c.numberedLast }
	if !slices.ContainsFunc(t.given, last) {
		return t.given
	}
	return append(slices.DeleteFunc(slices.Clone(t.given), last), slices.DeleteFunc(slices.Clone(t.given), func(c *change) bool { return !last(c) })...)
}

// leavesGap reports whether the puts must be numbered again, because a number that one has left
// unused may lie below another's.
func (t *transaction) leavesGap() bool {
	moved, used := false, false
	for _, c := range t.given {
		moved, used = moved || c.numberedLast != c.keptNumber, used || c.unnumbered != nil && !c.keptNumber
		c.numberedLast = c.keptNumber
	}
	return moved && used
}

// numberOne gives a put the next number of a kept counter, if it needs one. given holds the last
// number of each counter that the transaction has used.
func (t *transaction) numberOne(ctx context.Context, a *attempt, c *change, b *binding, kept *design.Entity, given map[string]*big.Rat) error {
	k, record := kept.Keep, b.routed(c.Item)
	name := b.Current(k.Number)
	if !numbers(kept) || ddb.Float(record[name]) != 0 {
		return nil
	}
	filled, _, err := a.options.Fills.Write(b.Entity, record, nil)
	if err != nil {
		return invalid(err)
	}
	counters := codec.KeptRecords(kept, b.Entity, filled)
	if len(counters) == 0 {
		return fmt.Errorf("%w: the %s lacks a field of the key of %s, which numbers it", ErrInvalid, b.ID, kept.ID)
	}
	id := keptID(b, kept, counters[0])
	if given[id] == nil {
		if given[id], err = t.lastNumber(ctx, a, b, kept, counters[0]); err != nil {
			return err
		}
	}
	given[id] = new(big.Rat).Add(given[id], big.NewRat(1, 1))
	if c.unnumbered == nil {
		c.unnumbered = c.Item
	}
	record = maps.Clone(record)
	record[name] = decimal(given[id])
	c.Item = b.own(record)
	return nil
}

// lastNumber returns the last number that a counter had given out before the transaction.
func (t *transaction) lastNumber(ctx context.Context, a *attempt, b *binding, kept *design.Entity, counter design.Item) (_ *big.Rat, err error) {
	id := keptID(b, kept, counter)
	if t.counters[id] != nil {
		return t.counters[id], nil
	}
	read := &change{Write: Write{Entity: b.related[kept.ID], Kind: Check, Item: counter}, mustRead: true}
	if _, err := Blamed(a.resolve(ctx, []*change{read})); err != nil {
		return nil, err
	}
	if t.counters == nil {
		t.counters = map[string]*big.Rat{}
	}
	t.counters[id], err = exact(read.old, kept.Current(kept.Keep.Last))
	return t.counters[id], err
}

// renumber gives the next number to each owner that comes under another counter, unless its write
// gives it a new one. That counter may have given out the number that the owner had. A data step
// stores exactly what its function returns, so it numbers nothing.
func (t *transaction) renumber(ctx context.Context, a *attempt) error {
	for _, c := range t.given {
		if t.describe != nil || c.Kind == Restore || c.old == nil || c.now == nil {
			continue
		}
		for _, kept := range c.Kept {
			if !c.arrives(kept) {
				continue
			}
			if err := t.renumberOne(ctx, a, c, kept); err != nil {
				return blame(c.index, err)
			}
		}
	}
	return nil
}

// counter returns the ID of the counter that numbers an owner's record, or "".
func (c *change) counter(kept *design.Entity, owner design.Item) string {
	if counters := codec.KeptRecords(kept, c.lookup.Entity, owner); len(counters) > 0 {
		return keptID(c.binding, kept, counters[0])
	}
	return ""
}

// arrives reports whether the change takes a record to another counter, and has yet to give it a new number.
func (c *change) arrives(kept *design.Entity) bool {
	if !numbers(kept) || c.old == nil || slices.Contains(c.renumbered, kept) {
		return false
	}
	name, to := c.Current(kept.Keep.Number), c.counter(kept, c.now)
	return to != "" && to != c.counter(kept, c.old) && (ddb.Float(c.now[name]) == 0 || ddb.Equal(c.now[name], c.old[name]))
}

func (t *transaction) renumberOne(ctx context.Context, a *attempt, c *change, kept *design.Entity) error {
	last, err := t.lastNumber(ctx, a, c.binding, kept, codec.KeptRecords(kept, c.lookup.Entity, c.now)[0])
	if err != nil {
		return err
	}
	name, id := c.Current(kept.Keep.Number), c.counter(kept, c.now)
	for _, other := range t.given {
		if other.now == nil || other.ID != c.ID || other.counter(kept, other.now) != id || other.arrives(kept) {
			continue
		}
		if n, err := exact(other.now, name); err == nil && n.Cmp(last) > 0 {
			last = n
		}
	}
	record := maps.Clone(c.now)
	if c.checksVersion() {
		ddb.Assign(record, c.version, c.want[c.version]) // It is raised again.
	}
	record[name], c.renumbered = decimal(new(big.Rat).Add(last, big.NewRat(1, 1))), append(c.renumbered, kept)
	return c.setRecord(a, record, c.old)
}

// checkNumbered starts again if a put's new number is part of its key, and a record has that key:
// another writer has just taken the number.
func (c *change) checkNumbered() error {
	if c.unnumbered != nil && c.old != nil && !ddb.EqualItems(c.Entity.Key(c.unnumbered), c.Entity.Key(c.Item)) {
		return errBusy
	}
	return nil
}
