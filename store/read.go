package store

import (
	"context"
	"fmt"
	"reflect"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// Read is one record for [DB.ReadBatch] or [DB.Snapshot] to read. They set its
// fields.
type Read[T any] struct {
	Record T
	// Found is false if the record is absent or has expired.
	Found bool

	request
}

type request struct {
	entity declaration
	given  given
	// key is set once the read is done.
	key design.Item
}

// Reader is a [Read] of any type.
type Reader interface {
	asked() *request
	answer(e *entity, record design.Item) error
}

// Get returns a read of the record with this key, which has yet to be done.
func Get[T, K any](e *ap.Entity[T, K], key K) *Read[T] {
	return &Read[T]{request: request{entity: e, given: give(&key)}}
}

func (r *request) asked() *request { return r }

func (r *Read[T]) answer(e *entity, record design.Item) error {
	var zero T
	r.Record, r.Found = zero, record != nil
	return e.read(reflect.ValueOf(&r.Record).Elem(), record)
}

// ReadBatch does any number of reads, of any entities, 100 to a request. They
// are eventually consistent.
func (db *DB) ReadBatch(ctx context.Context, reads ...Reader) error {
	return db.read(ctx, engine.Eventual, reads)
}

// Snapshot does up to 100 reads at one instant, in a read transaction.
func (db *DB) Snapshot(ctx context.Context, reads ...Reader) error {
	return db.read(ctx, engine.Snapshot, reads)
}

func (db *DB) read(ctx context.Context, isolation engine.Isolation, reads []Reader) error {
	refs := make([]engine.Ref, len(reads))
	for i, read := range reads {
		r := read.asked()
		e, err := registered(db, db.entities, r.entity)
		if err != nil {
			return err
		}
		if r.key, err = e.attributes(r.given); err != nil {
			return e.fail("get", nil, err)
		}
		if err := db.checkTenant(e, r.key); err != nil {
			return e.fail("get", r.key, err)
		}
		refs[i] = engine.Ref{Entity: e.Entity, Key: r.key}
	}
	subject := ""
	if len(refs) == 1 {
		subject = refs[0].Entity.ID()
	}
	ctx, span := db.trace(ctx, "get", subject)
	found, err := db.engine.Get(ctx, isolation, refs...)
	if i, cause := engine.Blamed(span.end(err)); cause != nil {
		if i < 0 && len(refs) != 1 {
			return fmt.Errorf("get %d records: %w", len(refs), cause)
		}
		ref := refs[max(i, 0)]
		return db.entities[ref.Entity.ID()].fail("get", ref.Key, cause)
	}
	for i := 0; err == nil && i < len(reads); i++ {
		err = reads[i].answer(db.entities[refs[i].Entity.ID()], found[i])
	}
	return err
}
