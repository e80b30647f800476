package values

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// errFit replaces every error of decoding, because the original may quote the user's
// value.
var errFit = errors.New("does not fit")

// These are a strict decoding's. Each is followed by the name of a field.
var (
	errCut  = errors.New("would lose digits in")
	errCase = errors.New("is named in another letter case by")
)

func fits(ok bool) error {
	if !ok {
		return errFit
	}
	return nil
}

// decode sets v, which must be addressable, to the attribute's value.
func (n *node) decode(stored types.AttributeValue, v reflect.Value, w walk) error {
	if n.unmarshals {
		u, _ := reflect.TypeAssert[attributevalue.Unmarshaler](v.Addr())
		return fits(u.UnmarshalDynamoDBAttributeValue(stored) == nil)
	}
	if ddb.Absent(stored) {
		if v.CanSet() {
			v.SetZero()
		}
		return nil
	}
	// The SDK stored only the exported fields of such a struct. With none, the value is lost.
	if m, ok := stored.(*types.AttributeValueMemberM); ok && (n.class == classText || n.class == classBinary) && needsText(n.t) {
		plain := nodeOf(n.t, options{native: true, whole: true})
		if len(plain.fields()) == 0 && (w.strict || len(m.Value) > 0) {
			return errFit
		}
		return plain.decodeFields(m.Value, v, w.deeper())
	}
	switch n.class {
	case classPointer:
		v.Set(reflect.New(n.t.Elem()))
		return n.elem().decode(stored, v.Elem(), w)
	case classAny:
		if w.strict && !n.sets && n.set == "" && HoldsSets(stored) {
			return errFit
		}
		return decodeAny(stored, v)
	case classText:
		return n.decodeText(stored, v, w)
	default:
	}
	if w.strict && !n.marshals && ddb.TypeOf(stored) != n.written() {
		return errFit
	}
	if n.class == classTime {
		return n.decodeTime(stored, v, w)
	}
	switch stored := stored.(type) {
	case *types.AttributeValueMemberS:
		return fits((n.quoted || v.Kind() == reflect.String) && setScalar(v, stored.Value))
	case *types.AttributeValueMemberN:
		if !setScalar(v, stored.Value) {
			return errFit
		} else if w.strict && rounded(v, stored) {
			return errCut
		}
		return nil
	case *types.AttributeValueMemberBOOL:
		if n.class == classBool {
			v.SetBool(stored.Value)
		}
		return fits(n.class == classBool)
	case *types.AttributeValueMemberB:
		return n.decodeBytes(stored.Value, v)
	case *types.AttributeValueMemberM:
		if n.class == classStruct {
			return n.decodeFields(stored.Value, v, w.deeper())
		}
		return n.decodeMap(stored.Value, v, w.deeper())
	}
	return n.decodeList(Members(stored), v, w.deeper())
}

func (n *node) decodeTime(stored types.AttributeValue, v reflect.Value, w walk) error {
	at, err := n.format.Parse(stored)
	switch {
	case err != nil:
		return errFit
	case w.strict && !n.marshals && !n.format.holds(at, n.number):
		return errCut
	}
	v.Set(reflect.ValueOf(at).Convert(n.t))
	return nil
}

// rounded reports whether the float v has lost digits before the point, as happens to a
// long ID. Digits far after the point do not count, since an ADD can leave those.
func rounded(v reflect.Value, stored *types.AttributeValueMemberN) bool {
	if !v.CanFloat() {
		return false
	}
	exactBelow := float64(1 << 53)
	if v.Kind() == reflect.Float32 {
		exactBelow = 1 << 24
	}
	return math.Abs(v.Float()) >= exactBelow && !ddb.Equal(stored, &types.AttributeValueMemberN{Value: strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits())})
}

// written returns the type that the node's class is written as.
func (n *node) written() string {
	switch n.class {
	case classString:
		return "S"
	case classBool:
		return "BOOL"
	case classInt, classUint, classFloat, classDigits:
		return ddb.TypeOf(n.digits(""))
	case classTime, classText:
		if n.number {
			return "N"
		}
		return "S"
	case classBytes, classBinary:
		return "B"
	case classList:
		if n.set != "" {
			return n.set + "S"
		}
		return "L"
	default:
		return "M"
	}
}

// setScalar reports whether v is a string, or a number that holds the text's.
func setScalar(v reflect.Value, s string) bool {
	var err error
	switch {
	case v.Kind() == reflect.String:
		v.SetString(s)
		return true
	case v.CanInt():
		var n int64
		n, err = strconv.ParseInt(s, 10, v.Type().Bits())
		v.SetInt(n)
	case v.CanUint():
		var n uint64
		n, err = strconv.ParseUint(s, 10, v.Type().Bits())
		v.SetUint(n)
	case v.CanFloat():
		var n float64
		n, err = strconv.ParseFloat(s, v.Type().Bits())
		v.SetFloat(n)
	default:
		return false
	}
	if err == nil {
		return true
	}
	// A file may spell a whole number as 1.0 or 1e3.
	n, err := ddb.ParseNumber(s)
	return err == nil && n.String() != s && setScalar(v, n.String())
}

// decodeAny keeps all the digits of a number.
func decodeAny(stored types.AttributeValue, v reflect.Value) error {
	var value any
	err := attributevalue.UnmarshalWithOptions(stored, &value, func(o *attributevalue.DecoderOptions) { o.UseNumber = true })
	if err != nil || !reflect.TypeOf(value).AssignableTo(v.Type()) {
		return errFit
	}
	v.Set(reflect.ValueOf(value))
	return nil
}

// HoldsSets reports whether v is or holds a set of strings or numbers. Read into an
// any, that is a slice, which is written back as a list unless the tag has the option sets.
func HoldsSets(v types.AttributeValue) bool {
	switch v := v.(type) {
	case *types.AttributeValueMemberSS, *types.AttributeValueMemberNS:
		return true
	case *types.AttributeValueMemberL:
		return slices.ContainsFunc(v.Value, HoldsSets)
	case *types.AttributeValueMemberM:
		return slices.ContainsFunc(slices.Collect(maps.Values(v.Value)), HoldsSets)
	}
	return false
}

// decodeText also reads what the SDK stores for the type, which ignores MarshalText.
func (n *node) decodeText(stored types.AttributeValue, v reflect.Value, w walk) error {
	o := n.options
	o.native = true
	native := nodeOf(n.t, o)
	switch stored := stored.(type) {
	case *types.AttributeValueMemberS:
		if unmarshalText(stored.Value, v) == nil {
			return fits(!w.strict || !n.number)
		}
	case *types.AttributeValueMemberN:
		if n.number || native.class == classText && !w.strict {
			return unmarshalText(stored.Value, v)
		}
	}
	if native.class == classText {
		return errFit
	}
	return native.decode(stored, v, w)
}

func unmarshalText(s string, v reflect.Value) error {
	v.SetZero()
	// A struct may have its methods from a pointer that it embeds.
	if v.Kind() == reflect.Struct && v.NumField() == 1 && v.Type().Field(0).Anonymous {
		if inner := v.Field(0); inner.Kind() == reflect.Pointer && inner.CanSet() {
			inner.Set(reflect.New(inner.Type().Elem()))
		}
	}
	u, _ := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr())
	return fits(u.UnmarshalText([]byte(s)) == nil)
}

func (n *node) decodeBytes(b []byte, v reflect.Value) error {
	switch {
	case n.class == classBinary:
		u, _ := reflect.TypeAssert[encoding.BinaryUnmarshaler](v.Addr())
		return fits(u.UnmarshalBinary(slices.Clone(b)) == nil)
	case n.class != classBytes:
		return errFit
	case v.Kind() == reflect.Slice:
		v.SetBytes(append([]byte{}, b...))
		return nil
	}
	copy(v.Bytes(), b)
	return fits(len(b) == v.Len())
}

// Members returns the elements of a list or a set.
func Members(stored types.AttributeValue) []types.AttributeValue {
	if list, ok := stored.(*types.AttributeValueMemberL); ok {
		return list.Value
	}
	return ddb.Members(stored)
}

func (n *node) decodeList(list []types.AttributeValue, v reflect.Value, w walk) error {
	switch {
	case n.class != classList && n.class != classBytes, v.Kind() == reflect.Array && len(list) > v.Len():
		return errFit
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(n.t, len(list), len(list)))
	}
	for i, stored := range list {
		if err := n.elem().decode(stored, v.Index(i), w); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) decodeMap(item Item, v reflect.Value, w walk) error {
	if n.class != classMap {
		return errFit
	}
	v.Set(reflect.MakeMapWithSize(n.t, len(item)))
	key, value := reflect.New(n.t.Key()).Elem(), reflect.New(n.t.Elem()).Elem()
	for name, stored := range item {
		if value.SetZero(); !setKey(key, name) {
			return errFit
		}
		if err := n.elem().decode(stored, value, w); err != nil {
			return err
		}
		v.SetMapIndex(key, value)
	}
	return fits(v.Len() == len(item))
}

func setKey(key reflect.Value, name string) bool {
	switch t := key.Type(); {
	case t.PkgPath() != "" && has(t, textTypes[1]) && unmarshalText(name, key) == nil:
		return true
	case t.Kind() == reflect.Bool:
		key.SetBool(name == "true")
		return name == "true" || name == "false"
	}
	return setScalar(key, name)
}

func (n *node) decodeFields(item Item, v reflect.Value, w walk) error {
	fields := n.fields()
	for i := range fields {
		f := &fields[i]
		stored := item[f.Name]
		if stored == nil {
			name := n.otherName(f, item, w)
			if stored = item[name]; stored == nil {
				continue
			} else if w.strict && name != f.Former {
				return within(name, errCase)
			}
		}
		target := v
		for _, at := range f.Go.Index {
			if target.Kind() == reflect.Pointer {
				if target.IsNil() && !target.CanSet() {
					return f.misfit(n.t, errFit)
				} else if target.IsNil() {
					target.Set(reflect.New(target.Type().Elem()))
				}
				target = target.Elem()
			}
			target = target.Field(at)
		}
		if s, ok := stored.(*types.AttributeValueMemberS); ok && f.plainText && !f.node.unmarshals {
			target.SetString(s.Value)
		} else if err := f.node.decode(stored, target, w); err != nil && w.depth > 0 {
			return within(f.Name, err)
		} else if err != nil {
			return f.misfit(n.t, err)
		}
	}
	return nil
}

// otherName returns the name that an item may have a field under, if not its own:
// its Go name or, as the SDK allows in a nested map, one in another letter case.
func (n *node) otherName(f *Field, item Item, w walk) string {
	if w.depth == 0 || item[f.Former] != nil {
		return f.Former
	}
	for name := range item {
		if strings.EqualFold(name, f.Name) && !slices.ContainsFunc(n.fields(), func(o Field) bool { return o.Name == name }) {
			return name
		}
	}
	return ""
}

func (f *Field) misfit(t reflect.Type, err error) error {
	return fmt.Errorf("its %w %s.%s, which is %s: correct the item or the struct", within(f.Name, err), t, f.Go.Name, f.Go.Type)
}

// Decode returns the value of the field that an attribute holds. It is stricter
// than a read: it refuses an attribute that a write would give another type, such
// as a set in a field that is stored as a list.
func (f *Field) Decode(stored types.AttributeValue) (reflect.Value, error) {
	v := reflect.New(f.node.t).Elem()
	if err := f.node.decode(stored, v, walk{depth: 1, strict: true}); err != nil {
		return v, within(f.Name, err)
	}
	return v, nil
}

// Print returns the value of an attribute as the field's type prints it, if it has
// a String or a MarshalText method.
func (f *Field) Print(stored types.AttributeValue) (string, bool) {
	n := f.value()
	v := reflect.New(n.t)
	if stored == nil || n.decode(stored, v.Elem(), walk{}) != nil {
		return "", false
	}
	if s, ok := reflect.TypeAssert[fmt.Stringer](v); ok {
		return s.String(), true
	}
	if !has(n.t, textTypes[0]) {
		return "", false
	}
	text, err := marshalText(v.Elem())
	return text, err == nil
}
