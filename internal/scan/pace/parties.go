package pace

import "time"

// Share makes the pacer one of several equal parties: it takes its part of the
// caps, and of each table's provisioned or maximum throughput.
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

// AddUsage counts capacity that other parties consumed, under no table's name.
func (p *Pacer) AddUsage(readUnits, writeUnits float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.table("").resource("")
	r[read].used += readUnits
	r[write].used += writeUnits
}
