package datastep

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// A rewrite may move a record to a key that is listed and not visited yet, where it must not
// be rewritten again. So each move leaves a note of its new key, and a visit tests that there
// is none for its own. To spare most rewrites those tests, the first round moves no record,
// and only the later rounds move and test.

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

// errMoves leaves a record for a later round.
var errMoves = errors.New("the record moves")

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
	return engine.Write{Entity: entity, Kind: engine.Update, Item: listed.Key, Change: func(record design.Item) (design.Item, error) {
		if record == nil {
			return nil, errGone
		}
		revised, err := revise(ctx, v.Transforms, v.Change, e, record)
		if revised == nil || v.round.name != firstRound {
			return revised, err
		}
		// A fill may make a field of the key.
		filled, _, err := v.Transforms.Write(e.Entity, revised, record)
		if err == nil && (!ddb.EqualItems(entity.Key(filled), entity.Key(record)) || stampsKey(e) && !ddb.EqualItems(revised, record)) {
			err = errMoves
		}
		return revised, err
	}}
}

// stampsKey reports whether every write may move a record, because its version or its times make its key.
func stampsKey(e *codec.EntityCodec) bool {
	return e.Overlap(codec.KeyInputs(e.Forms[0]), []string{e.Version, e.Created, e.Updated})
}

// revise applies the step's function. It refuses a result that the application could not read,
// unless it could not read the record before either.
func revise(ctx context.Context, ts design.Transforms, c *design.DataChange, e *codec.EntityCodec, record design.Item) (design.Item, error) {
	revised, err := ts.Revise(ctx, c, e.Entity, record)
	if revised == nil || ddb.EqualItems(revised, record) {
		return revised, err
	}
	if err := codec.CheckRecord(ts, e, revised); err != nil && codec.CheckRecord(ts, e, record) == nil {
		return nil, err
	}
	return revised, nil
}

// recordChanges notes the outcomes in the next chunk, and returns the ledger's part of the transaction.
func (v *visit) recordChanges(next *chunk, group []int, outcomes []engine.Outcome) ([]engine.Extra, error) {
	values, notes := map[int]earlier{}, map[string]engine.Extra{}
	for i, o := range outcomes {
		e := &next.Entries[group[i]]
		switch e.Problem = nil; {
		case errors.Is(o.Err, errMoves):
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
			if key := v.entities[next.Entity].Key(o.After); o.After != nil && !ddb.EqualItems(key, e.Key) {
				e.MovedTo = key
			}
			if v.testsArrivals() {
				v.noteMove(notes, e)
			}
		case o.Before == nil:
			e.State = gone
		default:
			e.State = unchanged
		}
	}
	extras, err := v.replace(next, values)
	for _, key := range slices.Sorted(maps.Keys(notes)) {
		extras = append(extras, notes[key])
	}
	return extras, err
}

func (v *visit) testsArrivals() bool { return v.kind == design.Rewrite && v.round.name != firstRound }

// noteMove adds the test that no record was moved to the entry's key and, if its record now has
// another key, the note of that. A transaction may have only one action for each note.
func (v *visit) noteMove(notes map[string]engine.Extra, e *entry) {
	test := notes[hash(e.Key)]
	test.Table, test.Key, test.If = v.table, v.movedKey(e.Key), func(b *expr.Builder) expr.Expr { return b.Absent("pk") }
	notes[hash(e.Key)] = test
	now := e.MovedTo
	if now == nil {
		return
	}
	note := notes[hash(now)]
	note.Table, note.Key, note.Put = v.table, v.movedKey(now), stored(v.movedKey(now), nil)
	notes[hash(now)] = note
}

// skipArrivals finishes the entries at whose keys the step has put other records. Their own
// records must have gone first.
func (v *visit) skipArrivals(ctx context.Context) error {
	if !v.testsArrivals() {
		return nil
	}
	var keys []design.Item
	entries := map[string]*entry{}
	for _, at := range v.chunk.indexes(pending) {
		key := v.movedKey(v.chunk.Entries[at].Key)
		keys, entries[textOf(key["sk"])] = append(keys, key), &v.chunk.Entries[at]
	}
	// A note that this misses fails the transaction's test, and the chunk is read again.
	out, err := v.client.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{RequestItems: map[string]types.KeysAndAttributes{v.table: {Keys: keys, ConsistentRead: new(true)}}})
	if err != nil {
		return fmt.Errorf("read the ledger %s: %w", v.table, err)
	}
	for _, note := range out.Responses[v.table] {
		e := entries[textOf(note["sk"])]
		e.State, e.Problem = gone, nil
	}
	return nil
}
