package engine

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// Count returns how many records a search finds. DynamoDB counts them where its answer is
// exact. Otherwise the items are read, at the same cost in capacity, and counted here.
func (e *Engine) Count(ctx context.Context, s Search) (total int64, err error) {
	r := e.Read(s, "")
	if err = r.begin(0); err == nil {
		err = e.run(ctx, func(a *attempt) (err error) {
			total, err = r.count(ctx, a)
			return err
		})
	}
	if err != nil {
		return 0, r.Fail(err)
	}
	return total, nil
}

// count starts from the beginning, whatever an earlier attempt read.
func (r *Reader) count(ctx context.Context, a *attempt) (total int64, _ error) {
	r.at, r.partitions = nil, nil
	plan, err := r.plan(a.view)
	if err != nil {
		return 0, err
	}
	if !slices.ContainsFunc(plan.legs, func(l *leg) bool { return !l.countable(&r.search) }) {
		return r.countExactly(ctx, a, plan)
	}
	for r.More() {
		page, err := r.try(ctx, a, 0)
		if err != nil {
			return 0, err
		}
		total += int64(len(page))
	}
	return total, nil
}

// countExactly has DynamoDB count. A key condition includes its bounds, so the records at
// a bound that the search excludes are counted by themselves, and taken away.
func (r *Reader) countExactly(ctx context.Context, a *attempt, plan *queryPlan) (int64, error) {
	s := r.search
	if err := a.confirmFrozen(ctx, s.Consistent); err != nil {
		return 0, err
	}
	total, err := r.countRange(ctx, a, plan)
	var first, last *Buckets // the one bucket that each bound is in
	if b := s.Buckets; b != nil {
		first, last = &Buckets{b.Field, b.Earliest, b.Earliest}, &Buckets{b.Field, b.Latest, b.Latest}
	}
	for _, bound := range []struct {
		values   []types.AttributeValue
		excluded bool
		bucket   *Buckets
	}{{s.Range.From, s.Range.After, first}, {s.Range.To, s.Range.Before, last}} {
		if err == nil && total > 0 && bound.excluded && bound.values != nil {
			var n int64
			edge := a.Read(s, "")
			edge.search.Range, edge.search.Buckets = codec.Range{From: bound.values, To: bound.values}, bound.bucket
			n, err = edge.countRange(ctx, a, plan)
			total -= n
		}
	}
	return max(total, 0), err
}

func (r *Reader) countRange(ctx context.Context, a *attempt, plan *queryPlan) (total int64, _ error) {
	for at, more := r.start(), true; more; at, more = r.nextBucket(at) {
		if err := r.open(plan, at); err != nil {
			return 0, err
		}
		err := each(ctx, a.options.Workers, r.partitions, func(ctx context.Context, p *partition) error { return p.count(ctx, a) })
		if err != nil {
			return 0, err
		}
		for _, p := range r.partitions {
			total += p.counted
		}
	}
	return total, nil
}

// count has DynamoDB count the partition's items.
func (s *partition) count(ctx context.Context, a *attempt) error {
	for s.counting = true; s.state != finished; s.passBuffer() {
		if err := s.fetch(ctx, a, 0); err != nil {
			return err
		}
	}
	return nil
}

// countable reports whether the items that DynamoDB finds in the leg are exactly the search's
// records, given the filter that [partition.filter] sends.
func (l *leg) countable(s *Search) bool {
	from := l.sources[0]
	b := from.binding
	migrating := func(f *codec.Form) bool { return f.Layout != &f.Entity.Layout }
	forms := l.codec.Forms(l.Table.Name)
	switch {
	case len(l.sources) > 1, len(l.Others) > 0, len(from.Earlier) > 0, slices.ContainsFunc(forms, migrating):
		return false
	case s.Filter.Operator != Always && !l.sends(s.Filter):
		return false
	case b.expiry.Expiry != "" && !l.sends(Condition{Operator: Present, Field: b.expiry.Expiry}):
		return false
	case s.Pattern.reach != onePartition:
		return len(forms) == 1 && len(from.Constants) == 0
	}
	// In these encodings no value's key begins with another's.
	exact := func(p design.Part) bool {
		return p.Field == "" || p.Encoding == design.Ordered || p.Encoding == design.Raw || p.Width > 0
	}
	if slices.ContainsFunc(from.Path.Sort, func(t design.Template) bool {
		return slices.ContainsFunc(t.Parts, func(p design.Part) bool { return !exact(p) })
	}) {
		return from.FixedTemplates == 0 && s.Range.From == nil && s.Range.To == nil && s.Range.Prefix == "" &&
			!slices.ContainsFunc(from.Path.Sort[0].Parts[:from.FixedParts], func(p design.Part) bool { return p.Field != "" })
	}
	bounds := slices.Concat(s.Range.From, s.Range.To)
	empty := func(v types.AttributeValue) bool { value, _ := design.ValueOf(v); return value.Text == "" }
	// A key condition covers one sort attribute, and only the order fields in it.
	return bounds == nil || !slices.ContainsFunc(bounds, empty) && from.FixedTemplates == len(from.Path.Sort)-1
}
