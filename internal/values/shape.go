package values

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// shape is what a type is stored as.
type shape struct {
	// stored is the answer of [Field.Type].
	stored string
	// seen lists the types that a marshaler gave for some samples.
	seen []string
}

const document = "document"

func (n *node) findShape() shape {
	switch {
	case n.marshals:
		return n.probe()
	case n.class == classPointer && pointee(n.t).Kind() != reflect.Pointer:
		return nodeOf(pointee(n.t), n.options).shape()
	case n.class == classTime && !n.number && (n.format == "" || n.format == Millis):
		return shape{stored: "time"}
	}
	return shape{stored: scalar(n.written())}
}

func scalar(stored string) string {
	if slices.Contains([]string{"S", "N", "B", "BOOL"}, stored) {
		return stored
	}
	return document
}

// probe learns what a marshaler gives from many values, since the zero value is
// often refused, or stored as NULL. If it refuses them all, the tag's option
// "string" or "number" says, or else the type's own kind.
func (n *node) probe() (s shape) {
	for _, v := range n.samples() {
		attempt(func() {
			stored, err := n.encode(v, walk{})
			if name := ddb.TypeOf(stored); err == nil && !ddb.Absent(stored) && !slices.Contains(s.seen, name) {
				s.seen = append(s.seen, name)
			}
		})
	}
	switch {
	case len(s.seen) == 1:
		s.stored = scalar(s.seen[0])
	case len(s.seen) > 1:
		s.stored = document
	case n.number:
		s.stored = "N"
	case n.quoted:
		s.stored = "S"
	default:
		s.stored = scalar(n.written())
	}
	return s
}

// attempt runs a marshaler on a made-up value, which it may not expect.
func attempt(f func()) {
	defer func() { _ = recover() }()
	f()
}

// samples returns values of the type: some made from its fields, and some that its
// own unmarshaler makes.
func (n *node) samples() []reflect.Value {
	var all []reflect.Value
	for _, seed := range []int64{0, 1, 2, 3, 4, 5, 8, 10, 16, 65, 97, 100, 200, 1000, -1} {
		v := reflect.New(n.t).Elem()
		if seed != 0 {
			invent(v, seed, 0)
		}
		all = append(all, v)
	}
	for _, stored := range []types.AttributeValue{
		&types.AttributeValueMemberS{Value: "1"}, &types.AttributeValueMemberS{Value: "2001-02-03T04:05:06Z"},
		&types.AttributeValueMemberN{Value: "1"}, &types.AttributeValueMemberB{Value: make([]byte, 16)}, &types.AttributeValueMemberBOOL{Value: true},
	} {
		attempt(func() {
			if v := reflect.New(n.t).Elem(); n.unmarshals && n.decode(stored, v, walk{}) == nil {
				all = append(all, v)
			}
		})
	}
	return all
}

// invent gives v, and what can be set in it, a value that is not zero.
func invent(v reflect.Value, seed int64, depth int) {
	switch kind := v.Kind(); {
	case depth > 3:
	case kind == reflect.Struct && !isTime(v.Type()):
		for _, field := range v.Fields() {
			invent(field, seed, depth+1)
		}
	case !v.CanSet():
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.Struct:
		at, _ := Format("").Parse(&types.AttributeValueMemberN{Value: "1000000000"})
		v.Set(reflect.ValueOf(at).Convert(v.Type()))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		invent(v.Elem(), seed, depth+1)
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		invent(v.Index(0), seed, depth+1)
	case kind == reflect.Array && v.Len() > 0:
		invent(v.Index(0), seed, depth+1)
	default:
		setScalar(v, strconv.FormatInt(seed, 10))
	}
}
