package store

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// The causes of failure, for [errors.Is]. An error names the operation and its
// key, and holds no other data of a record. The SDK's own errors, and those of a
// function given to the store, are wrapped as they are.
var (
	// ErrNotFound says that there is no such record, or that it has expired.
	ErrNotFound = engine.ErrNotFound
	// ErrAmbiguous says that several records match where one is wanted.
	ErrAmbiguous = errors.New("several records match where one is wanted: use a query, or a slice")
	// ErrConditionFailed says that a write's condition does not hold.
	ErrConditionFailed = engine.ErrConditionFailed
	// ErrStaleVersion is the [ErrConditionFailed] of a Put with an old version.
	ErrStaleVersion = engine.ErrStaleVersion
	// ErrTaken says that another record has a key that the write needs: it would
	// break an asserted uniqueness, or move a record onto another.
	ErrTaken = engine.ErrTaken
	// ErrInvalid says that the input was refused. Where one field is at fault,
	// errors.As finds a *design.ItemError that names it.
	ErrInvalid = engine.ErrInvalid
	// ErrTooLarge is the [ErrInvalid] of a key, an item or a transaction that is
	// over one of DynamoDB's limits.
	ErrTooLarge = engine.ErrTooLarge
	// ErrCursor says that a cursor is damaged, or is from another search.
	ErrCursor = engine.ErrCursor
	// ErrCursorExpired is the [ErrCursor] of a cursor into keys that the design
	// no longer keeps. Start again from the first page.
	ErrCursorExpired = engine.ErrCursorExpired
	// ErrNotLive says that the stage does not serve a pattern, an entity or a key
	// yet, because its migration has not been cut over, or because
	// only a mirror serves the pattern and nothing keeps that mirror fresh.
	ErrNotLive = engine.ErrNotLive
	// ErrTooOld says that the program cannot work correctly under the stage's design.
	ErrTooOld = engine.ErrTooOld
	// ErrOtherTenant says that a store from [ForTenant] was asked for what is not its tenant's.
	ErrOtherTenant = errors.New("the store is bound to one tenant, and this reaches beyond it")
	// ErrNoDesign says that the stage has not been deployed and migrated.
	ErrNoDesign = ledger.ErrNoRoute
	// ErrNewerLedger says that a later release of Keyshift wrote the ledger.
	ErrNewerLedger = ledger.ErrTooNew
	// ErrUnknownItem says that a read met an item of no entity of the design.
	ErrUnknownItem = engine.ErrUnknownItem
	// ErrBadItem says that a stored item does not fit its entity's struct or keys.
	ErrBadItem = engine.ErrBadItem
	// ErrBusy says that conflicts or throttling outlasted the store's [Patience], or
	// that a mirror's cutover holds writes. Nothing was written: try again.
	ErrBusy = engine.ErrBusy
	// ErrUnknownOutcome says that a write may have taken effect, or may yet.
	// After any other error it has not, and will not. A transaction gives it only if it
	// gets no answer and the store then cannot ask DynamoDB what became of it: every retry
	// fails, the context ends, five minutes pass, or the route changes meanwhile.
	ErrUnknownOutcome = engine.ErrUnknownOutcome
	// ErrMayRepeat is the [ErrUnknownOutcome] of an unconditional put or delete
	// that took effect at a retry. The attempt before it got no answer, and may
	// still land and undo a later write; or its answer came so late that a migration
	// may have left it behind, on any stage, and the retry may have undone one.
	// [TransactAll] rules that out.
	ErrMayRepeat = engine.ErrMayRepeat
)

// OpError is the failure of an operation on one record. It holds the record's key,
// and no other data.
type OpError struct {
	// Op is what was being done, such as "get" or "put".
	Op     string
	Entity string
	// Key holds the key's fields, by their stored names.
	Key map[string]design.Value
	// Err is the cause. In a [TransactionError], it is nil for the operations not at fault.
	Err error

	info *decl.Entity
}

// fail returns the error of an operation on the record with this key.
func (e *entity) fail(op string, key design.Item, cause error) *OpError {
	return &OpError{Op: op, Entity: e.ID(), Key: design.NewItemKey("", e.Key(key)).Key, Err: cause, info: e.info}
}

// failed returns the error of a write.
func (db *DB) failed(w engine.Write, cause error) *OpError {
	return db.entities[w.Entity.ID()].fail(string(w.Kind), db.engine.Key(w), cause)
}

func (e *OpError) Error() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(e.Key)) {
		pairs = append(pairs, name+"="+e.show(name))
	}
	key := e.Entity + "{" + strings.Join(pairs, " ") + "}"
	const longest = 300 // so that an oversized key cannot flood a log
	if len(key) > longest {
		key = strings.ToValidUTF8(key[:longest], "") + "...}"
	}
	if e.Err == nil {
		return e.Op + " " + key
	}
	return e.Op + " " + key + ": " + e.Err.Error()
}

// show spells a key field. Bytes that print themselves, as a UUID does, appear as the
// application's own logs have them.
func (e *OpError) show(field string) string {
	v := e.Key[field]
	if e.info != nil && v.Type == design.Binary && e.info.GoField(field) != nil {
		if text, ok := e.info.GoField(field).Encoding.Print(v.AttributeValue()); ok {
			return strconv.Quote(text)
		}
	}
	return v.String()
}

// Unwrap returns the cause.
func (e *OpError) Unwrap() error { return e.Err }

// TransactionError is the failure of a transaction. Nothing was written, unless
// it is [ErrUnknownOutcome].
type TransactionError struct {
	// Ops lists every operation, in the caller's order.
	Ops []OpError
	// Failed is the index of the operation at fault, or -1 if no single one is.
	Failed int
	// Err is the cause.
	Err error
}

func (e *TransactionError) Error() string {
	cause := e.Err.Error()
	if e.Failed >= 0 {
		cause = fmt.Sprintf("operation %d, %s", e.Failed+1, &e.Ops[e.Failed])
	}
	if len(e.Ops) > engine.MaxTransactionItems {
		return "transaction failed: " + cause
	}
	names := make([]string, len(e.Ops))
	for i, op := range e.Ops {
		op.Err = nil
		names[i] = op.Error()
	}
	return fmt.Sprintf("transaction failed: %s (operations: %s)", cause, strings.Join(names, "; "))
}

// Unwrap returns the cause.
func (e *TransactionError) Unwrap() error { return e.Err }

// BatchError says which writes of a batch failed. All others were done. Of those
// that failed, only one with [ErrUnknownOutcome] may have taken effect.
type BatchError struct {
	// Errs has an [*OpError] or nil for each write, in the caller's order.
	Errs []error
}

func (e *BatchError) Error() string {
	failed := e.Unwrap()
	return fmt.Sprintf("%d of %d writes failed, the first with: %v", len(failed), len(e.Errs), failed[0])
}

// Unwrap returns the failures.
func (e *BatchError) Unwrap() []error {
	return slices.DeleteFunc(slices.Clone(e.Errs), func(err error) bool { return err == nil })
}
