// Package workbench reads the tables and sample items of a NoSQL Workbench model.
package workbench

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/importer"
)

// The parts of NoSQL Workbench's formats 1.0 to 3.0 that say how items are stored.
type (
	table struct {
		TableName        string
		KeyAttributes    keys
		NonKeyAttributes []attribute
		TableData        []json.RawMessage
		TableFacets      []struct {
			FacetName        string
			NonKeyAttributes []string
			TableData        []json.RawMessage
		}
		GlobalSecondaryIndexes []struct {
			IndexName     string
			KeyAttributes keys
			Projection    struct {
				ProjectionType   design.Projection
				NonKeyAttributes []string
			}
		}
	}
	keys      struct{ PartitionKey, SortKey attribute }
	attribute struct{ AttributeName, AttributeType string }
)

func (k keys) index() design.Index {
	return design.Index{Partition: k.PartitionKey.key(), Sort: k.SortKey.key()}
}

func (a attribute) key() []design.Attribute {
	if a.AttributeName == "" {
		return nil
	}
	return []design.Attribute{{Name: a.AttributeName, Type: design.Type(a.AttributeType)}}
}

// Model is a Workbench model, as its JSON decodes.
type Model struct {
	ModelName string
	DataModel []table
}

// AddTo adds the model's tables to a source.
func (m Model) AddTo(s *importer.Source) error {
	s.Name = cmp.Or(s.Name, m.ModelName)
	for _, w := range m.DataModel {
		t, err := s.Add(w.TableName, w.KeyAttributes.index(), w.indexes())
		if err != nil {
			return err
		}
		for _, a := range w.NonKeyAttributes {
			t.Types[a.AttributeName] = a.AttributeType
		}
		for _, f := range w.TableFacets {
			t.Facets = append(t.Facets, importer.Facet{Name: f.FacetName, Attributes: f.NonKeyAttributes})
			readSamples(t, f.TableData, f.FacetName, fmt.Sprintf("the facet %q", f.FacetName))
		}
		readSamples(t, w.TableData, "", "TableData")
	}
	return nil
}

func (w table) indexes() []design.Index {
	var all []design.Index
	for _, g := range w.GlobalSecondaryIndexes {
		x := g.KeyAttributes.index()
		if x.Name, x.Projection = g.IndexName, g.Projection.ProjectionType; x.Projection == design.ProjectInclude {
			x.Include = g.Projection.NonKeyAttributes
		}
		all = append(all, x)
	}
	return all
}

// readSamples goes on past a bad item, since Workbench saves what DynamoDB refuses.
func readSamples(t *importer.Table, items []json.RawMessage, facet, list string) {
	for i, text := range items {
		place := fmt.Sprintf("item %d of %s", i+1, list)
		if item, err := wire.Unmarshal(text); err != nil {
			t.LeaveOut(place, err)
		} else {
			t.Sample(item, facet, place)
		}
	}
}
