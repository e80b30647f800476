package codec

import (
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// While a migration fills a new layout, two records can claim one key there. An item of
// a pending form may also be left over from a record that has since moved or been deleted.
//
// So a writer that finds its key taken reads the source item of the [Holder]. If that
// source still claims the key, the two records collide. If not, the writer may take the
// key, in a transaction that tests [Holder.StillHeld] on the key and [KeyInputsAsRead]
// on the source.

// BypassMark is the attribute that a store sets on an item of a move's old layout, when it
// finds that a writer other than a store has changed the item.
const BypassMark = "keyshift:bypassed"

// Holder is the item that sits at a wanted key, with the record that it stores.
type Holder struct {
	Placed
	// SourceKey is the key of the record's item in Form.Entity.Source.
	SourceKey design.Item

	record design.Item
}

// Hold returns the holder of an item of a form that is not dormant. The error
// is a [*design.ItemError].
func Hold(form *Form, item design.Item) (*Holder, error) {
	record, err := form.Decode(item)
	if err != nil {
		return nil, err
	}
	key, err := form.Entity.Source.Key(record)
	if err != nil {
		return nil, err
	}
	return &Holder{Placed: Placed{Form: form, Item: item}, SourceKey: key, record: record}, nil
}

// Claims reports whether source, the item read at SourceKey or nil, still has an
// item at the holder's key. The error is a [*design.ItemError].
func (h *Holder) Claims(source design.Item, fills design.Transforms) (bool, error) {
	e := h.Form.Entity
	if source == nil || !e.Source.Matches(source) {
		return false, nil
	}
	record, err := e.Source.Decode(source)
	if err != nil {
		return false, err
	}
	if record, _, err = fills.Fill(e.Entity, record); err != nil {
		return false, err
	}
	return slices.ContainsFunc(e.Forms, func(f *Form) bool {
		key, err := f.Key(record) // A record that cannot make a key claims none.
		return err == nil && key != nil && h.SameKey(Placed{Form: f, Item: key})
	}), nil
}

// StillHeld tests that the holder's key has an item of the same record.
func (h *Holder) StillHeld(b *expr.Builder) expr.Expr {
	return Owned(b, h.Form.Table, h.Form.Owner(h.record))
}

// KeyInputsAsRead tests that an item at a key of e.Source is as it was read in
// its existence and in [KeyInputs]. A nil source was absent.
func KeyInputsAsRead(b *expr.Builder, e *EntityCodec, source design.Item) expr.Expr {
	return AsRead(b, e.Source.Table, source, KeyInputs(e.Source))
}

// KeyInputs returns the attributes of the form's items that decide which items
// their record has, and at which keys.
func KeyInputs(f *Form) []string {
	fields := f.Entity.KeyFields()
	for _, fill := range slices.Backward(f.Entity.Fills) {
		if f.Entity.Overlap(fill.Written(), fields) {
			fields = slices.Concat(fields, fill.Inputs, fill.Written())
		}
	}
	names := slices.AppendSeq(slices.Concat(f.Attributes(fields), f.Layout.Has), maps.Keys(f.Identity().Equal))
	slices.Sort(names)
	return slices.Compact(names)
}
