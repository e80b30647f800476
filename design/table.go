package design

import (
	"slices"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Table is one physical table. Its keys and LSIs never change: a new key is a
// new Table with the same ID and another Name.
type Table struct {
	// Name is the physical name before a stage's prefix, and unique in a design.
	Name string `json:"name"`
	// ID names the declared table. It stays the same when the records move to a new table.
	ID        string     `json:"id"`
	Partition Attribute  `json:"partition"`
	Sort      *Attribute `json:"sort,omitempty"`
	Indexes   []Index    `json:"indexes,omitempty"`
	// Expiry is the attribute of DynamoDB's time to live, if that is on.
	Expiry string `json:"expiry,omitempty"`
	// NoStream turns off the default stream of old and new images.
	NoStream bool `json:"no_stream,omitempty"`
	// Existing marks a table that another stack owns.
	Existing bool `json:"existing,omitempty"`
}

// Attribute is a key attribute. Its type is [String], [Number] or [Binary].
type Attribute struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// Index is a secondary index. Only a GSI may have several attributes in a key.
type Index struct {
	Name       string      `json:"name"`
	Local      bool        `json:"local,omitempty"`
	Partition  []Attribute `json:"partition"`
	Sort       []Attribute `json:"sort,omitempty"`
	Projection Projection  `json:"projection"`
	// Include lists the attributes of a [ProjectInclude] projection.
	Include []string `json:"include,omitempty"`
}

// Projection says which attributes an index holds, in DynamoDB's words.
type Projection string

// The projections.
const (
	ProjectAll     Projection = "ALL"
	ProjectKeys    Projection = "KEYS_ONLY"
	ProjectInclude Projection = "INCLUDE"
)

// Index returns the index with this name, or nil.
func (t *Table) Index(name string) *Index {
	return find(t.Indexes, func(x *Index) bool { return x.Name == name })
}

// Primary describes the table's own key as an index with no name.
func (t *Table) Primary() *Index {
	x := &Index{Partition: []Attribute{t.Partition}, Projection: ProjectAll}
	if t.Sort != nil {
		x.Sort = []Attribute{*t.Sort}
	}
	return x
}

// Key returns the primary key of an item of the table.
func (t *Table) Key(item Item) Item {
	key := Item{t.Partition.Name: item[t.Partition.Name]}
	if t.Sort != nil {
		key[t.Sort.Name] = item[t.Sort.Name]
	}
	return key
}

// AppendKey appends the item's primary key as bytes. Two items give the same bytes exactly
// when DynamoDB takes their keys to be equal. Stored digests and spill files hash these
// bytes, so they must never change.
func (t *Table) AppendKey(dst []byte, item Item) []byte {
	dst = ddb.AppendValue(dst, item[t.Partition.Name])
	if t.Sort != nil {
		dst = ddb.AppendValue(dst, item[t.Sort.Name])
	}
	return dst
}

// KeyAttributes returns every key attribute of the table and its indexes,
// once each, in order of first use: DynamoDB's attribute definitions.
func (t *Table) KeyAttributes() []Attribute {
	all := t.Primary().Keys()
	for i := range t.Indexes {
		for _, a := range t.Indexes[i].Keys() {
			if !slices.Contains(all, a) {
				all = append(all, a)
			}
		}
	}
	return all
}

// Projects reports whether entries of the table's index x hold the attribute.
func (t *Table) Projects(x *Index, attribute string) bool {
	named := func(a Attribute) bool { return a.Name == attribute }
	return x.Projection == ProjectAll ||
		attribute == t.Partition.Name || t.Sort != nil && attribute == t.Sort.Name ||
		slices.ContainsFunc(x.Partition, named) || slices.ContainsFunc(x.Sort, named) ||
		slices.Contains(x.Include, attribute)
}

// IndexOrPrimary returns the index with this name, or nil. The empty name, which a [Path]
// uses for the table itself, gives [Table.Primary].
func (t *Table) IndexOrPrimary(name string) *Index {
	if name == "" {
		return t.Primary()
	}
	return t.Index(name)
}

// Keys returns the partition attributes, then the sort attributes.
func (x *Index) Keys() []Attribute { return slices.Concat(x.Partition, x.Sort) }

// Holds reports whether the item has every key attribute of the index.
func (x *Index) Holds(item Item) bool {
	absent := func(a Attribute) bool { return item[a.Name] == nil }
	return !slices.ContainsFunc(x.Partition, absent) && !slices.ContainsFunc(x.Sort, absent)
}

// EntrySize returns the bytes of the item's entry in the table's index x, or 0
// if the index does not list the item.
func (t *Table) EntrySize(x *Index, item Item) int {
	if !x.Holds(item) {
		return 0
	}
	size := 0
	for name, v := range item {
		if t.Projects(x, name) {
			size += len(name) + ddb.ValueSize(v)
		}
	}
	return size
}
