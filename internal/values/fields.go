package values

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// Field is a stored field of a struct.
type Field struct {
	Name string
	// Former is another name that items may have the field under. For a field with only a json
	// tag, it is the Go name, because the SDK ignores such tags. For a native field, it is the
	// name in the json tag.
	Former string
	// Go is the struct's field. Its Index is the path from the outer struct.
	Go reflect.StructField

	tag
	node *node
	// embedded says that a pointer leads to the field's struct.
	embedded  bool
	plainText bool
}

// tag is what a field's dynamodbav tag says or, if it has none, its json tag.
type tag struct {
	name                           string
	words                          []string
	skipped, json                  bool
	omitEmpty, omitZero, nullEmpty bool
	options                        options
}

func tagOf(f reflect.StructField, native bool) (t tag) {
	text := f.Tag.Get("dynamodbav")
	if text == "" && !native {
		text = f.Tag.Get("json")
		t.json = text != ""
	}
	t.words = strings.Split(text, ",")
	t.name, t.words = t.words[0], t.words[1:]
	t.skipped = t.name == "-" && (!t.json || text == "-")
	o := &t.options
	o.native = native
	for _, word := range t.words {
		switch format := Format(word); {
		case word == "omitempty":
			t.omitEmpty = true
		case word == "omitzero":
			t.omitZero = t.json // The SDK has no such option, and stores the zero.
		case word == "string":
			o.quoted = true
		case t.json:
		case word == "nullempty":
			t.nullEmpty = true
		case word == "omitemptyelem":
			o.omitElem = true
		case word == "nullemptyelem":
			o.nullElem = true
		case word == "stringset", word == "numberset", word == "binaryset":
			o.set = strings.ToUpper(word[:1])
		case word == "sets":
			o.sets = true
		case word == "native":
			o.native = true
		case word == "unixtime", word == "number":
			o.number = true
		case format.OfTime():
			o.format, o.number = format, format.layout() == ""
		}
	}
	return t
}

// fieldsOf returns the stored fields of a struct type. As in Go, a name hides the
// same one in an embedded struct. Fields that tie are all returned, for Check to refuse.
func fieldsOf(t reflect.Type, native bool) []Field {
	if t.Kind() != reflect.Struct {
		return nil
	}
	all := flatten([]reflect.Type{t}, nil, false, native)
	fields := slices.DeleteFunc(slices.Clone(all), func(f Field) bool {
		return slices.ContainsFunc(all, func(o Field) bool { return o.Name == f.Name && len(o.Go.Index) < len(f.Go.Index) })
	})
	for i := range fields {
		if f := &fields[i]; f.Former != f.Name && slices.ContainsFunc(all, func(o Field) bool { return o.Name == f.Former }) {
			f.Former = ""
		}
	}
	return fields
}

// flatten lists the fields of the last of some structs, each embedded in the one before.
func flatten(nest []reflect.Type, index []int, embedded, native bool) []Field {
	var fields []Field
	for f := range nest[len(nest)-1].Fields() {
		f.Index = slices.Concat(index, f.Index)
		tag, t := tagOf(f, native), pointee(f.Type)
		inner := f.Anonymous && t.Kind() == reflect.Struct
		switch {
		case tag.skipped:
		case inner && !whole(t) && (tag.name == "" || tag.json && !f.IsExported()):
			if !slices.Contains(nest, t) {
				fields = append(fields, flatten(append(slices.Clip(nest), t), f.Index, embedded || f.Type.Kind() == reflect.Pointer, native)...)
			}
		case f.IsExported(), inner && f.Type == t && nodeOf(t, tag.options).plainStruct():
			field := Field{Name: cmp.Or(tag.name, f.Name), Go: f, tag: tag, embedded: embedded}
			if tag.json {
				field.Former = f.Name
			} else if other := tagOf(f, false); other.json && !other.skipped {
				field.Former = other.name
			}
			fields = append(fields, field.Holding(f.Type))
		}
	}
	return fields
}

// whole reports whether an embedded struct is one value, as a time.Time is, and so
// is stored under the name of its type.
func whole(t reflect.Type) bool {
	return isTime(t) || opaque(t) && (hasBoth(t, textTypes) || hasBoth(t, bytesTypes) || has(t, marshalerType))
}

func (n *node) plainStruct() bool { return n.class == classStruct && !n.marshals && !n.unmarshals }

// Holding returns the field with the same tag, but for values of another Go type. A bound
// or a condition uses it to spell its value as the field does.
func (f Field) Holding(t reflect.Type) Field {
	// A time is compared with any other number as epoch seconds.
	if f.node != nil && isTime(pointee(t)) && f.Type() == "N" {
		f.options.number = true
	}
	f.node = nodeOf(t, f.options)
	f.plainText = f.node.class == classString && !f.node.marshals && !f.nullEmpty && !f.omitZero
	return f
}

// Member is [Field.Holding] for a member of the field's list or set, or a part of its text.
func (f Field) Member(t reflect.Type) Field {
	if n := f.value(); n.class == classList {
		f.options = n.elem().options
	}
	return f.Holding(t)
}

// Contained returns the DynamoDB type that contains() can look for in the field: a part of
// its text or bytes, or a member of its list or set. It is "" if that depends on the
// value. ok is false if the field can contain nothing.
func (f *Field) Contained() (stored string, ok bool) {
	switch own := f.Written(); {
	case own == "" || own == "S" || own == "B":
		return own, true
	case f.value().class != classList:
		return "", false
	}
	return f.Elem().Written(), true
}

// Elem returns the encoding of the elements of a list, set or map, or nil for any other field.
func (f *Field) Elem() *Field {
	if n := f.value(); !n.marshals && (n.class == classList || n.class == classMap) {
		return &Field{node: n.elem(), tag: tag{options: n.elem().options}}
	}
	return nil
}

// Fields returns the fields of a nested struct, or nil for any other field.
func (f *Field) Fields() []Field {
	if n := f.value(); n.plainStruct() {
		return n.fields()
	}
	return nil
}

// Kind returns the kind of the Go type that the field's pointers lead to.
func (f *Field) Kind() reflect.Kind { return f.value().t.Kind() }

// Loose returns a field with no name and no tag.
func Loose(t reflect.Type) Field { return Field{}.Holding(t) }

// Native returns the field with its value stored as the SDK stores it.
func (f Field) Native() Field {
	f.options.native = true
	return f.Holding(f.node.t)
}

// IsNative reports whether the field is stored as the SDK stores it, by its tag or as it was frozen.
func (f *Field) IsNative() bool { return f.options.native }

// Tagged reports whether the field's tag has an option, such as "omitempty".
func (f *Field) Tagged(option string) bool { return slices.Contains(f.words, option) }

// Type returns DynamoDB's type for the field: "S", "N", "B" or "BOOL". It is "time"
// for an RFC 3339 string, and "document" for any other type or for several.
func (f *Field) Type() string { return f.node.shape().stored }

// Written returns DynamoDB's name for the type that the field is stored as, such as "SS".
// It is empty where the value or its marshaler decides.
func (f *Field) Written() string {
	if n := f.value(); !n.marshals && n.class != classAny {
		return n.written()
	}
	return ""
}

// Plain reports whether the field's Go type decides its stored type with no method of its own.
func (f *Field) Plain() bool {
	class := f.value().class
	return f.Written() != "" && class != classText && class != classBinary
}

// MayBe reports whether some value of the field is known to be stored as this type.
func (f *Field) MayBe(stored string) bool { return slices.Contains(f.node.shape().seen, stored) }

// Optional reports whether the field's type or tag lets a record lack it. A nil list or
// map counts as empty, and not as lacking.
func (f *Field) Optional() bool {
	kind := f.node.t.Kind()
	return f.embedded || f.omitEmpty || f.omitZero || kind == reflect.Pointer || kind == reflect.Interface
}

// value returns the node that the field's pointers lead to.
func (f *Field) value() *node { return nodeOf(pointee(f.node.t), f.options) }

// Format returns the spelling that a design must freeze for the field.
func (f *Field) Format() Format {
	if f.differs(map[*node]bool{}) {
		return Tagged
	}
	return f.options.format
}

// SpelledAs reports whether two fields with the same stored type also use the same format.
func (f *Field) SpelledAs(other *Field) bool {
	a, b := f.value(), other.value()
	if f.IsTime() && other.IsTime() {
		return a.format == b.format
	}
	return a.t != b.t || a.differs(map[*node]bool{}) == b.differs(map[*node]bool{})
}

// IsTime reports whether the field is a time that this package spells.
func (f *Field) IsTime() bool { return f.value().class == classTime && !f.value().marshals }

// Marshals reports whether the field's type has the SDK's marshaler.
func (f *Field) Marshals() bool { return f.value().marshals }

// Unsorted reports whether the field's values have an order that their stored text
// does not follow, as 9 and 10 have.
func (f *Field) Unsorted() bool {
	n := f.value()
	zero := reflect.Zero(n.t)
	numeric := zero.CanInt() || zero.CanUint() || zero.CanFloat() || n.class == classDigits
	switch {
	case n.marshals || f.Type() != "S":
		return false
	case n.class == classTime:
		return !n.format.Sorts()
	case n.class == classText && n.t.Kind() == reflect.Struct:
		_, cmps := reflect.PointerTo(n.t).MethodByName("Cmp")
		_, signed := reflect.PointerTo(n.t).MethodByName("Sign")
		return cmps || signed || n.t.PkgPath() == "net/netip"
	}
	return numeric
}

// SortFix says how to store a field that is [Field.Unsorted] so that it sorts.
func (f *Field) SortFix() string {
	switch n := f.value(); {
	case n.class == classTime:
		return "use a layout that runs from the year down, or none"
	case n.class != classText:
		return "remove the option string from its tag"
	case n.t.Kind() == reflect.Struct:
		return "add the option number to its dynamodbav tag, if its text is a number"
	}
	return "add the option native to its dynamodbav tag, which stores the number"
}

// OmitsZero reports whether the field's tag leaves its zero value out.
func (f *Field) OmitsZero() bool { return f.omitZero || f.omitEmpty && empty(reflect.Zero(f.node.t)) }

// NullsZero reports whether the field's tag stores its zero value as NULL.
func (f *Field) NullsZero() bool { return f.nullEmpty && empty(reflect.Zero(f.node.t)) }

// Resembles reports whether two names differ at most in letter case, underscores and
// hyphens, as a Go name and its tag usually do.
func Resembles(a, b string) bool { return strings.EqualFold(joined.Replace(a), joined.Replace(b)) }

var joined = strings.NewReplacer("_", "", "-", "")
