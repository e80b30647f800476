package accesspatterns

import (
	"reflect"
)

// Entity is a kind of record, held in Go as the struct T and identified by the
// struct K.
type Entity[T, K any] struct{ note *entityNote }

// NewEntity declares an entity. Its ID is frozen, and is part of its derived keys.
//
// The fields of K are fields of T, by their stored names. Each is a string, number, time, boolean
// or byte slice. The first makes the partition key, unless [PartitionBy] names more, and the rest
// sort the records within a partition. A get by key needs no further declaration.
//
// A field is optional if it is a pointer or has omitempty, and a record without it is left out of
// the patterns that use it. With omitempty, 0, false and "" count as absent, but a zero time.Time
// does not. An empty string cannot be part of any key, so a write that would put one there is
// refused.
func NewEntity[T, K any](table *Table, id string, options ...EntityOption) *Entity[T, K] {
	note := &entityNote{origin: declared(id), table: table.orNameless(), record: reflect.TypeFor[T](), key: reflect.TypeFor[K](), options: options}
	m := note.table.model
	m.entities = append(m.entities, note)
	m.changed()
	return &Entity[T, K]{note}
}

// ID returns the entity's ID.
func (e *Entity[T, K]) ID() string { return e.note.id }

// Model returns the model that the entity belongs to.
func (e *Entity[T, K]) Model() *Model { return e.note.table.model }

func (e *Entity[T, K]) isEntity() {}

// AnyEntity is an [Entity] of any types.
type AnyEntity interface {
	ID() string
	Model() *Model
	isEntity()
}

// EntityOption is an option of [NewEntity].
type EntityOption func(*entitySpec)

// PartitionBy names the key fields that make the partition key. With no fields, all records share
// one partition, or one for each of the [KeyShards].
func PartitionBy(fields ...string) EntityOption {
	return func(e *entitySpec) { e.partitionBy = append([]string{}, fields...) }
}

// KeyShards spreads each partition of the entity over n partitions, by a hash of the record's key.
// A get is still one request, and a query of a partition takes n.
func KeyShards(n int) EntityOption { return func(e *entitySpec) { e.Shards = n } }

// Version names a number that the store raises on each write. A write that carries an older number
// fails.
func Version(field string) EntityOption { return func(e *entitySpec) { e.Version = field } }

// Created names a time that the store sets when it first writes a record.
func Created(field string) EntityOption { return func(e *entitySpec) { e.Created = field } }

// Updated names a time that the store sets on every write.
func Updated(field string) EntityOption { return func(e *entitySpec) { e.Updated = field } }

// Expiry names the field for DynamoDB's time to live: epoch seconds, after which DynamoDB deletes
// the record. The entities of a table must all use the same name for it.
func Expiry(field string) EntityOption { return func(e *entitySpec) { e.Expiry = field } }

// Renamed says that the field now stored as to was stored as from. Stores write both names until a
// contract step. Keep the option until every stage has applied the rename, since it lets the new
// program run on a stage that has not.
func Renamed(from, to string) EntityOption {
	return func(e *entitySpec) { e.renames = append(e.renames, [2]string{from, to}) }
}

// Dropped says that the next contract step deletes these attributes from every
// record. Without it, an attribute that leaves the struct stays in the table.
func Dropped(attributes ...string) EntityOption {
	return func(e *entitySpec) { e.Dropped = append(e.Dropped, attributes...) }
}

// Sensitive names fields whose values must not leave their stage: `migrate copy` masks them.
// It is not frozen, so adding it needs no step.
func Sensitive(fields ...string) EntityOption {
	return func(e *entitySpec) { e.Sensitive = append(e.Sensitive, fields...) }
}
