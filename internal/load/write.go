package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/keyshift-dev/keyshift/internal/engine"
)

// write stores the entries. It refuses those that are at fault, and returns any other error.
func (l *loader) write(ctx context.Context, entries []*entry) error {
	writes := make([]engine.Write, len(entries))
	for i, e := range entries {
		writes[i] = e.entity.write(e.record)
	}
	// A record that is stored as several items needs a transaction anyway, and sharing one
	// saves two requests a record. If it fails, writing each alone shows which is at fault.
	if len(writes) > 1 && !slices.ContainsFunc(entries, func(e *entry) bool { return len(e.entity.routed.Forms) == 1 }) {
		if _, err := l.engine.Transact(ctx, writes); err == nil {
			l.tally.wrote(entries...)
			return nil
		}
	}
	_, failures := l.engine.WriteAll(ctx, writes)
	var failed error
	for i, e := range entries {
		switch err := failures[i]; {
		case err == nil:
			l.tally.wrote(e)
		case errors.Is(err, engine.ErrMayRepeat):
			l.tally.wrote(e)
			l.unanswered.Store(new(time.Now()))
		case aboutItem(err) && !e.retried && l.design.Regrouping(e.entity.id) != nil:
			l.postpone(e)
		case aboutItem(err):
			l.tally.refuse(e.from, l.refusal(e.entity, e.record, err))
		default:
			failed = fmt.Errorf("write the %s from %s: %w", e.entity.id, e.from.Place, err)
		}
	}
	return failed
}

// aboutItem reports whether a write failed because of its item, so that others may succeed.
func aboutItem(err error) bool {
	causes := []error{engine.ErrInvalid, engine.ErrTaken, engine.ErrTooOld, engine.ErrNotLive, engine.ErrBadItem, engine.ErrUnknownItem}
	return engine.Refused(err) || slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// outwait waits until a request that got no answer can no longer take effect. Before
// that, it could overwrite what the user writes after the load.
func (l *loader) outwait(ctx context.Context, until time.Time) error {
	for left := time.Until(until); left > 0; left = time.Until(until) {
		if l.Waiting != nil {
			l.Waiting(fmt.Sprintf("all is written, but a request that got no answer may land again for %s", left.Round(time.Second)))
		}
		if err := smithytime.SleepWithContext(ctx, min(left, time.Second)); err != nil {
			return fmt.Errorf("all is written, but a request that got no answer may land again until %s, and undo a later write: %w", until.Format(time.TimeOnly), err)
		}
	}
	return nil
}
