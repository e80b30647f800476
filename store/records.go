package store

import (
	"context"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// Records is the records of one entity, of type T with keys of type K. A record past
// its expiry is absent for every call, even before DynamoDB deletes it.
//
// A write changes all of a record's copies and index keys together, and only if all of
// its conditions hold. It is retried if it conflicts with another.
//
// An unconditional put or delete of a record with no copies is one plain request. Any
// other write is a transaction, at twice the write units, and so takes effect exactly once
// even if a reply is lost. A write that succeeds cannot land again: where the store is
// not sure of that, the error is [ErrUnknownOutcome].
//
// A write first makes a consistent read if the record has copies or is being migrated, or
// if its condition uses [Matches], a time, or a field that only a key holds. A failed
// condition costs one more read, which finds the reason. A put that leaves a creation time
// zero costs a read and a second write if the record exists.
type Records[T, K any] struct {
	db        *DB
	entity    *ap.Entity[T, K]
	isolation engine.Isolation
}

// Of returns the records of an entity. It costs nothing.
func Of[T, K any](db *DB, entity *ap.Entity[T, K]) Records[T, K] {
	return Records[T, K]{db: db, entity: entity}
}

// Consistent returns the same records with strongly consistent gets and scans,
// which cost twice as much as DynamoDB's default.
func (r Records[T, K]) Consistent() Records[T, K] {
	r.isolation = engine.Consistent
	return r
}

// Get returns a record, or [ErrNotFound]. A field that is not stored is zero.
func (r Records[T, K]) Get(ctx context.Context, key K) (T, error) {
	read := Get(r.entity, key)
	if err := r.db.read(ctx, r.isolation, []Reader{read}); err != nil || read.Found {
		return read.Record, err
	}
	return read.Record, r.db.entities[r.entity.ID()].fail("get", read.key, ErrNotFound)
}

// GetAll returns the records with any number of keys, in the same order, and
// leaves out those that are absent.
func (r Records[T, K]) GetAll(ctx context.Context, keys ...K) ([]T, error) {
	reads := make([]Reader, len(keys))
	for i, key := range keys {
		reads[i] = Get(r.entity, key)
	}
	if err := r.db.read(ctx, r.isolation, reads); err != nil {
		return nil, err
	}
	var found []T
	for _, read := range reads {
		if read := read.(*Read[T]); read.Found {
			found = append(found, read.Record)
		}
	}
	return found, nil
}

// Put stores a record in place of any with its key. Attributes that T lacks are
// lost: [Records.Update] keeps them.
//
// If the entity has a version, the record's must be the stored one, or 0 for a
// new record, and the next is stored. A zero creation time keeps the stored one.
func (r Records[T, K]) Put(ctx context.Context, record T, conditions ...Condition) error {
	return r.db.write(ctx, Put(r.entity, record, conditions...))
}

// Save is [Records.Put], and on success gives *record its new version,
// timestamps and filled fields.
func (r Records[T, K]) Save(ctx context.Context, record *T, conditions ...Condition) error {
	return r.db.write(ctx, Save(r.entity, record, conditions...))
}

// Update reads a record, stores what change makes of it, and returns that. It
// gives [ErrNotFound] if there is none, and writes nothing if change fails or
// changes nothing.
//
// Only the fields that change are written, and undeclared attributes stay. If a
// key field changes, the record moves. If another write comes in between, change
// is called again, so it must have no other effect.
func (r Records[T, K]) Update(ctx context.Context, key K, change func(*T) error, conditions ...Condition) (T, error) {
	return r.returning(ctx, Update(r.entity, key, change, conditions...))
}

// Upsert is [Records.Update], but where there is no record, change gets one with
// only its key fields set.
func (r Records[T, K]) Upsert(ctx context.Context, key K, change func(*T) error, conditions ...Condition) (T, error) {
	return r.returning(ctx, Upsert(r.entity, key, change, conditions...))
}

// Add adds to a number field, or gives [ErrNotFound]. It is one request, and
// reads nothing, unless the field is part of a key or the record has copies. To
// learn the sum, or to create the record, use [Records.Increment].
//
// A sum that the field's Go type cannot hold gives [ErrInvalid]. For ten seconds after
// an Add meets a transaction conflict, that record's Adds go as plain updates, which do
// not conflict. One of those that gets no answer gives [ErrUnknownOutcome].
func (r Records[T, K]) Add(ctx context.Context, key K, field string, amount int64, conditions ...Condition) error {
	return r.db.write(ctx, Add(r.entity, key, field, amount, conditions...))
}

// Delete removes a record, if there is one.
func (r Records[T, K]) Delete(ctx context.Context, key K, conditions ...Condition) error {
	return r.db.write(ctx, Delete(r.entity, key, conditions...))
}

// Take removes a record and returns it, or gives [ErrNotFound]. Of several
// clients that take one record, exactly one gets it.
func (r Records[T, K]) Take(ctx context.Context, key K, conditions ...Condition) (T, error) {
	// A record that does not fit T must fail before it is gone.
	fits := Matches(func(T) bool { return true })
	return r.returning(ctx, newOp(r.entity, engine.Take, &key, append([]Condition{Or(IfAbsent(), fits)}, conditions...)))
}

func (r Records[T, K]) returning(ctx context.Context, op Op) (T, error) {
	var v T
	err := r.db.write(ctx, into(op, &v))
	return v, err
}

// Scan reads every record of the entity once, in no order. It reads, and pays
// for, the whole table.
func (r Records[T, K]) Scan() Scanning[T] {
	e, err := registered(r.db, r.db.entities, r.entity)
	if err != nil {
		return Scanning[T]{Results[T]{err: err}}
	}
	if err := r.db.mayScan(e); err != nil {
		return Scanning[T]{Results[T]{err: err}}
	}
	search := engine.Search{Pattern: e.scan, Consistent: r.isolation == engine.Consistent}
	return Scanning[T]{Results[T]{db: r.db, search: search, entity: e}}
}

func (db *DB) write(ctx context.Context, op Op) error {
	w, err := db.resolve(op)
	if err != nil {
		return err
	}
	ctx, span := db.trace(ctx, string(w.Kind), w.Entity.ID())
	result, err := db.engine.Write(ctx, w)
	if span.end(err) != nil {
		return db.failed(w, err)
	}
	if err = db.finish(op, result); err != nil && w.Returns {
		return db.failed(w, engine.Unreadable(err))
	}
	return err
}
