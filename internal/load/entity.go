package load

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// entity is one entity through all of the history.
type entity struct {
	id string
	// routed and declared are nil unless the stage serves the entity.
	routed   *codec.EntityCodec
	declared *engine.Entity
	// versions lists its forms: the stage's, then the steps' from the newest.
	versions []version
	// fields holds every name that a field has had, each with all its others.
	fields map[string][]string
	// shapes names the generations and copies, by shape less one.
	shapes []string
}

// version is a form as one design has it.
type version struct {
	codec *codec.Codec
	form  *codec.Form
	// shape numbers the form's generation and copy, from 1. A bare record has 0.
	shape int
}

func newEntity(id string, routed *codec.Codec) *entity {
	e := &entity{id: id, fields: map[string][]string{}}
	if r := routed.Entity(id); r != nil && !r.Pending && !r.Retired {
		e.routed, e.declared = r, engine.Declare(r.Entity)
	}
	return e
}

// learn adds what a design says of the entity.
func (e *entity) learn(compiled *codec.Codec) {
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
}

// reading is an item taken as one of an entity.
type reading struct {
	entity *entity
	record design.Item
	shape  int
	// derived counts the item's attributes that the layout made: keys and marks.
	derived int
	err     error
}

// rank says how sure the reading is. Derived keys leave no doubt.
func (r reading) rank() int {
	switch {
	case r.derived > 0:
		return 2
	case r.entity.routed != nil:
		return 1
	}
	return 0
}

// served refuses a reading as an entity that the stage does not have.
func (r reading) served() reading {
	if r.entity.routed == nil {
		r.err = &codec.ItemError{
			Code: "entity-not-live", Message: fmt.Sprintf("the item is a %s, which the stage does not serve", r.entity.id),
			Fix: "load it into a stage at a step that has the entity, and run `up` from there",
		}
	}
	return r
}

// read takes the item in the form that accounts for the most of it, or else as a
// bare record. It reports whether the item has the keys of either.
func (e *entity) read(table string, item design.Item) (best reading, fits bool) {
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
	// With nothing derived, the item is its own record, and the write judges it.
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
	if r.record, r.err = v.form.Decode(item); r.err != nil {
		return r
	}
	var derived []string
	for name, value := range item {
		if !ddb.Equal(value, r.record[name]) {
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
		r.err = &codec.ItemError{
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
// does, and one besides.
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

// rename gives a record's fields the names that they have in the stage.
func (e *entity) rename(record design.Item) {
	for _, f := range e.routed.Fields {
		for _, name := range slices.Backward(e.fields[f.Name]) {
			if v := record[name]; name != f.Name && v != nil && (record[f.Name] == nil || ddb.Equal(v, record[f.Name])) {
				record[f.Name] = v
				delete(record, name)
			}
		}
	}
}

// update takes out the attributes that a contract step removed, and returns them.
func (e *entity) update(record design.Item) (removed []string) {
	for _, name := range e.routed.Removed {
		if record[name] != nil {
			delete(record, name)
			removed = append(removed, name)
		}
	}
	return removed
}

// key returns text that is equal for two records with one primary key, or nil
// if the record has none.
func (e *entity) key(record design.Item, fills design.Transforms) []byte {
	form := e.routed.Forms[0]
	// A computed key field may be stale in the file.
	if filled, _, err := fills.Write(e.routed.Entity, record, nil); err == nil {
		record = filled
	}
	key, err := form.Key(record)
	if err != nil {
		return nil
	}
	return form.Table.AppendKey([]byte(form.Table.Name+"\x00"), key)
}
