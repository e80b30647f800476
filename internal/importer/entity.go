package importer

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// entity is the declaration that is inferred for one kind of item.
type entity struct {
	*classifier
	*kind
	// label is the name that its ID and Go type are made from. peers are all entities of its table.
	label string
	peers []*entity

	// samples are copies of the kind's, to which inference adds the fields that exist only inside keys.
	samples   []sample
	fields    []*field
	templates map[string][]design.Part
	marks     map[string]design.Value
	has       []string
	sparse    map[string][]design.Condition
	// strays holds the keys of the few samples that are missing from an index, probably by mistake.
	strays map[string]bool
	todo   []string
}

// electroMarks are the attributes by which ElectroDB knows an entity and its version.
// It ignores an item that lacks either.
var electroMarks = []string{"__edb_e__", "__edb_v__"}

// electro reports whether ElectroDB wrote the samples. Its keys are in lower case
// by default, and hold only constants and attributes.
func (e *entity) electro() bool {
	return len(e.kind.samples) > 0 && allHave(e.kind.samples, electroMarks[0])
}

// infer finds a template for as many key attributes as it can. While the result would change a sample, it
// tries again with more of them as plain fields.
func (e *entity) infer(peers []*entity) {
	e.peers = peers
	var plain []design.Attribute
	for {
		doubted := e.attempt(plain)
		if doubted == nil && e.survives() {
			return
		}
		// Give up the doubted keys first, then every index's, and the table's own last.
		tiers := [][]design.Attribute{doubted, e.KeyAttributes()[len(e.Primary().Keys()):], e.KeyAttributes()}
		i := slices.IndexFunc(tiers, func(tier []design.Attribute) bool {
			return !every(tier, func(a design.Attribute) bool { return slices.Contains(plain, a) })
		})
		if i < 0 {
			return
		}
		plain = appendNew(plain, tiers[i]...)
	}
}

// attempt infers the entity afresh, with the given key attributes as plain fields. If it cannot explain
// why some samples are missing from an index, it returns that index's key attributes.
func (e *entity) attempt(plain []design.Attribute) (doubted []design.Attribute) {
	e.samples, e.fields, e.todo = nil, nil, slices.Clone(e.kind.todo)
	e.templates, e.marks, e.sparse, e.strays = map[string][]design.Part{}, map[string]design.Value{}, map[string][]design.Condition{}, map[string]bool{}
	for _, s := range e.kind.samples {
		e.samples = append(e.samples, sample{item: maps.Clone(s.item)})
	}
	e.addAttributes()
	// Attributes that are named for their values come first, since the others may be made of them.
	keys := where(e.KeyAttributes(), func(a design.Attribute) bool { return !overloaded.MatchString(a.Name) })
	for _, a := range append(keys, where(e.KeyAttributes(), func(a design.Attribute) bool { return overloaded.MatchString(a.Name) })...) {
		e.addKey(a, slices.Contains(plain, a))
	}
	for i := range e.Indexes {
		if x := &e.Indexes[i]; !e.explainIndex(x) {
			return where(x.Keys(), func(a design.Attribute) bool { return !e.isPrimary(a.Name) })
		}
	}
	var opaque []string
	for _, f := range where(e.fields, func(f *field) bool { return f.opaque }) {
		opaque = append(opaque, f.Name)
	}
	if opaque != nil {
		e.todo = append(e.todo, fmt.Sprintf("nothing shows what is in %s. Give each a Go name that says so, or an ap.Template.", quoted(opaque)))
	}
	return nil
}

// addAttributes declares the attributes that are in no key.
func (e *entity) addAttributes() {
	names := attributesOf(e.samples)
	if len(e.peers) == 1 {
		names = append(names, slices.Collect(maps.Keys(e.Types))...)
	}
	if len(e.samples) == 0 {
		for _, x := range e.Indexes {
			names = append(names, x.Include...)
		}
	}
	if e.Expiry != "" && !slices.Contains(e.attributes, e.Expiry) {
		names, e.Types[e.Expiry] = append(names, e.Expiry), "N"
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if e.isKey(name) {
			continue
		}
		if name == e.mark || len(e.samples) > 0 && slices.Contains(electroMarks, name) {
			if v, ok := constant(e.samples, name); ok {
				e.marks[name] = v
				continue
			}
		}
		if taggable(name) {
			e.fields = append(e.fields, newField(name, e.Types[name], e.samples))
		} else {
			e.todo = append(e.todo, fmt.Sprintf("no struct tag can name the attribute %q. It is kept, but has no field.", name))
		}
	}
}

// addKey declares a key attribute that the entity has: by a template if one fits, and otherwise as a
// field.
func (e *entity) addKey(a design.Attribute, plain bool) {
	having := where(e.samples, func(s sample) bool { return s.has(a.Name) })
	if len(having) == 0 && len(e.samples) > 0 || !plain && len(having) > 0 && e.addTemplate(a, having) {
		return
	}
	f := newField(a.Name, string(a.Type), e.samples)
	f.Optional = f.Optional && !e.isPrimary(a.Name)
	if !taggable(a.Name) {
		f.Name, f.keyOnly = e.unusedName(slug(a.Name, "_", "key"), nil), true
		e.templates[a.Name] = []design.Part{{Field: f.Name}}
		for _, s := range having {
			s.item[f.Name] = s.item[a.Name]
		}
	}
	f.opaque = overloaded.MatchString(a.Name)
	e.fields = append(e.fields, f)
}

func (e *entity) field(name string) *field {
	return first(e.fields, func(f *field) bool { return f.Name == name })
}

// path returns how the entity is keyed in an index, and whether it has every key attribute of it.
func (e *entity) path(x *design.Index) (design.Path, bool) {
	var templates []design.Template
	for _, a := range x.Keys() {
		parts := e.templates[a.Name]
		if parts == nil && e.field(a.Name) == nil {
			return design.Path{}, false
		} else if parts == nil {
			parts = []design.Part{{Field: a.Name}}
		}
		templates = append(templates, design.Template{Attribute: a.Name, Parts: parts})
	}
	n := len(x.Partition)
	return design.Path{Index: x.Name, Partition: templates[:n], Sort: templates[n:], When: e.sparse[x.Name]}, true
}

// paths returns the table's path, then those in indexes.
func (e *entity) paths() []design.Path {
	var all []design.Path
	for _, x := range append([]design.Index{*e.Primary()}, e.Indexes...) {
		if p, ok := e.path(&x); ok {
			all = append(all, p)
		}
	}
	return all
}

// frozen returns the entity as `migrate new` will freeze its declaration.
func (e *entity) frozen(id string) design.Entity {
	paths := e.paths()
	out := design.Entity{ID: id, Layout: design.Layout{
		Generation: 1, Table: e.Name, Key: paths[0].Fields(), Marks: e.marks, Has: e.has, Copies: []design.Copy{{Paths: paths}},
	}}
	for _, f := range e.fields {
		if out.Fields = append(out.Fields, f.Field); f.keyOnly {
			out.Layout.KeyOnly = append(out.Layout.KeyOnly, f.Name)
		}
	}
	return out
}

// survives reports whether decoding and encoding leave each sample as it is.
func (e *entity) survives() bool {
	const id = "entity"
	compiled, err := codec.Compile(e.designWith(e.frozen(id)))
	if err != nil {
		return false
	}
	form := compiled.Entity(id).Source
	return every(e.kind.samples, func(s sample) bool {
		record, err := form.Decode(s.item)
		if err != nil || !form.Matches(s.item) {
			return false
		}
		again, err := form.Encode(record)
		want := maps.Clone(s.item)
		maps.DeleteFunc(want, func(name string, _ types.AttributeValue) bool {
			return again[name] == nil && form.Leftover(s.item, name)
		})
		return err == nil && (ddb.EqualItems(again, want) || e.strays[e.keyOf(s.item)])
	})
}
