// Package ddb holds what DynamoDB itself defines: values, numbers, their order and sizes,
// and errors. Start with value.go. failure.go decides, for every caller, which errors are
// worth a retry.
package ddb

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// Item is a set of attributes: a whole item, or a key.
type Item = map[string]types.AttributeValue

// TypeOf returns DynamoDB's name for the type of v, such as "S" or "BOOL", and "absent" for nil.
func TypeOf(v types.AttributeValue) string {
	switch v.(type) {
	case *types.AttributeValueMemberS:
		return "S"
	case *types.AttributeValueMemberN:
		return "N"
	case *types.AttributeValueMemberB:
		return "B"
	case *types.AttributeValueMemberBOOL:
		return "BOOL"
	case *types.AttributeValueMemberNULL:
		return "NULL"
	case *types.AttributeValueMemberSS:
		return "SS"
	case *types.AttributeValueMemberNS:
		return "NS"
	case *types.AttributeValueMemberBS:
		return "BS"
	case *types.AttributeValueMemberL:
		return "L"
	case *types.AttributeValueMemberM:
		return "M"
	}
	return "absent"
}

// Compare orders two strings, two numbers or two binary values as DynamoDB does. It reports false for any other pair.
func Compare(a, b types.AttributeValue) (order int, ok bool) {
	switch a := a.(type) {
	case *types.AttributeValueMemberS:
		if b, ok := b.(*types.AttributeValueMemberS); ok {
			return strings.Compare(a.Value, b.Value), true
		}
	case *types.AttributeValueMemberB:
		if b, ok := b.(*types.AttributeValueMemberB); ok {
			return bytes.Compare(a.Value, b.Value), true
		}
	case *types.AttributeValueMemberN:
		if b, ok := b.(*types.AttributeValueMemberN); ok {
			x, errA := ParseNumber(a.Value)
			y, errB := ParseNumber(b.Value)
			return x.Compare(y), errA == nil && errB == nil
		}
	}
	return 0, false
}

// Absent reports whether v is missing or NULL.
func Absent(v types.AttributeValue) bool {
	_, null := v.(*types.AttributeValueMemberNULL)
	return v == nil || null
}

// Assign gives the item's attribute the value v, or removes the attribute if v is nil.
func Assign(item Item, name string, v types.AttributeValue) {
	if v == nil {
		delete(item, name)
	} else {
		item[name] = v
	}
}

// Float returns the float nearest to a number, or 0 if v is not a number.
func Float(v types.AttributeValue) (f float64) {
	if n, ok := v.(*types.AttributeValueMemberN); ok {
		f, _ = strconv.ParseFloat(n.Value, 64)
	}
	return f
}
