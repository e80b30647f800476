// Package pace makes a migration share its tables' capacity with the application.
//
// A [Pacer] wraps a DynamoDB client. Each request of that client waits for capacity (admit.go), is
// sent and retried (retry.go), and is charged what DynamoDB says it consumed (charge.go). Read
// pace.go first, and meter.go for how the rate is found.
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
