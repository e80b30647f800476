package accesspatterns

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// patternNote is a pattern as it was declared.
type patternNote struct {
	origin
	kind   decl.Kind
	table  *Table
	entity *entityNote
	// A type that the kind of pattern does not have is nil.
	params, bounds, result reflect.Type
	options                []PatternOption
}

// patternSpec is a pattern while its options are applied.
type patternSpec struct {
	decl.Pattern
	member  design.Member              // what the options say of every member
	own     map[string][]PatternOption // by entity
	members []*entitySpec
	// where holds conditions until each member's field says how to store their values.
	where []where
	// These hold the options of keys.go.
	folded, descending, filtered []string
	bucketed                     string
	period                       Period
}

func (n *patternNote) resolve(r *resolution, entities []*entityNote) *patternSpec {
	p := &patternSpec{Pattern: decl.Pattern{Site: n.site("pattern"), Table: n.table.id}}
	p.Query.ID, p.Kind = n.id, n.kind
	apply(p, n.options)
	if n.entity != nil {
		p.addMember(r.entityOf[n.entity])
	} else if n.kind == decl.Collection || n.kind == decl.Union {
		p.readSlots(n, r, entities)
	}
	for _, id := range slices.Sorted(maps.Keys(p.own)) {
		if !slices.ContainsFunc(p.members, func(e *entitySpec) bool { return e.ID == id }) {
			p.Fault("declaration-invalid", fmt.Sprintf("has options for %q, which it does not read", id), "give For the ID of one of its entities")
		}
	}
	if n.params != nil {
		p.Params = p.readFields("parameter", n.params)
		p.Query.Equal = namesOf(p.Params)
	}
	if n.bounds != nil {
		p.readOrder(n.bounds)
	}
	if n.entity != nil && n.result != nil {
		p.Query.Attributes = append([]string{}, namesOf(p.readFields("view", n.result))...)
	}
	for i, e := range p.members {
		for _, f := range e.GoFields {
			p.checkEncoding(p.Query.Members[i], f)
		}
	}
	p.takeFilters()
	p.deriveKeys()
	return p
}

// addMember adds an entity to the query, with the options that [For] gave it.
func (p *patternSpec) addMember(e *entitySpec) {
	own := patternSpec{Pattern: decl.Pattern{Site: p.Site}}
	own.member = design.Member{Entity: e.ID, Fields: maps.Clone(p.member.Fields)}
	apply(&own, p.own[e.ID])
	if !reflect.DeepEqual(own, patternSpec{Pattern: decl.Pattern{Site: own.Site}, member: own.member, where: own.where}) {
		own.Fault("declaration-invalid", fmt.Sprintf("gives For(%q) an option that can only be the whole pattern's", e.ID),
			"give For only Match, AnyOf, Where, Present and Absent; to order one entity, put the field in its key or declare a query")
	}
	own.member.When = append(own.member.When, e.conditions(&own.Site, slices.Concat(p.where, own.where))...)
	p.Site, p.members, p.Query.Members = own.Site, append(p.members, e), append(p.Query.Members, own.member)
}

// readSlots finds the entity for each field in the result of a collection or a union.
func (p *patternSpec) readSlots(n *patternNote, r *resolution, entities []*entityNote) {
	if n.result.Kind() != reflect.Struct {
		return
	}
	for f := range n.result.Fields() {
		id, t := f.Tag.Get("keyshift"), f.Type
		if id == "-" {
			continue
		}
		for _, wrapper := range []reflect.Kind{reflect.Slice, reflect.Pointer} {
			if t.Kind() == wrapper {
				t = t.Elem()
			}
		}
		fitting := slices.DeleteFunc(slices.Clone(entities), func(e *entityNote) bool {
			return e.table != n.table || e.record != t || id != "" && e.id != id
		})
		switch {
		case !f.IsExported():
			if len(fitting) > 0 {
				p.Fault("field-unexported", fmt.Sprintf("has the field %s, which is not exported and would stay empty", f.Name), "begin its name with a capital, or tag it `keyshift:\"-\"`")
			}
		case len(fitting) != 1:
			p.Fault("declaration-invalid", fmt.Sprintf("has the field %s, and %d entities of table %s have its type %s", f.Name, len(fitting), p.Table, t),
				"use the struct of an entity of that table, with the tag `keyshift:\"ID\"` if several share it")
		case n.kind == decl.Union && f.Type.Kind() != reflect.Pointer:
			p.Fault("declaration-invalid", fmt.Sprintf("is a union, and its field %s is not a pointer", f.Name), "make it *"+t.String())
		default:
			p.addMember(r.entityOf[fitting[0]])
			p.Slots = append(p.Slots, decl.Slot{Entity: fitting[0].id, Field: f})
		}
	}
}

// readFields returns the stored fields of a parameter, range or view struct, and checks that each
// entity stores them in the same way.
func (p *patternSpec) readFields(role string, t reflect.Type) []design.StructField {
	fields := structFields(&p.Site, role, t, func(name string) bool {
		return len(p.members) > 0 && slices.ContainsFunc(decl.FieldsOf(p.Query.Members[0], name), p.members[0].Native)
	})
	for _, f := range fields {
		p.sameEncoding(f)
	}
	return fields
}

func namesOf(fields []design.StructField) (names []string) {
	for _, f := range fields {
		names = append(names, f.Name)
	}
	return names
}

func (p *patternSpec) sameEncoding(f design.StructField) {
	for i, e := range p.members {
		for _, field := range decl.FieldsOf(p.Query.Members[i], f.Name) {
			e.sameEncoding(&p.Site, field, f)
		}
	}
}

// readOrder checks the range type against OrderBy. A struct of the order fields needs no OrderBy.
func (p *patternSpec) readOrder(bounds reflect.Type) {
	given, single := p.Query.Order, p.single(bounds)
	if single.Type == design.Document && bounds.Kind() == reflect.Struct {
		p.Bounds = p.readFields("range", bounds)
		p.checkBounds(p.Bounds)
		if p.Query.Order = namesOf(p.Bounds); given == nil || slices.Equal(given, p.Query.Order) {
			return
		}
	} else if len(given) == 1 {
		single.Name = given[0]
		p.Bounds = []design.StructField{single}
		p.sameEncoding(single)
		return
	}
	p.Fault("declaration-invalid", fmt.Sprintf("is ordered by %q, which does not fit its range type %s", given, bounds),
		"give OrderBy one field and use its type, or use a struct of the order fields, or ap.Unordered with no OrderBy")
}

// single describes a range type that is one value. The value is encoded as the first order field
// is, so that a time is compared in the stored format.
func (p *patternSpec) single(bounds reflect.Type) design.StructField {
	encoding := values.Loose(bounds)
	if len(p.Query.Order) > 0 && len(p.members) > 0 {
		for _, name := range decl.FieldsOf(p.Query.Members[0], p.Query.Order[0]) {
			if f := p.members[0].find(name); f != nil {
				encoding = f.Encoding.Holding(bounds)
			}
		}
	}
	f := design.FieldsOf(encoding)[0]
	f.Go = reflect.StructField{Type: bounds}
	return f
}

// where is a condition made by [Where] or, with no value, by [Present] or [Absent].
type where struct {
	field  string
	value  reflect.Value
	absent bool
}

// conditions encodes the value of each condition as the entity stores its field.
func (e *entitySpec) conditions(s *decl.Site, all []where) (when []design.Condition) {
	for _, w := range all {
		c := design.Condition{Field: w.field}
		if w.absent {
			c = e.absence(s, w.field)
		} else if w.value.IsValid() {
			encoding := values.Loose(w.value.Type())
			if f := e.find(w.field); f != nil {
				encoding = f.Encoding.Holding(w.value.Type())
			}
			c.Equals = valueOf(s, w.field, encoding, w.value)
		}
		when = append(when, c)
	}
	return when
}

func valueOf(s *decl.Site, attribute string, encoding values.Field, value reflect.Value) design.Value {
	av, _, err := encoding.Operand(value)
	v, ok := design.ValueOf(av)
	if err != nil || !ok || v.AttributeValue() == nil {
		s.Fault("declaration-invalid", fmt.Sprintf("gives %q the value %v, which DynamoDB cannot store", attribute, value), "use a string, a finite number or a boolean")
	}
	return v
}
