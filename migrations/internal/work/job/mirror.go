package job

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/internal/scan/stream"
	"github.com/keyshift-dev/keyshift/internal/slots"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Hints returns the keys that a change to an item may have made wrong. Either
// image may be nil. An item that needs a look itself is a flagged hint.
func (j *Job) Hints(t *design.Table, before, after design.Item) []spill.Mismatch {
	var hints []spill.Mismatch
	var source spill.Key
	wants := map[string]codec.Placed{}
	p := &Pass{Job: j, fill: true}
	flagged := false
	for i, image := range []design.Item{before, after} {
		if image == nil {
			continue
		}
		source = spill.Key{Table: t, Key: t.Key(image)}
		x, err := p.examine(t, image)
		flagged = flagged || err != nil || i == 1 && x.update != nil
		for _, want := range x.wants {
			id := string(want.Form.Table.AppendKey([]byte(want.Form.Table.Name), want.Item))
			if was, both := wants[id]; both && ddb.EqualItems(was.Item, want.Item) {
				delete(wants, id)
			} else {
				wants[id] = want
			}
		}
	}
	if flagged {
		hints = append(hints, spill.Mismatch{Target: source, Flagged: true})
	}
	for _, want := range wants {
		hints = append(hints, spill.Mismatch{Target: spill.Key{Table: want.Form.Table, Key: want.Key()}, Sources: []spill.Key{source}})
	}
	return hints
}

// ByWriter reports whether a stream's record shows a writer at work on a source.
// DynamoDB's expiry is none, and nor is the mirror's own update of an item in place.
func (j *Job) ByWriter(t *design.Table, r stream.Record) bool {
	p := &Pass{Job: j, fill: true}
	look := func(image design.Item) (x examined, source bool) {
		if image != nil {
			x, _ = p.examine(t, image) // A bad item's form is all that matters here.
		}
		return x, x.form != nil && (j.Scope.Feeds(x.form) || j.Scope.Rewritten(x.form))
	}
	before, was := look(r.Old)
	after, is := look(r.New)
	if r.New == nil {
		return was && !before.form.Entity.Expired(r.Old, r.At.Add(stream.Rounding))
	}
	return (was || is) && (before.update == nil || after.update != nil)
}

// Derived returns a hint for each key that an item now claims.
func (j *Job) Derived(ctx context.Context, k spill.Key) ([]spill.Mismatch, error) {
	if !j.Scope.Copies() {
		return nil, nil
	}
	item, err := j.get(ctx, k)
	return slices.DeleteFunc(j.Hints(k.Table, nil, item), func(hint spill.Mismatch) bool { return hint.Flagged }), err
}

// Lane is the only writer of some keys.
type Lane interface {
	// Write sends one action. After [ErrReadAgain], the action has landed or never will.
	Write(ctx context.Context, action types.TransactWriteItem) error
	// Changing is called before a write that shows the two sides to have differed.
	Changing()
	// Names returns what [Job.Note] has learnt from the streams.
	Names() *Names
}

// ErrReadAgain says that what a write rested on must be read again.
var ErrReadAgain = errors.New("the write did not go through as it was planned")

// Verdict is what is still wrong after a hint was followed up.
type Verdict struct {
	// Finding is nil if nothing is.
	Finding *design.Finding
	// Sources are those to read when the key is looked at again.
	Sources []spill.Key
}

// Mend makes a hinted key right in a mirror, from fresh reads, and never puts a
// condition on a source. The caller holds the key's lane. With no lane it only
// compares, and a difference is a finding.
func (j *Job) Mend(ctx context.Context, hint spill.Mismatch, lane Lane) (Verdict, error) {
	h := &hints{Pass: &Pass{Job: j, fill: lane != nil}}
	if hint.Flagged {
		return h.mendItem(ctx, hint.Target, lane)
	}
	sources := hint.Sources
	for range maxAttempts {
		s, err := h.readApart(ctx, hint.Target, sources)
		if err != nil {
			return Verdict{}, err
		}
		if sources = s.sources; !s.whole {
			continue
		}
		if v, err := h.mendSlot(ctx, s, lane); !errors.Is(err, ErrReadAgain) {
			return v, err
		}
	}
	return Verdict{new(h.busy(hint.Target)), sources}, nil
}

// readApart reads with plain requests, which no writer can make fail. Whatever
// changes in between has a hint still to come, but only a transaction can show
// that two sources claim the key at once.
func (h *hints) readApart(ctx context.Context, key spill.Key, sources []spill.Key) (*slot, error) {
	s, err := h.readWith(ctx, key, sources, func(ctx context.Context, keys []spill.Key) (items []design.Item, err error) {
		items = make([]design.Item, len(keys))
		for i := 0; i < len(keys) && err == nil; i++ {
			items[i], err = h.get(ctx, keys[i])
		}
		return items, err
	})
	if err != nil || len(s.claims) < 2 {
		return s, err
	}
	return h.read(ctx, key, s.sources)
}

func (h *hints) mendItem(ctx context.Context, k spill.Key, lane Lane) (Verdict, error) {
	for range maxAttempts {
		item, err := h.get(ctx, k)
		if item == nil {
			return Verdict{}, err
		}
		x, err := h.examine(k.Table, item)
		var disputed []scope.Pair
		if x.form != nil && lane != nil {
			disputed = h.disputed(x.form, item)
		}
		if disputed != nil {
			if x.update, err = h.reconcile(lane.Names(), x.form, item, disputed); x.update == nil && err == nil {
				lane.Changing()
			}
		}
		switch {
		case x.update == nil:
		case lane == nil:
			return Verdict{Finding: new(differs(x.update.Attributes, "what its other attributes call for", h.ItemKey(k.Table, item)))}, nil
		default:
			// It has no guard, since a transaction on a source could make another writer fail.
			// Its condition keeps a late one off any item that has changed since.
			lane.Changing()
			// If that condition fails, no later record says again which name was newer.
			if err = h.update(ctx, k.Table, item, x.update); err == nil && disputed != nil {
				continue
			}
		}
		if bad := badItem(err); bad != nil {
			return Verdict{Finding: new(bad.Finding(h.ItemKey(k.Table, item)))}, nil
		}
		return Verdict{}, err
	}
	return Verdict{Finding: new(h.busy(k))}, nil
}

// mendSlot treats a source that cannot be transformed as claiming nothing, for
// once it is mended no image would name the keys that it had. It has a flagged
// hint of its own.
func (h *hints) mendSlot(ctx context.Context, s *slot, lane Lane) (v Verdict, err error) {
	for _, c := range s.claims {
		v.Sources = append(v.Sources, c.key)
	}
	v.Sources = append(v.Sources, s.more...)
	switch {
	case s.item != nil && s.holder == nil && !s.occupied:
		v.Finding = &s.faults[len(s.faults)-1]
		return v, nil
	case len(s.claims) > 1 || len(s.claims) == 1 && s.occupied:
		v.Finding = new(h.collision(s))
		// The holder's item is kept fresh meanwhile.
		s.claims = slices.DeleteFunc(s.claims, func(c claim) bool { return s.item != nil && !s.heldBy(c) })
		if lane == nil || len(s.claims) == 0 {
			return v, nil
		}
	case s.occupied:
		return v, nil
	}
	if len(s.claims) > 0 && s.holder != nil {
		s.claims[0].want = h.Scope.Spare(s.claims[0].want, s.claims[0].form, s.item)
	}
	finding, expired := h.difference(s)
	switch {
	case lane == nil && finding.Code != "" && !expired:
		v.Finding = &finding
		return v, nil
	case lane == nil, finding.Code == "" && (len(s.claims) == 0 || s.heldBy(s.claims[0])):
		return v, nil
	case !expired:
		lane.Changing()
	}
	err = h.wrote(s.key.Table, s.key.Key, lane.Write(ctx, h.mirroring(s)))
	if bad := badItem(err); bad != nil {
		v.Finding, err = new(bad.Finding(finding.Keys...)), nil
		if finding.Keys == nil {
			v.Finding.Keys = []design.ItemKey{h.ItemKey(s.key.Table, s.key.Key)}
		}
	}
	return v, err
}

// heldBy goes by the source's key, since two sources may have equal items.
func (s *slot) heldBy(c claim) bool { return s.holder != nil && sameKey(s.owner, c.key) }

// mirroring returns the put or delete that a key needs. Its condition only keeps
// it off an item that a writer has just put at a key which two forms share.
func (h *hints) mirroring(s *slot) types.TransactWriteItem {
	var b expr.Builder
	var ours expr.Expr
	if s.holder == nil {
		ours = slots.AsRead(&b, s.key.Table, nil, nil)
	} else {
		ours = slots.Owned(&b, s.key.Table, s.holder.Form.Identity())
	}
	table := new(h.Physical(s.key.Table))
	if len(s.claims) == 0 {
		return types.TransactWriteItem{Delete: &types.Delete{
			TableName: table, Key: s.key.Key,
			ConditionExpression: ours.Text(), ExpressionAttributeNames: b.Names, ExpressionAttributeValues: b.Values,
		}}
	}
	return types.TransactWriteItem{Put: &types.Put{
		TableName: table, Item: s.claims[0].want.Item,
		ConditionExpression: ours.Text(), ExpressionAttributeNames: b.Names, ExpressionAttributeValues: b.Values,
	}}
}
