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
	err    error
}

// Page is some results, and where to go on from.
type Page[T any] struct {
	Items []T
	// Next is the cursor of the next page, or empty if this is the last. It is
	// safe in a URL. It is not encrypted: it shows the keys where the page ended.
	Next string
}

// Page returns up to size results from a cursor, or from the start if the cursor
// is empty. Only an empty Next says that there are no more: a page is short if
// eight requests to one partition do not fill it, as under a strict filter.
//
// A cursor is URL-safe, and neither encrypted nor signed: it shows the keys where the
// page ended. One from another stage, pattern, partition, range or direction gives [ErrCursor].
// One from before a cutover goes on over the old keys, and gives [ErrCursorExpired] once those
// are no longer served: after the contract step, going back or a mirror's cutover, and at once
// for a consistent read of an entity that moves.
//
// A page asks DynamoDB for one item more than it returns, so a full last page has no cursor.
//
// A size of 0 returns what one request to each partition gives, up to 1 MB each.
func (r Results[T]) Page(ctx context.Context, size int, cursor string) (Page[T], error) {
	if r.err != nil {
		return Page[T]{}, r.err
	}
	reader := r.db.engine.Read(r.search, cursor)
	items, err := r.next(ctx, reader, size)
	if err != nil {
		return Page[T]{}, err
	}
	return Page[T]{items, reader.Cursor()}, nil
}

// Pages iterates over the pages of this size. It ends after an error.
func (r Results[T]) Pages(ctx context.Context, size int) iter.Seq2[Page[T], error] {
	return func(yield func(Page[T], error) bool) {
		if r.err != nil {
			yield(Page[T]{}, r.err)
			return
		}
		for reader := r.db.engine.Read(r.search, ""); reader.More(); {
			items, err := r.next(ctx, reader, size)
			if err != nil {
				yield(Page[T]{}, err)
				return
			}
			if !yield(Page[T]{items, reader.Cursor()}, nil) {
				return
			}
		}
	}
}

// All iterates over every result, and holds up to 1 MB of each partition at a
// time. It ends after an error.
func (r Results[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page, err := range r.Pages(ctx, 0) {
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
func (r Results[T]) List(ctx context.Context) ([]T, error) {
	var all []T
	for page, err := range r.Pages(ctx, 0) {
		if err != nil {
			return nil, err
		}
		all = append(all, page.Items...)
	}
	return all, nil
}

func (r Results[T]) next(ctx context.Context, reader *engine.Reader, size int) ([]T, error) {
	found, err := reader.Next(ctx, size)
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

// place puts a record into its entity's field of a union or a collection.
func (db *DB) place(whole reflect.Value, slots []decl.Slot, record design.Record) error {
	slot := slots[slices.IndexFunc(slots, func(s decl.Slot) bool { return s.Entity == record.Entity })]
	target := whole.FieldByIndex(slot.Field.Index)
	if target.Kind() == reflect.Slice {
		target.Set(reflect.Append(target, reflect.Zero(target.Type().Elem())))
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
