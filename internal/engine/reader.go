package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// Search is one use of a pattern.
type Search struct {
	Pattern *Pattern
	// Params has a value for each name in the query's Equal.
	Params     []types.AttributeValue
	Range      codec.Range
	Descending bool
	// Segments, if not 0, splits a scan into so many, of which this reads Segment.
	Segment, Segments int
	// Consistent asks for a consistent scan of a table.
	Consistent bool
	// Filter drops records of a pattern of one entity after they are paid for.
	Filter Condition
}

// maxSegments is DynamoDB's limit on a parallel scan.
const maxSegments = 1_000_000

// Reader reads the pages of a search in turn. It is not safe for concurrent use.
type Reader struct {
	engine *Engine
	search Search
	cursor string // where it starts, until that is parsed into at

	at         *place // nil at the start
	partitions []*partition
	directions ledger.Directions // of the route that partitions were opened under
}

// Read returns a reader that starts at a cursor, or at the start if it is empty.
func (e *Engine) Read(s Search, cursor string) *Reader {
	s.Consistent = s.Consistent || s.Pattern.query.Consistent
	return &Reader{engine: e, search: s, cursor: cursor}
}

// More reports whether there may be another page.
func (r *Reader) More() bool {
	return r.at == nil || slices.ContainsFunc(r.at.positions, func(p position) bool { return p.state != finished })
}

// Cursor returns where the next page starts, or "" if there is none.
func (r *Reader) Cursor() string {
	if r.at == nil || !r.More() {
		return r.cursor
	}
	return r.at.encode(r.scope())
}

// Next returns the next page. With a limit of 0 that is what one request to each
// partition gives. Otherwise it is so many records, and fewer only at the end or
// after maxRequests to one partition.
func (r *Reader) Next(ctx context.Context, limit int) ([]design.Record, error) {
	var page []design.Record
	err := r.begin(limit)
	if err == nil {
		err = r.engine.run(ctx, func(a *attempt) (err error) {
			if page, err = r.try(ctx, a, limit); err != nil {
				r.partitions = nil
			}
			return err
		})
	}
	if err != nil {
		return nil, r.Fail(err)
	}
	return page, nil
}

// Fail returns an error that names the search.
func (r *Reader) Fail(cause error) error {
	if p := r.search.Pattern; p.reach != onePartition {
		return fmt.Errorf("scan %s: %w", p.query.ID, cause)
	}
	return fmt.Errorf("query %s: %w", r.search.Pattern.query.ID, cause)
}

// begin checks the search, and parses its cursor.
func (r *Reader) begin(limit int) (err error) {
	s := &r.search
	switch {
	case limit < 0:
		return fmt.Errorf("%w: the page size is negative", ErrInvalid)
	case s.Pattern.reach == onePartition && len(s.Params) != len(s.Pattern.query.Equal):
		return fmt.Errorf("%w: it needs a value for each of %v", ErrInvalid, s.Pattern.query.Equal)
	case s.Filter.Operator != Always && len(s.Pattern.entities) > 1:
		return fmt.Errorf("%w: only a pattern of one entity takes a filter", ErrInvalid)
	case s.Segments < 0 || s.Segments > maxSegments || s.Segment < 0 || s.Segment >= max(s.Segments, 1):
		return fmt.Errorf("%w: there is no segment %d of %d: count from 0, and use at most %d", ErrInvalid, s.Segment, s.Segments, maxSegments)
	}
	if r.cursor != "" {
		if r.at, err = parseCursor(r.cursor, r.scope()); err != nil {
			return err
		}
		r.cursor = ""
	}
	q := &s.Pattern.query
	for _, name := range s.Filter.fields() {
		if q.Attributes != nil && !slices.Contains(slices.Concat(q.Attributes, q.Order), name) {
			return fmt.Errorf("%w: the filter names %q, which is not in the view: add it there", ErrInvalid, name)
		}
	}
	return s.Filter.check(s.Pattern.entities[0])
}

func (r *Reader) try(ctx context.Context, a *attempt, limit int) ([]design.Record, error) {
	if err := a.confirmFrozen(ctx, r.search.Consistent); err != nil {
		return nil, err
	}
	at := r.at
	if r.partitions == nil || r.directions != a.view.Directions {
		c, err := r.plan(a.view)
		if err == nil {
			err = r.open(c)
		}
		if err != nil {
			return nil, err
		}
		at, r.directions = &place{paths: c.paths}, a.view.Directions
	}
	page, err := r.merge(ctx, a, limit)
	if err != nil {
		return nil, err
	}
	r.at = &place{paths: at.paths, positions: make([]position, len(r.partitions))}
	for i, s := range r.partitions {
		r.at.positions[i] = position{s.state, slices.Clone(s.after)}
	}
	return page, nil
}

// plan returns the plan that serves the search. After `cutover --reads`, the mirror's new
// design serves what it can, unless the answer must be consistent.
func (r *Reader) plan(view *ledger.View) (c *queryPlan, err error) {
	codecs := []*codec.Codec{view.QueryCodec, view.Codec}
	if view.QueryCodec == view.Codec || r.search.Consistent || r.search.Pattern.reach == wholeTable {
		codecs = codecs[1:]
	}
	for _, compiled := range codecs {
		if r.at == nil {
			c, err = r.search.Pattern.plan(compiled)
		} else if c, err = r.search.Pattern.resume(compiled, r.at.paths, r.search.Consistent), nil; c == nil {
			err = ErrCursorExpired
		}
		if err == nil {
			break
		}
	}
	return c, err
}

// open makes a reader for each partition of the plan, at the cursor's position.
func (r *Reader) open(c *queryPlan) error {
	r.partitions = nil
	for _, l := range c.legs {
		shards := l.Shards
		if r.search.Pattern.reach != onePartition {
			shards = 1
		}
		for shard := range shards {
			s, err := newPartition(&r.search, l, shard)
			if err != nil {
				return err
			}
			r.partitions = append(r.partitions, s)
		}
	}
	if r.at == nil {
		return nil
	}
	if len(r.at.positions) != len(r.partitions) {
		return errDamagedCursor
	}
	for i, s := range r.partitions {
		if !s.seek(r.at.positions[i]) {
			return errDamagedCursor
		}
	}
	return nil
}

// maxRequests bounds what a page reads from one partition when a filter drops
// nearly everything.
const maxRequests = 8

// merge takes records from the partitions in the query's order until the page is full.
// It fetches only when a partition with an empty buffer might hold the next record.
func (r *Reader) merge(ctx context.Context, a *attempt, limit int) ([]design.Record, error) {
	var page []design.Record
	allowed := maxRequests
	if limit == 0 {
		allowed = 1
	}
	for _, s := range r.partitions {
		s.requests = 0
	}
	for {
		first, empty, err := r.heads(a)
		switch {
		case err != nil:
			return nil, err
		case limit > 0 && len(page) == limit, first == nil && empty == nil:
			return page, nil
		case first != nil && (empty == nil || len(r.search.Pattern.query.Order) == 0):
			if page == nil {
				page = make([]design.Record, 0, len(first.buffer)+1)
			}
			page = append(page, first.pop())
		case slices.ContainsFunc(empty, func(s *partition) bool { return s.requests == allowed }):
			return page, nil
		default:
			wanted := max(limit-len(page), 0)
			if err := each(ctx, a.options.Workers, empty, func(ctx context.Context, s *partition) error { return s.fetch(ctx, a, wanted) }); err != nil {
				return nil, err
			}
		}
	}
}

// heads returns the partition whose next record comes first, and the partitions that
// need a request before their next record is known.
func (r *Reader) heads(a *attempt) (first *partition, empty []*partition, err error) {
	for _, s := range r.partitions {
		if err := s.peek(a); err != nil {
			return nil, nil, err
		}
		if s.head == nil && s.state != finished {
			empty = append(empty, s)
		} else if s.head != nil && (first == nil || s.precedes(first)) {
			first = s
		}
	}
	return first, empty, nil
}
