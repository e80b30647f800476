package decl

import (
	"reflect"
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// Record is the Go struct that holds an entity's records.
type Record struct {
	Type reflect.Type
	// GoFields are the struct's stored fields. Their Was holds the names given by Renamed.
	GoFields []design.StructField

	// native is nil for an entity that no design has frozen.
	native func(name string) bool
	// encodings caches a [values.Struct] for each reflect.Type, if native is set.
	encodings *sync.Map
}

// KeepNative makes the fields that pass the test ignore json tags and MarshalText, as the SDK does.
func (r *Record) KeepNative(native func(name string) bool) {
	r.native, r.encodings = native, new(sync.Map)
}

// Native reports whether the named field is stored as the SDK would store it. See [Record.KeepNative].
func (r *Record) Native(name string) bool { return r.native != nil && r.native(name) }

// GoField returns the field with this stored name, or nil.
func (r *Record) GoField(name string) *design.StructField {
	if at := slices.IndexFunc(r.GoFields, func(f design.StructField) bool { return f.Name == name }); at >= 0 {
		return &r.GoFields[at]
	}
	return nil
}

// Encoding returns how the entity stores t: its record, its key, or another struct of its fields.
func (r *Record) Encoding(t reflect.Type) values.Struct {
	if r.native == nil {
		return values.Of(t)
	}
	s, ok := r.encodings.Load(t)
	if !ok {
		s, _ = r.encodings.LoadOrStore(t, values.Of(t).Under(r.native))
	}
	return s.(values.Struct)
}

// Nullable reports whether the field is stored as NULL when it has no value.
func (r *Record) Nullable(name string) bool {
	f := r.GoField(name)
	return f != nil && f.Optional && !f.Tagged("omitempty")
}

// HasFixedType reports whether every value of the field is stored as one type. That is not so
// for an interface, or for a type with its own marshaler.
func (r *Record) HasFixedType(name string) bool {
	f := r.GoField(name)
	return f != nil && f.Encoding.Plain()
}
