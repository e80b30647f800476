package pace

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/zeebo/xxh3"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/jitter"
)

// DynamoDB does not say which partition holds an item. But two things are known to lie in one
// partition: the items of one partition key, in a table or a GSI, and one of many segments of a
// scan. So the pacer holds each of those to a share of one partition's capacity, before DynamoDB
// has to throttle it. Keys are hashed into a fixed number of buckets, which bounds the memory.

// partitionUnits is what one partition serves in a second, by access.
var partitionUnits = [2]float64{read: 3000, write: 1000}

const (
	keyBuckets = 4096
	// keyBurst is how far a key may get ahead of its rate.
	keyBurst = 500 * time.Millisecond
	// keyRecovery is long, because the application is throttled too each time that the limit is found.
	keyRecovery = 10 * time.Minute
)

// keyBucket paces the keys that hash to it.
type keyBucket struct {
	paidAt time.Time // when the units that it has been given are paid for
	sentAt time.Time // when its last request may go
	used   float64
}

// Charge is the units that a request takes of one partition key, in a table or an index.
type Charge struct {
	meter  *meter
	bucket uint16
	units  uint16
}

// Keys holds the keys of a table and its GSIs. It is empty if nothing limits the table.
type Keys []key

type key struct {
	meter           *meter // of writes
	partition, sort []string
	// wholeItems says that the index projects every attribute. If not, its entries are taken to be small.
	wholeItems bool
}

func newKey(m *meter, x types.GlobalSecondaryIndexDescription) key {
	k := key{meter: m, wholeItems: x.Projection != nil && x.Projection.ProjectionType == types.ProjectionTypeAll}
	for _, e := range x.KeySchema {
		if e.KeyType == types.KeyTypeHash {
			k.partition = append(k.partition, aws.ToString(e.AttributeName))
		} else {
			k.sort = append(k.sort, aws.ToString(e.AttributeName))
		}
	}
	return k
}

// Keys returns a table's keys, for a caller whose requests do not show their items: see [Expect].
func (p *Pacer) Keys(ctx context.Context, table string) (Keys, error) {
	err := p.describe(ctx, table)
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.table(table).keys, err
}

// Append adds to charges those of writing an item of so many units.
func (all Keys) Append(charges []Charge, item design.Item, units int) []Charge {
	for _, k := range all {
		if hash, holds := k.hash(item); holds && k.wholeItems {
			charges = append(charges, Charge{k.meter, uint16(hash % keyBuckets), uint16(units)})
		} else if holds {
			charges = append(charges, Charge{k.meter, uint16(hash % keyBuckets), 1})
		}
	}
	return charges
}

// hash returns the hash of an item's partition key, and false if the index does not hold the item.
func (k key) hash(item design.Item) (uint64, bool) {
	for _, name := range k.sort {
		if item[name] == nil {
			return 0, false
		}
	}
	text := make([]byte, 0, 64)
	for _, name := range k.partition {
		if item[name] == nil {
			return 0, false
		}
		text = ddb.AppendValue(text, item[name])
	}
	return xxh3.Hash(text), len(text) > 0
}

// awaitPartitions waits until every partition key and segment that a request uses has room for it.
func (p *Pacer) awaitPartitions(ctx context.Context, r request) error {
	p.mu.Lock()
	charges := slices.Clip(r.charges)
	for _, w := range r.writes {
		charges = p.table(w.table).keys.Append(charges, w.item, w.units)
	}
	if size := r.size(r.segment.table); size > 0 {
		t := p.table(r.segment.table)
		if learnt := t.costs[r.operation][""]; learnt > 0 {
			size *= learnt
		}
		m := t.resource("")[r.access]
		charges = append(charges, Charge{m, uint16(m.rangeOf(r.segment) % keyBuckets), uint16(math.Ceil(size))})
	}
	now := time.Now()
	var delay time.Duration
	var slowest *meter
	for _, c := range charges {
		if d := c.meter.takeOfKey(now, c); d > delay {
			delay, slowest = d, c.meter
		}
	}
	if slowest != nil {
		p.explain("a busy partition has used its share of "+slowest.name, delay)
	}
	p.mu.Unlock()
	if delay == 0 {
		return nil
	}
	return await(ctx, time.After(delay), nil, nil)
}

// rangeOf numbers the range of the table that a segment lies in. Segments follow each other in the
// order of the partitions, and warm throughput shows about how many of those there are. So
// neighbouring segments, which probably share a partition, share its capacity too.
func (m *meter) rangeOf(s segment) int {
	if partitions := int(math.Ceil(m.warm / partitionUnits[m.access])); 0 < partitions && partitions < s.total && m.parties == 1 {
		return s.number * partitions / s.total
	}
	return s.number
}

// cutKeys quarters the rate of every key and segment, because one of them shares a hot partition with
// the application. The cut of the whole rate is not enough: a few segments could take all of that.
// It is deep, since the application loses a few writes each time that the limit is met.
func (m *meter) cutKeys(now time.Time) {
	const most = 4
	m.keyCuts, m.keysCutAt = min(most, 2-math.Log2(m.keyPart(now))), now
}

// keyPart returns the part of their usual rate that keys get. After a cut it doubles every keyRecovery.
func (m *meter) keyPart(now time.Time) float64 {
	if m.keyCuts == 0 {
		return 1
	}
	return min(1, math.Exp2(now.Sub(m.keysCutAt).Seconds()/keyRecovery.Seconds()-m.keyCuts))
}

// takeOfKey reserves a charge, and returns how long its request must wait. DynamoDB splits a
// partition that stays hot, so a key's rate grows with its use as a whole table's does.
func (m *meter) takeOfKey(now time.Time, c Charge) time.Duration {
	if m.limit == 0 {
		return 0
	}
	if m.keys == nil {
		m.keys = new([keyBuckets]keyBucket)
	}
	b, rate := &m.keys[c.bucket], partitionUnits[m.access]*m.warmShare()*m.keyPart(now)
	if m.index { // Any worker may write to an index's key, but only one scans the segment of a table's.
		rate /= m.parties
	}
	if b.paidAt.Before(now) {
		b.paidAt = now
	}
	if rested := m.keysCutAt.Add(hotRest + keyBurst); b.paidAt.Before(rested) {
		b.paidAt = rested // A burst at the end of the rest would spend the partition's reserve again.
	}
	// Half of the requests follow right behind the last, for the reason given at [meter.take].
	if jitter.N(2) == 0 || b.sentAt.Before(now) || b.sentAt.Before(m.keysCutAt.Add(hotRest)) {
		b.sentAt = b.paidAt.Add(-keyBurst)
	}
	delay := max(0, b.sentAt.Sub(now))
	b.paidAt = b.paidAt.Add(time.Duration(float64(c.units) / (rate + growth*b.used) * float64(time.Second)))
	b.used += float64(c.units)
	return delay
}
