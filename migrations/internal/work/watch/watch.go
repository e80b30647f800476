// Package watch catches writes that bypass the store during a contract step. The step's comparison
// finds those made before it read an item. The watch finds later ones, in the tables' streams. Read
// watch.go first, then look.go.
//
// A stream record does not say who wrote. But a store changes the old side only in a transaction
// that gives the new side the same values. So a change to the old side is explained once the new
// side is seen to hold those values, in its stream or in a fresh read (evidence.go). Any other
// change came from a writer that bypassed the store.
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
	// Codec is that of the design which the step starts from. Target is the step's design.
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
	// Room is about how much memory the changes that are not yet explained may take, in bytes.
	Room int

	Ledger *ledger.Ledger
	Lease  *ledger.Lease
	// Version is that of the route under which the streams are marked.
	Version int64
}

// ofInterest reports whether the step keeps an entity, but gives up its old side or an old name.
func (w *Watch) ofInterest(e *design.Entity) bool {
	return !e.Retired && !e.Pending && w.Target.Entity(e.ID) != nil && (e.Shadow != nil || renames(e))
}

func renames(e *design.Entity) bool {
	return slices.ContainsFunc(e.Fields, func(f design.Field) bool { return f.Alias != "" }) ||
		slices.ContainsFunc(e.Fills, func(f design.Fill) bool { return f.Kind == design.Converted })
}

// Coverage says which streams a watch reads, by the names of their tables.
type Coverage struct {
	// The streams of the Old tables are read for changes, and those of the New tables for the
	// evidence that explains them. A table may be both.
	Old, New []string
	// Streamless tables are declared to have no stream, so their entities are not watched.
	Streamless []string

	entities map[*codec.EntityCodec]bool
}

// Coverage works out from the designs which streams the watch reads.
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
	w.coverGroups(&c)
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
	// The watch must not see a change whose evidence it cannot see. So it marks the new sides
	// first. A mark may be hours early, so it then reads the old sides up to the present.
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
		options := w.Options
		options.Brisk = true // A record that lags is left for the first look.
		reader := stream.NewReader(w.Streams, mark, options)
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

// each works on the tables concurrently, until one fails or the watch must stop.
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
