package decl

import (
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
		w.Entities[e.ID], w.Writes = e.Load.Entity, append(w.Writes, e.writes()...)
		if get := e.Get(); e.Load.Gets > 0 {
			w.Reads = append(w.Reads, cost.Read{Traffic: e.traffic(get.ID, e.Load.Gets, e.Load.PeakGets), Query: get, Returns: 1})
		}
	}
	return w
}

func (s *Site) traffic(id string, mean, peak float64) cost.Traffic {
	return cost.Traffic{ID: id, Place: s.Place, PerSecond: mean, Peak: mean * peak}
}

func (e *Entity) writes() (all []cost.Write) {
	add := func(id string, perSecond float64, w cost.Write) {
		w.Traffic, w.Entity, w.Transaction = e.traffic(id, perSecond, e.Load.PeakWrites), e.ID, e.Load.Transactional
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
