package steps

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/keyshift-dev/keyshift/access-patterns/cost"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// Derivation gives every pattern a key of its own, since that is fast at any size. With the declared
// rates, an index may cost more to write than it saves on reads. This file prices the ways to do
// without one, and leaves the choice to the user.

// A saving is worth a finding if it is at least leastDollars a month, and leastShare of what the pattern's entities cost.
const leastDollars, leastShare = 1, 0.05

// adviser compares a design with cheaper ones.
type adviser struct {
	model    *decl.Model
	design   *design.Design
	workload cost.Workload
	stage    design.Stage
	// readers counts the patterns that read each entity's path in each index.
	readers map[[2]string]int
}

// choice is another way to serve a pattern. It holds only the pattern's entities and what reads them.
type choice struct {
	design   *design.Design
	workload cost.Workload
	// how says what serves the pattern then, and fix what to declare for that.
	how, fix string
}

// cheaperChoices names, for each pattern that has one, the way to serve it that saves the most in a stage.
func cheaperChoices(m *decl.Model, d *design.Design, stages []design.Stage) (found design.Findings) {
	a := adviser{model: m, design: d, workload: m.Workload(), readers: map[[2]string]int{}}
	if len(a.workload.Writes) == 0 {
		return nil
	}
	if len(stages) == 1 {
		a.stage = stages[0]
	}
	plans := map[*decl.Pattern]*design.Plan{}
	for _, p := range m.Reads() {
		if plans[p] = d.Serve(p.Query); plans[p] == nil {
			continue
		}
		for _, leg := range plans[p].Legs {
			for _, s := range leg.Sources {
				a.readers[[2]string{s.Entity.ID, leg.Index.Name}]++
			}
		}
	}
	for _, p := range m.Reads() {
		// Without a rate, any filter would look free. A pattern that names its index has made its choice.
		if plan := plans[p]; plan != nil && len(plan.Legs) == 1 && p.PerSecond > 0 && p.IndexNames == nil && !p.OneRequest && a.derived(p, plan.Legs[0].Index) {
			found = append(found, a.advise(p, plan.Legs[0].Index.Name)...)
		}
	}
	return found
}

// derived reports whether x is a GSI that derivation chose.
func (a *adviser) derived(p *decl.Pattern, x *design.Index) bool {
	return x.Name != "" && !x.Local && !slices.ContainsFunc(a.model.Table(p.Table).Indexes, func(pin design.Index) bool { return pin.Name == x.Name })
}

func (a *adviser) advise(p *decl.Pattern, index string) design.Findings {
	now := a.part(p, "")
	choices := slices.Concat(a.byRequests(p, index), a.byFilter(p, index), a.bySortKey(p, index))
	if choices == nil {
		return nil
	}
	best := slices.MinFunc(choices, func(x, y choice) int { return cmp.Compare(a.price(x), a.price(y)) })
	if saving := a.price(now) - a.price(best); saving >= max(leastDollars, leastShare*a.price(now)) {
		return design.Findings{p.Warning("index-avoidable", fmt.Sprintf("is served by %s, and %s would save about %s a month", index, best.how, cost.Dollars(saving)),
			best.fix+fmt.Sprintf("; or keep the index, with ap.IndexName(%q)", index))}
	}
	return nil
}

// part returns the pattern's entities and their traffic, without the paths in an index that only
// this pattern reads.
func (a *adviser) part(p *decl.Pattern, index string) choice {
	own := func(id string) bool {
		return slices.ContainsFunc(p.Query.Members, func(m design.Member) bool { return m.Entity == id })
	}
	d := &design.Design{}
	for _, m := range p.Query.Members {
		d.Entities = append(d.Entities, *a.design.Entity(m.Entity))
	}
	d.Tables = []design.Table{*a.design.Table(d.Entities[0].Layout.Table)}
	d = d.Clone()
	for i := range d.Entities {
		if primary := &d.Entities[i].Layout.Copies[0]; index != "" && a.readers[[2]string{d.Entities[i].ID, index}] == 1 {
			primary.Paths = slices.DeleteFunc(primary.Paths, func(path design.Path) bool { return path.Index == index })
		}
	}
	w := cost.Workload{Entities: a.workload.Entities}
	w.Writes = slices.DeleteFunc(slices.Clone(a.workload.Writes), func(write cost.Write) bool { return !own(write.Entity) })
	for _, r := range a.workload.Reads {
		if !slices.ContainsFunc(r.Query.Members, func(m design.Member) bool { return !own(m.Entity) }) {
			w.Reads = append(w.Reads, r)
		}
	}
	return choice{design: d, workload: w}
}

func (a *adviser) price(c choice) float64 {
	return c.workload.Estimate(design.History{{Number: 1, Design: *c.design}}, 1, a.stage).Monthly
}

// servesAll reports whether the choice serves every read of its entities.
func (c choice) servesAll() bool {
	return !slices.ContainsFunc(c.workload.Reads, func(r cost.Read) bool { return c.design.Serve(r.Query) == nil })
}

// byRequests reads each entity of a collection from a key that it has for another reason.
func (a *adviser) byRequests(p *decl.Pattern, index string) []choice {
	if len(p.Query.Members) == 1 {
		return nil
	}
	c := a.part(p, index)
	if !c.servesAll() {
		return nil
	}
	c.how, c.fix = fmt.Sprintf("%d requests for each call", c.design.Serve(p.Query).Requests()), "declare it with ap.RequestPerEntity()"
	return []choice{c}
}

// plain reports whether the pattern reads one entity, by fields that its struct has under the same names.
func (a *adviser) plain(p *decl.Pattern) bool {
	m := p.Query.Members[0]
	computed := func(c design.Condition) bool { return a.model.Entity(m.Entity).GoField(c.Field) == nil }
	return len(p.Query.Members) == 1 && m.Fields == nil && p.Filters == nil && !slices.ContainsFunc(m.When, computed)
}

// byFilter reads another path that begins with some of the pattern's parameters, and filters by the rest.
func (a *adviser) byFilter(p *decl.Pattern, index string) (choices []choice) {
	if !a.plain(p) {
		return nil
	}
	m := p.Query.Members[0]
	e := a.design.Entity(m.Entity)
	for _, path := range e.Layout.Copies[0].Paths {
		q, keyed := p.Query, path.Fields()
		if end := slices.IndexFunc(keyed, func(name string) bool { return !slices.Contains(q.Equal, name) }); end >= 0 {
			keyed = keyed[:end]
		}
		var filters []cost.Filter
		for _, name := range q.Equal {
			if !slices.Contains(keyed, name) {
				filters = append(filters, cost.Filter{Field: name, Parameter: true})
			}
		}
		for _, c := range m.When {
			filters = append(filters, cost.Filter{Field: c.Field})
		}
		if path.Index == index || len(keyed) == 0 || filters == nil || !a.bounded(e, &path, filters) {
			continue
		}
		c := a.part(p, index)
		q.Equal, q.Members = keyed, []design.Member{{Entity: m.Entity}}
		read := &c.workload.Reads[slices.IndexFunc(c.workload.Reads, func(r cost.Read) bool { return r.ID == p.ID })]
		if read.Query, read.Filters = q, filters; c.servesAll() {
			c.how, c.fix = "a filter", "declare it with ap.FilterBy("+quoted(filters)+")"
			choices = append(choices, c)
		}
	}
	return choices
}

// bounded reports whether the declarations say how much a filter on a path would read.
func (a *adviser) bounded(e *design.Entity, path *design.Path, filters []cost.Filter) bool {
	load := a.workload.Entities[e.ID]
	return path.Index == "" && load.PerPartition > 0 || !slices.ContainsFunc(filters, func(f cost.Filter) bool {
		return load.Distinct[f.Field] == 0 && (f.Parameter || load.Presence[f.Field] == 0) && e.Field(f.Field).Type != design.Bool
	})
}

func quoted(filters []cost.Filter) string {
	var names []string
	for _, f := range filters {
		names = append(names, strconv.Quote(f.Field))
	}
	return strings.Join(slices.Compact(names), ", ")
}

// bySortKey sorts the table's own partitions by the pattern's order, ahead of the rest of the key.
func (a *adviser) bySortKey(p *decl.Pattern, index string) []choice {
	q, d := p.Query, a.model.Entity(p.Query.Members[0].Entity)
	partition := d.Key[:d.Partition]
	unfit := func(name string) bool {
		f := d.Field(name)
		return f.Optional || name == d.Updated || name == d.Version || slices.Contains(d.Key, name)
	}
	if !a.plain(p) || q.Members[0].When != nil || len(q.Order) == 0 || len(d.Key) == d.Partition || a.model.Table(p.Table).Key != nil ||
		!slices.Equal(slices.Sorted(slices.Values(q.Equal)), slices.Sorted(slices.Values(partition))) || slices.ContainsFunc(q.Order, unfit) {
		return nil
	}
	c := a.part(p, index)
	l := &c.design.Entities[0].Layout
	table := &l.Copies[0].Paths[0]
	if len(table.Sort) == 0 {
		return nil
	}
	l.Key, table.Sort[0].Parts = slices.Concat(partition, q.Order, d.Key[d.Partition:]), []design.Part{{Literal: d.ID + "#"}}
	for _, name := range l.Key[d.Partition:] {
		table.Sort[0].Parts = append(table.Sort[0].Parts, design.Part{Field: name, Encoding: design.Ordered})
	}
	for i := range c.workload.Reads {
		if r := &c.workload.Reads[i]; r.ID == d.Get().ID {
			r.Query.Equal = l.Key
		}
	}
	if !c.servesAll() {
		return nil
	}
	c.how = "sorting the table by " + list(q.Order)
	c.fix = fmt.Sprintf("make the key struct of %s %q, which moves its records; a get then needs those fields too, or else a lookup with ap.FilterBy", d.ID, l.Key)
	return []choice{c}
}
