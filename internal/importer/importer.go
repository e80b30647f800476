// Package importer writes Go declarations for tables that exist already, pinned to
// the layout that their descriptions and sample items show.
//
// It sorts a table's samples into entities, finds the template of each key
// attribute, and holds every guess to the real codec. A guess that would change a
// sample gives way to a plain field, which cannot.
package importer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// The limits on input.
const (
	// MaxFileSize is the size of the largest file, in bytes, and of one table's samples.
	MaxFileSize = 32 << 20
	// MaxSamples is the most items of one table that are looked at.
	MaxSamples = 10_000
	// MaxTables is the most tables in one source.
	MaxTables = 100
	// MaxAttributes is the most attribute names in one table's samples.
	MaxAttributes = 1000
	// maxEntities is the most in one table. Samples of more kinds are taken as one.
	maxEntities = 100
)

// Source is what is known of some tables.
type Source struct {
	name   string
	tables []*table
}

// table is one table's schema and samples.
type table struct {
	design.Table
	// declared gives the DynamoDB type of the attributes that a model lists.
	declared map[string]string
	facets   []facet
	samples  []sample
	// taken holds the samples' keys, and size their bytes.
	taken map[string]bool
	size  int
	todo  []string
}

// facet is a kind of item that a model names.
type facet struct {
	name       string
	attributes []string
}

type sample struct {
	item design.Item
	// facet is the one that the model files the item under, if any.
	facet string
}

// add takes a table with this key and these indexes.
func (s *Source) add(name string, primary design.Index, indexes []design.Index) (*table, error) {
	switch {
	case len(s.tables) == MaxTables:
		return nil, fmt.Errorf("there are more than %d tables: split the model", MaxTables)
	case name == "" || len(primary.Partition) != 1 || len(primary.Sort) > 1:
		return nil, fmt.Errorf("table %q needs a name, one partition key and at most one sort key", name)
	case slices.ContainsFunc(s.tables, func(t *table) bool { return t.Name == name }):
		return nil, fmt.Errorf("two tables are named %q: rename one", name)
	}
	t := &table{declared: map[string]string{}, taken: map[string]bool{}}
	t.Name, t.Partition, t.Indexes = name, primary.Partition[0], indexes
	if len(primary.Sort) > 0 {
		t.Sort = &primary.Sort[0]
	}
	for i := range indexes {
		indexes[i].Projection = cmp.Or(indexes[i].Projection, design.ProjectAll)
	}
	if _, err := codec.Compile(&design.Design{Tables: []design.Table{t.Table}}); err != nil {
		found, _ := err.(design.Findings) //nolint:errorlint // Compile's error is exactly this
		return nil, fmt.Errorf("DynamoDB would refuse %s", found[0].Message)
	}
	s.tables = append(s.tables, t)
	return t, nil
}

// sample takes an item, unless DynamoDB would refuse it or the table has its key.
func (t *table) sample(item design.Item, facet, place string) {
	for _, a := range t.Primary().Keys() {
		if v, _ := design.ValueOf(item[a.Name]); v.Type != a.Type || v.Text == "" {
			t.refuse(place, fmt.Sprintf("its key %q is missing, empty or not of type %s", a.Name, a.Type))
			return
		}
	}
	if err := t.Check(item); err != nil {
		t.refuse(place, err.Error())
		return
	}
	if key := string(t.AppendKey(nil, item)); !t.taken[key] && !t.full() {
		t.taken[key], t.size = true, t.size+ddb.ItemSize(item)
		t.samples = append(t.samples, sample{item, facet})
	}
}

func (t *table) full() bool { return len(t.samples) == MaxSamples || t.size >= MaxFileSize }

func (t *table) refuse(place, why string) {
	const mostListed = 10
	if len(t.todo) < mostListed {
		t.todo = append(t.todo, fmt.Sprintf("%s is left out, since DynamoDB would refuse it: %s.", place, why))
	}
}

// isKey reports whether the table or one of its indexes is keyed by an attribute.
func (t *table) isKey(name string) bool {
	return slices.ContainsFunc(t.KeyAttributes(), func(a design.Attribute) bool { return a.Name == name })
}

// Options says how to name what is written. Each field has a default.
type Options struct {
	// Package defaults to "model", and Model to the source's name.
	Package, Model string
}

// Result is a Go file of declarations.
type Result struct {
	Go       string   `json:"go"`
	Tables   []string `json:"tables"`
	Entities []string `json:"entities"`
	Patterns []string `json:"patterns"`
	Samples  int      `json:"samples"`
	// Todo lists what could not be inferred, as the file's comments do.
	Todo []string `json:"todo"`
}

// Declarations infers the entities and patterns of the tables, and writes them as Go.
func (s *Source) Declarations(o Options) (*Result, error) {
	w := newWriter()
	for _, t := range s.tables {
		if max(len(attributesOf(t.samples)), len(t.declared)) > MaxAttributes {
			return nil, fmt.Errorf("table %s has more than %d attribute names: import its description alone, and declare the fields that you need", t.Name, MaxAttributes)
		}
		if err := w.table(t, t.entities()); err != nil {
			return nil, err
		}
	}
	return w.file(cmp.Or(o.Package, "model"), cmp.Or(o.Model, slug(s.name, "-", "app")))
}
