package design

import (
	"slices"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// OwnerAttribute holds, on an item that a [Reshape] made, the key of the item
// that it was made from. It is no part of a record.
const OwnerAttribute = "keyshift:owner"

// Entity is one kind of record and where it is stored.
type Entity struct {
	ID     string  `json:"id"`
	Fields []Field `json:"fields"`
	// Layout is where the entity is read and written.
	Layout Layout `json:"layout"`

	// Version, Created, Updated and Expiry name the fields with those jobs.
	Version string `json:"version,omitempty"`
	Created string `json:"created,omitempty"`
	Updated string `json:"updated,omitempty"`
	Expiry  string `json:"expiry,omitempty"`

	// Fills make fields from other fields, in this order.
	Fills []Fill `json:"fills,omitempty"`
	// Removed lists attributes that a contract step took away. Decoding
	// ignores them and encoding refuses them.
	Removed []string `json:"removed,omitempty"`
	// Replaced lists those of Removed whose values live on in a converted field.
	Replaced []string `json:"replaced,omitempty"`
	// Retired marks an entity whose items are recognised but no longer served.
	Retired bool `json:"retired,omitempty"`

	// Pending (routed) marks an entity that is not served yet.
	Pending bool `json:"pending,omitempty"`
	// Shadow (routed) is the other side of a move: written, but not read.
	Shadow *Layout `json:"shadow,omitempty"`
	// Dormant (routed) lists copies that are recognised, but neither read nor
	// written: those that a migration is about to fill, or has left behind.
	Dormant []Layout `json:"dormant,omitempty"`

	// Sentinels lists the records of other entities that come and go with each record.
	Sentinels []Sentinel `json:"sentinels,omitempty"`
}

// Type is the stored type of a field.
type Type string

// The types of fields. All but Document can be part of a key.
const (
	String   Type = "S"
	Number   Type = "N"
	Binary   Type = "B"
	Bool     Type = "BOOL"
	Time     Type = "time"     // an S that holds an RFC 3339 time
	Document Type = "document" // a list, map or set, or a value of no fixed type
)

// Stored returns the type that DynamoDB knows the field by.
func (t Type) Stored() Type {
	if t == Time {
		return String
	}
	return t
}

// Field is a declared attribute of a record.
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	// Optional says that a record may lack the field, and is then left out of
	// the indexes and copies that are keyed by it.
	Optional bool `json:"optional,omitempty"`
	// Was lists the field's earlier names, oldest first.
	Was []string `json:"was,omitempty"`
	// Alias is an earlier name that is still written, until a contract step.
	Alias string `json:"alias,omitempty"`
	// Pending (routed) says that the value is still read from Alias.
	Pending bool `json:"pending,omitempty"`
	// Format is the spelling or unit that the field's tag asks for, such as "unixmilli".
	Format values.Format `json:"spelling,omitempty"`
}

// Fill records that a function makes the fields Outputs from the fields Inputs.
type Fill struct {
	Name    string   `json:"name"`
	Inputs  []string `json:"inputs"`
	Outputs []string `json:"outputs"`
	Kind    FillKind `json:"kind,omitempty"`
	// Common is set if the function is one of Keyshift's own.
	Common Common `json:"common,omitzero"`
	// Pending (routed) says that a conversion's old fields are still the truth.
	Pending bool `json:"pending,omitempty"`
}

// Layout is one way of storing an entity in one table. Within a generation,
// only index paths and secondary copies come and go.
type Layout struct {
	// Generation rises each time the entity's primary key changes.
	Generation int    `json:"generation"`
	Table      string `json:"table"`
	// Key lists the fields that identify a record. They are exactly the fields
	// of the primary copy's table path.
	Key []string `json:"key"`
	// KeyOnly lists fields that have no attribute of their own, and are read
	// back from the first template that holds them.
	KeyOnly []string `json:"key_only,omitempty"`
	// Marks are constant attributes of every copy, and Has are attributes that
	// every copy has. They tell entities apart where keys do not.
	Marks map[string]Value `json:"marks,omitempty"`
	Has   []string         `json:"has,omitempty"`
	// Copies lists the items of one record. The first is primary.
	Copies []Copy `json:"copies"`
	// Pending (routed) marks a shadow that is not verified yet.
	Pending bool `json:"pending,omitempty"`
}

// Copy is one of the items that a record is stored as.
type Copy struct {
	ID string `json:"id,omitempty"`
	// Marks are constant attributes that tell this copy from the others.
	Marks map[string]Value `json:"marks,omitempty"`
	// Paths holds the table's path, then one for each index that lists the copy.
	Paths []Path `json:"paths"`
	// Pending (routed) marks a copy that is written, but not verified yet.
	Pending bool `json:"pending,omitempty"`
}

// Path is how a copy is keyed in the table or in one index, with a template
// for each key attribute.
type Path struct {
	// Index is empty for the table.
	Index     string     `json:"index,omitempty"`
	Partition []Template `json:"partition"`
	Sort      []Template `json:"sort,omitempty"`
	// When makes the path sparse: it holds a record only if all of these do.
	When []Condition `json:"when,omitempty"`
	// Pending (routed) marks a path that is written, but not served yet.
	Pending bool `json:"pending,omitempty"`
}

// Condition holds for a record whose field equals a value or, with no value,
// is present.
type Condition struct {
	Field  string `json:"field"`
	Equals Value  `json:"equals,omitzero"`
}

// Holds reports whether the record meets the condition.
func (c Condition) Holds(record Item) bool {
	v := record[c.Field]
	if c.Equals == (Value{}) {
		return !Absent(v)
	}
	return ddb.Equal(v, c.Equals.AttributeValue())
}

// Field returns the field that has, or once had, this name; or nil.
func (e *Entity) Field(name string) *Field {
	if f := find(e.Fields, func(f *Field) bool { return f.Name == name }); f != nil {
		return f
	}
	return find(e.Fields, func(f *Field) bool { return slices.Contains(f.Was, name) })
}

// layouts returns the layout, the shadow if any, and the dormant layouts.
func (e *Entity) layouts() []*Layout {
	all := []*Layout{&e.Layout}
	if e.Shadow != nil {
		all = append(all, e.Shadow)
	}
	for i := range e.Dormant {
		all = append(all, &e.Dormant[i])
	}
	return all
}

// Attribute returns the name that the field's value is read from.
func (f *Field) Attribute() string {
	if f.Pending {
		return f.Alias
	}
	return f.Name
}

// Copy returns the copy with this ID, or nil.
func (l *Layout) Copy(id string) *Copy {
	return find(l.Copies, func(c *Copy) bool { return c.ID == id })
}

// Path returns the copy's path in an index ("" for the table), or nil.
func (c *Copy) Path(index string) *Path {
	return find(c.Paths, func(p *Path) bool { return p.Index == index })
}

// holder returns the first template of the copy that holds the field.
func (c *Copy) holder(field string) (Template, Part, bool) {
	for _, p := range c.Paths {
		for _, t := range p.Templates() {
			if i := slices.IndexFunc(t.Parts, func(p Part) bool { return p.Field == field }); i >= 0 {
				return t, t.Parts[i], true
			}
		}
	}
	return Template{}, Part{}, false
}

// Templates returns the partition templates, then the sort templates.
func (p *Path) Templates() []Template { return slices.Concat(p.Partition, p.Sort) }

// sets reports whether the path has a template for the attribute.
func (p *Path) sets(attribute string) bool {
	named := func(t Template) bool { return t.Attribute == attribute }
	return slices.ContainsFunc(p.Partition, named) || slices.ContainsFunc(p.Sort, named)
}

// Fields returns the fields in the path's keys, once each, in order.
func (p *Path) Fields() []string {
	var names []string
	for _, t := range p.Templates() {
		for _, part := range t.Parts {
			if part.Field != "" && !slices.Contains(names, part.Field) {
				names = append(names, part.Field)
			}
		}
	}
	return names
}

// wholeFields returns the fields that the path's keys give back, letter case included.
func (p *Path) wholeFields() []string {
	var names []string
	for _, t := range p.Templates() {
		for _, part := range t.Parts {
			if part.Field != "" && !part.folds() {
				names = append(names, part.Field)
			}
		}
	}
	return names
}

// PartitionFields returns the fields in the path's partition key.
func (p *Path) PartitionFields() []string { return (&Path{Partition: p.Partition}).Fields() }

// Same reports whether two paths give every record the same keys.
func (p *Path) Same(q *Path) bool {
	same := func(a, b Template) bool { return a.Attribute == b.Attribute && slices.Equal(a.Parts, b.Parts) }
	return p.Index == q.Index && slices.Equal(p.When, q.When) &&
		slices.EqualFunc(p.Partition, q.Partition, same) && slices.EqualFunc(p.Sort, q.Sort, same)
}

// Rename gives the fields that the layout refers to their current names in e.
// Key attributes keep their names.
func (l *Layout) Rename(e *Entity) {
	rename := func(name *string) {
		if f := e.Field(*name); f != nil {
			*name = f.Name
		}
	}
	for _, names := range [][]string{l.Key, l.KeyOnly} {
		for i := range names {
			rename(&names[i])
		}
	}
	for _, c := range l.Copies {
		for _, p := range c.Paths {
			for i := range p.When {
				rename(&p.When[i].Field)
			}
			for _, t := range p.Templates() {
				for i := range t.Parts {
					rename(&t.Parts[i].Field)
				}
			}
		}
	}
}
