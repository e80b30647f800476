package pace

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// await blocks until the timer fires, wake is signalled, or it can send on turn. Any of the three
// may be nil. It gives up when the context ends, or the channel given to [Until] closes.
func await(ctx context.Context, ready <-chan time.Time, wake <-chan struct{}, turn chan<- struct{}) error {
	stop, _ := ctx.Value(untilKey{}).(<-chan struct{})
	select {
	case <-ready:
	case <-wake:
	case turn <- struct{}{}:
	case <-stop:
		return ErrStopped
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

// errKeysCut says that the rate of keys was cut while a request waited, so that it must wait for its
// partitions again.
var errKeysCut = errors.New("the rate of keys was cut")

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

// admit waits until every table and index that the request uses has capacity, and reserves the
// request's expected cost. Requests for one table go in order of arrival.
// The request began to wait for its partitions at placed.
func (p *Pacer) admit(ctx context.Context, r request, placed time.Time) (*ticket, error) {
	p.mu.Lock()
	turn := p.table(r.parts[0].table).turn[r.access]
	p.mu.Unlock()
	if err := await(ctx, nil, nil, turn); err != nil {
		return nil, err
	}
	defer func() { <-turn }()
	for {
		if p.keysCutSince(placed) {
			return nil, errKeysCut
		}
		k, delay, changed := p.reserve(r)
		if k != nil {
			return k, nil
		}
		if err := await(ctx, time.After(delay), changed, nil); err != nil {
			return nil, err
		}
	}
}

func (p *Pacer) keysCutSince(t time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.keysCutAt.After(t)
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
	// Ask again soon, since replies may meanwhile give back some of what was reserved.
	return nil, min(delay, slack/2), p.changed
}

// expect returns the likely cost of a request. Until a reply has shown otherwise, it assumes that a
// write reaches every index.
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
