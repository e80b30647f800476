package gateway

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/request"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// These reads ask DynamoDB for whole items, since only a whole item shows which layout it is
// of, and apply the program's projection themselves. That costs no more capacity.

type getRequest struct {
	TableName              string
	Key                    wire.Attributes
	ConsistentRead         bool
	ReturnConsumedCapacity string
}

type getReply struct {
	Item             wire.Attributes
	ConsumedCapacity jsontext.Value
}

// answer returns what the program gets for a stored item, or nil if it sees none.
func (c *call) answer(g *request.Get, stored wire.Attributes) wire.Attributes {
	item := c.show(c.tables[g.Table], stored, true)
	if item == nil || g.Projection == nil {
		return item
	}
	if item = g.Projection.Of(item); item == nil {
		return wire.Attributes{}
	}
	return item
}

func (c *call) getItem(ctx context.Context, body []byte) (wire.Reply, error) {
	g, err := request.ParseGet(body)
	if err != nil {
		return wire.Reply{}, err
	}
	out, refusal, err := ask[getReply](ctx, c, getRequest{g.Table, g.Key, g.Consistent, g.ReturnConsumedCapacity})
	if out == nil {
		return refusal, err
	}
	out.Item = c.answer(g, out.Item)
	return wire.Success(wire.Encode(out)), nil
}

func (c *call) transactGet(ctx context.Context, body []byte) (wire.Reply, error) {
	t, err := request.ParseTransactGet(body)
	if err != nil {
		return wire.Reply{}, err
	}
	type action struct{ Get getRequest }
	in := struct {
		TransactItems []action
		request.Reports
	}{Reports: t.Reports}
	for _, g := range t.Gets {
		in.TransactItems = append(in.TransactItems, action{getRequest{TableName: g.Table, Key: g.Key}})
	}
	out, refusal, err := ask[struct {
		Responses        []getReply
		ConsumedCapacity jsontext.Value
	}](ctx, c, in)
	if out == nil {
		return refusal, err
	}
	for i := range out.Responses {
		if out.Responses[i].Item = c.answer(t.Gets[i], out.Responses[i].Item); len(out.Responses[i].Item) == 0 {
			out.Responses[i].Item = nil
		}
	}
	return wire.Success(wire.Encode(out)), nil
}

func (c *call) batchGet(ctx context.Context, body []byte) (wire.Reply, error) {
	b, err := request.ParseBatchGet(body)
	if err != nil {
		return wire.Reply{}, err
	}
	type keys struct {
		Keys           []wire.Attributes
		ConsistentRead bool
	}
	in := struct {
		RequestItems map[string]keys
		request.Reports
	}{map[string]keys{}, b.Reports}
	for i, g := range b.Gets {
		in.RequestItems[b.Tables[i]] = keys{append(in.RequestItems[b.Tables[i]].Keys, g.Key), g.Consistent}
	}
	out, refusal, err := ask[struct {
		Responses        map[string][]wire.Attributes
		UnprocessedKeys  map[string]keys
		ConsumedCapacity jsontext.Value
	}](ctx, c, in)
	if out == nil {
		return refusal, err
	}
	var left []int
	answers := map[string][]wire.Attributes{}
	for i, g := range b.Gets {
		name := b.Tables[i]
		if slices.ContainsFunc(out.UnprocessedKeys[name].Keys, func(key wire.Attributes) bool { return ddb.EqualItems(key, g.Key) }) {
			left = append(left, i)
		}
		if answers[name] != nil {
			continue // A table's gets all have one projection.
		}
		answers[name] = []wire.Attributes{}
		for _, stored := range out.Responses[name] {
			if item := c.answer(g, stored); item != nil {
				answers[name] = append(answers[name], item)
			}
		}
	}
	return wire.Success(wire.Encode(struct {
		Responses                         map[string][]wire.Attributes
		UnprocessedKeys, ConsumedCapacity jsontext.Value
	}{answers, b.Unprocessed(left), out.ConsumedCapacity})), nil
}
