package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
)

const (
	// MaxBatch is how many suspects [Job.RepairMirrorBatch] takes. With one source each, their keys
	// fill a BatchGetItem.
	MaxBatch     = maxBatchKeys / 2
	maxBatchKeys = 100
	// maxBatchBytes closes a transaction. With one more item it is still under DynamoDB's 4 MB.
	maxBatchBytes = 1 << 20
)

var errNotRead = errors.New("the item was not in the batch")

// RepairMirrorBatch does what [Job.RepairMirror] would for several distinct keys of one lane, with
// one read and one transaction. The caller holds the lane.
//
// It handles only the plain case: a key that at most one source claims, where nothing is wrong but
// the item. It returns the other suspects, and all of them if the transaction fails, for
// RepairMirror to read again.
func (j *Job) RepairMirrorBatch(ctx context.Context, suspects []spill.Suspect, lane Lane) (left []spill.Suspect, _ error) {
	fetch, err := j.readAhead(ctx, suspects)
	if err != nil {
		return nil, err
	}
	var actions []types.TransactWriteItem
	size := 0
	for _, suspect := range suspects {
		if suspect.Flagged || len(suspect.Sources) >= MaxTogether || size >= maxBatchBytes {
			left = append(left, suspect)
			continue
		}
		s, err := j.readKey(ctx, mode{}, suspect.Target, suspect.Sources, fetch)
		if err != nil || !s.complete || len(s.faults) > 0 || s.occupied || s.collides() {
			left = append(left, suspect)
		} else if _, write := j.planKey(s, lane); write {
			actions = append(actions, j.mirroring(s))
			if len(s.claims) > 0 {
				size += ddb.ItemSize(s.claims[0].want.Item)
			}
		}
	}
	if len(actions) == 0 {
		return left, nil
	}
	switch err := lane.Write(ctx, actions...); {
	case errors.Is(err, ErrReadAgain), ddb.Invalid(err):
		return suspects, nil
	case err != nil:
		return nil, fmt.Errorf("write %d items of the mirror: %w", len(actions), err)
	}
	j.Counts.Written.Add(int64(len(actions)))
	return left, nil
}

// readAhead reads the suspects and their sources with one consistent BatchGetItem. The fetcher that
// it returns fails only with errNotRead, for a key that did not fit or that DynamoDB left unprocessed.
func (j *Job) readAhead(ctx context.Context, suspects []spill.Suspect) (fetcher, error) {
	id := func(t *design.Table, item design.Item) string { return string(t.AppendKey([]byte(t.Name), item)) }
	read, requests, tables := map[string]design.Item{}, map[string]types.KeysAndAttributes{}, map[string]*design.Table{}
	for _, suspect := range suspects {
		for _, k := range append(slices.Clip(suspect.Sources), suspect.Target) {
			key, name := id(k.Table, k.Key), j.Physical(k.Table)
			if _, asked := read[key]; !asked && len(read) < maxBatchKeys {
				read[key], tables[name] = nil, k.Table
				requests[name] = types.KeysAndAttributes{Keys: append(requests[name].Keys, k.Key), ConsistentRead: new(true)}
			}
		}
	}
	out, err := j.Pacer.Client().BatchGetItem(ctx, &dynamodb.BatchGetItemInput{RequestItems: requests}, j.options...)
	if err != nil {
		return nil, fmt.Errorf("read %d items for the mirror: %w", len(read), err)
	}
	for name, t := range tables {
		for _, item := range out.Responses[name] {
			read[id(t, item)] = item
		}
		for _, key := range out.UnprocessedKeys[name].Keys {
			delete(read, id(t, key))
		}
	}
	return func(_ context.Context, keys []spill.Key) ([]design.Item, error) {
		items := make([]design.Item, len(keys))
		for i, k := range keys {
			var found bool
			if items[i], found = read[id(k.Table, k.Key)]; !found {
				return nil, errNotRead
			}
		}
		return items, nil
	}, nil
}
