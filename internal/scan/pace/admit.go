package pace

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// await waits for a timer, a signal or a turn, any of which may be nil.
func await(ctx context.Context, ready <-chan time.Time, wake <-chan struct{}, turn chan<- struct{}) error {
	giveUp, _ := ctx.Value(untilKey{}).(<-chan struct{})
	select {
	case <-ready:
	case <-wake:
	case turn <- struct{}{}:
	case <-giveUp:
		return ErrGaveUp
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

// ticket is the capacity set aside for one attempt.
type ticket struct {
	request
	sent     time.Time
	reserved []reservation
}

type reservation struct {
	meter *meter
	units float64
}

// admit waits until no meter that the request draws on is in debt, and charges
// each its expected cost. Requests for one table go in order of arrival.
func (p *Pacer) admit(ctx context.Context, r request) (*ticket, error) {
	for _, part := range r.parts {
		if err := p.describe(ctx, part.table); err != nil {
			return nil, err
		}
	}
	p.mu.Lock()
	turn := p.table(r.parts[0].table).turn[r.access]
	p.mu.Unlock()
	if err := await(ctx, nil, nil, turn); err != nil {
		return nil, err
	}
	defer func() { <-turn }()
	for {
		k, delay, changed := p.reserve(r)
		if k != nil {
			return k, nil
		}
		if err := await(ctx, time.After(delay), changed, nil); err != nil {
			return nil, err
		}
	}
}

// reserve returns a ticket, or else how long to wait before asking again.
func (p *Pacer) reserve(r request) (*ticket, time.Duration, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.paused {
		return nil, math.MaxInt64, p.changed
	}
	now, limit := time.Now(), &p.caps[r.access]
	k := &ticket{request: r, sent: now, reserved: p.expect(r)}
	delay := limit.delay(now)
	var slowest *meter
	for _, c := range k.reserved {
		if d := c.meter.wait(now); d > delay {
			delay, slowest = d, c.meter
		}
	}
	switch {
	case slowest != nil:
		p.explain(slowest.why(), delay)
	case delay > 0:
		p.explain(fmt.Sprintf("%ss are capped at %.0f units a second", r.access, limit.rate), delay)
	default:
		for _, c := range k.reserved {
			c.meter.take(c.units)
			limit.tokens -= c.units
		}
		return k, 0, nil
	}
	// Replies in the meantime may give back some of what was set aside.
	return nil, min(delay, slack/2), p.changed
}

// expect returns the likely cost of a request. Until a reply has told, a write
// is taken to reach every index.
func (p *Pacer) expect(r request) []reservation {
	var all []reservation
	for _, part := range r.parts {
		t := p.table(part.table)
		t.resource("")
		learnt := t.costs[r.operation]
		for index, res := range t.resources {
			switch {
			case learnt[index] > 0:
				all = append(all, reservation{res[r.access], learnt[index] * part.size})
			case learnt == nil && (index == "" || r.access == write):
				all = append(all, reservation{res[r.access], part.size})
			}
		}
	}
	return all
}

// settle replaces a ticket's reservation with what the attempt consumed.
func (p *Pacer) settle(k *ticket, r reply, f failure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for _, c := range k.reserved {
		c.meter.tokens += c.units
		p.caps[k.access].tokens += c.units
	}
	for _, c := range r.consumed {
		p.chargeTable(now, k, c, len(r.unprocessed) == 0)
	}
	if f.charged {
		for _, part := range k.parts {
			t := p.table(part.table)
			p.charge(now, k.access, t.resource(""), part.size*max(1, t.costs[k.operation][""]))
		}
	}
	for _, name := range r.unprocessed {
		p.table(name).unexplained(now, k.sent, k.access)
		p.explain("DynamoDB is throttling part of each batch for table "+name, 0)
	}
	if f.kind == throttled {
		p.throttled(now, k, f.reasons)
	}
}

func (p *Pacer) charge(now time.Time, a access, r *resource, units float64) {
	r[a].consume(now, units)
	r[a].tokens -= units
	p.caps[a].tokens -= units
}

// chargeTable charges one table and its indexes. A whole reply also teaches
// what to expect of the next request.
func (p *Pacer) chargeTable(now time.Time, k *ticket, c types.ConsumedCapacity, whole bool) {
	t := p.table(aws.ToString(c.TableName))
	units := map[string]float64{"": aws.ToFloat64(c.CapacityUnits)} // An LSI draws on its table.
	for index, x := range c.GlobalSecondaryIndexes {
		units[index] = aws.ToFloat64(x.CapacityUnits)
		units[""] -= units[index]
	}
	for index, n := range units {
		p.charge(now, k.access, t.resource(index), n)
	}
	size := k.size(t.name)
	if !whole || size == 0 {
		return
	}
	weight := 0.1
	if t.costs[k.operation] == nil {
		t.costs[k.operation], weight = costs{}, 1
	}
	learnt := t.costs[k.operation]
	for index := range t.resources {
		learnt[index] += weight * (units[index]/size - learnt[index])
	}
}

// throttled slows whatever the reasons name.
func (p *Pacer) throttled(now time.Time, k *ticket, reasons []reason) {
	if len(reasons) == 0 {
		for _, part := range k.parts {
			p.table(part.table).unexplained(now, k.sent, k.access)
			p.explain("DynamoDB is throttling requests for table "+part.table, 0)
		}
	}
	for _, r := range reasons {
		t := p.table(k.parts[0].table)
		if k.size(r.table) > 0 {
			t = p.table(r.table)
		}
		if r.hot {
			t.hot(now, k.access)
			p.explain("a hot partition has used up "+t.label(r.index, k.access), 0)
		} else {
			t.limited(now, k.sent, k.access, r.index)
			p.explain(t.resource(r.index)[k.access].why(), 0)
		}
	}
}
