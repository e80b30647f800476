package importer

import (
	"cmp"
	"fmt"
	"maps"
	"math"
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
	// label is the name that its ID and Go type are made from. The writer sets id. peers are all entities
	// of its table.
	label string
	id    string
	peers []*entity

	// samples are copies of the kind's, to which inference adds the fields that exist only inside keys.
	samples   []sample
	fields    []*field
	templates map[string][]design.Part
	// constants holds the values of its marks.
	constants map[string]design.Value
	has       []string
	sparse    map[string][]design.Condition
	// strays holds the keys of the few samples that are missing from an index, probably by mistake.
	strays map[string]bool
	// created and updated name its timestamps, if it has any.
	created, updated string
	sentinels        []sentinel
	// todo lists what a person should see to, and asked what a person must decide.
	todo, asked []string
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
	e.templates, e.constants, e.sparse, e.strays = map[string][]design.Part{}, map[string]design.Value{}, map[string][]design.Condition{}, map[string]bool{}
	for _, s := range e.kind.samples {
		e.samples = append(e.samples, sample{item: maps.Clone(s.item)})
	}
	e.addAttributes()
	for _, a := range e.keysInOrder() {
		e.addKey(a, slices.Contains(plain, a))
	}
	for i := range e.Indexes {
		if x := &e.Indexes[i]; !e.explainIndex(x) {
			return where(x.Keys(), func(a design.Attribute) bool { return !e.isPrimary(a.Name) })
		}
	}
	e.addTimes()
	var opaque []string
	for _, f := range where(e.fields, func(f *field) bool { return f.opaque }) {
		opaque = append(opaque, f.Name)
	}
	if opaque != nil {
		e.todo = append(e.todo, fmt.Sprintf("nothing shows what is in %s. Give each a Go name that says so, or an ap.Template.", quoted(opaque)))
	}
	return nil
}

// keysInOrder returns the key attributes, with those that another may be made of first: the ones that
// are named for their values, and among those the shorter.
func (e *entity) keysInOrder() []design.Attribute {
	length := func(a design.Attribute) int {
		having := e.having(a.Name)
		if len(having) == 0 || overloaded.MatchString(a.Name) {
			return math.MaxInt
		}
		return len(having[0].value(a.Name).Text)
	}
	return slices.SortedStableFunc(slices.Values(e.KeyAttributes()), func(a, b design.Attribute) int { return cmp.Compare(length(a), length(b)) })
}

// markValue returns the value of an attribute that is one of the entity's marks.
func (e *entity) markValue(name string) (design.Value, bool) {
	if name == "" || name != e.mark.name && name != e.mark.version {
		return design.Value{}, false
	}
	return constant(e.samples, name)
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
		if v, ok := e.markValue(name); ok {
			e.constants[name] = v
		} else if taggable(name) {
			e.fields = append(e.fields, newField(name, e.Types[name], e.samples))
		} else {
			e.todo = append(e.todo, fmt.Sprintf("no struct tag can name the attribute %q. It is kept, but has no field.", name))
		}
	}
	if f := e.field(e.Expiry); f != nil && f.goType == exactNumber && len(e.having(f.Name)) == 0 {
		f.goType = "int64"
	}
}

// addKey declares a key attribute that the entity has: by a template if one fits, and otherwise as a
// field.
func (e *entity) addKey(a design.Attribute, plain bool) {
	if v, ok := e.markValue(a.Name); ok && !plain {
		e.templates[a.Name] = []design.Part{{Literal: v.Text}}
		return
	}
	having := e.having(a.Name)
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

// having returns the samples that have a value for an attribute or a field.
func (e *entity) having(name string) []sample {
	return where(e.samples, func(s sample) bool { return s.has(name) })
}

// inKey reports whether a field is part of the entity's primary key.
func (e *entity) inKey(f *field) bool {
	key, _ := e.path(e.Primary())
	return slices.Contains(key.Fields(), f.Name)
}

func (e *entity) isStamp(f *field) bool { return f.Name == e.created || f.Name == e.updated }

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
		Generation: 1, Table: e.Name, Key: paths[0].Fields(), Marks: e.constants, Has: e.has, Copies: []design.Copy{{Paths: paths}},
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
