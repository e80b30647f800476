// Package wire reads and writes what DynamoDB sends and takes: items as DynamoDB JSON, such as {"id":{"N":"1"}}, requests and errors.
package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/go-json-experiment/json/jsontext"
)

// Item is an item or a key that encoding/json writes and reads as DynamoDB JSON. A nil Item is JSON's null.
type Item map[string]types.AttributeValue

// MarshalJSON implements json.Marshaler.
func (it Item) MarshalJSON() ([]byte, error) {
	if it == nil {
		return []byte("null"), nil
	}
	return Marshal(it)
}

// UnmarshalJSON implements json.Unmarshaler.
func (it *Item) UnmarshalJSON(data []byte) (err error) {
	if string(data) != "null" {
		*it, err = Unmarshal(data)
	}
	return err
}

// Marshal returns an item as compact DynamoDB JSON, with attribute names sorted and numbers and sets as they are given.
// It fails on a nil value and on text that is not UTF-8.
func Marshal(item map[string]types.AttributeValue) ([]byte, error) {
	scratch := scratches.Get().(*[]byte)
	defer scratches.Put(scratch)
	text, err := appendMap((*scratch)[:0], item)
	*scratch = text
	return bytes.Clone(text), err
}

// scratches lets Marshal allocate once, and no more than it needs.
var scratches = sync.Pool{New: func() any { return new([]byte) }}

// Append is [Marshal] into b, without the cost of sorting the item's own attributes.
func Append(b []byte, item map[string]types.AttributeValue) (_ []byte, err error) {
	b = append(b, '{')
	for name, value := range item {
		if b, err = appendAttribute(b, name, value); err != nil {
			return nil, err
		}
	}
	return append(bytes.TrimSuffix(b, []byte(",")), '}'), nil
}

type attribute struct {
	name  string
	value types.AttributeValue
}

func appendMap(b []byte, item map[string]types.AttributeValue) (_ []byte, err error) {
	sorted := make([]attribute, 0, 32) // On the stack, for most items.
	for name, value := range item {
		sorted = append(sorted, attribute{name, value})
	}
	slices.SortFunc(sorted, func(a, b attribute) int { return strings.Compare(a.name, b.name) })
	b = append(b, '{')
	for _, a := range sorted {
		if b, err = appendAttribute(b, a.name, a.value); err != nil {
			return nil, err
		}
	}
	return append(bytes.TrimSuffix(b, []byte(",")), '}'), nil
}

func appendAttribute(b []byte, name string, value types.AttributeValue) (_ []byte, err error) {
	if b, err = appendString(b, name); err == nil {
		b, err = appendValue(append(b, ':'), value)
	}
	if err != nil {
		return nil, fmt.Errorf("attribute %q: %w", name, err)
	}
	return append(b, ','), nil
}

func appendValue(b []byte, value types.AttributeValue) (_ []byte, err error) {
	switch v := value.(type) {
	case *types.AttributeValueMemberS:
		b, err = appendString(append(b, `{"S":`...), v.Value)
	case *types.AttributeValueMemberN:
		b, err = appendString(append(b, `{"N":`...), v.Value)
	case *types.AttributeValueMemberB:
		b, err = appendBinary(append(b, `{"B":`...), v.Value)
	case *types.AttributeValueMemberBOOL:
		b = strconv.AppendBool(append(b, `{"BOOL":`...), v.Value)
	case *types.AttributeValueMemberNULL:
		b = append(b, `{"NULL":true`...)
	case *types.AttributeValueMemberSS:
		b, err = appendList(append(b, `{"SS":`...), v.Value, appendString)
	case *types.AttributeValueMemberNS:
		b, err = appendList(append(b, `{"NS":`...), v.Value, appendString)
	case *types.AttributeValueMemberBS:
		b, err = appendList(append(b, `{"BS":`...), v.Value, appendBinary)
	case *types.AttributeValueMemberL:
		b, err = appendList(append(b, `{"L":`...), v.Value, appendValue)
	case *types.AttributeValueMemberM:
		b, err = appendMap(append(b, `{"M":`...), v.Value)
	default:
		err = fmt.Errorf("%T is not a DynamoDB value", value)
	}
	return append(b, '}'), err
}

func appendList[T any](b []byte, list []T, appendOne func([]byte, T) ([]byte, error)) (_ []byte, err error) {
	b = append(b, '[')
	for _, v := range list {
		if b, err = appendOne(b, v); err != nil {
			return nil, err
		}
		b = append(b, ',')
	}
	return append(bytes.TrimSuffix(b, []byte(",")), ']'), nil
}

// appendString copies plain text itself, which is many times faster than the library's call.
func appendString(b []byte, s string) ([]byte, error) {
	quoted := append(append(b, '"'), s...)
	if !isPlain(quoted[len(b)+1:]) {
		return jsontext.AppendQuote(b, s)
	}
	return append(quoted, '"'), nil
}

// isPlain reports whether text is ASCII that needs no escape in JSON.
func isPlain(text []byte) bool {
	if len(text) < 32 {
		return !slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' })
	}
	// Eight bytes at a time: a control character borrows its top bit when a space is subtracted,
	// and a byte that is not ASCII has that bit already.
	const spaces, topBits = 0x2020202020202020, 0x8080808080808080
	marks := func(eight []byte) uint64 {
		word := binary.LittleEndian.Uint64(eight)
		return word | (word - spaces)
	}
	four := func(b []byte) uint64 { return marks(b) | marks(b[8:]) | marks(b[16:]) | marks(b[24:32]) }
	found := four(text[len(text)-32:])
	for rest := text; len(rest) > 32 && found&topBits == 0; rest = rest[32:] {
		found |= four(rest)
	}
	return found&topBits == 0 && bytes.IndexByte(text, '"') < 0 && bytes.IndexByte(text, '\\') < 0
}

func appendBinary(b, v []byte) ([]byte, error) {
	return append(base64.StdEncoding.AppendEncode(append(b, '"'), v), '"'), nil
}
