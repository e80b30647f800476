package engine

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// canSkipRead reports whether a condition can stand in for reading the record. It cannot
// for a record with copies, since only the stored record says which of them to remove.
func (c *change) canSkipRead(a *attempt) bool {
	if !c.fixed || c.related != nil || c.If.Operator != Always && !c.If.sendable(c.binding, c.Forms[0], nil) {
		return false
	}
	switch c.Kind {
	case Put:
		return c.plain(c.version) && c.plain(c.created) && (c.version == "" || c.checksVersion())
	case Patch, Add:
		if !c.Returns || a.options.Tokens != TokensAlways {
			c.patch = c.planPatch(a)
		}
		return c.patch != nil
	case Update, Take:
		return false
	default:
		return true
	}
}

// plain reports whether a field is one attribute, which DynamoDB can test and change. So is no field.
func (b *binding) plain(name string) bool {
	f := b.Field(name)
	return name == "" || !slices.Contains(b.Layout.KeyOnly, name) && !b.filled(name) && (f == nil || f.Alias == "")
}

// inert reports whether a field is plain, and no key or other field is made from it.
func (b *binding) inert(name string) bool {
	return b.plain(name) && !slices.Contains(b.pathFields, name) && !b.feedsFill(name)
}

// readFreeAction returns the action of a write that skips the read. Its condition is
// stricter than the write's own, so if it fails, the next attempt reads the record and decides.
func (c *change) readFreeAction(a *attempt) *action {
	form := c.Forms[0]
	act := &action{table: form.Table, key: c.at.Item, readFree: c, builder: expr.Builder{BareKeys: c.patch != nil}}
	x := &act.builder
	tests := append(make([]expr.Expr, 0, 4), c.guard(a, x))
	if c.If.Operator != Always {
		tests = append(tests, c.If.expression(x, c.binding, form))
	}
	switch c.Kind {
	case Put, Restore:
		act.put = c.items[0].Item
		tests = append(append(tests, c.stampsHold(x)...), c.aliasesAgree(x)...)
	case Delete:
		act.remove = true
	case Patch, Add:
		act.update, tests = c.patchExpressions(x, tests)
	default:
		tests = append(tests, anything(x, form.Table))
	}
	act.condition = expr.And(tests...)
	return act
}

// guard tests that the key is empty, or holds a record of this entity that has not expired.
func (c *change) guard(a *attempt, x *expr.Builder) expr.Expr {
	form := c.Forms[0]
	var tests []expr.Expr
	if form.Shared {
		tests = append(tests, codec.Owned(x, form.Table, form.Identity()))
	}
	if name := c.expiry.Expiry; name != "" && (!c.repeatable() || c.created != "") {
		tests = append(tests, a.unexpired(x, c.attribute(name)))
	}
	if tests == nil {
		return expr.Expr{}
	}
	return expr.Or(x.Absent(form.Table.Partition.Name), expr.And(tests...))
}

// unexpired tests an expiry as DynamoDB does, which ignores one that is over five years old.
func (a *attempt) unexpired(x *expr.Builder, attribute string) expr.Expr {
	now := a.options.Now()
	return expr.Not(between(x, attribute, number(now.AddDate(-5, 0, 0).Unix()), number(now.Unix())))
}

// stampsHold tests the stored version. If the put sets a creation time, it also tests
// that none is stored, which a put would have to keep.
func (c *change) stampsHold(x *expr.Builder) []expr.Expr {
	var tests []expr.Expr
	if c.checksVersion() {
		if given := c.givenVersion(); ddb.Equal(given, number(0)) {
			tests = append(tests, x.Absent(c.version))
		} else {
			tests = append(tests, x.Is(c.version, given))
		}
	}
	if c.Kind == Put && c.created != "" && c.unset(c.created, c.want[c.created]) {
		tests = append(tests, x.Absent(c.created))
	}
	return tests
}

// anything is a condition that always holds, for an action that must have one.
func anything(x *expr.Builder, t *design.Table) expr.Expr {
	return expr.Or(x.Exists(t.Partition.Name), x.Absent(t.Partition.Name))
}
