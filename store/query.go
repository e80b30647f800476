package store

import (
	"context"
	"fmt"
	"reflect"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// Querying is a query with results of type T, and bounds of type R. Each method
// that narrows it returns a new one.
type Querying[T, R any] struct {
	Results[T]
	bounds []design.StructField
}

// Query returns the results of a pattern for these parameters, in its order.
// Several indexes or shards are merged, with no duplicates, under one cursor.
func Query[T, P, R any](db *DB, pattern *ap.Query[T, P, R], params P) Querying[T, R] {
	q := Querying[T, R]{Results: search[T](db, pattern, params)}
	if q.err == nil {
		q.bounds = db.patterns[pattern.ID()].info.Bounds
	}
	return q
}

func search[T, P any](db *DB, declared declaration, params P) Results[T] {
	p, err := registered(db, db.patterns, declared)
	if err != nil {
		return Results[T]{err: err}
	}
	r := Results[T]{db: db, search: engine.Search{Pattern: p.query}, entity: p.members[0], slots: p.info.Slots, pattern: p.info}
	// A parameter that is left out stays nil, and the key then refuses it.
	r.search.Params = make([]types.AttributeValue, len(p.info.Params))
	for i, f := range p.info.Params {
		v, behindNil := reflect.ValueOf(&params).Elem().FieldByIndexErr(f.Go.Index)
		if behindNil != nil {
			continue
		}
		if r.search.Params[i], err = f.Encoding.Encode(v); err != nil {
			return Results[T]{err: fmt.Errorf("query %s: %w: %w", declared.ID(), ErrInvalid, err)}
		}
	}
	if err := db.checkParams(p, r.search.Params); err != nil {
		return Results[T]{err: fmt.Errorf("query %s: %w", declared.ID(), err)}
	}
	return r.declaredFilters(p.info, reflect.ValueOf(&params).Elem())
}

// Between keeps the results from one bound to the other, both included. Bounds are in the
// pattern's own order, whichever way the results are listed: where a field descends, from is
// the higher value. A pattern with time buckets needs both bounds.
func (q Querying[T, R]) Between(from, to R) Querying[T, R] { return q.From(from).To(to) }

// From keeps the results at the bound or above.
func (q Querying[T, R]) From(bound R) Querying[T, R] {
	q.search.Range.After = q.limit(&q.search.Range.From, bound) > 0
	return q
}

// After keeps the results above the bound.
func (q Querying[T, R]) After(bound R) Querying[T, R] {
	q.search.Range.After = q.limit(&q.search.Range.From, bound) >= 0
	return q
}

// To keeps the results at the bound or below.
func (q Querying[T, R]) To(bound R) Querying[T, R] {
	q.search.Range.Before = q.limit(&q.search.Range.To, bound) < 0
	return q
}

// Before keeps the results below the bound.
func (q Querying[T, R]) Before(bound R) Querying[T, R] {
	q.search.Range.Before = q.limit(&q.search.Range.To, bound) <= 0
	return q
}

// limit sets one end of the range, up to the bound's first nil. It returns 0 unless it had to
// round a time down to what its field can hold. The bound then lies after every record with the
// rounded time (1) or, if the field descends, before them (-1), whatever their later order fields are.
func (q *Querying[T, R]) limit(end *[]types.AttributeValue, bound R) (side int) {
	*end = nil
	for _, f := range q.bounds {
		v := reflect.ValueOf(&bound).Elem()
		if f.Go.Index != nil {
			var behindNil error
			if v, behindNil = v.FieldByIndexErr(f.Go.Index); behindNil != nil || f.Encoding.OmitsZero() && v.IsZero() {
				break
			}
		}
		value, whole, err := f.Encoding.Operand(v)
		if err != nil && q.err == nil {
			q.err = fmt.Errorf("%w: a bound cannot be stored: %w", ErrInvalid, err)
		}
		if ddb.Absent(value) {
			break
		}
		switch *end = append(*end, value); {
		case whole:
		case q.keying().Descends(f.Name):
			return -1
		default:
			return 1
		}
	}
	return 0
}

// Prefix keeps the results whose first order field, a string, begins with this.
// It goes with no other bound.
func (q Querying[T, R]) Prefix(prefix string) Querying[T, R] {
	q.search.Range.Prefix = prefix
	return q
}

// Desc lists the results in the reverse of the pattern's order.
func (q Querying[T, R]) Desc() Querying[T, R] {
	q.search.Descending = true
	return q
}

// Filter keeps the results that meet a condition. Those that it drops are still
// read and paid for, which those outside the bounds are not. A union takes none.
func (q Querying[T, R]) Filter(c Condition) Querying[T, R] {
	q.Results = q.filter(c)
	return q
}

// Find returns the one record with these parameters. It gives [ErrNotFound] if
// there is none, and [ErrAmbiguous] if there are several.
func Find[T, P any](ctx context.Context, db *DB, pattern *ap.Lookup[T, P], params P) (T, error) {
	var zero T
	switch found, err := search[T](db, pattern, params).first(ctx, 2); {
	case err != nil:
		return zero, err
	case len(found) > 1:
		return zero, fmt.Errorf("find %s: %w", pattern.ID(), ErrAmbiguous)
	case found == nil:
		return zero, fmt.Errorf("find %s: %w", pattern.ID(), ErrNotFound)
	default:
		return found[0], nil
	}
}
