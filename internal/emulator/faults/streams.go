package faults

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"

	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator"
)

// Split closes every open shard of the table's stream, and gives each two children.
func (p *Proxy) Split(table string) error {
	return p.reshape(emulator.Reshape{TableName: table, Children: 2})
}

// Rollover closes every open shard of the table's stream, and gives each one child.
func (p *Proxy) Rollover(table string) error {
	return p.reshape(emulator.Reshape{TableName: table, Children: 1})
}

// Trim lets 25 hours pass for the table's stream: every record so far, every closed shard and every iterator is gone,
// and the stream's replies and later records are dated accordingly.
func (p *Proxy) Trim(table string) error {
	return p.reshape(emulator.Reshape{TableName: table, Hours: 25})
}

func (p *Proxy) reshape(how emulator.Reshape) error {
	if reply := p.upstream(wire.NewRequest("Keyshift.ReshapeStream", wire.Encode(how))); !reply.OK() {
		return fmt.Errorf("reshape a stream, which only Keyshift's emulator can: %s", reply.Body)
	}
	return nil
}

// defaultMostShards keeps random splits from multiplying without end, since each new shard is read too.
const defaultMostShards = 8

// SplitShard splits the open shard that a GetRecords is about to read. Once [Options.MostShards] are open it rolls it over instead.
func SplitShard() Fault { return closeShard(2) }

// RollShard closes the open shard that a GetRecords is about to read, and gives it one child.
func RollShard() Fault { return closeShard(1) }

func closeShard(children int) Fault {
	return Fault{befalls: readsRecords, run: func(p *Proxy, r Request, next handler) Reply {
		// If the iterator is no good, the request itself says so.
		_ = p.reshape(emulator.Reshape{ShardIterator: iteratorOf(r), Children: children, MostOpen: cmp.Or(p.opts.MostShards, defaultMostShards)})
		return next(r)
	}}
}

// ExpireIterator makes the iterator of a GetRecords expire for good.
func ExpireIterator() Fault {
	return Fault{befalls: readsRecords, run: func(p *Proxy, r Request, next handler) Reply {
		p.expired.Store(iteratorOf(r), true)
		return next(r)
	}}
}

func readsRecords(r Request) bool { return r.is("GetRecords") }

func iteratorOf(r Request) string {
	return decode[struct{ ShardIterator string }](r.Body).ShardIterator
}

// lateListings keeps each child shard, and each shard's end, out of a random number of its stream's listings.
func lateListings(p *Proxy, upstream wire.Service) wire.Service {
	type fact struct{ stream, shard, what string }
	var mu sync.Mutex
	listings, shownFrom := map[string]int{}, map[fact]int{}
	hidden := func(f fact) bool {
		if _, known := shownFrom[f]; !known {
			shownFrom[f] = listings[f.stream] + p.intN(p.opts.ListingLag+1)
		}
		return listings[f.stream] < shownFrom[f]
	}
	return func(r wire.Request) Reply {
		reply := upstream(r)
		if r.Op != "DescribeStream" || !reply.OK() {
			return reply
		}
		out, err := wire.Decode[struct{ StreamDescription types.StreamDescription }](reply.Body)
		if err != nil {
			return wire.Failure(err)
		}
		mu.Lock()
		defer mu.Unlock()
		d := &out.StreamDescription
		if decode[object](r.Body)["ExclusiveStartShardId"] == nil {
			listings[*d.StreamArn]++
		}
		for _, shard := range d.Shards {
			if shard.SequenceNumberRange.EndingSequenceNumber != nil && hidden(fact{*d.StreamArn, *shard.ShardId, "end"}) {
				shard.SequenceNumberRange.EndingSequenceNumber = nil
			}
		}
		d.Shards = slices.DeleteFunc(d.Shards, func(shard types.Shard) bool {
			return shard.ParentShardId != nil && hidden(fact{*d.StreamArn, *shard.ShardId, "start"})
		})
		reply.Body = wire.Encode(out)
		return reply
	}
}
