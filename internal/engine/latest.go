package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Above reports whether, in the stage's design, each of some searches reads the partition that
// another does, and only keys above all of that one's. One descending query then finds them first.
// Where a pinned key begins with a field, the answer depends on the parameters.
func (e *Engine) Above(ctx context.Context, below Search, searches ...Search) (above bool, err error) {
	err = e.run(ctx, func(a *attempt) error {
		low, lowStart, err := a.onlyPartition(below)
		above = low != nil
		for i := 0; err == nil && above && i < len(searches); i++ {
			var p *partition
			var start string
			p, start, err = a.onlyPartition(searches[i])
			above = p != nil && p.Table == low.Table && p.Index.Name == low.Index.Name && start > lowStart && !strings.HasPrefix(start, lowStart) &&
				!slices.ContainsFunc(p.Index.Partition, func(key design.Attribute) bool {
					return !ddb.Equal(p.condition.Equal[key.Name], low.condition.Equal[key.Name])
				})
		}
		return err
	})
	return above, err
}

// onlyPartition returns the one partition that a search reads, or nil, and the text that its sort keys begin with.
func (a *attempt) onlyPartition(s Search) (*partition, string, error) {
	r := a.Read(s, "")
	plan, err := r.plan(a.view)
	if err == nil {
		err = r.open(plan, r.start())
	}
	if err != nil || len(r.partitions) != 1 || len(r.partitions[0].Index.Sort) == 0 {
		return nil, "", err
	}
	p := r.partitions[0]
	if whole, ok := p.condition.Equal[p.Index.Sort[0].Name].(*types.AttributeValueMemberS); ok {
		return p, whole.Value, nil
	}
	return p, p.condition.Prefix, nil
}
