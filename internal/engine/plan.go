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
)

// plan lists a transaction's key claims, in order of first use.
type plan struct {
	changes   []*change
	claims    []*keyClaim
	byAddress map[address]*keyClaim
}

// claim returns the claim on an item's key, and adds it if need be.
func (p *plan) claim(t *design.Table, item design.Item) *keyClaim {
	at := addressIn(t, item)
	if p.byAddress[at] == nil {
		p.byAddress[at] = &keyClaim{address: at, table: t, key: t.Key(item)}
		p.claims = append(p.claims, p.byAddress[at])
	}
	return p.byAddress[at]
}

// plan returns the actions that do the changes. seen has the items that the conditions of
// earlier plans failed on.
func (t *transaction) plan(ctx context.Context, a *attempt, seen map[address]design.Item) ([]*action, error) {
	if len(t.changes) == 1 && t.changes[0].readFree {
		return []*action{t.changes[0].readFreeAction(a)}, nil
	}
	p := &plan{changes: t.changes, byAddress: map[address]*keyClaim{}}
	for _, c := range t.changes {
		if err := p.add(c, a.view.Mirror); err != nil {
			return nil, blame(c.index, err)
		}
	}
	for _, s := range slices.Clone(p.claims) {
		if !s.known {
			s.held, s.known = seen[s.address]
		}
		if s.incoming == nil || s.held == nil {
			continue
		}
		if s.expired = a.expired(s.incoming.binding, s.held); !s.ours() && !s.inherit() {
			if err := p.resolveHolder(ctx, a, s); err != nil {
				return nil, blame(s.incoming.index, err)
			}
		}
	}
	extras, err := t.extraActions(ctx, a)
	if err != nil {
		return nil, err
	}
	return p.actions(a, extras)
}

// actions returns one action for each key. A read-free write whose key is claimed by
// another write must read after all, so that the two can share an action.
func (p *plan) actions(a *attempt, extras []*action) ([]*action, error) {
	var actions []*action
	for _, c := range p.changes {
		if !c.readFree {
			continue
		}
		id := addressOf(c.at)
		if c.mustRead = p.byAddress[id] != nil; c.mustRead {
			return nil, errAgain
		}
		p.byAddress[id] = &keyClaim{}
		actions = append(actions, c.readFreeAction(a))
	}
	for _, s := range p.claims {
		act, err := s.action()
		if err != nil {
			return nil, blame(s.incoming.index, err)
		}
		actions = append(actions, act)
	}
	actions, size := append(actions, extras...), 0
	for _, act := range actions {
		size += ddb.ItemSize(act.put) + ddb.ItemSize(act.builder.Values)
	}
	return actions, checkLimits(len(actions), size)
}

// add claims the key that a change read, and the keys of its old and new items.
func (p *plan) add(c *change, mirrored bool) error {
	if c.readFree {
		return nil
	}
	s := p.claim(c.at.Form.Table, c.at.Item)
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
			s := p.claim(f.Table, key)
			s.outgoing = append(s.outgoing, recordItem{c, codec.Placed{Form: f, Item: key}})
		}
	}
	for _, item := range c.items {
		s := p.claim(item.Form.Table, item.Item)
		if s.incoming != nil {
			return fmt.Errorf("%w: operation %d needs it too", ErrTaken, s.incoming.index+1)
		}
		if item = c.sparingAliases(item); mirrored {
			item = c.sparingNewNames(item)
		}
		s.incoming = &recordItem{c, item}
	}
	return nil
}

// resolveHolder decides about a key that the transaction needs, and that another record's
// item holds. It sets s.taking if that item may be replaced, and otherwise gives [ErrTaken].
func (p *plan) resolveHolder(ctx context.Context, a *attempt, s *keyClaim) error {
	w := s.incoming
	form, err := a.identify(w.codec, s.table, s.held)
	if err != nil {
		return err
	}
	switch expiry := form.Entity.Expiry; {
	case form.Dormant && form.Entity == w.EntityCodec:
		s.taking = func(x *expr.Builder) expr.Expr { return codec.Owned(x, s.table, form.Identity()) }
	case form.Dormant:
	// The old side is consulted only before the cutover. After it, the holder may be a
	// real record that was made by a store which no longer writes the old side.
	case form.Pending():
		err = p.consultSource(ctx, a, s, form)
	case form.Entity.Expired(s.held, a.options.Now()):
		s.taking = func(x *expr.Builder) expr.Expr { return codec.AsRead(x, s.table, s.held, []string{expiry}) }
	}
	if err != nil || s.taking != nil {
		return err
	}
	// If the step has just been taken back, the holder may be a stale item that this store
	// alone still heeds.
	if (w.Shadow != nil || w.group != nil || a.view.Last != nil && a.view.Switches > 0) && a.outdated(ctx) {
		return errAgain
	}
	// The key is made of fields that may be no part of the record's own.
	fields := strings.Join(w.Form.Copy.Paths[0].Fields(), ", ")
	return fmt.Errorf("%w: in %s, the key made of (%s) is held by an item of %s", ErrTaken, a.stage.TableName(s.table), fields, form)
}

// consultSource handles a holder on a side that is not verified yet. It reads the record
// that the holder is a copy of, and takes the key if that record no longer needs it. The
// transaction then tests that both items are still as they were read.
func (p *plan) consultSource(ctx context.Context, a *attempt, s *keyClaim, form *codec.Form) error {
	holder, err := codec.Hold(form, s.held)
	if err != nil {
		return a.aboutItem(ErrBadItem, s.table, s.key, err)
	}
	e := form.Entity
	items, err := a.confirmReads(ctx, p.changes, codec.Placed{Form: e.Source, Item: holder.SourceKey})
	if err != nil {
		return err
	}
	source := items[addressIn(e.Source.Table, holder.SourceKey)]
	claims, err := holder.Claims(source, a.options.Fills)
	if err != nil {
		return a.aboutItem(ErrBadItem, e.Source.Table, source, err)
	}
	expired := e.Expired(source, a.options.Now())
	if claims && !expired {
		return nil
	}
	s.taking = holder.StillHeld
	at := p.claim(e.Source.Table, holder.SourceKey)
	at.sources = append(at.sources, func(x *expr.Builder) expr.Expr {
		if claims {
			return codec.AsRead(x, e.Source.Table, source, []string{e.Expiry})
		}
		return codec.KeyInputsAsRead(x, e, source)
	})
	return nil
}
