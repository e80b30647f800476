package testkit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// How much a [Trial] tries.
const (
	recordsPerEntity = 40
	rounds           = 25 // of records, where pinned keys refuse most of them
	callsPerPattern  = 4  // with different parameters, the first also in several ranges
	mostBuckets      = 50
	pageSize         = 5
)

// Trial checks a design's answers to queries against an oracle that has the same records.
type Trial struct {
	oracle
	engine *engine.Engine
	stored map[string]*engine.Entity
}

// NewTrial deploys the design, and fills it with generated records of every entity.
func NewTrial(t testing.TB, declared *ap.Model, d *design.Design) *Trial {
	t.Helper()
	d = d.Clone()
	for i := range d.Entities {
		d.Entities[i].Keep = nil // So a kept entity gets generated records, as any other does.
	}
	r, model := emptyTrial(t, declared, d)
	for _, e := range model.Entities {
		if sentinel(d, e.ID) {
			continue
		}
		if err := r.fill(t.Context(), newGenerator(model, e)); err != nil {
			t.Fatalf("%s: entity %s: %v", e.Place, e.ID, err)
		}
	}
	return r
}

func emptyTrial(t testing.TB, declared *ap.Model, d *design.Design) (*Trial, *decl.Model) {
	t.Helper()
	model := decl.Of(declared, d)
	r := &Trial{oracle: oracle{map[string]*decl.Entity{}, map[string]record{}}, stored: map[string]*engine.Entity{}}
	for _, e := range model.Entities {
		if err := e.Faults.Err(); err != nil {
			t.Fatalf("%v", err)
		}
		if d.Entity(e.ID) == nil {
			t.Fatalf("%s: entity %s is not in the history's last step: run `new NAME`", e.Place, e.ID)
		}
		r.entities[e.ID], r.stored[e.ID] = e, engine.Declare(d.Entity(e.ID))
	}
	stage := Deploy(t, d)
	var err error
	if r.engine, err = engine.Open(t.Context(), stage.Client, d.Model, stage.Stage, engine.Options{Fills: declared.Transforms()}); err != nil {
		t.Fatalf("%v", err)
	}
	return r, model
}

// sentinel reports whether the store writes the entity's records on behalf of another's.
func sentinel(d *design.Design, id string) bool {
	return slices.ContainsFunc(d.Entities, func(e design.Entity) bool {
		return slices.ContainsFunc(e.Sentinels, func(s design.Sentinel) bool { return s.Entity == id })
	})
}

// fill writes an entity's records, some of which replace earlier ones. The design may refuse
// some, as when a pinned template cannot hold a value, but must accept at least one.
func (r *Trial) fill(ctx context.Context, g *generator) error {
	id, written := g.entity.ID, 0
	var refusal error
	for round := 0; round < rounds && written < recordsPerEntity; round++ {
		writes := make([]engine.Write, recordsPerEntity)
		for i := range writes {
			writes[i] = engine.Write{Entity: r.stored[id], Kind: engine.Restore, Item: g.record()}
		}
		stored, failures := r.engine.WriteAll(ctx, writes)
		for i, err := range failures {
			switch one := (record{id, stored[i]}); {
			case err == nil:
				r.records[r.name(one)], written = one, written+1
			case errors.Is(err, engine.ErrInvalid), errors.Is(err, engine.ErrTaken):
				refusal, g.crowded = err, g.crowded || errors.Is(err, engine.ErrTaken)
			default:
				return err
			}
		}
	}
	if written == 0 {
		return fmt.Errorf("the design refuses every generated record, so test its patterns with records of your own, through storetest: %w", refusal)
	}
	return nil
}

// Try calls a pattern with several parameters and ranges, and returns the first wrong answer.
func (r *Trial) Try(ctx context.Context, p *decl.Pattern) error {
	q, keying := query{Query: p.Query, backward: p.Backward}, engine.Keying{Through: p.Through, Backward: p.Backward, Bucket: p.Bucket}
	if p.Bucket != nil {
		q.Equal = q.Equal[:len(q.Equal)-1]
	}
	var entities []*engine.Entity
	for _, m := range q.Members {
		entities = append(entities, r.stored[m.Entity])
	}
	for _, f := range p.Filters {
		q.filters = append(q.filters, filter{filterMeaning(r.entities[q.Members[0].Entity], f), f.Equals.AttributeValue()})
	}
	calls := r.parameters(q)
	if calls == nil {
		return errors.New("no generated record matches it, so it cannot be tested: can all its conditions hold at once?")
	}
	pattern := engine.NewQuery(p.Query, entities...)
	for i, params := range calls {
		q := r.filtered(q, p.Filters, params)
		ranges := r.ranges(q, r.answer(q, params, codec.Range{}), p.Bucket)
		searches := []engine.Search{{Range: ranges[0]}}
		for j := 0; i == 0 && j < len(ranges); j++ {
			searches = append(searches, engine.Search{Range: ranges[j], Descending: j%2 == 0})
		}
		for _, s := range searches {
			s.Pattern, s.Params, s.Filter = pattern, params, conditionOf(q.filters)
			keyed, err := s.Keyed(keying)
			if err == nil {
				err = r.check(ctx, q, keyed, r.answer(q, s.Params, s.Range), s.Descending)
			}
			if err != nil {
				return fmt.Errorf("called with %s, %w", describe(s), err)
			}
		}
	}
	return nil
}

// filtered gives each filter that takes a parameter the value of one record that the call selects.
func (r *Trial) filtered(q query, declared []decl.Filter, params []types.AttributeValue) query {
	answer := r.answer(q, params, codec.Range{})
	q.filters = slices.Clone(q.filters)
	for i, f := range declared {
		if f.Param != nil {
			q.filters[i].value = q.filters[i].of(answer[len(answer)/2].item)
		}
	}
	return q
}

func conditionOf(filters []filter) (all engine.Condition) {
	for _, f := range filters {
		c := engine.Condition{Operator: engine.Equal, Field: f.field, Path: f.path, Type: f.t, Value: f.value}
		if f.value == nil {
			c.Operator = engine.Present
		}
		all.Operator, all.Parts = engine.And, append(all.Parts, c)
	}
	return all
}

// check reads a search to its end, and back from its last page, and counts it.
func (r *Trial) check(ctx context.Context, q query, s engine.Search, want []record, descending bool) error {
	got, last, err := r.read(ctx, s, "")
	if err == nil {
		err = r.judge(q, got, want, descending)
	}
	if err != nil {
		return err
	}
	if last.back != "" {
		earlier, _, err := r.read(ctx, s, last.back)
		if slices.Reverse(earlier); err == nil {
			err = r.judge(q, append(earlier, got[len(got)-last.size:]...), want, descending)
		}
		if err != nil {
			return fmt.Errorf("and paged back from the end, %w", err)
		}
	}
	n, err := r.engine.Count(ctx, s)
	if err == nil && n != int64(len(want)) {
		err = fmt.Errorf("it counted %d records, and there are %d", n, len(want))
	}
	return err
}

// ranges returns ranges whose bounds fall on records of an answer.
func (r *Trial) ranges(q query, answer []record, bucket *design.Derived) []codec.Range {
	if len(q.Order) == 0 {
		return []codec.Range{{}}
	}
	bound := func(i int) []types.AttributeValue { return r.values(q, answer[i], q.Order, 0) }
	low, high := bound(len(answer)/4), bound(len(answer)*3/4)
	if bucket != nil {
		for i := len(answer) * 3 / 4; i > len(answer)/4 && farApart(bucket, low[0], high[0]); i-- {
			high = bound(i - 1)
		}
		return []codec.Range{{From: low, To: high}, {From: low[:1], To: high[:1], After: true, Before: true}}
	}
	all := []codec.Range{{}, {From: low, To: high}, {From: low[:1], After: true}, {To: high[:1], Before: true}}
	if first := r.order(q, 0); first.t == design.String && first.descends == q.backward {
		all = append(all, codec.Range{Prefix: "a#"})
	}
	return all
}

// farApart reports whether two times are too many buckets apart for a test to read them all.
func farApart(bucket *design.Derived, a, b types.AttributeValue) bool {
	first, _ := bucket.Of(a) // Both are of stored records, so they have buckets.
	last, _ := bucket.Of(b)
	between, err := bucket.Buckets(first, last)
	if err != nil {
		return true
	}
	n := 0
	for range between {
		if n++; n > mostBuckets {
			break
		}
	}
	return n > mostBuckets
}

// lastPage is the size of a search's last page, and the cursor of the page before.
type lastPage struct {
	size int
	back string
}

// read follows cursors to the end of a search.
func (r *Trial) read(ctx context.Context, s engine.Search, cursor string) (all []record, last lastPage, _ error) {
	for len(all) <= len(r.records) {
		reader := r.engine.Read(s, cursor)
		page, err := reader.Next(ctx, pageSize)
		if err != nil {
			return nil, last, err
		}
		for _, one := range page {
			all = append(all, record{one.Entity, one.Item})
		}
		if last, cursor = (lastPage{len(page), reader.Back()}), reader.Cursor(); cursor == "" {
			break
		}
	}
	return all, last, nil
}

// parameters returns the query's parameters that select the most records.
func (r *Trial) parameters(q query) [][]types.AttributeValue {
	var calls [][]types.AttributeValue
	results := map[string]int{}
	for i, one := range r.eligible(q) {
		params := r.values(q, one, q.Equal, i)
		if params == nil {
			continue
		}
		if results[show(params)]++; results[show(params)] == 1 {
			calls = append(calls, params)
		}
	}
	slices.SortStableFunc(calls, func(a, b []types.AttributeValue) int { return results[show(b)] - results[show(a)] })
	return calls[:min(len(calls), callsPerPattern)]
}

func describe(s engine.Search) string {
	text := show(s.Params)
	if s.Range.From != nil {
		text += map[bool]string{false: " from ", true: " after "}[s.Range.After] + show(s.Range.From)
	}
	if s.Range.To != nil {
		text += map[bool]string{false: " to ", true: " before "}[s.Range.Before] + show(s.Range.To)
	}
	if s.Range.Prefix != "" {
		text += fmt.Sprintf(" and the prefix %q", s.Range.Prefix)
	}
	if s.Descending {
		text += " descending"
	}
	return text
}
