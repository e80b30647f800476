package accesspatterns

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// DataStep is a declared change to the records of an entity: a [Rewrite], a [Purge] or a
// [Seed]. `migrate new` freezes each as a step of its own, in the order declared, and
// `migrate up` applies it once in each stage. `migrate abort` puts the earlier values back,
// until the stage applies a later step.
//
// Keep the declaration until every stage has applied its step.
type DataStep[T, K any] struct {
	id     string
	entity *Entity[T, K]
}

// ID returns the ID that the step was declared with.
func (s *DataStep[T, K]) ID() string { return s.id }

// Entity returns the entity whose records the step changes.
func (s *DataStep[T, K]) Entity() *Entity[T, K] { return s.entity }

// Rewrite declares a step that applies change to each record of the entity, as a store's
// Update would: copies, keys, computed fields and versions follow, and attributes that V
// lacks stay. V is the entity's struct, or one with only the fields that change needs.
//
// The change takes effect once for each record, although the function is called again if
// another write comes between. It is called concurrently, and may read other records or
// call a service. If it fails or panics, the record is named and left for the next `up`.
//
// The step first lists the entity's records, and then visits each once, wherever a store has
// moved it since. So it may not cover a record that the application creates meanwhile.
func Rewrite[V, T, K any](id string, entity *Entity[T, K], change func(context.Context, *V) error) *DataStep[T, K] {
	revise := func(ctx context.Context, encoding values.Struct, record design.Item) (design.Item, error) {
		return values.Revise(encoding, record, func(v *V) error { return change(ctx, v) })
	}
	entity.note.addFunction(declared(id), design.Rewrite, reflect.TypeFor[V](), revise)
	return &DataStep[T, K]{id, entity}
}

// Purge declares a step that deletes each record of the entity for which unwanted returns
// true, with all its copies. The function is asked when the keys are listed and again at the
// delete, so a record that the application has changed since is judged as it now is.
// Otherwise it is as for [Rewrite].
func Purge[V, T, K any](id string, entity *Entity[T, K], unwanted func(context.Context, V) (bool, error)) *DataStep[T, K] {
	revise := func(ctx context.Context, encoding values.Struct, record design.Item) (design.Item, error) {
		var v V
		if err := encoding.Decode(record, reflect.ValueOf(&v).Elem()); err != nil {
			return nil, err
		}
		if purge, err := unwanted(ctx, v); purge || err != nil {
			return nil, err
		}
		return record, nil
	}
	entity.note.addFunction(declared(id), design.Purge, reflect.TypeFor[V](), revise)
	return &DataStep[T, K]{id, entity}
}

// Seed declares a step that puts each of the records unless one with its key exists. The
// records are frozen in the step's file, and a new stage gets them too.
func Seed[T, K any](id string, entity *Entity[T, K], records ...T) *DataStep[T, K] {
	entity.note.addDataStep(declared(id), design.Seed, func(_ *resolution, e *entitySpec, s *decl.DataStep) {
		keys := map[string]int{}
		s.Fields = e.Fields
		for i := range records {
			record, err := e.Encoding(e.Type).Encode(reflect.ValueOf(&records[i]).Elem())
			var text []byte
			if err == nil {
				text, err = wire.Marshal(record)
			}
			if err != nil {
				s.Fault("declaration-invalid", fmt.Sprintf("cannot store record %d: %v", i+1, err), "correct the record")
				continue
			}
			key := string(ddb.AppendItem(nil, e.keyOf(record)))
			if keys[key] > 0 {
				s.Fault("declaration-invalid", fmt.Sprintf("gives records %d and %d the same key", keys[key], i+1), "remove one of them")
			}
			keys[key], s.Records = i+1, append(s.Records, text)
		}
	})
	return &DataStep[T, K]{id, entity}
}

// keyOf returns the key fields of a record. If a function has yet to make one, it returns the whole record.
func (e *entitySpec) keyOf(record design.Item) design.Item {
	key := design.Item{}
	for _, name := range e.Key {
		if slices.ContainsFunc(e.Fills, func(f design.Fill) bool { return slices.Contains(f.Outputs, name) }) {
			return record
		}
		key[name] = record[name]
	}
	return key
}

var dataStepID = regexp.MustCompile(`^[\w.-]{1,64}$`)

// addDataStep notes a data step. When the model is resolved, complete adds what its kind needs.
func (n *entityNote) addDataStep(o origin, kind design.DataKind, complete func(*resolution, *entitySpec, *decl.DataStep)) {
	m := n.table.model
	m.data = append(m.data, func(r *resolution) {
		s := &decl.DataStep{Site: o.site(string(kind)), DataChange: design.DataChange{Kind: kind, ID: o.id, Entity: n.id}}
		if !dataStepID.MatchString(o.id) {
			s.Fault("name-invalid", "has an ID that cannot name a data step", "use up to 64 letters, digits, dots, hyphens and underscores")
		}
		complete(r, r.entityOf[n], s)
		r.Data = append(r.Data, s)
	})
	m.changed()
}

// recordFunction is the function of a rewrite or a purge, given how its struct is stored.
type recordFunction func(context.Context, values.Struct, design.Item) (design.Item, error)

// addFunction notes a rewrite or a purge, whose function reads records as the struct in.
func (n *entityNote) addFunction(o origin, kind design.DataKind, in reflect.Type, f recordFunction) {
	var bound sync.Map // of design.Revision, by *design.Entity
	bind := func(c *design.DataChange, frozen *design.Entity) (design.Revision, error) {
		if revise, ok := bound.Load(frozen); ok {
			return revise.(design.Revision), nil
		}
		revise, err := n.resolve(frozen).bindFunction(c, frozen, in, f)
		if err == nil {
			bound.Store(frozen, revise)
		}
		return revise, err
	}
	n.addDataStep(o, kind, func(r *resolution, e *entitySpec, s *decl.DataStep) {
		for _, field := range structFields(&s.Site, "function's", in, e.Native) {
			e.sameEncoding(&s.Site, field.Name, field)
			misspelt := func(own design.Field) bool { return values.Resembles(own.Name, field.Name) }
			if e.GoField(field.Name) == nil && slices.ContainsFunc(e.Fields, misspelt) {
				e.Unknown(&s.Site, field.Name)
			}
			s.Fields = append(s.Fields, field.Field)
		}
		r.Transforms = append(r.Transforms, design.NewReviser(o.id, bind))
	})
}

// bindFunction fits a function to the records of a stage that is at its step. The struct may
// have changed since the step was frozen, if it is the entity's own. A renamed field is read
// under the name that it had, and a field that may have been replaced is refused.
func (e *entitySpec) bindFunction(c *design.DataChange, frozen *design.Entity, in reflect.Type, f recordFunction) (design.Revision, error) {
	encoding, then := e.Encoding(in), design.Entity{Fields: c.Fields}
	stored := map[string]string{} // the stored name of each field, where it differs
	lost, gained := slices.Clone(c.Fields), false
	for _, field := range design.FieldsOf(encoding.Fields()...) {
		names := append(e.earlierNames(field.Name), field.Name)
		at := slices.IndexFunc(names, func(name string) bool { return then.Field(name) != nil })
		if at < 0 {
			gained = true
			continue
		}
		was := then.Field(names[at])
		if was.Type != field.Type || was.Format != field.Format {
			return nil, fmt.Errorf("%s now has %q in another type or unit than when the step was frozen", in, field.Name)
		}
		if name := frozen.Current(was.Name); name != field.Name {
			stored[field.Name] = name
		}
		lost = slices.DeleteFunc(lost, func(f design.Field) bool { return f.Name == was.Name })
	}
	if len(lost) > 0 && gained {
		return nil, fmt.Errorf("%s had %q when the step was frozen, and now has other fields in its place", in, lost[0].Name)
	}
	own := make(map[string]string, len(stored))
	for field, name := range stored {
		own[name] = field
	}
	return func(ctx context.Context, record design.Item) (design.Item, error) {
		revised, err := f(ctx, encoding, renamed(record, own))
		return renamed(revised, stored), err
	}, nil
}

// renamed returns the record, which may be nil, with some attributes under other names.
func renamed(record design.Item, names map[string]string) design.Item {
	if len(names) == 0 || record == nil {
		return record
	}
	out := maps.Clone(record)
	for from, to := range names {
		delete(out, from)
		ddb.Assign(out, to, record[from])
	}
	return out
}
