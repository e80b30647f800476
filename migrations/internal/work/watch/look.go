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

// Look is one of the points at which a contract step reads on in the streams.
type Look int

// The looks, in order.
const (
	// Verified is while the step can still be given up.
	Verified Look = iota + 1
	// Settled is once no store can write an old side, before any cleanup.
	Settled
	// Cleaned is after the cleanup and the seals.
	Cleaned
)

const (
	checkpointEvery = 30 * time.Second
	readsAtOnce     = 16
	// patience is how often the new sides are read again for a lagging record, each
	// time with twice the quiet.
	patience = 2
)

// errEnough ends a read early.
var errEnough = errors.New("enough")

// Look reads the changes since the last look, unless this one has ended before. It
// gives blame the items that bypassing writers changed, a batch at a time. An error
// from blame ends the look, and the next comes across the same changes.
func (w *Watch) Look(ctx context.Context, look Look, blame func([]design.ItemKey) error) error {
	s, err := load[state](ctx, w, stateUnit)
	if err != nil || s.Looked >= look {
		return err
	}
	c := w.Coverage()
	readers, err := w.readers(ctx, oldUnit, c.Old)
	for done := false; err == nil && !done; {
		j := &judge{Watch: w, entities: c.entities, since: s.Since, look: look, slots: map[string]*slot{}}
		began := time.Now()
		ended := w.catchUp(ctx, readers, func(t *design.Table, page []stream.Record) error {
			if size := j.size(); size >= w.Room || size == 0 && time.Since(began) > checkpointEvery {
				return errEnough
			}
			j.accuse(t, page)
			return nil
		})
		if done = ended == nil; !done && !errors.Is(ended, errEnough) {
			if errors.Is(ended, bulk.ErrStopped) && j.size() == 0 {
				ended = errors.Join(ended, w.checkpoint(ctx, readers))
			}
			return ended
		}
		if err = w.try(ctx, j, c.New); err == nil && j.size() > 0 {
			err = blame(j.keys())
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

// try leaves the judge with the changes that nothing on the new sides explains.
func (w *Watch) try(ctx context.Context, j *judge, tables []string) error {
	if j.size() == 0 {
		return nil
	}
	readers, err := w.readers(ctx, newUnit, tables)
	for round := 0; err == nil && round <= patience && j.size() > 0; round++ {
		options := w.Options
		options.Quiet <<= round
		for table, reader := range readers {
			readers[table] = stream.NewReader(w.Streams, reader.Position(), options)
		}
		err = w.catchUp(ctx, readers, func(t *design.Table, page []stream.Record) error {
			if j.hear(t, page); j.size() == 0 {
				return errEnough
			}
			return nil
		})
		// An item that has changed again by the time it is read is left to the next round.
		if err == nil && round == 0 {
			err = w.readNow(ctx, j)
		}
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// readNow shows the judge the new side's items as they are. A write that leaves an
// item as it was has no record in the stream.
func (w *Watch) readNow(ctx context.Context, j *judge) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for _, s := range j.open() {
		if s.newKey == nil {
			continue
		}
		group.Go(func() error {
			select {
			case <-w.Stop:
				return bulk.ErrStopped
			default:
			}
			table := w.Tables[s.entity.Layout.Table]
			out, err := w.Client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &table, Key: s.newKey, ConsistentRead: new(true)})
			if err != nil {
				return fmt.Errorf("read %s: %w", design.NewItemKey(table, s.newKey), err)
			}
			j.show(s, out.Item)
			return nil
		})
	}
	return group.Wait()
}
