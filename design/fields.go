package design

import (
	"reflect"

	"github.com/keyshift-dev/keyshift/internal/values"
)

// StructField is a field of a Go struct, as Keyshift stores it.
type StructField struct {
	Field
	// Go is the struct's field. Its Index is the path from the outer struct.
	Go reflect.StructField
	// Encoding converts the field's values. It is for Keyshift's own packages.
	Encoding *values.Field
	// Sensitive says that `migrate copy` masks the field. It is not frozen.
	Sensitive bool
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
