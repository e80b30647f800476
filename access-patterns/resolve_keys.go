package accesspatterns

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// This file turns the options of keys.go into plain ones. Each adds a computed field to the entity and
// points the query at it, so that derivation, plans and costs need know nothing of them.

type unique struct {
	fields     []string
	ignoreCase bool
}

// nested returns the value inside a struct or map field that a name such as "address.city" stands
// for, with the name of that field and the rest of the path. It returns nil for any other name.
func (e *entitySpec) nested(name string) (leaf *design.StructField, outer string, path []string) {
	path = strings.Split(name, ".")
	top := e.GoField(path[0])
	if top == nil || len(path) == 1 || e.GoField(name) != nil {
		return nil, "", nil
	}
	inner := top.Encoding
	for _, step := range path[1:] {
		fields := inner.Fields()
		if i := slices.IndexFunc(fields, func(f values.Field) bool { return f.Name == step }); i >= 0 {
			inner = &fields[i]
		} else if inner.Kind() == reflect.Map && inner.Elem() != nil {
			element := inner.Go.Type
			if inner = inner.Elem(); element != nil && element.Kind() == reflect.Map {
				inner.Go.Type = element.Elem()
			}
		} else {
			return nil, "", nil
		}
	}
	leaf = &design.FieldsOf(*inner)[0]
	leaf.Name = name
	return leaf, path[0], path[1:]
}

// find returns a field of the struct, or a value inside one, or nil.
func (e *entitySpec) find(name string) *design.StructField {
	if leaf, _, _ := e.nested(name); leaf != nil {
		return leaf
	}
	return e.GoField(name)
}

// route is a field of an entity, and the computed fields that lead from it to the one in a key.
type route struct {
	entity *entitySpec
	name   string
	steps  []design.Derived
}

// routeTo starts a route at a field, or at a value inside one. The field may be unknown, which
// validation then reports.
func (e *entitySpec) routeTo(name string) *route {
	r := &route{entity: e, name: name}
	if leaf, outer, path := e.nested(name); leaf != nil && leaf.Type != design.Document {
		r.name = outer
		r.then(func(f design.Field) design.Derived { return design.Nested(f, path, leaf.Field) })
	}
	return r
}

// holds reports whether the route has reached a field of one of these types, or an unknown one.
func (r *route) holds(types ...design.Type) bool {
	f := r.entity.Field(r.name)
	return f == nil || slices.Contains(types, f.Type)
}

// then adds a computed field to the entity, unless it has it, and goes on from there.
func (r *route) then(derive func(design.Field) design.Derived) {
	e := r.entity
	if e.Field(r.name) == nil {
		return
	}
	d := derive(*e.Field(r.name))
	if !slices.ContainsFunc(e.Fills, d.Fill.Is) {
		e.Fields, e.Fills = append(e.Fields, d.Field), append(e.Fills, d.Fill)
	}
	r.name, r.steps = d.Field.Name, append(r.steps, d)
}

// resolveUniques lists the fields that key each unique copy.
func (e *entitySpec) resolveUniques() {
	for _, u := range e.uniques {
		var fields []string
		if e.Tenant != "" {
			fields = append(fields, e.Tenant)
		}
		for _, name := range u.fields {
			r := e.routeTo(name)
			if u.ignoreCase && name != e.Tenant && r.holds(design.String) {
				r.then(design.Folded)
			}
			if !slices.Contains(fields, r.name) {
				fields = append(fields, r.name)
			}
		}
		switch {
		case len(u.fields) == 0:
			e.Fault("declaration-invalid", "is unique by no field", "name the fields")
		case slices.ContainsFunc(e.Key, func(name string) bool { return !slices.Contains(fields, name) }): // A key is unique already.
			e.Uniques = append(e.Uniques, fields)
		}
	}
}

// noteUniques tells each query which fields are declared unique. It leaves out an entity with pinned
// copies, which stay whatever is declared.
func (r *resolution) noteUniques() {
	unique := map[string][][]string{}
	for _, e := range r.Entities {
		if e.Copies == nil {
			unique[e.ID] = append([][]string{}, e.Uniques...)
		}
	}
	for _, p := range r.Patterns {
		for _, m := range p.Query.Members {
			if !p.Unique || unique[m.Entity] == nil {
				continue
			}
			for _, fields := range decl.Alternatives(p.Query, m) {
				unique[m.Entity] = append(unique[m.Entity], slices.Concat(fields, decl.Order(p.Query, m)))
			}
		}
	}
	for _, p := range r.Patterns {
		for i := range p.Query.Members {
			p.Query.Members[i].Unique = unique[p.Query.Members[i].Entity]
		}
	}
}

// takeFilters moves what FilterBy names out of the query.
func (p *patternSpec) takeFilters() {
	if p.filtered == nil {
		return
	}
	if len(p.members) != 1 {
		p.Fault("declaration-invalid", "has a filter, and reads several entities", "remove FilterBy; RequestPerEntity may save the index instead")
		return
	}
	e, m := p.members[0], &p.Query.Members[0]
	for _, name := range p.filtered {
		before := len(p.Filters)
		if i := slices.Index(p.Query.Equal, name); i >= 0 && len(decl.FieldsOf(*m, name)) == 1 && !slices.Contains(p.folded, name) {
			p.Filters = append(p.Filters, decl.Filter{Field: decl.FieldsOf(*m, name)[0], Param: new(p.Params[i])})
			p.Query.Equal, p.Params = slices.Delete(p.Query.Equal, i, i+1), slices.Delete(p.Params, i, i+1)
			delete(m.Fields, name)
		}
		m.When = slices.DeleteFunc(m.When, func(c design.Condition) bool {
			if c.Field == name {
				p.Filters = append(p.Filters, decl.Filter{Field: name, Equals: c.Equals})
			}
			return c.Field == name
		})
		if len(p.Filters) == before {
			p.Fault("declaration-invalid", fmt.Sprintf("filters by %q, which is none of its parameters or conditions, or has AnyOf, IgnoreCase or Absent", name), "give FilterBy a plain parameter, or the field of a Where or Present")
		}
	}
	if len(m.When) == 0 {
		m.When = nil
	}
	for _, f := range p.Filters {
		if e.find(f.Field) == nil {
			e.Unknown(&p.Site, f.Field)
		} else if p.Query.Attributes != nil {
			_, outer, _ := e.nested(f.Field)
			p.Query.Attributes = append(p.Query.Attributes, cmp.Or(outer, f.Field))
		}
	}
	if len(p.Query.Equal) == 0 {
		p.Fault("pattern-needs-scan", "filters by all its parameters, so it reads every record", "leave at least one parameter out of FilterBy")
	}
}

// deriveKeys points the query at the computed fields that its options need.
func (p *patternSpec) deriveKeys() {
	q := &p.Query
	p.checkNamed("IgnoreCase", p.folded, slices.Concat(q.Equal, q.Order), "parameters and order fields")
	p.checkNamed("Descending", p.descending, q.Order, "order fields")
	// The index sorts by the first field upwards, so a pattern that wants it downwards reads backwards.
	p.Backward = len(q.Order) > 0 && slices.Contains(p.descending, q.Order[0])
	for i, e := range p.members {
		m := &q.Members[i]
		m.Fields = maps.Clone(m.Fields)
		for _, name := range slices.Concat(q.Equal, q.Order) {
			p.deriveKey(e, m, name)
		}
		for j := range m.When {
			m.When[j].Field = e.routeTo(m.When[j].Field).name
		}
	}
	if p.bucketed != "" || p.period != "" {
		p.addBucket()
	}
}

func (p *patternSpec) checkNamed(option string, given, known []string, what string) {
	for _, name := range given {
		if !slices.Contains(known, name) {
			p.Fault("declaration-invalid", fmt.Sprintf("gives %s %q, which is none of its %s", option, name, what), fmt.Sprintf("name one of %q", known))
		}
	}
}

// deriveKey handles one parameter or order field of one entity.
func (p *patternSpec) deriveKey(e *entitySpec, m *design.Member, name string) {
	var keyed []string
	for _, field := range decl.FieldsOf(*m, name) {
		r := e.routeTo(field)
		if slices.Contains(p.folded, name) {
			if !r.holds(design.String) {
				p.Fault("field-type", fmt.Sprintf("ignores the case of %q, which is not a string", field), "take it out of IgnoreCase")
				return
			}
			r.then(design.Folded)
		}
		if slices.Contains(p.Query.Order, name) && slices.Contains(p.descending, name) != p.Backward && !r.holds(design.Document) {
			r.then(design.Reversed)
		}
		if keyed = append(keyed, r.name); len(r.steps) > len(p.Through[name]) {
			put(&p.Through, name, r.steps)
		}
	}
	if !slices.Equal(keyed, decl.FieldsOf(*m, name)) {
		put(&m.Fields, name, keyed)
	}
}

// addBucket adds the period of the first order field as the query's last parameter.
func (p *patternSpec) addBucket() {
	q := &p.Query
	if len(q.Order) == 0 || q.Order[0] != p.bucketed || !slices.Contains([]Period{Hour, Day, Month, Year}, p.period) {
		p.Fault("declaration-invalid", fmt.Sprintf("has a bucket of %q by %q", p.bucketed, p.period), "give Bucket the first order field, and ap.Hour, ap.Day, ap.Month or ap.Year")
		return
	}
	name := p.bucketed + ":" + string(p.period)
	for i, e := range p.members {
		r := &route{entity: e, name: decl.Order(*q, q.Members[i])[0]}
		if f := e.Field(r.name); !r.holds(design.Time, design.Number) && !f.Format.OfTime() {
			p.Fault("field-type", fmt.Sprintf("has a bucket of %q, which is not a time", r.name), "use a time.Time, or a number of epoch seconds")
			return
		}
		if r.then(func(f design.Field) design.Derived { return design.Bucketed(f, string(p.period)) }); r.steps != nil {
			p.Bucket = &r.steps[0]
		}
		put(&q.Members[i].Fields, name, []string{r.name})
	}
	q.Equal = append(q.Equal, name)
}

// absence returns the condition that a record lacks a field.
func (e *entitySpec) absence(s *decl.Site, field string) design.Condition {
	if f := e.GoField(field); f != nil && alwaysStored(*f) {
		s.Fault("condition-invalid", fmt.Sprintf("asks that %q is absent, which it is in no %s", field, e.ID), "make the field a pointer, and leave it nil")
	}
	r := e.routeTo(field)
	r.then(design.Missing)
	return design.Condition{Field: r.name}
}
