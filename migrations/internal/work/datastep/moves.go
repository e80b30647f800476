package datastep

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// An entry stands for the record that began at its key, wherever stores or the step itself have
// moved that since: see [engine.Notes]. Until there is a note, a visit only checks, after it has
// read its records, that there is still none. From then on it looks up each record first, and its
// transaction tests that the record is still there.

// follows reports whether a kind of run follows the records that are moved.
func follows(kind design.DataKind) bool { return kind == design.Rewrite || kind == design.Purge }

// origin returns the place at which the record of a chunk's entry began.
func (r *Run) origin(c *chunk, e *entry) string {
	if e.Origin != "" {
		return e.Origin
	}
	return engine.Place(r.codec.Entity(c.Entity), e.Key)
}

// listMoved lists the records that left their keys before the scan got there. It adds chunks to the
// first segment, and gives errExists if another process does so meanwhile.
func (r *Run) listMoved(ctx context.Context, h *header) error {
	if moved, err := r.engine.AnyMoved(ctx, engine.Notes(r.run)); !moved {
		return err
	}
	var mu sync.Mutex
	unlisted := map[string]design.Item{}
	_, partitions := engine.Notes(r.run).Partitions()
	err := each(ctx, partitions, func(ctx context.Context, partition string) error {
		for item, err := range r.query(ctx, partition, "", nil) {
			if err != nil {
				return err
			}
			to := engine.MovedTo(item)
			mu.Lock()
			unlisted[to.Origin] = to.Key
			mu.Unlock()
		}
		return nil
	})
	if err != nil {
		return err
	}
	var last *chunk
	_, err = r.survey(ctx, h, round{}, func(_ context.Context, _ *header, _ round, c *chunk) error {
		mu.Lock()
		defer mu.Unlock()
		for i := range c.Entries {
			delete(unlisted, r.origin(c, &c.Entries[i]))
		}
		if c.Segment == 0 {
			last = c
		}
		return nil
	})
	if err != nil || len(unlisted) == 0 {
		return err
	}
	kept, err := r.keptKeys(ctx, h)
	l := r.listerAfter(0, last)
	for origins := range slices.Chunk(slices.Sorted(maps.Keys(unlisted)), chunkRecords) {
		l.next.Entity, l.next.Last = r.Change.Entity, true
		for _, origin := range origins {
			e := entry{Key: unlisted[origin], Origin: origin}
			if kept[origin] {
				e.State = spared
			}
			l.next.Entries = append(l.next.Entries, e)
		}
		if err == nil {
			err = l.flush(ctx)
		}
	}
	return err
}

// follows reports whether the visit does. A purged record has no place until it is put back.
func (v *visit) follows() bool { return follows(v.kind) && (v.kind != design.Purge || !v.round.undo) }

// follow finds the records of some entries, and corrects their keys. It returns nil if none can have moved so far.
func (v *visit) follow(ctx context.Context, group []int) ([]engine.Whereabouts, error) {
	if !v.follows() || !v.moved.Load() || len(group) == 0 {
		return nil, nil
	}
	were := make([]engine.Whereabouts, len(group))
	for i, at := range group {
		e := &v.chunk.Entries[at]
		were[i] = engine.Whereabouts{Origin: v.origin(v.chunk, e), Key: e.key()}
	}
	found, err := v.engine.Follow(ctx, engine.Notes(v.Run.run), v.chunk.Entity, were)
	if err != nil {
		return nil, err
	}
	for i, at := range group {
		if key := found[i].Key; key != nil && !ddb.EqualItems(key, were[i].Key) {
			v.chunk.Entries[at].MovedTo = key
		}
	}
	return found, nil
}

// errFirstMove starts a commit again, this time following its records.
var errFirstMove = errors.New("a record has been moved")

// checkUnmoved shows that the records which a visit has just read are those of its entries.
func (v *visit) checkUnmoved(ctx context.Context) error {
	if !v.follows() {
		return nil
	}
	moved, err := v.engine.AnyMoved(ctx, engine.Notes(v.Run.run))
	if !moved {
		return err
	}
	v.moved.Store(true)
	return errFirstMove
}

// errReplaced says that an entry's record has gone, and that whatever is at its key is another.
var errReplaced = errors.New("another record has had the key")

// withReplaced adds an outcome for each record that was not found, and so has no write. It also
// returns the tests that all are where they were found.
func withReplaced(outcomes []engine.Outcome, found []engine.Whereabouts) (_ []engine.Outcome, tests []engine.Extra) {
	for i, w := range found {
		if tests = append(tests, w.Tests...); w.Key == nil {
			outcomes = slices.Insert(outcomes, i, engine.Outcome{Err: errReplaced})
		}
	}
	return outcomes, tests
}
