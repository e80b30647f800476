package engine

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// This file keeps the records that follow their owners: see [design.Keep].

// Marked is the value of a keep's mark.
var Marked types.AttributeValue = &types.AttributeValueMemberBOOL{Value: true}

// checkKeep refuses a program's write of a kept entity, which would put it out of step.
func (c *change) checkKeep(b *binding) error {
	if b.Keep == nil || c.Entity.internal || c.Kind == Check {
		return nil
	}
	return fmt.Errorf("%w: the records of %s are kept from those of %s, so write those instead", ErrInvalid, b.ID, b.Keep.Owner)
}

// marks returns the attributes that say which kept records include an owner.
func (b *binding) marks() (names []string) {
	for _, kept := range b.Kept {
		names = append(names, kept.Keep.Mark)
	}
	return names
}

// markKept gives the record that replaces live its marks, whichever the program gave it.
func (c *change) markKept(record, live design.Item) (design.Item, error) {
	if c.Kept != nil {
		record = maps.Clone(record)
	}
	for _, kept := range c.Kept {
		k := kept.Keep
		if delete(record, k.Mark); k.State != design.KeepWaiting || live[k.Mark] != nil {
			record[k.Mark] = Marked
		}
		number := c.Current(k.Number)
		if numbers(kept) && c.renumbered == nil && c.unnumbered != nil && ddb.Float(c.routed(c.unnumbered)[number]) == 0 && ddb.Float(live[number]) != 0 {
			record[number], c.keptNumber = live[number], true // The put replaces a record that has its number already.
		}
	}
	return record, c.checkHasNumber(record, live)
}

// numbers reports whether a kept entity gives out numbers now.
func numbers(kept *design.Entity) bool {
	return kept.Keep.Last != "" && kept.Keep.State == design.KeepLive && !kept.Retired
}

// checkHasNumber refuses a record that has no number where its program expects one. A release
// that does not declare the numbering writes as it did before.
func (c *change) checkHasNumber(record, live design.Item) error {
	for _, name := range c.Entity.Numbered {
		switch {
		case ddb.Float(record[c.name(name)]) != 0:
		case c.Kind == Put:
			return fmt.Errorf("the numbering of %s is %w: finish `migrate up` if it is new, or deploy a later release if it is retired", c.ID, ErrNotLive)
		case live == nil && (c.Kind == Update || c.patches()) && !c.Quiet:
			return fmt.Errorf("%w: only a put gives a new %s its %q", ErrInvalid, c.ID, name)
		}
	}
	return nil
}

// share is what the changes of a transaction do to one kept record.
type share struct {
	cause *change
	kept  *design.Entity
	key   design.Item
	// was and now are the record before and after, if it is one owner's.
	was, now design.Item
	// deltas is what each total gains. highest is the highest number that an owner gets.
	deltas  map[string]*big.Rat
	highest *big.Rat
}

// keepRecords returns a follow-up for each kept record that the changes affect. Several owners
// may share one, and a transaction can write it only once.
func (t *transaction) keepRecords() (more []*change, _ error) {
	shares := map[string]*share{}
	for _, c := range t.changes {
		for _, kept := range c.Kept {
			if err := cmp.Or(c.addShares(shares, kept, c.old, -1), c.addShares(shares, kept, c.now, 1)); err != nil {
				return nil, blame(c.index, err)
			}
		}
	}
	if len(shares) == 0 {
		return nil, nil
	}
	for _, id := range slices.Sorted(maps.Keys(shares)) {
		s := shares[id]
		maps.DeleteFunc(s.deltas, func(_ string, delta *big.Rat) bool { return delta.Sign() == 0 })
		switch {
		case s.kept.Keep.Totals() && (len(s.deltas) > 0 || s.highest != nil):
			more = append(more, s.cause.followUp(s.kept.ID, s.key, func(stored design.Item) (design.Item, error) { return s.addTo(stored, t.counters[id]) }))
		case !ddb.EqualItems(s.was, s.now):
			more = append(more, s.cause.followUp(s.kept.ID, s.key, func(design.Item) (design.Item, error) { return s.now, nil }))
		}
	}
	return more, nil
}

// addShares takes an owner's old record out of its kept records, with the sign -1, or puts its new one in.
func (c *change) addShares(shares map[string]*share, kept *design.Entity, owner design.Item, sign int64) error {
	k := kept.Keep
	if !c.writes || owner[k.Mark] == nil {
		return nil
	}
	for _, record := range codec.KeptRecords(kept, c.lookup.Entity, owner) {
		id := keptID(c.binding, kept, record)
		if shares[id] == nil {
			shares[id] = &share{cause: c, kept: kept, key: c.related[kept.ID].Key(record), deltas: map[string]*big.Rat{}}
		}
		switch s := shares[id]; {
		case k.Totals():
			if err := s.add(c, owner, sign); err != nil {
				return err
			}
		case sign < 0:
			s.was = record
		default:
			s.now = record
		}
	}
	return nil
}

// keptID identifies a kept record by its item's key, since two spellings of a time share one.
func keptID(b *binding, kept *design.Entity, record design.Item) string {
	form := b.codec.Entity(kept.ID).Forms[0]
	if key, err := form.Key(record); err == nil {
		return string(addressIn(form.Table, key))
	}
	return b.related[kept.ID].identity(record) // Its follow-up reports the error.
}

// add counts an owner in or out of the totals.
func (s *share) add(c *change, owner design.Item, sign int64) error {
	k := s.kept.Keep
	gain := func(name string, amount *big.Rat) {
		name = s.kept.Current(name)
		s.deltas[name] = amount.Add(amount.Mul(amount, big.NewRat(sign, 1)), cmp.Or(s.deltas[name], new(big.Rat)))
	}
	if k.Count != "" {
		gain(k.Count, big.NewRat(1, 1))
	}
	for name, from := range k.Sums {
		amount, err := exact(owner, c.Current(from))
		if err != nil {
			return err
		}
		gain(name, amount)
	}
	number := c.Current(k.Number)
	if k.Last == "" || sign < 0 || c.old[k.Mark] != nil && ddb.EqualItems(numbering(s.kept, c.lookup.Entity, c.old), numbering(s.kept, c.lookup.Entity, owner)) {
		return nil
	}
	n, err := exact(owner, number)
	if err == nil && (s.highest == nil || n.Cmp(s.highest) > 0) {
		s.highest = n
	}
	return err
}

// numbering returns an owner's number, with the fields that say which counter it is from.
func numbering(kept, e *design.Entity, owner design.Item) design.Item {
	fields := design.Item{}
	for _, from := range append(slices.Collect(maps.Values(kept.Keep.Fields)), kept.Keep.Number) {
		ddb.Assign(fields, from, owner[e.Current(from)])
	}
	return fields
}

// addTo returns the kept record with its new totals, or nil if it counts no owner any more. If
// the transaction has given out numbers, read is the last that it saw given out before.
func (s *share) addTo(stored design.Item, read *big.Rat) (design.Item, error) {
	k, record := s.kept.Keep, maps.Clone(s.key)
	maps.Copy(record, stored)
	for name, delta := range s.deltas {
		total, err := exact(record, name)
		if err != nil {
			return nil, err
		}
		record[name] = decimal(total.Add(total, delta))
	}
	if s.highest != nil {
		last, err := exact(record, s.kept.Current(k.Last))
		switch {
		case err != nil:
			return nil, err
		case read != nil && read.Cmp(last) != 0:
			return nil, errBusy
		case s.highest.Cmp(last) > 0:
			record[s.kept.Current(k.Last)] = decimal(s.highest)
		}
	}
	if k.Count != "" && k.Last == "" && ddb.Float(record[s.kept.Current(k.Count)]) == 0 {
		return nil, nil
	}
	return record, nil
}

// exact returns a number field, and zero if it is absent.
func exact(record design.Item, name string) (*big.Rat, error) {
	if n, ok := versionOf(record[name]).(*types.AttributeValueMemberN); ok {
		if value, ok := new(big.Rat).SetString(n.Value); ok {
			return value, nil
		}
	}
	return nil, fmt.Errorf("%w: %q is added up or numbered, and is not a number", ErrBadItem, name)
}

func decimal(n *big.Rat) types.AttributeValue {
	places, _ := n.FloatPrec()
	return &types.AttributeValueMemberN{Value: n.FloatString(places)}
}
