package importer

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// queries returns the queries that the entity's keys can serve, in the table and in each index that
// lists it. None needs a new index. It also names the indexes that can serve no query.
func (e *entity) queries(d *design.Design) (served []design.Query, unserved []string) {
	frozen := d.Entity(e.id)
	for _, p := range frozen.Layout.Copies[0].Paths {
		some := false
		for _, choices := range e.candidates(frozen, &p) {
			all := where(choices, func(q design.Query) bool { return d.Serve(q) != nil })
			if some = some || len(all) > 0; len(all) > 0 && d.Serve(all[0]).Legs[0].Index.Name == p.Index {
				served = append(served, all[0])
			}
		}
		if !some && p.Index != "" {
			unserved = append(unserved, p.Index)
		}
	}
	return served, unserved
}

// candidates lists the queries to declare for a path, each as its forms from the most useful down. One reads
// a whole partition. If the sort key has a date or follows a status, another gives the fields before that.
func (e *entity) candidates(frozen *design.Entity, p *design.Path) [][]design.Query {
	equal := p.PartitionFields()
	rest := p.Fields()[len(equal):]
	query := func(equal, order []string) design.Query {
		m := design.Member{Entity: e.id, When: slices.Clone(p.When)}
		for _, name := range p.Fields()[len(equal)+len(order):] {
			if frozen.Field(name).Optional {
				m.When = append(m.When, design.Condition{Field: name})
			}
		}
		return design.Query{Members: []design.Member{m}, Equal: equal, Order: order, Attributes: projected(&e.Table.Table, frozen, p)}
	}
	switch {
	case len(rest) == 0 && p.Index == "":
		return nil // A get reads all that there is.
	case len(rest) == 0:
		return [][]design.Query{{query(equal, nil)}}
	}
	all := [][]design.Query{{query(equal, rest[:1]), query(equal, nil)}}
	i := slices.IndexFunc(rest, func(name string) bool {
		_, isTime := e.timeFormat(e.field(name))
		return isTime
	})
	if i < 0 && every(rest[:len(rest)-1], stateName.MatchString) {
		i = len(rest) - 1
	}
	if i > 0 {
		narrow := slices.Concat(equal, rest[:i])
		all = append(all, []design.Query{query(narrow, rest[i:i+1]), query(narrow, nil)})
	}
	return all
}

// projected returns the fields that a path's index holds, or nil if it projects all.
func projected(t *design.Table, e *design.Entity, p *design.Path) []string {
	x := t.Index(p.Index)
	if x == nil || x.Projection == design.ProjectAll {
		return nil
	}
	names := []string{}
	for _, f := range e.Fields {
		if slices.Contains(slices.Concat(e.Layout.Key, p.Fields()), f.Name) || t.Projects(x, f.Name) && !slices.Contains(e.Layout.KeyOnly, f.Name) {
			names = append(names, f.Name)
		}
	}
	return names
}
