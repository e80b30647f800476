package values

import (
	"encoding"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// class is the way that a Go type is stored, unless it has the SDK's marshalers.
type class int

const (
	classRefused class = iota
	classString
	classBool
	classInt
	classUint
	classFloat
	classDigits // a string that holds a number, such as json.Number
	classBytes
	classTime
	classText   // by MarshalText
	classBinary // by MarshalBinary
	classPointer
	classAny
	classList
	classMap
	classStruct
)

// options are those of a tag that decide how a value is spelled.
type options struct {
	format Format
	// number stores a time or a text marshaler as N, and quoted a number as S.
	number, quoted bool
	// native ignores json tags, and MarshalText where a type can do without.
	native bool
	// whole marks the struct of an item, which is never text, and may have unexported fields.
	whole bool
	// set is the type of a set's members: "S", "N" or "B".
	set                string
	omitElem, nullElem bool
	// sets stores each []string and []attributevalue.Number inside an any as a set.
	sets bool
}

// node is the encoding of one type under some options. What it contains is worked
// out on first use, since a type may contain itself.
type node struct {
	t reflect.Type
	options
	class                class
	marshals, unmarshals bool

	elem   func() *node
	fields func() []Field
	// texts counts the fields that are plain strings.
	texts func() int
	// shape is what the type is stored as.
	shape func() shape
}

type nodeKey struct {
	t reflect.Type
	options
}

var nodes sync.Map // of *node, by nodeKey

func nodeOf(t reflect.Type, o options) *node {
	if n, ok := nodes.Load(nodeKey{t, o}); ok {
		return n.(*node)
	}
	n := &node{t: t, options: o, marshals: has(t, marshalerType), unmarshals: has(t, unmarshalerType)}
	n.class = n.classify()
	if t == blobsType && n.set == "" && n.native {
		n.set = "B" // as the SDK stores it
	}
	n.elem, n.shape = sync.OnceValue(n.findElem), sync.OnceValue(n.findShape)
	n.fields = sync.OnceValue(func() []Field { return fieldsOf(t, o.native) })
	n.texts = sync.OnceValue(n.countTexts)
	stored, _ := nodes.LoadOrStore(nodeKey{t, o}, n)
	return stored.(*node)
}

func (n *node) countTexts() int {
	return len(slices.DeleteFunc(slices.Clone(n.fields()), func(f Field) bool { return !f.plainText }))
}

func (n *node) findElem() *node {
	if n.class == classPointer {
		return nodeOf(n.t.Elem(), n.options)
	}
	// A member of a set of numbers or bytes cannot be text.
	return nodeOf(n.t.Elem(), options{native: n.native || n.set == "N" || n.set == "B", omitElem: n.omitElem, sets: n.sets})
}

var (
	timeType   = reflect.TypeFor[time.Time]()
	blobsType  = reflect.TypeFor[[][]byte]()
	textTypes  = [2]reflect.Type{reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextUnmarshaler]()}
	bytesTypes = [2]reflect.Type{reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.BinaryUnmarshaler]()}
	digitsType = reflect.TypeFor[interface {
		Float64() (float64, error)
		Int64() (int64, error)
		String() string
	}]()
)

func (n *node) classify() class {
	t := n.t
	switch kind := t.Kind(); {
	case n.whole && kind == reflect.Struct:
		return classStruct
	case t == timeType, isTime(t) && (n.number || n.format != ""):
		return classTime
	case hasBoth(t, textTypes) && !n.marshals && (needsText(t) || !n.native && n.set == ""):
		return classText
	case isTime(t):
		return classTime
	case hasBoth(t, bytesTypes) && opaque(t):
		return classBinary
	case kind == reflect.String && t.Implements(digitsType):
		return classDigits
	case kind == reflect.String:
		return classString
	case kind == reflect.Bool:
		return classBool
	case kind >= reflect.Int && kind <= reflect.Int64:
		return classInt
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		return classUint
	case kind == reflect.Float32, kind == reflect.Float64:
		return classFloat
	case (kind == reflect.Slice || kind == reflect.Array) && t.Elem().Kind() == reflect.Uint8:
		return classBytes
	case kind == reflect.Slice, kind == reflect.Array:
		return classList
	case kind == reflect.Map:
		return classMap
	case kind == reflect.Struct:
		return classStruct
	case kind == reflect.Pointer:
		return classPointer
	case kind == reflect.Interface:
		return classAny
	}
	return classRefused
}

func isTime(t reflect.Type) bool { return t.Kind() == reflect.Struct && t.ConvertibleTo(timeType) }

// needsText reports whether a text marshaler is the only way to store a type.
func needsText(t reflect.Type) bool { return opaque(t) && !isTime(t) }

// opaque reports whether t is a struct that its exported fields do not describe.
func opaque(t reflect.Type, outer ...reflect.Type) bool {
	if t.Kind() != reflect.Struct || slices.Contains(outer, t) {
		return false
	}
	for f := range t.Fields() {
		inner := pointee(f.Type)
		describes := !f.Anonymous && (isTime(inner) || hasBoth(inner, textTypes) || has(inner, marshalerType))
		if hidden(t, f) || f.IsExported() && !describes && opaque(inner, append(outer, t)...) {
			return true
		}
	}
	return false
}

// hidden reports whether a field of t is unexported and may hold part of a value.
func hidden(t reflect.Type, f reflect.StructField) bool {
	if f.IsExported() || f.Name == "_" || f.Type.Size() == 0 || f.Type.PkgPath() == "sync" || tagOf(f, false).skipped {
		return false
	}
	_, protobuf := reflect.PointerTo(t).MethodByName("ProtoReflect") // Its unexported fields are caches.
	return !protobuf && (!f.Anonymous || pointee(f.Type).Kind() != reflect.Struct)
}

func pointee(t reflect.Type) reflect.Type {
	for i := 0; t.Kind() == reflect.Pointer && i < ddb.MaxDepth; i++ { // A pointer type may point to itself.
		t = t.Elem()
	}
	return t
}

func hasBoth(t reflect.Type, pair [2]reflect.Type) bool { return has(t, pair[0]) && has(t, pair[1]) }

// has reports whether values of t have the interface's one method, with either
// receiver. A method that a struct only inherits from one of several fields does
// not count, because it would store that field and drop the others.
func has(t, method reflect.Type) bool {
	if !reflect.PointerTo(t).Implements(method) {
		return false
	}
	if t.Kind() != reflect.Struct {
		return true
	}
	fields := slices.DeleteFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return f.Type.Size() == 0 || tagOf(f, true).skipped })
	lends := func(f reflect.StructField) bool {
		return f.Anonymous && reflect.PointerTo(pointee(f.Type)).Implements(method)
	}
	return len(fields) == 1 || !slices.ContainsFunc(fields, lends) || declares(t, method) || declares(reflect.PointerTo(t), method)
}

// declares reports whether the method was written for t. The compiler generates
// the ones that t inherits.
func declares(t, method reflect.Type) bool {
	var m reflect.Method
	var ok bool
	// The linker keeps every method of a program that looks one up by a variable.
	switch method {
	case marshalerType:
		m, ok = t.MethodByName("MarshalDynamoDBAttributeValue")
	case unmarshalerType:
		m, ok = t.MethodByName("UnmarshalDynamoDBAttributeValue")
	case textTypes[0], textTypes[1]:
		m, ok = t.MethodByName("MarshalText")
	default:
		m, ok = t.MethodByName("MarshalBinary")
	}
	if !ok {
		return false
	}
	f := runtime.FuncForPC(m.Func.Pointer())
	file, _ := f.FileLine(f.Entry())
	return file != "<autogenerated>"
}
