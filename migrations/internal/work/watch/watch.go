// Package watch finds, in the tables' streams, the writes that bypass the store
// after a contract step's scan has read their items.
//
// A store changes an old side only in a transaction that leaves the new side with
// the same values. So a change is innocent once the new side is seen to hold them,
// in its stream or now, and any other is a bypassing writer's.
package watch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"golang.org/x/sync/errgroup"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/stream"
)

// Watch is the watch over one contract step. All its progress is in the ledger.
type Watch struct {
	// Codec is of the routed design that the step starts from, and Target is the step's.
	Codec      *codec.Codec
	Target     *design.Design
	Transforms design.Transforms
	// Tables gives physical names.
	Tables map[string]string

	Client  *dynamodb.Client
	Streams stream.Client
	Options stream.Options
	// Stop, once closed, ends the work with [bulk.ErrStopped].
	Stop <-chan struct{}
	// Room is about how many bytes the changes that await evidence may take.
	Room int

	Ledger *ledger.Ledger
	Lease  *ledger.Lease
	// Version is that of the route under which the streams are marked.
	Version int64
}

// ofInterest reports whether the step gives up a side or a name of an entity that it keeps.
func (w *Watch) ofInterest(e *design.Entity) bool {
	return !e.Retired && !e.Pending && w.Target.Entity(e.ID) != nil && (e.Shadow != nil || renames(e))
}

func renames(e *design.Entity) bool {
	return slices.ContainsFunc(e.Fields, func(f design.Field) bool { return f.Alias != "" }) ||
		slices.ContainsFunc(e.Fills, func(f design.Fill) bool { return f.Kind == design.Converted })
}

// Coverage says which streams a watch reads, by the names of their tables.
type Coverage struct {
	// Old tables are read for changes, and New ones for evidence. A table may be both.
	Old, New []string
	// Streamless tables are declared to have none, which leaves an entity unwatched.
	Streamless []string

	entities map[*codec.EntityCodec]bool
}

// Coverage follows from the designs alone.
func (w *Watch) Coverage() Coverage {
	c, d := Coverage{entities: map[*codec.EntityCodec]bool{}}, w.Codec.Design
	for i := range d.Entities {
		e := &d.Entities[i]
		if !w.ofInterest(e) {
			continue
		}
		var old, evidence []string
		if e.Shadow != nil {
			old, evidence = []string{e.Shadow.Table}, []string{e.Layout.Table}
		}
		if renames(e) {
			old = append(old, e.Layout.Table)
		}
		lacking := slices.DeleteFunc(slices.Concat(old, evidence), func(name string) bool { return !d.Table(name).NoStream })
		if c.Streamless = union(c.Streamless, lacking); len(lacking) == 0 {
			c.Old, c.New, c.entities[w.Codec.Entity(e.ID)] = union(c.Old, old), union(c.New, evidence), true
		}
	}
	return c
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Mark begins the watch, given the ARN of each covered table's stream. Stores must
// be writing both sides, and the step's scan must begin after it returns.
func (w *Watch) Mark(ctx context.Context, arns map[string]string) error {
	c := w.Coverage()
	since := make([]time.Time, len(c.Old))
	// A change must not be read unless its evidence will be. So the new sides are marked
	// first, and the old ones, whose marks may be hours early, are then read to the present.
	err := w.each(ctx, c.New, func(ctx context.Context, _ int, table string) error {
		mark, err := stream.Mark(ctx, w.Streams, arns[table], w.Options)
		if err != nil {
			return err
		}
		return save(ctx, w, newUnit+table, mark)
	})
	if err != nil {
		return err
	}
	err = w.each(ctx, c.Old, func(ctx context.Context, i int, table string) error {
		mark, err := stream.Mark(ctx, w.Streams, arns[table], w.Options)
		if err != nil {
			return err
		}
		reader := stream.NewReader(w.Streams, mark, w.Options)
		if since[i], err = reader.CatchUp(ctx, func(context.Context, []stream.Record) error { return nil }); err != nil {
			return err
		}
		return save(ctx, w, oldUnit+table, reader.Position())
	})
	if err != nil {
		return err
	}
	return save(ctx, w, stateUnit, state{Since: slices.MinFunc(since, time.Time.Compare)})
}

// each works on tables at once, until one fails or the watch must stop.
func (w *Watch) each(ctx context.Context, tables []string, work func(ctx context.Context, i int, table string) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-w.Stop:
			cancel(bulk.ErrStopped)
		case <-ctx.Done():
		}
	}()
	group, working := errgroup.WithContext(ctx)
	for i, table := range tables {
		group.Go(func() error { return work(working, i, table) })
	}
	err := group.Wait()
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// catchUp reads each table's stream to the present.
func (w *Watch) catchUp(ctx context.Context, readers map[string]*stream.Reader, handle func(*design.Table, []stream.Record) error) error {
	return w.each(ctx, slices.Collect(maps.Keys(readers)), func(ctx context.Context, _ int, table string) error {
		_, err := readers[table].CatchUp(ctx, func(_ context.Context, page []stream.Record) error {
			return handle(w.Codec.Design.Table(table), page)
		})
		return err
	})
}
