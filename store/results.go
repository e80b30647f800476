package store

import (
	"context"
	"iter"
	"reflect"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// Results is what a query or a scan would return. It is a value that has sent
// nothing, and may be used any number of times. Expired records are left out.
type Results[T any] struct {
	db     *DB
	search engine.Search
	entity *entity     // the first, if there are several
	slots  []decl.Slot // of a union
	// pattern is set for a query, whose bounds and buckets are worked out when it is read.
	pattern *decl.Pattern
	err     error
}

// Page is some results, and where to go on from.
type Page[T any] struct {
	Items []T
	// Next is the cursor of the next page, or empty if this is the last. It is safe in a URL.
	// Unless the store has [SealCursors], it shows the keys where the page ended.
	Next string
	// Prev is the cursor of the page before, or empty if this is the first. Only
	// [Results.Page] of a query sets it.
	Prev string
}

// Page returns up to size results from a cursor, or from the start if the cursor
// is empty. Only an empty Next says that there are no more: a page is short if
// eight requests to one partition do not fill it, as under a strict filter.
//
// The cursor is the Next or the Prev of another page.
// One from another stage, pattern, partition, range or direction gives [ErrCursor].
// One from before a cutover goes on over the old keys, and gives [ErrCursorExpired] once those
// are no longer served: after the contract step, going back or a mirror's cutover, and at once
// for a consistent read of an entity that moves.
//
// A page asks DynamoDB for one item more than it returns, so a full last page has no cursor.
//
// A size of 0 returns what one request to each partition gives, up to 1 MB each.
func (r Results[T]) Page(ctx context.Context, size int, cursor string) (page Page[T], err error) {
	reader, err := r.open(cursor)
	if err == nil {
		page.Items, err = r.next(ctx, reader, size)
	}
	if err != nil {
		return Page[T]{}, err
	}
	page.Next, page.Prev = r.db.seal(reader.Cursor()), r.db.seal(reader.Back())
	if reader.Backward() {
		slices.Reverse(page.Items)
		page.Next, page.Prev = page.Prev, page.Next
	}
	return page, nil
}

func (r Results[T]) open(cursor string) (*engine.Reader, error) {
	search, err := r.searching()
	if err == nil {
		cursor, err = r.db.unseal(cursor)
	}
	if err != nil {
		return nil, err
	}
	return r.db.engine.Read(search, cursor), nil
}

// Pages iterates over the pages of this size. It ends after an error.
func (r Results[T]) Pages(ctx context.Context, size int) iter.Seq2[Page[T], error] {
	return r.pages(ctx, size, func(reader *engine.Reader) string { return r.db.seal(reader.Cursor()) })
}

func noCursor(*engine.Reader) string { return "" }

func (r Results[T]) pages(ctx context.Context, size int, cursor func(*engine.Reader) string) iter.Seq2[Page[T], error] {
	return func(yield func(Page[T], error) bool) {
		reader, err := r.open("")
		for err == nil && reader.More() {
			var items []T
			if items, err = r.next(ctx, reader, size); err == nil && !yield(Page[T]{Items: items, Next: cursor(reader)}, nil) {
				return
			}
		}
		if err != nil {
			yield(Page[T]{}, err)
		}
	}
}

// Count returns how many results there are. It takes as much read capacity as reading
// them, but DynamoDB sends no records, unless only they can show which belong: as under
// [Matches], in an any-of, or among other entities' items. A bound that is not included
// takes one more request.
func (r Results[T]) Count(ctx context.Context) (n int64, err error) {
	search, err := r.searching()
	if err != nil {
		return 0, err
	}
	ctx, span := r.db.trace(ctx, "count", search.Pattern.ID())
	n, err = r.db.engine.Count(ctx, search)
	return n, span.end(err)
}

// All iterates over every result, and holds up to 1 MB of each partition at a
// time. It ends after an error.
func (r Results[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page, err := range r.pages(ctx, 0, noCursor) {
			if err != nil {
				var zero T
				yield(zero, err)
			}
			for _, v := range page.Items {
				if !yield(v, nil) {
					return
				}
			}
		}
	}
}

// List returns every result.
func (r Results[T]) List(ctx context.Context) ([]T, error) { return r.first(ctx, 0) }

// first reads pages until it has so many results, or all of them if that is 0.
func (r Results[T]) first(ctx context.Context, n int) (all []T, _ error) {
	reader, err := r.open("")
	for err == nil && reader.More() && (n == 0 || len(all) < n) {
		var items []T
		if items, err = r.next(ctx, reader, n); all == nil && len(items) > 0 {
			all = items
		} else {
			all = append(all, items...)
		}
	}
	if err != nil {
		return nil, err
	}
	return all, nil
}

func (r Results[T]) next(ctx context.Context, reader *engine.Reader, size int) ([]T, error) {
	found, err := r.db.next(ctx, reader, size)
	if err != nil {
		return nil, err
	}
	items := make([]T, len(found))
	for i, record := range found {
		if target := reflect.ValueOf(&items[i]).Elem(); r.slots == nil {
			err = r.entity.read(target, record.Item)
		} else {
			err = r.db.place(target, r.slots, record)
		}
		if err != nil {
			return nil, reader.Fail(err)
		}
	}
	return items, nil
}

func (db *DB) next(ctx context.Context, reader *engine.Reader, size int) ([]design.Record, error) {
	op, id := reader.Name()
	ctx, span := db.trace(ctx, op, id)
	found, err := reader.Next(ctx, size)
	return found, span.end(err)
}

// place puts a record into its entity's field of a union or a collection.
func (db *DB) place(whole reflect.Value, slots []decl.Slot, record design.Record) error {
	slot := slots[slices.IndexFunc(slots, func(s decl.Slot) bool { return s.Entity == record.Entity })]
	target := whole.FieldByIndex(slot.Field.Index)
	if target.Kind() == reflect.Slice {
		target.Grow(1)
		target.SetLen(target.Len() + 1)
		target = target.Index(target.Len() - 1)
	}
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	return db.entities[record.Entity].read(target, record.Item)
}

func (r Results[T]) filter(c Condition) Results[T] {
	if r.err != nil {
		return r
	}
	earlier := r.search.Filter
	if r.search.Filter, r.err = c.of(r.entity); earlier.Operator != engine.Always {
		r.search.Filter = engine.Condition{Operator: engine.And, Parts: []engine.Condition{earlier, r.search.Filter}}
	}
	return r
}
