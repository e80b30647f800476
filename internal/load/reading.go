package load

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
)

// entity is what the whole history says about one entity.
type entity struct {
	id string
	// routed and declared are nil unless the stage serves the entity.
	routed   *codec.EntityCodec
	declared *engine.Entity
	// versions lists its forms: first the stage's, then those of the steps, newest first.
	versions []version
	// fields gives, for each name that a field has had, all the names of that field.
	fields map[string][]string
	// types gives the type of each attribute that its items have had.
	types map[string]valueType
	// shapes names each generation and copy. Shape n is at index n-1.
	shapes []string
	// sentinel says that its records are made by their owners.
	sentinel bool
}

// version is a form as one design has it.
type version struct {
	codec *codec.Codec
	form  *codec.Form
	// shape numbers the form's generation and copy, from 1; a bare record has shape 0. Two items
	// with one key are copies of one record if their shapes differ, and otherwise a mistake.
	shape int
}

func newEntity(id string, routed *codec.Codec) *entity {
	e := &entity{id: id, fields: map[string][]string{}, types: map[string]valueType{}, sentinel: codec.IsSentinel(routed.Design, id)}
	if r := routed.Entity(id); r != nil && !r.Pending && !r.Retired {
		if e.routed, e.declared = r, engine.Declare(r.Entity); codec.IsCounter(r.Entity) {
			e.declared = engine.DeclareKept(r.Entity)
		}
	}
	return e
}

// learn adds what a design says about the entity. What an earlier call learned takes precedence.
func (e *entity) learn(compiled *codec.Codec, functions design.Transforms) {
	c := compiled.Entity(e.id)
	if slices.ContainsFunc(e.versions, func(v version) bool { return reflect.DeepEqual(v.form.Entity.Entity, c.Entity) }) {
		return
	}
	for _, f := range c.Forms {
		name := fmt.Sprint(f.Layout.Generation, " ", f.Copy.ID)
		if !slices.Contains(e.shapes, name) {
			e.shapes = append(e.shapes, name)
		}
		e.versions = append(e.versions, version{compiled, f, 1 + slices.Index(e.shapes, name)})
	}
	for _, f := range c.Fields {
		all := append(slices.Clone(f.Was), f.Name)
		for _, name := range all {
			if len(all) > len(e.fields[name]) {
				e.fields[name] = all
			}
		}
	}
	learned := attributeTypes(compiled.Design, c.Entity, functions)
	maps.Copy(learned, e.types)
	e.types = learned
}

// reading is the result of reading an item as a record of one entity.
type reading struct {
	entity *entity
	record design.Item
	shape  int
	// derived counts the item's attributes that the layout made: keys and marks.
	derived  int
	warnings design.Findings
	err      error
}

// rank says how likely the reading is to be the right one. Derived keys leave no doubt.
func (r reading) rank() int {
	switch {
	case r.derived > 0:
		return 2
	case r.entity.routed != nil:
		return 1
	}
	return 0
}

// read decodes the item in the form that explains the most of its attributes, or else takes
// it as a bare record. It reports whether the item has the entity's keys either way.
func (e *entity) read(table string, item design.Item, syntax itemfile.Syntax) (best reading, fits bool) {
	if syntax != itemfile.DynamoDBJSON {
		typed, warnings, err := e.retype(item, syntax)
		best, fits = e.read(table, typed, itemfile.DynamoDBJSON)
		best.warnings, best.err = warnings, cmp.Or(err, best.err)
		return best, fits
	}
	best = reading{entity: e, record: item}
	for _, v := range e.versions {
		if table != "" && v.form.Table.Name != table || !v.form.Matches(item) {
			continue
		}
		r := v.read(item)
		r.entity = e
		if !fits || r.err == nil && (best.err != nil || r.derived > best.derived) {
			best, fits = r, true
		}
	}
	// An item with no derived attribute is a bare record, and the write will check it.
	if best.derived == 0 {
		best.record, best.shape, best.err = item, 0, nil
	}
	return best, fits || e.hasKey(item)
}

// read decodes an item, and refuses it if that would lose anything.
func (v version) read(item design.Item) reading {
	r := reading{shape: v.shape, derived: 1}
	if _, r.err = v.codec.Identify(v.form.Table.Name, item); r.err != nil {
		return r
	}
	if r.record, r.err = v.form.View(item); r.err != nil {
		return r
	}
	var derived []string
	for name, value := range item {
		if kept := r.record[name]; value != kept && !ddb.Equal(value, kept) {
			derived = append(derived, name)
		}
	}
	if r.derived = len(derived); r.derived == 0 {
		return r
	}
	again, err := v.form.Encode(r.record)
	derived = slices.DeleteFunc(derived, func(name string) bool {
		return ddb.Equal(item[name], again[name]) || again[name] == nil && v.form.Leftover(item, name)
	})
	if r.err = err; err == nil && len(derived) > 0 {
		name := slices.Min(derived)
		r.err = &design.ItemError{
			Code: "key-mismatch", Field: name,
			Message: fmt.Sprintf("%q is not what the fields of this %s give", name, v.form),
			Fix:     "correct the item, or leave out all its derived attributes",
		}
	}
	return r
}

// hasKey reports whether a bare record has the key fields of some layout.
func (e *entity) hasKey(item design.Item) bool {
	lacks := func(field string) bool {
		return !slices.ContainsFunc(e.fields[field], func(name string) bool { return item[name] != nil })
	}
	return slices.ContainsFunc(e.versions, func(v version) bool { return !slices.ContainsFunc(v.form.Layout.Key, lacks) })
}

// explainsMore reports whether e declares every attribute of the item that other
// does, and at least one more.
func (e *entity) explainsMore(other *entity, item design.Item) (more bool) {
	for name := range maps.Keys(item) {
		mine, theirs := e.fields[name] != nil, other.fields[name] != nil
		if theirs && !mine {
			return false
		}
		more = more || mine && !theirs
	}
	return more
}

// write returns the write that loads a record.
func (e *entity) write(record design.Item) engine.Write {
	if codec.IsCounter(e.routed.Entity) {
		return engine.RaiseCounter(e.declared, record)
	}
	return engine.Write{Entity: e.declared, Kind: engine.Restore, Item: record}
}
