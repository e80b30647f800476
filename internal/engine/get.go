package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Isolation says how fresh a read is.
type Isolation int

// The isolations, which cost a half, one and two read units for 4 KB.
const (
	Eventual Isolation = iota
	Consistent
	// Snapshot reads up to [MaxTransactionItems] records at one instant.
	Snapshot
)

const maxBatchKeys = 100

// Ref names one record.
type Ref struct {
	Entity *Entity
	Key    design.Item
}

// Get returns any number of records, in the order asked, with nil for one that is
// absent or has expired. [Blamed] says which record an error is about.
func (e *Engine) Get(ctx context.Context, isolation Isolation, refs ...Ref) ([]design.Item, error) {
	records := make([]design.Item, len(refs))
	err := e.run(ctx, func(a *attempt) (err error) {
		if err := a.confirmFrozen(ctx, isolation != Eventual); err != nil {
			return err
		}
		lookups := make([]*lookup, len(refs))
		for i, ref := range refs {
			b, err := ref.Entity.bind(a.view.Codec)
			if err == nil {
				lookups[i] = &lookup{binding: b, want: b.routed(ref.Key), decodeInPlace: len(refs) == 1 && b.fixed}
				err = lookups[i].locate()
			}
			if err != nil {
				return blame(i, err)
			}
		}
		if isolation == Snapshot {
			err = a.fetchTogether(ctx, lookups)
		} else {
			err = a.fetch(ctx, lookups, isolation == Consistent)
		}
		for i := 0; err == nil && i < len(lookups); i++ {
			records[i], err = a.answer(lookups[i])
			err = blame(i, err)
		}
		return err
	})
	return records, err
}

func (a *attempt) getItem(ctx context.Context, at codec.Placed, consistent bool) (design.Item, error) {
	in := &dynamodb.GetItemInput{TableName: a.tableName(at.Form.Table), Key: at.Item, ReturnConsumedCapacity: a.meter.ask()}
	if consistent {
		in.ConsistentRead = new(true)
	}
	out, err := a.client.GetItem(ctx, in, a.fenced)
	if err != nil {
		return nil, err
	}
	a.meter.read(out.ConsumedCapacity)
	return out.Item, nil
}

// distinct drops repeated keys, which DynamoDB refuses in one request.
func distinct(keys []codec.Placed) []codec.Placed {
	seen := make(map[address]bool, len(keys))
	return slices.DeleteFunc(slices.Clone(keys), func(k codec.Placed) bool {
		id := addressOf(k)
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
}

// batchGet reads any number of keys, each at its own instant.
func (a *attempt) batchGet(ctx context.Context, keys []codec.Placed, consistent bool) (map[address]design.Item, error) {
	var mu sync.Mutex
	all := make(map[address]design.Item, len(keys))
	chunks := slices.Collect(slices.Chunk(distinct(keys), maxBatchKeys))
	return all, each(ctx, a.options.Workers, chunks, func(ctx context.Context, chunk []codec.Placed) error {
		items, err := a.getChunk(ctx, chunk, consistent)
		mu.Lock()
		defer mu.Unlock()
		maps.Copy(all, items)
		return err
	})
}

// getChunk reads up to maxBatchKeys keys, and asks again for those that DynamoDB leaves unprocessed.
func (a *attempt) getChunk(ctx context.Context, keys []codec.Placed, consistent bool) (map[address]design.Item, error) {
	tables, wanted := map[string]*design.Table{}, map[string]types.KeysAndAttributes{}
	for _, k := range keys {
		name := a.stage.TableName(k.Form.Table)
		tables[name], wanted[name] = k.Form.Table, types.KeysAndAttributes{Keys: append(wanted[name].Keys, k.Item), ConsistentRead: &consistent}
	}
	items := make(map[address]design.Item, len(keys))
	for pause := (backoff{patience: a.options.Patience}); ; {
		out, err := a.client.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{RequestItems: wanted, ReturnConsumedCapacity: a.meter.ask()}, a.fenced)
		if err != nil {
			return nil, err
		}
		eachTable(out.ConsumedCapacity, a.meter.read)
		for name, found := range out.Responses {
			for _, item := range found {
				items[addressIn(tables[name], item)] = item
			}
		}
		if wanted = out.UnprocessedKeys; len(wanted) == 0 {
			return items, nil
		}
		for name, rest := range wanted {
			wanted[name] = types.KeysAndAttributes{Keys: rest.Keys, ConsistentRead: &consistent}
		}
		if err := pause.wait(ctx); err != nil {
			return nil, err
		}
	}
}

// transactGet reads keys at one instant. It returns an entry for each, with nil for no item.
func (a *attempt) transactGet(ctx context.Context, keys []codec.Placed) (map[address]design.Item, error) {
	keys = distinct(keys)
	switch {
	case len(keys) == 0:
		return nil, nil
	case len(keys) == 1:
		item, err := a.getItem(ctx, keys[0], true)
		return map[address]design.Item{addressOf(keys[0]): item}, err
	case len(keys) > MaxTransactionItems:
		return nil, tooManyItems(len(keys))
	}
	in := &dynamodb.TransactGetItemsInput{ReturnConsumedCapacity: a.meter.ask()}
	for _, k := range keys {
		in.TransactItems = append(in.TransactItems, types.TransactGetItem{Get: &types.Get{TableName: a.tableName(k.Form.Table), Key: k.Item}})
	}
	out, err := a.client.TransactGetItems(ctx, in, a.fenced)
	if _, cancelled := errors.AsType[*types.TransactionCanceledException](err); cancelled && ddb.Classify(err).Retryable() {
		return nil, errBusy
	} else if err != nil {
		return nil, err
	}
	eachTable(out.ConsumedCapacity, a.meter.read)
	items := make(map[address]design.Item, len(keys))
	for i, k := range keys {
		items[addressOf(k)] = out.Responses[i].Item
	}
	return items, nil
}
