package accesspatterns

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// storedNames returns the stored names of a function's inputs or outputs. t is their struct, or
// nil for one of Keyshift's own functions.
func (e *entitySpec) storedNames(t reflect.Type, names []string) []string {
	if t == nil {
		return names
	}
	names = slices.Clone(names)
	for i, f := range design.StructFields(t) {
		if i < len(names) && names[i] == f.Name {
			names[i] = e.storedName(f)
		}
	}
	return names
}

// storedName returns the attribute that a field of a function's struct stands for. That is its Go
// name, in spite of a json tag, if the entity's records were stored under that name.
func (e *entitySpec) storedName(f design.StructField) string {
	if former := f.Encoding.Former; former != "" && e.GoField(f.Name) == nil && e.Native(former) {
		return former
	}
	return f.Name
}

// checkFills refuses the functions that would take or give a field as another type than the entity
// stores. It then runs the checks that need no Go type.
func (e *entitySpec) checkFills() {
	for i, t := range e.transforms {
		if e.Fills[i].Kind == design.Converted && !t.Reversible() {
			e.Fault("declaration-invalid", fmt.Sprintf("converts with %q, which has no way back for the previous release", t.Name),
				"use design.NumberToText, TextToNumber, Retime or NewConversion; or keep both fields, and declare ap.Computed")
		}
		if t.Common.Function != "" {
			e.checkCommon(t)
			if f := e.GoField(t.Outputs[0]); f != nil && e.Fills[i].Kind == design.Default && t.Common.Value == (design.Value{Type: design.Bool, Text: "true"}) && omitsZero(*f) {
				e.Fault("field-type", fmt.Sprintf("fills %q with true, and omitempty leaves false out, so false would read back as true", f.Name), "remove omitempty, or make the field a pointer")
			}
		} else if t.In != nil {
			e.checkFunction(t.Name, t.In, t.Out)
		}
	}
	e.ValidateFills()
}

// checkCommon checks one of Keyshift's own functions, such as design.Lower.
func (e *entitySpec) checkCommon(t design.Transform) {
	in, out := t.Common.Types()
	if in == "" && t.Inputs != nil || out == "" || t.Inputs == nil && t.Common.Value.AttributeValue() == nil {
		e.Fault("declaration-invalid", fmt.Sprintf("has the function %q, whose time format or constant is not valid", t.Name),
			"give one of the formats of package design, or a string, a number or a boolean")
		return
	}
	for _, name := range slices.Concat(t.Inputs, t.Outputs) {
		if f := e.Named().Field(name); f != nil && t.Misreads(name, *f) != "" {
			e.Fault("field-type", t.Misreads(name, *f), "correct the function's arguments, or the field's Go type and dynamodbav options")
		}
	}
}

// checkFunction checks the structs that a Go function takes and returns. out may be nil.
func (e *entitySpec) checkFunction(name string, in, out reflect.Type) {
	for _, t := range []reflect.Type{in, out} {
		if t == nil || t.Kind() != reflect.Struct {
			continue
		}
		for _, f := range structFields(&e.Site, "function "+name+" of", t, func(string) bool { return false }) {
			f.Name = e.storedName(f)
			e.checkPath(f.Name)
			if own := e.GoField(f.Name); own != nil && own.Type != design.Document && f.Type != design.Document && (t == out || !alsoReads(f, *own)) {
				e.sameEncoding(&e.Site, f.Name, f)
			} else if own != nil && t == out && own.Encoding.IsNative() && f.Encoding.HoldsTagged() {
				e.Fault("field-type", fmt.Sprintf("stores %q as the SDK does, and its function %q would go by json tags and MarshalText", f.Name, name),
					fmt.Sprintf("tag the function's field `dynamodbav:%q`", f.Name+",native"))
			}
		}
	}
}

// alsoReads reports whether a function's input can read a field that is stored in another way than
// it would itself write: as the SDK stored it, or as a number that it takes as digits or as epoch
// seconds.
func alsoReads(input, stored design.StructField) bool {
	if stored.Format.OfTime() || input.Format.OfTime() {
		return false
	}
	return input.Format == values.Tagged || stored.Type == design.Number && input.Type.Stored() == design.String
}
