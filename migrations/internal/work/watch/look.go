package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"golang.org/x/sync/errgroup"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/stream"
)

// Look is one of the points at which a contract step reads what is new in the streams.
type Look int

// The looks, in order.
const (
	// Verified comes after the comparison, while the step can still be given up.
	Verified Look = iota + 1
	// Settled comes once no store's write to an old side can still land, before any cleanup.
	Settled
	// Cleaned comes after the cleanup, and after the digests of the old sides are stored.
	Cleaned
)

const (
	checkpointEvery = 30 * time.Second
	readsAtOnce     = 16
	// patience is how many more times the new sides' streams are read for a record that lags. Each
	// time waits for twice as many empty pages.
	patience = 2
)

// errEnough ends a read early.
var errEnough = errors.New("enough")

// Look reads the changes since the last look, unless this look has been completed already. It calls
// blame with the items that were changed without the store, a batch at a time. An error from blame
// ends the look, and the next call finds the same changes again.
func (w *Watch) Look(ctx context.Context, look Look, blame func([]design.ItemKey) error) error {
	s, err := load[state](ctx, w, stateUnit)
	if err != nil || s.Looked >= look {
		return err
	}
	c := w.Coverage()
	// The first look waits for the records of writes behind the comparison, and the last for those of all
	// writes. The one between has no such moment to wait for: the cleanup deletes as soon as it ends, and
	// it has seen whatever the streams showed by then, however long it took.
	options := w.Options
	options.Brisk = look == Settled
	readers, err := w.readers(ctx, oldUnit, c.Old, options)
	for done := false; err == nil && !done; {
		found := &suspects{Watch: w, entities: c.entities, since: s.Since, look: look, byKey: map[string]*suspect{}}
		began := time.Now()
		ended := w.catchUp(ctx, readers, func(t *design.Table, page []stream.Record) error {
			if size := found.size(); size >= w.Room || size == 0 && time.Since(began) > checkpointEvery {
				return errEnough
			}
			found.noteChanges(t, page)
			return nil
		})
		if done = ended == nil; !done && !errors.Is(ended, errEnough) {
			if errors.Is(ended, bulk.ErrStopped) && found.size() == 0 {
				ended = errors.Join(ended, w.checkpoint(ctx, readers))
			}
			return ended
		}
		if err = w.explain(ctx, found, c.New); err == nil && found.size() > 0 {
			err = blame(found.keys())
		}
		if err == nil {
			err = w.checkpoint(ctx, readers)
		}
	}
	if err != nil {
		return err
	}
	return save(ctx, w, stateUnit, state{s.Since, look})
}

func (w *Watch) checkpoint(ctx context.Context, readers map[string]*stream.Reader) error {
	for table, reader := range readers {
		if err := save(ctx, w, oldUnit+table, reader.Position()); err != nil {
			return err
		}
	}
	return nil
}

// explain clears the suspects that the new sides explain.
func (w *Watch) explain(ctx context.Context, found *suspects, tables []string) error {
	if found.size() == 0 {
		return nil
	}
	readers, err := w.readers(ctx, newUnit, tables, w.Options)
	for round := 0; err == nil && round <= patience && found.size() > 0; round++ {
		options := w.Options
		options.Quiet <<= round
		for table, reader := range readers {
			readers[table] = stream.NewReader(w.Streams, reader.Position(), options)
		}
		err = w.catchUp(ctx, readers, func(t *design.Table, page []stream.Record) error {
			if found.explainByStream(t, page); found.size() == 0 {
				return errEnough
			}
			return nil
		})
		// If an item has changed again before it is read, the next round finds that in the stream.
		if err == nil && round == 0 {
			err = w.readNow(ctx, found)
		}
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// readNow reads the suspects' records from the new side. The stream is not enough, because a write
// that leaves an item as it was has no stream record.
func (w *Watch) readNow(ctx context.Context, found *suspects) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for _, s := range found.open() {
		if s.newKey == nil {
			continue
		}
		group.Go(func() error {
			if bulk.Closed(w.Stop) {
				return bulk.ErrStopped
			}
			table := w.Tables[s.entity.Layout.Table]
			out, err := w.Client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &table, Key: s.newKey, ConsistentRead: new(true)})
			if err != nil {
				return fmt.Errorf("read %s: %w", design.NewItemKey(table, s.newKey), err)
			}
			found.explainByItem(s, out.Item)
			return nil
		})
	}
	return group.Wait()
}
