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
	// Buckets, if not nil, gives the query's last parameter, for which Params has no value.
	Buckets *Buckets
	// Uncounted lists entities whose records do not count towards the size of a page.
	Uncounted []string
}

// Buckets is the time buckets that a search reads, one after the other.
type Buckets struct {
	Field design.Derived
	// Earliest and Latest are values of the field, as text.
	Earliest, Latest string
}

// maxSegments is DynamoDB's limit on a parallel scan.
const maxSegments = 1_000_000

// Reader reads the pages of a search in turn. It is not safe for concurrent use.
type Reader struct {
	engine *Engine
	search Search
	cursor string // where it starts, until that is parsed into at

	scoped []byte // what scope gave

	at         *place // nil at the start
	served     *queryPlan
	partitions []*partition
	directions ledger.Directions // of the route that partitions were opened under
	// back is where the page before the reader's first begins, if the reader started at a cursor.
	back  *place
	turns bool // back is yet to be worked out
}

// Read returns a reader that starts at a cursor, or at the start if it is empty.
func (e *Engine) Read(s Search, cursor string) *Reader {
	s.Consistent = s.Consistent || s.Pattern.query.Consistent
	return &Reader{engine: e, search: s, cursor: cursor}
}

// More reports whether there may be another page.
func (r *Reader) More() bool { return r.at == nil || r.goesOn(r.at) }

func (r *Reader) goesOn(at *place) bool {
	if at.unfinished() {
		return true
	}
	_, more := r.nextBucket(at)
	return more
}

func (p *place) unfinished() bool {
	return p.positions == nil || slices.ContainsFunc(p.positions, func(at position) bool { return at.state != finished })
}

// Backward reports whether the reader started at a cursor from [Reader.Back]. Its pages then
// come from the last to the first, and each has its records in reverse.
func (r *Reader) Backward() bool { return r.at != nil && r.at.backward }

// Back returns the cursor that reads the other way from where the reader started, or "" if
// nothing lies there. It is known once the first page is read. A scan has none.
func (r *Reader) Back() string {
	if r.back == nil || !r.goesOn(r.back) {
		return ""
	}
	return r.back.encode(r.scope())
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

// Name returns "query" or "scan", and the ID of the pattern or the entity that is read.
func (r *Reader) Name() (op, id string) {
	if r.search.Pattern.reach != onePartition {
		return "scan", r.search.Pattern.ID()
	}
	return "query", r.search.Pattern.ID()
}

// Fail returns an error that names the search.
func (r *Reader) Fail(cause error) error {
	op, id := r.Name()
	return fmt.Errorf("%s %s: %w", op, id, cause)
}

// begin checks the search, and parses its cursor.
func (r *Reader) begin(limit int) (err error) {
	s := &r.search
	switch {
	case limit < 0:
		return fmt.Errorf("%w: the page size is negative", ErrInvalid)
	case s.Pattern.reach == onePartition && len(s.Params) != len(s.Pattern.query.Equal) && s.Buckets == nil:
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
		if b := s.Buckets; (b == nil) != (r.at.bucket == "") || b != nil && (r.at.bucket < b.Earliest || r.at.bucket > b.Latest) ||
			r.at.positions == nil || r.at.backward && s.Pattern.reach != onePartition {
			return errDamagedCursor
		}
		r.cursor, r.turns = "", s.Pattern.reach == onePartition
	}
	q := &s.Pattern.query
	for _, name := range s.Filter.fields() {
		if q.Attributes != nil && !slices.Contains(slices.Concat(q.Attributes, q.Order), name) {
			return fmt.Errorf("%w: the filter names %q, which is not in the view: add it there", ErrInvalid, name)
		}
	}
	return s.Filter.check(s.Pattern.entities[0])
}

// maxBuckets bounds how many time buckets one page reads, since most may be empty.
const maxBuckets = 32

// try reads a page. The reader moves on only if it succeeds.
func (r *Reader) try(ctx context.Context, a *attempt, limit int) (page []design.Record, err error) {
	if err := a.confirmFrozen(ctx, r.search.Consistent); err != nil {
		return nil, err
	}
	at, back := r.at, r.back
	if at == nil {
		at = r.start()
	}
	if r.partitions == nil || r.directions != a.view.Directions {
		if r.served, err = r.plan(a.view); err == nil {
			err = r.open(r.served, at)
		}
		if r.directions = a.view.Directions; err != nil {
			return nil, err
		}
	}
	for buckets := 1; ; buckets++ {
		start := at
		if page, err = r.merge(ctx, a, page, limit); err != nil {
			return nil, err
		}
		at = r.place(start, func(_ int, s *partition) position { return position{s.state, slices.Clone(s.after)} })
		if r.turns && buckets == 1 {
			back = r.place(start, func(i int, s *partition) position { return s.turned(start.positions[i]) })
			back.backward = !start.backward
		}
		full := limit == 0 && start.unfinished() || limit > 0 && r.size(page) == limit
		if full || at.unfinished() || buckets == maxBuckets {
			break
		}
		next, more := r.nextBucket(at)
		if !more {
			break
		}
		if at, err = next, r.open(r.served, next); err != nil {
			return nil, err
		}
	}
	r.at, r.back, r.turns = at, back, false
	return page, nil
}

// place returns a place in the bucket and the direction of another.
func (r *Reader) place(like *place, of func(int, *partition) position) *place {
	at := &place{paths: r.served.paths, positions: make([]position, len(r.partitions)), backward: like.backward, bucket: like.bucket}
	for i, s := range r.partitions {
		at.positions[i] = of(i, s)
	}
	return at
}

// origin is the start of any search that has no buckets. Nothing changes it.
var origin = new(place)

// start returns the place where the search begins.
func (r *Reader) start() *place {
	switch b := r.search.Buckets; {
	case b == nil:
		return origin
	case r.search.Descending:
		return &place{bucket: b.Latest}
	default:
		return &place{bucket: b.Earliest}
	}
}

// nextBucket returns the start of the bucket that is read after the one at a place, if any.
func (r *Reader) nextBucket(at *place) (next *place, more bool) {
	if r.search.Buckets == nil {
		return nil, false
	}
	return r.search.Buckets.after(at, r.search.Descending)
}

func (b *Buckets) after(at *place, descending bool) (next *place, more bool) {
	last := b.Latest
	if descending != at.backward {
		last = b.Earliest
	}
	rest, err := b.Field.Buckets(&types.AttributeValueMemberS{Value: at.bucket}, &types.AttributeValueMemberS{Value: last})
	if err != nil {
		return nil, false // Only a forged cursor names something that is no bucket.
	}
	for v := range rest {
		if bucket, _ := design.ValueOf(v); bucket.Text != at.bucket {
			return &place{backward: at.backward, bucket: bucket.Text}, true
		}
	}
	return nil, false
}

// size returns how many of a page's records count towards its limit.
func (r *Reader) size(page []design.Record) int {
	n := len(page)
	// Such records come first, and there is one of each entity at most.
	for _, record := range page[:min(n, len(r.search.Uncounted))] {
		if slices.Contains(r.search.Uncounted, record.Entity) {
			n--
		}
	}
	return n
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

// open makes a reader for each partition of the plan, at a place.
func (r *Reader) open(plan *queryPlan, at *place) error {
	r.partitions = nil
	for _, l := range plan.legs {
		shards := l.Shards
		if r.search.Pattern.reach != onePartition {
			shards = 1
		}
		for shard := range shards {
			s, err := newPartition(&r.search, l, shard, at)
			if err != nil {
				return err
			}
			r.partitions = append(r.partitions, s)
		}
	}
	if at.positions != nil && !slices.EqualFunc(r.partitions, at.positions, (*partition).seek) {
		return errDamagedCursor
	}
	return nil
}

// maxRequests bounds what a page reads from one partition when a filter drops
// nearly everything.
const maxRequests = 8

// merge takes records from the partitions in the query's order until the page is full.
// It fetches only when a partition with an empty buffer might hold the next record.
func (r *Reader) merge(ctx context.Context, a *attempt, page []design.Record, limit int) ([]design.Record, error) {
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
		case limit > 0 && r.size(page) == limit, first == nil && empty == nil:
			return page, nil
		case first != nil && (empty == nil || len(r.search.Pattern.query.Order) == 0):
			if page == nil {
				page = make([]design.Record, 0, len(first.buffer)+1)
			}
			page = append(page, first.pop())
		case slices.ContainsFunc(empty, func(s *partition) bool { return s.requests == allowed }):
			return page, nil
		default:
			wanted := max(limit-r.size(page), 0)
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
		} else if s.head != nil && (first == nil || s.precedes(first) || r.Backward() && !first.precedes(s)) {
			first = s
		}
	}
	return first, empty, nil
}
