package design

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// validator collects the faults that would make a codec lose or confuse data.
// DynamoDB's limits on tables and indexes are the designer's to check.
type validator struct {
	design *Design
	found  Findings
}

// subject is the entity or the table that a fault is in.
type subject struct{ entity, table string }

func (v *validator) fault(at subject, problem string) {
	name := "entity " + at.entity
	if at.entity == "" {
		name = "table " + at.table
	}
	v.found = append(v.found, Finding{
		Code: "design-invalid", Message: name + ": " + problem, Entity: at.entity, Table: at.table,
		Fix: "correct the pinned names and templates, or restore the history file from version control",
	})
}

// Validate returns [Findings] if records stored under the design could be lost, or be
// mistaken for those of another entity.
func (d *Design) Validate() error {
	if found := d.validate(); found != nil {
		return found
	}
	return d.ambiguities().Err()
}

func (d *Design) validate() Findings {
	v := &validator{design: d}
	for i := range d.Tables {
		v.table(&d.Tables[i])
	}
	for i := range d.Entities {
		e := &d.Entities[i]
		if d.Entity(e.ID) != e {
			v.fault(subject{entity: e.ID}, "is defined twice")
		}
		if e.Keep != nil && d.KeepProblem(e) != "" {
			v.fault(subject{entity: e.ID}, d.KeepProblem(e))
		}
		for _, s := range e.Sentinels {
			v.sentinel(e, s)
		}
		for _, l := range e.Layouts() {
			if v.shape(e, l) && (l == &e.Layout || l == e.Shadow) {
				v.layout(e, l)
			}
		}
	}
	return v.found
}

func (v *validator) table(t *Table) {
	at := subject{table: t.Name}
	if v.design.Table(t.Name) != t {
		v.fault(at, "is defined twice")
	}
	seen := map[string]bool{}
	for _, a := range t.KeyAttributes() {
		if seen[a.Name] || a.Name == "" || a.Type != String && a.Type != Number && a.Type != Binary {
			v.fault(at, fmt.Sprintf("key attribute %q needs a name and one type of S, N and B", a.Name))
		}
		seen[a.Name] = true
	}
	for i := range t.Indexes {
		if x := &t.Indexes[i]; x.Name == "" || t.Index(x.Name) != x || len(x.Partition) == 0 {
			v.fault(at, fmt.Sprintf("index %q needs a name of its own and a partition key", x.Name))
		}
	}
}

// shape checks what even a dormant layout needs in order to be recognised.
func (v *validator) shape(e *Entity, l *Layout) bool {
	at, before := subject{entity: e.ID}, len(v.found)
	t := v.design.Table(l.Table)
	if t == nil || len(l.Copies) == 0 {
		v.fault(at, fmt.Sprintf("needs a copy in a table, and names table %q", l.Table))
		return false
	}
	for i := range l.Copies {
		c := &l.Copies[i]
		if len(c.Paths) == 0 || c.Paths[0].Index != "" || l.Copy(c.ID) != c {
			v.fault(at, fmt.Sprintf("copy %q needs an ID of its own, and the table's path first", c.ID))
		}
		for j := range c.Paths {
			v.pathShape(at, t, c, &c.Paths[j])
		}
	}
	return len(v.found) == before
}

func (v *validator) pathShape(at subject, t *Table, c *Copy, p *Path) {
	x := t.IndexOrPrimary(p.Index)
	fits := func(t Template, a Attribute) bool { return t.Attribute == a.Name && len(t.Parts) > 0 }
	if x == nil || c.Path(p.Index) != p || !slices.EqualFunc(p.Partition, x.Partition, fits) || !slices.EqualFunc(p.Sort, x.Sort, fits) {
		v.fault(at, fmt.Sprintf("needs one path, with a template for each key attribute, in index %q of %s", p.Index, t.Name))
		return
	}
	shards := 0
	for k, template := range p.Templates() {
		for i, part := range template.Parts {
			if part.Shards > 0 {
				shards++
			}
			if problem := partProblem(template, i); problem != "" {
				v.fault(at, fmt.Sprintf("the template %s of %s %s", template, template.Attribute, problem))
			} else if part.Shards > 0 && (shards > 1 || k >= len(p.Partition)) {
				v.fault(at, fmt.Sprintf("%s has a shard, and a path can have just one, in its partition key", template.Attribute))
			}
		}
	}
}

func partProblem(t Template, i int) string {
	p, last := t.Parts[i], i+1 == len(t.Parts)
	switch {
	case p != Part{Literal: p.Literal} && p != Part{Shards: p.Shards} && (p.Field == "" || p.Literal != "" || p.Shards != 0),
		p == Part{}, p.Shards < 0, p.Width < 0, p.Width > ddb.MaxSortKeySize:
		return "has a part that is not one literal, field or shard"
	case !slices.Contains([]Encoding{Raw, Ordered, Text, Padded, Hex, LowerCase, UpperCase}, p.Encoding),
		(p.Encoding == Padded || p.Encoding == Hex) != (p.Width > 0) && p.Encoding != Text,
		p.Field != "" && p.Encoding == Raw && len(t.Parts) > 1:
		return "gives " + p.Field + " no valid encoding"
	case !last && p.Literal != "" && t.Parts[i+1].Literal != "":
		return "has two literals in a row"
	case !last && p.Open() && t.Parts[i+1].Literal == "":
		return "has nothing between two values to tell where the first ends"
	}
	return ""
}

func (v *validator) layout(e *Entity, l *Layout) {
	at, t := subject{entity: e.ID}, v.design.Table(l.Table)
	primary := &l.Copies[0].Paths[0]
	if !slices.Equal(slices.Sorted(slices.Values(l.Key)), slices.Sorted(slices.Values(primary.Fields()))) || primary.When != nil {
		v.fault(at, fmt.Sprintf("its key is %v, but its primary key holds %v or is sparse", l.Key, primary.Fields()))
	}
	for _, fill := range e.Fills {
		v.declared(e, slices.Concat(fill.Inputs, fill.Outputs)...)
	}
	for i := range l.Copies {
		c := &l.Copies[i]
		made := map[string]Template{}
		for j := range c.Paths {
			p := &c.Paths[j]
			if v.path(e, l, t, p, made); !c.leavesOut(p) {
				v.fault(at, fmt.Sprintf("its path in %s is sparse, so it needs a key attribute of its own to leave out", p.Index))
			}
		}
		for _, marks := range []map[string]Value{l.Marks, c.Marks} {
			for name, value := range marks {
				if _, key := made[name]; key || e.Field(name) != nil || value.AttributeValue() == nil {
					v.fault(at, fmt.Sprintf("the mark %q needs a value, and a name that no field or key has", name))
				}
			}
		}
		for _, name := range l.KeyOnly {
			if len(l.Copies) > 1 && slices.Contains(l.Key, name) && i > 0 && !slices.Contains(c.Paths[0].Fields(), name) || !readable(e, c, name) {
				v.fault(at, fmt.Sprintf("%q has no attribute of its own, and no key stores it whole", name))
			}
		}
	}
}

// readable reports whether the first template that holds a field gives it back
// unchanged. An Ordered time does not: it loses its zone. Nor does text in one letter case.
func readable(e *Entity, c *Copy, field string) bool {
	_, part, ok := c.holder(field)
	f := e.Field(field)
	return ok && f != nil && !part.Folds() && (part.Encoding != Ordered || f.Type != Time)
}

func (v *validator) declared(e *Entity, names ...string) bool {
	before := len(v.found)
	for _, name := range names {
		if e.Field(name) == nil {
			v.fault(subject{entity: e.ID}, fmt.Sprintf("has no field %q", name))
		}
	}
	return len(v.found) == before
}

// path checks a path's templates. It keeps in made those seen so far for the
// copy, since two indexes may share an attribute.
func (v *validator) path(e *Entity, l *Layout, t *Table, p *Path, made map[string]Template) {
	at := subject{entity: e.ID}
	for _, c := range p.When {
		v.declared(e, c.Field)
	}
	if !v.declared(e, p.Fields()...) {
		return
	}
	attributes := t.IndexOrPrimary(p.Index).Keys()
	for i, template := range p.Templates() {
		name := template.Attribute
		if earlier, shared := made[name]; shared && !reflect.DeepEqual(earlier, template) {
			v.fault(at, fmt.Sprintf("%q is both %s and %s", name, earlier, template))
		}
		made[name] = template
		if f := e.Field(name); f != nil && f.Name == name && !template.Natural() && !slices.Contains(l.KeyOnly, name) {
			v.fault(at, fmt.Sprintf("the key %s would overwrite the field %q", template, name))
		}
		if !template.makes(e, attributes[i].Type) {
			v.fault(at, fmt.Sprintf("the template %s cannot make %q, which is %s, from fields of their types", template, name, attributes[i].Type))
		}
	}
}

// leavesOut reports whether an item that fails the conditions of one of the
// copy's paths lacks a key attribute of its index, which no other path then sets.
func (c *Copy) leavesOut(p *Path) bool {
	return p.Index == "" || len(p.When) == 0 || slices.ContainsFunc(p.Templates(), func(t Template) bool {
		return !t.Natural() && !slices.ContainsFunc(c.Paths, func(o Path) bool { return o.Sets(t.Attribute) && !follows(p.When, o.When) })
	})
}

// makes reports whether the template gives an attribute of this type.
func (t Template) makes(e *Entity, stored Type) bool {
	if t.IsRaw() {
		return e.Field(t.Parts[0].Field).Type.Stored() == stored
	}
	for _, p := range t.Parts {
		if f := e.Field(p.Field); f != nil && (f.Type == Document || p.Width > 0 && !p.fitsWidth(f) || p.Folds() && f.Type == Binary) {
			return false
		}
	}
	return stored == String || stored == Number && len(t.Parts) == 1 && t.Parts[0].Shards > 0
}
