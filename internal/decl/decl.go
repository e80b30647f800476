// Package decl holds a model's declarations once package access-patterns has read them, and
// checks what can be checked without a design. Derivation, the store, the report and the
// constructs all work from these values, which [Of] returns.
//
// Read decl.go first, and then validate.go.
package decl

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// Model is everything that a user declared. Its lists are in order of ID.
type Model struct {
	Site
	Tables   []*Table
	Entities []*Entity
	Patterns []*Pattern
	// Data lists the rewrites, purges and seeds, in the order of their declaration.
	Data []*DataStep
	// Retired lists the entities whose records a contract step may delete.
	Retired  []string
	Reshapes []design.Reshaping
	// Regroupings are the declared splits and merges. A part's Key lists only the fields whose names differ.
	Regroupings []design.Regrouping
	Transforms  design.Transforms
}

// Site names a declaration, says where it is in the user's source, and collects its faults.
type Site struct {
	// Noun is "model", "table", "entity" or "pattern". Place is a file and a line.
	Noun, ID, Place string
	// Faults make the declaration unusable: derivation leaves it out, and a store refuses to open.
	Faults design.Findings
	// Remarks are for `check` alone, since derivation and stores can do without what they are
	// about: rates and sizes that make no sense, and TODOs.
	Remarks design.Findings
}

// Finding returns a finding about the declaration. The problem is a sentence without its subject.
func (s *Site) Finding(code, problem, fix string) design.Finding {
	f := design.Finding{Code: code, Place: s.Place, Message: fmt.Sprintf("%s %s %s", s.Noun, s.ID, problem), Fix: fix}
	if s.Noun == "entity" {
		f.Entity = s.ID
	}
	return f
}

// Warning is [Site.Finding] for advice, which refuses nothing.
func (s *Site) Warning(code, problem, fix string) design.Finding {
	f := s.Finding(code, problem, fix)
	f.Warning = true
	return f
}

// Fault adds a finding to the declaration's faults.
func (s *Site) Fault(code, problem, fix string) {
	s.Faults = append(s.Faults, s.Finding(code, problem, fix))
}

// Table is a declared table. Name, Key and Indexes are set only if the user pinned them.
type Table struct {
	Site
	Name    string
	Key     []design.Attribute
	Indexes []design.Index

	// Tenant is the field that begins every partition key, if there is one.
	Tenant string

	Natural, NoSortKey, AllowLSI, MultiAttribute, NoStream, Existing, ShortKeys bool
}

// Entity is a declared entity.
type Entity struct {
	Site
	Record
	Table string
	// Fields are the record's GoFields, as a design holds them.
	Fields []design.Field
	// Key lists the fields that identify a record. The first Partition of them make the partition key.
	Key               []string
	Partition, Shards int
	// Tenant is that of its table. It is the first field of Key, and a parameter of every pattern.
	Tenant string
	// Uniques lists the sets of fields whose values no two records may share.
	Uniques [][]string

	// Version, Created, Updated and Expiry name the fields with those jobs.
	Version, Created, Updated, Expiry string

	Fills []design.Fill
	// Once names the fills that were declared with FillOnce.
	Once    []string
	Dropped []string
	// Sensitive lists the fields that a copy to another stage masks.
	Sensitive []string

	KeyOnly, Has []string
	// Pins applies to every item of a record, and each of Copies to one. The primary item has no ID.
	Pins
	Copies    []Copy
	Sentinels []design.Sentinel
	// Keep is as KeptFrom declared it: it lacks its mark, and the fields that are copied by name.
	Keep *design.Keep

	Load Load
	// Samples are records for a report to show.
	Samples []design.Item
}

// Pins says how the items of an existing layout are made.
type Pins struct {
	Templates map[string][]design.Part // by attribute
	Marks     map[string]design.Value
	Sparse    map[string][]design.Condition // by index
}

// Copy is the pins of one of the items that a record is stored as.
type Copy struct {
	ID string
	Pins
}

// DataStep is a declared rewrite, purge or seed. Both of its parts hold its ID.
type DataStep struct {
	Site
	design.DataChange
}

// Kind says which function declared a pattern.
type Kind string

// The kinds of pattern.
const (
	Query      Kind = "query" // by NewQuery or NewView
	Union      Kind = "union"
	Lookup     Kind = "lookup"
	Collection Kind = "collection"
	Feed       Kind = "feed"
)

// Pattern is a declared access pattern, or a feed of changes.
type Pattern struct {
	Site
	Kind  Kind
	Table string
	// Query is what [design.Design.Serve] takes. A feed's has one member, and needs no plan.
	Query design.Query

	OneRequest, Unique, ByCopy, RequestPerEntity, ParentLast bool
	// IndexNames and CopyMark name what derivation adds for the pattern.
	IndexNames []string
	CopyMark   string

	// Slots says where a collection or a union puts each of the query's members.
	Slots []Slot
	// Params has a field for each name in the query's Equal, and Bounds one for each in its
	// Order. A range type that is not a struct is one field with no Index.
	Params, Bounds []design.StructField

	// Through holds, by a name in the query's Equal or Order, the computed fields that lead to the one
	// in the key. A parameter or a bound goes through each of them in turn.
	Through map[string][]design.Derived
	// Backward says that the pattern's order is the reverse of the key's.
	Backward bool
	// Bucket, if set, is the period of the first order field. It is the last name in the query's
	// Equal, and has no entry in Params.
	Bucket *design.Derived
	// Filters are the parameters and conditions that the query leaves to a filter.
	Filters []Filter

	// PerSecond is the mean rate of calls, Peak the busiest rate as a multiple of that, and
	// Returns the number of records that a call reads. A zero was not given.
	PerSecond, Peak, Returns float64
}

// Filter tests that a field equals a parameter, or else the value Equals. With neither, it tests that
// the field is present.
type Filter struct {
	Field  string
	Param  *design.StructField
	Equals design.Value
}

// Slot is a field in the result of a collection or a union. Its type is the entity's struct, a
// pointer to that, or a slice of either.
type Slot struct {
	Entity string
	Field  reflect.StructField
}

// Table returns the table with this ID, or nil.
func (m *Model) Table(id string) *Table {
	return first(m.Tables, func(t *Table) bool { return t.ID == id })
}

// Entity returns the entity with this ID, or nil.
func (m *Model) Entity(id string) *Entity {
	return first(m.Entities, func(e *Entity) bool { return e.ID == id })
}

// Pattern returns the pattern with this ID, or nil.
func (m *Model) Pattern(id string) *Pattern {
	return first(m.Patterns, func(p *Pattern) bool { return p.ID == id })
}

// Reads returns the patterns that need a key to serve them, which is all but the feeds.
func (m *Model) Reads() []*Pattern {
	return slices.DeleteFunc(slices.Clone(m.Patterns), func(p *Pattern) bool { return p.Kind == Feed })
}

// EntitiesOf returns the entities of the table with this ID.
func (m *Model) EntitiesOf(table string) []*Entity {
	return slices.DeleteFunc(slices.Clone(m.Entities), func(e *Entity) bool { return e.Table != table })
}

// Field returns the field with this name, or nil.
func (e *Entity) Field(name string) *design.Field {
	if i := slices.IndexFunc(e.Fields, func(f design.Field) bool { return f.Name == name }); i >= 0 {
		return &e.Fields[i]
	}
	return nil
}

// Filled reports whether one of the entity's fills sets the field.
func (e *Entity) Filled(field string) bool {
	return slices.ContainsFunc(e.Fills, func(f design.Fill) bool { return e.Named().Overlap(f.Outputs, []string{field}) })
}

// FieldsOf returns the member's fields for a name in a query's Equal or Order.
func FieldsOf(m design.Member, name string) []string {
	if fields := m.Fields[name]; fields != nil {
		return fields
	}
	return []string{name}
}

func first[T any](list []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i]
	}
	return nil
}
