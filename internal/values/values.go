// Package values converts between Go values and DynamoDB's attributes. Records, keys,
// parameters, bounds, conditions and transforms all go through it.
//
// It stores what the SDK's attributevalue package stores, except where the SDK would lose
// a value: it honours json tags and text marshalers, leaves nil fields out, and refuses a
// value that it could not read back.
//
// A write refuses a string that is not UTF-8, a number outside DynamoDB's range, a set with a
// repeated member, an empty map key, a value nested over 32 levels, and text that its own
// UnmarshalText refuses or turns into another value.
//
// Start with values.go, and then read node.go, which works out how each type is stored.
package values

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Item is a set of attributes.
type Item = ddb.Item

// Encode returns the attributes of a struct or a map. It refuses a type that would lose values.
func Encode[T any](v *T) (Item, error) {
	s := Of(reflect.TypeFor[T]())
	if faults := s.node.faults(); faults != nil {
		return nil, fmt.Errorf("in %s, %s", s.node.t, faults[0])
	}
	return s.Encode(reflect.ValueOf(v).Elem())
}

// Decode returns the struct that holds an item's attributes. Its error names the
// field at fault, and never a value.
func Decode[T any](item Item) (v T, err error) {
	err = Of(reflect.TypeFor[T]()).Decode(item, reflect.ValueOf(&v).Elem())
	return v, err
}

// Struct is the encoding of a struct type as a whole item.
type Struct struct{ node *node }

var structs sync.Map // of Struct, by reflect.Type

// Of returns the encoding of a record's type.
func Of(t reflect.Type) Struct {
	s, ok := structs.Load(t)
	if !ok {
		s, _ = structs.LoadOrStore(t, Struct{nodeOf(t, options{whole: true})})
	}
	return s.(Struct)
}

// Fields returns the stored fields, in the order declared. They must not be changed.
func (s Struct) Fields() []Field { return s.node.fields() }

// Formerly reports whether a field is read from this attribute of an item, as its [Field.Former].
func (s Struct) Formerly(item Item, name string) bool {
	return slices.ContainsFunc(s.Fields(), func(f Field) bool { return f.Former == name && item[f.Name] == nil })
}

// Custom reports whether the type encodes or decodes itself as a whole.
func (s Struct) Custom() bool { return s.node.marshals || s.node.unmarshals }

// Encode returns the attributes of v.
func (s Struct) Encode(v reflect.Value) (Item, error) { return s.encode(v, walk{}) }

func (s Struct) encode(v reflect.Value, w walk) (Item, error) {
	if s.node.class == classStruct && !s.node.marshals {
		return s.node.encodeFields(v, w)
	}
	whole, err := s.node.encode(v, w)
	if m, ok := whole.(*types.AttributeValueMemberM); ok {
		return m.Value, err
	} else if err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%s is stored as %s, and not as a map of attributes", s.node.t, ddb.TypeOf(whole))
}

// Decode sets the fields of v that the item has. Names are matched exactly, so an
// undeclared "City" never stands in for "city".
func (s Struct) Decode(item Item, v reflect.Value) error {
	if s.node.class == classStruct && !s.node.unmarshals {
		return s.node.decodeFields(item, v, walk{})
	}
	if (len(item) > 0 || !s.node.unmarshals) && s.node.decode(&types.AttributeValueMemberM{Value: item}, v, walk{}) != nil {
		return fmt.Errorf("the decoding of %s refuses it", s.node.t)
	}
	return nil
}

// walk is the state of one encoding or decoding.
type walk struct {
	depth int
	// strict refuses to decode a value that would be written back as another type.
	strict bool
	// partial leaves out the fields that cannot be encoded.
	partial bool
}

var errDeep = errors.New("is nested more than 32 levels deep, or contains itself")

func (w walk) deeper() walk {
	w.depth++
	return w
}

// pathError says where in a value an error is. The path has only field names: map keys and
// positions are users' data, which must stay out of messages.
type pathError struct {
	path string
	err  error
}

func (e *pathError) Error() string { return fmt.Sprintf("%q %v", e.path, e.err) }
func (e *pathError) Unwrap() error { return e.err }

func within(name string, err error) error {
	if inner, ok := err.(*pathError); ok { //nolint:errorlint // A marshaler's wrapped error has a path of its own.
		return &pathError{name + "." + inner.path, inner.err}
	}
	return &pathError{name, err}
}

var null = &types.AttributeValueMemberNULL{Value: true}

// addressed returns a pointer to v, or to a copy of it, so that a method with a
// pointer receiver is found in a map or an interface too.
func addressed(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v.Addr()
	}
	p := reflect.New(v.Type())
	p.Elem().Set(v)
	return p
}

var (
	marshalerType   = reflect.TypeFor[attributevalue.Marshaler]()
	unmarshalerType = reflect.TypeFor[attributevalue.Unmarshaler]()
)
