package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// This file keeps the two sides of a split or a merge in step. One side is a single record,
// the whole, and the other is its parts. A write of either side changes the other in the
// same transaction, and always tests that the whole is as it was read. The writes of one
// group therefore happen in turn.
//
// Before the cutover only the old side is served, and the new one may be stale. After it both
// are served, and the whole says what the parts are, so that no write has to list them.

// errSidesDiffer refuses a write that would hide another writer's change.
var errSidesDiffer = fmt.Errorf("%w: the two sides of its split or merge differ, so something writes one of them without the store: run `migrate verify`", ErrBadItem)

// Mend makes the new side of a split or a merge agree with the old side about one part, of
// which it needs only the key. It is for the runner, and fails once the step is cut over.
func (e *Engine) Mend(ctx context.Context, part design.Record) error {
	view, err := e.View(ctx)
	if err != nil {
		return err
	}
	g := codec.NewGroup(view.Codec, part.Entity, e.options.Fills)
	if g == nil {
		return ledger.ErrRouteChanged
	}
	old := part
	if !g.Merge {
		old = design.Record{Entity: g.Whole, Item: g.WholeKey(part)}
	}
	t := e.newTransaction(Write{Entity: Declare(view.Codec.Entity(old.Entity).Entity), Kind: Check, Item: old.Item})
	t.given[0].mends = &part
	_, err = Blamed(t.run(ctx))
	return err
}

// group returns the split or merge that an entity is in, or nil.
func (e *Engine) group(b *binding) *codec.Group {
	g, known := e.groups.Load(b.EntityCodec)
	if !known {
		g, _ = e.groups.LoadOrStore(b.EntityCodec, codec.NewGroup(b.codec, b.ID, e.options.Fills))
	}
	return g.(*codec.Group)
}

// findGroup sets the change's group, and refuses a write that could not keep it in step.
func (c *change) findGroup(a *attempt, b *binding) error {
	if b.related != nil {
		c.group = a.group(b)
	}
	switch g := c.group; {
	case c.mends != nil && (g == nil || !g.Pending()):
		return errors.New("the step was cut over or aborted during the repair")
	case g != nil && !g.Linked() && (c.Kind != Check || c.mends != nil):
		return fmt.Errorf("%w, which keeps %s in step with other entities by the function %q: deploy a release that links it", ErrTooOld, b.ID, g.Name)
	}
	return nil
}

// trusts reports whether the write may overwrite the other side without comparing it first:
// that side is not verified yet, or the write replaces a record of the new side whatever it held.
func (c *change) trusts() bool { return c.group.Pending() || c.repeatable() && c.group.IsNew(c.ID) }

// keepInStep returns a follow-up that gives a record of the other side the values that
// decide returns, or deletes it if those are nil.
func (c *change) keepInStep(entity string, key design.Item, decide func(stored design.Item) (design.Item, error)) *change {
	var given design.Item
	f := c.followUp(entity, key, func(stored design.Item) (record design.Item, err error) {
		if given, err = decide(stored); err != nil {
			return nil, err
		}
		record, err = c.group.Changed(entity, stored, given)
		return record, invalid(err)
	})
	f.keepsTimes = c.mends != nil
	f.Accepts = func(record design.Item) error {
		if c.group.Agree(entity, record, given) {
			return nil
		}
		return invalid(&design.ItemError{
			Code: codec.CodeValueLost, Message: fmt.Sprintf("a %s cannot be stored as the function %q gives it", entity, c.group.Name),
			Fix: "leave the entity's computed and filled fields out of the function's struct, or give them the same values",
		})
	}
	return f
}

// keepParts returns the follow-ups of a write of a whole: one for each part that it changes.
func (c *change) keepParts() (more []*change, _ error) {
	g := c.group
	before, err := g.Split(c.old)
	if err != nil && (c.mends != nil || !g.Pending()) {
		return nil, fmt.Errorf("%w: %w", ErrBadItem, err)
	} else if err != nil {
		before, _ = g.Split(nil) // The write may be what corrects the record.
	}
	if c.mends != nil {
		id, err := g.Identity(*c.mends)
		return []*change{c.keepInStep(c.mends.Entity, c.mends.Item, func(design.Item) (design.Item, error) { return before.Get(id).Item, nil })}, err
	}
	after, err := g.Split(c.now)
	if err != nil {
		return nil, invalid(err)
	}
	for _, id := range before.Differences(after) {
		was, now := before.Get(id), after.Get(id)
		part := either(now, was)
		more = append(more, c.keepInStep(part.Entity, part.Item, func(stored design.Item) (design.Item, error) {
			if !c.trusts() && !g.Agree(part.Entity, stored, was.Item) {
				return nil, errSidesDiffer
			}
			return now.Item, nil
		}))
	}
	return more, nil
}

func either(a, b design.Record) design.Record {
	if a.Item != nil {
		return a
	}
	return b
}

// partEdit is what a transaction knows of one part.
type partEdit struct {
	*change
	id       string
	key      design.Item
	was, now design.Record
	// read is false for the key that an update moves its record to.
	read bool
}

// wholeEdit is what a transaction does to the parts of one whole.
type wholeEdit struct {
	key   design.Item
	parts []partEdit
	// cause is the first change that needs the whole kept in step, or nil.
	cause *change
}

// wholeEdits sorts the changes of parts by their wholes, in order of first use.
func wholeEdits(changes []*change) (all []*wholeEdit, _ error) {
	byKey := map[string]*wholeEdit{}
	for _, c := range changes {
		if c.group == nil || c.ID == c.group.Whole {
			continue
		}
		for _, e := range c.partEdits() {
			key := c.group.WholeKey(design.Record{Entity: c.ID, Item: e.key})
			id, err := c.group.Identity(design.Record{Entity: c.group.Whole, Item: key})
			if err != nil {
				return nil, blame(c.index, invalid(err))
			}
			if byKey[id] == nil {
				byKey[id] = &wholeEdit{key: key}
				all = append(all, byKey[id])
			}
			w := byKey[id]
			if w.parts = append(w.parts, e); w.cause == nil && (c.writes || c.mends != nil) {
				w.cause = c
			}
		}
	}
	return all, nil
}

// partEdits returns the change's edit, or two if it moves the record to another key.
func (c *change) partEdits() []partEdit {
	edit := func(key, was, now design.Item) partEdit {
		id, _ := c.group.Identity(design.Record{Entity: c.ID, Item: key}) // The change has made that key already.
		return partEdit{c, id, key, design.Record{Entity: c.ID, Item: was}, design.Record{Entity: c.ID, Item: now}, true}
	}
	left := edit(c.want, nil, nil)
	if c.old != nil {
		left = edit(c.old, c.old, nil)
	}
	if !c.writes {
		left.now = left.was
	}
	if c.now == nil {
		return []partEdit{left}
	}
	made := edit(c.now, nil, c.now)
	if made.id != left.id {
		made.read = false
		return []partEdit{left, made}
	}
	made.was = left.was
	return []partEdit{made}
}

// keepWhole returns the follow-up of the writes of one whole's parts.
func (a *attempt) keepWhole(ctx context.Context, w *wholeEdit) *change {
	g := w.cause.group
	return w.cause.keepInStep(g.Whole, w.key, func(stored design.Item) (design.Item, error) {
		parts, err := g.Split(stored)
		if g.Pending() {
			if err != nil {
				parts, _ = g.Split(nil)
			}
			return a.rebuildWhole(ctx, w, parts)
		} else if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrBadItem, err)
		}
		for _, e := range w.parts {
			if e.writes && e.read && !e.trusts() && !g.Agree(e.ID, parts.Get(e.id).Item, e.was.Item) {
				return nil, errSidesDiffer
			}
		}
		return w.join(parts)
	})
}

// join makes the edits, and returns the whole.
func (w *wholeEdit) join(parts *codec.Parts) (design.Item, error) {
	// One write may take the key that another leaves.
	for _, e := range w.parts {
		if e.writes && e.now.Item == nil {
			parts.Set(e.id, e.now)
		}
	}
	for _, e := range w.parts {
		if e.writes && e.now.Item != nil {
			parts.Set(e.id, e.now)
		}
	}
	whole, err := w.cause.group.Join(parts)
	if err != nil {
		return nil, fmt.Errorf("%w (until the contract step, write records that need each other in one transaction)", invalid(err))
	}
	return whole, nil
}

// rebuildWhole returns the whole of a merge that is not verified yet. The stored whole, whose
// parts are implied, may be stale or missing, so it lists the real parts.
//
// That list is no snapshot, and no condition can cover all of it. Two rules make up for that.
// Every write leaves the whole right, so if the stored whole is wrong, nothing has changed the
// parts since they were listed. And if the list differs from the stored whole, the transaction
// tests one part that differs, so it fails if the stored whole is right.
func (a *attempt) rebuildWhole(ctx context.Context, w *wholeEdit, implied *codec.Parts) (design.Item, error) {
	g := w.cause.group
	parts, err := a.listParts(ctx, w)
	if err != nil {
		return nil, err
	}
	for _, e := range w.parts {
		if e.read {
			parts.Set(e.id, e.was)
		}
	}
	differences := parts.Differences(implied)
	tested := func(e partEdit) bool { return e.read && slices.Contains(differences, e.id) }
	if len(differences) == 0 {
		parts = implied // It has the order that the whole was written in.
	} else if !slices.ContainsFunc(w.parts, tested) {
		listed := parts.Get(differences[0])
		w.cause.test(either(listed, implied.Get(differences[0])), listed.Item)
	}
	_, broken := g.Join(parts)
	whole, err := w.join(parts)
	if err != nil && broken != nil && w.cause.mends == nil {
		// The parts did not fit before this write either, and the runner will name them.
		return nil, nil
	}
	return whole, err
}

// test adds a follow-up which fails the transaction unless a part is as it was listed.
func (c *change) test(part design.Record, listed design.Item) {
	c.later = append(c.later, c.followUp(part.Entity, part.Item, func(stored design.Item) (design.Item, error) {
		if !ddb.EqualItems(stored, listed) {
			return nil, errBusy
		}
		return stored, nil
	}))
}

// listParts reads the parts of a whole consistently, though not at one instant.
func (a *attempt) listParts(ctx context.Context, w *wholeEdit) (*codec.Parts, error) {
	c, g := w.cause, w.cause.group
	var records []design.Record
	for _, p := range g.Parts {
		search := Search{Pattern: NewQuery(codec.PartsQuery(p), c.related[p.Entity])}
		for _, name := range slices.Sorted(maps.Keys(p.Key)) {
			search.Params = append(search.Params, w.key[c.codec.Entity(g.Whole).Current(name)])
		}
		for reader := a.Read(search, ""); reader.More(); {
			page, err := reader.try(ctx, a, 0)
			if err != nil {
				return nil, err
			}
			records = append(records, page...)
		}
	}
	return g.Collect(records)
}
