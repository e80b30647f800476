package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/smithy-go"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// The causes of an operation's failure. The store documents each.
var (
	ErrNotFound              = errors.New("not found")
	ErrConditionFailed       = errors.New("the condition does not hold")
	ErrStaleVersion          = fmt.Errorf("%w: the stored version differs, so read the record again", ErrConditionFailed)
	ErrTaken                 = errors.New("another record has that key")
	ErrInvalid               = errors.New("invalid input")
	ErrTooLarge              = fmt.Errorf("%w: too large", ErrInvalid)
	ErrNotLive               = errors.New("not live in this stage")
	ErrTooOld                = errors.New("this program is too old for the stage's design")
	ErrUnknownItem           = errors.New("an item is of no known entity")
	ErrBadItem               = errors.New("a stored item cannot be read")
	ErrCursor                = errors.New("the cursor is refused")
	ErrCursorExpired         = fmt.Errorf("%w: it was issued under another design, so start again from the first page", ErrCursor)
	ErrBusy                  = errors.New("gave up after repeated conflicts or throttling: try again later")
	ErrUnknownOutcome        = errors.New("the write may or may not have taken effect, so read before repeating it")
	ErrMayRepeat       error = mayRepeatError{}
)

// mayRepeatError is an ErrUnknownOutcome of which more is known than that one's text says.
type mayRepeatError struct{}

func (mayRepeatError) Error() string {
	return "it took effect at a retry, but may take effect twice and so undo a later write: the option TransactAll prevents that"
}

func (mayRepeatError) Unwrap() error { return ErrUnknownOutcome }

// OpError is the failure of an operation on one record. It holds the record's
// key, and no other data.
type OpError struct {
	// Op is what was being done, such as "get" or "put".
	Op     string
	Entity string
	// Key holds the key's fields, by their stored names.
	Key map[string]design.Value
	// Err is the cause. In a [TransactionError], it is nil for those not at fault.
	Err error

	// show, if not nil, spells a key field's value as the application prints it.
	show func(field string, v design.Value) string
}

func (e *OpError) key() string {
	if e.show == nil {
		return design.ItemKey{Table: e.Entity, Key: e.Key}.String()
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(e.Key)) {
		pairs = append(pairs, name+"="+e.show(name, e.Key[name]))
	}
	return e.Entity + "{" + strings.Join(pairs, " ") + "}"
}

func (e *OpError) Error() string {
	text := e.Op + " " + shorten(e.key())
	if e.Err == nil {
		return text
	}
	return text + ": " + e.Err.Error()
}

// Unwrap returns the cause.
func (e *OpError) Unwrap() error { return e.Err }

// shorten keeps an oversized key from flooding a log.
func shorten(text string) string {
	const most = 300
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "...}"
}

// TransactionError is the failure of a transaction. Nothing was written, unless
// it is [ErrUnknownOutcome].
type TransactionError struct {
	// Ops lists every operation, in the caller's order.
	Ops []OpError
	// Failed is the index of the operation at fault, or -1 if no one is.
	Failed int
	// Err is the cause.
	Err error
}

func (e *TransactionError) Error() string {
	names := make([]string, len(e.Ops))
	for i, op := range e.Ops {
		op.Err = nil
		names[i] = op.Error()
	}
	cause := e.Err.Error()
	if e.Failed >= 0 {
		cause = fmt.Sprintf("operation %d, %s", e.Failed+1, &e.Ops[e.Failed])
	}
	if len(names) > MaxTransactionItems {
		return "transaction failed: " + cause
	}
	return fmt.Sprintf("transaction failed: %s (operations: %s)", cause, strings.Join(names, "; "))
}

// Unwrap returns the cause.
func (e *TransactionError) Unwrap() error { return e.Err }

// blamedError lays an error on one operation of several.
type blamedError struct {
	index int
	error
}

func (e *blamedError) Unwrap() error { return e.error }

func blame(index int, err error) error {
	if err == nil {
		return nil
	}
	return &blamedError{index, err}
}

// blamed undoes blame. The index is -1 for any other error.
func blamed(err error) (int, error) {
	if b, ok := err.(*blamedError); ok { //nolint:errorlint // A wrapper says more than the blame does.
		return b.index, b.error
	}
	return -1, err
}

// invalid classifies the codec's refusal of what a caller gave.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	item, ok := errors.AsType[*codec.ItemError](err)
	switch {
	case !ok:
		return err
	case item.Code == codec.CodeAttributeGone:
		return fmt.Errorf("%w: %w", ErrTooOld, err)
	case item.Code == codec.CodeItemTooLarge, item.Code == codec.CodeKeyTooLong:
		return fmt.Errorf("%w: %w", ErrTooLarge, err)
	}
	return fmt.Errorf("%w: %w", ErrInvalid, err)
}

// aboutItem names the stored item that an error is about.
func (e *Engine) aboutItem(kind error, t *design.Table, item design.Item, cause error) error {
	return fmt.Errorf("%w: %s: %w", kind, design.NewItemKey(e.stage.TableName(t), t.Key(item)), cause)
}

// unknownOutcome keeps an error of the SDK or of the context as a cause, and only
// the text of any other. The store's own errors promise that nothing was written,
// and a caller that found ErrBusy here would do the write twice.
func unknownOutcome(cause error) error {
	_, fromSDK := errors.AsType[*smithy.OperationError](cause)
	switch {
	case errors.Is(cause, ErrUnknownOutcome):
		return cause
	case fromSDK, errors.Is(cause, context.Canceled), errors.Is(cause, context.DeadlineExceeded):
		return fmt.Errorf("%w: %w", ErrUnknownOutcome, cause)
	}
	return fmt.Errorf("%w: %s", ErrUnknownOutcome, cause.Error())
}
