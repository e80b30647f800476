package engine

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
	"github.com/keyshift-dev/keyshift/internal/slots"
)

// maxExpression is DynamoDB's limit on an expression, in bytes.
const maxExpression = 4096

// action returns what the transaction does at the key, and on what condition.
func (s *slot) action() (*action, error) {
	act := &action{table: s.table, key: s.key, slot: s}
	x := &act.builder
	var tests []expr.Expr
	for _, r := range s.readers {
		names, _ := r.relied()
		tests = append(tests, slots.AsRead(x, s.table, r.item, names))
	}
	for _, source := range s.sources {
		tests = append(tests, source(x))
	}
	var err error
	switch {
	case s.wanter != nil:
		var guard expr.Expr
		guard, err = s.fill(act)
		tests = append(tests, guard)
	case s.leavers == nil:
	case s.held != nil && !s.ours():
		// Were it only skipped, the key could become ours before the write lands.
		tests = append(tests, expr.Not(s.owned(x)))
	default:
		if p := s.premise(); p != nil {
			tests = append(tests, s.leaveOldSide(act, p))
		} else if act.remove = true; s.readers == nil {
			tests = append(tests, expr.Or(x.Absent(s.table.Partition.Name), s.owned(x)))
		}
	}
	act.condition = expr.And(tests...)
	return act, err
}

func (s *slot) owned(x *expr.Builder) expr.Expr {
	var tests []expr.Expr
	owners := s.owners()
	for i, o := range owners {
		if !slices.ContainsFunc(owners[:i], func(p codec.Owner) bool { return ddb.EqualItems(o.Equal, p.Equal) && slices.Equal(o.Has, p.Has) }) {
			tests = append(tests, slots.Owned(x, s.table, o))
		}
	}
	return expr.Or(tests...)
}

// fill makes the action store the wanter's item, and returns its guard.
//
// An update patches the items that stay at their keys, so that an attribute
// which another client adds meanwhile, and which no condition can name, survives.
// A pending copy may be stale, so it is patched only if it is as the old record
// implies, and replaced only if it is not. Any other copy keeps its differences:
// they are a foreign writer's, which verification must still find.
func (s *slot) fill(act *action) (expr.Expr, error) {
	w, x := s.wanter, &act.builder
	was, pending := s.patchable()
	names, _ := w.compared(w.Form, was, nil)
	missing := s.known && s.held == nil
	switch {
	case s.taking != nil:
		act.put = w.Item
		return s.taking(x), w.checkWhole()
	case w.oldSide() && s.readers == nil && was != nil && !pending:
		return s.patchOldSide(act, was), nil
	case w.oldSide() && s.leavers == nil && !w.repeatable():
		return s.createOldSide(act), w.checkWhole()
	case w.oldSide() && s.premise() != nil:
		return s.replaceOldSide(act, s.premise()), w.checkWhole()
	case was == nil || missing:
	case s.readers != nil:
		act.update = x.Update(was, w.Item)
		return expr.Expr{}, nil
	case !pending:
		act.update = x.Update(was, w.Item)
		return s.owned(x), nil
	case !s.known || agree(was, s.held, names):
		act.update = x.Update(was, w.Item)
		return slots.AsRead(x, s.table, was, names), nil
	}
	act.put = w.Item
	switch {
	case was != nil && missing:
		return x.Absent(s.table.Partition.Name), nil
	case was != nil:
		return expr.And(s.owned(x), expr.Not(slots.AsRead(x, s.table, was, names))), nil
	case s.readers != nil:
		return expr.Expr{}, w.checkWhole()
	}
	return expr.Or(x.Absent(s.table.Partition.Name), s.owned(x)), w.checkWhole()
}

// patchable returns the item that the wanter's update starts from at the key, or
// nil if the new item must be put whole, and whether that item is unverified.
func (s *slot) patchable() (was design.Item, pending bool) {
	w := s.wanter
	i := slices.IndexFunc(s.leavers, func(l stake) bool { return l.change == w.change })
	if i < 0 || w.puts() || w.lapsed {
		return nil, false
	}
	form := s.leavers[i].Form
	if was, pending = s.held, form.Pending() || w.Form.Pending(); s.readers == nil {
		was, _ = form.Encode(w.old) // Without it there is nothing to patch.
		if was != nil && !pending {
			w.doubtBackfills(was)
		}
	}
	if text := new(expr.Builder).Update(was, w.Item).Text(); text != nil && len(*text) > maxExpression-len("SET #999 = :999 ") {
		return nil, false
	}
	return was, pending
}

// backfilled returns the attributes that a backfill may not have reached yet.
func (w *stake) backfilled() []string {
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

// doubtBackfills changes an item so that a patch from it to the stake's sets or
// removes every backfilled attribute.
func (w *stake) doubtBackfills(was design.Item) {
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
