package codec

import (
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Owner is a test of whether the item at some key belongs to a given record.
type Owner struct {
	// Equal lists attributes and the values that they must have.
	Equal design.Item
	// Has lists attributes that must be present.
	Has []string
}

// Holds reports whether the item passes the test. A nil item fails it.
func (o Owner) Holds(item design.Item) bool {
	for name, v := range o.Equal {
		if !ddb.Equal(v, item[name]) {
			return false
		}
	}
	return item != nil && !slices.ContainsFunc(o.Has, func(name string) bool { return item[name] == nil })
}

// Owner returns the test that the item at this form's key is a copy of the record.
//
// During a move, it tests an item of one layout by the key fields of the other. So each
// old item has exactly one new item, even if two records want the same key.
func (f *Form) Owner(record design.Item) Owner {
	e, key := f.Entity, f.Layout.Key
	switch {
	case e.Shadow == f.Layout:
		key = e.Layout.Key
	case e.Shadow != nil:
		key = e.Shadow.Key
	}
	o := Owner{Equal: design.Item{}, Has: f.Layout.Has}
	for name := range f.Layout.Marks {
		o.Equal[name] = f.marks[name]
	}
	for _, name := range key {
		if record[name] == nil || f.inEveryKey(name) {
			continue
		}
		if !slices.Contains(f.Layout.KeyOnly, name) {
			o.Equal[e.Field(name).Attribute()] = record[name]
		} else if item, _ := f.Encode(record); item != nil {
			attribute := f.attributeOf(name)
			ddb.Assign(o.Equal, attribute, item[attribute])
		}
	}
	return o
}

// Identity returns the test that an item at a key of the form is of that form.
func (f *Form) Identity() Owner { return Owner{Equal: maps.Clone(f.marks), Has: f.Layout.Has} }

// inEveryKey reports whether an item's key alone shows the field's value, so that no
// condition need test it. It does not if another copy could have the same key.
func (f *Form) inEveryKey(field string) bool {
	own := &f.Copy.Paths[0]
	for i := range f.Layout.Copies {
		if other := &f.Layout.Copies[i].Paths[0]; other != own && other.Overlaps(own) {
			return false
		}
	}
	return slices.Contains(own.WholeFields(), field)
}

// attributeOf returns the attribute of an item that a field is read from.
func (f *Form) attributeOf(field string) string {
	for _, r := range f.keyOnly {
		if slices.Contains(r.fields, field) {
			return r.key.Attribute
		}
	}
	return f.Entity.Field(field).Attribute()
}

// Attributes returns the attributes of the form's items that these declared
// fields are read from, once each.
func (f *Form) Attributes(fields []string) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = f.attributeOf(f.Entity.Field(field).Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// KeyFields returns the fields that decide which items a record has, and their
// primary keys.
func (e *EntityCodec) KeyFields() []string {
	return e.fieldsOf(func(p *design.Path) bool { return p.Index == "" })
}

// PathFields returns the fields that decide any key, of a table or an index.
func (e *EntityCodec) PathFields() []string {
	return e.fieldsOf(func(*design.Path) bool { return true })
}

func (e *EntityCodec) fieldsOf(want func(*design.Path) bool) []string {
	var names []string
	for _, f := range e.Forms {
		for _, p := range f.paths {
			if want(p.Path) {
				names = append(names, p.Fields()...)
				for _, c := range p.When {
					names = append(names, c.Field)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Derived returns the attributes of the form's items that are no part of their
// records: keys, marks, aliases and what a contract step removed.
func (f *Form) Derived() []string { return f.derived }

// Leftover reports whether an attribute is the key of an index that does not list the
// item, because the item lacks the index's other key. Some libraries remove only one of
// the two.
func (f *Form) Leftover(item design.Item, attribute string) bool {
	keyed := false
	for _, p := range f.paths {
		if !p.Sets(attribute) {
			continue
		}
		if keyed = true; p.Index == "" || f.Table.Index(p.Index).Holds(item) {
			return false
		}
	}
	return keyed && item[attribute] != nil && slices.Contains(f.derived, attribute)
}
