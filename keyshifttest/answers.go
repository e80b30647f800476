package keyshifttest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/store/storetest"
)

// How much [AnswersAreRight] tries.
const (
	recordsPerEntity = 40
	rounds           = 25 // of records, where pinned keys refuse most of them
	callsPerPattern  = 4  // with different parameters, the first also in several ranges
	pageSize         = 5
)

// AnswersAreRight runs every pattern on the emulator, under the history's last
// step, and fails the test unless it returns the right records in the right order.
//
// It writes generated records with awkward keys as a store would, and reads them
// back in small pages, in both directions and within ranges. The answers must
// equal those found by looking at every record. The records are the same on
// each run. See [storetest] for how to use another endpoint.
func AnswersAreRight(t testing.TB, model *ap.Model, history fs.FS) {
	t.Helper()
	d := head(t, history)
	model = model.Under(d)
	r := newTrial(t, model, d)
	for _, e := range model.Entities() {
		if err := r.fill(t.Context(), newGenerator(model, e)); err != nil {
			t.Fatalf("%s: entity %s: %v", e.Place, e.ID, err)
		}
	}
	for _, p := range model.Patterns() {
		if serve(t, d, p) == nil {
			continue
		}
		if err := r.try(t.Context(), p.Query); err != nil {
			t.Errorf("%s: pattern %s: %v", p.Place, p.ID, err)
		}
	}
}

// trial keeps a stage and an oracle with the same records.
type trial struct {
	oracle
	engine *engine.Engine
	stored map[string]*engine.Entity
}

func newTrial(t testing.TB, model *ap.Model, d *design.Design) *trial {
	t.Helper()
	r := &trial{oracle: oracle{map[string]*ap.EntityInfo{}, map[string]record{}}, stored: map[string]*engine.Entity{}}
	for _, e := range model.Entities() {
		if err := e.Faults.Err(); err != nil {
			t.Fatalf("%v", err)
		}
		if d.Entity(e.ID) == nil {
			t.Fatalf("%s: entity %s is not in the history's last step: run `new NAME`", e.Place, e.ID)
		}
		r.entities[e.ID], r.stored[e.ID] = e, engine.Declare(d.Entity(e.ID))
	}
	stage := storetest.Deploy(t, d)
	var err error
	if r.engine, err = engine.Open(t.Context(), stage.Client, d.Model, stage.Stage, engine.Options{Fills: model.Transforms()}); err != nil {
		t.Fatalf("%v", err)
	}
	return r
}

// fill writes an entity's records, some over others with their key. A design may
// refuse a record, as when a pinned template cannot hold a value, but not all.
func (r *trial) fill(ctx context.Context, g *generator) error {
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

// try returns the first wrong answer that it gets from a query.
func (r *trial) try(ctx context.Context, q design.Query) error {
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

// parameters returns those of the calls that have the most results.
func (r *trial) parameters(q design.Query) [][]types.AttributeValue {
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
func (r *trial) ranges(q design.Query, answer []record) []codec.Range {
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
func (r *trial) read(ctx context.Context, s engine.Search) ([]record, error) {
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
