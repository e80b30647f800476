package keyshifttest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/values"
	"github.com/keyshift-dev/keyshift/store"
)

// Traffic is what [MigrationKeepsWrites] writes of one entity.
type Traffic struct {
	model *ap.Model
	open  func(db *store.DB, random *rand.Rand, roleOf func(entity string) role) writer
}

// Records returns traffic that stores these records, then keeps deleting them and
// storing them again, at random. Records with one key replace each other, so give
// several to change a record's other fields. Any of them must be valid together,
// before and after the step.
//
// The entity may be of an earlier release's model, declared in the test.
func Records[T, K any](entity *ap.Entity[T, K], records ...T) Traffic {
	return Traffic{entity.Model(), func(db *store.DB, random *rand.Rand, roleOf func(string) role) writer {
		return &typedWriter[T, K]{
			info: decl.Of(entity.Model(), nil).Entity(entity.ID()), store: store.Of(db, entity).Consistent(), pool: records, random: random, transforms: entity.Model().Transforms(),
			role: roleOf(entity.ID()), want: map[string]design.Item{},
		}
	}}
}

// role is how a step limits the writes of an entity.
type role struct {
	// optional says that the entity is not served on one side of the step.
	optional bool
	// part says that it is a part in a split or a merge, whose other parts may need it. So it is never deleted.
	part bool
}

// writer writes one entity, and remembers what was acknowledged.
type writer interface {
	fill(ctx context.Context) error
	write(ctx context.Context) error
	check(ctx context.Context) error
}

type typedWriter[T, K any] struct {
	info   *decl.Entity
	store  store.Records[T, K]
	pool   []T
	random *rand.Rand
	// transforms compute the fields of a key that the records leave unset.
	transforms design.Transforms
	role
	want map[string]design.Item
}

func (w *typedWriter[T, K]) fill(ctx context.Context) error {
	if len(w.pool) == 0 {
		return fmt.Errorf("there are no records of %s", w.info.ID)
	}
	for _, record := range w.pool {
		if err := w.unlessUnserved(w.save(ctx, record)); err != nil {
			return err
		}
	}
	return nil
}

func (w *typedWriter[T, K]) write(ctx context.Context) error {
	record := w.pool[w.random.IntN(len(w.pool))]
	if w.random.IntN(3) > 0 || w.part {
		return w.unlessUnserved(w.save(ctx, record))
	}
	name, key, err := w.identify(record)
	if err == nil {
		err = w.store.Delete(ctx, key)
	}
	switch {
	case err == nil:
		delete(w.want, name)
	case errors.Is(err, store.ErrNotLive): // The step changes the key, and has not been cut over.
		return nil
	}
	return w.unlessUnserved(err)
}

func (w *typedWriter[T, K]) save(ctx context.Context, record T) error {
	name, _, err := w.identify(record)
	if version := w.want[name][w.info.Version]; version != nil {
		record, err = changed(record, design.Item{w.info.Version: version})
	}
	if err == nil {
		err = w.store.Save(ctx, &record)
	}
	if err == nil {
		w.want[name], err = values.Encode(&record)
	}
	return err
}

// identify returns the key that the store gives a record, also as text.
func (w *typedWriter[T, K]) identify(record T) (name string, key K, err error) {
	e := &design.Entity{Fields: w.info.Fields, Fills: slices.Clone(w.info.Fills)}
	e.OrderFills()
	item, err := values.Encode(&record)
	if err == nil {
		item, _, err = w.transforms.Write(e, item, nil)
	}
	if err == nil {
		key, err = values.Decode[K](item)
	}
	return nameOf(w.info, item), key, err
}

// changed returns a record with some attributes changed.
func changed[T any](record T, changes design.Item) (T, error) {
	item, err := values.Encode(&record)
	if err != nil {
		return record, err
	}
	maps.Copy(item, changes)
	return values.Decode[T](item)
}

func nameOf(info *decl.Entity, item design.Item) string {
	key := design.Item{}
	for _, field := range info.Key {
		key[field] = item[field]
	}
	return design.NewItemKey(info.ID, key).String()
}

func (w *typedWriter[T, K]) unlessUnserved(err error) error {
	if w.optional && (errors.Is(err, store.ErrNotLive) || errors.Is(err, store.ErrTooOld)) {
		return nil
	}
	return err
}

func (w *typedWriter[T, K]) check(ctx context.Context) error {
	missing := maps.Clone(w.want)
	for record, err := range w.store.Scan().All(ctx) {
		var got design.Item
		if err == nil {
			got, err = values.Encode(&record)
		}
		if err != nil {
			return w.unlessUnserved(err)
		}
		name := nameOf(w.info, got)
		if want, acknowledged := missing[name]; !acknowledged && !w.optional {
			return fmt.Errorf("%s was deleted or is there twice", name)
		} else if field := w.differs(got, want); acknowledged && field != "" {
			return fmt.Errorf("%s does not have the %q that was last written", name, field)
		}
		delete(missing, name)
	}
	if len(missing) > 0 {
		return fmt.Errorf("these records were written, and are gone: %s", slices.Sorted(maps.Keys(missing)))
	}
	return nil
}

// differs returns a field that is not as it was written, and that no fill sets.
func (w *typedWriter[T, K]) differs(got, want design.Item) string {
	for _, f := range w.info.GoFields {
		filled := slices.ContainsFunc(w.info.Fills, func(fill design.Fill) bool {
			return fill.Kind != design.Converted && slices.Contains(fill.Outputs, f.Name)
		})
		if !filled && !ddb.Equal(got[f.Name], want[f.Name]) {
			return f.Name
		}
	}
	return ""
}
