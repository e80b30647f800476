package emulator

import (
	"cmp"
	"math/bits"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// What one partition serves in a second, in capacity units.
const (
	PartitionWriteUnits = 1000
	PartitionReadUnits  = 3000
)

// Burst is how long unused capacity is kept. AWS keeps up to five minutes of it, which would hide every limit from a
// run of seconds.
const Burst = time.Second

// A Limit caps a table or an index. A field that is 0 caps nothing.
type Limit struct {
	Read, Write int // Capacity units a second.
	Partitions  int // Equal ranges of the hash, each held to a partition's capacity.
}

// Limits cap a table and each of its global indexes.
type Limits struct {
	Table, Index Limit
	// Provisioned makes Read and Write provisioned capacity. Otherwise they are on-demand maximums.
	Provisioned bool
}

// SetLimits caps a table, now or when it is created, in place of what the options and its definition say.
// DescribeTable shows Read and Write as its throughput.
func (e *Emulator) SetLimits(table string, limits Limits) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.limits[table] = limits
	if t := e.tables[table]; t != nil {
		e.limit(t)
	}
}

// limit gives a table and its indexes their meters.
func (e *Emulator) limit(t *table) {
	d := &t.Description
	set, overridden := e.limits[t.name]
	if overridden {
		set.show(d)
	}
	meterOf := func(x *index, set Limit, provisioned *types.ProvisionedThroughputDescription, maximum *types.OnDemandThroughput) {
		if !overridden {
			set = e.declared(provisioned, maximum)
		}
		if x.meter == nil || x.meter.limit != set {
			x.meter = &meter{set, newGate(set.Read, set.Partitions, PartitionReadUnits), newGate(set.Write, set.Partitions, PartitionWriteUnits)}
		}
	}
	// Warm throughput is what the partitions can serve at once, and it never falls.
	warm := func(x *index, read, write *int64) {
		partitions := int64(x.meter.limit.Partitions)
		*read, *write = max(*read, partitions*PartitionReadUnits), max(*write, partitions*PartitionWriteUnits)
	}
	meterOf(t.primary, set.Table, d.ProvisionedThroughput, d.OnDemandThroughput)
	warm(t.primary, d.WarmThroughput.ReadUnitsPerSecond, d.WarmThroughput.WriteUnitsPerSecond)
	for _, x := range d.GlobalSecondaryIndexes {
		meterOf(t.index(*x.IndexName), set.Index, x.ProvisionedThroughput, x.OnDemandThroughput)
		warm(t.index(*x.IndexName), x.WarmThroughput.ReadUnitsPerSecond, x.WarmThroughput.WriteUnitsPerSecond)
	}
	for _, x := range d.LocalSecondaryIndexes {
		t.index(*x.IndexName).meter = t.primary.meter
	}
}

func (e *Emulator) declared(provisioned *types.ProvisionedThroughputDescription, maximum *types.OnDemandThroughput) Limit {
	l := Limit{Partitions: e.options.Partitions}
	if !e.options.Throttle {
		return l
	}
	l.Read, l.Write = int(aws.ToInt64(provisioned.ReadCapacityUnits)), int(aws.ToInt64(provisioned.WriteCapacityUnits))
	if maximum != nil && l.Read == 0 {
		l.Read, l.Write = max(0, int(aws.ToInt64(maximum.MaxReadRequestUnits))), max(0, int(aws.ToInt64(maximum.MaxWriteRequestUnits)))
	}
	return l
}

// show writes the limits into a table's description.
func (l Limits) show(d *types.TableDescription) {
	throughput := func(limit Limit) (*types.ProvisionedThroughputDescription, *types.OnDemandThroughput) {
		if l.Provisioned {
			return provisioned(&types.ProvisionedThroughput{ReadCapacityUnits: new(int64(limit.Read)), WriteCapacityUnits: new(int64(limit.Write))}), nil
		}
		if limit.Read == 0 && limit.Write == 0 {
			return provisioned(nil), nil
		}
		return provisioned(nil), &types.OnDemandThroughput{MaxReadRequestUnits: new(int64(cmp.Or(limit.Read, -1))), MaxWriteRequestUnits: new(int64(cmp.Or(limit.Write, -1)))}
	}
	if d.BillingModeSummary = (&types.BillingModeSummary{BillingMode: types.BillingModePayPerRequest}); l.Provisioned {
		d.BillingModeSummary.BillingMode = types.BillingModeProvisioned
	}
	d.ProvisionedThroughput, d.OnDemandThroughput = throughput(l.Table)
	for i := range d.GlobalSecondaryIndexes {
		x := &d.GlobalSecondaryIndexes[i]
		x.ProvisionedThroughput, x.OnDemandThroughput = throughput(l.Index)
	}
}

type meter struct {
	limit       Limit
	read, write gate
}

// A gate limits the reads or the writes of a table or an index.
type gate struct {
	total      *bucket
	partitions []*bucket
}

func newGate(total, partitions, each int) gate {
	g := gate{total: newBucket(total)}
	for range partitions {
		g.partitions = append(g.partitions, newBucket(each))
	}
	return g
}

func (g *gate) partition(hash uint64) *bucket {
	if len(g.partitions) == 0 {
		return nil
	}
	i, _ := bits.Mul64(hash, uint64(len(g.partitions)))
	return g.partitions[i]
}

// A bucket admits a request while it has tokens, and lets a large one run it into debt. A nil bucket has no limit.
type bucket struct {
	rate, tokens float64
	filled       time.Time
}

func newBucket(rate int) *bucket {
	if rate == 0 {
		return nil
	}
	return &bucket{rate: float64(rate)}
}

func (b *bucket) empty(now time.Time) bool {
	if b == nil {
		return false
	}
	b.tokens = min(b.tokens+b.rate*now.Sub(b.filled).Seconds(), b.rate*Burst.Seconds())
	b.filled = now
	return b.tokens <= 0
}

func (b *bucket) take(units float64) {
	if b != nil {
		b.tokens -= units
	}
}

// admit returns the error for the first charge that finds no capacity, or nil.
func (c *call) admit(charges []charge) *ddb.Error {
	for _, ch := range charges {
		onDemand, cause := isOnDemand(&ch.table.Description), ddb.OverProvisioned
		switch g := ch.gate(); {
		case g.total.empty(c.now):
			if onDemand {
				cause = ddb.OverMaximum
			}
		case g.partition(ch.hash).empty(c.now):
			cause = ddb.OverPartition
		default:
			continue
		}
		ch.table.counters.Throttled++
		return ddb.Throttle(cause, ch.access, ch.index.arn, onDemand)
	}
	return nil
}
