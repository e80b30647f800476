package engine

import (
	"context"
	"errors"
	"maps"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// Outcome is what an attempt of [Engine.TransactWith] makes of one write. Its records are
// as a read would return them.
type Outcome struct {
	// Before is nil if there is no record. After is nil if the record is deleted, or Err is set.
	Before, After design.Item
	// Writes is false if the write is left out, because it failed or changes nothing.
	Writes bool
	Err    error
}

// Extra is a put or a check in the ledger.
type Extra struct {
	// Table is the physical name, and Key the item's primary key.
	Table string
	Key   design.Item
	// Put is the whole item to store. If it is nil, the extra only tests If.
	Put design.Item
	// If builds the condition. It may be nil for a put.
	If func(*expr.Builder) expr.Expr
	// note says that the item is one of [Notes].
	note bool
}

// ErrExtraFailed says that the condition of an [Extra] does not hold. Nothing was written.
var ErrExtraFailed = errors.New("the condition on an item outside the design does not hold")

// TransactWith is [Engine.Transact] for a caller that records what it did in the same
// transaction. Every write reads its record. One that fails by itself, or changes nothing,
// is left out, and the rest go on.
//
// Each attempt calls describe once, after its reads, and commits the extras that it returns.
func (e *Engine) TransactWith(ctx context.Context, writes []Write, describe func([]Outcome) ([]Extra, error)) error {
	t := e.newTransaction(writes...)
	t.describe = describe
	for _, c := range t.given {
		c.mustRead, c.optional = true, true
	}
	return t.run(ctx)
}

// addExtras leaves out the changes that write nothing, and asks for the extras.
func (t *transaction) addExtras(a *attempt) error {
	outcomes := make([]Outcome, len(t.given))
	t.changes, t.extras = nil, nil
	for i, c := range t.given {
		if outcomes[i] = c.outcome(a); outcomes[i].Writes {
			t.changes = append(t.changes, c)
		}
	}
	extras, err := t.describe(outcomes)
	for _, extra := range extras {
		t.extras = append(t.extras, &action{extra: &extra})
	}
	return err
}

func (c *change) outcome(a *attempt) Outcome {
	o := Outcome{Writes: c.writes, Err: c.skipped}
	if !c.expired {
		o.Before = c.own(maps.Clone(c.old))
	}
	switch {
	case o.Err != nil:
	case !c.writes:
		o.After = o.Before
	case c.now != nil:
		o.After, o.Err = a.image(c.binding, c.Forms[0], c.items[0].Item)
	}
	o.Writes = o.Writes && o.Err == nil
	return o
}

// extraActions returns one action for each item of the extras and the notes of moves. It has all
// their conditions, and the last of their puts.
func (t *transaction) extraActions(ctx context.Context, a *attempt) (actions []*action, _ error) {
	notes, err := a.noteMoves(ctx, t.changes)
	if err != nil || notes == nil && t.extras == nil {
		return nil, err
	}
	var extras []Extra
	for _, act := range t.extras {
		if act.extra == nil { // It is a relay's own.
			actions = append(actions, act)
		} else {
			extras = append(extras, *act.extra)
		}
	}
	table, byKey := a.ledgerTable(), map[address]*action{}
	for _, e := range append(extras, notes...) {
		at := addressIn(table, e.Key)
		act := byKey[at]
		if act == nil {
			act = &action{table: table, physical: e.Table, key: e.Key, extra: &e}
			byKey[at], actions = act, append(actions, act)
		}
		if e.Put != nil {
			act.put = e.Put
		}
		if e.If != nil {
			act.condition = expr.And(act.condition, e.If(&act.builder))
		}
	}
	return actions, nil
}
