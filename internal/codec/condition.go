package codec

import (
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// AsRead returns the condition that an item of t still has the values that were read for
// these attributes, and still lacks those that it lacked. If read is nil, the condition is
// that there is still no item.
func AsRead(b *expr.Builder, t *design.Table, read design.Item, attributes []string) expr.Expr {
	if read == nil {
		return b.Absent(t.Partition.Name)
	}
	tests := []expr.Expr{b.Exists(t.Partition.Name)}
	for _, name := range attributes {
		if name != t.Partition.Name && (t.Sort == nil || name != t.Sort.Name) {
			tests = append(tests, b.Is(name, read[name]))
		}
	}
	return expr.And(tests...)
}

// Owned tests that an item of t exists and passes the owner's test.
func Owned(b *expr.Builder, t *design.Table, o Owner) expr.Expr {
	tests := []expr.Expr{b.Exists(t.Partition.Name)}
	for _, name := range slices.Sorted(maps.Keys(o.Equal)) {
		tests = append(tests, b.Is(name, o.Equal[name]))
	}
	for _, name := range o.Has {
		tests = append(tests, b.Exists(name))
	}
	return expr.And(tests...)
}
