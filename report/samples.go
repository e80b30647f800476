package report

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// samples returns a few records of each entity: the user's, or generated ones.
func samples(model *decl.Model, compiled *codec.Codec) map[string][]design.Item {
	all := map[string][]design.Item{}
	for _, e := range model.Entities {
		for _, record := range e.Samples {
			all[e.ID] = append(all[e.ID], withDerived(e.Named(), record))
		}
	}
	for _, e := range compiled.Design.Entities {
		if all[e.ID] == nil {
			all[e.ID] = generator{model, compiled.Design, compiled.Entity(e.ID)}.records()
		}
	}
	return all
}

// withDerived returns a record with the fields that only its keys need. If one cannot be computed,
// it returns the record as it is.
func withDerived(e *design.Entity, record design.Item) design.Item {
	fills := slices.DeleteFunc(slices.Clone(e.Fills), func(f design.Fill) bool { return !codec.IsDerived(f) })
	if filled, _, err := design.Transforms(nil).Fill(&design.Entity{Fields: e.Fields, Fills: fills}, record); err == nil {
		return filled
	}
	return record
}

// generator makes up an entity's records. A value depends only on a field's name
// and a serial number, so entities with a field in common share partitions.
type generator struct {
	model  *decl.Model
	design *design.Design
	entity *codec.EntityCodec
}

// records returns four records in two partitions, or two records if each partition holds only one.
func (g generator) records() []design.Item {
	partitions := []int{0, 0, 0, 1}
	if len(g.partitionFields()) == len(g.entity.Layout.Key) {
		partitions = []int{0, 1}
	}
	var records []design.Item
	for i, partition := range partitions {
		// Plausible text may contain a pinned template's separator. Digits never do.
		for _, value := range []style{plausible, digits} {
			record := withDerived(g.entity.Entity, g.record(value, i, partition, i == len(partitions)-1))
			if _, err := g.entity.Encode(record); err == nil {
				records = append(records, record)
				break
			}
		}
	}
	return records
}

// style makes the nth value of a field, going by the given name.
type style func(f design.Field, name string, n int) types.AttributeValue

// record returns the ith record. If bare is set, it lacks its optional fields.
func (g generator) record(value style, i, partition int, bare bool) design.Item {
	record := design.Item{}
	for _, f := range g.entity.Fields {
		switch wanted := g.condition(f.Name, i); {
		case wanted != nil:
			record[f.Name] = wanted
		case bare && f.Optional && !slices.Contains(g.entity.Layout.Key, f.Name):
		case f.Type == design.Document && g.isList(f.Name):
			record[f.Name] = &types.AttributeValueMemberL{Value: []types.AttributeValue{}}
		default:
			name, offset := g.pool(f.Name)
			record[f.Name] = value(f, name, g.serial(f.Name, i, partition)+offset)
		}
	}
	return record
}

func (g generator) isList(field string) bool {
	e := g.model.Entity(g.entity.ID)
	return e != nil && e.GoField(field) != nil && e.GoField(field).Go.Type.Kind() == reflect.Slice
}

func (g generator) partitionFields() []string {
	return g.entity.Layout.Copies[0].Paths[0].PartitionFields()
}

// serial chooses which of a field's values the ith record gets. A child gets its parent's, key
// fields get distinct values, and fields that patterns select by get repeated ones, so that the
// indexes have something to show.
func (g generator) serial(field string, i, partition int) int {
	own := g.partitionFields()
	parent := func(e design.Entity) bool { return slices.Equal(e.Layout.Key, own) && e.Field(field) != nil }
	named := func(e design.Entity) bool { return slices.Equal(e.Layout.Key, []string{field}) }
	looksUp := func(p *decl.Pattern) bool { return p.Kind == decl.Lookup && slices.Contains(p.Query.Equal, field) }
	groups := func(p *decl.Pattern) bool { return slices.Contains(p.Query.Equal, field) }
	switch patterns := g.patterns(); {
	case slices.Contains(own, field) || slices.ContainsFunc(g.design.Entities, parent):
		return partition
	case slices.ContainsFunc(g.design.Entities, named):
		return i % 3
	case slices.ContainsFunc(patterns, groups) && !slices.Contains(g.entity.Layout.Key, field) && !slices.ContainsFunc(patterns, looksUp):
		return i % 2
	}
	return i
}

func (g generator) patterns() []*decl.Pattern {
	return slices.DeleteFunc(slices.Clone(g.model.Patterns), func(p *decl.Pattern) bool {
		return !slices.ContainsFunc(p.Query.Members, func(m design.Member) bool { return m.Entity == g.entity.ID })
	})
}

// pool returns the name that a field's values are made from. The fields of an AnyOf all use the
// name of its parameter, at different offsets so that they differ within one record.
func (g generator) pool(field string) (name string, offset int) {
	for _, p := range g.patterns() {
		for _, m := range p.Query.Members {
			for _, parameter := range p.Query.Equal {
				if i := slices.Index(m.Fields[parameter], field); i >= 0 && m.Entity == g.entity.ID {
					return parameter, i
				}
			}
		}
	}
	return field, 0
}

// condition returns, for every second record, the value that a sparse index requires of the field.
// Otherwise it returns nil.
func (g generator) condition(field string, i int) types.AttributeValue {
	var wanted []design.Value
	for _, c := range g.entity.Layout.Copies {
		for _, p := range c.Paths {
			for _, when := range p.When {
				if when.Field == field && when.Equals != (design.Value{}) {
					wanted = append(wanted, when.Equals)
				}
			}
		}
	}
	if wanted == nil || i%2 == 1 || slices.Contains(g.entity.Layout.Key, field) {
		return nil
	}
	return wanted[i/2%len(wanted)].AttributeValue()
}

func digits(f design.Field, name string, n int) types.AttributeValue {
	if f.Type == design.String {
		return &types.AttributeValueMemberS{Value: strconv.Itoa(n + 1)}
	}
	return plausible(f, name, n)
}

// plausible returns the nth value of a field, going by its type and the last
// word of its name.
func plausible(f design.Field, name string, n int) types.AttributeValue {
	words := splitWords(name)
	at := time.Date(2025, time.March, 1+7*n, 9+n, 30, 0, 0, time.UTC)
	when := slices.Contains([]string{"at", "date", "time", "timestamp", "ttl", "expiry", "expires"}, words[len(words)-1])
	switch {
	case f.Type == design.Time, f.Type == design.String && when:
		return &types.AttributeValueMemberS{Value: at.Format(time.RFC3339)}
	case f.Type == design.String:
		return &types.AttributeValueMemberS{Value: plausibleText(words, n)}
	case f.Type == design.Number && when:
		return &types.AttributeValueMemberN{Value: strconv.FormatInt(at.Unix(), 10)}
	case f.Type == design.Number:
		// 1, 2, 10, 11: enough to show that keys sort as numbers.
		return &types.AttributeValueMemberN{Value: strconv.Itoa(n/2*9 + n%2 + 1)}
	case f.Type == design.Bool:
		return &types.AttributeValueMemberBOOL{Value: n%2 == 0}
	case f.Type == design.Binary:
		return &types.AttributeValueMemberB{Value: []byte{0xca, 0xfe, byte(n)}}
	}
	return &types.AttributeValueMemberM{Value: design.Item{}}
}

func plausibleText(words []string, n int) string {
	last := words[len(words)-1]
	if known := map[string][]string{
		"city":    {"Lisbon", "Osaka", "Quito", "Tunis"},
		"country": {"Portugal", "Japan", "Ecuador", "Tunisia"},
		"status":  {"open", "closed", "held", "failed"},
	}[last]; n < len(known) {
		return known[n]
	}
	switch last {
	case "id", "token", "key", "code", "sku":
		return fmt.Sprintf("%c%d", []rune(words[0])[0], 101+n)
	case "email":
		return fmt.Sprintf("user%d@example.com", n+1)
	case "url":
		return fmt.Sprintf("https://example.com/%d", n+1)
	}
	return fmt.Sprintf("%s-%c", strings.Join(words, "-"), 'a'+rune(n%26))
}

// splitWords splits a name in camel or snake case into at least one word.
func splitWords(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	if words := strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }); len(words) > 0 {
		return words
	}
	return []string{"value"}
}

// encodeSamples returns the samples' items. A user's sample that cannot be
// stored becomes a finding.
func (p *page) encodeSamples(model *decl.Model) []codec.Placed {
	var all []codec.Placed
	for _, e := range p.codec.Design.Entities {
		for i, record := range p.samples[e.ID] {
			items, err := p.codec.Entity(e.ID).Encode(record)
			if err == nil && slices.ContainsFunc(items, func(it codec.Placed) bool { return slices.ContainsFunc(all, it.SameKey) }) {
				err = errors.New("an earlier sample has its key")
			}
			if err == nil {
				all = append(all, items...)
				continue
			}
			p.addFindings(design.Findings{{
				Code: "sample-invalid", Warning: true, Entity: e.ID, Place: cmp.Or(model.Entity(e.ID), new(decl.Entity)).Place,
				Message: fmt.Sprintf("sample %d of %s is not shown: %v", i+1, e.ID, err), Fix: "give the entity Samples that it can store",
			}})
		}
	}
	return all
}
