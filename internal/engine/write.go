package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// DynamoDB's limits on one transaction.
const (
	MaxTransactionItems = 100
	maxTransactionSize  = 4 << 20
)

// Kind is what a [Write] does.
type Kind string

// The kinds of write.
const (
	// Put stores a record in place of any with its key.
	Put Kind = "put"
	// Restore is a Put that neither checks nor sets versions and timestamps.
	Restore Kind = "restore"
	// Update stores what Change makes of the record.
	Update Kind = "update"
	// Add adds Amount to Field, in a record that exists.
	Add Kind = "add"
	// Delete removes a record, if there is one.
	Delete Kind = "delete"
	// Take removes a record that exists, and returns it.
	Take Kind = "take"
	// Check only tests If.
	Check Kind = "check"
)

// Write is one operation on one record.
type Write struct {
	Entity *Entity
	Kind   Kind
	// Item is the record of a Put or a Restore, and otherwise its key.
	Item design.Item
	If   Condition
	// Change gets a copy of the record, undeclared attributes included, or nil
	// if there is none. It may be called again after a conflict.
	Change func(record design.Item) (design.Item, error)
	Field  string
	Amount int64
	// Ranges has the range of each number field that the program is sure to read
	// back, by its stored name. An Add to any other field reads the record first.
	Ranges map[string]Range
	// Readable, if not nil, is asked before a record is stored whether the program
	// could read it back. If not, the write is refused.
	Readable func(record design.Item) error
	// Err, if not nil, is why the write could not be described, and fails it.
	Err error
}

func (w *Write) puts() bool { return w.Kind == Put || w.Kind == Restore }

// repeatable reports whether doing the write twice is the same as doing it once.
func (w *Write) repeatable() bool {
	return w.If.Operator == Always && (w.Kind == Delete || w.Kind == Restore || w.Kind == Put && w.Entity.declared.Version == "")
}

// Write does one write, with all its copies. It returns the record that a Put or
// an Update stored, or that a Take removed. The error is an [*OpError].
func (e *Engine) Write(ctx context.Context, w Write) (design.Item, error) {
	t := e.newTransaction([]Write{w})
	return t.changes[0].report(t.run(ctx))
}

// report returns what [Engine.Write] does for a change that ended in err.
func (c *change) report(err error) (design.Item, error) {
	if err == nil {
		return c.result, nil
	}
	_, err = blamed(err)
	return nil, c.Entity.Fail(string(c.Kind), c.Item, err)
}

func (w *Write) identity() string { return w.Entity.identity(w.Item) }

// Transact does all of the writes or none, and returns what [Engine.Write] would
// for each. The error is a [*TransactionError].
func (e *Engine) Transact(ctx context.Context, writes []Write) ([]design.Item, error) {
	t := e.newTransaction(writes)
	if err := t.run(ctx); err != nil {
		failure := &TransactionError{}
		failure.Failed, failure.Err = blamed(err)
		for _, w := range writes {
			failure.Ops = append(failure.Ops, *w.Entity.Fail(string(w.Kind), w.Item, nil))
		}
		if failure.Failed >= 0 {
			failure.Ops[failure.Failed].Err = failure.Err
		}
		return nil, failure
	}
	results := make([]design.Item, len(writes))
	for i, c := range t.changes {
		results[i] = c.result
	}
	return results, nil
}

// Width returns how many items the writes touch, if no record moves.
func (e *Engine) Width(ctx context.Context, writes []Write) (width int, err error) {
	err = e.run(ctx, func(a *attempt) error {
		width = 0
		for _, w := range writes {
			b, err := w.Entity.bind(a.view.Codec)
			if err != nil {
				return err
			}
			width += len(b.Forms)
		}
		return nil
	})
	return width, err
}

// transaction is some writes on their way to being done together.
type transaction struct {
	engine  *Engine
	changes []*change
	// doubt is what the earlier attempts have left open.
	doubt doubt
}

func (e *Engine) newTransaction(writes []Write) *transaction {
	t := &transaction{engine: e, changes: make([]*change, len(writes))}
	for i, w := range writes {
		t.changes[i] = &change{Write: e.keyed(w), index: i}
	}
	return t
}

func (t *transaction) run(ctx context.Context) error {
	if err := t.check(); err != nil {
		return err
	}
	err := t.engine.run(ctx, func(a *attempt) error { return t.try(ctx, a) })
	return t.doubt.outcome(cmp.Or(t.badValue(err), err))
}

// badValue puts a refusal of a value in words that do not quote it, as DynamoDB's
// may. Looking only after a refusal costs a good write nothing.
func (t *transaction) badValue(cause error) error {
	if !Refused(cause) || errors.Is(cause, ErrUnknownOutcome) {
		return nil
	}
	for _, c := range t.changes {
		for name, v := range c.now {
			text, err := wire.Marshal(design.Item{name: v})
			if err == nil {
				_, err = wire.Unmarshal(text)
			}
			if err != nil {
				return blame(c.index, fmt.Errorf("%w: DynamoDB cannot store %q: look for a NaN, a number out of range, a set that is empty or repeats an element, or nesting past %d levels",
					ErrInvalid, name, ddb.MaxDepth))
			}
		}
	}
	return nil
}

func (t *transaction) check() error {
	if len(t.changes) > MaxTransactionItems {
		return tooManyItems(len(t.changes))
	}
	seen := map[string]bool{}
	for _, c := range t.changes {
		if err := c.check(); err != nil {
			return blame(c.index, err)
		}
		if len(t.changes) == 1 {
			break
		}
		id := c.identity()
		if seen[id] {
			return blame(c.index, errTwice)
		}
		seen[id] = true
	}
	return nil
}

var errTwice = fmt.Errorf("%w: an earlier operation of the transaction is on the same record, so combine the two", ErrInvalid)

func (t *transaction) repeatable() bool {
	return !slices.ContainsFunc(t.changes, func(c *change) bool { return !c.repeatable() })
}

func (t *transaction) try(ctx context.Context, a *attempt) error {
	if a.view.Frozen {
		if _, err := a.thawed(ctx); err != nil {
			return fmt.Errorf("writes are held while a mirror is switched over: %w", err)
		}
		return errAgain
	}
	if err := t.prepare(ctx, a); err != nil {
		return t.explainWidth(err)
	}
	if len(t.changes) == 0 || len(t.changes) == 1 && !t.changes[0].blind && !t.changes[0].writes {
		return nil // The consistent read was the whole operation.
	}
	// What failed conditions show of the other keys holds only for these reads.
	seen := map[slotID]design.Item{}
	for range maxReplans {
		actions, err := t.plan(ctx, a, seen)
		if errors.Is(err, ErrTaken) && len(seen) == 0 {
			_, stale := a.confirmReads(ctx, t.changes)
			return cmp.Or(stale, err)
		}
		if err != nil {
			return t.explainWidth(err)
		}
		err = t.commit(ctx, a, actions)
		failed, ok := errors.AsType[*conditionsError](err)
		if !ok {
			return err
		}
		if err := failed.learn(seen); err != nil {
			return err
		}
	}
	return errBusy
}

// confirmReads fails unless all that the changes read stands at one instant, and
// returns the items at more keys as they were then. A batch reads each key at its
// own instant, and a refusal sends no transaction that would notice.
func (a *attempt) confirmReads(ctx context.Context, changes []*change, more ...design.Placed) (map[slotID]design.Item, error) {
	read := slices.DeleteFunc(slices.Clone(changes), func(c *change) bool { return c.blind })
	if len(read) < 2 && len(more) == 0 {
		return nil, nil
	}
	keys := slices.Clone(more)
	for _, c := range read {
		keys = append(keys, c.at)
	}
	items, err := a.transactGet(ctx, keys)
	if err == nil && slices.ContainsFunc(read, func(c *change) bool { return !ddb.EqualItems(c.item, items[slotOf(c.at.Form.Table, c.at.Item)]) }) {
		return nil, errBusy
	}
	return items, err
}

// maxReplans allows for a copy that is not as expected, then for a change of its
// holder, before the records are read again.
const maxReplans = 3

// prepare works out what becomes of each record, and reads those that it must.
// It refuses all that it can before the first request.
func (t *transaction) prepare(ctx context.Context, a *attempt) error {
	var lookups []*lookup
	items, size := 0, 0
	for _, c := range t.changes {
		if err := c.begin(a); err != nil {
			return blame(c.index, err)
		}
		if !c.blind {
			lookups = append(lookups, c.lookup)
		}
		if items += max(1, len(c.items)); len(t.changes) > 1 {
			for _, p := range c.items {
				size += ddb.ItemSize(p.Item)
			}
		}
	}
	if err := checkLimits(items, size); err != nil || lookups == nil {
		return err
	}
	if err := a.fetch(ctx, lookups, true); err != nil {
		return err
	}
	for _, c := range t.changes {
		if !c.blind {
			if err := c.apply(a); err != nil {
				return blame(c.index, err)
			}
		}
	}
	return nil
}
