package store

import (
	"context"
	"fmt"
	"reflect"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"

	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// Load returns a whole collection, from one request for each 1 MB. A field of V
// that is a struct must have a record, or the error is [ErrNotFound]. One that is
// a pointer may have none. If either has several, the error is [ErrAmbiguous].
func Load[P, V any](ctx context.Context, db *DB, pattern *ap.Collection[P, V], params P) (V, error) {
	var v, zero V
	r := search[V](db, pattern, params)
	reader, err := r.open("")
	if err != nil {
		return zero, err
	}
	c := collector{db: db, whole: reflect.ValueOf(&v).Elem(), slots: r.slots, counts: map[string]int{}}
	if err := c.addAll(ctx, reader); err != nil {
		return zero, err
	}
	if err := c.check(reader); err != nil {
		return zero, err
	}
	return v, nil
}

// Latest returns a collection with only its last records: a parent and its latest children.
// V must have one slice, which gets up to size records, from the highest key down. The first
// page also has V's other fields, as [Load] does. Pass next as the cursor for the page after,
// until it is empty.
//
// A page is one request. The first takes one more for each other field, unless their keys sort above
// the children's, as [ap.ParentLast] makes them.
func Latest[P, V any](ctx context.Context, db *DB, pattern *ap.Collection[P, V], params P, size int, cursor string) (v V, next string, err error) {
	var zero V
	r := search[V](db, pattern, params)
	apart, err := r.planLatest(ctx, size)
	if err != nil {
		return zero, "", err
	}
	reader, err := r.open(cursor)
	if err != nil {
		return zero, "", err
	}
	c := collector{db: db, whole: reflect.ValueOf(&v).Elem(), slots: r.slots, counts: map[string]int{}}
	err = c.add(ctx, reader, size)
	for i := 0; err == nil && cursor == "" && i < len(apart); i++ {
		err = c.addAll(ctx, db.engine.Read(apart[i], ""))
	}
	if err == nil && cursor == "" {
		err = c.check(reader)
	}
	if err != nil {
		return zero, "", err
	}
	return v, db.seal(reader.Cursor()), nil
}

// planLatest makes r the search that pages through a collection's children. It returns a search
// for each parent that this does not find on its way.
func (r *Results[T]) planLatest(ctx context.Context, size int) (apart []engine.Search, _ error) {
	whole, err := r.searching()
	if err != nil {
		return nil, err
	}
	var children []engine.Search
	var parents []string
	for i, slot := range r.slots {
		alone := whole
		if alone.Pattern = r.db.patterns[r.pattern.ID].alone[i]; slot.Field.Type.Kind() == reflect.Slice {
			children = append(children, alone)
		} else {
			apart, parents = append(apart, alone), append(parents, slot.Entity)
		}
	}
	if len(children) != 1 || size < 1 {
		return nil, fmt.Errorf("query %s: %w: Latest needs a collection with one slice, and a size of 1 or more", r.pattern.ID, ErrInvalid)
	}
	together, err := r.db.engine.Above(ctx, children[0], apart...)
	if err != nil {
		return nil, fmt.Errorf("query %s: %w", r.pattern.ID, err)
	}
	if r.search.Descending = true; together {
		r.search.Uncounted = parents
		return nil, nil
	}
	r.search.Pattern = children[0].Pattern
	return apart, nil
}

// collector fills the value of a collection.
type collector struct {
	db     *DB
	whole  reflect.Value
	slots  []decl.Slot
	counts map[string]int // by entity
}

// add reads one page.
func (c *collector) add(ctx context.Context, reader *engine.Reader, size int) error {
	page, err := c.db.next(ctx, reader, size)
	for _, slot := range c.slots {
		if list := c.whole.FieldByIndex(slot.Field.Index); list.Kind() == reflect.Slice {
			list.Grow(countOf(page, slot.Entity))
		}
	}
	for _, record := range page {
		if err := c.db.place(c.whole, c.slots, record); err != nil {
			return reader.Fail(err)
		}
		c.counts[record.Entity]++
	}
	return err
}

func countOf(page []design.Record, entity string) (n int) {
	for _, record := range page {
		if record.Entity == entity {
			n++
		}
	}
	return n
}

func (c *collector) addAll(ctx context.Context, reader *engine.Reader) (err error) {
	for err == nil && reader.More() {
		err = c.add(ctx, reader, 0)
	}
	return err
}

// check refuses too few or too many records for a field that is not a slice.
func (c *collector) check(reader *engine.Reader) error {
	for _, slot := range c.slots {
		switch kind, n := slot.Field.Type.Kind(), c.counts[slot.Entity]; {
		case kind == reflect.Struct && n == 0:
			return reader.Fail(fmt.Errorf("its %s: %w", slot.Entity, ErrNotFound))
		case kind != reflect.Slice && n > 1:
			return reader.Fail(fmt.Errorf("its %s: %w", slot.Entity, ErrAmbiguous))
		}
	}
	return nil
}
