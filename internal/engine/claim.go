package engine

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// test builds a condition, with the placeholders of the action that it is part of.
type test func(*expr.Builder) expr.Expr

// recordItem is one item of a change's old or new record.
type recordItem struct {
	*change
	codec.Placed
}

// keyClaim gathers everything that a transaction needs of one key, because DynamoDB
// allows it only one action there.
type keyClaim struct {
	address address
	table   *design.Table
	key     design.Item

	readers  []*change    // the changes that read their record at this key
	outgoing []recordItem // the items that old records have here
	incoming *recordItem  // the item that a new record puts here
	// taking, if not nil, is the condition on which incoming replaces another record's item.
	taking test
	// sources test that this item, which another record's copy was made from, is as it
	// was read. The transaction takes the key of that copy.
	sources []test

	// held is the item that a read or a failed condition found at the key, if known is set.
	held    design.Item
	known   bool
	expired bool // held has expired
}

// action returns what the transaction does at the key, and on what condition.
func (s *keyClaim) action() (*action, error) {
	act := &action{table: s.table, key: s.key, claim: s}
	x := &act.builder
	var tests []expr.Expr
	for _, r := range s.readers {
		names, _ := r.mustMatch()
		tests = append(tests, codec.AsRead(x, s.table, r.item, names))
	}
	for _, source := range s.sources {
		tests = append(tests, source(x))
	}
	var err error
	switch {
	case s.incoming != nil:
		var guard expr.Expr
		guard, err = s.store(act)
		tests = append(tests, guard)
	case s.outgoing == nil:
	case s.held != nil && !s.ours():
		// Another record has the key, so its item stays. The key is still tested: it could
		// become this record's before the write lands, and that item would be orphaned.
		tests = append(tests, expr.Not(s.owned(x)))
	default:
		if p := s.expected(); p != nil {
			tests = append(tests, s.leaveOldSide(act, p))
		} else if act.remove = true; s.readers == nil {
			tests = append(tests, expr.Or(x.Absent(s.table.Partition.Name), s.owned(x)))
		}
	}
	act.condition = expr.And(tests...)
	return act, err
}

// owners returns tests of the item at the key. One that passes any of them belongs to a
// record of this transaction, which may therefore replace or remove it.
func (s *keyClaim) owners() []codec.Owner {
	var all []codec.Owner
	for _, l := range s.outgoing {
		all = append(all, l.Form.Owner(l.old))
	}
	// A copy at a new key may be a leftover of this record. A primary item there never is:
	// it would be another record with the same key.
	if w := s.incoming; w != nil && w.Form != w.Forms[0] {
		all = append(all, w.Form.Owner(w.now))
	}
	return all
}

// ours reports whether the item known to be at the key is the transaction's own.
func (s *keyClaim) ours() bool {
	if i := slices.IndexFunc(s.readers, func(r *change) bool { return r.old != nil }); i >= 0 {
		return s.readers[i].writes
	}
	return slices.ContainsFunc(s.owners(), func(o codec.Owner) bool { return o.Holds(s.held) })
}

// owned is the condition that the item at the key passes one of the owners' tests.
func (s *keyClaim) owned(x *expr.Builder) expr.Expr {
	var tests []expr.Expr
	owners := s.owners()
	for i, o := range owners {
		if !slices.ContainsFunc(owners[:i], func(p codec.Owner) bool { return ddb.EqualItems(o.Equal, p.Equal) && slices.Equal(o.Has, p.Has) }) {
			tests = append(tests, codec.Owned(x, s.table, o))
		}
	}
	return expr.Or(tests...)
}

// store makes the action write the incoming item, and returns the condition for that.
//
// An update patches an item that stays at its key. An attribute that another client adds
// meanwhile then survives, though no condition can name it. A copy that is not verified yet
// may be stale, so it is patched only if it matches the old record, and is otherwise put
// whole. Any other copy keeps its differences: a foreign writer made them, and verification
// must still find them.
func (s *keyClaim) store(act *action) (expr.Expr, error) {
	w, x := s.incoming, &act.builder
	was, pending := s.patchable()
	names, _ := w.compared(w.Form, was, nil)
	missing := s.known && s.held == nil
	switch {
	case s.taking != nil:
		act.put = w.Item
		return s.taking(x), w.checkWhole()
	case w.oldSide() && s.readers == nil && was != nil && !pending:
		return s.patchOldSide(act, was), nil
	case w.oldSide() && s.outgoing == nil && !w.repeatable():
		return s.createOldSide(act), w.checkWhole()
	case w.oldSide() && s.expected() != nil:
		return s.replaceOldSide(act, s.expected()), w.checkWhole()
	case was == nil || missing:
	case s.readers != nil:
		act.update = x.Update(was, w.Item)
		return expr.Expr{}, nil
	case !pending:
		act.update = x.Update(was, w.Item)
		return s.owned(x), nil
	case !s.known || agree(was, s.held, names):
		act.update = x.Update(was, w.Item)
		return codec.AsRead(x, s.table, was, names), nil
	}
	act.put = w.Item
	switch {
	case was != nil && missing:
		return x.Absent(s.table.Partition.Name), nil
	case was != nil:
		return expr.And(s.owned(x), expr.Not(codec.AsRead(x, s.table, was, names))), nil
	case s.readers != nil:
		return expr.Expr{}, w.checkWhole()
	}
	return expr.Or(x.Absent(s.table.Partition.Name), s.owned(x)), w.checkWhole()
}

// patchable returns the item that an update is expected to find at the key, and whether
// that item is not verified yet. It returns nil if the new item must be put whole.
func (s *keyClaim) patchable() (was design.Item, pending bool) {
	w := s.incoming
	i := slices.IndexFunc(s.outgoing, func(l recordItem) bool { return l.change == w.change })
	if i < 0 || w.puts() || w.expired {
		return nil, false
	}
	form := s.outgoing[i].Form
	if was, pending = s.held, form.Pending() || w.Form.Pending(); s.readers == nil {
		was, _ = form.Encode(w.old) // Without it there is nothing to patch.
		if was != nil && !pending {
			w.forgetBackfills(was)
		}
	}
	if text := new(expr.Builder).Update(was, w.Item).Text(); text != nil && len(*text) > maxExpression-len("SET #999 = :999 ") {
		return nil, false
	}
	return was, pending
}

// backfilled returns the attributes that a backfill may not have reached yet.
func (w *recordItem) backfilled() []string {
	names := slices.Clone(w.Form.Derived())
	for _, f := range w.Fields {
		if f.Alias != "" || w.filled(f.Name) {
			names = append(names, f.Name)
		}
		// An old name was there before any backfill, unless it too is computed.
		if f.Alias != "" && !w.filled(f.Name) && !slices.Contains(w.Layout.KeyOnly, f.Name) {
			names = slices.DeleteFunc(names, func(name string) bool { return name == f.Alias })
		}
	}
	return names
}

// forgetBackfills changes the expected item so that a patch from it sets or removes every
// backfilled attribute, whether or not the backfill has reached the stored item.
func (w *recordItem) forgetBackfills(was design.Item) {
	key := w.Form.Table.Key(was)
	for _, name := range w.backfilled() {
		switch {
		case key[name] != nil:
		case w.Item[name] != nil:
			delete(was, name)
		default:
			was[name] = nil
		}
	}
}

func agree(a, b design.Item, names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !ddb.Equal(a[name], b[name]) })
}
