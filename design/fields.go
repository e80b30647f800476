package design

import (
	"reflect"
	"slices"

	"github.com/keyshift-dev/keyshift/internal/values"
)

// StructField is a field of a Go struct, as Keyshift stores it.
type StructField struct {
	Field
	// Go is the struct's field. Its Index is the path from the outer struct.
	Go reflect.StructField
	// Encoding converts the field's values. It is for Keyshift's own packages.
	Encoding *values.Field
}

// Tagged reports whether the field's tag has an option, such as "omitempty".
func (f StructField) Tagged(option string) bool { return f.Encoding.Tagged(option) }

// StructFields returns the attributes that a struct type is stored as, in the
// order declared. It returns nil for any other type.
func StructFields(t reflect.Type) []StructField { return FieldsOf(values.Of(t).Fields()...) }

// FieldsOf describes encoded fields. It is for Keyshift's own packages.
func FieldsOf(encoded ...values.Field) []StructField {
	var fields []StructField
	for i := range encoded {
		f := &encoded[i]
		field := Field{Name: f.Name, Type: Type(f.Type()), Optional: f.Optional(), Format: f.Format()}
		fields = append(fields, StructField{Field: field, Go: f.Go, Encoding: f})
	}
	return fields
}

const readerPrefix = "keyshift:read:"

// Reader returns a transform that gives a migration the fields of the program's struct for
// an entity, so that it can check that stores will be able to read each record. A model
// links one for each of its entities.
func Reader(entity string, fields func(*Entity) []StructField) Transform {
	return Transform{Name: readerPrefix + entity, read: fields}
}

// Declared returns the fields of the program's struct for an entity, or nil if it has no [Reader].
func (ts Transforms) Declared(e *Entity) []StructField {
	if t := ts.Named(readerPrefix + e.ID); t != nil {
		return t.read(e)
	}
	return nil
}

// SameAs reports whether a program's field is this one, under any of their names.
func (f *Field) SameAs(own StructField) bool {
	return f.Name == own.Name || slices.Contains(f.Was, own.Name) || slices.Contains(own.Was, f.Name)
}
