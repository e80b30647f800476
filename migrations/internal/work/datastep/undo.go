package datastep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	smithytime "github.com/aws/smithy-go/time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

// Undo puts back each record that is as the run left it, and reports the others. One whose
// earlier values cannot be stored counts as failed, unless acceptLoss is set.
func (r *Run) Undo(ctx context.Context, acceptLoss bool) (Tally, error) {
	return r.rounds(ctx, round{undo: true, name: firstRound, givesUp: acceptLoss})
}

var errWrittenSince = errors.New("the application has written the record since")

// restore returns the write that puts an entry's record back. It is an ordinary update, so
// the record's version rises, and a writer that read the step's value cannot store it again.
func (v *visit) restore(_ context.Context, at int) engine.Write {
	was, entity := v.earlier[at], v.entities[v.chunk.Entity]
	if v.kind == design.Purge {
		// Unlike a restore, an update does not take a sentinel that another record has claimed since.
		return engine.Write{Entity: entity, Kind: engine.Update, Item: v.chunk.Entries[at].key(), If: absent, Quiet: true,
			Change: func(design.Item) (design.Item, error) { return was.Values, nil }}
	}
	return engine.Write{Entity: entity, Kind: engine.Update, Reverts: true, Item: v.chunk.Entries[at].key(), Change: func(record design.Item) (design.Item, error) {
		switch {
		case v.kind == design.Seed && (record == nil || hash(record) == string(was.Hash)):
			return nil, nil
		case record == nil || hash(record) != string(was.Hash):
			return nil, errWrittenSince
		}
		maps.Copy(record, was.Values)
		for _, name := range was.Added {
			delete(record, name)
		}
		return record, nil
	}}
}

// recordRestores notes the outcomes in the next chunk, and returns the ledger's part of the transaction.
func (v *visit) recordRestores(next *chunk, group []int, outcomes []engine.Outcome) ([]engine.Extra, error) {
	for i, o := range outcomes {
		e := &next.Entries[group[i]]
		switch e.Problem = nil; {
		case o.Err == nil:
			e.State = restored
		case errors.Is(o.Err, errReplaced):
			e.State = replaced
		case errors.Is(o.Err, errWrittenSince), errors.Is(o.Err, engine.ErrConditionFailed):
			e.State = kept
		default:
			e.Problem = problemOf(o.Err)
		}
	}
	return v.replace(next, nil)
}

// rememberKept stores the keys of a chunk's records that stay rewritten, so that the next run
// of the same rewrite does not change them a second time.
func (r *Run) rememberKept(ctx context.Context, h *header, c *chunk, keys []wire.Item) error {
	if h.Kind != design.Rewrite || keys == nil {
		return nil
	}
	body, err := pack(keys)
	if err == nil {
		key := address(keptPartition(h.ID), fmt.Sprintf("%d#%d#%d", r.run, c.Segment, c.Number))
		_, err = r.client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &r.table, Item: stored(key, body)})
	}
	return err
}

// Discard deletes the lists and earlier values of the runs that can no longer be aborted. It
// needs no lease, since no later route can name a run that this one has given up.
func Discard(ctx context.Context, p *pace.Pacer, table string, route ledger.Route) error {
	s := shelf{client: p.Client(), table: table}
	for item, err := range s.query(ctx, headers, "", nil) {
		if err != nil {
			return err
		}
		s.run, _ = strconv.ParseInt(textOf(item["sk"]), 10, 64)
		if s.run >= route.Version || slices.ContainsFunc([]*ledger.Migration{route.Open, route.Last}, func(m *ledger.Migration) bool { return m != nil && m.Began == s.run }) {
			continue
		}
		h, err := unpack[*header](item)
		if err == nil {
			err = s.discard(ctx, h, h.Step <= route.Step && (route.Last == nil || route.Last.Step != h.Step))
		}
		if err != nil {
			return fmt.Errorf("delete what a data step left in the ledger %s: %w", table, err)
		}
	}
	return nil
}

// discard deletes a run's items, its header last. Past says that the stage can never run the step again.
func (s shelf) discard(ctx context.Context, h *header, past bool) error {
	var partitions []string
	for segment := range h.Segments {
		partitions = append(partitions, s.segmentPartition(segment))
	}
	if follows(h.Kind) {
		places, origins := engine.Notes(s.run).Partitions()
		partitions = slices.Concat(partitions, places, origins)
	}
	if past {
		partitions = append(partitions, keptPartition(h.ID))
	}
	if err := each(ctx, partitions, s.empty); err != nil {
		return err
	}
	return s.delete(ctx, []types.WriteRequest{{DeleteRequest: &types.DeleteRequest{Key: s.headerKey()}}})
}

// empty deletes every item of a partition.
func (s shelf) empty(ctx context.Context, partition string) error {
	const batchSize = 25
	var batch []types.WriteRequest
	for key, err := range s.query(ctx, partition, "", func(in *dynamodb.QueryInput) { in.ProjectionExpression, in.Limit = new("pk, sk"), nil }) {
		if err != nil {
			return err
		}
		if batch = append(batch, types.WriteRequest{DeleteRequest: &types.DeleteRequest{Key: key}}); len(batch) == batchSize {
			if err := s.delete(ctx, batch); err != nil {
				return err
			}
			batch = nil
		}
	}
	return s.delete(ctx, batch)
}

func (s shelf) delete(ctx context.Context, batch []types.WriteRequest) error {
	for delay := 10 * time.Millisecond; len(batch) > 0; delay = min(2*delay, time.Second) {
		out, err := s.client.BatchWriteItem(ctx, &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{s.table: batch}})
		if err != nil {
			return err
		}
		if batch = out.UnprocessedItems[s.table]; len(batch) > 0 {
			if err := smithytime.SleepWithContext(ctx, delay); err != nil {
				return err
			}
		}
	}
	return nil
}
