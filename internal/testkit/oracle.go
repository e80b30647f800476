package testkit

import (
	"bytes"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// oracle answers queries by looking at every record. It knows the declarations,
// and nothing of keys, indexes or plans.
type oracle struct {
	entities map[string]*decl.Entity
	records  map[string]record // by name
}

type record struct {
	entity string
	item   design.Item
}

// name identifies a record, in words that suit a message.
func (o *oracle) name(r record) string {
	var key []types.AttributeValue
	for _, field := range o.entities[r.entity].Key {
		key = append(key, r.item[field])
	}
	return r.entity + show(key)
}

func show(values []types.AttributeValue) string {
	texts := make([]string, len(values))
	for i, v := range values {
		scalar, _ := design.ValueOf(v)
		texts[i] = scalar.String()
	}
	return "(" + strings.Join(texts, ", ") + ")"
}

func member(q design.Query, entity string) (design.Member, bool) {
	i := slices.IndexFunc(q.Members, func(m design.Member) bool { return m.Entity == entity })
	if i < 0 {
		return design.Member{}, false
	}
	return q.Members[i], true
}

// query is a pattern as its callers see it, so with no parameter for a time bucket.
type query struct {
	design.Query
	backward bool
	filters  []filter
}

// filter is a declared filter, which wants this value or, if that is nil, any.
type filter struct {
	meaning
	value types.AttributeValue
}

func (f filter) drops(r record) bool {
	v := f.of(r.item)
	return v == nil || f.value != nil && !ddb.Equal(v, f.value)
}

// meanings returns what a name of a query stands for in an entity: several fields, for an any-of.
func (o *oracle) meanings(q query, entity, name string) (all []meaning) {
	m, _ := member(q.Query, entity)
	for _, field := range decl.FieldsOf(m, name) {
		all = append(all, meaningOf(o.entities[entity], field))
	}
	return all
}

// order returns what the query's order field at this index stands for.
func (o *oracle) order(q query, i int) meaning {
	m := o.meanings(q, q.Members[0].Entity, q.Order[i])[0]
	m.descends = m.descends != q.backward
	return m
}

// values returns the record's value for each name of a query, or nil if one is missing.
// For an any-of it takes field n, modulo their number.
func (o *oracle) values(q query, r record, names []string, n int) []types.AttributeValue {
	values := make([]types.AttributeValue, len(names))
	for i, name := range names {
		fields := o.meanings(q, r.entity, name)
		if values[i] = fields[n%len(fields)].of(r.item); values[i] == nil {
			return nil
		}
	}
	return values
}

// eligible returns, in order of name, the records that some parameters select.
func (o *oracle) eligible(q query) []record {
	var all []record
	for _, name := range slices.Sorted(maps.Keys(o.records)) {
		r := o.records[name]
		m, ok := member(q.Query, r.entity)
		fails := func(c design.Condition) bool {
			field := meaningOf(o.entities[r.entity], c.Field)
			return !c.Holds(design.Item{c.Field: field.plain(field.of(r.item))})
		}
		if ok && o.values(q, r, q.Order, 0) != nil && !slices.ContainsFunc(m.When, fails) &&
			!slices.ContainsFunc(q.filters, func(f filter) bool { return f.drops(r) }) {
			all = append(all, r)
		}
	}
	return all
}

// answer returns the records that a call must return, in the query's order.
func (o *oracle) answer(q query, params []types.AttributeValue, within codec.Range) []record {
	all := slices.DeleteFunc(o.eligible(q), func(r record) bool {
		for i, name := range q.Equal {
			if !slices.ContainsFunc(o.meanings(q, r.entity, name), func(m meaning) bool { return ddb.Equal(m.plain(m.of(r.item)), m.plain(params[i])) }) {
				return true
			}
		}
		return !o.inRange(q, r, within)
	})
	slices.SortStableFunc(all, func(a, b record) int { return o.compare(q, a, o.values(q, b, q.Order, 0)) })
	return all
}

func (o *oracle) inRange(q query, r record, within codec.Range) bool {
	if within.Prefix != "" {
		first, _ := design.ValueOf(o.order(q, 0).plain(o.values(q, r, q.Order, 0)[0]))
		return strings.HasPrefix(first.Text, within.Prefix)
	}
	from, to := o.compare(q, r, within.From), o.compare(q, r, within.To)
	return (from > 0 || from == 0 && !within.After) && (to < 0 || to == 0 && !within.Before)
}

// compare compares a record's first order fields with as many values.
func (o *oracle) compare(q query, r record, with []types.AttributeValue) int {
	own := o.values(q, r, q.Order, 0)
	for i, v := range with {
		if c := o.order(q, i).compare(own[i], v); c != 0 {
			return c
		}
	}
	return 0
}

// compareValues orders two generated values by what they mean. It must not use the
// codec's order, which is what is under test.
func compareValues(t design.Type, a, b types.AttributeValue) int {
	x, _ := design.ValueOf(a)
	y, _ := design.ValueOf(b)
	switch t {
	case design.Number:
		m, _ := new(big.Rat).SetString(x.Text)
		n, _ := new(big.Rat).SetString(y.Text)
		return m.Cmp(n)
	case design.Time:
		m, _ := time.Parse(time.RFC3339Nano, x.Text)
		n, _ := time.Parse(time.RFC3339Nano, y.Text)
		return m.Compare(n)
	case design.Binary:
		return bytes.Compare(a.(*types.AttributeValueMemberB).Value, b.(*types.AttributeValueMemberB).Value)
	default:
		return strings.Compare(x.Text, y.Text)
	}
}

// judge returns the first way in which got is not the answer want. Records that
// tie in the query's order may come in any order.
func (o *oracle) judge(q query, got, want []record, descending bool) error {
	missing := map[string]record{}
	for _, r := range want {
		missing[o.name(r)] = r
	}
	var previous record
	for i, r := range got {
		name := o.name(r)
		written, ok := missing[name]
		if !ok {
			return fmt.Errorf("it returned %s, which does not match or came already", name)
		}
		delete(missing, name)
		if field := o.differs(q, r, written); field != "" {
			return fmt.Errorf("it returned %s with another %q than was written", name, field)
		}
		if i > 0 {
			if c := o.compare(q, previous, o.values(q, written, q.Order, 0)); c != 0 && c > 0 != descending {
				return fmt.Errorf("it returned %s before %s", show(o.values(q, previous, q.Order, 0)), show(o.values(q, written, q.Order, 0)))
			}
		}
		previous = written
	}
	if len(missing) > 0 {
		return fmt.Errorf("it left out %s", slices.Min(slices.Collect(maps.Keys(missing))))
	}
	return nil
}

// differs returns a field that the query needs, and that came back changed. A
// time that is stored only in a key keeps its instant, but not its zone.
func (o *oracle) differs(q query, got, written record) string {
	for _, f := range o.entities[got.entity].GoFields {
		a, b := got.item[f.Name], written.item[f.Name]
		same := ddb.Equal(a, b) || f.Type == design.Time && a != nil && b != nil && compareValues(f.Type, a, b) == 0
		if !same && (q.Attributes == nil || slices.Contains(q.Attributes, f.Name)) {
			return f.Name
		}
	}
	return ""
}
