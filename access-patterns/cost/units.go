package cost

import (
	"cmp"
	"math"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// charge is what one call of an operation consumes in one table or index.
type charge struct {
	item  *item
	entry entry
	units design.Rate
	// hottest is the fraction of those units that the busiest partition key takes, or 0 if that is
	// not known. worst is the most that it could be, given only what is declared.
	hottest, worst float64
}

func newCharge(it *item, en entry, units design.Rate) charge {
	return charge{it, en, units, en.hottest, en.worst}
}

func (c charge) resource() design.Resource { return billed(c.item.table, c.entry.index) }

// operation is a read or a write, priced under one design.
type operation struct {
	Traffic
	write   bool
	charges []charge
}

// load is a workload, priced under one design.
type load struct {
	Workload
	design *design.Design
	// items holds each entity's, with the one that is read first.
	items      map[string][]*item
	operations []operation
}

// lay prices the workload under a design. Reads that it does not serve, and
// writes of entities that it lacks, are left out.
func (w Workload) lay(d *design.Design) *load {
	l := &load{Workload: w, design: d, items: map[string][]*item{}}
	for i := range d.Entities {
		e := &d.Entities[i]
		l.items[e.ID] = w.Entities[e.ID].items(d, e)
	}
	for _, r := range w.Reads {
		if plan := d.Serve(r.Query); plan != nil {
			l.operations = append(l.operations, operation{Traffic: r.Traffic, charges: l.read(r, plan)})
		}
	}
	for _, write := range w.Writes {
		if items := l.items[write.Entity]; items != nil {
			l.operations = append(l.operations, operation{write.Traffic, true, write.charges(w, items)})
		}
	}
	return l
}

func (l *load) item(e *design.Entity, c *design.Copy) *item {
	items := l.items[e.ID]
	return items[slices.IndexFunc(items, func(it *item) bool { return it.copy == c })]
}

// read prices one call of a read. It divides the call's records among the entities of the plan,
// and rounds up the bytes of each request. Items that a request discards are counted in proportion
// to their entity's Count.
func (l *load) read(r Read, plan *design.Plan) []charge {
	weight := l.weights(plan)
	total := 0.0
	for _, leg := range plan.Legs {
		for _, s := range leg.Sources {
			total += weight(s.Entity)
		}
	}
	perWeight := l.scanned(r, plan) / total
	var charges []charge
	for _, leg := range plan.Legs {
		bytes := 0.0
		add := func(e *design.Entity, c *design.Copy) {
			bytes += perWeight * weight(e) * float64(l.item(e, c).entry(leg.Index.Name).size)
		}
		for _, s := range leg.Sources {
			add(s.Entity, s.Copy)
		}
		for _, o := range leg.Others {
			if len(leg.Sources) > 1 || !codec.ByKey(leg.Sources[0]) {
				add(o.Entity, o.Copy)
			}
		}
		units := float64(leg.Shards * ddb.ReadUnits(int(math.Round(bytes/float64(leg.Shards)))))
		if !r.Query.Consistent {
			units /= 2
		}
		it := l.item(leg.Sources[0].Entity, leg.Sources[0].Copy)
		c := newCharge(it, it.entry(leg.Index.Name), design.Rate{Read: units})
		c.worst = 0
		// The entities share a partition key, so what is declared for any of them holds for the read.
		for _, s := range leg.Sources {
			c.hottest = max(c.hottest, l.item(s.Entity, s.Copy).entry(leg.Index.Name).hottest)
		}
		charges = append(charges, c)
	}
	return charges
}

// weights returns each entity's share of what a plan reads: its number of records, or an equal
// share if any of those numbers is not declared.
func (l *load) weights(plan *design.Plan) func(*design.Entity) float64 {
	records := func(e *design.Entity) float64 { return l.Entities[e.ID].Count }
	for _, leg := range plan.Legs {
		if slices.ContainsFunc(leg.Sources, func(s *design.Source) bool { return records(s.Entity) == 0 }) ||
			slices.ContainsFunc(leg.Others, func(o design.Other) bool { return records(o.Entity) == 0 }) {
			return func(*design.Entity) float64 { return 1 }
		}
	}
	return records
}

// returns is the number of records that a call is taken to read, if its pattern does not say.
func returns(plan *design.Plan) float64 {
	n := 0.0
	for _, leg := range plan.Legs {
		for _, s := range leg.Sources {
			if !codec.ByKey(s) {
				return defaultReturns
			}
			n++
		}
	}
	return n
}

// charges prices a write as the store makes it. An update, or a record of several items, is read
// first and then written in a transaction. A record with a version needs only the transaction,
// whose token makes sure that it is applied once.
func (w Write) charges(all Workload, items []*item) []charge {
	var charges []charge
	primary := items[0]
	transaction := w.Transaction || w.Update || len(items) > 1 || primary.entity.Version != ""
	if len(items) > 1 || w.Update {
		en := primary.entries[0]
		charges = append(charges, newCharge(primary, en, design.Rate{Read: float64(ddb.ReadUnits(en.size))}))
	}
	for _, it := range items {
		for _, en := range it.entries {
			writes, crosses := w.writesOf(all, it, en)
			units := writes * float64(ddb.WriteUnits(en.size))
			if en.index.Name == "" && transaction {
				units *= 2
			}
			c := newCharge(it, en, design.Rate{Write: units})
			if crosses {
				// The delete and the put go to different partitions, so none gets more than one of them.
				c.hottest, c.worst = min(c.hottest, 0.5), min(c.worst, 0.5)
			}
			if units > 0 {
				charges = append(charges, c)
			}
		}
	}
	return charges
}

// writesOf returns how many times, on average, a write puts or deletes an entry: twice if the entry's
// key changes. crosses says that it then moves to another partition.
func (w Write) writesOf(all Workload, it *item, en entry) (writes float64, crosses bool) {
	paths := []*design.Path{&it.copy.Paths[0]}
	if en.path != nil {
		paths = append(paths, en.path)
	}
	if !w.Update {
		// Records that pass through a sparse index, as jobs do through a queue, are mostly created in
		// it, however few of them it holds at one time.
		return max(en.listed, min(1, all.passing(it.entity, paths)/all.created(w.Entity))), false
	}
	changed := w.changed(it.entity)
	among := func(names []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(changed, name) })
	}
	rekeyed := slices.ContainsFunc(paths, func(p *design.Path) bool { return among(p.Fields()) }) ||
		en.path == nil && slices.ContainsFunc(en.index.Keys(), func(a design.Attribute) bool { return slices.Contains(changed, a.Name) })
	switch {
	case rekeyed:
		writes, crosses = 2*en.listed, en.path != nil && among(en.path.PartitionFields())
	case en.index.Projection == design.ProjectAll || among(en.index.Include):
		writes = en.listed
	}
	return max(writes, w.crossing(all, it.entity, paths)), crosses
}

// crossing returns the fraction of these updates that take a record into or out of a sparse path.
// Every change of a boolean does. So may that of another field, unless it has many values.
func (w Write) crossing(all Workload, e *design.Entity, paths []*design.Path) (fraction float64) {
	for _, p := range paths {
		for _, c := range p.When {
			if !slices.Contains(w.Changes, c.Field) && !slices.ContainsFunc(w.Changes, func(name string) bool { return computes(e, c.Field, name) }) {
				continue
			}
			share := 0.0
			if c.Equals != (design.Value{}) {
				share = all.Entities[e.ID].share(e.Field(c.Field))
			}
			fraction = max(fraction, min(1, 2*cmp.Or(share, 1)))
		}
	}
	return fraction
}

// computes reports whether the entity computes one field from another.
func computes(e *design.Entity, output, input string) bool {
	return slices.ContainsFunc(e.Fills, func(f design.Fill) bool {
		return f.Kind == design.Computed && slices.Contains(f.Outputs, output) && slices.Contains(f.Inputs, input)
	})
}

// passing returns how many updates a second take a record into or out of a sparse path.
func (w Workload) passing(e *design.Entity, paths []*design.Path) (perSecond float64) {
	for _, write := range w.Writes {
		if write.Entity == e.ID && write.Update {
			perSecond += write.PerSecond * write.crossing(w, e, paths)
		}
	}
	return perSecond
}

// created returns the rate of an entity's creates and deletes. It is never zero, so that it can divide.
func (w Workload) created(entity string) float64 {
	perSecond := math.SmallestNonzeroFloat64
	for _, write := range w.Writes {
		if write.Entity == entity && !write.Update {
			perSecond += write.PerSecond
		}
	}
	return perSecond
}

// changed returns the fields that an update changes, with those that the store sets.
func (w Write) changed(e *design.Entity) []string {
	changed := slices.Clone(w.Changes)
	if changed == nil {
		keyed := codec.KeyedFields(e)
		for _, f := range e.Fields {
			if !slices.Contains(keyed, f.Name) {
				changed = append(changed, f.Name)
			}
		}
	}
	for _, f := range e.Fills {
		if f.Kind == design.Computed && e.Overlap(f.Inputs, w.Changes) {
			changed = append(changed, f.Outputs...)
		}
	}
	for _, name := range []string{e.Version, e.Updated} {
		if name != "" {
			changed = append(changed, name)
		}
	}
	return changed
}
