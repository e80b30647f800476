package decl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// maxAlternatives limits the ways in which a record can match an AnyOf, since each costs an index
// entry or a copy.
const maxAlternatives = 20

// Alternatives returns the entity's fields for the query's parameters. There is one list, unless
// an AnyOf lets a record match in several ways.
func Alternatives(q design.Query, m design.Member) [][]string {
	choices := [][]string{nil}
	for _, name := range q.Equal {
		var longer [][]string
		for _, choice := range choices {
			for _, field := range FieldsOf(m, name) {
				longer = append(longer, append(slices.Clip(choice), field))
			}
		}
		choices = longer[:min(len(longer), maxAlternatives+1)]
	}
	return choices
}

// Order returns the member's fields for the query's order.
func Order(q design.Query, m design.Member) []string {
	var fields []string
	for _, name := range q.Order {
		fields = append(fields, FieldsOf(m, name)...)
	}
	return fields
}

// AnyOf reports whether a record can match the pattern in several ways.
func (p *Pattern) AnyOf() bool {
	return slices.ContainsFunc(p.Query.Members, func(m design.Member) bool { return len(Alternatives(p.Query, m)) > 1 })
}

// Copied reports whether the pattern is served by copies of its records, and never by an index.
func (p *Pattern) Copied() bool { return p.ByCopy || p.OneRequest && p.AnyOf() }

// Split reports whether the pattern may read several key ranges.
func (p *Pattern) Split() bool { return p.RequestPerEntity || p.AnyOf() }

func (p *Pattern) validate(m *Model) {
	q := p.Query
	if len(q.Members) == 0 && len(p.Faults) == 0 {
		p.Fault(invalid, "reads no entity", "give it an entity, or a struct with a field for each")
	}
	if p.Kind == Feed {
		if m.Table(p.Table).NoStream {
			p.Fault("feed-no-stream", "is a feed, and table "+p.Table+" has no stream", "remove NoStream")
		}
		if q.Order != nil || slices.ContainsFunc(q.Members, func(m design.Member) bool { return m.When != nil || m.Fields != nil }) {
			p.Fault(invalid, "is a feed, which has every change in the stream's order", "remove its conditions and order, and test each change as it is read")
		}
		return
	}
	validShards(&p.Site, q.Shards)
	for i, member := range q.Members {
		if slices.ContainsFunc(q.Members[:i], func(o design.Member) bool { return o.Entity == member.Entity }) {
			p.Fault(invalid, "has two fields for "+member.Entity, "keep one")
		}
		p.validateMember(m.Entity(member.Entity), member)
	}
	switch {
	case len(p.Faults) > 0:
	case p.OneRequest && q.Shards > 1:
		p.Fault(invalid, fmt.Sprintf("asks for one request and for %d shards", q.Shards), "remove one of the two")
	case p.RequestPerEntity && (p.OneRequest || p.ByCopy || len(q.Members) == 1):
		p.Fault(invalid, "asks for a request for each entity, and has only one entity or also asks for one request", "remove RequestPerEntity, or OneRequest and ByCopy")
	case p.Unique && (!p.OneRequest || !p.AnyOf()):
		p.Fault(invalid, "asserts that it is unique, and has no copies to key by that", "remove Unique, or add AnyOf and OneRequest; to make other fields unique, make them an entity's key")
	case len(q.Equal)+len(q.Order)+q.Shards == 0 && slices.ContainsFunc(q.Members, m.needsScan):
		p.Fault("pattern-needs-scan", "has no parameter, order or condition, so it reads every record",
			"use the store's scan; or ask for an index of all records with OrderBy or Shards")
	}
}

// needsScan reports whether only a scan, or an index of all its records, could list an entity.
// That is so if the pattern has no condition, and no pinned key puts all the records in one
// partition.
func (m *Model) needsScan(member design.Member) bool {
	e := m.Entity(member.Entity)
	t := cmp.Or(m.Table(e.Table), &Table{}) // An entity with no table has a fault of its own.
	varies := func(a design.Attribute) bool {
		_, marked := e.Marks[a.Name]
		parts := e.Templates[a.Name]
		return !marked && (len(parts) != 1 || parts[0].Literal == "")
	}
	listed := func(x design.Index) bool {
		return len(x.Partition) > 0 && e.Sparse[x.Name] == nil && !slices.ContainsFunc(x.Partition, varies)
	}
	return member.When == nil && (len(t.Key) == 0 || varies(t.Key[0])) && !slices.ContainsFunc(t.Indexes, listed)
}

func (p *Pattern) validateMember(e *Entity, m design.Member) {
	q := p.Query
	names := slices.Concat(q.Equal, q.Order)
	for _, name := range sortedKeys(m.Fields) {
		if n := len(m.Fields[name]); n == 0 || !slices.Contains(names, name) || n > 1 && slices.Contains(q.Order, name) {
			p.Fault(invalid, fmt.Sprintf("matches %q with the fields %q", name, m.Fields[name]), "give AnyOf a parameter and its fields, or Match an order field and one field")
		}
	}
	var used []string
	for _, name := range names {
		for _, f := range e.known(&p.Site, FieldsOf(m, name)...) {
			if f.Type == design.Document {
				p.Fault("pattern-needs-scan", fmt.Sprintf("selects or sorts by %q, a list, map or set, which no key can hold", f.Name),
					"store the value in a field of its own, or each element as an entity of its own")
			}
			if slices.Contains(used, f.Name) {
				p.Fault(invalid, fmt.Sprintf("uses %q twice", f.Name), "use a field once, as a parameter or in the order")
			}
			used = append(used, f.Name)
		}
	}
	if len(Alternatives(q, m)) > maxAlternatives {
		p.Fault(invalid, fmt.Sprintf("matches a record in over %d ways", maxAlternatives), "give AnyOf fewer fields")
	}
	e.known(&p.Site, q.Attributes...)
	e.validateConditions(&p.Site, m.When)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
