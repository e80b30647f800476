// Package design holds what Keyshift freezes and every other package shares:
// the [Design] of a model's tables and keys, its [History], the [Stage] that it
// is deployed to, and the [Codec] that turns records into items and back.
//
// A record is an entity's attributes, declared or not. An item is what a table
// holds: a record, plus the keys and marks of one [Copy] of one [Layout].
//
// The package does no I/O beyond reading a history from an [io/fs.FS].
package design

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Design is plain data that says where every entity of a model is stored.
//
// A frozen design is the one in a [Step]. A routed design is one that a stage
// runs under, made from frozen ones by [Prepare], [WriteBoth], [Cutover] and
// [Contract]. Fields marked "routed" are set only there.
type Design struct {
	Model    string   `json:"model"`
	Tables   []Table  `json:"tables"`
	Entities []Entity `json:"entities"`
	// Regroupings lists the splits and merges whose two sides stores keep in step, until a contract step.
	Regroupings []Regrouping `json:"regroupings,omitempty"`
}

// Table is one physical table. Its keys and LSIs never change: a new key is a
// new Table with the same ID and another Name.
type Table struct {
	// Name is the physical name before a stage's prefix, and unique in a design.
	Name string `json:"name"`
	// ID names the declared table that this one realises.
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

// Table returns the table with this name, or nil.
func (d *Design) Table(name string) *Table {
	return find(d.Tables, func(t *Table) bool { return t.Name == name })
}

// Entity returns the entity with this ID, or nil.
func (d *Design) Entity(id string) *Entity {
	return find(d.Entities, func(e *Entity) bool { return e.ID == id })
}

// Clone returns a copy that shares no memory with d.
func (d *Design) Clone() *Design {
	clone := *d
	unshare(reflect.ValueOf(&clone).Elem())
	return &clone
}

// unshare replaces all that v refers to with copies. An empty slice or map
// becomes nil, as in a design read from a file. Maps hold only plain values.
func unshare(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for i := range v.NumField() { //nolint:modernize // Fields also builds each StructField, which is slow.
			unshare(v.Field(i))
		}
	case kind == reflect.Pointer && !v.IsNil():
		own := reflect.New(v.Type().Elem())
		own.Elem().Set(v.Elem())
		v.Set(own)
		unshare(own.Elem())
	case (kind == reflect.Slice || kind == reflect.Map) && v.Len() == 0:
		v.SetZero()
	case kind == reflect.Slice:
		own := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(own, v)
		v.Set(own)
		for i := range own.Len() {
			unshare(own.Index(i))
		}
	case kind == reflect.Map:
		own := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			own.SetMapIndex(key, value)
		}
		v.Set(own)
	}
}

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

// AppendKey appends bytes that are equal for two items of the table exactly
// when DynamoDB takes their primary keys to be equal. Stored digests and spill
// files hash them, so they must never change.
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

// column returns the index that a path names, or nil if there is none.
func (t *Table) column(name string) *Index {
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

// find returns a pointer into list, or nil.
func find[T any](list []T, match func(*T) bool) *T {
	for i := range list {
		if match(&list[i]) {
			return &list[i]
		}
	}
	return nil
}

// canonical is the JSON that checksums cover. A field added to a frozen type
// must be omitted when empty, or every stored checksum changes.
func canonical[T Design | Step](v *T) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("design: plain data does not encode: %v", err))
	}
	return text
}
