package store

import (
	"fmt"
	"maps"
	"reflect"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// Op is a write for [DB.Transact], [DB.WriteBatch] or [TransactInPages]. Each
// function that makes one does what the method of [Records] with its name does.
type Op struct {
	entity    declaration
	write     engine.Write
	condition Condition
	// given is the record or the key.
	given given
	edits []Edit
	// change, if not nil, makes an update's new record. It gets the key's attributes too.
	change func(e *entity, key, record design.Item) (design.Item, error)
	// blank, if not nil, makes the record that a patch starts from if there is none.
	blank func(e *entity, key design.Item) (design.Item, error)
	// done, if not nil, gets the record that the write returned.
	done func(e *entity, record design.Item) error
}

func newOp[V any](e declaration, kind engine.Kind, v *V, conditions []Condition) Op {
	return Op{entity: e, write: engine.Write{Kind: kind}, given: give(v), condition: And(conditions...)}
}

// readable refuses a record that does not fit the entity's struct.
func (e *entity) readable(record design.Item) error {
	return e.decode(reflect.New(e.info.Type).Elem(), record)
}

// into returns an op that also sets *v to the record that it returns.
func into[T any](op Op, v *T) Op {
	op.done = func(e *entity, record design.Item) error {
		stored, err := decoded[T](e, record)
		if err == nil {
			*v = stored
		}
		return err
	}
	return op
}

// Put stores a record.
func Put[T, K any](e *ap.Entity[T, K], record T, conditions ...Condition) Op {
	return newOp(e, engine.Put, &record, conditions)
}

// Save stores *record as it is now, and on success sets it to what was stored.
func Save[T, K any](e *ap.Entity[T, K], record *T, conditions ...Condition) Op {
	op := newOp(e, engine.Put, record, conditions)
	op.done = func(e *entity, stored design.Item) error { return e.refresh(op.given, stored) }
	return op
}

// Update changes a record that exists.
func Update[T, K any](e *ap.Entity[T, K], key K, change func(*T) error, conditions ...Condition) Op {
	op := newOp(e, engine.Update, &key, conditions)
	op.change = func(e *entity, _, record design.Item) (design.Item, error) {
		if record == nil {
			return nil, ErrNotFound
		}
		return revised(e, record, change)
	}
	return op
}

// Upsert changes a record, or creates it.
func Upsert[T, K any](e *ap.Entity[T, K], key K, change func(*T) error, conditions ...Condition) Op {
	op := newOp(e, engine.Update, &key, conditions)
	op.change = func(e *entity, key, record design.Item) (design.Item, error) {
		if record != nil {
			return revised(e, record, change)
		}
		v, err := decoded[T](e, key)
		if err == nil {
			err = change(&v)
		}
		if err != nil {
			return nil, err
		}
		return e.encode(reflect.ValueOf(&v).Elem())
	}
	return op
}

// Add adds to a number field of a record that exists.
func Add[T, K any](e *ap.Entity[T, K], key K, field string, amount int64, conditions ...Condition) Op {
	op := newOp(e, engine.Add, &key, conditions)
	op.edits = []Edit{Increment(field, amount)}
	return op
}

// Delete removes a record, if there is one.
func Delete[T, K any](e *ap.Entity[T, K], key K, conditions ...Condition) Op {
	return newOp(e, engine.Delete, &key, conditions)
}

// Check writes nothing, and fails its transaction unless the condition holds.
func Check[T, K any](e *ap.Entity[T, K], key K, condition Condition) Op {
	return newOp(e, engine.Check, &key, []Condition{condition})
}

// resolve returns the op as the engine takes it.
func (db *DB) resolve(op Op) (engine.Write, error) {
	w := op.write
	if op.entity == nil {
		return w, errZeroOp
	}
	e, err := registered(db, db.entities, op.entity)
	if err != nil {
		return w, err
	}
	// A plain put stores the struct as it is. These writes store numbers that the
	// store works out, or must return the record once it is written.
	if w.Kind != engine.Put || op.done != nil || e.info.Version != "" {
		w.Readable, w.Ranges = e.readable, e.ranges
	}
	w.Item, w.Err = e.attributes(op.given)
	if key, change := w.Item, op.change; change != nil {
		w.Change = func(record design.Item) (design.Item, error) { return change(e, key, record) }
	}
	if w.Entity = e.Entity; w.Err == nil {
		w.If, w.Err = op.condition.of(e)
	}
	if w.Err == nil && op.edits != nil {
		w.Edits, w.Err = resolveEdits(e, op.edits)
	}
	if w.Err == nil && op.blank != nil {
		w.Blank, w.Err = op.blank(e, w.Item)
	}
	db.confine(e, &w)
	return w, nil
}

func (db *DB) finish(op Op, result design.Item) error {
	if op.done == nil {
		return nil
	}
	return op.done(db.entities[op.entity.ID()], result)
}

// refresh updates a saved struct with the fields that the store changed, such as its version.
// It leaves the other fields alone, unexported ones included.
func (e *entity) refresh(saved given, stored design.Item) error {
	sent, err := e.attributes(saved)
	if err != nil {
		return err
	}
	custom, changed := e.info.Encoding(e.info.Type).Custom(), maps.Clone(stored)
	maps.DeleteFunc(changed, func(name string, value types.AttributeValue) bool { return !custom && ddb.Equal(value, sent[name]) })
	for name := range sent {
		if stored[name] == nil && !custom { // A function has taken its value away.
			changed[name] = &types.AttributeValueMemberNULL{Value: true}
		}
	}
	return e.decode(saved.value, changed)
}

var errZeroOp = fmt.Errorf("%w: an Op must come from Put, Update or their like", ErrInvalid)
