package store

import (
	"errors"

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
	// errors.As finds a *codec.ItemError that names it.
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
	// ErrNoDesign says that the stage has not been deployed and migrated.
	ErrNoDesign = ledger.ErrNoRoute
	// ErrNewerLedger says that a later release of Keyshift wrote the ledger.
	ErrNewerLedger = ledger.ErrTooNew
	// ErrUnknownItem says that a read met an item of no entity of the design.
	ErrUnknownItem = engine.ErrUnknownItem
	// ErrBadItem says that a stored item does not fit its entity's struct or keys.
	ErrBadItem = engine.ErrBadItem
	// ErrBusy says that conflicts or throttling outlasted the store's [Patience], or
	// that a mirror's switch holds writes. Nothing was written: try again.
	ErrBusy = engine.ErrBusy
	// ErrUnknownOutcome says that a write may have taken effect, or may yet.
	// After any other error it has not, and will not.
	ErrUnknownOutcome = engine.ErrUnknownOutcome
	// ErrMayRepeat is the [ErrUnknownOutcome] of an unconditional put or delete
	// that took effect at a retry. The attempt before it got no answer, and may
	// still land and undo a later write; or its answer came after a mirror's switch,
	// and the retry may have undone one. [TransactAll] rules that out.
	ErrMayRepeat = engine.ErrMayRepeat
)

// OpError is the failure of an operation on one record. It has the fields Op
// (such as "put"), Entity, Key (by stored names) and Err.
type OpError = engine.OpError

// TransactionError is the failure of a transaction. Ops lists an [OpError] for
// each operation, in the caller's order. Failed is the index of the one at
// fault, or -1, and Err is the cause.
type TransactionError = engine.TransactionError
