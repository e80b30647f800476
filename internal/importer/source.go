package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/importer/tree"
)

// The limits on input.
const (
	// MaxFileSize is the size of the largest file, in bytes, and of one table's samples.
	MaxFileSize = tree.MaxFileSize
	// MaxSamples is the most items of one table that are looked at.
	MaxSamples = 10_000
	// MaxTables is the most tables in one source.
	MaxTables = 100
	// MaxAttributes is the most attribute names in one table's samples.
	MaxAttributes = 1000
	// maxEntities is the most entities in one table. Samples of more kinds become one entity.
	maxEntities = 100
)

// Source is the tables to import.
type Source struct {
	// Name is the default name of the model.
	Name   string
	Tables []*Table
	// Skipped lists what may define tables, and was not read.
	Skipped []string
}

// Table is one table's keys and indexes, and sample items of it.
type Table struct {
	design.Table
	// Types gives the DynamoDB type of each attribute that the definition lists.
	Types  map[string]string
	Facets []Facet
	// Partial says that the table has more items than were looked at.
	Partial bool

	samples []sample
	// sampled holds the samples' primary keys, and size is their total in bytes.
	sampled map[string]bool
	size    int
	todo    []string
}

// Facet is a kind of item that a NoSQL Workbench model names.
type Facet struct {
	Name       string
	Attributes []string
}

// Add adds a table with this primary key and these indexes. It refuses one that DynamoDB would.
func (s *Source) Add(name string, primary design.Index, indexes []design.Index) (*Table, error) {
	switch {
	case len(s.Tables) == MaxTables:
		return nil, fmt.Errorf("there are more than %d tables: split the model", MaxTables)
	case name == "" || len(primary.Partition) != 1 || len(primary.Sort) > 1:
		return nil, fmt.Errorf("table %q needs a name, one partition key and at most one sort key", name)
	case s.Table(name) != nil:
		return nil, fmt.Errorf("two tables are named %q: import one of them, or rename it", name)
	}
	t := &Table{Types: map[string]string{}, sampled: map[string]bool{}}
	t.Name, t.Partition, t.Indexes = name, primary.Partition[0], indexes
	if len(primary.Sort) > 0 {
		t.Sort = &primary.Sort[0]
	}
	for i := range indexes {
		indexes[i].Projection = cmp.Or(indexes[i].Projection, design.ProjectAll)
	}
	_, err := codec.Compile(t.designWith())
	if found, ok := errors.AsType[design.Findings](err); ok {
		return nil, fmt.Errorf("DynamoDB would refuse %s", found[0].Message)
	}
	s.Name, s.Tables = cmp.Or(s.Name, name), append(s.Tables, t)
	return t, nil
}

// Table returns the table with this name, or nil.
func (s *Source) Table(name string) *Table {
	return first(s.Tables, func(t *Table) bool { return t.Name == name })
}

// Sample adds an item, unless the table has one with its key or is [Table.Full]. The facet may be
// empty. An item that DynamoDB would refuse is left out, and a TODO names its place.
func (t *Table) Sample(item design.Item, facet, place string) {
	for _, a := range t.Primary().Keys() {
		if v, _ := design.ValueOf(item[a.Name]); v.Type != a.Type || v.Text == "" {
			t.LeaveOut(place, fmt.Errorf("its key %q is missing, empty or not of type %s", a.Name, a.Type))
			return
		}
	}
	if err := codec.CheckLimits(&t.Table, item); err != nil {
		t.LeaveOut(place, err)
	} else if key := t.keyOf(item); !t.sampled[key] && !t.Full() {
		t.sampled[key], t.size = true, t.size+ddb.ItemSize(item)
		t.samples = append(t.samples, sample{item, facet})
	}
}

// Full reports whether the table takes no more samples.
func (t *Table) Full() bool { return len(t.samples) == MaxSamples || t.size >= MaxFileSize }

// LeaveOut notes that the item at a place is not a sample. Only the first few are listed.
func (t *Table) LeaveOut(place string, why error) {
	const mostListed = 10
	if len(t.todo) < mostListed {
		t.todo = append(t.todo, fmt.Sprintf("%s is left out, since DynamoDB would refuse it: %v.", place, why))
	}
}

// SortSamples puts the samples in the order of their keys, for a source whose own order means nothing.
func (t *Table) SortSamples() {
	slices.SortFunc(t.samples, func(a, b sample) int { return cmp.Compare(t.keyOf(a.item), t.keyOf(b.item)) })
}

// designWith returns a design of just this table, with these entities.
func (t *Table) designWith(entities ...design.Entity) *design.Design {
	return &design.Design{Tables: []design.Table{t.Table}, Entities: entities}
}

func (t *Table) keyOf(item design.Item) string { return string(t.AppendKey(nil, item)) }

// isPrimary reports whether an attribute is the table's partition key or sort key.
func (t *Table) isPrimary(name string) bool {
	return name == t.Partition.Name || t.Sort != nil && name == t.Sort.Name
}

// isKey reports whether an attribute is a key of the table or of one of its indexes.
func (t *Table) isKey(name string) bool {
	return slices.ContainsFunc(t.KeyAttributes(), func(a design.Attribute) bool { return a.Name == name })
}
