package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/request"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// edit is a program's write of one item, on its way to becoming a store's write of one record.
type edit struct {
	*request.Write
	table *table
	slot  *engine.Slot
	// before and after are the item as the program sees it, or nil.
	before, after design.Item
	writes        bool
}

var kinds = map[string]request.Kind{"PutItem": request.Put, "UpdateItem": request.Update, "DeleteItem": request.Delete}

func (c *call) write(ctx context.Context, tables []*table) (wire.Reply, error) {
	if plainWrites(tables) {
		return c.passWrite(ctx, c.request.Op, c.request.Body)
	}
	w, err := request.ParseWrite(kinds[c.request.Op], c.request.Body)
	if err != nil {
		return wire.Reply{}, err
	}
	e, err := c.newEdit(w)
	if err != nil {
		return wire.Reply{}, err
	} else if e == nil {
		return c.passWrite(ctx, c.request.Op, c.request.Body)
	}
	ctx, used := meter(ctx, w.Reports, w.Table)
	if err := c.writeOne(ctx, e); err != nil {
		return wire.Reply{}, err
	}
	reply := struct {
		Attributes       wire.Attributes
		ConsumedCapacity *capacity
	}{w.Returned(e.before, e.after), used}
	if len(reply.Attributes) == 0 {
		reply.Attributes = nil
	}
	return wire.Success(wire.Encode(reply)), nil
}

// meter returns a context in which the engine adds up what it consumes, if the program asks for that.
func meter(ctx context.Context, asked request.Reports, table string) (context.Context, *capacity) {
	if !wantsCapacity(asked) {
		return ctx, nil
	}
	var mu sync.Mutex
	used := &capacity{table, new(0.0)}
	return engine.WithMeter(ctx, func(read, write float64) {
		mu.Lock()
		defer mu.Unlock()
		*used.CapacityUnits += read + write
	}), used
}

func (c *call) writeOne(ctx context.Context, e *edit) error {
	defer c.takeTurn(ctx, string(e.table.spoken.AppendKey([]byte(e.Table), e.Item)))()
	if !c.View().Leased() {
		return engine.ErrRetry // A reply after the lease may leave the write in doubt.
	}
	slots := []*engine.Slot{e.slot}
	if err := c.Read(ctx, slots); err != nil {
		return err
	}
	if failed, err := c.evaluate(e); err != nil {
		return err
	} else if failed != nil {
		return failed
	}
	if !e.writes {
		return nil // The consistent read was the whole operation.
	}
	return c.Commit(ctx, slots, nil)
}

// takeTurn waits for this gateway's earlier writes of an item, since of those that read it together only one can commit.
// That only saves requests, so the wait is short. The caller must call done.
func (g *Gateway) takeTurn(ctx context.Context, item string) (done func()) {
	mine := make(chan struct{})
	if earlier, waits := g.turns.Swap(item, mine); waits {
		select {
		case <-earlier.(chan struct{}):
		case <-ctx.Done():
		case <-time.After(patience / 3):
		}
	}
	return func() {
		g.turns.CompareAndDelete(item, mine)
		close(mine)
	}
}

// newEdit checks a write as far as it can without reading. It returns nil if DynamoDB can take the write as it is.
func (c *call) newEdit(w *request.Write) (*edit, error) {
	t := c.tables[w.Table]
	if t == nil || t.plainWrites {
		return nil, nil
	}
	if err := checkKey(t.spoken, w); err != nil {
		return nil, err
	}
	key := t.spoken.Key(w.Item)
	at := c.formsAt(t, key)
	if len(at) > 0 && !slices.ContainsFunc(at, func(f *codec.Form) bool { return t.forms[f] == nil || !t.forms[f].plain }) {
		return nil, nil
	}
	e := &edit{Write: w, table: t, slot: &engine.Slot{Table: t.routed, Key: key}}
	for path := range w.Condition.Paths() {
		e.slot.Depends = append(e.slot.Depends, path[0].Name)
	}
	for _, action := range w.Update {
		e.slot.Depends = append(e.slot.Depends, action.Path[0].Name)
		for path := range action.Operand.Paths() {
			e.slot.Depends = append(e.slot.Depends, path[0].Name)
		}
	}
	slices.Sort(e.slot.Depends)
	e.slot.Depends = slices.Compact(e.slot.Depends)
	if w.Kind == request.Put {
		return e, checkItem(t.spoken, w.Item, ddb.ErrItemSize)
	}
	return e, nil
}

// An emptyKeyError refuses a whole transaction. Any other fault of a key cancels it.
type emptyKeyError struct{ error }

func (e emptyKeyError) Unwrap() error { return e.error }

// checkKey refuses, as DynamoDB would, a write whose key does not fit the table or would change.
func checkKey(t *design.Table, w *request.Write) error {
	keys := t.Primary().Keys()
	for i, a := range keys {
		switch v := w.Item[a.Name]; {
		case w.Kind != request.Put && (ddb.TypeOf(v) != string(a.Type) || len(w.Item) != len(keys)):
			return ddb.Validationf("The provided key element does not match the schema")
		case v == nil:
			return ddb.Parameterf("Missing the key %s in the item", a.Name)
		case ddb.TypeOf(v) != string(a.Type):
			return ddb.Parameterf("Type mismatch for key %s expected: %s actual: %s", a.Name, a.Type, ddb.TypeOf(v))
		case ddb.ValueSize(v) == 0:
			return emptyKeyError{ddb.Validationf("One or more parameter values are not valid. The AttributeValue for a key attribute cannot be empty. Key: %s", a.Name)}
		case i == 0 && ddb.ValueSize(v) > ddb.MaxPartitionKeySize, i > 0 && ddb.ValueSize(v) > ddb.MaxSortKeySize:
			return ddb.Parameterf("The key %s has exceeded the size limit", a.Name)
		}
		for _, action := range w.Update {
			if action.Path[0].Name == a.Name {
				return ddb.Parameterf("Cannot update attribute %s. This attribute is part of the key", a.Name)
			}
		}
	}
	return nil
}

// checkItem refuses an item that the spoken table alone would refuse.
func checkItem(t *design.Table, item design.Item, tooLarge error) error {
	if ddb.ItemSize(item) > ddb.MaxItemSize {
		return tooLarge
	}
	if err := codec.CheckLimits(t, item); err != nil {
		return ddb.Parameterf("%v", err)
	}
	return nil
}

// evaluate works out an edit from the item that was read. If DynamoDB would have refused the write
// for what it found, it returns that as failed. An error is the gateway's own refusal.
func (c *call) evaluate(e *edit) (failed *ddb.Error, err error) {
	was := e.table.forms[e.slot.Form]
	if was == nil {
		// A record that the program cannot see is not its to replace. The engine takes the item for one that holds the key.
		e.slot.Record = nil
	} else if e.slot.Item != nil {
		e.before = was.show(was.current(e.slot.Item))
	}
	if !e.Condition.Holds(e.before) {
		return e.ConditionFailed(e.before), nil
	}
	if e.after, err = e.Apply(e.before); err == nil && e.Kind == request.Update && e.after != nil {
		err = checkItem(e.table.spoken, e.after, ddb.ErrUpdateSize)
	}
	switch {
	case err != nil:
		return ddb.AsError(err), nil
	case e.Kind == request.Check, e.before == nil && e.after == nil, e.Kind == request.Update && e.before != nil && ddb.EqualItems(e.before, e.after):
		return nil, nil
	case e.before != nil && !was.routed.Primary:
		return nil, refuseCopy(was)
	}
	if e.writes = true; e.after == nil {
		_, err = c.Set(e.slot, was.routed, nil, true)
		return nil, err
	}
	now, err := c.formOf(e.table, e.after)
	if err != nil {
		return nil, err
	}
	if e.before != nil && now != was {
		return nil, refuse("the write would turn a %s into a %s: delete the one, and then put the other", was.spoken, now.spoken)
	}
	return nil, c.store(e, now)
}

func refuseCopy(f *form) error {
	return refuse("the item is a copy of %s, which the gateway keeps up to date: write the record's primary item instead", f.spoken)
}

// formOf returns the form of an item that a program writes.
func (c *call) formOf(t *table, item design.Item) (*form, error) {
	own, err := c.spoken.Identify(t.spoken.Name, item)
	if err != nil {
		return nil, refuse("the gateway keeps the items of %s in step with another layout, and %v", t.name, err)
	}
	for _, f := range t.forms {
		if f.spoken == own && own.Primary {
			return f, nil
		}
	}
	return nil, refuseCopy(&form{spoken: own})
}
