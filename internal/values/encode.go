package values

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// The wire format would replace such bytes.
var errUTF8 = errors.New("is not UTF-8 text: keep such bytes in a []byte")

// encode returns the attribute for v, or nil for a nil or an empty set.
func (n *node) encode(v reflect.Value, w walk) (types.AttributeValue, error) {
	switch kind := v.Kind(); {
	case w.depth > ddb.MaxDepth:
		return nil, errDeep
	case (kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Map || kind == reflect.Slice) && v.IsNil():
		return nil, nil
	case n.marshals:
		m, _ := reflect.TypeAssert[attributevalue.Marshaler](addressed(v))
		// As in the SDK, a marshaler that gives nothing leaves it to the type.
		if stored, err := m.MarshalDynamoDBAttributeValue(); err != nil {
			return nil, fmt.Errorf("is refused by its marshaler: %w", err)
		} else if stored != nil || opaque(n.t) {
			return stored, nil
		}
	}
	switch n.class {
	case classString:
		return text(v.String())
	case classBool:
		return &types.AttributeValueMemberBOOL{Value: v.Bool()}, nil
	case classInt:
		return n.digits(strconv.FormatInt(v.Int(), 10)), nil
	case classUint:
		return n.digits(strconv.FormatUint(v.Uint(), 10)), nil
	case classFloat:
		return n.checkedDigits(strconv.FormatFloat(v.Float(), 'f', -1, n.t.Bits()))
	case classDigits:
		if v.Len() == 0 && !n.quoted {
			return nil, nil
		}
		return n.checkedDigits(v.String())
	case classBytes:
		return &types.AttributeValueMemberB{Value: append([]byte{}, addressed(v).Elem().Bytes()...)}, nil
	case classTime:
		return n.format.Spell(timeOf(v), n.number)
	case classText:
		return n.encodeText(v)
	case classBinary:
		m, _ := reflect.TypeAssert[encoding.BinaryMarshaler](addressed(v))
		b, err := m.MarshalBinary()
		return &types.AttributeValueMemberB{Value: append([]byte{}, b...)}, err
	case classPointer:
		if kind := n.t.Elem().Kind(); kind == reflect.Pointer || kind == reflect.Interface {
			w = w.deeper()
		}
		return n.elem().encode(v.Elem(), w)
	case classAny:
		return n.encodeAny(v.Elem(), w)
	case classList:
		return n.encodeList(v, w.deeper())
	case classMap:
		return n.encodeMap(v, w.deeper())
	case classStruct:
		item, err := n.encodeFields(v, w.deeper())
		return &types.AttributeValueMemberM{Value: item}, err
	default:
		return nil, fmt.Errorf("is a %s, which cannot be stored", n.t)
	}
}

func text(s string) (types.AttributeValue, error) {
	if !utf8.ValidString(s) {
		return nil, errUTF8
	}
	return &types.AttributeValueMemberS{Value: s}, nil
}

func (n *node) digits(s string) types.AttributeValue {
	if n.quoted {
		return &types.AttributeValueMemberS{Value: s}
	}
	return &types.AttributeValueMemberN{Value: s}
}

func (n *node) checkedDigits(s string) (types.AttributeValue, error) {
	if _, err := ddb.ParseNumber(s); err != nil && !n.quoted {
		return nil, fmt.Errorf("is no number that DynamoDB can store: %w", err)
	}
	return n.digits(s), nil
}

func (n *node) encodeText(v reflect.Value) (types.AttributeValue, error) {
	s, err := marshalText(v)
	if err != nil {
		return nil, err
	}
	if err := checkText(s, v); err != nil {
		if v.IsZero() {
			return nil, nil // An absent field reads as zero.
		}
		return nil, err
	}
	if n.number {
		return n.checkedDigits(s)
	}
	return text(s)
}

// checkText reads the text of v back. An enum often prints a value that it does not
// know as "unknown", and a secret prints stars.
func checkText(s string, v reflect.Value) error {
	back := reflect.New(v.Type()).Elem()
	if unmarshalText(s, back) != nil {
		return errors.New("would not read back: its UnmarshalText refuses what its MarshalText gives")
	}
	if again, err := marshalText(back); err != nil || again != s || !alike(v, back) {
		return errors.New("would not read back: its UnmarshalText makes another value of what its MarshalText gives. Correct the value, or tag a string or a number native to store it as it is")
	}
	return nil
}

// alike reports whether two values of a type may be the same value. It compares only
// plain strings and numbers, alone or wrapped in a struct, since other types can hold
// one value in several ways, as a decimal does.
func alike(a, b reflect.Value) bool {
	switch kind := a.Kind(); {
	case kind == reflect.Struct && a.NumField() == 1:
		return alike(a.Field(0), b.Field(0))
	case kind <= reflect.Float64, kind == reflect.String:
		return a.Equal(b)
	}
	return true
}

func marshalText(v reflect.Value) (string, error) {
	m, _ := reflect.TypeAssert[encoding.TextMarshaler](addressed(v))
	b, err := m.MarshalText()
	if err != nil {
		return "", fmt.Errorf("is refused by its MarshalText: %w", err)
	}
	return string(b), nil
}

// encodeAny checks the type of the value, which no declaration showed.
func (n *node) encodeAny(v reflect.Value, w walk) (types.AttributeValue, error) {
	o := n.options
	switch t := v.Type(); {
	case n.sets && t == reflect.TypeFor[[]string]():
		o.set = "S"
	case n.sets && t == reflect.TypeFor[[]attributevalue.Number]():
		o.set = "N"
	case t == blobsType: // Only a set is read into an any as this type.
		o.set = "B"
	}
	inner := nodeOf(v.Type(), o)
	if kind := v.Kind(); kind > reflect.Float64 && kind != reflect.String {
		if faults := inner.faults(); len(faults) > 0 {
			return nil, fmt.Errorf("holds a %s, and %s", v.Type(), faults[0])
		}
	}
	return inner.encode(v, w)
}

// element returns the attribute for an element of a list or a map, or nil to leave it out.
func (n *node) element(v reflect.Value, w walk) (types.AttributeValue, error) {
	if (n.omitElem || n.nullElem) && empty(v) {
		if n.omitElem {
			return nil, nil
		}
		return null, nil
	}
	stored, err := n.elem().encode(v, w)
	if stored == nil {
		stored = null
	}
	return stored, err
}

func (n *node) encodeList(v reflect.Value, w walk) (types.AttributeValue, error) {
	list := make([]types.AttributeValue, 0, v.Len())
	for i := range v.Len() {
		stored, err := n.element(v.Index(i), w)
		if err != nil {
			return nil, err
		} else if stored != nil {
			list = append(list, stored)
		}
	}
	if n.set == "" {
		return &types.AttributeValueMemberL{Value: list}, nil
	}
	return setOf(n.set, list)
}

func setOf(kind string, members []types.AttributeValue) (types.AttributeValue, error) {
	seen := make(map[string]bool, len(members))
	for _, member := range members {
		key := string(ddb.AppendValue(nil, member))
		if ddb.TypeOf(member) != kind || seen[key] {
			return nil, fmt.Errorf("is a set, whose members must be of type %s and all different", kind)
		}
		seen[key] = true
	}
	return ddb.SetAsGiven(members), nil
}

func (n *node) encodeMap(v reflect.Value, w walk) (types.AttributeValue, error) {
	item := make(Item, v.Len())
	for key, value := range v.Seq2() {
		name, err := keyName(key)
		if err != nil {
			return nil, err
		}
		if name == "" || !utf8.ValidString(name) || item[name] != nil {
			return nil, errors.New("has a map key that is empty, is not UTF-8, or is spelled as another is")
		}
		stored, err := n.element(value, w)
		if err != nil {
			return nil, err
		} else if stored != nil {
			item[name] = stored
		}
	}
	return &types.AttributeValueMemberM{Value: item}, nil
}

func keyName(key reflect.Value) (string, error) {
	switch t := key.Type(); {
	case t.PkgPath() != "" && hasBoth(t, textTypes):
		s, err := marshalText(key)
		if err == nil {
			err = checkText(s, key)
		}
		return s, err
	case t.Kind() == reflect.String:
		return key.String(), nil
	case t.Kind() == reflect.Bool:
		return strconv.FormatBool(key.Bool()), nil
	case key.CanInt():
		return strconv.FormatInt(key.Int(), 10), nil
	case key.CanUint():
		return strconv.FormatUint(key.Uint(), 10), nil
	case key.CanFloat():
		return strconv.FormatFloat(key.Float(), 'g', -1, t.Bits()), nil
	}
	return "", fmt.Errorf("has map keys of type %s, which cannot be stored", key.Type())
}

func (n *node) encodeFields(v reflect.Value, w walk) (Item, error) {
	fields := n.fields()
	// One allocation serves all the strings, which are most fields.
	item, texts := make(Item, len(fields)), make([]types.AttributeValueMemberS, 0, n.texts())
	for i := range fields {
		f := &fields[i]
		value, err := v.FieldByIndexErr(f.Go.Index)
		if err != nil {
			continue // Its embedded struct is nil.
		}
		if f.plainText && value.Len() > 0 && utf8.ValidString(value.String()) {
			texts = append(texts, types.AttributeValueMemberS{Value: value.String()})
			item[f.Name] = &texts[len(texts)-1]
			continue
		}
		if stored, err := f.encode(value, w); err != nil && !w.partial {
			return nil, within(f.Name, err)
		} else if stored != nil && err == nil {
			item[f.Name] = stored
		}
	}
	return item, nil
}

// Encode returns the attribute for a value of the field, or nil if it is left out.
func (f *Field) Encode(v reflect.Value) (types.AttributeValue, error) {
	stored, err := f.encode(v, walk{})
	if err != nil {
		return nil, within(f.Name, err)
	}
	return stored, nil
}

func (f *Field) encode(v reflect.Value, w walk) (types.AttributeValue, error) {
	switch {
	case f.omitEmpty && empty(v), f.omitZero && v.IsZero():
		return nil, nil
	case f.nullEmpty && empty(v):
		return null, nil
	}
	stored, err := f.node.encode(v, w)
	if stored == nil && f.nullEmpty {
		stored = null
	}
	return stored, err
}

// empty reports what omitempty leaves out. As in the SDK, that is no struct, and no
// list or map unless it is nil.
func empty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Struct:
		return false
	case reflect.Array:
		return v.Len() == 0
	default:
		return v.IsZero()
	}
}

// Operand returns the attribute to compare the field with, for a value of the type
// that it is [Field.Holding]. Nothing is left out for being zero. exact is false if
// the value is a time that lies after the attribute, and before the next that the
// field can hold.
func (f *Field) Operand(v reflect.Value) (stored types.AttributeValue, exact bool, err error) {
	if stored, err = f.node.encode(v, walk{}); err != nil {
		return nil, false, within(f.Name, err)
	}
	for (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && !v.IsNil() {
		v = v.Elem()
	}
	if !isTime(v.Type()) {
		return stored, true, nil
	}
	back := reflect.New(v.Type()).Elem()
	rounded := nodeOf(v.Type(), f.options).decode(stored, back, walk{}) == nil && timeOf(back).Before(timeOf(v))
	return stored, !rounded, nil
}
