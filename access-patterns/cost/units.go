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
			l.operations = append(l.operations, operation{write.Traffic, true, write.charges(items)})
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
	perWeight := cmp.Or(r.Returns, returns(plan)) / total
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
		charges = append(charges, charge{it, it.entry(leg.Index.Name), design.Rate{Read: units}})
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
func (w Write) charges(items []*item) []charge {
	var charges []charge
	primary := items[0]
	transaction := w.Transaction || w.Update || len(items) > 1 || primary.entity.Version != ""
	if len(items) > 1 || w.Update {
		en := primary.entries[0]
		charges = append(charges, charge{primary, en, design.Rate{Read: float64(ddb.ReadUnits(en.size))}})
	}
	for _, it := range items {
		for _, en := range it.entries {
			units := float64(w.touches(it, en)*ddb.WriteUnits(en.size)) * en.listed
			if en.index.Name == "" && transaction {
				units *= 2
			}
			if units > 0 {
				charges = append(charges, charge{it, en, design.Rate{Write: units}})
			}
		}
	}
	return charges
}

// touches returns how many times a write puts or deletes an index entry: twice if the entry's key
// changes.
func (w Write) touches(it *item, en entry) int {
	if !w.Update {
		return 1
	}
	changed := w.changed(it.entity)
	among := func(names []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(changed, name) })
	}
	moves := func(p design.Path) bool { return among(codec.PathInputs(&p)) }
	rekeyed := slices.ContainsFunc(en.index.Keys(), func(a design.Attribute) bool { return slices.Contains(changed, a.Name) })
	if en.path != nil {
		rekeyed = moves(*en.path)
	}
	switch {
	case moves(it.copy.Paths[0]) || rekeyed:
		return 2
	case en.index.Projection == design.ProjectAll || among(en.index.Include):
		return 1
	}
	return 0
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
	for _, name := range []string{e.Version, e.Updated} {
		if name != "" {
			changed = append(changed, name)
		}
	}
	return changed
}
