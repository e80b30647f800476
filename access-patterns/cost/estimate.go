package cost

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

const (
	hoursPerMonth = 730
	gigabyte      = 1 << 30
)

// Estimate is what a stage costs in a month of 730 hours, in US dollars. It
// leaves out streams, the ledger, data transfer and the free tier.
type Estimate struct {
	Patterns []Pattern `json:"patterns"`
	// Indexes holds each table, followed by its indexes.
	Indexes []Index `json:"indexes"`
	Monthly float64 `json:"monthly"`
}

// Pattern is the cost of one read or write.
type Pattern struct {
	ID        string  `json:"id"`
	Write     bool    `json:"write,omitempty"`
	PerSecond float64 `json:"per_second"`
	// Units is what one call consumes, over all tables and indexes.
	Units design.Rate `json:"units"`
	// Monthly is its share of the throughput that it uses, idle units included.
	Monthly float64 `json:"monthly"`
}

// Index is the cost of a table or of one index. An LSI has storage alone: its
// throughput is part of its table's.
type Index struct {
	design.Resource
	Local bool `json:"local,omitempty"`
	// Demand is the traffic once the step is applied. Provision may be sized for
	// more, so that the step can go back.
	Demand    design.Demand    `json:"demand"`
	Provision design.Provision `json:"provision,omitzero"`
	Items     float64          `json:"items"`
	Bytes     float64          `json:"bytes"`
	// Reads, Writes and Storage are dollars a month. Storage includes
	// point-in-time recovery, which covers a table and its LSIs.
	Reads   float64 `json:"reads"`
	Writes  float64 `json:"writes"`
	Storage float64 `json:"storage"`
}

// Monthly returns the dollars for reads, writes and storage together.
func (x Index) Monthly() float64 { return x.Reads + x.Writes + x.Storage }

// Index returns the cost of a table or index, which is zero if there is none.
func (e Estimate) Index(r design.Resource) Index {
	if i := slices.IndexFunc(e.Indexes, func(x Index) bool { return x.Resource == r }); i >= 0 {
		return e.Indexes[i]
	}
	return Index{}
}

// Estimate returns the cost of a stage that has applied a step of the history.
// It is zero if there is no such step.
func (w Workload) Estimate(h design.History, number int, stage design.Stage) Estimate {
	if h.Step(number) == nil {
		return Estimate{}
	}
	var e Estimate
	l := w.lay(codec.Applied(h, number))
	used, sized := l.demand(stage), w.Demand(h, number, stage)
	for i := range h.Step(number).Design.Tables {
		t := &h.Step(number).Design.Tables[i]
		for _, index := range append([]design.Index{*t.Primary()}, t.Indexes...) {
			x := Index{Resource: design.Resource{Table: t.Name, Index: index.Name}, Local: index.Local}
			if !x.Local {
				x.Demand, x.Provision = used[x.Resource], stage.Capacity.Provision(t, index.Name, sized[x.Resource])
			}
			x.Items, x.Bytes = l.stored(x.Resource, stage)
			x.price(stage.Prices.WithDefaults())
			e.Indexes, e.Monthly = append(e.Indexes, x), e.Monthly+x.Monthly()
		}
	}
	for _, op := range l.operations {
		e.Patterns = append(e.Patterns, e.pattern(op, stage))
	}
	return e
}

// stored returns the entries of a table or index, and the bytes billed for them.
func (l *load) stored(r design.Resource, stage design.Stage) (items, bytes float64) {
	for _, e := range l.design.Entities {
		for _, it := range l.items[e.ID] {
			if en := it.entry(r.Index); it.table.Name == r.Table {
				n := l.records(e.ID, stage) * en.listed
				items, bytes = items+n, bytes+n*float64(en.size+itemOverhead)
			}
		}
	}
	return items, bytes
}

func (x *Index) price(p design.Prices) {
	x.Storage = x.Bytes / gigabyte * p.StorageGB
	if x.Index == "" || x.Local {
		x.Storage += x.Bytes / gigabyte * p.BackupGB
	}
	mean := x.Demand.Mean
	if x.Provision.Mode == design.OnDemand {
		const millions = hoursPerMonth * 3600 / 1e6
		x.Reads, x.Writes = mean.Read*millions*p.MillionReads, mean.Write*millions*p.MillionWrites
		return
	}
	held := func(used float64, floor, ceiling int) float64 {
		if x.Provision.Mode != design.Autoscaled {
			return float64(floor)
		}
		return min(max(used*100/float64(x.Provision.Utilization), float64(floor)), float64(ceiling))
	}
	x.Reads = held(mean.Read, x.Provision.Units.Read, x.Provision.Max.Read) * hoursPerMonth * p.ReadHour
	x.Writes = held(mean.Write, x.Provision.Units.Write, x.Provision.Max.Write) * hoursPerMonth * p.WriteHour
}

func (e Estimate) pattern(op operation, stage design.Stage) Pattern {
	p := Pattern{ID: op.ID, Write: op.write, PerSecond: op.PerSecond * trafficScale(stage)}
	share := func(dollars, units, all float64) float64 {
		if all == 0 {
			return 0
		}
		return dollars * units * p.PerSecond / all
	}
	for _, c := range op.charges {
		x := e.Index(c.resource())
		p.Units = plus(p.Units, c.units, 1)
		p.Monthly += share(x.Reads, c.units.Read, x.Demand.Mean.Read) + share(x.Writes, c.units.Write, x.Demand.Mean.Write)
	}
	return p
}
