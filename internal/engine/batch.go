package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

const maxBatchWrites = 25

// batchedWrite is one write of a batch. DynamoDB does each by itself, so each has
// its own outcome.
type batchedWrite struct {
	change
	doubt doubt
	// done says that the outcome is known, and err is then that of the last attempt.
	done bool
	err  error
	// action is its part of the request, while it travels in a batch.
	action *action
}

// WriteAll does any number of writes, each by itself, and returns for each what
// [Engine.Write] would. Writes of one record happen in the order given, and
// others in any order. Those that need no condition travel 25 to a request.
func (e *Engine) WriteAll(ctx context.Context, writes []Write) (results []design.Item, failures []error) {
	all := make([]batchedWrite, len(writes))
	var rounds [][]*batchedWrite
	earlier := make(map[string]int, len(writes))
	for i, w := range writes {
		w = e.keyed(w)
		id := w.identity()
		round := earlier[id]
		if earlier[id]++; round == len(rounds) {
			rounds = append(rounds, nil)
		}
		all[i].Write = w
		rounds[round] = append(rounds[round], &all[i])
	}
	for _, round := range rounds {
		// Neither function fails, so that no failure stops the other writes.
		_ = each(ctx, e.options.Workers, slices.Collect(slices.Chunk(round, maxBatchWrites)), func(ctx context.Context, chunk []*batchedWrite) error {
			e.writeChunk(ctx, chunk)
			return nil
		})
		alone := slices.DeleteFunc(round, func(w *batchedWrite) bool { return w.done })
		_ = each(ctx, e.options.Workers, alone, func(ctx context.Context, w *batchedWrite) error {
			w.err = (&transaction{engine: e, given: []*change{&w.change}}).run(ctx)
			return nil
		})
	}
	results, failures = make([]design.Item, len(writes)), make([]error, len(writes))
	for i := range all {
		results[i], failures[i] = all[i].report(all[i].doubt.outcome(all[i].err))
	}
	return results, failures
}

// writeChunk sends those of the writes that can go in a batch. Any that it does
// not mark as done must be sent by themselves.
func (e *Engine) writeChunk(ctx context.Context, chunk []*batchedWrite) {
	var left []*batchedWrite
	err := e.run(ctx, func(a *attempt) (err error) {
		left = a.batchable(chunk)
		for pause := (backoff{patience: a.options.Patience}); len(left) > 0 && err == nil; {
			if left, err = a.batchWrite(ctx, left); len(left) > 0 && err == nil {
				err = pause.wait(ctx)
			}
		}
		return err
	})
	// One bad item, or one that a transaction holds, fails a whole request.
	if class := ddb.Classify(err); class != ddb.Conflict && class != ddb.InvalidItem {
		for _, w := range left {
			w.done, w.err = true, err
		}
	}
}

// batchable returns the writes that are not done yet, and that BatchWriteItem can take
// because they need no condition.
func (a *attempt) batchable(chunk []*batchedWrite) (writes []*batchedWrite) {
	if a.view.Frozen || a.options.Tokens == TokensAlways {
		return nil
	}
	taken := make(map[address]bool, len(chunk))
	for _, w := range chunk {
		// A write that begin refuses gets its error when it is sent by itself.
		if w.done || w.Err != nil || !w.repeatable() || w.begin(a) != nil || !w.readFree {
			continue
		}
		w.action = w.readFreeAction(a)
		if id := addressIn(w.action.table, w.action.key); w.action.condition.Text() == nil && !taken[id] {
			writes, taken[id] = append(writes, w), true
		}
	}
	return writes
}

// batchWrite sends one request, and returns the writes that are still not done.
func (a *attempt) batchWrite(ctx context.Context, writes []*batchedWrite) (left []*batchedWrite, err error) {
	requests, tables := map[string][]types.WriteRequest{}, map[string]*design.Table{}
	for _, w := range writes {
		request := types.WriteRequest{PutRequest: &types.PutRequest{Item: w.action.put}}
		if w.action.remove {
			request = types.WriteRequest{DeleteRequest: &types.DeleteRequest{Key: w.action.key}}
		}
		name := a.stage.TableName(w.action.table)
		requests[name], tables[name] = append(requests[name], request), w.action.table
	}
	d := &delivery{attempt: a, resend: true}
	out, err := a.client.BatchWriteItem(ctx, &dynamodb.BatchWriteItemInput{RequestItems: requests, ReturnConsumedCapacity: a.meter.ask()}, d.option)
	for _, w := range writes {
		if d.unanswered {
			w.doubt = mayYetLand
		} else if len(writes) > 1 && stoppedMidway(err) {
			w.doubt = max(w.doubt, mayHaveLanded)
		}
	}
	if err != nil {
		return writes, err
	}
	eachTable(out.ConsumedCapacity, a.meter.wrote)
	unprocessed := unprocessedOf(writes, out.UnprocessedItems, tables)
	stands, err := a.stillCounts(ctx)
	for _, w := range writes {
		switch {
		case slices.Contains(unprocessed, w):
			left = append(left, w)
		case stands:
			w.done = true
		default:
			w.doubt, left = max(w.doubt, leftBehind), append(left, w)
		}
	}
	if err == nil && !stands {
		err = errAgain
	}
	return left, err
}

// stoppedMidway reports whether a batch failed for a reason that DynamoDB finds only while
// it writes. Some of the batch's other writes may then have been done.
func stoppedMidway(err error) bool {
	_, full := errors.AsType[*types.ItemCollectionSizeLimitExceededException](err)
	return full || ddb.Classify(err) == ddb.Conflict
}

// unprocessedOf returns the writes that DynamoDB has handed back.
func unprocessedOf(writes []*batchedWrite, requests map[string][]types.WriteRequest, tables map[string]*design.Table) (left []*batchedWrite) {
	if len(requests) == 0 {
		return nil
	}
	byKey := make(map[address]*batchedWrite, len(writes))
	for _, w := range writes {
		byKey[addressIn(w.action.table, w.action.key)] = w
	}
	for name, list := range requests {
		for _, r := range list {
			var item design.Item
			if r.PutRequest != nil {
				item = r.PutRequest.Item
			} else if r.DeleteRequest != nil {
				item = r.DeleteRequest.Key
			}
			left = append(left, byKey[addressIn(tables[name], item)])
		}
	}
	if !slices.Contains(left, nil) {
		return left
	}
	// A key came back spelled differently. Sending all of them again loses none.
	for _, w := range writes {
		w.doubt = max(w.doubt, mayHaveLanded)
	}
	return writes
}
