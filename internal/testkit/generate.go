package testkit

import (
	"encoding/base64"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// common is how many awkward values most records share in a field that queries select
// by, so that each partition gets several records.
const common = 3

// awkward returns values of a field that break careless keys: one that begins
// another, separators, and orders that differ from those of their text.
func awkward(f design.StructField) []types.AttributeValue {
	var texts []string
	switch kindOf(f) {
	case design.String:
		texts = []string{"a", "ab", "a#b", "A", "a b", "a#", "a$", "a$23", "a!", "B", "10", "2", "é", "\uffee", "😀"}
	case design.Number:
		texts = numbers(f.Go.Type)
	case design.Time:
		texts = []string{
			"2024-03-01T10:00:00Z", "2024-03-01T10:00:00.5Z", "2024-03-01T11:30:00+02:00", "2024-03-01T10:00:00.45Z",
			"2024-03-01T10:00:01Z", "2024-02-29T23:00:00-12:00", "1969-12-31T23:59:59.999999999Z", "2100-01-01T00:00:00Z",
		}
	case design.Binary:
		texts = []string{"AQ==", "AQA=", "/w==", "AA==", "Iw==", "gA==", "fw=="}
	case design.Bool:
		texts = []string{"true", "false"}
	default:
		return []types.AttributeValue{&types.AttributeValueMemberM{Value: design.Item{"n": &types.AttributeValueMemberN{Value: "1"}}}}
	}
	values := make([]types.AttributeValue, len(texts))
	for i, text := range texts {
		values[i] = stored(f, text)
	}
	return values
}

// numbers returns only what the Go type can hold.
func numbers(t reflect.Type) []string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	texts := []string{"1", "10", "2", "0", "9", "100", "11"}
	switch zero := reflect.Zero(t); {
	case zero.CanUint():
		return append(texts, strconv.FormatUint(^uint64(0)>>(64-t.Bits()), 10))
	case zero.CanInt():
		most := int64(^uint64(0) >> (65 - t.Bits()))
		return append(texts, "-1", "-10", "-2", strconv.FormatInt(most, 10), strconv.FormatInt(most-1, 10))
	case zero.CanFloat():
		return append(texts, "-1", "-10", "-1.5", "0.5", "0.25", "1.5")
	}
	return texts
}

// generator makes the records of one entity from its declaration alone.
type generator struct {
	entity *decl.Entity
	// selected lists the fields that queries select by, and wanted holds the
	// values that conditions name.
	selected []string
	wanted   map[string][]types.AttributeValue
	// inner lists the values inside fields that patterns use, by their paths as names.
	inner []nested
	// elements holds, for a set or list that another entity is kept from, the field that takes each element.
	elements map[string]design.StructField
	random   *rand.Rand
	// crowded is set once a key turns out to be another entity's. Keys then get more varied values.
	crowded bool
}

type nested struct {
	meaning
	leaf design.Field
}

func newGenerator(model *decl.Model, e *decl.Entity) *generator {
	g := &generator{entity: e, wanted: map[string][]types.AttributeValue{}, elements: map[string]design.StructField{}, random: rand.New(rand.NewPCG(1, 2))}
	for _, f := range e.Fields {
		if m := meaningOf(e, f.Name); m.path != nil && !m.anyCase && !m.descends && !m.missing {
			g.inner = append(g.inner, nested{m, f})
		}
	}
	for _, p := range model.Patterns {
		for _, m := range p.Query.Members {
			if m.Entity != e.ID {
				continue
			}
			for _, name := range p.Query.Equal {
				for _, field := range decl.FieldsOf(m, name) {
					g.selected = append(g.selected, field, meaningOf(e, field).field)
				}
			}
			g.want(m.When...)
			for _, f := range p.Filters {
				g.noteFilter(f)
			}
		}
	}
	return g
}

func (g *generator) want(conditions ...design.Condition) {
	for _, c := range conditions {
		if v := c.Equals.AttributeValue(); v != nil {
			g.wanted[c.Field] = append(g.wanted[c.Field], v)
		}
	}
}

// noteFilter makes sure that a filter keeps some records, and drops others.
func (g *generator) noteFilter(f decl.Filter) {
	g.selected = append(g.selected, f.Field)
	g.want(design.Condition{Field: f.Field, Equals: f.Equals})
	if m := filterMeaning(g.entity, f); m.path != nil {
		leaf := design.Field{Name: f.Field, Type: m.t}
		if f.Param != nil {
			leaf.Format = f.Param.Format
		}
		g.inner = append(g.inner, nested{m, leaf})
	}
}

func (g *generator) record() design.Item {
	record := design.Item{}
	for _, f := range g.entity.GoFields {
		filled := slices.ContainsFunc(g.entity.Fills, func(fill design.Fill) bool { return slices.Contains(fill.Outputs, f.Name) })
		if !f.Optional || filled || slices.Contains(g.entity.Key, f.Name) || g.random.IntN(5) > 0 {
			record[f.Name] = g.value(f)
		}
	}
	for _, m := range g.inner {
		if g.random.IntN(5) > 0 {
			leaf := design.StructField{Field: m.leaf, Go: reflect.StructField{Type: reflect.TypeFor[int8]()}}
			record[m.field] = withNested(record[m.field], m.path, g.value(leaf))
		}
	}
	return record
}

// withNested returns a map that has a value at the end of a path.
func withNested(outer types.AttributeValue, path []string, v types.AttributeValue) types.AttributeValue {
	if len(path) == 0 {
		return v
	}
	inner := design.Item{}
	if m, ok := outer.(*types.AttributeValueMemberM); ok {
		maps.Copy(inner, m.Value)
	}
	inner[path[0]] = withNested(inner[path[0]], path[1:], v)
	return &types.AttributeValueMemberM{Value: inner}
}

func (g *generator) value(f design.StructField) types.AttributeValue {
	if f.Name == g.entity.Expiry {
		const year2100 = 4102444800
		return &types.AttributeValueMemberN{Value: strconv.Itoa(year2100 + g.random.IntN(100))}
	}
	if element, ok := g.elements[f.Name]; ok {
		members := make([]types.AttributeValue, 1+g.random.IntN(3))
		for i := range members {
			members[i] = g.value(element)
		}
		if slices.Contains([]string{"SS", "NS", "BS"}, f.Encoding.Written()) {
			return ddb.SetOf(members)
		}
		return &types.AttributeValueMemberL{Value: members}
	}
	values := awkward(f)
	switch wanted := g.wanted[f.Name]; {
	case g.crowded && slices.Contains(g.entity.Key, f.Name) && f.Type != design.Bool && g.random.IntN(2) == 0:
		return g.plain(f)
	case wanted != nil && g.random.IntN(3) > 0:
		values = wanted
	case slices.Contains(g.selected, f.Name) && g.random.IntN(4) > 0:
		values = values[:min(common, len(values))]
	}
	return values[g.random.IntN(len(values))]
}

// plain returns one of many ordinary values of a key field.
func (g *generator) plain(f design.StructField) types.AttributeValue {
	n := g.random.IntN(1000)
	text := strconv.Itoa(n)
	switch kindOf(f) {
	case design.Number:
		if f.Go.Type.Size() == 1 {
			text = strconv.Itoa(n % 128)
		}
	case design.Time:
		text = time.Date(2024, time.April, n, 0, 0, 0, 0, time.UTC).Format(time.RFC3339)
	case design.Binary:
		text = base64.StdEncoding.EncodeToString([]byte(text))
	default:
	}
	return stored(f, text)
}

// kindOf takes a time in any spelling for a time.
func kindOf(f design.StructField) design.Type {
	if f.Format.OfTime() {
		return design.Time
	}
	return f.Type
}

// stored returns the attribute for a value's text, which for a time is RFC 3339.
func stored(f design.StructField, text string) types.AttributeValue {
	v := design.Value{Type: kindOf(f).Stored(), Text: text}.AttributeValue()
	if at, err := f.Format.Parse(v); err == nil && f.Format.OfTime() {
		v, _ = f.Format.Spell(at, f.Type == design.Number) // Each of these times fits every format.
	}
	return v
}
