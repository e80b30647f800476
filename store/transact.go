package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/internal/engine"
)

// Transact does all of the writes or none. A failure is a [*TransactionError].
//
// DynamoDB allows 100 items and 4 MB, and more gives [ErrTooLarge]. Each copy of a record
// counts, and so does each key that it leaves. During a migration both sides count, so a
// transaction that fitted before may not fit then. [TransactInPages] allows for that.
func (db *DB) Transact(ctx context.Context, ops ...Op) error {
	writes, err := db.resolveAll(ops)
	if err != nil {
		return err
	}
	ctx, span := db.trace(ctx, "transact", "")
	results, err := db.engine.Transact(ctx, writes)
	if span.end(err) != nil {
		failure := new(TransactionError)
		failure.Failed, failure.Err = engine.Blamed(err)
		for _, w := range writes {
			failure.Ops = append(failure.Ops, *db.failed(w, nil))
		}
		if failure.Failed >= 0 {
			failure.Ops[failure.Failed].Err = failure.Err
		}
		return failure
	}
	for i := 0; err == nil && i < len(ops); i++ {
		err = db.finish(ops[i], results[i])
	}
	return err
}

func (db *DB) resolveAll(ops []Op) (writes []engine.Write, err error) {
	writes = make([]engine.Write, len(ops))
	for i, op := range ops {
		if writes[i], err = db.resolve(op); err != nil {
			return nil, fmt.Errorf("operation %d: %w", i+1, err)
		}
	}
	return writes, nil
}

// WriteBatch does any number of writes, of any entities, each by itself. Those
// of one record happen in the order given. Unconditional puts and deletes of an
// entity without copies go 25 to a request.
//
// One that fails stops no other, and the error is then a [*BatchError].
func (db *DB) WriteBatch(ctx context.Context, ops ...Op) error {
	writes, err := db.resolveAll(ops)
	if err != nil {
		return err
	}
	ctx, span := db.trace(ctx, "batch", "")
	results, failures := db.engine.WriteAll(ctx, writes)
	_ = span.end(cmp.Or(failures...))
	for i, op := range ops {
		if failures[i] == nil {
			failures[i] = db.finish(op, results[i])
		} else {
			failures[i] = db.failed(writes[i], failures[i])
		}
	}
	if slices.ContainsFunc(failures, func(err error) bool { return err != nil }) {
		return &BatchError{failures}
	}
	return nil
}

// Paging says how [TransactInPages] writes a list. Its functions only describe
// writes, and may be called more than once.
type Paging[E any] struct {
	// Element returns the writes for one element, which are never split.
	Element func(E) []Op
	// Page, if not nil, returns further writes for the transaction of a page.
	Page func(page []E) []Op
	// MaxItems is the most items in a transaction, copies included. The default is 100.
	MaxItems int
}

// TransactInPages writes a list as a series of transactions, each as full as it
// can be. It stops at the first that fails, and returns how many elements were
// written before it. If the error is [ErrUnknownOutcome], that page may be written too.
func TransactInPages[E any](ctx context.Context, db *DB, list []E, p Paging[E]) (done int, err error) {
	if p.MaxItems <= 0 || p.MaxItems > engine.MaxTransactionItems {
		p.MaxItems = engine.MaxTransactionItems
	}
	for most := p.MaxItems; done < len(list); {
		ops, n, err := p.pack(ctx, db, list[done:min(done+most, len(list))])
		if err == nil {
			err = db.Transact(ctx, ops...)
		}
		switch {
		case err == nil:
			done, most = done+n, p.MaxItems
		case n > 1 && errors.Is(err, ErrTooLarge):
			most = n / 2 // Only a read shows how many keys an update leaves.
		default:
			return done, fmt.Errorf("after %d of %d elements: %w", done, len(list), err)
		}
	}
	return done, nil
}

// pack returns the writes for as many of the first elements as fit, or for one.
func (p Paging[E]) pack(ctx context.Context, db *DB, list []E) (ops []Op, n int, err error) {
	var elements []Op
	for n < len(list) {
		elements = append(elements, p.Element(list[n])...)
		page := slices.Clip(elements)
		if p.Page != nil {
			page = append(page, p.Page(list[:n+1:n+1])...)
		}
		width, err := db.width(ctx, page)
		if err != nil || width > p.MaxItems && n > 0 {
			return ops, n, err
		}
		ops, n = page, n+1
	}
	return ops, n, nil
}

// width returns how many items the writes store, if none moves.
func (db *DB) width(ctx context.Context, ops []Op) (int, error) {
	writes, err := db.resolveAll(ops)
	if err != nil {
		return 0, err
	}
	return db.engine.Width(ctx, writes)
}
