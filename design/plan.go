package design

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Query is an access pattern: the records of some entities that have given
// values, in an order. It is not frozen; [Design.Serve] finds its path.
type Query struct {
	ID      string
	Members []Member
	// Equal names the parameters that records must equal.
	Equal []string
	// Order names the fields that records are sorted by, and a range is over.
	Order      []string
	Consistent bool
	// Attributes lists the fields that the results need. Nil means all.
	Attributes []string
	// Shards, if not zero, prefers a path with so many shards to any other.
	Shards int
}

// Member is one entity of a query.
type Member struct {
	Entity string
	// Fields maps a name in Equal or Order to the entity's field, where they
	// differ. A parameter with several fields matches any of them.
	Fields map[string][]string
	// When limits the query to the records that meet these conditions.
	When []Condition
	// Unique, if not nil, lists every set of fields that the program holds to be unique. A copy that
	// is keyed by another such set is about to be removed, so it is read only if nothing else will do.
	Unique [][]string
}

// Plan says how a design answers a query: a store runs each leg, and merges the results.
type Plan struct {
	Query Query
	Legs  []*Leg
}

// Leg is one DynamoDB query, or one for each shard.
type Leg struct {
	Table *Table
	// Index has no name for the table itself.
	Index   *Index
	Shards  int
	Sources []*Source
	// Others lists the other items in the leg's key range. A store pays to read them, and
	// discards them.
	Others []Other

	// Low and High, if set, bound the sort key more tightly than the prefix that
	// the sources share.
	Low, High string
}

// Other is a copy that lies in a leg's key range but is no part of its answer.
type Other struct {
	Entity *Entity
	Copy   *Copy
}

// Source is a copy that a leg reads, and how its fields answer the query.
type Source struct {
	Entity *Entity
	Copy   *Copy
	Path   *Path
	// Equal and Order are the fields behind the query's names.
	Equal, Order []*Field

	// Earlier holds the Equal of each any-of alternative that comes before this one.
	Earlier [][]*Field
	// Constants are the query's conditions that go into the key condition, as parameters do.
	Constants []Condition
	// Parts holds, for each parameter, the part of a key that it goes into.
	Parts []Part
	// The parameters fix the first FixedTemplates attributes of the sort key, and the
	// first FixedParts parts of the next.
	FixedTemplates, FixedParts int

	when []Condition
}

// Requests returns the number of requests for a first page.
func (p *Plan) Requests() (total int) {
	for _, l := range p.Legs {
		total += l.Shards
	}
	return total
}

// Serve returns the plan that answers the query in the fewest requests and with no scan,
// or nil if the design has none. Among equal plans it prefers one that reads no other
// items, then the table, then the earliest index. It does not use a path that a migration
// is still filling.
func (d *Design) Serve(q Query) *Plan {
	var wants, lasting [][]candidate
	anyLapsed := false
	for _, m := range q.Members {
		e := d.Entity(m.Entity)
		if e == nil || e.Pending || e.Retired {
			return nil
		}
		alternatives := m.alternatives(e, q)
		if alternatives == nil {
			return nil
		}
		for _, want := range alternatives {
			all := d.candidates(q, want)
			kept := all
			if slices.ContainsFunc(all, m.lapsed) {
				kept, anyLapsed = slices.DeleteFunc(slices.Clone(all), m.lapsed), true
			}
			wants, lasting = append(wants, all), append(lasting, kept)
		}
	}
	if plan := d.choose(q, lasting); plan != nil || !anyLapsed {
		return plan
	}
	return d.choose(q, wants)
}

// UniquePrefix begins the ID of each copy that keeps fields unique.
const UniquePrefix = "unique "

// MayGet reports whether a store may read the leg with GetItem, as it does to look up a unique
// value. Any other leg takes only Query, which may be all that a deployed role allows.
func (l *Leg) MayGet() bool {
	return l.Index.Name == "" && strings.HasPrefix(l.Sources[0].Copy.ID, UniquePrefix)
}

// lapsed reports whether a candidate is a further copy whose key is unique only by an assertion that
// the program no longer makes.
func (m Member) lapsed(c candidate) bool {
	e := c.source.Entity
	if m.Unique == nil || c.source.Copy == &e.Layout.Copies[0] {
		return false
	}
	keyed := c.source.Copy.Paths[0].Fields()
	within := func(names []string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(keyed, e.Current(name)) })
	}
	return !within(e.Layout.Key) && !slices.ContainsFunc(m.Unique, func(names []string) bool { return len(names) == len(keyed) && within(names) })
}

// choose returns the best plan, given the candidates of each alternative, or nil if one has none.
func (d *Design) choose(q Query, wants [][]candidate) *Plan {
	plan := &Plan{Query: q}
	for len(wants) > 0 {
		var leg *Leg
		if leg, wants = d.bestLeg(wants, q.Shards); leg == nil {
			return nil
		}
		plan.Legs = append(plan.Legs, leg)
	}
	return plan
}

// alternatives returns a source with no path for each way that a record of the
// member can match, or nil if the entity lacks a field.
func (m Member) alternatives(e *Entity, q Query) []Source {
	fields := func(name string) []*Field {
		var all []*Field
		names := m.Fields[name]
		if names == nil {
			names = []string{name}
		}
		for _, name := range names {
			all = append(all, e.Field(name))
		}
		return all
	}
	base := Source{Entity: e, when: slices.Clone(m.When)}
	for _, name := range q.Order {
		base.Order = append(base.Order, fields(name)[0])
	}
	for i, c := range base.when {
		f := e.Field(c.Field)
		if f == nil {
			return nil
		}
		base.when[i].Field = f.Name
	}
	choices := [][]*Field{nil}
	for _, name := range q.Equal {
		var longer [][]*Field
		for _, choice := range choices {
			for _, f := range fields(name) {
				longer = append(longer, append(slices.Clip(choice), f))
			}
		}
		choices = longer
	}
	sources := make([]Source, len(choices))
	for i, choice := range choices {
		if slices.Contains(choice, nil) || slices.Contains(base.Order, nil) {
			return nil
		}
		sources[i] = base
		sources[i].Equal, sources[i].Earlier = choice, choices[:i]
	}
	return sources
}

// candidate is a path that answers one alternative of a query. Candidates with the same
// signature have the same key condition, so one request reads them all.
type candidate struct {
	source    *Source
	table     *Table
	column    int
	signature string
}

func (d *Design) candidates(q Query, want Source) []candidate {
	var all []candidate
	l := &want.Entity.Layout
	t := d.Table(l.Table)
	for i := range l.Copies {
		for j := range l.Copies[i].Paths {
			s := want
			s.Copy, s.Path = &l.Copies[i], &l.Copies[i].Paths[j]
			if s.Copy.Pending || s.Path.Pending {
				continue
			}
			signature, ok := s.fit()
			if !ok {
				continue
			}
			x := t.IndexOrPrimary(s.Path.Index)
			if q.Consistent && x.Name != "" && !x.Local || !s.complete() || !s.projected(q, t, x) {
				continue
			}
			column := slices.IndexFunc(t.Indexes, func(x Index) bool { return x.Name == s.Path.Index })
			all = append(all, candidate{&s, t, column, fmt.Sprintf("%q %q %s", t.Name, x.Name, signature)})
		}
	}
	return all
}

// bestLeg returns the best leg for the first alternative, given the candidates of each,
// and the alternatives that this leg does not answer.
func (d *Design) bestLeg(wants [][]candidate, shards int) (best *Leg, rest [][]candidate) {
	bestColumn := 0
	unasked := func(l *Leg) int {
		if l.Shards == shards {
			return 0
		}
		return 1
	}
	for _, first := range wants[0] {
		leg := &Leg{Table: first.table, Index: first.table.IndexOrPrimary(first.source.Path.Index), Shards: first.source.Path.Shards()}
		leg.Sources = []*Source{first.source}
		var left [][]candidate
		for _, want := range wants[1:] {
			if i := slices.IndexFunc(want, func(c candidate) bool { return c.signature == first.signature }); i >= 0 {
				leg.Sources = append(leg.Sources, want[i].source)
			} else {
				left = append(left, want)
			}
		}
		leg.Others = d.others(leg)
		leg.narrow()
		if best == nil || cmp.Or(
			cmp.Compare(unasked(leg), unasked(best)),
			cmp.Compare(len(left)+leg.Shards, len(rest)+best.Shards),
			cmp.Compare(len(leg.Others), len(best.Others)),
			cmp.Compare(first.column, bestColumn)) < 0 {
			best, rest, bestColumn = leg, left, first.column
		}
	}
	return best, rest
}
