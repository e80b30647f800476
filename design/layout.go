package design

import (
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Layout is one way of storing an entity in one table. A step may add or remove its index
// paths and secondary copies; a new primary key makes a new layout.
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
	// Marks are constant attributes that every copy has, such as a type name. Has lists
	// attributes that every copy has, with any value. Both tell entities apart where their
	// keys do not.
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
	// When makes the path sparse: it lists only the records that meet all these conditions.
	When []Condition `json:"when,omitempty"`
	// Pending (routed) marks a path that is written, but not served yet.
	Pending bool `json:"pending,omitempty"`
}

// Condition tests that a field equals a value. If Equals is zero, it tests only that the
// field is present.
type Condition struct {
	Field  string `json:"field"`
	Equals Value  `json:"equals,omitzero"`
}

// Holds reports whether the record meets the condition.
func (c Condition) Holds(record Item) bool {
	v := record[c.Field]
	if c.Equals == (Value{}) {
		return !ddb.Absent(v)
	}
	return ddb.Equal(v, c.Equals.AttributeValue())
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

// Sets reports whether the path has a template for the attribute.
func (p *Path) Sets(attribute string) bool {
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

// WholeFields returns the fields that the path's keys give back, letter case included.
func (p *Path) WholeFields() []string {
	var names []string
	for _, t := range p.Templates() {
		for _, part := range t.Parts {
			if part.Field != "" && !part.Folds() {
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

// Shards returns the number of partitions that share one value of the path's
// partition fields: 1 unless the path is sharded.
func (p *Path) Shards() int {
	for _, t := range p.Partition {
		for _, part := range t.Parts {
			if part.Shards > 0 {
				return part.Shards
			}
		}
	}
	return 1
}

// MarksOf returns the constant attributes of one of the layout's copies.
func (l *Layout) MarksOf(c *Copy) map[string]Value {
	marks := map[string]Value{}
	maps.Copy(marks, l.Marks)
	maps.Copy(marks, c.Marks)
	return marks
}

// CopyName names one of the entity's copies in a message.
func (e *Entity) CopyName(c *Copy) string {
	if c.ID == "" {
		return e.ID
	}
	return fmt.Sprintf("%s (its %s copy)", e.ID, c.ID)
}
