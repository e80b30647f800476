package engine

import (
	"context"

	"github.com/keyshift-dev/keyshift/design"
)

// Kind is what a [Write] does.
type Kind string

// The kinds of write.
const (
	// Put stores a record in place of any with its key.
	Put Kind = "put"
	// Restore is a Put that neither checks nor sets versions and timestamps.
	Restore Kind = "restore"
	// Update stores what Change makes of the record.
	Update Kind = "update"
	// Patch makes Edits to a record that exists. Add is a Patch that increases one field.
	Patch Kind = "patch"
	Add   Kind = "add"
	// Delete removes a record, if there is one.
	Delete Kind = "delete"
	// Take removes a record that exists, and returns it.
	Take Kind = "take"
	// Check only tests If.
	Check Kind = "check"
)

// Write is one operation on one record.
type Write struct {
	Entity *Entity
	Kind   Kind
	// Item is the record of a Put or a Restore, and otherwise its key.
	Item design.Item
	If   Condition
	// Change gets a copy of the record, undeclared attributes included, or nil
	// if there is none. It may be called again after a conflict. If it returns nil,
	// the record is deleted.
	Change func(record design.Item) (design.Item, error)
	Edits  []Edit
	// Blank, if not nil, is the record that a patch starts from if there is none.
	Blank design.Item
	// Returns makes [Engine.Write] return the record after a patch. If that needs no read, it
	// goes as a plain request, since a transaction returns nothing.
	Returns bool
	// Accepts, if not nil, may refuse a new record once it is stamped and filled.
	Accepts func(record design.Item) error
	// Ranges has, by stored name, the range that each number field of the program can hold,
	// so that DynamoDB can check a sum. An increase of any other field reads the record first.
	Ranges map[string]Range
	// Readable, if not nil, gets each record before it is stored, and refuses the write
	// if the program could not read the record back.
	Readable func(record design.Item) error
	// Quiet leaves the version and the timestamps of an Update as they are.
	Quiet bool
	// Reverts says that an Update puts earlier values back. It sees a record that has expired,
	// and may store what a program could not, such as an expiry in the wrong unit.
	Reverts bool
	// Err, if not nil, fails the write. It lets a batch report a record that could not be encoded.
	Err error
}

func (w *Write) puts() bool { return w.Kind == Put || w.Kind == Restore }

// repeatable reports whether doing the write twice is the same as doing it once.
func (w *Write) repeatable() bool {
	return w.If.Operator == Always && (w.Kind == Delete || w.Kind == Restore || w.Kind == Put && w.Entity.declared.Version == "")
}

// Write does one write, with all its copies. It returns the record that a Put or an
// Update stored, or that a Take removed.
func (e *Engine) Write(ctx context.Context, w Write) (design.Item, error) {
	t := e.newTransaction(w)
	return t.given[0].report(t.run(ctx))
}

// Transact does all of the writes or none, and returns what [Engine.Write] would for
// each. [Blamed] says which write an error is about.
func (e *Engine) Transact(ctx context.Context, writes []Write) ([]design.Item, error) {
	t := e.newTransaction(writes...)
	if err := t.run(ctx); err != nil {
		return nil, err
	}
	results := make([]design.Item, len(writes))
	for i := range results {
		results[i] = t.given[i].result
	}
	return results, nil
}

// Key returns the key fields of the record that a write is on, computed ones included.
func (e *Engine) Key(w Write) design.Item { return w.Entity.Key(e.keyed(w).Item) }

func (w *Write) identity() string { return w.Entity.identity(w.Item) }

// Width returns how many items the writes touch, if no record moves.
func (e *Engine) Width(ctx context.Context, writes []Write) (width int, err error) {
	err = e.run(ctx, func(a *attempt) error {
		width = 0
		for _, w := range writes {
			b, err := w.Entity.bind(a.view.Codec)
			if err != nil {
				return err
			}
			width += b.width()
		}
		return nil
	})
	return width, err
}

func (w *Write) check() error {
	if w.Err != nil {
		return w.Err
	}
	if err := w.checkEdits(); err != nil {
		return err
	}
	return w.If.check(w.Entity)
}
