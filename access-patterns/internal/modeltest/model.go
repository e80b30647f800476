// Package modeltest makes random models, changes and records for property tests.
// A seed always gives the same ones.
package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// Generator holds a model, and changes it.
type Generator struct {
	*rand.Rand
	// Plain leaves out multi-attribute keys.
	Plain bool
	// Derived adds computed and converted fields, whose records must fit their functions.
	Derived bool
	// Lean adds the options that save indexes and shorten keys, and repacks.
	Lean   bool
	model  *decl.Model
	serial int
}

// New returns a generator with an empty model.
func New(seed uint64) *Generator {
	return &Generator{Rand: rand.New(rand.NewPCG(seed, 1)), model: &decl.Model{Site: decl.Site{Noun: "model", ID: "random"}}}
}

// Model returns a checked copy of the model as it stands.
func (g *Generator) Model() *decl.Model {
	m := clone(g.model)
	slices.SortFunc(m.Entities, func(a, b *decl.Entity) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(m.Patterns, func(a, b *decl.Pattern) int { return cmp.Compare(a.ID, b.ID) })
	m.Validate()
	return m
}

func clone(m *decl.Model) *decl.Model {
	text, err := json.Marshal(m)
	own := new(decl.Model)
	if err = cmp.Or(err, json.Unmarshal(text, own)); err != nil {
		panic(err)
	}
	return own
}

// Entities draw their fields from one pool, so that they have some in common.
var (
	keyFields = []design.Field{
		{Name: "tenant", Type: design.String}, {Name: "owner", Type: design.String}, {Name: "name", Type: design.String},
		{Name: "rank", Type: design.Number}, {Name: "at", Type: design.Time}, {Name: "hash", Type: design.Binary},
	}
	otherFields = []design.Field{
		{Name: "State#Now", Type: design.String}, {Name: "peer", Type: design.String}, {Name: "score", Type: design.Number},
		{Name: "open", Type: design.Bool}, {Name: "label", Type: design.String, Optional: true},
		{Name: "due", Type: design.Number, Optional: true}, {Name: "tags", Type: design.Document, Optional: true},
	}
)

func (g *Generator) chance(percent int) bool { return g.IntN(100) < percent }

func pick[T any](g *Generator, list []T) T { return list[g.IntN(len(list))] }

func shuffled[T any](g *Generator, list []T) []T {
	list = slices.Clone(list)
	g.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

// id returns a new ID. They do not sort in the order made.
func (g *Generator) id(kind string) string {
	g.serial++
	return fmt.Sprintf("%c%s%d", 'a'+g.IntN(26), kind, g.serial)
}

// Populate adds so many entities and patterns, in one shared table and, for
// some seeds, a second table of another kind.
func (g *Generator) Populate(entities, patterns int) {
	shared := g.addTable(decl.Table{AllowLSI: g.chance(50), MultiAttribute: !g.Plain && g.chance(15)})
	switch g.IntN(4) {
	case 0, 1:
		g.addEntity(g.addTable(decl.Table{Natural: true, AllowLSI: g.chance(50)}))
	case 2:
		g.addEntity(g.addTable(decl.Table{NoSortKey: true}))
	}
	for g.addEntity(shared); len(g.model.Entities) < entities; {
		g.addEntity(shared)
	}
	for range patterns {
		g.AddPattern()
	}
}

func (g *Generator) addTable(t decl.Table) *decl.Table {
	t.ShortKeys = g.Lean && g.chance(50)
	t.Site = decl.Site{Noun: "table", ID: fmt.Sprint("table", len(g.model.Tables)+1)}
	g.model.Tables = append(g.model.Tables, &t)
	return &t
}

func (g *Generator) addEntity(t *decl.Table) {
	e := &decl.Entity{Site: decl.Site{Noun: "entity", ID: g.id("entity")}, Table: t.ID, Fields: slices.Clone(keyFields)}
	for _, f := range otherFields {
		if g.chance(80) {
			e.Fields = append(e.Fields, f)
		}
	}
	g.chooseKey(e)
	g.model.Entities = append(g.model.Entities, e)
}

// chooseKey mostly follows the order of the fields, which makes hierarchies.
func (g *Generator) chooseKey(e *decl.Entity) {
	names := fieldNames(e, func(f design.Field) bool { return !f.Optional })
	switch g.IntN(3) {
	case 0:
		names = shuffled(g, names)
	case 1:
		names = append(names[:1], shuffled(g, names[1:])...)
	}
	e.Key, e.Partition, e.Shards = names[:min(len(names), 1+g.IntN(3))], 1, 0
	if g.chance(15) {
		e.Partition = g.IntN(len(e.Key) + 1)
	}
	if g.chance(8) {
		e.Shards = 3
	}
}

// fieldNames returns the fields that a key can hold, and that keep accepts.
func fieldNames(e *decl.Entity, keep func(design.Field) bool) []string {
	var names []string
	for _, f := range e.Fields {
		if f.Type != design.Document && keep(f) {
			names = append(names, f.Name)
		}
	}
	return names
}

// AddPattern adds a pattern of any kind.
func (g *Generator) AddPattern() {
	for {
		p := g.pattern()
		m := decl.Model{Site: g.model.Site, Tables: g.model.Tables, Entities: g.model.Entities, Patterns: []*decl.Pattern{p}}
		if m.Validate(); p.Faults == nil {
			g.model.Patterns = append(g.model.Patterns, p)
			return
		}
	}
}

func (g *Generator) pattern() *decl.Pattern {
	e := pick(g, g.model.Entities)
	p := &decl.Pattern{Site: decl.Site{Noun: "pattern", ID: g.id("pattern")}, Table: e.Table}
	q := &p.Query
	q.ID, q.Members = p.ID, []design.Member{{Entity: e.ID}}
	names := shuffled(g, fieldNames(e, func(design.Field) bool { return true }))
	keyed := g.chance(45)
	if keyed {
		shared := e.Key[:max(e.Partition, g.IntN(len(e.Key)+1))]
		names = slices.Concat(shared, slices.DeleteFunc(names, func(name string) bool { return slices.Contains(shared, name) }))
	}
	equal := pick(g, []int{0, 1, 1, 1, 1, 2, 2})
	q.Equal, q.Order = names[:equal], names[equal:equal+pick(g, []int{0, 0, 1, 1, 2})]
	t := g.model.Table(e.Table)
	switch kind := g.IntN(10); {
	case kind < 3:
		for _, other := range shuffled(g, g.model.EntitiesOf(e.Table)) {
			if other != e && len(q.Members) < 4 && g.chance(60) {
				q.Members = append(q.Members, design.Member{Entity: other.ID})
			}
		}
	case kind < 5 && equal > 0:
		g.anyOf(p, e)
	case kind == 5:
		q.Attributes = names[len(names)-2:]
	case kind == 6:
		q.Consistent = t.AllowLSI && keyed && equal >= e.Partition && len(e.Key) > e.Partition
	}
	if g.chance(12) && !p.OneRequest && !q.Consistent {
		q.Shards = 2 + g.IntN(2)
	}
	if g.chance(15) {
		q.Members[0].When = []design.Condition{pick(g, []design.Condition{
			{Field: "label"}, {Field: "open", Equals: design.Value{Type: design.Bool, Text: "true"}},
			{Field: "State#Now", Equals: design.Value{Type: design.String, Text: "New"}},
		})}
	}
	if g.Lean && !p.OneRequest && !q.Consistent && g.chance(25) {
		p.RequestPerEntity = len(q.Members) > 1 && g.chance(50)
		p.ByCopy = !p.RequestPerEntity && !t.NoSortKey
	}
	return p
}

func (g *Generator) anyOf(p *decl.Pattern, e *decl.Entity) {
	q := &p.Query
	first := e.Field(q.Equal[0])
	others := fieldNames(e, func(f design.Field) bool { return f.Type == first.Type && f.Name != first.Name })
	fields := append([]string{first.Name}, shuffled(g, others)[:min(len(others), 1+g.IntN(2))]...)
	q.Equal = append([]string{"party"}, q.Equal[1:]...)
	q.Members[0].Fields = map[string][]string{"party": fields}
	p.OneRequest = !g.model.Table(e.Table).NoSortKey && g.chance(50) && len(fields) > 1
	p.Unique = p.OneRequest && g.chance(30)
}
