package accesspatterns

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// S names a string key attribute.
func S(name string) design.Attribute { return design.Attribute{Name: name, Type: design.String} }

// N names a number key attribute.
func N(name string) design.Attribute { return design.Attribute{Name: name, Type: design.Number} }

// B names a binary key attribute.
func B(name string) design.Attribute { return design.Attribute{Name: name, Type: design.Binary} }

// Key pins the table's partition key and, if it has one, its sort key. To pin is to describe keys
// that exist, in place of those that Keyshift would derive. An entity fills each attribute from a
// [Template], or else from its field of that name. An entity that can fill neither gets derived
// keys beside the pinned ones.
func Key(partition design.Attribute, sort ...design.Attribute) TableOption {
	return func(t *tableSpec) { t.Key = append([]design.Attribute{partition}, sort...) }
}

// GSI pins a global index that projects all attributes. See [Index].
func GSI(name string, partition design.Attribute, sort ...design.Attribute) TableOption {
	return Index(design.Index{Name: name, Partition: []design.Attribute{partition}, Sort: sort})
}

// LSI pins a local index that projects all attributes. See [Index].
func LSI(name string, sort design.Attribute) TableOption {
	return Index(design.Index{Name: name, Local: true, Sort: []design.Attribute{sort}})
}

// Index pins an index, which stays whether or not a pattern uses it. As in
// DynamoDB, it lists each entity that has all its key attributes, as fields or
// by [Template]. The projection defaults to all attributes, and an LSI's
// partition key to the table's.
func Index(x design.Index) TableOption {
	return func(t *tableSpec) { t.Indexes = append(t.Indexes, x) }
}

// Template pins how the entity makes a key attribute of the table or of a pinned
// index, such as "TRACK_{number:hex16}". The text may hold:
//
//	{field}           the value as it reads; alone, the value with its own type
//	{field:padded10}  a whole number in so many decimal digits
//	{field:hex16}     a whole number in so many hex digits
//	{field:text24}    a time in so many characters, which may contain the text that follows it
//	{field:ordered}   the encoding of derived keys, which ends in "#"
//	{field:lower}     the value as it reads, in lower case; upper is its opposite
//	{0..4}            a shard number
//
// A {field} with other text around it must not contain the text that follows it, and sorts by value
// only if it is a string that ends the key or a time with a fixed format. Gets and queries ignore
// the case of a lower or upper field, which keeps its own case in its attribute and so cannot be
// [KeyOnly].
//
// A backslash makes the next character plain. A field with the attribute's own
// name, as in Template("label", "L_{label}"), is [KeyOnly].
func Template(attribute, text string) EntityOption {
	return func(e *entitySpec) {
		parts, err := decl.ParseTemplate(text)
		if err != nil {
			e.Fault("template-invalid", fmt.Sprintf("has a bad template for %q: %v", attribute, err), `write it like "TRACK_{number:padded4}"`)
			return
		}
		put(&e.Templates, attribute, parts)
	}
}

// KeyOnly says that these fields have no attribute of their own, and are read
// back from the keys that hold them.
func KeyOnly(fields ...string) EntityOption {
	return func(e *entitySpec) { e.KeyOnly = append(e.KeyOnly, fields...) }
}

// Scalar is a Go value that DynamoDB stores as a string, a number or a boolean.
type Scalar interface {
	~string | ~bool | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Mark pins a constant attribute that every item of the entity has, and that tells it from other
// entities. It is not a field of the struct. Two entities' pinned keys must be provably different,
// unless a Mark or a [Has] tells them apart. The value is stored as the string, number or boolean
// that it is, whatever its MarshalText gives.
func Mark[V Scalar](attribute string, value V) EntityOption {
	return func(e *entitySpec) {
		put(&e.Marks, attribute, valueOf(&e.Site, attribute, values.Loose(reflect.TypeFor[V]()).Native(), reflect.ValueOf(value)))
	}
}

// Has names fields that every record of the entity has, and that the other entities with keys of
// the same form lack. Use it where nothing else tells them apart.
func Has(fields ...string) EntityOption {
	return func(e *entitySpec) { e.Has = append(e.Has, fields...) }
}

// Sparse says that a pinned index lists only the records that meet conditions
// made by [Where] and [Present]. One of its key attributes needs a [Template].
func Sparse(index string, conditions ...PatternOption) EntityOption {
	return func(e *entitySpec) {
		p := patternSpec{Pattern: decl.Pattern{Site: e.Site}}
		apply(&p, conditions)
		e.Site = p.Site
		put(&e.Sparse, index, e.conditions(&e.Site, p.where))
	}
}

// Copy pins a further item that each record is stored as. The [Template], [Mark] and [Sparse]
// options given here apply to that item alone. The ID "" is the primary item.
func Copy(id string, options ...EntityOption) EntityOption {
	return func(e *entitySpec) { e.Copies = append(e.Copies, decl.Copy{ID: id, Pins: e.pinsOf(options)}) }
}

// Sentinel says that each record has a record of another entity, whose key holds one of its values
// so that no other record can have that value. Each [Template] makes a field of that entity from
// the record's fields:
//
//	ap.Sentinel("unique", ap.Template("claim", "User#email#{email}"))
//
// A store creates, moves and deletes the sentinel in the record's own transaction, and refuses a
// value that is taken. Declaring one makes none for the records that exist: it is for tables whose
// other writers keep sentinels already.
func Sentinel(entity string, templates ...EntityOption) EntityOption {
	return func(e *entitySpec) {
		pins, s := e.pinsOf(templates), design.Sentinel{Entity: entity}
		for _, field := range slices.Sorted(maps.Keys(pins.Templates)) {
			s.Fields = append(s.Fields, design.Template{Attribute: field, Parts: pins.Templates[field]})
		}
		e.Sentinels = append(e.Sentinels, s)
	}
}

// pinsOf applies options to a blank entity with the same struct, and returns what they pinned.
func (e *entitySpec) pinsOf(options []EntityOption) decl.Pins {
	own := entitySpec{Entity: decl.Entity{Site: e.Site, Record: e.Record}}
	apply(&own, options)
	e.Site = own.Site
	return own.Pins
}
