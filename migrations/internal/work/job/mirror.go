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
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Suspects returns the keys that a change to a source item may have made wrong. Either image may be
// nil. If the source itself needs an update, or cannot be transformed, it is a flagged suspect.
func (j *Job) Suspects(t *design.Table, before, after design.Item) []spill.Suspect {
	var suspects []spill.Suspect
	var source spill.Key
	wants := map[string]codec.Placed{}
	flagged := false
	for i, image := range []design.Item{before, after} {
		if image == nil {
			continue
		}
		source = spill.KeyOf(t, image)
		x, err := j.examine(mode{fill: true}, t, image)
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
		suspects = append(suspects, spill.Suspect{Target: source, Flagged: true})
	}
	for _, want := range wants {
		suspects = append(suspects, spill.Suspect{Target: keyOf(want), Sources: []spill.Key{source}})
	}
	return suspects
}

// ByWriter reports whether a stream record shows that an application wrote a source item. A delete
// by DynamoDB's time to live does not count, and nor does the mirror's own update in place.
func (j *Job) ByWriter(t *design.Table, r stream.Record) bool {
	look := func(image design.Item) (x examined, source bool) {
		if image != nil {
			x, _ = j.examine(mode{fill: true}, t, image) // A bad item's form is all that matters here.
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

// Derived reads a source item, and returns a suspect for each key that it now claims.
func (j *Job) Derived(ctx context.Context, k spill.Key) ([]spill.Suspect, error) {
	if !j.Scope.Copies() {
		return nil, nil
	}
	item, err := j.get(ctx, k)
	return slices.DeleteFunc(j.Suspects(k.Table, nil, item), func(suspect spill.Suspect) bool { return suspect.Flagged }), err
}

// Lane is the only writer of some of a mirror's keys, and writes them one at a time.
type Lane interface {
	// Write sends actions as one transaction. If it returns [ErrReadAgain], they have landed or
	// never will.
	Write(ctx context.Context, actions ...types.TransactWriteItem) error
	// Changing is called before a write that shows that the two sides differed.
	Changing()
	// Names returns what [Job.Note] has learnt from the streams.
	Names() *Names
}

// ErrReadAgain says that a write's condition failed, so the items must be read again.
var ErrReadAgain = errors.New("the write did not go through as it was planned")

// Verdict is what is still wrong after a suspect was followed up.
type Verdict struct {
	// Finding is nil if nothing is.
	Finding *design.Finding
	// Sources are those to read when the key is looked at again.
	Sources []spill.Key
}

// RepairMirror makes a suspect key of a mirror right, from fresh reads. It puts no source item in a write
// transaction, since that could make a foreign writer's request fail. The caller holds the key's
// lane. With a nil lane, RepairMirror only compares, and returns a difference as a finding.
func (j *Job) RepairMirror(ctx context.Context, suspect spill.Suspect, lane Lane) (Verdict, error) {
	if suspect.Flagged {
		return j.mirrorItem(ctx, suspect.Target, lane)
	}
	sources := suspect.Sources
	for range maxAttempts {
		// Whatever changes between plain reads has a stream record still to come. Only a collision
		// needs a transaction to confirm it.
		s, err := j.readKey(ctx, mode{}, suspect.Target, sources, j.oneByOne)
		if err == nil && len(s.claims) > 1 {
			s, err = j.readKey(ctx, mode{}, suspect.Target, s.sources, j.Together)
		}
		if err != nil {
			return Verdict{}, err
		}
		if sources = s.sources; !s.complete {
			continue
		}
		if v, err := j.mirrorKey(ctx, s, lane); !errors.Is(err, ErrReadAgain) {
			return v, err
		}
	}
	return Verdict{new(j.busy(suspect.Target)), sources}, nil
}

// mirrorItem updates a flagged item in place, or reports why it cannot be transformed.
func (j *Job) mirrorItem(ctx context.Context, k spill.Key, lane Lane) (Verdict, error) {
	for range maxAttempts {
		item, err := j.get(ctx, k)
		if item == nil {
			return Verdict{}, err
		}
		x, err := j.examine(mode{fill: lane != nil}, k.Table, item)
		var disputed []scope.Pair
		if x.form != nil && lane != nil {
			disputed = j.disputed(x.form, item)
		}
		if disputed != nil {
			if x.update, err = j.reconcile(lane.Names(), x.form, item, disputed); x.update == nil && err == nil {
				lane.Changing()
			}
		}
		switch {
		case x.update == nil:
		case lane == nil:
			return Verdict{Finding: new(differs(x.update.Attributes, "what its other attributes call for", j.ItemKey(k.Table, item)))}, nil
		default:
			// This update does not go through the lane's guard, which would need a transaction on a
			// source. If it lands late, its condition keeps it off an item that has changed since.
			lane.Changing()
			// The condition may fail, and no later record would say again which name was newer. So
			// a disputed item is read again until its names agree.
			if err = j.update(ctx, k.Table, item, x.update); err == nil && disputed != nil {
				continue
			}
		}
		if bad := badItem(err); bad != nil {
			return Verdict{Finding: new(bad.Finding(j.ItemKey(k.Table, item)))}, nil
		}
		return Verdict{}, err
	}
	return Verdict{Finding: new(j.busy(k))}, nil
}

// mirrorKey puts or deletes the item at a key, if it is not what the sources call for.
func (j *Job) mirrorKey(ctx context.Context, s *keyState, lane Lane) (Verdict, error) {
	v, write := j.planKey(s, lane)
	if !write {
		return v, nil
	}
	err := j.wrote(s.key.Table, s.key.Key, lane.Write(ctx, j.mirroring(s)))
	if bad := badItem(err); bad != nil {
		keys := []design.ItemKey{j.ItemKey(s.key.Table, s.key.Key)}
		if finding, _ := j.difference(s); finding.Keys != nil {
			keys = finding.Keys
		}
		v.Finding, err = new(bad.Finding(keys...)), nil
	}
	return v, err
}

// planKey decides whether a key needs the write of [Job.mirroring], and what is wrong besides.
//
// A source that cannot be transformed counts as claiming nothing, so its old items are deleted:
// once it is corrected, no stream record would name their keys. It is reported as a flagged suspect.
func (j *Job) planKey(s *keyState, lane Lane) (v Verdict, write bool) {
	v.Sources = s.claimants()
	switch {
	case s.item != nil && s.holder == nil && !s.occupied:
		v.Finding = &s.faults[len(s.faults)-1]
		return v, false
	case s.collides():
		v.Finding = new(j.collision(s))
		// Until the user resolves the collision, the record that holds the key keeps its item
		// fresh.
		s.claims = slices.DeleteFunc(s.claims, func(c claim) bool { return s.item != nil && !s.heldBy(c) })
		if lane == nil || len(s.claims) == 0 {
			return v, false
		}
	case s.occupied:
		return v, false
	}
	if len(s.claims) > 0 && s.holder != nil {
		s.claims[0].want = j.Scope.Spare(s.claims[0].want, s.claims[0].form, s.item)
	}
	finding, expired := j.difference(s)
	switch {
	case lane == nil && finding.Code != "" && !expired:
		v.Finding = &finding
		return v, false
	case lane == nil, finding.Code == "" && (len(s.claims) == 0 || s.heldBy(s.claims[0])):
		return v, false
	case !expired:
		lane.Changing()
	}
	return v, true
}

// mirroring returns the put or delete that a key needs. The lane's guard orders the mirror's own
// writes. The condition only protects an item of another form, which a writer has just put at a key
// that both forms can have.
func (j *Job) mirroring(s *keyState) types.TransactWriteItem {
	var b expr.Builder
	var ours expr.Expr
	if s.holder == nil {
		ours = codec.AsRead(&b, s.key.Table, nil, nil)
	} else {
		ours = codec.Owned(&b, s.key.Table, s.holder.Form.Identity())
	}
	if len(s.claims) == 0 {
		return j.deleteIf(s.key, &b, ours)
	}
	return j.putIf(s.key.Table, s.claims[0].want.Item, &b, ours)
}
