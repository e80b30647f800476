package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
	"github.com/keyshift-dev/keyshift/internal/slots"
)

// test makes a condition with the placeholders of the action that it joins.
type test func(*expr.Builder) expr.Expr

// stake is one form of one change's old or new record.
type stake struct {
	*change
	codec.Placed
}

// slot is all that a transaction has to do with one key, since DynamoDB allows
// it one action there.
type slot struct {
	id    slotID
	table *design.Table
	key   design.Item

	readers []*change // whose reads this key answered
	leavers []stake   // whose old records have an item here
	wanter  *stake    // whose new record has
	// taking, if not nil, lets the wanter have the key from its holder.
	taking test
	// sources test the key as the source of a holder that gives way elsewhere.
	sources []test

	// held is what a read or a failed condition found at the key, if known.
	held   design.Item
	known  bool
	lapsed bool // held has expired
}

// plan lists a transaction's slots in order of first use.
type plan struct {
	changes []*change
	slots   []*slot
	byID    map[slotID]*slot
}

func (p *plan) slot(t *design.Table, item design.Item) *slot {
	id := slotOf(t, item)
	if p.byID[id] == nil {
		p.byID[id] = &slot{id: id, table: t, key: t.Key(item)}
		p.slots = append(p.slots, p.byID[id])
	}
	return p.byID[id]
}

// plan returns the actions that do the changes, given what is seen at some keys.
func (t *transaction) plan(ctx context.Context, a *attempt, seen map[slotID]design.Item) ([]*action, error) {
	if c := t.changes[0]; len(t.changes) == 1 && c.blind {
		return []*action{c.blindAction(a)}, nil
	}
	p := &plan{changes: t.changes, byID: map[slotID]*slot{}}
	for _, c := range t.changes {
		if err := p.add(c, a.view.Mirror); err != nil {
			return nil, blame(c.index, err)
		}
	}
	for _, s := range slices.Clone(p.slots) {
		if !s.known {
			s.held, s.known = seen[s.id]
		}
		if s.wanter == nil || s.held == nil {
			continue
		}
		if s.lapsed = a.expired(s.wanter.binding, s.held); !s.ours() && !s.inherit() {
			if err := p.contest(ctx, a, s); err != nil {
				return nil, blame(s.wanter.index, err)
			}
		}
	}
	return t.actions(a, p)
}

func (t *transaction) actions(a *attempt, p *plan) ([]*action, error) {
	var actions []*action
	for _, c := range t.changes {
		if !c.blind {
			continue
		}
		id := slotOf(c.at.Form.Table, c.at.Item)
		if c.mustRead = p.byID[id] != nil; c.mustRead {
			return nil, errAgain
		}
		p.byID[id] = &slot{}
		actions = append(actions, c.blindAction(a))
	}
	for _, s := range p.slots {
		act, err := s.action()
		if err != nil {
			return nil, blame(s.wanter.index, err)
		}
		actions = append(actions, act)
	}
	size := 0
	for _, act := range actions {
		size += ddb.ItemSize(act.put) + ddb.ItemSize(act.builder.Values)
	}
	return actions, checkLimits(len(actions), size)
}

func (p *plan) add(c *change, mirrored bool) error {
	if c.blind {
		return nil
	}
	s := p.slot(c.at.Form.Table, c.at.Item)
	if c.old != nil && slices.ContainsFunc(s.readers, func(r *change) bool { return r.old != nil }) {
		return errTwice
	}
	s.readers, s.held, s.known = append(s.readers, c), c.item, true
	if !c.writes {
		return nil
	}
	for _, f := range c.Forms {
		// An old record that cannot make a form's key has no item of that form.
		if key, err := f.Key(c.old); c.old != nil && key != nil && err == nil {
			s := p.slot(f.Table, key)
			s.leavers = append(s.leavers, stake{c, codec.Placed{Form: f, Item: key}})
		}
	}
	for _, item := range c.items {
		s := p.slot(item.Form.Table, item.Item)
		if s.wanter != nil {
			return fmt.Errorf("%w: operation %d needs it too", ErrTaken, s.wanter.index+1)
		}
		if item = c.sparingAliases(item); mirrored {
			item = c.sparingNewNames(item)
		}
		s.wanter = &stake{c, item}
	}
	return nil
}

// owners returns the tests, any of which makes an item at the key the
// transaction's own to replace or remove.
func (s *slot) owners() []codec.Owner {
	var all []codec.Owner
	for _, l := range s.leavers {
		all = append(all, l.Form.Owner(l.old))
	}
	// The item that is read is the record itself: one at a new key is another's.
	if w := s.wanter; w != nil && w.Form != w.Forms[0] {
		all = append(all, w.Form.Owner(w.now))
	}
	return all
}

// ours reports whether the item known to be at the key is the transaction's own.
func (s *slot) ours() bool {
	if i := slices.IndexFunc(s.readers, func(r *change) bool { return r.old != nil }); i >= 0 {
		return s.readers[i].writes
	}
	return slices.ContainsFunc(s.owners(), func(o codec.Owner) bool { return o.Holds(s.held) })
}

// contest settles a key that is wanted, and that another record's item holds.
func (p *plan) contest(ctx context.Context, a *attempt, s *slot) error {
	w := s.wanter
	form, err := a.identify(w.codec, s.table, s.held)
	if err != nil {
		return err
	}
	switch expiry := form.Entity.Expiry; {
	case form.Dormant && form.Entity == w.EntityCodec:
		s.taking = func(x *expr.Builder) expr.Expr { return slots.Owned(x, s.table, form.Identity()) }
	case form.Dormant:
	// Only a pending item can be a leftover. Once the new side is read, stores
	// that no longer write the old one may have made the holder.
	case form.Pending():
		err = p.consultSource(ctx, a, s, form)
	case form.Entity.Expired(s.held, a.options.Now()):
		s.taking = func(x *expr.Builder) expr.Expr { return slots.AsRead(x, s.table, s.held, []string{expiry}) }
	}
	if err != nil || s.taking != nil {
		return err
	}
	// After a move or a switch is taken back, other stores no longer keep the holder's item fresh.
	if (w.Shadow != nil || a.view.Last != nil && a.view.Switches > 0) && a.outdated(ctx) {
		return errAgain
	}
	// The key is made of fields that may be no part of the record's own.
	fields := strings.Join(w.Form.Copy.Paths[0].Fields(), ", ")
	return fmt.Errorf("%w: in %s, the key made of (%s) is held by an item of %s", ErrTaken, a.stage.TableName(s.table), fields, form)
}

// consultSource lets the wanter take a pending key that its holder has left.
func (p *plan) consultSource(ctx context.Context, a *attempt, s *slot, form *codec.Form) error {
	holder, err := slots.Hold(form, s.held)
	if err != nil {
		return a.aboutItem(ErrBadItem, s.table, s.key, err)
	}
	e := form.Entity
	items, err := a.confirmReads(ctx, p.changes, codec.Placed{Form: e.Source, Item: holder.SourceKey})
	if err != nil {
		return err
	}
	source := items[slotOf(e.Source.Table, holder.SourceKey)]
	claims, err := holder.Claims(source, a.options.Fills)
	if err != nil {
		return a.aboutItem(ErrBadItem, e.Source.Table, source, err)
	}
	expired := e.Expired(source, a.options.Now())
	if claims && !expired {
		return nil
	}
	s.taking = holder.StillHeld
	at := p.slot(e.Source.Table, holder.SourceKey)
	at.sources = append(at.sources, func(x *expr.Builder) expr.Expr {
		if claims {
			return slots.AsRead(x, e.Source.Table, source, []string{e.Expiry})
		}
		return slots.KeyInputsAsRead(x, e, source)
	})
	return nil
}
