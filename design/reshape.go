package design

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/internal/values"
)

// Record is a record of a named entity.
type Record struct {
	Entity string
	Item   Item
	// from is the type that Item was encoded from.
	from reflect.Type
	err  error
}

// Emit returns v as a record of the entity with this ID, for a [Reshape].
func Emit[T any](entity string, v T) Record {
	value := reflect.Indirect(reflect.ValueOf(v))
	if kind := value.Kind(); kind != reflect.Struct && kind != reflect.Map {
		return Record{Entity: entity, err: fmt.Errorf("it gave a %T that holds no record", v)}
	}
	item, err := values.Encode(&v)
	return Record{entity, item, value.Type(), err}
}

// Reshape returns a transform that turns each record, read as the struct In,
// into any number of records made by [Emit].
func Reshape[In any](name string, f func(In) ([]Record, error)) Transform {
	t := reflect.TypeFor[In]()
	withheld := values.Withheld(t)
	return Transform{Name: name, In: t, Inputs: attributeNames(t), apply: func(record Item) ([]Record, error) {
		if slices.ContainsFunc(withheld, func(name string) bool { return record[name] != nil }) {
			return nil, fmt.Errorf("the record holds fields of %s, among %q, that `json:\"-\"` would leave empty: give each a dynamodbav tag", t, withheld)
		}
		in, err := values.Decode[In](record)
		if err != nil {
			return nil, err
		}
		return f(in)
	}}
}

// Invert returns the [Reshape] t with a way back for the records that it emits as
// the named entity: f turns one into the record that it was made from. Give it the
// one entity whose records say all that is needed or, if t sorts records among
// several entities, call it for each.
//
// Attributes that f does not read pass through, and those that t reads and Out
// lacks keep their old values. Going back is refused unless t then gives exactly
// the records that the application has.
func Invert[In, Out any](t Transform, entity string, f func(In) (Out, error)) Transform {
	t.inverses = append(slices.Clip(t.inverses), inverse{entity, NewFill(t.Name+" (inverse)", f)})
	return t
}

type inverse struct {
	entity string
	Transform
}

// Inverse returns what [Invert] gave t for an entity, or nil. Its
// [Transform.Reshape] gives one record, of no named entity.
func (t Transform) Inverse(entity string) *Transform {
	if found := find(t.inverses, func(i *inverse) bool { return i.entity == entity }); found != nil {
		return &found.Transform
	}
	return nil
}

// Reshape applies a transform made by [Reshape]. Attributes of the record that
// the function does not read pass to every result that does not set them.
func (t Transform) Reshape(record Item) ([]Record, error) {
	if err := t.checkInputs(record); err != nil {
		return nil, failed(t.Name, err)
	}
	records, err := t.call(record)
	// The function may keep its results, and give them again for another record.
	records = slices.Clone(records)
	for i := range records {
		item := maps.Clone(records[i].Item)
		for name, v := range record {
			if item[name] == nil && !t.Reads(record, name) {
				item[name] = v
			}
		}
		records[i].Item = item
	}
	return records, err
}

// checkInputs refuses a record that the function would misread with no error. A reshape
// may read undeclared attributes, so only a record shows that a tag of its struct is wrong.
func (t Transform) checkInputs(record Item) error {
	if t.In == nil {
		return nil
	}
	for _, f := range values.Of(t.In).Fields() {
		if v := record[f.Name]; v != nil {
			if f.IsTime() && f.Format().Coarser(v) {
				return fmt.Errorf("it takes %q as %s, and the record has it in a coarser unit", f.Name, f.Format())
			}
			continue
		}
		for name := range record {
			if values.Resembles(name, f.Name) && !t.Reads(record, name) && record[f.Former] == nil {
				return fmt.Errorf("its field %s reads %q, and the record has %q", f.Go.Name, f.Name, name)
			}
		}
	}
	return nil
}

// Reads reports whether the function reads a record's attribute, under a field's json name or its Go name.
func (t Transform) Reads(record Item, attribute string) bool {
	return slices.Contains(t.Inputs, attribute) || t.In != nil && values.Of(t.In).Formerly(record, attribute)
}

// Gives is [Transform.Reads] for the outputs of a fill or an inverse.
func (t Transform) Gives(record Item, attribute string) bool {
	return slices.Contains(t.Outputs, attribute) || t.Out != nil && values.Of(t.Out).Formerly(record, attribute)
}

// Reshaper returns the function of a reshape, or nil if it is not linked. It and its
// inverses store each result as the result's entity does in d, which may have frozen
// fields that ignore json tags and MarshalText.
func (ts Transforms) Reshaper(r Reshaping, d *Design) *Transform {
	linked := ts.Named(r.Name)
	if linked == nil || linked.apply == nil {
		return linked
	}
	t := ts.respelling(*linked, d.Entity)
	t.inverses = slices.Clone(t.inverses)
	for i := range t.inverses {
		t.inverses[i].Transform = ts.respelling(t.inverses[i].Transform, func(string) *Entity { return d.Entity(r.From) })
	}
	return &t
}

func (ts Transforms) respelling(t Transform, entity func(id string) *Entity) Transform {
	type result struct {
		entity string
		t      reflect.Type
	}
	var encodings sync.Map // of values.Struct, by result
	apply := t.apply
	t.apply = func(record Item) ([]Record, error) {
		records, err := apply(record)
		records = slices.Clone(records)
		for i := range records {
			r := &records[i]
			if r.err != nil || r.from == nil || entity(r.Entity) == nil {
				continue
			}
			under, ok := encodings.Load(result{r.Entity, r.from})
			if !ok {
				under, _ = encodings.LoadOrStore(result{r.Entity, r.from}, ts.encoding(entity(r.Entity), r.from))
			}
			if usual := values.Of(r.from); under != usual && !usual.Custom() {
				v := reflect.New(r.from).Elem()
				if r.err = usual.Decode(r.Item, v); r.err == nil {
					r.Item, r.err = under.(values.Struct).Encode(v)
				}
			}
		}
		return records, err
	}
	return t
}

// encoding returns how a function's struct must be stored for the entity to read it.
func (ts Transforms) encoding(e *Entity, t reflect.Type) values.Struct {
	declared, given := ts.Declared(e), StructFields(t)
	return values.Of(t).Under(func(name string) bool {
		named := func(f *StructField) bool { return f.Name == name }
		frozen, own, f := e.Field(name), find(declared, named), find(given, named)
		switch {
		case own != nil && own.Encoding.IsNative():
			return true
		case frozen == nil || frozen.Format == values.Tagged:
			return false
		}
		// With no f, the name is a Go name. With no own, the entity's struct is gone.
		return f == nil || f.Type.Stored() != frozen.Type.Stored() || f.Type == Document && own == nil
	})
}
