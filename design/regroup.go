package design

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/internal/values"
)

// NewParts returns the functions of a split or a merge: split turns one record, the
// whole, into the records of other entities, its parts, and join turns those back.
// Each must undo the other. Give it to the model with ap.Split or ap.Merge.
//
// Each field of the struct Parts holds one entity's records, and names it in a tag:
//
//	type orderParts struct {
//		Head  head   `keyshift:"head"`           // exactly one
//		Gift  *gift  `keyshift:"gift"`           // one or none
//		Lines []line `keyshift:"line,id=order"`  // any number
//	}
//
// A part's key must hold the whole's key, in fields of the same names. Where a name
// differs, the tag gives the whole's and then the part's, as id=order does.
func NewParts[Whole, Parts any](name string, split func(Whole) (Parts, error), join func(Parts) (Whole, error)) Transform {
	return Transform{Name: name, In: reflect.TypeFor[Whole](), Out: reflect.TypeFor[Parts](), split: untyped(split), join: untyped(join)}
}

func untyped[In, Out any](f func(In) (Out, error)) func(reflect.Value) (reflect.Value, error) {
	return func(in reflect.Value) (reflect.Value, error) {
		out, err := f(in.Interface().(In))
		return reflect.ValueOf(&out).Elem(), err
	}
}

// Parts returns the entities that the tags of a [NewParts] function name, in the order
// of its struct. The Key of each lists only the fields that its tag does.
func (t Transform) Parts() ([]PartEntity, error) {
	if t.split == nil || t.In.Kind() != reflect.Struct || t.Out.Kind() != reflect.Struct || t.Out.NumField() == 0 {
		return nil, errors.New("it must come from design.NewParts, with a struct for the whole and one for the parts")
	}
	var parts []PartEntity
	for f := range t.Out.Fields() {
		words := strings.Split(f.Tag.Get("keyshift"), ",")
		part := PartEntity{Entity: words[0], Key: map[string]string{}}
		repeated := slices.ContainsFunc(parts, func(p PartEntity) bool { return p.Entity == part.Entity })
		if part.Entity == "" || repeated || !f.IsExported() || partType(f).Kind() != reflect.Struct {
			return nil, fmt.Errorf("the field %s of %s must be an exported struct, pointer or slice of structs, whose keyshift tag names an entity of its own", f.Name, t.Out)
		}
		for _, word := range words[1:] {
			whole, own, ok := strings.Cut(word, "=")
			if !ok {
				return nil, fmt.Errorf("the tag of the field %s of %s has %q, where it needs WHOLE'S FIELD=PART'S FIELD", f.Name, t.Out, word)
			}
			part.Key[whole] = own
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// partType returns the struct of the records that a field of a Parts struct holds.
func partType(f reflect.StructField) reflect.Type {
	if kind := f.Type.Kind(); kind == reflect.Pointer || kind == reflect.Slice {
		return f.Type.Elem()
	}
	return f.Type
}

// Sides returns the IDs of the entities that the step retires, and of those that it adds.
func (r *Regrouping) Sides() (older, newer []string) {
	older = []string{r.Whole}
	for _, p := range r.Parts {
		newer = append(newer, p.Entity)
	}
	if r.Merge {
		return newer, older
	}
	return older, newer
}

// Regrouper applies the functions of a [Regrouping] to records, which have the field names
// of one design. Its errors are each an [*ItemError]. It is for Keyshift's own packages.
type Regrouper struct {
	function *Transform
	whole    string
	parts    []string // the entity of each field of the function's Parts struct
	views    map[string]view
}

// view is an entity as a function's struct sees it.
type view struct {
	entity   *Entity
	t        reflect.Type
	encoding values.Struct
}

// Regrouper returns nil unless the program links the function, with the same parts.
func (ts Transforms) Regrouper(r *Regrouping, d *Design) *Regrouper {
	t := ts.Named(r.Name)
	if t == nil {
		return nil
	}
	parts, err := t.Parts()
	if err != nil || len(parts) != len(r.Parts) {
		return nil
	}
	g := &Regrouper{function: t, whole: r.Whole, views: map[string]view{}}
	see := func(id string, t reflect.Type) { g.views[id] = view{d.Entity(id), t, ts.encoding(d.Entity(id), t)} }
	see(r.Whole, t.In)
	for i, p := range parts {
		if !slices.ContainsFunc(r.Parts, func(frozen PartEntity) bool { return frozen.Entity == p.Entity }) {
			return nil
		}
		g.parts = append(g.parts, p.Entity)
		see(p.Entity, partType(t.Out.Field(i)))
	}
	return g
}

// Fields returns the fields that the function's struct for an entity has.
func (g *Regrouper) Fields(entity string) []StructField {
	return FieldsOf(g.views[entity].encoding.Fields()...)
}

// decode reads a record. The struct may know a field by an earlier name.
func (v view) decode(record Item) (reflect.Value, error) {
	own := make(Item, len(record))
	for _, f := range v.encoding.Fields() {
		if value := record[v.entity.Current(f.Name)]; value != nil {
			own[f.Name] = value
		}
	}
	value := reflect.New(v.t).Elem()
	return value, v.encoding.Decode(own, value)
}

func (v view) encode(value reflect.Value) (Item, error) {
	own, err := v.encoding.Encode(value)
	record := make(Item, len(own))
	for name, attribute := range own {
		record[v.entity.Current(name)] = attribute
	}
	return record, err
}

// Seen returns a record as the function's struct holds it.
func (g *Regrouper) Seen(r Record) (seen Item, err error) {
	defer asItemError(g.function.Name, &err)
	value, err := g.views[r.Entity].decode(r.Item)
	if err != nil {
		return nil, err
	}
	return g.views[r.Entity].encode(value)
}

// Split returns the parts of a whole.
func (g *Regrouper) Split(whole Item) (parts []Record, err error) {
	defer asItemError(g.function.Name, &err)
	value, err := g.views[g.whole].decode(whole)
	if err == nil {
		value, err = g.function.split(value)
	}
	for i := 0; err == nil && i < len(g.parts); i++ {
		for _, one := range elements(value.Field(i)) {
			item, err := g.views[g.parts[i]].encode(one)
			if err != nil {
				return nil, err
			}
			parts = append(parts, Record{Entity: g.parts[i], Item: item})
		}
	}
	return parts, err
}

// elements returns the structs that a field of a Parts struct holds.
func elements(field reflect.Value) (all []reflect.Value) {
	switch {
	case field.Kind() == reflect.Struct:
		return []reflect.Value{field}
	case field.IsNil():
		return nil
	case field.Kind() == reflect.Pointer:
		return []reflect.Value{field.Elem()}
	}
	for i := range field.Len() {
		all = append(all, field.Index(i))
	}
	return all
}

// Join returns the whole of some parts.
func (g *Regrouper) Join(parts []Record) (whole Item, err error) {
	defer asItemError(g.function.Name, &err)
	all := reflect.New(g.function.Out).Elem()
	for i, entity := range g.parts {
		field, n := all.Field(i), 0
		for _, part := range parts {
			if part.Entity != entity {
				continue
			}
			value, err := g.views[entity].decode(part.Item)
			if err != nil {
				return nil, err
			}
			switch n++; field.Kind() {
			case reflect.Slice:
				value = reflect.Append(field, value)
			case reflect.Pointer:
				value = value.Addr()
			default:
			}
			field.Set(value)
		}
		if n > 1 && field.Kind() != reflect.Slice || n == 0 && field.Kind() == reflect.Struct {
			return nil, fmt.Errorf("it joins one %s into each %s, and there would be %d", entity, g.whole, n)
		}
	}
	value, err := g.function.join(all)
	if err != nil {
		return nil, err
	}
	return g.views[g.whole].encode(value)
}

// Changed returns a stored record with the values that the function now gives for it.
// What the function's struct cannot hold stays as it is.
func (g *Regrouper) Changed(stored Record, given Item) (Item, error) {
	seen, err := g.Seen(stored)
	if err != nil {
		return nil, err
	}
	return g.views[stored.Entity].encoding.Merge(stored.Item, seen, given), nil
}
