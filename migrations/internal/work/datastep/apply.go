package datastep

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// Apply visits each listed record that has had no visit, and reports those that it cannot change.
func (r *Run) Apply(ctx context.Context) (Tally, error) {
	return r.rounds(ctx, round{name: firstRound})
}

// rounds does the first round, and tries what is left once more. It goes on for as long as
// records wait for keys that others are leaving.
func (r *Run) rounds(ctx context.Context, round round) (Tally, error) {
	h, err := r.header(ctx)
	if h == nil {
		if err == nil && !round.undo {
			err = errDamaged
		}
		return Tally{}, err
	}
	kind := applyPart
	if round.undo {
		kind = restorePart
	}
	for before := 0; ; round.name = rand.Text() {
		err := r.finish(ctx, h, job.Part{Kind: kind, Join: round.name}, func() ([]int, error) {
			s, err := r.survey(ctx, h, round, nil)
			return s.unvisited, err
		})
		if err != nil {
			return Tally{}, err
		}
		s, err := r.survey(ctx, h, round, nil)
		switch {
		case err != nil:
			return Tally{}, err
		case s.left > 0 && (round.name == firstRound || s.waiting > 0 && s.left < before):
			before = s.left
			continue
		case s.left > 0 || s.Skipped > 0:
			s, err = r.survey(ctx, h, round, r.report)
		}
		return s.Tally, err
	}
}

// errGone leaves a key alone. Its record may only have expired, and an update would delete that.
var errGone = errors.New("the key has no record")

// change returns the write that applies the step to an entry.
func (v *visit) change(ctx context.Context, at int) engine.Write {
	listed := v.chunk.Entries[at]
	if v.kind == design.Seed {
		return v.seedWrite(v.chunk.Entity, listed.Key)
	}
	if v.kind == marking {
		return v.markWrite(v.chunk.Entity, listed.Key)
	}
	e, entity := v.codec.Entity(v.chunk.Entity), v.entities[v.chunk.Entity]
	return engine.Write{Entity: entity, Kind: engine.Update, Item: listed.key(), Change: func(record design.Item) (design.Item, error) {
		if record == nil {
			return nil, errGone
		}
		return revise(ctx, v.Transforms, v.Change, e, record)
	}}
}

// revise applies the step's function. It refuses a result that the application could not read,
// unless it could not read the record before either.
func revise(ctx context.Context, ts design.Transforms, c *design.DataChange, e *codec.EntityCodec, record design.Item) (design.Item, error) {
	revised, err := ts.Revise(ctx, c, e.Entity, record)
	if revised == nil && err == nil && e.Keep != nil && addsUpOwners(e.Entity, record) {
		return nil, fmt.Errorf("it still adds up records of %s: purge those first", e.Keep.Owner)
	}
	if revised == nil || ddb.EqualItems(revised, record) {
		return revised, err
	}
	if err := codec.CheckRecord(ts, e, revised); err != nil && codec.CheckRecord(ts, e, record) == nil {
		return nil, err
	}
	return revised, nil
}

// addsUpOwners reports whether a kept record has a count or a sum that deleting it would falsify.
func addsUpOwners(e *design.Entity, record design.Item) bool {
	totals := append(slices.Collect(maps.Keys(e.Keep.Sums)), e.Keep.Count)
	return slices.ContainsFunc(totals, func(name string) bool { return ddb.Float(record[e.Current(name)]) != 0 })
}

// recordChanges notes the outcomes in the next chunk, and returns the ledger's part of the transaction.
func (v *visit) recordChanges(next *chunk, group []int, outcomes []engine.Outcome) ([]engine.Extra, error) {
	values := map[int]earlier{}
	for i, o := range outcomes {
		e := &next.Entries[group[i]]
		switch e.Problem = nil; {
		case errors.Is(o.Err, errReplaced):
			e.State = unchanged
		case errors.Is(o.Err, errGone):
			e.State = gone
		case v.kind == design.Seed && o.Before != nil:
			e.State = unchanged
		case o.Err != nil:
			e.Problem = problemOf(o.Err)
		case v.kind == marking:
			e.State = changed
		case o.Writes:
			e.State, e.Commit, values[group[i]] = changed, next.Commits, difference(o.Before, o.After)
			if key := v.entities[next.Entity].Key(o.After); o.After != nil && !ddb.EqualItems(key, e.key()) {
				e.MovedTo = key
			}
		case o.Before == nil:
			e.State = gone
		default:
			e.State = unchanged
		}
	}
	return v.replace(next, values)
}
