// Package cost turns declared rates and sizes into capacity units, dollars and findings, by the
// rules in DynamoDB's developer guide. It never chooses a key. A model builds its own [Workload],
// and most programs need only the [Estimate]. In the source, read workload.go and then units.go.
//
// What is counted:
//
//   - A query reads the bytes of each request in units of 4 KB, halved unless it is consistent.
//     Each shard, and each field of an AnyOf, is a request, and the records are taken to divide
//     evenly among them. Items that it discards are paid for, in proportion to their Count.
//   - A create or a delete writes each item of the record in units of 1 KB, and its entry in each
//     index that lists it.
//   - An update is one consistent read, and the item. An index pays twice if its key changes, once
//     if a projected attribute does, and otherwise nothing.
//   - An update of the field in a sparse index's condition adds or removes an entry. Records are
//     taken to be created in that index as often as such updates happen.
//   - A transaction doubles the table's write units. The store uses one for an update, for a record
//     with a version, and for a record of several items, which it also reads first. Index writes
//     are counted once, since AWS does not say.
//   - An LSI's reads and writes count against its table.
//   - Until a move's contract step, every write goes to both layouts. Both are sized for the reads,
//     so that a cutover can go back.
//   - Storage is each item and index entry, plus 100 bytes. Point-in-time recovery covers the table
//     and its LSIs.
//
// Retries, failed conditions, streams, the ledger, warm throughput, data transfer and the free tier
// are not counted. Autoscaled capacity is priced at what the mean traffic needs.
package cost

import (
	"cmp"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// Workload is what a model's declarations say about its data and traffic. A
// zero number is one that they do not give.
type Workload struct {
	Entities map[string]Entity
	Reads    []Read
	Writes   []Write
}

// Entity describes the stored records of an entity.
type Entity struct {
	Place string
	// Count is the number of records, and PerPartition the number in the table's
	// largest partition.
	Count, PerPartition float64
	// Size is the bytes of a typical record, before Keyshift adds its keys, and
	// FieldSizes those of single values.
	Size       int
	FieldSizes map[string]int
	// Presence is the share of the records that have an optional field, or that
	// meet a condition on it.
	Presence map[string]float64
	// Distinct is the number of values of a field. Hottest is the share of
	// records and traffic that its commonest value has, if more than an even one.
	Distinct, Hottest map[string]float64
}

// Traffic is how often an operation happens.
type Traffic struct {
	ID, Place string
	// PerSecond is the mean, and Peak the rate at the busiest time.
	PerSecond, Peak float64
}

// Read is a pattern that reads.
type Read struct {
	Traffic
	Query design.Query
	// Returns is the number of records that one call returns.
	Returns float64
	Filters []Filter
}

// Filter is a field that a read tests after it has paid for the record: against a parameter, or else a condition.
type Filter struct {
	Field     string
	Parameter bool
}

// Write is one kind of write of an entity.
type Write struct {
	Traffic
	Entity string
	// Update marks a write that reads a record and changes it. Any other creates
	// or deletes one.
	Update bool
	// Changes lists the fields that an update changes. Nil means all that are in
	// no key.
	Changes []string
	// Transaction says that the application writes it along with other records.
	Transaction bool
}

// defaultReturns stands in for Returns, unless a read is by the whole key.
const defaultReturns = 10

func (t Traffic) peak() float64 { return max(t.Peak, t.PerSecond) }

// share returns the fraction of the records that have one typical value of a field, or 0 if that
// is not known.
func (w Entity) share(f *design.Field) float64 {
	if n := w.Distinct[f.Name]; n > 0 {
		return 1 / n
	}
	if f.Type == design.Bool {
		return 0.5
	}
	return 0
}

// listed returns the fraction of the records that a sparse path lists. That is all of them, unless
// the declarations say otherwise.
func (w Entity) listed(e *design.Entity, p *design.Path) float64 {
	part := 1.0
	for i := range e.Fields {
		f := &e.Fields[i]
		at := slices.IndexFunc(p.When, func(c design.Condition) bool { return c.Field == f.Name })
		switch {
		case at >= 0 && p.When[at].Equals != (design.Value{}):
			part *= cmp.Or(w.Presence[f.Name], w.share(f), 1)
		case at >= 0 || f.Optional && slices.Contains(p.Fields(), f.Name):
			part *= cmp.Or(w.Presence[f.Name], 1)
		}
	}
	return part
}

// hottest returns the fraction of a path's records and traffic that its busiest partition key gets
// before sharding, or 0 if that is not known. It assumes that the key's fields are independent.
func (w Entity) hottest(e *design.Entity, p *design.Path) float64 {
	part, fields := 1.0, p.PartitionFields()
	for _, name := range fields {
		f := e.Field(name)
		part *= cmp.Or(w.Hottest[f.Name], w.share(f))
	}
	switch {
	case part > 0 || w.Count == 0:
		return part
	case covers(fields, e.Layout.Key):
		return 1 / w.Count
	case slices.Equal(fields, e.Layout.Copies[0].Paths[0].PartitionFields()):
		return min(1, w.PerPartition/w.Count)
	}
	return 0
}

// worst is [Entity.hottest] if the worst is true of all that is not declared: that a field of the
// partition key has one busy value, and that the value of a condition is its field's busiest. It is 0
// unless the declarations make a key of the path a suspect.
func (w Entity) worst(e *design.Entity, p *design.Path) float64 {
	part, suspect := 1.0, false
	for _, name := range p.PartitionFields() {
		f := e.Field(name)
		known := cmp.Or(w.Hottest[f.Name], w.share(f))
		part, suspect = part*cmp.Or(known, 1), suspect || w.Hottest[f.Name]+w.Distinct[f.Name] > 0
	}
	for _, c := range p.When {
		f := e.Field(c.Field)
		if assumed := w.share(f); c.Equals != (design.Value{}) && w.Presence[f.Name] == 0 && assumed > 0 && w.Hottest[f.Name] > assumed {
			part, suspect = part*w.Hottest[f.Name]/assumed, suspect || w.hottest(e, p) > 0
		}
	}
	if !suspect || covers(p.PartitionFields(), e.Layout.Key) {
		return 0
	}
	return part
}

// covers reports whether fields has every name in wanted.
func covers(fields, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(fields, name) })
}
