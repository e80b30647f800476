package accesspatterns

import (
	"github.com/keyshift-dev/keyshift/design"
)

// Fill gives a default to the records that lack a value, for as long as it is declared. Make t
// with [design.Constant] or [design.NewFill]. It may read only fields that cannot change:
// otherwise use [Computed], [Converted] or [FillOnce].
func Fill(t design.Transform) EntityOption { return fillOption(t, design.Default) }

// FillOnce is a [Fill] that may read fields which change. Its outputs are only
// starting values: they stay as they are when the inputs change.
func FillOnce(t design.Transform) EntityOption {
	return func(e *entitySpec) {
		fillOption(t, design.Default)(e)
		e.Once = append(e.Once, t.Name)
	}
}

// Computed declares fields whose values follow from other fields. Every read, write and migration
// computes them again, in place of whatever they held. Make t with one of Keyshift's functions,
// such as [design.Lower], or with [design.NewFill].
func Computed(t design.Transform) EntityOption { return fillOption(t, design.Computed) }

// Converted says that a field has a new type or unit, under a new name. Both are
// kept in step, whichever release writes, until a contract step deletes the old
// one. Make t with [design.NumberToText], [design.TextToNumber], [design.Retime]
// or [design.NewConversion]. Keep the option until every stage has applied the
// contract step.
//
// Take the old field out of the struct, and tag each function's struct as its field is tagged. The
// version and the fields of the primary key cannot be converted. Until the contract step:
//
//   - A write of a value that the other field cannot hold, such as "2.5" for an int, is refused.
//   - The two functions must undo each other on a value that has been converted once. A record for
//     which they do not is refused.
//   - One field may be more exact than the other. It stays so until the other release changes the
//     field, or puts the whole record.
//   - If a writer that bypasses the store makes the two differ, the old field counts until the
//     cutover and the new one after it. `verify` names the item, and the contract step refuses.
//   - `abort` removes the new field, except where it is more exact than the old, or the old is missing.
//
// After the contract step, a release that still has the old field gets store.ErrTooOld.
func Converted(t design.Transform) EntityOption { return fillOption(t, design.Converted) }

func fillOption(t design.Transform, kind design.FillKind) EntityOption {
	return func(e *entitySpec) {
		e.Fills = append(e.Fills, design.Fill{Name: t.Name, Inputs: e.storedNames(t.In, t.Inputs), Outputs: e.storedNames(t.Out, t.Outputs), Kind: kind, Common: t.Common})
		e.transforms = append(e.transforms, t)
	}
}
