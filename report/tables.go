package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

type table struct {
	*design.Table
	// Physical is the table's name in the stage, if that is another.
	Physical string
	Notes    []string
	// Columns holds the table itself, then its indexes.
	Columns []*column
	// Rows is the grid of key templates: one for each form, with a cell for each column.
	Rows []gridRow

	items []codec.Placed
}

type column struct {
	// Name is the table's for the table itself, and Anchor is unique in the page.
	Name, Kind, Anchor          string
	Partition, Sort, Projection string
	Patterns                    []string
	Partitions                  []partition

	index *design.Index
}

type gridRow struct {
	tag
	Cells []gridCell
}

type gridCell struct{ Partition, Sort, When string }

type partition struct {
	Key   string
	Items []sampleItem
}

type sampleItem struct {
	tag
	Sort       string
	Attributes []attribute
}

type attribute struct{ Name, Value string }

func (p *page) addTables(stage design.Stage, items []codec.Placed) {
	var left []*table
	for i := range p.Head.Design.Tables {
		t := &table{Table: &p.Head.Design.Tables[i]}
		if name := stage.TableName(t.Table); stage.Name != "" && name != t.Name {
			t.Physical = name
		}
		t.items = slices.DeleteFunc(slices.Clone(items), func(it codec.Placed) bool { return it.Form.Table.Name != t.Name })
		for j, x := range append([]design.Index{*t.Primary()}, t.Indexes...) {
			t.Columns = append(t.Columns, p.newColumn(t, &x, fmt.Sprintf("index-%d-%d", i, j)))
		}
		for _, f := range p.codec.Forms(t.Name) {
			if !f.Dormant {
				t.Rows = append(t.Rows, p.gridRow(t, f))
			}
		}
		t.Notes = p.notes(t.Table)
		if p.inUse(t.Table) {
			p.Tables = append(p.Tables, t)
		} else {
			left = append(left, t)
		}
	}
	p.Tables = append(p.Tables, left...)
}

func (p *page) inUse(t *design.Table) bool {
	return slices.ContainsFunc(p.codec.Design.Entities, func(e design.Entity) bool { return e.Layout.Table == t.Name })
}

func (p *page) notes(t *design.Table) []string {
	var notes []string
	if !p.inUse(t) && p.codec.Forms(t.Name) != nil {
		notes = append(notes, "Its records have moved to another table. It is still written, until a contract step.")
	}
	if t.Existing {
		notes = append(notes, "Another stack owns it.")
	}
	if t.Expiry != "" {
		notes = append(notes, fmt.Sprintf("Items expire at %s.", t.Expiry))
	}
	if t.NoStream {
		notes = append(notes, "It has no stream.")
	}
	return notes
}

func (p *page) newColumn(t *table, x *design.Index, anchor string) *column {
	c := &column{Name: x.Name, Anchor: anchor, Partition: keyNames(x.Partition), Sort: keyNames(x.Sort), index: x}
	switch {
	case x.Name == "":
		c.Name, c.Kind = t.Name, "table"
	case x.Local:
		c.Kind, p.LSIs = "LSI", p.LSIs+1
	default:
		c.Kind, p.GSIs = "GSI", p.GSIs+1
	}
	if x.Projection != design.ProjectAll {
		c.Projection = english.WordSeries(append([]string{"the keys"}, x.Include...), "and")
	}
	listed := slices.DeleteFunc(slices.Clone(t.items), func(it codec.Placed) bool { return !x.Holds(it.Item) })
	slices.SortStableFunc(listed, func(a, b codec.Placed) int { return compareKeys(x.Keys(), a.Item, b.Item) })
	for i, it := range listed {
		if i == 0 || compareKeys(x.Partition, listed[i-1].Item, it.Item) != 0 {
			c.Partitions = append(c.Partitions, partition{Key: keyValues(x.Partition, it.Item)})
		}
		last := &c.Partitions[len(c.Partitions)-1]
		last.Items = append(last.Items, sampleItem{p.formTag(it.Form), keyValues(x.Sort, it.Item), shown(t.Table, x, it)})
	}
	return c
}

func (p *page) formTag(f *codec.Form) tag {
	if len(f.Layout.Copies) == 1 {
		return p.tag(f.Entity.ID, "")
	}
	return p.tag(f.Entity.ID, f.Copy.ID)
}

// shown returns the marks and fields to show for an item in one index. It leaves out the derived
// keys of the other indexes.
func shown(t *design.Table, x *design.Index, it codec.Placed) []attribute {
	names := slices.Concat(slices.Sorted(maps.Keys(it.Form.Layout.Marks)), slices.Sorted(maps.Keys(it.Form.Copy.Marks)))
	for _, f := range it.Form.Entity.Fields {
		names = append(names, f.Name)
	}
	var all []attribute
	for _, name := range names {
		isKey := slices.ContainsFunc(x.Keys(), func(a design.Attribute) bool { return a.Name == name })
		if v := it.Item[name]; v != nil && !isKey && t.Projects(x, name) {
			all = append(all, attribute{name, valueText(v)})
		}
	}
	return all
}

func (p *page) gridRow(t *table, f *codec.Form) gridRow {
	row := gridRow{tag: p.formTag(f)}
	for _, c := range t.Columns {
		var cell gridCell
		if path := f.Copy.Path(c.index.Name); path != nil {
			cell = gridCell{templates(path.Partition), templates(path.Sort), conditions(path.When)}
		}
		row.Cells = append(row.Cells, cell)
	}
	return row
}

func compareKeys(keys []design.Attribute, a, b design.Item) int {
	for _, key := range keys {
		if c := codec.Compare(key.Type, a[key.Name], b[key.Name]); c != 0 {
			return c
		}
	}
	return 0
}

func join[T any](all []T, separator string, text func(T) string) string {
	parts := make([]string, len(all))
	for i, v := range all {
		parts[i] = text(v)
	}
	return strings.Join(parts, separator)
}

func templates(all []design.Template) string { return join(all, ", ", design.Template.String) }

func keyNames(keys []design.Attribute) string {
	return join(keys, ", ", func(a design.Attribute) string { return a.Name })
}

func keyValues(keys []design.Attribute, item design.Item) string {
	return join(keys, ", ", func(a design.Attribute) string { return valueText(item[a.Name]) })
}

func conditions(when []design.Condition) string {
	return join(when, " and ", func(c design.Condition) string {
		if c.Equals == (design.Value{}) {
			return c.Field + " is set"
		}
		return c.Field + " = " + c.Equals.String()
	})
}

// valueText shows a scalar whole, and the start of anything else.
func valueText(v types.AttributeValue) string {
	if scalar, ok := design.ValueOf(v); ok {
		return scalar.Text
	}
	var text string
	switch v := v.(type) {
	case *types.AttributeValueMemberM:
		text = "{" + join(slices.Sorted(maps.Keys(v.Value)), ", ", func(name string) string { return name + ": " + valueText(v.Value[name]) }) + "}"
	case *types.AttributeValueMemberL:
		text = "[" + join(v.Value, ", ", valueText) + "]"
	case *types.AttributeValueMemberSS:
		text = "{" + strings.Join(v.Value, ", ") + "}"
	case *types.AttributeValueMemberNS:
		text = "{" + strings.Join(v.Value, ", ") + "}"
	case *types.AttributeValueMemberBS:
		text = fmt.Sprintf("{%d binary values}", len(v.Value))
	default:
		text = "null"
	}
	const most = 60
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return text
}
