package design

import (
	"reflect"
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/internal/values"
)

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
