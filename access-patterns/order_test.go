package accesspatterns

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/keyshift-dev/keyshift/access-patterns/internal/modeltest"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

func TestOrderOfRandomDeclarationsDoesNotMatter(t *testing.T) {
	for seed := range uint64(40) {
		g := modeltest.New(seed)
		g.Populate(2+g.IntN(5), g.IntN(14))
		model, first := g.Model(), ""
		for range 3 {
			h, err := declareShuffled(g, model).Next(nil, "first", NextOptions{})
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if first == "" {
				first = h.Head().Checksum()
			} else if h.Head().Checksum() != first {
				t.Errorf("seed %d: another order gives another step", seed)
			}
		}
	}
}

// declareShuffled takes the notes that a program would, in a random order.
func declareShuffled(g *modeltest.Generator, from *decl.Model) *Model {
	m, tables, records := NewModel(from.ID), map[string]*Table{}, map[string]reflect.Type{}
	for _, i := range g.Perm(len(from.Tables)) {
		t := from.Tables[i]
		tables[t.ID] = m.Table(t.ID, func(own *tableSpec) { own.Table = *t })
	}
	for _, i := range g.Perm(len(from.Entities)) {
		e := from.Entities[i]
		var names []string
		for _, j := range g.Perm(len(e.Fields)) {
			names = append(names, e.Fields[j].Name)
		}
		records[e.ID] = structOf(e, names)
		m.entities = append(m.entities, &entityNote{
			origin: origin{id: e.ID}, table: tables[e.Table], record: records[e.ID], key: structOf(e, e.Key),
			options: []EntityOption{PartitionBy(e.Key[:e.Partition]...), KeyShards(e.Shards)},
		})
	}
	for _, i := range g.Perm(len(from.Patterns)) {
		p := from.Patterns[i]
		options := []PatternOption{func(own *patternSpec) {
			own.Query, own.OneRequest, own.Unique = p.Query, p.OneRequest, p.Unique
			own.Query.Members = nil
		}}
		var slots []reflect.StructField
		for _, j := range g.Perm(len(p.Query.Members)) {
			member := p.Query.Members[j]
			options = append(options, For(member.Entity, func(own *patternSpec) { own.member = member }))
			slots = append(slots, reflect.StructField{Name: fmt.Sprint("F", j), Type: records[member.Entity], Tag: tag("keyshift", member.Entity)})
		}
		tables[p.Table].declare(&patternNote{origin: origin{id: p.ID}, kind: decl.Collection, result: reflect.StructOf(slots), options: options})
	}
	m.changed()
	return m
}

func structOf(e *decl.Entity, names []string) reflect.Type {
	goTypes := map[design.Type]reflect.Type{
		design.String: reflect.TypeFor[string](), design.Number: reflect.TypeFor[int](), design.Time: reflect.TypeFor[time.Time](),
		design.Binary: reflect.TypeFor[[]byte](), design.Bool: reflect.TypeFor[bool](), design.Document: reflect.TypeFor[[]string](),
	}
	fields := make([]reflect.StructField, len(names))
	for i, name := range names {
		f := e.Field(name)
		if f.Optional {
			name += ",omitempty"
		}
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: goTypes[f.Type], Tag: tag("dynamodbav", name)}
	}
	return reflect.StructOf(fields)
}

func tag(key, value string) reflect.StructTag {
	return reflect.StructTag(fmt.Sprintf("%s:%q", key, value))
}

// CollectionOf declares a collection of entities that share a struct, for a test that makes many.
func CollectionOf(table *Table, id string, params, record reflect.Type, entities ...string) {
	var slots []reflect.StructField
	for i, entity := range entities {
		slots = append(slots, reflect.StructField{Name: fmt.Sprint("F", i), Type: reflect.SliceOf(record), Tag: tag("keyshift", entity)})
	}
	table.declare(&patternNote{origin: origin{id: id}, kind: decl.Collection, params: params, result: reflect.StructOf(slots)})
}
