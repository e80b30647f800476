package decl

import (
	"maps"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/access-patterns/cost"
	"github.com/keyshift-dev/keyshift/design"
)

// Load is the data and traffic that a user expects of an entity. It sizes capacity and prices
// the design, and never chooses a key. A zero is a figure that the user did not give.
type Load struct {
	cost.Entity
	// Gets and Writes are the mean rates of reads by key, and of creates and deletes.
	Gets, Writes float64
	// PeakGets and PeakWrites are the busiest rates, as multiples of the means.
	PeakGets, PeakWrites float64
	// Transactional says that the application writes the records in transactions.
	Transactional bool
	Updates       []Update
}

// Update is the mean rate of writes that change only these fields.
type Update struct {
	PerSecond float64
	Fields    []string
}

// Get returns the read of one record by its key, as a query.
func (e *Entity) Get() design.Query {
	return design.Query{ID: "get " + e.ID, Members: []design.Member{{Entity: e.ID}}, Equal: e.Key}
}

// Workload returns the rates and sizes of the declarations that have no fault.
func (m *Model) Workload() cost.Workload {
	w := cost.Workload{Entities: map[string]cost.Entity{}}
	for _, p := range m.Patterns {
		if p.Kind == Feed || p.Faults.Err() != nil {
			continue
		}
		r := cost.Read{Traffic: p.traffic(p.ID, p.PerSecond, p.Peak), Query: p.Query, Returns: p.Returns}
		for _, f := range p.Filters {
			r.Filters = append(r.Filters, cost.Filter{Field: f.Field, Parameter: f.Param != nil})
		}
		if p.Kind == Lookup {
			r.Returns = 1
		}
		w.Reads = append(w.Reads, r)
	}
	for _, e := range m.Entities {
		if e.Faults.Err() != nil {
			continue
		}
		w.Entities[e.ID], w.Writes = e.Load.Entity, slices.Concat(w.Writes, m.ownWrites(e), m.keptWrites(e))
		if get := e.Get(); e.Load.Gets > 0 {
			w.Reads = append(w.Reads, cost.Read{Traffic: e.traffic(get.ID, e.Load.Gets, e.Load.PeakGets), Query: get, Returns: 1})
		}
	}
	return w
}

func (s *Site) traffic(id string, mean, peak float64) cost.Traffic {
	return cost.Traffic{ID: id, Place: s.Place, PerSecond: mean, Peak: mean * peak}
}

// ownWrites returns the writes that the application makes of an entity.
func (m *Model) ownWrites(e *Entity) (all []cost.Write) {
	owns := slices.ContainsFunc(m.Entities, func(kept *Entity) bool { return kept.Keep != nil && kept.Keep.Owner == e.ID })
	add := func(id string, perSecond float64, w cost.Write) {
		w.Traffic, w.Entity, w.Transaction = e.traffic(id, perSecond, e.Load.PeakWrites), e.ID, e.Load.Transactional || owns || e.Sentinels != nil
		all = append(all, w)
	}
	if e.Load.Writes > 0 {
		add("write "+e.ID, e.Load.Writes, cost.Write{})
	}
	for _, u := range e.Load.Updates {
		add(strings.TrimSpace("update "+e.ID+" "+strings.Join(u.Fields, ", ")), u.PerSecond, cost.Write{Update: true, Changes: u.Fields})
	}
	return all
}

// keptWrites returns the writes that stores make of a kept entity, for each write of its owner that
// can change it. An owner is taken to have as many elements as the two Counts say, or else one.
func (m *Model) keptWrites(e *Entity) (all []cost.Write) {
	if e.Keep == nil || m.Entity(e.Keep.Owner) == nil {
		return nil
	}
	k, owner, each := e.Keep, m.Entity(e.Keep.Owner), 1.0
	if k.Each != "" && !k.Totals() && min(e.Load.Count, owner.Load.Count) > 0 {
		each = e.Load.Count / owner.Load.Count
	}
	matters := func(field string) bool {
		return e.Field(field) != nil || slices.Contains(slices.AppendSeq(slices.Collect(maps.Values(k.Fields)), maps.Values(k.Sums)), field) ||
			slices.ContainsFunc(k.When, func(c design.Condition) bool { return c.Field == field })
	}
	for _, w := range m.ownWrites(owner) {
		if w.Update && w.Changes != nil && !slices.ContainsFunc(w.Changes, matters) {
			continue
		}
		w.ID, w.Entity, w.PerSecond, w.Peak = e.ID+", on "+w.ID, e.ID, w.PerSecond*each, w.Peak*each
		w.Update, w.Changes = k.Totals(), nil
		all = append(all, w)
	}
	return all
}

// CapacityFindings returns the declarations' remarks. If their figures make sense, it adds
// what is wrong with each stage's capacity at the last step of the history.
func (m *Model) CapacityFindings(h design.History, stages ...design.Stage) design.Findings {
	var found design.Findings
	for _, s := range m.sites() {
		found = append(found, s.Remarks...)
	}
	if found.Err() != nil {
		return found
	}
	if len(stages) == 0 {
		stages = []design.Stage{{}}
	}
	return append(found, m.Workload().Findings(h, stages...)...)
}
