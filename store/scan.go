package store

import (
	"context"
	"fmt"
	"reflect"

	"golang.org/x/sync/errgroup"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// Scanning is a scan with results of type T. Each method that narrows it returns
// a new one.
type Scanning[T any] struct{ Results[T] }

// ScanIndex reads, in no order, every record that a pattern would return for any
// parameters. It scans the index that serves the pattern, which may be far
// smaller than the table. A pattern with an any-of has no such index.
func ScanIndex[T, P, R any](db *DB, pattern *ap.Query[T, P, R]) Scanning[T] {
	p, err := registered(db, db.patterns, pattern)
	if err == nil {
		err = db.mayScan(p.members[0])
	}
	if err != nil {
		return Scanning[T]{Results[T]{err: err}}
	}
	r := Results[T]{db: db, search: engine.Search{Pattern: p.scan}, entity: p.members[0], slots: p.info.Slots}
	return Scanning[T]{r.declaredFilters(p.info, reflect.Value{})}
}

// Filter keeps the results that meet a condition.
func (s Scanning[T]) Filter(c Condition) Scanning[T] { return Scanning[T]{s.filter(c)} }

// Segment keeps the ith of n parts of the scan, counted from 0. Together they
// return each result once.
func (s Scanning[T]) Segment(i, n int) Scanning[T] {
	if s.search.Segment, s.search.Segments = i, n; n < 1 && s.err == nil {
		s.err = fmt.Errorf("%w: a scan needs at least one segment", ErrInvalid)
	}
	return s
}

// Parallel scans all of n segments at once, and calls visit with each result,
// from n goroutines. It stops at the first error.
func (s Scanning[T]) Parallel(ctx context.Context, n int, visit func(T) error) error {
	if n < 1 || n > maxParallel || s.search.Segments != 0 {
		return fmt.Errorf("%w: a parallel scan takes 1 to %d segments, and no Segment of its own", ErrInvalid, maxParallel)
	}
	group, ctx := errgroup.WithContext(ctx)
	for i := range n {
		group.Go(func() error {
			for v, err := range s.Segment(i, n).All(ctx) {
				if err == nil {
					err = ctx.Err()
				}
				if err == nil {
					err = visit(v)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// maxParallel bounds the memory of a parallel scan, at a page for each segment.
const maxParallel = 1024
