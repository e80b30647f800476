package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

type pattern struct {
	ID       string
	Entities []tag
	// Asks says what the pattern wants, after the names of its entities.
	Asks string
	// Feed marks a pattern that reads the stream. Any other with no legs is not served.
	Feed     bool
	Requests int
	Legs     []leg
}

type leg struct {
	Column *column
	// Condition is the key condition that the store sends, for a sample's values.
	Condition, Why string
}

func (p *page) addPatterns(model *decl.Model) {
	for _, e := range model.Entities {
		if e.Load.Gets > 0 && e.Faults.Err() == nil {
			p.addPattern(e.Get(), false)
		}
	}
	for _, info := range model.Patterns {
		if info.Faults.Err() == nil {
			p.addPattern(info.Query, info.Kind == decl.Feed)
		}
	}
}

func (p *page) addPattern(q design.Query, feed bool) {
	row := pattern{ID: q.ID, Feed: feed, Asks: "as it changes"}
	for _, m := range q.Members {
		row.Entities = append(row.Entities, p.tag(m.Entity, ""))
	}
	if !feed {
		row.Asks = asks(q)
		if plan := p.codec.Design.Serve(q); plan != nil {
			row.Requests = plan.Requests()
			params := p.params(plan)
			for _, l := range plan.Legs {
				c := p.column(l)
				c.Patterns = slices.Compact(append(c.Patterns, q.ID))
				row.Legs = append(row.Legs, leg{c, keyCondition(l, params), why(q, l)})
			}
		}
	}
	p.Patterns = append(p.Patterns, row)
}

func (p *page) column(l *design.Leg) *column {
	t := p.Tables[slices.IndexFunc(p.Tables, func(t *table) bool { return t.Name == l.Table.Name })]
	return t.Columns[slices.IndexFunc(t.Columns, func(c *column) bool { return c.index.Name == l.Index.Name })]
}

// asks says in words what a query selects, such as "by artist, in order of released".
func asks(q design.Query) string {
	var by []string
	for _, name := range q.Equal {
		if fields := q.Members[0].Fields[name]; len(fields) > 1 {
			name += " (" + english.WordSeries(fields, "or") + ")"
		}
		by = append(by, name)
	}
	clauses := []string{"all"}
	if by != nil {
		clauses[0] = "by " + english.WordSeries(by, "and")
	}
	for _, m := range q.Members {
		if clause := "where " + conditions(m.When); m.When != nil && !slices.Contains(clauses, clause) {
			clauses = append(clauses, clause)
		}
	}
	if q.Order != nil {
		clauses = append(clauses, "in order of "+strings.Join(q.Order, ", then "))
	}
	if q.Consistent {
		clauses = append(clauses, "strongly consistent")
	}
	return strings.Join(clauses, ", ")
}

// params returns example parameters for a plan. Each comes from the first sample that has the
// field.
func (p *page) params(plan *design.Plan) []types.AttributeValue {
	s := plan.Legs[0].Sources[0]
	records := p.samples[s.Entity.ID]
	var params []types.AttributeValue
	for _, f := range s.Equal {
		if i := slices.IndexFunc(records, func(r design.Item) bool { return !ddb.Absent(r[f.Name]) }); i >= 0 {
			params = append(params, records[i][f.Name])
		} else {
			params = append(params, digits(*f, f.Name, 0))
		}
	}
	return params
}

func keyCondition(l *design.Leg, params []types.AttributeValue) string {
	c, err := codec.CompileLeg(l).KeyCondition(params, codec.Range{}, 0)
	if err != nil {
		return templates(l.Sources[0].Path.Partition)
	}
	var terms []string
	for _, a := range l.Index.Keys() {
		if v, ok := design.ValueOf(c.Equal[a.Name]); ok {
			terms = append(terms, a.Name+" = "+v.String())
		}
	}
	if c.Prefix != "" {
		terms = append(terms, fmt.Sprintf("begins_with(%s, %q)", c.Attribute, c.Prefix))
	}
	return strings.Join(terms, " AND ")
}

// why explains why the query reads the leg's index, and what that costs.
func why(q design.Query, l *design.Leg) string {
	s := l.Sources[0]
	reasons := []string{whyIndex(q, l)}
	if len(s.Entity.Layout.Copies) > 1 && len(l.Sources) > 1 && len(q.Members) == 1 {
		reasons = append(reasons, fmt.Sprintf("Each %s is stored %d times, so that one request finds it by any of its fields.", s.Entity.ID, len(s.Entity.Layout.Copies)))
	}
	if s.Path.When != nil {
		reasons = append(reasons, "The index is sparse, so nothing is filtered.")
	}
	if l.Shards > 1 {
		reasons = append(reasons, fmt.Sprintf("Writes are spread over %d shards, and each is read.", l.Shards))
	}
	if l.Others != nil && (len(l.Sources) > 1 || !codec.ByKey(s)) {
		var others []string
		for _, o := range l.Others {
			name := o.Entity.ID + " items"
			if len(o.Entity.Layout.Copies) > 1 && o.Copy.ID != "" {
				name = o.Copy.ID + " copies"
			}
			others = append(others, name)
		}
		reasons = append(reasons, fmt.Sprintf("It also reads, pays for and discards %s.", english.WordSeries(slices.Compact(others), "and")))
	}
	return strings.Join(reasons, " ")
}

func whyIndex(q design.Query, l *design.Leg) string {
	if l.Index.Name == "" {
		if len(q.Members) > 1 {
			return "They share a partition of the table, so no index is needed."
		}
		return "The table's own key serves it."
	}
	if l.Index.Local && q.Consistent {
		return "Only an LSI gives a consistent read in another order than the table's."
	}
	for _, s := range l.Sources {
		home := &s.Entity.Layout.Copies[0].Paths[0]
		partition := home.PartitionFields()
		given := func(name string) bool { return slices.Contains(s.Equal, s.Entity.Field(name)) }
		if missing := slices.DeleteFunc(partition, given); len(missing) > 0 {
			return fmt.Sprintf("The table is partitioned by %s, which the caller does not give.", english.WordSeries(missing, "and"))
		}
	}
	s := l.Sources[0]
	if sort := (&design.Path{Sort: s.Entity.Layout.Copies[0].Paths[0].Sort}).Fields(); len(q.Members) == 1 && sort != nil && s.Path.When == nil {
		return fmt.Sprintf("The table sorts a partition by %s.", english.WordSeries(sort, "and"))
	}
	return "No key range of the table holds just these records."
}
