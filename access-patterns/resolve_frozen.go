package accesspatterns

import (
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// under returns the declarations as they read under a design, which may be nil. See [decl.Of].
func (m *Model) under(d *design.Design) *decl.Model {
	// Most models have no field that a design could store otherwise than its struct says, and are resolved only once.
	unsure := func(f design.StructField) bool { return f.Format == values.Tagged || f.Encoding.Marshals() }
	depends := func(e *decl.Entity) bool {
		return d.Entity(e.ID) != nil && (values.Withheld(e.Type) != nil || slices.ContainsFunc(e.GoFields, unsure))
	}
	if d != nil && slices.ContainsFunc(m.resolved().Entities, depends) {
		return &m.resolve(d).Model
	}
	return &m.resolved().Model
}

// nativeIn returns a test for the fields that the frozen entity stores as the SDK does, ignoring
// json tags and MarshalText. They must stay that way, or their records would be misread.
func (e *entitySpec) nativeIn(frozen *design.Entity) func(name string) bool {
	unfrozen := underGoNames(e.Type, frozen)
	return func(name string) bool {
		return slices.Contains(unfrozen, name) || slices.ContainsFunc(append(e.earlierNames(name), name), func(name string) bool {
			f := frozen.Field(name)
			return f != nil && f.Format != values.Tagged
		})
	}
}

// underGoNames finds the fields that old records may hold under their Go names although no step
// froze them. Adding a field needs no step, so if any frozen field shows that json tags were
// ignored, they were ignored for these fields too.
func underGoNames(t reflect.Type, frozen *design.Entity) []string {
	names, ignored := values.Withheld(t), false
	for _, f := range values.Of(t).Fields() {
		switch {
		case f.Former == "" || frozen.Field(f.Name) != nil:
		case frozen.Field(f.Former) != nil:
			ignored = true
		default:
			names = append(names, f.Former)
		}
	}
	if !ignored {
		return nil
	}
	return names
}

// keepFrozen gives each field with a marshaler the type that the design froze for it. It refuses a
// `json:"-"` that would now drop a field that records have.
func (e *entitySpec) keepFrozen(frozen *design.Entity) {
	if frozen == nil {
		return
	}
	for i := range e.GoFields {
		if f, was := &e.GoFields[i], frozen.Field(e.GoFields[i].Name); was != nil && f.Type == design.Document && f.Encoding.MayBe(string(was.Type)) {
			f.Type = was.Type
		}
	}
	stored := slices.DeleteFunc(values.Withheld(e.Type), func(name string) bool { return !e.Native(name) || e.GoField(name) != nil })
	if len(stored) > 0 {
		e.Fault("field-unstorable", fmt.Sprintf("has the fields %q, which its records hold, and which `json:\"-\"` would now leave out of every put", stored), values.KeepOrDrop)
	}
}

// reader returns the function with which a migration checks that a stored record fits the entity's
// struct.
func (n *entityNote) reader() design.Transform {
	var specs sync.Map // of *entitySpec, by *design.Entity
	return design.Reader(n.id, func(frozen *design.Entity) []design.StructField {
		e, ok := specs.Load(frozen)
		if !ok {
			e, _ = specs.LoadOrStore(frozen, n.resolve(frozen))
		}
		if values.Of(n.record).Custom() {
			return nil // Its fields say nothing about its attributes.
		}
		return e.(*entitySpec).GoFields
	})
}
