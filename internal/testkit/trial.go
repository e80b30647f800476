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
	model, d := decl.Of(declared, d), d.Clone()
	for i := range d.Entities {
		d.Entities[i].Keep = nil // So a kept entity gets generated records, as any other does.
	}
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

// Try calls a query with several parameters and ranges, and returns the first wrong answer.
func (r *Trial) Try(ctx context.Context, q design.Query) error {
	var entities []*engine.Entity
	for _, m := range q.Members {
		entities = append(entities, r.stored[m.Entity])
	}
	calls := r.parameters(q)
	if calls == nil {
		return errors.New("no generated record matches it, so it cannot be tested: can all its conditions hold at once?")
	}
	pattern := engine.NewQuery(q, entities...)
	var searches []engine.Search
	for _, params := range calls {
		searches = append(searches, engine.Search{Pattern: pattern, Params: params})
	}
	for i, within := range r.ranges(q, r.answer(q, calls[0], codec.Range{})) {
		searches = append(searches, engine.Search{Pattern: pattern, Params: calls[0], Range: within, Descending: i%2 == 0})
	}
	for _, s := range searches {
		got, err := r.read(ctx, s)
		if err == nil {
			err = r.judge(q, got, r.answer(q, s.Params, s.Range), s.Descending)
		}
		if err != nil {
			return fmt.Errorf("called with %s, %w", describe(s), err)
		}
	}
	return nil
}

// parameters returns the query's parameters that select the most records.
func (r *Trial) parameters(q design.Query) [][]types.AttributeValue {
	var calls [][]types.AttributeValue
	results := map[string]int{}
	for i, one := range r.eligible(q) {
		params := one.values(q, q.Equal, i)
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

// ranges returns ranges whose bounds fall on records of an answer.
func (r *Trial) ranges(q design.Query, answer []record) []codec.Range {
	if len(q.Order) == 0 {
		return []codec.Range{{}}
	}
	low, high := answer[len(answer)/4].values(q, q.Order, 0), answer[len(answer)*3/4].values(q, q.Order, 0)
	all := []codec.Range{{}, {From: low, To: high}, {From: low[:1], After: true}, {To: high[:1], Before: true}}
	if r.orderType(q, 0) == design.String {
		all = append(all, codec.Range{Prefix: "a#"})
	}
	return all
}

// read follows cursors to the end of a search.
func (r *Trial) read(ctx context.Context, s engine.Search) ([]record, error) {
	var all []record
	for cursor := ""; len(all) <= len(r.records); {
		reader := r.engine.Read(s, cursor)
		page, err := reader.Next(ctx, pageSize)
		if err != nil {
			return nil, err
		}
		for _, one := range page {
			all = append(all, record{one.Entity, one.Item})
		}
		if cursor = reader.Cursor(); cursor == "" {
			break
		}
	}
	return all, nil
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
