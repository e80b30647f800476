// Package codec turns records into DynamoDB items and back under one design. Stores and
// migrations share it, so a change of key is "decode under the old design, encode under
// the new". It makes no request.
//
// Start with codec.go, and then read encode.go and decode.go. keycondition.go turns a
// query's plan into key conditions, routing.go makes the designs that stores follow during
// a migration, and claim.go decides who gets a key that two records want.
package codec

import (
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// OwnerAttribute holds, on an item that a reshape made, the key of the item
// that it was made from. It is no part of a record.
const OwnerAttribute = "keyshift:owner"

// Codec turns records into items and back under one design. It is safe for
// concurrent use. Neither it nor its design may be changed.
type Codec struct {
	Design   *design.Design
	entities map[string]*EntityCodec
	forms    map[string][]*Form // by table
}

// EntityCodec is the part of a [Codec] for one entity.
type EntityCodec struct {
	*design.Entity
	// Forms lists what a write stores: the layout's copies, then the shadow's.
	// Forms[0] is the item that is read.
	Forms []*Form
	// Source is the primary form of the older layout during a move, and otherwise Forms[0]. A
	// migration checks the other forms against it.
	Source *Form
	// Kept lists the entities whose records are kept from this one's.
	Kept []*design.Entity

	// spelled holds the fields that go into some key, and optionalKeys those of them that are
	// optional.
	spelled      map[string]bool
	optionalKeys []string
}

// Form is one kind of item: one copy of one layout of one entity.
type Form struct {
	Entity *EntityCodec
	Layout *design.Layout
	Copy   *design.Copy
	Table  *design.Table

	// Primary marks the first copy of the layout or of the shadow.
	Primary bool
	// Dormant marks a form whose items stores recognise and skip, but do not read or write.
	Dormant bool
	// Shared says that an item of another form may sit at a key of this one.
	Shared bool

	marks   design.Item
	paths   []pathMaker
	sharded bool
	derived []string        // attributes of an item that are no part of its record
	aliased []*design.Field // fields that are stored under two names
	blank   []string        // the answer of BlankKeys
	keyOnly []keyRead       // where fields with no attribute of their own are read
}

type pathMaker struct {
	*design.Path
	keys      []keyMaker // partition, then sort
	fields    []*design.Field
	partition []string // the fields in the partition key
}

type keyRead struct {
	key    *keyMaker
	fields []string
}

// Compile checks a design and returns its codec. The error is [Findings].
func Compile(d *design.Design) (*Codec, error) {
	if err := d.Validate(); err != nil {
		return nil, err
	}
	c := &Codec{Design: d, entities: map[string]*EntityCodec{}, forms: map[string][]*Form{}}
	for i := range d.Entities {
		c.add(&EntityCodec{Entity: &d.Entities[i], Kept: d.KeptFrom(d.Entities[i].ID)})
	}
	return c, nil
}

func (c *Codec) add(e *EntityCodec) {
	c.entities[e.ID] = e
	for _, l := range e.Layouts() {
		for i := range l.Copies {
			f := &Form{Entity: e, Layout: l, Copy: &l.Copies[i], Table: c.Design.Table(l.Table), marks: design.Item{}}
			for name, v := range l.MarksOf(f.Copy) {
				f.marks[name] = v.AttributeValue()
			}
			for _, other := range c.forms[l.Table] {
				if f.Copy.Paths[0].Overlaps(&other.Copy.Paths[0]) {
					f.Shared, other.Shared = true, true
				}
			}
			c.forms[l.Table] = append(c.forms[l.Table], f)
			if f.Dormant = l != &e.Layout && l != e.Shadow; f.Dormant {
				continue
			}
			f.Primary = i == 0
			f.compile()
			e.Forms = append(e.Forms, f)
			if f.Primary && !l.Pending {
				e.Source = f
			}
		}
	}
	e.findKeyFields()
}

func (e *EntityCodec) findKeyFields() {
	e.spelled = map[string]bool{}
	for _, f := range e.Forms {
		for _, p := range f.paths {
			for _, field := range p.fields {
				if field.Optional && !e.spelled[field.Name] {
					e.optionalKeys = append(e.optionalKeys, field.Name)
				}
				e.spelled[field.Name] = true
			}
		}
	}
}

func (f *Form) compile() {
	e := f.Entity.Entity
	derived := slices.Concat(slices.Collect(maps.Keys(f.marks)), e.Removed, []string{OwnerAttribute})
	for i := range e.Fields {
		if field := &e.Fields[i]; field.Alias != "" && !slices.Contains(f.Layout.KeyOnly, field.Name) {
			f.aliased, derived = append(f.aliased, field), append(derived, field.Alias)
		}
	}
	unread := slices.Clone(f.Layout.KeyOnly)
	for i := range f.Copy.Paths {
		p := newPathMaker(e, f.Table, &f.Copy.Paths[i])
		f.paths, f.sharded = append(f.paths, p), f.sharded || p.Shards() > 1
		for k := range p.keys {
			key := &p.keys[k]
			if !key.Natural() {
				derived = append(derived, key.Attribute)
			} else if p.Index != "" && e.Field(key.Attribute).Optional && !slices.Contains(f.Layout.Key, key.Attribute) {
				f.blank = append(f.blank, key.Attribute)
			}
			read := keyRead{key: key}
			for _, part := range key.Parts {
				if at := slices.Index(unread, part.Field); at >= 0 {
					read.fields, unread = append(read.fields, part.Field), slices.Delete(unread, at, at+1)
				}
			}
			if read.fields != nil {
				f.keyOnly = append(f.keyOnly, read)
			}
		}
	}
	slices.Sort(derived)
	f.derived = slices.Compact(derived)
}

func newPathMaker(e *design.Entity, t *design.Table, p *design.Path) pathMaker {
	m := pathMaker{Path: p, partition: p.PartitionFields()}
	attributes := t.IndexOrPrimary(p.Index).Keys()
	for i, template := range p.Templates() {
		m.keys = append(m.keys, newKeyMaker(e, template, attributes[i]))
	}
	for _, name := range p.Fields() {
		m.fields = append(m.fields, e.Field(name))
	}
	return m
}

// Entity returns the codec of the entity with this ID, or nil.
func (c *Codec) Entity(id string) *EntityCodec { return c.entities[id] }

// Forms returns every form that the named table may hold, dormant ones too.
func (c *Codec) Forms(table string) []*Form { return c.forms[table] }

// Identify returns the form of an item of the named table. If it matches none,
// or several, the error is an [*design.ItemError].
func (c *Codec) Identify(table string, item design.Item) (*Form, error) {
	var found *Form
	for _, f := range c.forms[table] {
		if !f.Matches(item) {
			continue
		}
		if !f.Shared {
			return f, nil
		}
		if found != nil {
			return nil, &design.ItemError{
				Code:    CodeItemAmbiguous,
				Message: fmt.Sprintf("the item could be %s or %s", found, f),
				Fix:     "remove the attribute that belongs to the other one",
			}
		}
		found = f
	}
	if found == nil {
		return nil, &design.ItemError{
			Code:    CodeItemUnknown,
			Message: "the item's key and marks match no entity of " + table,
			Fix:     "declare its entity, or correct the item; delete it only if no program needs it",
		}
	}
	return found, nil
}

// Matches reports whether an item of the form's table has this form.
func (f *Form) Matches(item design.Item) bool {
	key := &f.Copy.Paths[0]
	if len(key.Sort) > 0 && !matches(key.Sort[0], item) || !matches(key.Partition[0], item) {
		return false
	}
	for name, v := range f.marks {
		if !ddb.Equal(v, item[name]) {
			return false
		}
	}
	return !slices.ContainsFunc(f.Layout.Has, func(name string) bool { return item[name] == nil })
}

// BlankKeys returns the optional fields that are themselves keys of an index.
// DynamoDB refuses an empty value or a NULL there, so encoding leaves those out.
func (f *Form) BlankKeys() []string { return f.blank }

// Pending reports whether a migration has yet to verify the form's items. Until it has,
// one may be stale, missing, or left over from another record.
func (f *Form) Pending() bool { return f.Layout.Pending || f.Copy.Pending }

// String names the form in a message.
func (f *Form) String() string { return f.Entity.CopyName(f.Copy) }
