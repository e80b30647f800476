package faults

import (
	"bytes"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// Unprocessed lands only part of a batch of two or more, and returns the rest as UnprocessedItems or UnprocessedKeys.
func Unprocessed() Fault {
	befalls := func(r Request) bool { return r.is("BatchWriteItem", "BatchGetItem") && len(batchEntries(r)) > 1 }
	return Fault{befalls: befalls, run: func(p *Proxy, r Request, next handler) Reply {
		if p.invalid(r) {
			return next(r)
		}
		entries := batchEntries(r)
		for i := range entries {
			j := p.intN(i + 1)
			entries[i], entries[j] = entries[j], entries[i]
		}
		cut := 1 + p.intN(len(entries)-1)
		part := r
		part.Body = with(r.Body, "RequestItems", requestItems(r, entries[:cut]))
		reply := next(part)
		if !reply.OK() {
			return reply
		}
		member := "UnprocessedKeys"
		if r.Writes() {
			member = "UnprocessedItems"
		}
		left := append(entries[cut:], entriesOf(r, decode[object](reply.Body)[member])...) //nolint:gocritic // The tail is not used again.
		reply.Body = with(reply.Body, member, requestItems(r, left))
		return reply
	}}
}

// invalid reports whether the service would refuse a request whole, so that no fault turns it into a success.
// Only our emulator can tell that of a batch of writes without making them.
func (p *Proxy) invalid(r Request) bool {
	if !r.Writes() {
		if readsRecords(r) && !r.Contains(`"Limit"`) { // One record tells as much as a thousand.
			r.Body = with(r.Body, "Limit", 1)
		}
		return !p.land(r).OK()
	}
	reply := p.upstream(wire.NewRequest("Keyshift.CheckBatchWrite", r.Body))
	return bytes.Contains(reply.Body, []byte("#ValidationException")) || bytes.Contains(reply.Body, []byte("#ResourceNotFoundException"))
}

// entry is one write, or one key to get.
type entry struct {
	table string
	body  jsontext.Value
}

func batchEntries(r Request) []entry { return entriesOf(r, decode[object](r.Body)["RequestItems"]) }

// entriesOf flattens a value shaped like r's RequestItems.
func entriesOf(r Request, items jsontext.Value) []entry {
	var entries []entry
	tables := decode[object](items)
	for _, table := range slices.Sorted(maps.Keys(tables)) {
		list := tables[table]
		if r.Reads() {
			list = decode[object](list)["Keys"]
		}
		for _, body := range decode[[]jsontext.Value](list) {
			entries = append(entries, entry{table, body})
		}
	}
	return entries
}

// requestItems is the inverse of entriesOf. Keys keep their table's projection and consistency.
func requestItems(r Request, entries []entry) object {
	lists := map[string][]jsontext.Value{}
	for _, e := range entries {
		lists[e.table] = append(lists[e.table], e.body)
	}
	asked := decode[struct{ RequestItems object }](r.Body).RequestItems
	items := object{}
	for table, list := range lists {
		if r.Reads() {
			items[table] = with(asked[table], "Keys", list)
		} else {
			items[table] = encode(list)
		}
	}
	return items
}

// ShortPage ends a page of Scan, Query or GetRecords after a random 1 to most items.
func ShortPage(most int) Fault {
	befalls := func(r Request) bool { return r.is("Scan", "Query", "GetRecords") }
	return Fault{befalls: befalls, run: func(p *Proxy, r Request, next handler) Reply {
		limit := 1 + p.intN(most)
		if asked := decode[struct{ Limit *int }](r.Body).Limit; asked == nil || limit < *asked {
			r.Body = with(r.Body, "Limit", limit)
		}
		return next(r)
	}}
}

// EmptyPage answers Scan, Query or GetRecords with nothing but the place to go on from. The first
// page of a Scan or Query has no such place, and is spared: on a small table, add [ShortPage].
func EmptyPage() Fault {
	befalls := func(r Request) bool {
		return r.is("GetRecords") || r.is("Scan", "Query") && decode[object](r.Body)["ExclusiveStartKey"] != nil
	}
	return Fault{befalls: befalls, run: func(p *Proxy, r Request, next handler) Reply {
		if p.invalid(r) {
			return next(r)
		}
		in, none := decode[object](r.Body), jsontext.Value("[]")
		if r.is("GetRecords") {
			return success(object{"Records": none, "NextShardIterator": in["ShardIterator"]})
		}
		return success(object{"Items": none, "Count": encode(0), "ScannedCount": encode(0), "LastEvaluatedKey": in["ExclusiveStartKey"]})
	}}
}
