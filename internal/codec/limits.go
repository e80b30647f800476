package codec

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

func keyLimit(partition bool) int {
	if partition {
		return ddb.MaxPartitionKeySize
	}
	return ddb.MaxSortKeySize
}

func tooLong(field string, size, limit int) error {
	return keyError(CodeKeyTooLong, field, fmt.Errorf("makes it %d bytes long where %d are allowed", size, limit))
}

// CheckLimits returns an [*design.ItemError] if DynamoDB would refuse to put the item in the
// table because of its size or its index keys.
func CheckLimits(t *design.Table, item design.Item) error {
	if err := checkKeys(t, item); err != nil {
		return err
	}
	size := ddb.ItemSize(item)
	for i := range t.Indexes {
		if x := &t.Indexes[i]; x.Local {
			size += t.EntrySize(x, item)
		}
	}
	if size <= ddb.MaxItemSize {
		return nil
	}
	largest := slices.MaxFunc(slices.Sorted(maps.Keys(item)), func(a, b string) int { return ddb.ValueSize(item[a]) - ddb.ValueSize(item[b]) })
	return &design.ItemError{
		Code: CodeItemTooLarge, Field: largest,
		Message: fmt.Sprintf("the item would take %d bytes in %s, with its keys and LSI entries, where %d (400 KB) are allowed", size, t.Name, ddb.MaxItemSize),
		Fix:     fmt.Sprintf("shorten %q, its largest attribute", largest),
	}
}

func checkKeys(t *design.Table, item design.Item) error {
	for i := range t.Indexes {
		if err := checkKey(item, t.Indexes[i].Partition, ddb.MaxPartitionKeySize); err != nil {
			return err
		}
		if err := checkKey(item, t.Indexes[i].Sort, ddb.MaxSortKeySize); err != nil {
			return err
		}
	}
	return nil
}

// checkKey holds the attributes of a multi-attribute key to the limit together,
// since AWS does not say whether it applies to each or to their sum.
func checkKey(item design.Item, key []design.Attribute, limit int) error {
	size := 0
	for _, a := range key {
		v := item[a.Name]
		if v == nil {
			continue
		}
		if err := checkKeyField(a.Name, a.Type, v); err != nil {
			return err
		}
		if size += keySize(v); size > limit {
			return tooLong(a.Name, size, limit)
		}
	}
	return nil
}

// sizeBound is at least ddb.ValueSize, and parses no number.
func sizeBound(v types.AttributeValue) int {
	if _, ok := v.(*types.AttributeValueMemberN); ok {
		return ddb.MaxDigits
	}
	return ddb.ValueSize(v)
}
