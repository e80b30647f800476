// Package sources reads a file of table definitions, in whichever format it has.
package sources

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/keyshift-dev/keyshift/internal/importer"
	"github.com/keyshift-dev/keyshift/internal/importer/workbench"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
	"github.com/keyshift-dev/keyshift/internal/schema"
)

// file has the members of every format that [Read] knows.
type file struct {
	Table, TableDescription *description
	description             // the input of create-table

	workbench.Model
}

// description is what matters in DynamoDB's own. Tools write its times in ways
// that the SDK's type cannot read.
type description struct {
	TableName                                     string
	KeySchema                                     []types.KeySchemaElement
	AttributeDefinitions                          []types.AttributeDefinition
	GlobalSecondaryIndexes, LocalSecondaryIndexes []struct {
		IndexName   *string
		KeySchema   []types.KeySchemaElement
		Projection  *types.Projection
		IndexStatus types.IndexStatus
	}
}

const formats = "give the JSON output of describe-table, create-table or update-table, or a NoSQL Workbench model"

// Read reads a table's description, as the AWS CLI or dynamodump writes it, or a
// NoSQL Workbench model.
func Read(in io.Reader) (*importer.Source, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), importer.MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > importer.MaxFileSize {
		return nil, fmt.Errorf("the file is over %d MB: take sample items out of it", importer.MaxFileSize>>20)
	}
	if _, valid, err := transform.Bytes(encoding.UTF8Validator, text); err != nil {
		return nil, fmt.Errorf("line %d is not UTF-8: save the file as UTF-8", lineOf(text, int64(valid)))
	}
	var f file
	if err := json.Unmarshal(text, &f); err != nil {
		return nil, explain(text, err)
	}
	s := new(importer.Source)
	if len(f.DataModel) > 0 {
		return s, f.AddTo(s)
	}
	d := cmp.Or(f.Table, f.TableDescription, &f.description)
	if d.KeySchema == nil {
		return nil, errors.New("the file describes no table: " + formats)
	}
	primary, indexes := d.live().Keys()
	_, err = s.Add(d.TableName, primary, indexes)
	return s, err
}

func lineOf(text []byte, offset int64) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

func explain(text []byte, err error) error {
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d is not JSON (%w): %s", lineOf(text, e.Offset), e, formats)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("line %d: %s cannot be a JSON %s: %s", lineOf(text, e.Offset), cmp.Or(e.Field, "the file"), e.Value, formats)
	}
	return err
}

func (d *description) live() *schema.Live {
	t := &types.TableDescription{KeySchema: d.KeySchema, AttributeDefinitions: d.AttributeDefinitions}
	for _, x := range d.GlobalSecondaryIndexes {
		t.GlobalSecondaryIndexes = append(t.GlobalSecondaryIndexes,
			types.GlobalSecondaryIndexDescription{IndexName: x.IndexName, KeySchema: x.KeySchema, Projection: x.Projection, IndexStatus: x.IndexStatus})
	}
	for _, x := range d.LocalSecondaryIndexes {
		t.LocalSecondaryIndexes = append(t.LocalSecondaryIndexes,
			types.LocalSecondaryIndexDescription{IndexName: x.IndexName, KeySchema: x.KeySchema, Projection: x.Projection})
	}
	return &schema.Live{Name: d.TableName, TableDescription: t}
}

// ReadItems gives a source of one table the first items at a path as samples. It
// reads what [itemfile.Read] does.
func ReadItems(s *importer.Source, path string, most int) error {
	if len(s.Tables) != 1 {
		return fmt.Errorf("there are %d tables, and nothing says which the items are of: import one table at a time", len(s.Tables))
	}
	t := s.Tables[0]
	for record, err := range itemfile.Read(path) {
		if err != nil {
			return err
		}
		t.Sample(record.Item, "", record.Place.String())
		if most--; most == 0 || t.Full() {
			break
		}
	}
	return nil
}
