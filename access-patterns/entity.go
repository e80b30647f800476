package accesspatterns

import (
	"reflect"
)

// Entity is a kind of record, held in Go as the struct T and identified by the
// struct K.
type Entity[T, K any] struct{ note *entityNote }

// NewEntity declares an entity. Its ID is frozen, and tags its keys.
//
// The fields of K are fields of T, by their stored names. The first chooses the
// partition, unless [PartitionBy] names more, and the rest sort within it.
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

// PartitionBy names the key fields that choose the partition. With none, all
// records share one partition, or one for each of the [KeyShards].
func PartitionBy(fields ...string) EntityOption {
	return func(e *entitySpec) { e.partitionBy = append([]string{}, fields...) }
}

// KeyShards spreads each partition of the entity over n, by a hash of its key. A
// get is still one request, and a query of the partition is n.
func KeyShards(n int) EntityOption { return func(e *entitySpec) { e.Shards = n } }

// Version names a number that each write raises, and that makes a stale write fail.
func Version(field string) EntityOption { return func(e *entitySpec) { e.Version = field } }

// Created names a time that is set when a record is first written.
func Created(field string) EntityOption { return func(e *entitySpec) { e.Created = field } }

// Updated names a time that is set by every write.
func Updated(field string) EntityOption { return func(e *entitySpec) { e.Updated = field } }

// Expiry names a number of epoch seconds after which DynamoDB deletes the
// record. The entities of a table must all use one name for it.
func Expiry(field string) EntityOption { return func(e *entitySpec) { e.Expiry = field } }

// Renamed says that the field now stored as to was stored as from. Both names
// are written until a contract step. Keep the option until every stage has
// applied the rename, since it lets a newer program use an older design.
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
