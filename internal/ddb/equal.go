package ddb

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/zeebo/xxh3"
)

// Equal reports whether DynamoDB takes two values to be equal: numbers by
// value, and sets in any order. Two nils are equal.
func Equal(a, b types.AttributeValue) bool {
	if order, ordered := Compare(a, b); ordered {
		return order == 0
	}
	return a == b || TypeOf(a) == TypeOf(b) && bytes.Equal(AppendValue(nil, a), AppendValue(nil, b))
}

// EqualItems reports whether two items have the same attributes, by [Equal].
func EqualItems(a, b Item) bool {
	for name, v := range a {
		if !Equal(v, b[name]) {
			return false
		}
	}
	return len(a) == len(b)
}

// AppendItem appends bytes that are equal for two items exactly when
// [EqualItems] holds. Stored digests hash them, so they must never change.
func AppendItem(dst []byte, item Item) []byte {
	names := make([]string, 0, 32)
	for name := range item {
		names = append(names, name)
	}
	slices.Sort(names)
	dst = binary.AppendUvarint(dst, uint64(len(names)))
	for _, name := range names {
		dst = AppendValue(appendSized(dst, name), item[name])
	}
	return dst
}

// Checksum returns a hash that is the same for items that [EqualItems] calls equal, and scratch for
// the next call. It adds up a hash of each attribute, so that it need not sort them. Working files
// hold these hashes, so they must never change.
func Checksum(item Item, scratch []byte) (sum xxh3.Uint128, _ []byte) {
	for name, v := range item {
		scratch = AppendValue(appendSized(scratch[:0], name), v)
		h := xxh3.Hash128(scratch)
		sum.Hi, sum.Lo = sum.Hi+h.Hi, sum.Lo+h.Lo
	}
	return sum, scratch
}

// AppendValue is [AppendItem] for one value.
func AppendValue(dst []byte, v types.AttributeValue) []byte {
	switch v := v.(type) {
	case *types.AttributeValueMemberS:
		return appendSized(append(dst, 'S'), v.Value)
	case *types.AttributeValueMemberN:
		return appendNumber(append(dst, 'N'), v.Value)
	case *types.AttributeValueMemberB:
		return appendSized(append(dst, 'B'), v.Value)
	case *types.AttributeValueMemberBOOL:
		return strconv.AppendBool(dst, v.Value)
	case *types.AttributeValueMemberNULL:
		return append(dst, '0')
	case *types.AttributeValueMemberM:
		return AppendItem(append(dst, 'M'), v.Value)
	case *types.AttributeValueMemberL:
		dst = append(dst, 'L')
		for _, element := range v.Value {
			dst = AppendValue(dst, element)
		}
		return append(dst, ']')
	case *types.AttributeValueMemberSS:
		return appendSet(append(dst, 's'), v.Value, appendSized)
	case *types.AttributeValueMemberNS:
		return appendSet(append(dst, 'n'), v.Value, appendNumber)
	case *types.AttributeValueMemberBS:
		return appendSet(append(dst, 'b'), v.Value, appendSized)
	}
	return append(dst, '-')
}

func appendSized[T string | []byte](dst []byte, v T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(v))), v...)
}

func appendNumber(dst []byte, text string) []byte {
	if n, err := ParseNumber(text); err == nil {
		return append(n.AppendOrdered(dst), '#')
	}
	return appendSized(append(dst, '?'), text)
}

func appendSet[T string | []byte](dst []byte, set []T, element func([]byte, T) []byte) []byte {
	encoded := make([][]byte, len(set))
	for i, v := range set {
		encoded[i] = element(nil, v)
	}
	slices.SortFunc(encoded, bytes.Compare)
	return append(binary.AppendUvarint(dst, uint64(len(set))), bytes.Join(encoded, nil)...)
}
