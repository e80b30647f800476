package report

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// The types below are NoSQL Workbench's file format, whose names are Go's.
type (
	workbenchModel struct {
		ModelName     string
		ModelMetadata workbenchMetadata
		DataModel     []workbenchTable
	}
	workbenchMetadata struct{ Author, DateCreated, DateLastModified, Description, AWSService, Version string }
	workbenchTable    struct {
		TableName              string
		KeyAttributes          workbenchKeys
		NonKeyAttributes       []workbenchAttribute `json:",omitempty"`
		TableFacets            []workbenchFacet     `json:",omitempty"`
		GlobalSecondaryIndexes []workbenchIndex     `json:",omitempty"`
		DataAccess             workbenchAccess
	}
	workbenchKeys struct {
		PartitionKey workbenchAttribute
		SortKey      workbenchAttribute `json:",omitzero"`
	}
	workbenchAttribute struct{ AttributeName, AttributeType string }
	workbenchFacet     struct {
		FacetName         string
		KeyAttributeAlias struct {
			PartitionKeyAlias string
			SortKeyAlias      string `json:",omitempty"`
		}
		TableData        []workbenchItem `json:",omitempty"`
		NonKeyAttributes []string        `json:",omitempty"`
		DataAccess       workbenchAccess
	}
	workbenchIndex struct {
		IndexName     string
		KeyAttributes workbenchKeys
		Projection    struct {
			ProjectionType   design.Projection
			NonKeyAttributes []string `json:",omitempty"`
		}
	}
	workbenchAccess struct {
		MySQL struct{} `json:"MySql"`
	}
	// workbenchItem holds each attribute's value under the name of its type.
	workbenchItem map[string]map[string]json.RawMessage
)

// workbenchDate stands for the dates that the format requires, so that a model
// changes only when its design does.
const workbenchDate = "Jan 01, 1970, 12:00 AM"

func writeWorkbench(p *page) ([]byte, error) {
	model := workbenchModel{ModelName: p.Model}
	description := []string{fmt.Sprintf("Step %s of %s.", p.Head.ID(), p.Model)}
	for _, t := range p.Tables {
		out := workbenchTable{TableName: t.Name, KeyAttributes: newWorkbenchKeys(t.Primary())}
		for _, x := range t.Indexes {
			if x.Local || len(x.Partition) > 1 || len(x.Sort) > 1 {
				description = append(description, fmt.Sprintf("The index %s of %s (%s) is left out: this format has no LSIs or multi-attribute keys.", x.Name, t.Name, keyNames(x.Keys())))
				continue
			}
			index := workbenchIndex{IndexName: x.Name, KeyAttributes: newWorkbenchKeys(&x)}
			index.Projection.ProjectionType, index.Projection.NonKeyAttributes = x.Projection, x.Include
			out.GlobalSecondaryIndexes = append(out.GlobalSecondaryIndexes, index)
		}
		if err := out.addFacets(t, p.codec.Forms(t.Name)); err != nil {
			return nil, fmt.Errorf("write the samples of %s: %w", t.Name, err)
		}
		model.DataModel = append(model.DataModel, out)
	}
	model.ModelMetadata = workbenchMetadata{"Keyshift", workbenchDate, workbenchDate, strings.Join(description, "\n"), "Amazon DynamoDB", "2.0"}
	text, err := json.MarshalIndent(model, "", "  ")
	return append(text, '\n'), err
}

func newWorkbenchKeys(x *design.Index) workbenchKeys {
	keys := workbenchKeys{PartitionKey: workbenchAttribute{x.Partition[0].Name, string(x.Partition[0].Type)}}
	if len(x.Sort) > 0 {
		keys.SortKey = workbenchAttribute{x.Sort[0].Name, string(x.Sort[0].Type)}
	}
	return keys
}

// addFacets adds a facet for each form, and the attributes that they have.
func (w *workbenchTable) addFacets(t *table, forms []*codec.Form) error {
	kinds := map[string]string{}
	for _, f := range forms {
		if f.Dormant {
			continue
		}
		own := declaredKinds(f)
		items, err := workbenchItems(t.items, f)
		if err != nil {
			return err
		}
		for _, item := range items {
			for name, value := range item {
				for kind := range value {
					if kind != "NULL" {
						own[name] = kind
					}
				}
			}
		}
		facet := workbenchFacet{FacetName: f.String(), TableData: items, NonKeyAttributes: w.nonKey(own)}
		facet.KeyAttributeAlias.PartitionKeyAlias = w.KeyAttributes.PartitionKey.AttributeName
		facet.KeyAttributeAlias.SortKeyAlias = w.KeyAttributes.SortKey.AttributeName
		w.TableFacets = append(w.TableFacets, facet)
		maps.Copy(kinds, own)
	}
	for _, a := range t.KeyAttributes() {
		kinds[a.Name] = string(a.Type)
	}
	for _, name := range w.nonKey(kinds) {
		w.NonKeyAttributes = append(w.NonKeyAttributes, workbenchAttribute{name, kinds[name]})
	}
	return nil
}

func (w *workbenchTable) nonKey(kinds map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(kinds)), func(name string) bool {
		return name == w.KeyAttributes.PartitionKey.AttributeName || name == w.KeyAttributes.SortKey.AttributeName
	})
}

// declaredKinds returns the type of each field that a form stores. A document is
// taken for a map until a sample shows otherwise.
func declaredKinds(f *codec.Form) map[string]string {
	kinds := map[string]string{}
	for _, field := range f.Entity.Fields {
		switch {
		case slices.Contains(f.Layout.KeyOnly, field.Name):
		case field.Type == design.Document:
			kinds[field.Name] = "M"
		default:
			kinds[field.Name] = string(field.Type.Stored())
		}
	}
	return kinds
}

func workbenchItems(all []codec.Placed, f *codec.Form) ([]workbenchItem, error) {
	var items []workbenchItem
	for _, it := range all {
		if it.Form != f {
			continue
		}
		item, err := newWorkbenchItem(it.Item)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func newWorkbenchItem(item design.Item) (workbenchItem, error) {
	text, err := attributevalue.MarshalMapJSON(item)
	if err != nil {
		return nil, err
	}
	var out workbenchItem
	return out, json.Unmarshal(text, &out)
}
