package ddb

import (
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// DynamoDB's limits on one item, in bytes.
const (
	MaxItemSize         = 400 * 1024
	MaxPartitionKeySize = 2048
	MaxSortKeySize      = 1024
)

// MaxDepth is DynamoDB's limit on the [Depth] of a value.
const MaxDepth = 32

// MaxNameSize is the most bytes in the name of an attribute.
const MaxNameSize = 1<<16 - 1

// Depth returns the levels of a value. A scalar has one, and so a scalar within 31 lists or maps is as deep as one can be.
func Depth(v types.AttributeValue) (deepest int) {
	switch v := v.(type) {
	case *types.AttributeValueMemberM:
		for _, member := range v.Value {
			deepest = max(deepest, Depth(member))
		}
	case *types.AttributeValueMemberL:
		for _, element := range v.Value {
			deepest = max(deepest, Depth(element))
		}
	}
	return 1 + deepest
}

// ItemSize returns the bytes that DynamoDB counts for an item.
func ItemSize(item Item) int {
	size := 0
	for name, v := range item {
		size += len(name) + ValueSize(v)
	}
	return size
}

// WriteUnits returns the capacity units of a plain write of so many bytes.
func WriteUnits(size int) int { return max(1, (size+1023)/1024) }

// ReadUnits returns the capacity units of a consistent read of so many bytes.
func ReadUnits(size int) int { return max(1, (size+4095)/4096) }

// ValueSize returns the bytes that DynamoDB counts for a value, without its name.
func ValueSize(v types.AttributeValue) int {
	const container = 3 // and one byte for each element
	switch v := v.(type) {
	case *types.AttributeValueMemberS:
		return len(v.Value)
	case *types.AttributeValueMemberN:
		return numberSize(v.Value)
	case *types.AttributeValueMemberB:
		return len(v.Value)
	case *types.AttributeValueMemberM:
		return container + len(v.Value) + ItemSize(v.Value)
	case *types.AttributeValueMemberL:
		return container + len(v.Value) + sum(v.Value, ValueSize)
	case *types.AttributeValueMemberSS:
		return sum(v.Value, func(s string) int { return len(s) })
	case *types.AttributeValueMemberNS:
		return sum(v.Value, numberSize)
	case *types.AttributeValueMemberBS:
		return sum(v.Value, func(b []byte) int { return len(b) })
	}
	return 1
}

func numberSize(text string) int {
	n, _ := ParseNumber(text) // What is no number counts as zero does.
	return n.size()
}

func sum[T any](list []T, size func(T) int) int {
	total := 0
	for _, v := range list {
		total += size(v)
	}
	return total
}
