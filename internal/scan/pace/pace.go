// Package pace makes a migration share its tables' capacity with the application, which comes
// first. Read pace.go first.
//
// A [Pacer] wraps a DynamoDB client. Each request of that client waits for capacity (admit.go), is
// sent and retried (retry.go), and is charged what DynamoDB says it consumed (charge.go). On each
// table and GSI, a migration takes (meter.go):
//
//   - at most 95% of provisioned capacity, or of an on-demand maximum;
//   - on demand, half of the warm throughput at first, and then twice as much every 30 minutes;
//   - for one partition key or one segment, half of a partition's capacity (partition.go);
//   - after DynamoDB has throttled it, 95% of what the application left free.
package pace

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

// Pacer paces the requests of one migration. It starts no goroutine, and is
// safe for concurrent use.
type Pacer struct {
	plain, paced *dynamodb.Client
	writes       *window

	mu       sync.Mutex
	caps     [2]bucket // by access
	paused   bool
	parties  int           // how many workers share the tables' limits
	changed  chan struct{} // closed and replaced when waits may have shortened
	tables   map[string]*table
	reason   string // of the latest wait
	reasonTo time.Time
	// keysCutAt is when a hot partition was last met.
	keysCutAt time.Time
}

// access tells reads from writes, which DynamoDB meters apart.
type access int

const (
	read access = iota
	write
)

func (a access) String() string { return [...]string{"read", "write"}[a] }

// Caps are limits in capacity units a second, over all tables and indexes
// together. Zero is no limit.
type Caps struct{ WCU, RCU float64 }

// Usage is the capacity consumed on a table, or on one of its indexes.
type Usage struct {
	Table string  `json:"table"`
	Index string  `json:"index,omitempty"`
	Read  float64 `json:"read_units"`
	Write float64 `json:"write_units"`
}

// New returns a pacer with no caps, for the endpoint and credentials of client.
func New(client *dynamodb.Client) *Pacer {
	p := &Pacer{writes: newWindow(), plain: client, changed: make(chan struct{}), tables: map[string]*table{}}
	p.paced = dynamodb.New(client.Options(), p.configure)
	p.SetCaps(Caps{})
	return p
}

// Client returns the paced client. It retries a throttled request until its context ends, and a
// conflict or a transient failure for about a minute. The caller must resend the unprocessed part
// of a batch.
//
// If a reply is lost, a conditional write is sent again, and may then fail its condition because
// its first attempt landed.
func (p *Pacer) Client() *dynamodb.Client { return p.paced }

// SetCaps changes the caps, also for requests that are already waiting.
func (p *Pacer) SetCaps(c Caps) {
	p.change(func() {
		now := time.Now()
		p.caps[read].setRate(now, cmp.Or(c.RCU, math.Inf(1)))
		p.caps[write].setRate(now, cmp.Or(c.WCU, math.Inf(1)))
	})
}

// Share makes the pacer one of several workers, each of which takes an equal part of the caps,
// and of each table's provisioned or maximum throughput.
func (p *Pacer) Share(c Caps, parties int) {
	parties = max(1, parties)
	p.SetCaps(Caps{c.WCU / float64(parties), c.RCU / float64(parties)})
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.parties == parties {
		return
	}
	p.parties = parties
	for _, t := range p.tables {
		if !t.describeAt.IsZero() {
			t.describeAt = time.Now()
		}
	}
}

// SetExclusive names the tables that only the migration writes, such as a new table that it is
// filling. It may take all of their warm throughput, where otherwise it leaves half to the
// application. Each call replaces the last.
func (p *Pacer) SetExclusive(tables ...string) {
	p.change(func() {
		for _, name := range tables {
			p.table(name)
		}
		for name, t := range p.tables {
			t.exclusive = slices.Contains(tables, name)
			for _, r := range t.resources {
				r[write].exclusive = t.exclusive
				r[write].adjust(time.Now())
			}
		}
	})
}

// SharedSlowdown returns by what factor the writes would slow down if no table were exclusive.
func (p *Pacer) SharedSlowdown() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	factor := 1.0
	for _, t := range p.tables {
		for _, r := range t.resources {
			shared := *r[write]
			shared.exclusive = false
			factor = max(factor, shared.recentRate(time.Now())/min(shared.ceilings()))
		}
	}
	return factor
}

// Pause holds every request that has not been sent, until [Pacer.Resume].
func (p *Pacer) Pause() { p.change(func() { p.paused = true }) }

// Resume ends a pause.
func (p *Pacer) Resume() { p.change(func() { p.paused = false }) }

// Paused reports whether requests are being held.
func (p *Pacer) Paused() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.paused
}

// change edits the settings, and wakes the waiting requests to look at them again.
func (p *Pacer) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	close(p.changed)
	p.changed = make(chan struct{})
}

// Waiting says what is slowing requests down, or returns "" if nothing is.
func (p *Pacer) Waiting() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.paused:
		return "paused"
	case time.Now().Before(p.reasonTo):
		return p.reason
	}
	return ""
}

// explain records the reason for a wait. The caller holds the lock.
func (p *Pacer) explain(reason string, wait time.Duration) {
	const lingers = 2 * time.Second
	p.reason, p.reasonTo = reason, time.Now().Add(wait+lingers)
}

// Usage returns the capacity consumed so far, in order of table and index. A
// write that failed its condition reports none, and is counted by estimate.
func (p *Pacer) Usage() []Usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	var all []Usage
	for name, t := range p.tables {
		for index, r := range t.resources {
			if r[read].used+r[write].used > 0 {
				all = append(all, Usage{name, index, r[read].used, r[write].used})
			}
		}
	}
	slices.SortFunc(all, func(a, b Usage) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Index, b.Index))
	})
	return all
}

// AddUsage counts capacity that other workers consumed. [Pacer.Usage] lists it with no table name.
func (p *Pacer) AddUsage(readUnits, writeUnits float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.table("").resource("")
	r[read].used += readUnits
	r[write].used += writeUnits
}

// ReadRate returns the read units a second that the table may now be given,
// which is infinite if nothing limits it.
func (p *Pacer) ReadRate(table string) float64 { return p.rate(table, read) }

// WriteRate is [Pacer.ReadRate] for writes.
func (p *Pacer) WriteRate(table string) float64 { return p.rate(table, write) }

// WriteCap returns the cap on write units a second, which is infinite if there is none.
func (p *Pacer) WriteCap() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.caps[write].rate
}

func (p *Pacer) rate(table string, a access) float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(p.caps[a].rate, p.table(table).resource("")[a].rate)
}
