package steps_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/keyshift-dev/keyshift/access-patterns/internal/modeltest"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/store/storetest"
)

// ascending lists awkward values of each type, in order. The oracle knows a
// value only by its position here, so it shares no comparison with the keys.
var ascending = map[design.Type][]string{
	design.String:   {"New", "New York", "New#", "Newé"},
	design.Number:   {"-10", "-1.5", "2", "10"},
	design.Time:     {"1969-12-31T23:59:59Z", "2020-01-01T02:00:00+02:00", "2020-01-01T00:00:00.5Z", "2020-01-01T00:00:01Z"},
	design.Binary:   {"AA==", "AAA=", "Iw==", "/w=="},
	design.Bool:     {"false", "true"},
	design.Document: {"anything"},
}

func valueAt(t design.Type, position int) design.Value {
	if t == design.Document {
		return design.Value{Type: design.String, Text: ascending[t][position]}
	}
	return design.Value{Type: t.Stored(), Text: ascending[t][position]}
}

// known is a record, as the position of each field's value.
type known struct {
	entity *decl.Entity
	values map[string]int
}

func (k known) id() string {
	id := []byte(k.entity.ID)
	for _, name := range k.entity.Key {
		id = fmt.Append(id, " ", k.values[name])
	}
	return string(id)
}

func (k known) item() design.Item {
	item := design.Item{}
	for name, position := range k.values {
		item[name] = valueAt(k.entity.Field(name).Type, position).AttributeValue()
	}
	return item
}

// answers returns the record's place in the query's order, if it is a result.
func (k known) answers(q design.Query, params []int) (order []int, ok bool) {
	at := slices.IndexFunc(q.Members, func(m design.Member) bool { return m.Entity == k.entity.ID })
	if at < 0 {
		return nil, false
	}
	m := q.Members[at]
	for _, c := range m.When {
		if v, has := k.values[c.Field]; !has || c.Equals.Type != "" && valueAt(k.entity.Field(c.Field).Type, v) != c.Equals {
			return nil, false
		}
	}
	for i, name := range q.Equal {
		if !slices.ContainsFunc(decl.FieldsOf(m, name), func(f string) bool { v, has := k.values[f]; return has && v == params[i] }) {
			return nil, false
		}
	}
	for _, name := range q.Order {
		v, has := k.values[decl.FieldsOf(m, name)[0]]
		if order = append(order, v); !has {
			return nil, false
		}
	}
	return order, true
}

type trial struct {
	*testing.T
	*modeltest.Generator
	model    *decl.Model
	engine   *engine.Engine
	entities map[string]*engine.Entity
	stored   map[string]known
}

// TestQueriesEqualAnOracle runs every pattern of random models, as first derived
// and after random changes, on the emulator.
func TestQueriesEqualAnOracle(t *testing.T) {
	for seed := range max(1, *seeds/10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			g := modeltest.New(seed)
			g.Lean = seed%4 > 1
			g.Populate(3, 10)
			var h design.History
			for range 1 + seed%2*5 {
				next, err := g.Evolve(h)
				if h = next; err != nil {
					t.Fatal(err)
				}
			}
			stage := storetest.Deploy(t, &h.Head().Design)
			opened, err := engine.Open(t.Context(), stage.Client, "random", stage.Stage, engine.Options{})
			if err != nil {
				t.Fatal(err)
			}
			tr := trial{t, g, g.Model(), opened, map[string]*engine.Entity{}, map[string]known{}}
			for _, e := range tr.model.Entities {
				tr.write(e)
			}
			results := 0
			for _, p := range tr.model.Patterns {
				for range 3 {
					results += tr.read(p.Query)
				}
			}
			if t.Logf("%d results", results); t.Failed() {
				t.Log(story(h))
			}
		})
	}
}

func (t trial) write(e *decl.Entity) {
	t.entities[e.ID] = engine.Declare(&design.Entity{ID: e.ID, Fields: e.Fields, Layout: design.Layout{Key: e.Key}})
	var batch []known
	var writes []engine.Write
	for range 30 {
		k := known{e, map[string]int{}}
		for _, f := range e.Fields {
			// None of the numbers is a time at which a record could expire.
			if f.Name != e.Expiry && (!f.Optional || slices.Contains(e.Key, f.Name) || t.IntN(4) > 0) {
				k.values[f.Name] = t.IntN(len(ascending[f.Type]))
			}
		}
		batch, writes = append(batch, k), append(writes, engine.Write{Entity: t.entities[e.ID], Kind: engine.Put, Item: k.item()})
	}
	// Only copies with a shortened key, which rest on an assertion, may refuse a record.
	view, err := t.engine.View(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	asserted := slices.ContainsFunc(view.Codec.Entity(e.ID).Forms, func(f *codec.Form) bool { return f.Shared })
	_, failures := t.engine.WriteAll(t.Context(), writes)
	for i, err := range failures {
		bad, _ := errors.AsType[*design.ItemError](err)
		if err == nil {
			t.stored[batch[i].id()] = batch[i]
		} else if !asserted || !errors.Is(err, engine.ErrTaken) && (bad == nil || bad.Code != codec.CodeCopiesCollide) {
			t.Fatal(err)
		}
	}
}

// read runs the query once, with random parameters, bounds and pages, and
// returns the number of results.
func (t trial) read(q design.Query) int {
	lead := t.model.Entity(q.Members[0].Entity)
	choose := func(names []string) (positions []int, r codec.Range) {
		for _, name := range names {
			f := lead.Field(decl.FieldsOf(q.Members[0], name)[0])
			positions = append(positions, t.IntN(len(ascending[f.Type])))
			r.From = append(r.From, valueAt(f.Type, positions[len(positions)-1]).AttributeValue())
		}
		return positions, r
	}
	params, equal := choose(q.Equal)
	from, low := choose(q.Order[:t.IntN(len(q.Order)+1)])
	to, high := choose(q.Order[:t.IntN(len(q.Order)+1)])
	search := engine.Search{Params: equal.From, Descending: t.IntN(2) == 0}
	search.Range = codec.Range{From: low.From, To: high.From, After: from != nil && t.IntN(2) == 0, Before: to != nil && t.IntN(2) == 0}

	want := map[string][]int{}
	for id, k := range t.stored {
		if order, ok := k.answers(q, params); ok {
			above, below := slices.Compare(order[:len(from)], from), slices.Compare(to, order[:len(to)])
			if (above > 0 || above == 0 && !search.Range.After) && (below > 0 || below == 0 && !search.Range.Before) {
				want[id] = order
			}
		}
	}
	got := t.pages(q, search)
	if search.Descending {
		slices.Reverse(got)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(maps.Keys(want))) ||
		!slices.IsSortedFunc(got, func(a, b string) int { return slices.Compare(want[a], want[b]) }) {
		t.Errorf("%+v with %v from %v to %v:\ngot  %q\nwant %v", q, params, from, to, got, want)
	}
	return len(got)
}

// pages returns the IDs of the results, and checks that each has its stored values.
func (t trial) pages(q design.Query, search engine.Search) (ids []string) {
	var members []*engine.Entity
	for _, m := range q.Members {
		members = append(members, t.entities[m.Entity])
	}
	search.Pattern = engine.NewQuery(q, members...)
	for cursor, more := "", true; more; more = cursor != "" {
		reader := t.engine.Read(search, cursor)
		page, err := reader.Next(t.Context(), 2+t.IntN(8))
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range page {
			ids = append(ids, t.identify(q, r))
		}
		cursor = reader.Cursor()
	}
	return ids
}

func (t trial) identify(q design.Query, r design.Record) string {
	for id, k := range t.stored {
		item, names := k.item(), slices.Concat(k.entity.Key, q.Attributes)
		differs := func(name string) bool {
			f := k.entity.Field(name)
			if f.Type == design.Time && q.Attributes != nil && item[name] != nil {
				return codec.Compare(f.Type, item[name], r.Item[name]) != 0 // read from a key, in UTC
			}
			return !ddb.Equal(item[name], r.Item[name])
		}
		if k.entity.ID == r.Entity && !slices.ContainsFunc(names, differs) && (q.Attributes != nil || ddb.EqualItems(item, r.Item)) {
			return id
		}
	}
	return "a " + r.Entity + " that was not stored"
}
