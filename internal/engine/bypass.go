package engine

import (
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// This file keeps the evidence of foreign writers during a move.
//
// After a cutover, a writer that bypasses the store changes only the old side, which
// stores no longer read. Stores still write that side, so that going back loses nothing.
// A store's write could therefore hide the foreign change from verification. So when it
// overwrites one it marks the item, and verification finds the mark as a difference
// between the sides. Only a [Write.repeatable] write replaces a record whatever it held,
// mark and all.
//
// A store that has seen a contract step writes only the new side, so a store that has not
// may mark the old one. That happens after the step's verification, and does no harm.

// The values of the mark. undone is on an item whose foreign change was overwritten, and
// abandoned on one that is kept only as evidence, after its record has moved or gone.
var (
	undone    types.AttributeValue = &types.AttributeValueMemberBOOL{Value: true}
	abandoned types.AttributeValue = &types.AttributeValueMemberS{Value: "deleted"}
)

func marked(item design.Item, mark types.AttributeValue) design.Item {
	item = maps.Clone(item)
	item[codec.BypassMark] = mark
	return item
}

// oldSide reports whether the form is the one that was read before a cutover.
func (w *recordItem) oldSide() bool { return w.Form == w.Source && w.Form != w.Forms[0] }

// createOldSide puts an item at a key that should be empty, since the new side has no such record.
func (s *keyClaim) createOldSide(act *action) expr.Expr {
	w, x := s.incoming, &act.builder
	if act.put = w.Item; s.held == nil {
		return x.Absent(s.table.Partition.Name)
	}
	if !s.expired { // DynamoDB expires the two sides at different times.
		act.put = marked(w.Item, undone)
	}
	return s.owned(x)
}

// patchOldSide updates an item that should equal was, which is made from the new side.
func (s *keyClaim) patchOldSide(act *action, was design.Item) expr.Expr {
	w, x := s.incoming, &act.builder
	switch names := w.overwritten(was); {
	case !s.contradicts(was, names):
		act.update = x.Update(was, w.Item)
		return expr.And(s.owned(x), codec.AsRead(x, s.table, was, names))
	case s.held == nil:
		act.put = marked(w.Item, undone)
		return x.Absent(s.table.Partition.Name)
	}
	act.update = x.Update(was, marked(w.Item, undone))
	return s.owned(x)
}

// expected is what an item of the old side should be, given the new side. A write that
// replaces or removes the item compares it with this first.
type expected struct {
	*change
	was   design.Item
	names []string // the attributes to compare
}

// expected returns nil unless the write must compare the item at the key.
func (s *keyClaim) expected() *expected {
	for _, l := range s.outgoing {
		if s.readers != nil || !l.oldSide() || l.repeatable() || l.expired {
			continue
		}
		if was, _ := l.Form.Encode(l.old); was != nil { // Without it there is nothing to compare.
			names, _ := l.compared(l.Form, was, []string{codec.BypassMark})
			return &expected{l.change, was, l.certain(names)}
		}
	}
	return nil
}

// replaceOldSide puts the incoming item in place of the expected one.
func (s *keyClaim) replaceOldSide(act *action, p *expected) expr.Expr {
	x := &act.builder
	if act.put = s.incoming.Item; !s.contradicts(p.was, p.names) {
		return expr.And(s.owned(x), codec.AsRead(x, s.table, p.was, p.names))
	}
	act.put = marked(act.put, undone)
	return expr.Or(x.Absent(s.table.Partition.Name), s.owned(x))
}

// leaveOldSide deletes the expected item. If the stored one differs, it is kept as evidence.
func (s *keyClaim) leaveOldSide(act *action, p *expected) expr.Expr {
	x := &act.builder
	switch {
	case !s.contradicts(p.was, p.names):
		act.remove = true
		return expr.And(s.owned(x), codec.AsRead(x, s.table, p.was, p.names))
	case s.held != nil:
		act.update = x.Update(nil, design.Item{codec.BypassMark: abandoned})
		return s.owned(x)
	case p.now != nil: // The other writer deleted a record that lives on at another key.
		act.put = marked(p.was, abandoned)
	}
	return x.Absent(s.table.Partition.Name)
}

// contradicts reports whether the key is known not to hold was, in these attributes.
func (s *keyClaim) contradicts(was design.Item, names []string) bool {
	return s.known && (s.held == nil || !agree(was, s.held, names))
}

// inherit reports whether the key holds only evidence. If so, the incoming item takes
// the key, and carries the mark on.
func (s *keyClaim) inherit() bool {
	if !s.incoming.oldSide() || !ddb.Equal(s.held[codec.BypassMark], abandoned) {
		return false
	}
	s.incoming.Item = marked(s.incoming.Item, undone)
	s.taking = func(x *expr.Builder) expr.Expr { return x.Is(codec.BypassMark, abandoned) }
	return true
}

// overwritten returns the attributes that a patch from was changes, and that must agree on
// both sides, up to as many as a condition can compare.
func (w *recordItem) overwritten(was design.Item) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(w.Item))
	slices.Sort(names)
	names = w.certain(slices.DeleteFunc(slices.Compact(names), func(name string) bool { return ddb.Equal(was[name], w.Item[name]) }))
	return names[:min(len(names), expr.MaxCompared/2)]
}

// certain drops the attributes in which the sides may differ even with no foreign writer.
func (w *recordItem) certain(names []string) []string {
	// A field that is read from a key may be spelt in another way here.
	doubted := append(w.backfilled(), w.Layout.KeyOnly...)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(doubted, name) })
}
