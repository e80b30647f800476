package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// transaction is one or more writes that take effect together. Each attempt reads the
// records (prepare), works out an action for each key (plan), and sends those (commit).
type transaction struct {
	engine *Engine
	// given has a change for each of the caller's writes. changes has those that the
	// attempt makes, which may be fewer, and the follow-ups that they need.
	given, changes []*change
	// describe is set by [Engine.TransactWith], and extras holds the actions that it asked for.
	describe func([]Outcome) ([]Extra, error)
	extras   []*action
	// counters holds the last number of each counter that the attempt has taken numbers from.
	counters map[string]*big.Rat
	// returned is the item that DynamoDB returned for a plain patch.
	returned design.Item
	// doubt says whether an earlier attempt may have taken effect.
	doubt doubt
}

func (e *Engine) newTransaction(writes ...Write) *transaction {
	t := &transaction{engine: e, given: make([]*change, len(writes))}
	for i, w := range writes {
		t.given[i] = &change{Write: e.keyed(w), index: i}
	}
	return t
}

func (t *transaction) run(ctx context.Context) error {
	if err := t.check(); err != nil {
		return err
	}
	err := t.engine.run(ctx, func(a *attempt) error { return t.explainWidth(t.try(ctx, a)) })
	return t.doubt.outcome(cmp.Or(t.badValue(err), err))
}

// badValue names the attribute that made DynamoDB refuse a write, since DynamoDB's own
// message may quote its value. It looks only after a refusal, so a good write pays nothing.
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

// check refuses what is wrong under any design.
func (t *transaction) check() error {
	if len(t.given) > MaxTransactionItems {
		return tooManyItems(len(t.given))
	}
	for _, c := range t.given {
		if err := c.check(); err != nil {
			return blame(c.index, err)
		}
	}
	return nil
}

// checkDistinct refuses two writes of one record. A put must have its number first, which may be in its key.
func (t *transaction) checkDistinct() error {
	if len(t.given) == 1 {
		return nil
	}
	seen := map[string]bool{}
	for _, c := range t.given {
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
	return t.describe == nil && !slices.ContainsFunc(t.changes, func(c *change) bool { return !c.repeatable() })
}

func (t *transaction) try(ctx context.Context, a *attempt) error {
	if a.view.Frozen {
		if _, err := a.awaitUnfrozen(ctx); err != nil {
			return fmt.Errorf("writes are held while a mirror is cut over: %w", err)
		}
		return errAgain
	}
	if err := t.prepare(ctx, a); err != nil {
		return err
	}
	if t.extras == nil && (len(t.changes) == 0 || len(t.changes) == 1 && !t.changes[0].readFree && !t.changes[0].writes) {
		return nil // The consistent read was the whole operation.
	}
	// A failed condition returns the item that it found, which the next plan uses.
	// That knowledge goes with this attempt's reads.
	seen := map[address]design.Item{}
	for range maxReplans {
		actions, err := t.plan(ctx, a, seen)
		if errors.Is(err, ErrTaken) && len(seen) == 0 {
			_, stale := a.confirmReads(ctx, t.changes)
			return cmp.Or(stale, err)
		}
		if err != nil {
			return err
		}
		err = t.commit(ctx, a, actions)
		if err == nil && t.returned != nil {
			return t.changes[0].patched(a, t.returned)
		}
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

// confirmReads reads the changes' items again at one instant, and gives errBusy if any
// differs. It also returns the items at more keys, as they were then.
//
// A refusal needs it: the first reads were a batch, which reads each key at its own instant,
// and a refusal sends no transaction whose conditions would notice.
func (a *attempt) confirmReads(ctx context.Context, changes []*change, more ...codec.Placed) (map[address]design.Item, error) {
	read := slices.DeleteFunc(slices.Clone(changes), func(c *change) bool { return !c.fetched })
	if len(read) < 2 && len(more) == 0 {
		return nil, nil
	}
	keys := slices.Clone(more)
	for _, c := range read {
		keys = append(keys, c.at)
	}
	items, err := a.transactGet(ctx, keys)
	if err == nil && slices.ContainsFunc(read, func(c *change) bool { return !ddb.EqualItems(c.item, items[addressOf(c.at)]) }) {
		return nil, errBusy
	}
	return items, err
}

// maxReplans is how many plans an attempt makes from one set of reads: the first, one
// after a copy turns out to be another record's, and one after that key changes hands.
const maxReplans = 3

// prepare works out what becomes of each record, and of those that must change with it.
func (t *transaction) prepare(ctx context.Context, a *attempt) error {
	t.changes = t.given
	if err := t.number(ctx, a); err != nil {
		return err
	}
	if err := t.checkDistinct(); err != nil {
		return err
	}
	if err := a.resolve(ctx, t.given); err != nil {
		return err
	}
	if t.leavesGap() {
		return errAgain
	}
	if err := t.renumber(ctx, a); err != nil {
		return err
	}
	if t.describe != nil {
		if err := t.addExtras(a); err != nil {
			return err
		}
	}
	more, err := t.keepRecords()
	if err == nil {
		more, err = a.followUps(ctx, t.changes, more)
	}
	t.changes = append(slices.Clip(t.changes), more...)
	if index, _ := Blamed(err); index < 0 || errors.Is(err, errBusy) {
		return err
	}
	// A refusal may rest on records that changed between their reads, or on a side that
	// other stores have stopped writing.
	if _, stale := a.confirmReads(ctx, t.changes); stale != nil {
		return stale
	}
	if slices.ContainsFunc(t.changes, func(c *change) bool { return c.group != nil }) && a.outdated(ctx) {
		return errAgain
	}
	return err
}

// resolve reads the records that it must, and works out each change's effect. It refuses
// what it can before the first request.
func (a *attempt) resolve(ctx context.Context, changes []*change) error {
	var lookups []*lookup
	items, size := 0, 0
	for _, c := range changes {
		if err := c.fail(c.begin(a)); err != nil {
			return err
		}
		if !c.readFree && c.skipped == nil {
			lookups = append(lookups, c.lookup)
		}
		if items += max(1, len(c.items)); len(changes) > 1 {
			for _, p := range c.items {
				size += ddb.ItemSize(p.Item)
			}
		}
	}
	if err := checkLimits(items, size); err != nil || lookups == nil {
		return err
	}
	err := a.fetch(ctx, lookups, true)
	if err != nil {
		return err
	}
	for _, c := range changes {
		if c.fetched = !c.readFree && c.skipped == nil; c.fetched && err == nil {
			err = c.fail(c.apply(a))
		}
	}
	return err
}
