package accesspatterns

import (
	"reflect"

	"github.com/keyshift-dev/keyshift/design"
)

// KeptFrom says that stores write this entity's records by themselves, in the transaction of each
// write of the owner. The application reads them by key or by any pattern, and cannot write them.
//
// A field is copied from the owner's field of the same name, unless an option says otherwise. With
// [ForEach], an owner has a record for each element of a set or list, such as each tag. With
// [Counting], [Summing] or [Numbering], a record holds the totals of all the owners that give its key.
//
// The entity must be new, and its options cannot change. If the owner has records already, `new` adds
// a step that includes them, and the entity is served once that is done. Every writer of the owner must
// be a store, and neither entity may have an [Expiry].
func KeptFrom[T, K any](owner *Entity[T, K], options ...KeepOption) EntityOption {
	return func(e *entitySpec) {
		k := &keepSpec{Keep: design.Keep{Owner: owner.ID()}}
		apply(k, options)
		if k.where != nil {
			k.When = owner.note.resolve(nil).conditions(&e.Site, k.where)
		}
		e.Keep = &k.Keep
	}
}

// KeepOption is an option of [KeptFrom]. Each names the kept entity's field first.
type KeepOption func(*keepSpec)

type keepSpec struct {
	design.Keep
	where []where
}

// From copies a field from the owner's field of another name.
func From(field, ownerField string) KeepOption {
	return func(k *keepSpec) { put(&k.Fields, field, ownerField) }
}

// ForEach keeps a record for each distinct element of the owner's set or list, with the element in a
// field of the key. One transaction holds 100 items, so a write can add or remove fewer than that.
func ForEach(field, ownerField string) KeepOption {
	return func(k *keepSpec) {
		k.Each = ownerField
		put(&k.Fields, field, ownerField)
	}
}

// Counting makes a number field count the owners. A record that counts none is deleted, unless it
// also numbers them. Writes of owners that share a record take turns, so keep each to a few dozen a second.
func Counting(field string) KeepOption { return func(k *keepSpec) { k.Count = field } }

// Summing makes a number field the exact sum of a field of the owners.
func Summing(field, ownerField string) KeepOption {
	return func(k *keepSpec) { put(&k.Sums, field, ownerField) }
}

// Numbering makes a number field hold the highest value that the owners' field has had. A put of a
// new owner whose field is zero gives it the next number, so those have no gaps and are never used
// again. So does a write that takes an owner to another counter, unless it also changes the number.
// The owner's field may be part of its key. Use Save to learn the number.
func Numbering(field, ownerField string) KeepOption {
	return func(k *keepSpec) { k.Last, k.Number = field, ownerField }
}

// OnlyWhere leaves out the owners whose field does not have this value.
func OnlyWhere[V Scalar](ownerField string, value V) KeepOption {
	return func(k *keepSpec) { k.where = append(k.where, where{field: ownerField, value: reflect.ValueOf(value)}) }
}
