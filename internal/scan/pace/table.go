package pace

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// table is what a pacer knows of one table. The pacer's lock guards it.
type table struct {
	name      string
	resources map[string]*resource // by index, with "" for the table
	costs     map[string]costs     // by operation
	turn      [2]chan struct{}     // by access: held by the request that is next
	exclusive bool                 // only the migration writes to it
	hotUntil  time.Time            // until when a hot partition explains the throttling of its writes

	keys       Keys
	described  chan struct{} // closed once its limits have been asked for
	describeAt time.Time
}

// resource holds the meters of a table or an index, by access.
type resource [2]*meter

// costs holds, by index, the units that one unit of an operation's size has
// lately consumed.
type costs map[string]float64

func (p *Pacer) table(name string) *table {
	t := p.tables[name]
	if t == nil {
		t = &table{
			name: name, resources: map[string]*resource{}, costs: map[string]costs{}, described: make(chan struct{}),
			turn: [2]chan struct{}{make(chan struct{}, 1), make(chan struct{}, 1)},
		}
		p.tables[name] = t
	}
	return t
}

func (t *table) resource(index string) *resource {
	r := t.resources[index]
	if r == nil {
		r = new(resource)
		for _, a := range []access{read, write} {
			r[a] = &meter{name: t.label(index, a), access: a, index: index != "", parties: 1, bucket: bucket{rate: math.Inf(1)}}
		}
		r[write].exclusive = t.exclusive
		t.resources[index] = r
	}
	return r
}

func (t *table) label(index string, a access) string {
	if index == "" {
		return fmt.Sprintf("the %s capacity of table %s", a, t.name)
	}
	return fmt.Sprintf("the %s capacity of index %s of table %s", a, index, t.name)
}

// redescribe is how often limits are read again, since autoscaling moves them.
const redescribe = 30 * time.Second

// describe keeps a table's limits current. All requests wait for the first DescribeTable, and only
// one for each later one. While the limits cannot be read, throttling alone sets the pace.
func (p *Pacer) describe(ctx context.Context, name string) error {
	p.mu.Lock()
	t := p.table(name)
	first, due := t.describeAt.IsZero(), time.Now().After(t.describeAt)
	if due {
		t.describeAt = time.Now().Add(redescribe)
	}
	p.mu.Unlock()
	if due {
		p.readLimits(ctx, t)
	}
	if first {
		close(t.described)
	}
	select {
	case <-t.described:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *Pacer) readLimits(ctx context.Context, t *table) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	out, err := p.plain.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &t.name})
	p.change(func() {
		switch {
		case err != nil || out.Table == nil:
			t.describeAt = time.Now().Add(redescribe / 10)
		case strings.Contains(aws.ToString(out.Table.TableArn), ":ddblocal:"): // It enforces no limit.
		default:
			t.setLimits(out.Table, p.parties)
		}
	})
}

// coldWrites is the write units a second that a new on-demand table is warm for.
const coldWrites = 4000

// setLimits applies a table's description to its meters.
func (t *table) setLimits(d *types.TableDescription, parties int) {
	// No AWS account has this number. An emulator calls every new table cold, but does not hold it to that.
	emulated := strings.Contains(aws.ToString(d.TableArn), ":000000000000:")
	w := cmp.Or(d.WarmThroughput, new(types.TableWarmThroughputDescription))
	itself := types.GlobalSecondaryIndexDescription{
		KeySchema: d.KeySchema, Projection: &types.Projection{ProjectionType: types.ProjectionTypeAll},
		ProvisionedThroughput: d.ProvisionedThroughput, OnDemandThroughput: d.OnDemandThroughput,
		WarmThroughput: &types.GlobalSecondaryIndexWarmThroughputDescription{ReadUnitsPerSecond: w.ReadUnitsPerSecond, WriteUnitsPerSecond: w.WriteUnitsPerSecond},
	}
	t.keys = nil
	for _, x := range append(d.GlobalSecondaryIndexes, itself) {
		limits, warm := throughputOf(x)
		if emulated && warm[write] <= coldWrites {
			warm = [2]float64{}
		}
		r := t.resource(aws.ToString(x.IndexName))
		for a, m := range r {
			m.setLimit(time.Now(), limits[a], warm[a], parties)
		}
		if r[write].limit > 0 {
			t.keys = append(t.keys, newKey(r[write], x))
		}
	}
}

// throughputOf returns, by access, the provisioned or maximum throughput of a table or an index and,
// if it is on demand, its warm throughput. Zero is none.
func throughputOf(x types.GlobalSecondaryIndexDescription) (limits, warm [2]float64) {
	units := func(read, write *int64) [2]float64 { // A maximum of -1 is none.
		return [2]float64{float64(max(0, aws.ToInt64(read))), float64(max(0, aws.ToInt64(write)))}
	}
	if p := x.ProvisionedThroughput; p != nil && aws.ToInt64(p.WriteCapacityUnits) > 0 {
		return units(p.ReadCapacityUnits, p.WriteCapacityUnits), warm
	}
	if most := x.OnDemandThroughput; most != nil {
		limits = units(most.MaxReadRequestUnits, most.MaxWriteRequestUnits)
	}
	if w := x.WarmThroughput; w != nil {
		warm = units(w.ReadUnitsPerSecond, w.WriteUnitsPerSecond)
	}
	return limits, warm
}

// hotRest is long enough for a partition that the application nearly fills to regain a reserve.
const hotRest = 2 * time.Second

// hot notes that one partition of the table or of an index is at its limit.
//
// The application may be using that partition. There is no telling which other requests go to it,
// so the migration yields on the whole table or index. But if only the migration writes the table,
// the throttled requests back off by themselves, and hot undoes the cuts of [table.unexplained].
func (t *table) hot(now, sent time.Time, a access, index string) {
	if m := t.resource(index)[a]; !m.exclusive {
		news := m.limit > 0 && !sent.Before(m.restTo)
		if t.limited(now, sent, a, index); news {
			m.cutKeys(now)
			m.restTo = now.Add(hotRest)
		}
		return
	}
	t.hotUntil = now.Add(30 * time.Second)
	for _, r := range t.resources {
		if m := r[a]; m.guessed {
			m.cutAt, m.guessed = time.Time{}, false
		}
	}
}

// limited notes that the table or an index is out of capacity as a whole.
func (t *table) limited(now, sent time.Time, a access, index string) {
	m := t.resource(index)[a]
	m.cut(now, sent)
	if m.guessed = false; a == write {
		t.hotUntil = time.Time{}
	}
}

// unexplained notes throttling that came with no reason, as a batch's unprocessed items do. Unless
// a hot partition is known, it cuts the rate of the table or index that is nearest to its limit,
// which is the guess that is safest for the application.
func (t *table) unexplained(now, sent time.Time, a access) {
	var nearest *meter
	for _, r := range t.resources {
		// Under its warm throughput, a table that only the migration writes can only have a hot partition.
		m := r[a]
		if m.limit > 0 && (m.whole > 0 || !m.exclusive) && (nearest == nil || m.recentRate(now)/m.limit > nearest.recentRate(now)/nearest.limit) {
			nearest = m
		}
	}
	if nearest == nil || nearest.exclusive && now.Before(t.hotUntil) {
		return
	}
	nearest.guessed = nearest.guessed || nearest.cutAt.IsZero()
	nearest.cut(now, sent)
}
