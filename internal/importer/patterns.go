package importer

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// queries returns a query for the table, if a partition can hold several records, and for each index that
// lists the entity. None needs a new index. It also names the indexes that can serve no query.
func queries(d *design.Design, e *design.Entity) (served []design.Query, unserved []string) {
	for _, p := range e.Layout.Copies[0].Paths {
		all := where(candidates(d.Table(e.Layout.Table), e, &p), func(q design.Query) bool { return d.Serve(q) != nil })
		if len(all) == 0 && p.Index != "" {
			unserved = append(unserved, p.Index)
		} else if len(all) > 0 && d.Serve(all[0]).Legs[0].Index.Name == p.Index {
			served = append(served, all[0])
		}
	}
	return served, unserved
}

// candidates lists the queries that a path may serve, the most useful first. If the sort key begins with a
// status, callers will want to give the status and sort by what follows it.
func candidates(t *design.Table, e *design.Entity, p *design.Path) []design.Query {
	equal := p.PartitionFields()
	rest := p.Fields()[len(equal):]
	query := func(equal, order []string) design.Query {
		m := design.Member{Entity: e.ID, When: slices.Clone(p.When)}
		for _, name := range p.Fields()[len(equal)+len(order):] {
			if e.Field(name).Optional {
				m.When = append(m.When, design.Condition{Field: name})
			}
		}
		return design.Query{Members: []design.Member{m}, Equal: equal, Order: order, Attributes: projected(t, e, p)}
	}
	switch last := len(rest) - 1; {
	case last > 0 && every(rest[:last], stateName.MatchString):
		return []design.Query{query(slices.Concat(equal, rest[:last]), rest[last:]), query(equal, nil)}
	case last >= 0:
		return []design.Query{query(equal, rest[:1]), query(equal, nil)}
	case p.Index != "":
		return []design.Query{query(equal, nil)}
	}
	return nil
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
