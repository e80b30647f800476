// Package importer writes Go declarations for tables that exist already. The declarations keep the
// keys and indexes that the tables have.
//
// Each subpackage reads one kind of table definition into a [Source] (source.go); sources picks the
// subpackage for a file. [Source.Declarations] then works in four stages:
//
//  1. classify.go sorts a table's sample items into kinds, one for each entity.
//  2. entity.go infers each entity's fields, template.go how its keys are made, times.go its dates
//     and timestamps, and sparse.go why an index lacks some of its items. Read entity.go first.
//  3. distinguish.go makes sure that no item can belong to two entities, and sentinel.go finds the
//     items that keep another entity's values unique.
//  4. write.go prints the Go file.
//
// Every guess is tried on the samples with the real codec. If it would change an item, the key
// becomes a plain field instead, which is always safe. library.go has what is known of the Node
// libraries that write tables. What cannot be told becomes an ap.TODO, or an ap.Undecided (questions.go)
// where a wrong guess would harm data.
package importer

import (
	"cmp"
	"fmt"
)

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
	// Todo lists what could not be inferred. The file has the same list.
	Todo []string `json:"todo"`
}

// Declarations infers the entities and patterns of the tables, and writes them as Go.
func (s *Source) Declarations(o Options) (*Result, error) {
	w := newWriter()
	for i, t := range s.Tables {
		if i == 0 { // A TODO needs a declaration to stand in.
			t.todo = appendNew(t.todo, s.Skipped...)
		}
		if max(len(attributesOf(t.samples)), len(t.Types)) > MaxAttributes {
			return nil, fmt.Errorf("table %s has more than %d attribute names: import its description alone, and declare the fields that you need", t.Name, MaxAttributes)
		}
		if err := w.table(t, t.entities()); err != nil {
			return nil, err
		}
	}
	return w.file(cmp.Or(o.Package, "model"), cmp.Or(o.Model, slug(s.Name, "-", "app")))
}
