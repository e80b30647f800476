package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// lookup is the read of one record by the program's key.
type lookup struct {
	*binding
	want design.Item // holds the key's fields
	// at is the key that answers the lookup, and item is what sits there.
	at   codec.Placed
	item design.Item
	// decodeInPlace says that nothing needs item once it is decoded, which saves a copy.
	decodeInPlace bool
}

// locate works out where to look first.
func (l *lookup) locate() error {
	if l.unlocatable != nil {
		return l.unlocatable
	}
	key, err := l.locator.Key(l.want)
	l.at = codec.Placed{Form: l.locator, Item: key}
	return invalid(err)
}

// indirect reports whether the program's key finds only the side of a move that is not
// read. The item there then gives the key of the side that is.
func (l *lookup) indirect() bool { return l.locator != l.Forms[0] }

// address identifies one primary key of one table.
type address string

func addressOf(p codec.Placed) address { return addressIn(p.Form.Table, p.Item) }

func addressIn(t *design.Table, item design.Item) address {
	return address(t.AppendKey(append(make([]byte, 0, 128), t.Name...), item))
}

// identify returns the form of a stored item.
func (a *attempt) identify(compiled *codec.Codec, t *design.Table, item design.Item) (*codec.Form, error) {
	form, err := compiled.Identify(t.Name, item)
	if err != nil {
		return nil, a.aboutItem(ErrUnknownItem, t, item, err)
	}
	return form, nil
}

// stored decodes the item that was read at a key of the form. It returns nil if there
// is none, or if the item belongs to another form or another record.
func (a *attempt) stored(l *lookup, form *codec.Form, item design.Item) (design.Item, error) {
	if item == nil {
		return nil, nil
	}
	if found, err := a.identify(l.codec, form.Table, item); found != form {
		return nil, err
	}
	record := item
	if !l.decodeInPlace {
		record = maps.Clone(item)
	}
	if err := form.DecodeInPlace(record, ""); err != nil {
		return nil, a.aboutItem(ErrBadItem, form.Table, item, err)
	}
	for _, name := range l.key {
		keyed := form == l.locator && slices.Contains(form.Layout.Key, name)
		if !keyed && codec.Compare(l.fieldType(name), record[name], l.want[name]) != 0 {
			return nil, nil
		}
	}
	return record, nil
}

// record returns what the lookup found, as stored, or nil.
func (a *attempt) record(l *lookup) (design.Item, error) {
	if l.at.Form != l.Forms[0] {
		return nil, nil
	}
	return a.stored(l, l.at.Form, l.item)
}

// answer returns what the lookup found as the program sees it, or nil.
func (a *attempt) answer(l *lookup) (design.Item, error) {
	record, err := a.record(l)
	if record == nil || a.expired(l.binding, record) {
		return nil, err
	}
	if record, _, err = a.options.Fills.Fill(l.Entity, record); err != nil {
		return nil, a.aboutItem(ErrBadItem, l.at.Form.Table, l.at.Item, err)
	}
	return l.own(record), nil
}

func (a *attempt) expired(b *binding, record design.Item) bool {
	return b.expiry.Expiry != "" && b.expiry.Expired(record, a.options.Now())
}

// fetch reads the item of each lookup, not necessarily at one instant.
func (a *attempt) fetch(ctx context.Context, lookups []*lookup, consistent bool) error {
	if len(lookups) == 1 && !lookups[0].indirect() {
		var err error
		lookups[0].item, err = a.getItem(ctx, lookups[0].at, consistent)
		return err
	}
	var direct []*lookup
	var keys []codec.Placed
	var indirect [][]*lookup
	for _, l := range lookups {
		if l.indirect() {
			indirect = append(indirect, []*lookup{l})
		} else {
			direct, keys = append(direct, l), append(keys, l.at)
		}
	}
	items, err := a.batchGet(ctx, keys, consistent)
	if err != nil {
		return err
	}
	for _, l := range direct {
		l.item = items[addressOf(l.at)]
	}
	return each(ctx, a.options.Workers, indirect, a.fetchTogether)
}

// fetchTogether reads the item of each lookup at one instant. An indirect lookup takes
// two rounds: the first learns the key to read, and the second reads both keys, in case
// the record has moved in between.
func (a *attempt) fetchTogether(ctx context.Context, lookups []*lookup) error {
	var keys []codec.Placed
	for _, l := range lookups {
		keys = append(keys, l.at)
	}
	for round := 0; ; round++ {
		items, err := a.transactGet(ctx, keys)
		if err != nil {
			return err
		}
		keys = keys[:len(lookups)]
		complete := true
		for i, l := range lookups {
			l.at, l.item = keys[i], items[addressOf(keys[i])]
			if !l.indirect() {
				continue
			}
			further, read, err := a.follow(l, items)
			if err != nil {
				return err
			}
			keys, complete = append(keys, further...), complete && read
		}
		if complete {
			return nil
		} else if round > 0 {
			return errBusy
		}
	}
}

// follow points an indirect lookup at the item that is read, if items has the record
// there. It returns that item's key, and whether this round read it.
func (a *attempt) follow(l *lookup, items map[address]design.Item) ([]codec.Placed, bool, error) {
	shadow, err := a.stored(l, l.locator, l.item)
	if shadow == nil {
		return nil, true, err
	}
	at := codec.Placed{Form: l.Forms[0]}
	if at.Item, err = at.Form.Key(shadow); err != nil {
		return nil, false, a.aboutItem(ErrBadItem, l.locator.Table, l.item, err)
	}
	item, read := items[addressOf(at)]
	record, err := a.stored(l, at.Form, item)
	if record != nil {
		l.at, l.item = at, item
	}
	return []codec.Placed{at}, read, err
}
