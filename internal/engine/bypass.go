package engine

import (
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
	"github.com/keyshift-dev/keyshift/internal/slots"
)

// After a cutover, a writer that bypasses the store changes only the old side,
// which stores no longer read. A store's write is still applied there, so that
// going back loses nothing. If it undoes such a change it also marks the item,
// and verification finds the mark as a difference from the new side. Only a write
// that is [Write.repeatable] replaces a record whatever it held, mark and all.
//
// A store that has seen a contract step looks like such a writer to one that has
// not. Their marks come after that step's verification, and nothing heeds them.

// The values of the mark: on a record's item, and on one that its record has left.
var (
	undone    types.AttributeValue = &types.AttributeValueMemberBOOL{Value: true}
	abandoned types.AttributeValue = &types.AttributeValueMemberS{Value: "deleted"}
)

func marked(item design.Item, mark types.AttributeValue) design.Item {
	item = maps.Clone(item)
	item[slots.BypassMark] = mark
	return item
}

// oldSide reports whether the form is the one that was read before a cutover.
func (w *stake) oldSide() bool { return w.Form == w.Source && w.Form != w.Forms[0] }

// createOldSide stores an item at a key that the new side implies is empty.
func (s *slot) createOldSide(act *action) expr.Expr {
	w, x := s.wanter, &act.builder
	if act.put = w.Item; s.held == nil {
		return x.Absent(s.table.Partition.Name)
	}
	if !s.lapsed { // DynamoDB expires the two sides at different times.
		act.put = marked(w.Item, undone)
	}
	return s.owned(x)
}

// patchOldSide updates an item that the new side implies is was.
func (s *slot) patchOldSide(act *action, was design.Item) expr.Expr {
	w, x := s.wanter, &act.builder
	switch names := w.overwritten(was); {
	case !s.contradicts(was, names):
		act.update = x.Update(was, w.Item)
		return expr.And(s.owned(x), slots.AsRead(x, s.table, was, names))
	case s.held == nil:
		act.put = marked(w.Item, undone)
		return x.Absent(s.table.Partition.Name)
	}
	act.update = x.Update(was, marked(w.Item, undone))
	return s.owned(x)
}

// premise is an item of the old side as the new side implies it, for a write that
// rests on what it read and has no patch for that item.
type premise struct {
	*change
	was   design.Item
	names []string // the attributes to compare
}

// premise returns nil if the key has none.
func (s *slot) premise() *premise {
	for _, l := range s.leavers {
		if s.readers != nil || !l.oldSide() || l.repeatable() || l.lapsed {
			continue
		}
		if was, _ := l.Form.Encode(l.old); was != nil { // Without it there is nothing to compare.
			names, _ := l.compared(l.Form, was, []string{slots.BypassMark})
			return &premise{l.change, was, l.certain(names)}
		}
	}
	return nil
}

// replaceOldSide puts the wanter's item in the place of the premise's.
func (s *slot) replaceOldSide(act *action, p *premise) expr.Expr {
	x := &act.builder
	if act.put = s.wanter.Item; !s.contradicts(p.was, p.names) {
		return expr.And(s.owned(x), slots.AsRead(x, s.table, p.was, p.names))
	}
	act.put = marked(act.put, undone)
	return expr.Or(x.Absent(s.table.Partition.Name), s.owned(x))
}

// leaveOldSide deletes the premise's item, or keeps it as evidence.
func (s *slot) leaveOldSide(act *action, p *premise) expr.Expr {
	x := &act.builder
	switch {
	case !s.contradicts(p.was, p.names):
		act.remove = true
		return expr.And(s.owned(x), slots.AsRead(x, s.table, p.was, p.names))
	case s.held != nil:
		act.update = x.Update(nil, design.Item{slots.BypassMark: abandoned})
		return s.owned(x)
	case p.now != nil: // The other writer deleted a record that lives on at another key.
		act.put = marked(p.was, abandoned)
	}
	return x.Absent(s.table.Partition.Name)
}

// contradicts reports whether the key is known not to hold was, in these attributes.
func (s *slot) contradicts(was design.Item, names []string) bool {
	return s.known && (s.held == nil || !agree(was, s.held, names))
}

// inherit gives the wanter a key at which only evidence is left, and reports
// whether it is one. The evidence passes to the wanter's item.
func (s *slot) inherit() bool {
	if !s.wanter.oldSide() || !ddb.Equal(s.held[slots.BypassMark], abandoned) {
		return false
	}
	s.wanter.Item = marked(s.wanter.Item, undone)
	s.taking = func(x *expr.Builder) expr.Expr { return x.Is(slots.BypassMark, abandoned) }
	return true
}

// overwritten returns the attributes that a patch from was changes, other than
// those in doubt, as far as one condition can compare them.
func (w *stake) overwritten(was design.Item) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(w.Item))
	slices.Sort(names)
	names = w.certain(slices.DeleteFunc(slices.Compact(names), func(name string) bool { return ddb.Equal(was[name], w.Item[name]) }))
	return names[:min(len(names), expr.MaxCompared/2)]
}

// certain drops the attributes in which the sides may differ with no other writer.
func (w *stake) certain(names []string) []string {
	// A field that is read from a key may be spelt in another way here.
	doubted := append(w.backfilled(), w.Layout.KeyOnly...)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(doubted, name) })
}

// renames returns the fields whose new name is read while their old one is still
// written, unless the write replaces the record whatever it held. In place, only a
// writer that bypasses the store makes the two names differ.
func (c *change) renames() (fields []design.Field) {
	for _, f := range c.Fields {
		if f.Alias != "" && !f.Pending && !c.repeatable() {
			fields = append(fields, f)
		}
	}
	return fields
}

// converted is [change.renames] for conversions, each as a field whose Alias is the old one.
func (c *change) converted() (fields []design.Field) {
	for _, f := range c.Fills {
		if f.Kind == design.Converted && !f.Pending && !c.repeatable() {
			fields = append(fields, design.Field{Name: c.Current(f.Outputs[0]), Alias: c.Current(f.Inputs[0])})
		}
	}
	return fields
}

// sparingAliases returns a new item with each old name that differs left as it is
// stored. It never leaves one without its new name: a contract step takes that for
// another writer's doing.
func (c *change) sparingAliases(p codec.Placed) codec.Placed {
	if p.Form != c.Forms[0] || c.old == nil || c.lapsed {
		return p
	}
	for _, f := range c.renames() {
		if stored := c.item; !ddb.Equal(stored[f.Alias], stored[f.Name]) && (p.Item[f.Name] != nil || stored[f.Name] == nil) {
			p.Item = maps.Clone(p.Item)
			set(p.Item, f.Alias, stored[f.Alias])
		}
	}
	for _, f := range c.converted() {
		// Reading the record has made its old field from the new one, if they differed.
		if stored := c.item[f.Alias]; !codec.Absent(stored) && !ddb.Equal(stored, c.old[f.Alias]) && (p.Item[f.Name] != nil || codec.Absent(c.item[f.Name])) {
			p.Item = maps.Clone(p.Item)
			p.Item[f.Alias] = stored
		}
	}
	return p
}

// aliasesAgree tests that a put without a read has no old name to spare.
func (c *change) aliasesAgree(x *expr.Builder) (tests []expr.Expr) {
	for _, f := range c.renames() {
		tests = append(tests, expr.Or(expr.Raw(x.Name(f.Alias)+" = "+x.Name(f.Name)), expr.And(x.Absent(f.Alias), x.Absent(f.Name))))
	}
	for _, f := range c.converted() {
		tests = append(tests, x.Absent(f.Alias)) // Only a read can compare it with its new field.
	}
	return tests
}

// sparingNewNames returns a new item with the new name of each pending rename or
// conversion left as it is stored, unless the write changes that field. Under a
// mirror it may hold a foreign writer's value that the follower has yet to see.
func (c *change) sparingNewNames(p codec.Placed) codec.Placed {
	if p.Form != c.Forms[0] || c.old == nil || c.lapsed || c.puts() {
		return p
	}
	for _, f := range c.Fields {
		converting := slices.ContainsFunc(c.Fills, func(fill design.Fill) bool { return fill.Pending && c.among(fill.Outputs, f.Name) })
		if stored := c.item[f.Name]; (f.Pending || converting) && stored != nil && ddb.Equal(c.old[f.Name], c.now[f.Name]) {
			p.Item = maps.Clone(p.Item)
			p.Item[f.Name] = stored
		}
	}
	return p
}
