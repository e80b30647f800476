package datastep

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// Tally is what a run has come to, over all the commands that worked on it.
type Tally struct {
	// Changed counts the records that the step has changed or, in an undo, put back.
	Changed int64
	// Failed counts those that it has yet to, and cannot as they are.
	Failed int64
	// Skipped counts those that it leaves for good, and has reported in warnings.
	Skipped int64
	// Unreadable counts the table's items that are no records which a store could get.
	Unreadable int64
}

// survey is what the list says after a round.
type survey struct {
	Tally
	// unvisited lists the segments that the round has yet to finish.
	unvisited []int
	// left counts the records that have work left, and waiting those of them whose key is taken.
	left, waiting int
}

// survey reads the whole list, and gives each chunk to see if that is not nil.
func (r *Run) survey(ctx context.Context, h *header, round round, see func(context.Context, *header, round, *chunk) error) (s survey, err error) {
	var mu sync.Mutex
	err = each(ctx, h.segments(), func(ctx context.Context, segment int) error {
		count, ended := 0, false
		for c, err := range r.chunks(ctx, segment, nil) {
			if err == nil && see != nil {
				err = see(ctx, h, round, c)
			}
			if err != nil {
				return err
			}
			count, ended = count+1, c.Last && c.Number == count
			mu.Lock()
			s.add(round, c)
			mu.Unlock()
		}
		if !ended && !round.undo {
			return errDamaged
		}
		return nil
	})
	slices.Sort(s.unvisited)
	return s, err
}

func (s *survey) add(round round, c *chunk) {
	if round.wants(c) && !slices.Contains(s.unvisited, c.Segment) {
		s.unvisited = append(s.unvisited, c.Segment)
	}
	s.Unreadable += int64(c.Unreadable)
	todo, done := pending, changed
	if round.undo {
		todo, done = changed, restored
	}
	for i := range c.Entries {
		e := &c.Entries[i]
		if e.State == done {
			s.Changed++
		}
		if e.State == todo {
			if s.left++; e.Problem != nil && e.Problem.Code == codeTaken {
				s.waiting++
			}
		}
		if f := findingOf(round, e); f != nil && f.Warning {
			s.Skipped++
		} else if f != nil {
			s.Failed++
		}
	}
}

// findingOf returns what a person must be told of an entry after the last round, or nil.
func findingOf(round round, e *entry) *design.Finding {
	warning := func(code, message, fix string) *design.Finding {
		return &design.Finding{Code: code, Message: message, Fix: fix, Warning: true}
	}
	const byHand = "correct it by hand, if it needs that"
	switch p := e.Problem; {
	case round.undo && (e.State == kept || e.State == replaced):
		return warning(codeNotRestored, "this record has been written, moved or deleted since the step, by the application or by its time to live, so it is not put back", byHand)
	case round.undo && e.State == changed && p != nil && (p.Code == codeTaken || round.givesUp):
		return warning(codeNotRestored, "the record stays as the step left it: "+p.Message, byHand)
	case round.undo && e.State == changed && p != nil:
		return &design.Finding{
			Code: p.Code, Message: "the earlier values cannot be put back: " + p.Message,
			Fix: "run `abort` again if the cause has passed; or `abort --accept-loss`, which leaves the record as the step did and deletes its earlier values",
		}
	case !round.undo && e.State == pending && p != nil:
		return &design.Finding{Code: p.Code, Message: p.Message, Fix: p.Fix}
	case round.undo:
	case e.State == gone:
		return warning(codeSkipped, "this record expired, or the application deleted it, before the step reached it", "if the application has stored it again at another key, "+byHand)
	case e.State == spared:
		return warning(codeSkipped, "an aborted run of the step has rewritten this record, and could not put it back", byHand)
	}
	return nil
}

const (
	codeNotRestored = "record-not-restored"
	codeSkipped     = "record-skipped"
)

// report names the records of a chunk that a person must be told of.
func (r *Run) report(ctx context.Context, h *header, round round, c *chunk) error {
	var keys []wire.Item
	for i := range c.Entries {
		e := &c.Entries[i]
		if f := findingOf(round, e); f != nil {
			f.Message = about(h.Kind, h.ID, c.Entity, f.Message)
			f.Keys = []design.ItemKey{r.itemKey(c.Entity, e.key())}
			r.Report(*f)
			if round.undo && f.Warning && e.State != replaced {
				keys = append(keys, e.key())
			}
		}
	}
	return r.rememberKept(ctx, h, c, keys)
}

// itemKey names a record by its item or, if its fields make no key, by those.
func (r *Run) itemKey(entity string, key design.Item) design.ItemKey {
	form := r.codec.Entity(entity).Forms[0]
	if physical, err := form.Key(key); err == nil {
		key = physical
	}
	return design.NewItemKey(r.open.Tables[form.Table.Name], key)
}

// about says which step a message is from.
func about(kind design.DataKind, id, entity, message string) string {
	return fmt.Sprintf("the %s %q of %s: %s", kind, id, entity, message)
}
