package pace

import (
	"cmp"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// request is what the pacer needs to know of a call.
type request struct {
	operation string
	access    access
	parts     []part

	// These say which partitions it uses.
	writes  []itemWrite
	charges []Charge
	segment segment
}

// itemWrite is the write of one item. For an update or a delete, only its key is known.
type itemWrite struct {
	table string
	item  design.Item
	units int
}

// part is a request's share of one table.
type part struct {
	table string
	size  float64 // a first guess at its units
}

func (r *request) add(table *string, size float64) {
	name := aws.ToString(table)
	if i := slices.IndexFunc(r.parts, func(p part) bool { return p.table == name }); i >= 0 {
		r.parts[i].size += size
	} else {
		r.parts = append(r.parts, part{name, size})
	}
}

func (r *request) size(table string) float64 {
	for _, p := range r.parts {
		if p.table == table {
			return p.size
		}
	}
	return 0
}

func (r *request) write(table *string, item design.Item, units int) {
	r.add(table, float64(units))
	r.writes = append(r.writes, itemWrite{aws.ToString(table), item, units})
}

func putUnits(item design.Item) int { return ddb.WriteUnits(ddb.ItemSize(item)) }

// pageUnits guesses the read units of a page, as if each item had 1 KB.
func pageUnits(limit *int32) float64 { return float64(min(1024, cmp.Or(aws.ToInt32(limit), 1024))) / 4 }

// edited returns a changed copy of an input, which belongs to the caller.
func edited[T any](in *T, edit func(*T)) *T {
	clone := *in
	edit(&clone)
	return &clone
}

const byIndex = types.ReturnConsumedCapacityIndexes

// inspect describes a call, and returns a copy of its input that asks DynamoDB for the consumed
// capacity. A call that consumes none, such as DescribeTable, has no parts.
func inspect(input any) (request, any) {
	var r request
	switch in := input.(type) {
	case *dynamodb.GetItemInput:
		r.add(in.TableName, 1)
		return r, edited(in, func(in *dynamodb.GetItemInput) { in.ReturnConsumedCapacity = byIndex })
	case *dynamodb.ScanInput:
		r.add(in.TableName, pageUnits(in.Limit))
		return r, edited(in, func(in *dynamodb.ScanInput) { in.ReturnConsumedCapacity = byIndex })
	case *dynamodb.QueryInput:
		r.add(in.TableName, pageUnits(in.Limit))
		return r, edited(in, func(in *dynamodb.QueryInput) { in.ReturnConsumedCapacity = byIndex })
	case *dynamodb.BatchGetItemInput:
		for table, keys := range in.RequestItems {
			r.add(&table, float64(len(keys.Keys)))
		}
		return r, edited(in, func(in *dynamodb.BatchGetItemInput) { in.ReturnConsumedCapacity = byIndex })
	case *dynamodb.TransactGetItemsInput:
		for _, item := range in.TransactItems {
			r.add(item.Get.TableName, 2)
		}
		return r, edited(in, func(in *dynamodb.TransactGetItemsInput) { in.ReturnConsumedCapacity = byIndex })
	}
	r.access = write
	switch in := input.(type) {
	case *dynamodb.PutItemInput:
		r.write(in.TableName, in.Item, putUnits(in.Item))
		return r, edited(in, func(in *dynamodb.PutItemInput) { in.ReturnConsumedCapacity = byIndex })
	case *dynamodb.UpdateItemInput:
		r.write(in.TableName, in.Key, 1)
		return r, edited(in, func(in *dynamodb.UpdateItemInput) { in.ReturnConsumedCapacity = byIndex })
	case *dynamodb.DeleteItemInput:
		r.write(in.TableName, in.Key, 1)
		return r, edited(in, func(in *dynamodb.DeleteItemInput) { in.ReturnConsumedCapacity = byIndex })
	case *dynamodb.BatchWriteItemInput:
		for table, writes := range in.RequestItems {
			r.addBatch(&table, writes)
		}
		return r, edited(in, func(in *dynamodb.BatchWriteItemInput) { in.ReturnConsumedCapacity = byIndex })
	case *dynamodb.TransactWriteItemsInput:
		for _, item := range in.TransactItems {
			r.addAction(item)
		}
		return r, edited(in, func(in *dynamodb.TransactWriteItemsInput) { in.ReturnConsumedCapacity = byIndex })
	}
	return request{}, input
}

func (r *request) addBatch(table *string, writes []types.WriteRequest) {
	r.add(table, 0) // The caller may add the items to the body itself.
	for _, w := range writes {
		if w.PutRequest != nil {
			r.write(table, w.PutRequest.Item, putUnits(w.PutRequest.Item))
		} else if w.DeleteRequest != nil {
			r.write(table, w.DeleteRequest.Key, 1)
		}
	}
}

// addAction adds an action of a transaction, which costs twice what the plain write would.
func (r *request) addAction(a types.TransactWriteItem) {
	switch {
	case a.Put != nil:
		r.write(a.Put.TableName, a.Put.Item, 2*putUnits(a.Put.Item))
	case a.Update != nil:
		r.write(a.Update.TableName, a.Update.Key, 2)
	case a.Delete != nil:
		r.write(a.Delete.TableName, a.Delete.Key, 2)
	case a.ConditionCheck != nil:
		r.write(a.ConditionCheck.TableName, a.ConditionCheck.Key, 2)
	}
}

// reply is what the pacer needs to know of an answer.
type reply struct {
	consumed    []types.ConsumedCapacity
	unprocessed []string // tables
}

func replyOf(output any) reply {
	var one *types.ConsumedCapacity
	switch out := output.(type) {
	case *dynamodb.BatchWriteItemOutput:
		return reply{out.ConsumedCapacity, slices.Collect(maps.Keys(out.UnprocessedItems))}
	case *dynamodb.BatchGetItemOutput:
		return reply{out.ConsumedCapacity, slices.Collect(maps.Keys(out.UnprocessedKeys))}
	case *dynamodb.TransactWriteItemsOutput:
		return reply{consumed: out.ConsumedCapacity}
	case *dynamodb.TransactGetItemsOutput:
		return reply{consumed: out.ConsumedCapacity}
	case *dynamodb.GetItemOutput:
		one = out.ConsumedCapacity
	case *dynamodb.ScanOutput:
		one = out.ConsumedCapacity
	case *dynamodb.QueryOutput:
		one = out.ConsumedCapacity
	case *dynamodb.PutItemOutput:
		one = out.ConsumedCapacity
	case *dynamodb.UpdateItemOutput:
		one = out.ConsumedCapacity
	case *dynamodb.DeleteItemOutput:
		one = out.ConsumedCapacity
	}
	if one == nil {
		return reply{}
	}
	return reply{consumed: []types.ConsumedCapacity{*one}}
}
