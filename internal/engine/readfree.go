package engine

import (
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// canSkipRead reports whether a condition can stand in for reading the record. It cannot
// for a record with copies, since only the stored record says which of them to remove.
func (c *change) canSkipRead() bool {
	if !c.fixed || c.related != nil || c.If.Operator != Always && !c.If.sendable(c.binding, c.Forms[0], nil) {
		return false
	}
	// A plain field is one attribute, which DynamoDB can test and change.
	plain := func(name string) bool {
		return name == "" || !slices.Contains(c.Layout.KeyOnly, name) && !c.filled(name) &&
			(c.lookup.Field(name) == nil || c.lookup.Field(name).Alias == "")
	}
	// Nothing is derived from an inert field. Whoever changes any other must write what is
	// derived from it too, because a backfill skips an item that changes under it.
	inert := func(name string) bool {
		return plain(name) && !slices.Contains(c.pathFields, name) && !c.feedsFill(name)
	}
	switch c.Kind {
	case Put:
		return plain(c.version) && plain(c.created) && (c.version == "" || c.checksVersion())
	case Add:
		field := c.name(c.Field)
		_, ranged := c.Ranges[c.Field]
		return ranged && inert(field) && inert(c.version) && inert(c.updated) && field != c.version && field != c.updated && field != c.expiry.Expiry
	case Update, Take:
		return false
	default:
		return true
	}
}

// readFreeAction returns the action of a write that skips the read. Its condition is
// stricter than the write's own, so if it fails, the next attempt reads the record and decides.
func (c *change) readFreeAction(a *attempt) *action {
	form := c.Forms[0]
	act := &action{table: form.Table, key: c.at.Item, readFree: c}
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
	case Add:
		field := c.name(c.Field)
		tests = append(tests, x.Exists(form.Table.Partition.Name), c.Ranges[c.Field].allows(x, field, c.Amount))
		if r, ok := c.Ranges[c.program.declared.Version]; ok && c.version != "" {
			tests = append(tests, r.allows(x, c.version, 1))
		}
		act.update = c.addition(a, x)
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
		now := a.options.Now()
		tests = append(tests, expr.Not(between(x, c.attribute(name), number(now.AddDate(-5, 0, 0).Unix()), number(now.Unix()))))
	}
	if tests == nil {
		return expr.Expr{}
	}
	return expr.Or(x.Absent(form.Table.Partition.Name), expr.And(tests...))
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

// addition returns the update expression of an Add.
func (c *change) addition(a *attempt, x *expr.Builder) expr.Expr {
	sums := []string{x.Name(c.name(c.Field)) + " " + x.Value(number(c.Amount))}
	if c.version != "" {
		sums = append(sums, x.Name(c.version)+" "+x.Value(number(1)))
	}
	text := "ADD " + strings.Join(sums, ", ")
	if c.updated != "" {
		text += " SET " + x.Name(c.updated) + " = " + x.Value(c.timestamp(c.updated, a.options.Now()))
	}
	return expr.Raw(text)
}

// anything is a condition that always holds, for an action that must have one.
func anything(x *expr.Builder, t *design.Table) expr.Expr {
	return expr.Or(x.Exists(t.Partition.Name), x.Absent(t.Partition.Name))
}
