package engine

import (
	"context"
	"errors"
	"fmt"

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

// mayRepeatError is an ErrUnknownOutcome with a message of its own, since more is known.
type mayRepeatError struct{}

func (mayRepeatError) Error() string {
	return "it took effect at a retry, but may take effect twice and so undo a later write: the option TransactAll prevents that"
}

func (mayRepeatError) Unwrap() error { return ErrUnknownOutcome }

// blamedError says which of several reads or writes failed.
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

// Blamed returns the index of the read or write that made [Engine.Get] or [Engine.Transact]
// fail, and the cause. The index is -1 if no single one is at fault.
func Blamed(err error) (int, error) {
	if b, ok := err.(*blamedError); ok { //nolint:errorlint // An error that wraps it, such as an unknown outcome, concerns them all.
		return b.index, b.error
	}
	return -1, err
}

// invalid wraps the codec's refusal of a caller's record in the matching error of this package.
func invalid(err error) error {
	item, ok := errors.AsType[*design.ItemError](err)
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

// unknownOutcome returns an [ErrUnknownOutcome]. It wraps an error of the SDK or the
// context, but only quotes any other: the engine's own errors promise that nothing was
// written, so a caller that found ErrBusy inside would do the write twice.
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
