package store

import (
	"fmt"
	"reflect"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// given is a record or a key, encoded at once so that the caller may go on changing its value.
type given struct {
	value reflect.Value
	item  design.Item
	err   error
}

func give[V any](v *V) given {
	g := given{value: reflect.ValueOf(v).Elem()}
	g.item, g.err = values.Of(g.value.Type()).Encode(g.value)
	return g
}

// attributes returns what was given as the entity stores it. The value is encoded again
// only if the stage's design stores some field in another way: see [decl.Of].
func (e *entity) attributes(g given) (design.Item, error) {
	t := g.value.Type()
	usual := values.Of(t)
	if e.info.Encoding(t) == usual {
		return g.item, unstorable(t, g.err)
	}
	if now, _ := usual.Encode(g.value); g.err == nil && !ddb.EqualItems(now, g.item) {
		g.value = reflect.New(t).Elem() // The caller has changed it since.
		if err := usual.Decode(g.item, g.value); err != nil {
			return nil, unstorable(t, err)
		}
	}
	return e.encode(g.value)
}

func unstorable(t reflect.Type, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: encode %s: %w", ErrInvalid, t, err)
}

func (e *entity) encode(v reflect.Value) (design.Item, error) {
	item, err := e.info.Encoding(v.Type()).Encode(v)
	return item, unstorable(v.Type(), err)
}

// decode sets the fields of target that the record has.
func (e *entity) decode(target reflect.Value, record design.Item) error {
	if err := e.info.Encoding(target.Type()).Decode(record, target); err != nil {
		return fmt.Errorf("%w: %w", ErrBadItem, err)
	}
	return nil
}

func decoded[T any](e *entity, record design.Item) (v T, err error) {
	err = e.decode(reflect.ValueOf(&v).Elem(), record)
	return v, err
}

// read is decode with an error that names the record.
func (e *entity) read(target reflect.Value, record design.Item) error {
	if err := e.decode(target, record); err != nil {
		return e.fail("read", record, err)
	}
	return nil
}

// revised applies a function of a struct to a record, and changes only the
// attributes that the function did.
func revised[T any](e *entity, record design.Item, change func(*T) error) (design.Item, error) {
	encoding := e.info.Encoding(reflect.TypeFor[T]())
	// A marshaler may share the memory of its value, so each encoding has a decoding of its own.
	was, err := decoded[T](e, record)
	if err != nil {
		return nil, err
	}
	before, err := encoding.Before(reflect.ValueOf(&was).Elem())
	if err != nil {
		return nil, unstorable(reflect.TypeFor[T](), err)
	}
	v, err := decoded[T](e, record)
	if err == nil {
		err = change(&v)
	}
	if err != nil {
		return nil, err
	}
	after, err := e.encode(reflect.ValueOf(&v).Elem())
	return encoding.Merge(record, before, after), err
}
