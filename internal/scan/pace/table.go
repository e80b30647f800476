package pace

import (
	"context"
	"fmt"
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
	hotUntil  [2]time.Time         // by access: until when a hot partition explains throttling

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
		r = &resource{newMeter(t.label(index, read)), newMeter(t.label(index, write))}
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
			t.resource("").setLimits(out.Table.ProvisionedThroughput, out.Table.OnDemandThroughput, p.parties)
			for _, x := range out.Table.GlobalSecondaryIndexes {
				t.resource(aws.ToString(x.IndexName)).setLimits(x.ProvisionedThroughput, x.OnDemandThroughput, p.parties)
			}
		}
	})
}

func (r *resource) setLimits(provisioned *types.ProvisionedThroughputDescription, most *types.OnDemandThroughput, parties int) {
	var limits [2]int64
	if most != nil {
		limits = [2]int64{aws.ToInt64(most.MaxReadRequestUnits), aws.ToInt64(most.MaxWriteRequestUnits)}
	}
	if provisioned != nil && aws.ToInt64(provisioned.WriteCapacityUnits) > 0 {
		limits = [2]int64{aws.ToInt64(provisioned.ReadCapacityUnits), aws.ToInt64(provisioned.WriteCapacityUnits)}
	}
	for a, m := range r {
		m.setLimit(time.Now(), float64(max(0, limits[a])), parties) // A maximum of -1 is none.
	}
}

// hot notes that one partition of the table or of an index is at its limit. That is no reason to
// slow the whole table, so it undoes the cuts that [table.unexplained] made.
func (t *table) hot(now time.Time, a access) {
	t.hotUntil[a] = now.Add(30 * time.Second)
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
	m.guessed, t.hotUntil[a] = false, time.Time{}
}

// unexplained notes throttling that came with no reason, as a batch's unprocessed items do. Unless
// a hot partition is known, it cuts the rate of the table or index that is nearest to its limit,
// which is the guess that is safest for the application.
func (t *table) unexplained(now, sent time.Time, a access) {
	var nearest *meter
	for _, r := range t.resources {
		if m := r[a]; m.limit > 0 && (nearest == nil || m.recentRate(now)/m.limit > nearest.recentRate(now)/nearest.limit) {
			nearest = m
		}
	}
	if nearest == nil || now.Before(t.hotUntil[a]) {
		return
	}
	nearest.guessed = nearest.guessed || nearest.cutAt.IsZero()
	nearest.cut(now, sent)
}
