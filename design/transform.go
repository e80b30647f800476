package design

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// Transform is a named function of records: a Go function, or one of Keyshift's
// own such as [Lower]. The history holds only a Go function's name, so it must be
// linked into the project for as long as a stage may need it, and it must be
// pure. Give it structs of its own, so that it does not change when the
// application's do.
type Transform struct {
	Name string
	// Inputs are the attributes that it reads, and Outputs those that a fill sets.
	Inputs, Outputs []string
	// In and Out are the structs of a Go function. A reshape has no Out.
	In, Out reflect.Type
	// Common is set in place of them for one of Keyshift's own functions.
	Common Common

	apply func(record Item) ([]Record, error)
	// split and join are set by [NewParts] alone.
	split, join func(reflect.Value) (reflect.Value, error)
	// back makes the inputs from the outputs, for [NewConversion].
	back     *Transform
	inverses []inverse
	// read is set by [Reader] alone.
	read func(*Entity) []StructField
	// bind is set by [NewReviser] alone.
	bind func(*DataChange, *Entity) (Revision, error)
}

// NewFill returns a transform that computes the attributes of the struct Out
// from those of the struct In.
func NewFill[In, Out any](name string, f func(In) (Out, error)) Transform {
	t := Reshape(name, func(in In) ([]Record, error) {
		out, err := f(in)
		return []Record{Emit("", out)}, err
	})
	t.Out = reflect.TypeFor[Out]()
	t.Outputs = attributeNames(t.Out)
	return t
}

// NewConversion returns a transform between the one attribute of the struct Old and that
// of the struct New, which replaces it. Either function may round, but only once: a value
// that has been converted must survive the way back and forth unchanged.
//
// A record that lacks one value does not get the other. The exception is a field that the
// function's struct tags omitempty: such a record holds its zero, which is converted.
func NewConversion[Old, New any](name string, forward func(Old) (New, error), back func(New) (Old, error)) Transform {
	t := NewFill(name, forward)
	t.back = new(NewFill(name, back))
	return t
}

// ofOmitted converts the zero value of the function's input, for a record that lacks the
// field because omitempty left it out. It returns nil if the function refuses the zero, or
// gives a zero too.
func (t Transform) ofOmitted() Item {
	in := StructFields(t.In)[0]
	if !in.Encoding.OmitsZero() || in.Go.Type.Kind() == reflect.Pointer {
		return nil
	}
	results, err := t.call(nil)
	if zero, _ := values.Of(t.Out).Encode(reflect.New(t.Out).Elem()); err != nil || ddb.EqualItems(results[0].Item, zero) {
		return nil
	}
	return results[0].Item
}

func attributeNames(t reflect.Type) []string {
	var names []string
	for _, f := range StructFields(t) {
		names = append(names, f.Name)
	}
	return names
}

// Reversible reports whether the transform can make its inputs from its outputs,
// as a conversion must.
func (t Transform) Reversible() bool { return t.back != nil || t.Common.inverse() != Common{} }

// Misreads says how the function would misread or miswrite the field that it knows
// by this name, given how that is stored. It returns "" if they agree.
func (t Transform) Misreads(name string, stored Field) string {
	var own Field
	var format TimeFormat
	switch in, out := t.Common.Types(); {
	case t.Common.Function == "":
		for _, f := range slices.Concat(StructFields(t.In), StructFields(t.Out)) {
			if f.Name == name || f.Encoding.Former == name && own.Name != name {
				own = f.Field
			}
		}
	case slices.Contains(t.Inputs, name):
		own, format = Field{Type: in, Format: t.Common.From.option()}, t.Common.From
	default:
		own, format = Field{Type: out, Format: t.Common.To.option()}, t.Common.To
	}
	// A plain number or string has no format, and may hold a time in any.
	isTime := func(f Field) bool { return f.Type == Time || f.Format.OfTime() }
	timed := isTime(stored) && (isTime(own) || format != "")
	if own.Type == Document || stored.Type == Document || own.Type.Stored() == stored.Type.Stored() && (!timed || own.Format == stored.Format || !own.Format.OfTime() && !stored.Format.OfTime()) {
		return ""
	}
	spell := func(f Field) string { return strings.TrimSpace(string(f.Type) + " " + string(f.Format)) }
	return fmt.Sprintf("has the function %q, which takes %q as %s, but stores it as %s", t.Name, name, spell(own), spell(stored))
}

// call applies a Go function, and turns its error or panic into an [*ItemError].
func (t Transform) call(record Item) (records []Record, err error) {
	defer asItemError(t.Name, &err)
	if records, err = t.apply(record); err != nil {
		return nil, err
	}
	for _, r := range records {
		if r.err != nil {
			return nil, r.err
		}
		if r.Item == nil {
			return nil, errors.New("it gave an empty design.Record, where each must come from design.Emit")
		}
	}
	return records, nil
}

// asItemError, when deferred, turns the error or the panic of a user's function into an [*ItemError].
func asItemError(function string, err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v", p)
	}
	if *err != nil {
		*err = failed(function, *err)
	}
}

func failed(function string, cause error) error {
	return &ItemError{
		Code: "transform-failed", Message: fmt.Sprintf("the function %q failed: %v", function, cause),
		Fix: "correct the item or the function",
	}
}

// Transforms are the functions that a program links.
type Transforms []Transform

// Named returns the transform with this name, or nil.
func (ts Transforms) Named(name string) *Transform {
	return find(ts, func(t *Transform) bool { return t.Name == name })
}
