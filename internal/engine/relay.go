package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// Relay writes for a program that knows items and their primary keys, and not records: it is the
// gateway's way into the engine. Its writes are planned and committed as a store's are. Versions and
// timestamps are left to the program, and an expired item counts until DynamoDB deletes it.
type Relay struct {
	*Engine
	// Spoken is the design that the program uses. It writes the sentinels of that one itself.
	Spoken   *design.Design
	entities sync.Map // of *Entity, by *codec.EntityCodec
}

// Session is one attempt at a program's request, under one route.
type Session struct {
	// Token is shared by the attempts. The caller names it, if the request has one.
	Token *Token

	relay   *Relay
	attempt *attempt
	// careful says that an earlier attempt failed, so this one reads the side that it would otherwise infer.
	careful bool
}

// ErrRetry makes [Relay.Run] start again after a pause.
var ErrRetry = errBusy

// Run calls try under the current route, and again whenever it loses a race or the route changes.
func (r *Relay) Run(ctx context.Context, try func(*Session) error) error {
	token, careful := new(Token), false
	return r.run(ctx, func(a *attempt) error {
		err := try(&Session{token, r, a, careful})
		careful = true
		return err
	})
}

// View returns the session's route.
func (s *Session) View() *ledger.View { return s.attempt.view }

// Recheck reads the route again, and returns an error that restarts the request if it has changed.
func (s *Session) Recheck(ctx context.Context) error {
	if s.attempt.outdated(ctx) {
		return errAgain
	}
	return nil
}

// Permit returns why a request that the caller has just signed may not be sent under the session's route.
func (s *Session) Permit(ctx context.Context) error {
	return cmp.Or(s.attempt.confirmFrozen(ctx, true), s.attempt.fence.Check(ctx))
}

// Acknowledge returns why a write that the caller sent itself, and that has landed, must not be reported as done.
func (s *Session) Acknowledge(ctx context.Context) error {
	if stands, err := s.attempt.stillCounts(ctx); !stands {
		return unknownOutcome(cmp.Or(err, errors.New("the route changed as it landed")))
	}
	return nil
}

// Slot is a primary key that a request writes or tests.
type Slot struct {
	Table *design.Table
	Key   design.Item
	// Depends lists the attributes that the request reads. They must stay as they are, even if they are absent.
	Depends []string

	// [Session.Read] sets these. Form is nil if there is no item. Record is nil unless
	// the item is the primary one of a layout that stores write.
	Item, Record design.Item
	Form         *codec.Form

	// stored is the item at the key. read is the record's item on the side that stores read, which may be the same.
	stored design.Item
	read   codec.Placed
	change *change
}

func (slot *Slot) at() codec.Placed {
	return codec.Placed{Form: &codec.Form{Table: slot.Table}, Item: slot.Key}
}

// Read reads the slots at one instant. Those in beside hold no record, and get only their Item.
//
// If a slot is on the side of a move that stores do not read, the commit must still test the other side. The
// two are kept in step, so a first attempt infers that item and saves a request. If it is wrong, its commit fails.
func (s *Session) Read(ctx context.Context, slots []*Slot, beside ...*Slot) error {
	a := s.attempt
	if a.view.Frozen {
		if _, err := a.awaitUnfrozen(ctx); err != nil {
			return fmt.Errorf("writes are held while a mirror is cut over: %w", err)
		}
		return errAgain
	}
	var keys []codec.Placed
	for _, slot := range slices.Concat(slots, beside) {
		keys = append(keys, slot.at())
	}
	items, err := a.transactGet(ctx, keys)
	if err != nil {
		return err
	}
	for _, slot := range beside {
		slot.Item = items[addressOf(slot.at())]
	}
	var inferred []*Slot
	for _, slot := range slots {
		if err := s.decode(slot, items[addressOf(slot.at())]); err != nil {
			return err
		}
		if slot.Record != nil && slot.read.Form != slot.Form {
			inferred, keys = append(inferred, slot), append(keys, codec.Placed{Form: slot.read.Form, Item: slot.read.Key()})
		}
	}
	if !s.careful || inferred == nil {
		return nil
	}
	if items, err = a.transactGet(ctx, keys); err != nil {
		return err
	}
	if slices.ContainsFunc(slots, func(slot *Slot) bool { return !ddb.EqualItems(slot.stored, items[addressOf(slot.at())]) }) {
		return errBusy
	}
	for _, slot := range inferred {
		s.correct(slot, items[addressOf(slot.read)])
	}
	return nil
}

// decode fills a slot from the item at its key.
func (s *Session) decode(slot *Slot, item design.Item) (err error) {
	a := s.attempt
	if slot.Item, slot.stored = item, item; item == nil {
		return nil
	}
	if slot.Form, err = a.identify(a.view.Codec, slot.Table, item); err != nil || !slot.Form.Primary {
		return err
	}
	if slot.Record, err = s.recordOf(slot.Form, item); err == nil {
		if slot.read = (codec.Placed{Form: slot.Form.Entity.Forms[0], Item: item}); slot.read.Form != slot.Form {
			slot.read.Item, err = slot.read.Form.Encode(slot.Record)
		}
	}
	if err != nil {
		return a.aboutItem(ErrBadItem, slot.Table, item, err)
	}
	return nil
}

func (s *Session) recordOf(form *codec.Form, item design.Item) (design.Item, error) {
	record, err := form.Decode(item)
	if err != nil {
		return nil, err
	}
	delete(record, codec.BypassMark)
	// A fill that fails on the stored record is ignored, so that the write can correct it.
	if filled, _, err := s.attempt.options.Fills.Fill(form.Entity.Entity, record); err == nil {
		record = filled
	}
	return record, nil
}

// correct replaces an inferred item with the stored one, which is the truth. If that is not this
// record's, the record does not exist.
func (s *Session) correct(slot *Slot, stored design.Item) {
	if ddb.EqualItems(stored, slot.read.Item) {
		return
	}
	slot.Item, slot.Record, slot.read.Item = nil, nil, stored
	if stored == nil || !slot.read.Form.Matches(stored) {
		return
	}
	if record, err := s.recordOf(slot.read.Form, stored); err == nil {
		if item, _ := slot.Form.Encode(record); item != nil && addressIn(slot.Table, item) == addressOf(slot.at()) {
			slot.Item, slot.Record = item, record
		}
	}
}

// begin returns a change that only tests the slot's record, which is of this form or absent.
func (s *Session) begin(slot *Slot, form *codec.Form) (*change, error) {
	a := s.attempt
	entity, known := s.relay.entities.Load(form.Entity)
	if !known {
		entity, _ = s.relay.entities.LoadOrStore(form.Entity, Declare(form.Entity.Entity))
	}
	// The condition is never evaluated. It names the attributes that the commit compares, and makes the write
	// one that may not be repeated.
	c := &change{Write: Write{Entity: entity.(*Entity), Kind: Check, If: Condition{Operator: And}}}
	for _, name := range slot.Depends {
		c.If.Parts = append(c.If.Parts, Condition{Operator: Present, Field: name})
	}
	b, err := c.Entity.bind(a.view.Codec)
	if err != nil {
		return nil, err
	}
	if own := s.relay.Spoken.Entity(b.ID); own != nil && own.Sentinels != nil {
		b = b.without(own.Sentinels)
	}
	c.lookup = &lookup{binding: b, want: slot.Record, at: codec.Placed{Form: form, Item: slot.Key}, item: slot.stored}
	if slot.Record != nil {
		c.at, c.item = codec.Placed{Form: slot.read.Form, Item: slot.read.Key()}, slot.read.Item
	}
	c.old, c.expired, c.fetched = slot.Record, a.expired(b, slot.Record), true
	return c, nil
}

// without returns a copy of the binding that does not keep these sentinels, whose fields may have earlier names.
func (b binding) without(sentinels []design.Sentinel) *binding {
	sameTemplate := func(x, y design.Template) bool {
		return slices.EqualFunc(x.Parts, y.Parts, func(p, q design.Part) bool { return p.Literal == q.Literal && b.Current(p.Field) == b.Current(q.Field) })
	}
	entity := *b.Entity
	entity.Sentinels = slices.DeleteFunc(slices.Clone(entity.Sentinels), func(x design.Sentinel) bool {
		return slices.ContainsFunc(sentinels, func(y design.Sentinel) bool {
			return x.Entity == y.Entity && slices.EqualFunc(x.Fields, y.Fields, sameTemplate)
		})
	})
	b.Entity = &entity
	return &b
}

// Set says what becomes of a slot: a record of the form, or nil to delete it. Unless whole, only what differs
// from the slot's record is written. It returns the item that the key will then hold, to which the
// caller may add a [codec.Form.Leftover].
func (s *Session) Set(slot *Slot, form *codec.Form, record design.Item, whole bool) (item design.Item, err error) {
	c, err := s.begin(slot, form)
	if err != nil {
		return nil, err
	}
	if slot.change, c.writes, c.Kind = c, true, Update; record == nil {
		c.Kind = Delete
	}
	if err := cmp.Or(c.checkKeep(c.binding), c.findGroup(s.attempt, c.binding)); err != nil || record == nil {
		return nil, err
	}
	if record, err = c.markKept(record, c.old); err != nil {
		return nil, err
	}
	if c.want == nil {
		c.want = record
	}
	if whole {
		c.Kind = Restore
	}
	var stored design.Item
	if c.now, stored, err = c.complete(s.attempt, record, c.old); err != nil {
		return nil, err
	}
	if c.items, err = c.Encode(stored); err != nil {
		return nil, invalid(err)
	}
	return c.items[slices.IndexFunc(c.items, func(p codec.Placed) bool { return p.Form == form })].Item, nil
}

// Verbatim is an action that a transaction sends as the program wrote it. With no Put, Update or Delete
// it only tests its condition.
type Verbatim struct {
	// Table is the physical name.
	Table             string
	Key, Put          design.Item
	Delete            bool
	Update, Condition string
	Names             map[string]string
	Values            design.Item
}

// VerbatimError holds, by its index, the item or nil that each [Verbatim] with a failed condition found.
type VerbatimError map[int]design.Item

func (VerbatimError) Error() string { return "a condition failed" }

// Commit writes the slots that were set, tests the others, and does the verbatim actions, all or none, and at most once.
func (s *Session) Commit(ctx context.Context, slots []*Slot, verbatim []Verbatim) error {
	a := s.attempt
	// With describe set, a failed condition of an extra is handed back.
	t := &transaction{engine: a.Engine, describe: func([]Outcome) ([]Extra, error) { return nil, nil }}
	if err := s.gather(ctx, t, slots); err != nil {
		return err
	}
	first := len(t.extras)
	for _, v := range verbatim {
		t.extras = append(t.extras, &action{
			table: slots[0].Table, physical: v.Table, key: v.Key, put: v.Put, remove: v.Delete,
			update: expr.Raw(v.Update), condition: expr.Raw(v.Condition), builder: expr.Builder{Names: v.Names, Values: v.Values},
			claim: new(keyClaim), // It has no readers, so a failed condition returns the item.
		})
	}
	seen := map[address]design.Item{}
	for range maxReplans {
		actions, err := t.plan(ctx, a, seen)
		if errors.Is(err, ErrTaken) && !s.careful {
			return errAgain // The refusal may rest on an inferred item.
		} else if err != nil {
			return t.explainWidth(err)
		}
		err = t.conclude(ctx, a, s.send(ctx, actions))
		failed, ok := errors.AsType[*conditionsError](err)
		if !ok {
			return err
		}
		theirs := VerbatimError{}
		maps.DeleteFunc(failed.found, func(act *action, item design.Item) bool {
			i := slices.Index(t.extras[first:], act)
			if i >= 0 {
				theirs[i] = item
			}
			return i >= 0
		})
		if len(failed.found) == 0 {
			return theirs
		}
		if err := failed.learn(seen); errors.Is(err, ErrMoved) {
			return errBusy // Another writer has changed a data step's note since it was read.
		} else if err != nil {
			return err
		}
	}
	return errBusy
}

// gather gives the transaction a change or a test for each slot, and the follow-ups of the changes.
func (s *Session) gather(ctx context.Context, t *transaction, slots []*Slot) (err error) {
	for i, slot := range slots {
		if slot.change == nil && slot.Record != nil {
			if slot.change, err = s.begin(slot, slot.Form); err != nil {
				return err
			}
		}
		if slot.change != nil {
			slot.change.index, t.changes = i, append(t.changes, slot.change)
			continue
		}
		test := &action{table: slot.Table, key: slot.Key, claim: &keyClaim{readers: []*change{}}}
		test.condition = codec.AsRead(&test.builder, slot.Table, slot.stored, slot.Depends)
		t.extras = append(t.extras, test)
	}
	more, err := t.keepRecords()
	if err == nil {
		more, err = s.attempt.followUps(ctx, t.changes, more)
	}
	t.changes = append(t.changes, more...)
	return err
}
