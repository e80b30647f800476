package gateway

import (
	"context"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/request"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// batchWrite does each write of a batch by itself, and all at once. One that fails is handed back as
// unprocessed, so the program learns why when it sends only failing ones.
func (c *call) batchWrite(ctx context.Context, tables []*table) (wire.Reply, error) {
	if plainWrites(tables) {
		return c.passWrite(ctx, c.request.Op, c.request.Body)
	}
	b, err := request.ParseBatchWrite(c.request.Body)
	if err != nil {
		return wire.Reply{}, err
	}
	if edits, err := c.checkBatch(b); err != nil {
		return wire.Reply{}, err
	} else if edits == 0 {
		return c.passWrite(ctx, c.request.Op, c.request.Body)
	}
	replies := make([]wire.Reply, len(b.Writes))
	var writes sync.WaitGroup
	for i, w := range b.Writes {
		writes.Go(func() { replies[i] = c.answerWithin(ctx, single(w, b.Reports)) })
	}
	writes.Wait()

	var left []int
	var used []*capacity
	for i, reply := range replies {
		if !reply.OK() {
			left = append(left, i)
		} else if out, _ := wire.Decode[searchReply](reply.Body); out != nil && out.ConsumedCapacity != nil {
			used = addCapacity(used, out.ConsumedCapacity)
		}
	}
	if len(left) == len(replies) {
		// A refusal says that nothing was written, so it must not hide a write whose outcome is unknown.
		return slices.MaxFunc(replies, func(a, b wire.Reply) int { return a.Status - b.Status }), nil
	}
	return wire.Success(wire.Encode(struct {
		UnprocessedItems jsontext.Value
		ConsumedCapacity []*capacity
	}{b.Unprocessed(left), used})), nil
}

// checkBatch refuses, before anything is written, a batch with a write that is wrong whatever is stored.
// It returns how many of the writes are edits.
func (c *call) checkBatch(b *request.BatchWrite) (edits int, _ error) {
	for _, w := range b.Writes {
		e, err := c.newEdit(w)
		if e != nil {
			edits++
		}
		if err == nil && e != nil && w.Kind == request.Put && !slices.ContainsFunc(c.formsAt(e.table, w.Item), e.echoes) {
			_, err = c.evaluate(e)
		}
		if err != nil {
			return 0, err
		}
	}
	if c.repeatsKey(b.Writes) {
		return 0, ddb.Validationf("Provided list of item keys contains duplicates")
	}
	return edits, nil
}

// echoes reports whether a put holds a hidden attribute of a form. Only the stored item can show whether that is allowed.
func (e *edit) echoes(routed *codec.Form) bool {
	f := e.table.forms[routed]
	return f != nil && slices.ContainsFunc(f.hidden, func(name string) bool { return e.Item[name] != nil })
}

// single returns a write of a batch as a request of its own.
func single(w *request.Write, reports request.Reports) wire.Request {
	in := struct {
		TableName string
		Key, Item wire.Attributes
		request.Reports
	}{TableName: w.Table, Reports: reports}
	if w.Kind == request.Put {
		in.Item = w.Item
	} else {
		in.Key = w.Item
	}
	return wire.Request{Op: string(w.Kind) + "Item", Body: wire.Encode(in)}
}

func addCapacity(totals []*capacity, used *capacity) []*capacity {
	i := slices.IndexFunc(totals, func(total *capacity) bool { return total.TableName == used.TableName })
	if i < 0 {
		return append(totals, used)
	}
	if totals[i].CapacityUnits != nil && used.CapacityUnits != nil {
		*totals[i].CapacityUnits += *used.CapacityUnits
	}
	return totals
}
