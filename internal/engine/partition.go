package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// partition reads the results of one Query's key condition, or one segment of a scan.
type partition struct {
	*leg
	search     *Search
	params     []types.AttributeValue // the search's, and then any bucket
	descending bool
	condition  codec.KeyCondition
	// free lists the key attributes that the condition leaves open. A position holds only
	// these, so a forged cursor cannot lead to another partition.
	free []design.Attribute
	// position is just past the last item that was returned or dropped.
	position

	buffer   []design.Item
	last     design.Item // the key that the buffer ends at; nil if nothing follows
	buffered bool        // a request was made, and the position has yet to reach last
	requests int         // for this page

	// first is the key of the first item that was looked at, from which a cursor can turn back.
	first []types.AttributeValue
	// counting asks DynamoDB for no items, and counted is how many it has found.
	counting bool
	counted  int64

	head       design.Item // the next record, under the design's names
	headSource *source
	headKey    []types.AttributeValue
}

func newPartition(search *Search, l *leg, shard int, at *place) (*partition, error) {
	s := &partition{leg: l, search: search, params: search.Params, descending: search.Descending != at.backward}
	if at.bucket != "" {
		s.params = append(slices.Clip(s.params), &types.AttributeValueMemberS{Value: at.bucket})
	}
	if search.Pattern.reach == onePartition {
		var err error
		if s.condition, err = l.KeyCondition(s.params, search.Range, uint64(shard)); err != nil {
			if _, field := errors.AsType[*design.ItemError](err); field {
				return nil, invalid(err)
			}
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	}
	fixed := func(a design.Attribute) bool { return s.condition.Equal[a.Name] != nil }
	for s.free = l.keys; len(s.free) > 0 && fixed(s.free[0]); {
		s.free = s.free[1:]
	}
	if slices.ContainsFunc(s.free, fixed) {
		s.free = slices.DeleteFunc(slices.Clone(s.free), fixed)
	}
	if s.condition.Empty {
		s.state = finished
	}
	return s, nil
}

// seek moves to a cursor's position, and reports whether that fits the partition's keys.
func (s *partition) seek(p position) bool {
	if s.state != finished {
		s.position = position{p.state, slices.Clone(p.after)}
	}
	return p.state != begun || slices.EqualFunc(p.after, s.free, func(v types.AttributeValue, a design.Attribute) bool {
		value, _ := design.ValueOf(v)
		return value.Type == a.Type && value.Text != ""
	})
}

func (s *partition) keyOf(dst []types.AttributeValue, item design.Item) []types.AttributeValue {
	for _, a := range s.free {
		dst = append(dst, item[a.Name])
	}
	return dst
}

// peek sets head to the next record in the buffer, unless it is set already.
func (s *partition) peek(a *attempt) (err error) {
	for s.head == nil && len(s.buffer) > 0 {
		item := s.buffer[0]
		s.buffer, s.headKey = s.buffer[1:], s.keyOf(s.headKey[:0], item)
		if s.first == nil {
			s.first = append([]types.AttributeValue{}, s.headKey...)
		}
		if s.head, s.headSource, err = s.accept(a, item); err != nil {
			return err
		}
		if s.head == nil {
			s.advance()
		}
	}
	if s.head == nil && s.buffered {
		s.passBuffer()
	}
	return nil
}

// passBuffer moves the position to the end of the latest request.
func (s *partition) passBuffer() {
	s.buffered, s.position = false, position{state: finished}
	if s.last != nil {
		s.position = position{begun, s.keyOf(nil, s.last)}
	}
}

// turned returns the position from which a read in the other direction finds all that lies
// before start, where the partition was opened. It must have been fetched since.
func (s *partition) turned(start position) position {
	switch {
	case start.state == fresh:
		return position{state: finished}
	case s.first != nil: // A start key is excluded, so it must be the item after start.
		return position{begun, s.first}
	case s.state == finished:
		return position{state: fresh}
	}
	return position{begun, slices.Clone(s.after)} // DynamoDB's filter dropped every item up to here.
}

func (s *partition) advance() { s.state, s.after, s.headKey = begun, s.headKey, s.after }

func (s *partition) pop() design.Record {
	b, record := s.headSource.binding, s.head
	s.head = nil
	s.advance()
	return design.Record{Entity: b.ID, Item: b.own(record)}
}

// precedes reports whether the partition's next record comes strictly before the other's.
func (s *partition) precedes(other *partition) bool {
	for i, f := range s.headSource.Order {
		if order := codec.Compare(f.Type, s.head[f.Name], other.head[other.headSource.Order[i].Name]); order != 0 {
			return order < 0 != s.descending
		}
	}
	return false
}

// accept turns an item into its record, or into nil if it is no part of the answer.
func (s *partition) accept(a *attempt, item design.Item) (design.Item, *source, error) {
	whole := s.Index.Projection == design.ProjectAll
	form, err := a.identify(s.codec, s.Table, item)
	if err != nil && (whole || s.Others == nil) {
		return nil, nil, err // An index with a projection may lack what identifies other entities' items.
	}
	first := slices.IndexFunc(s.sources, func(from source) bool { return from.form == form })
	if first < 0 {
		return nil, nil, nil
	}
	b := s.sources[first].binding
	err = form.DecodeInPlace(item, s.Index.Name)
	if err == nil && whole {
		item, _, err = a.options.Fills.Fill(s.sources[first].filling, item)
	}
	if err != nil {
		return nil, nil, a.aboutItem(ErrBadItem, s.Table, s.startKey(s.headKey), err)
	}
	for i := first; i < len(s.sources) && !a.expired(b, item); i++ {
		from := &s.sources[i]
		if from.form != form || s.search.Pattern.reach == onePartition && !codec.Accepts(from.Source, item, s.params, s.search.Range) {
			continue
		}
		if kept, err := s.keeps(b, item); !kept || err != nil {
			return nil, nil, err
		}
		return item, from, nil
	}
	return nil, nil, nil
}

func (s *partition) keeps(b *binding, record design.Item) (bool, error) {
	if s.search.Filter.Operator == Always {
		return true, nil
	}
	return s.search.Filter.holds(b.program, b.own(maps.Clone(record)))
}

// startKey returns the whole key that has these free attributes.
func (s *partition) startKey(free []types.AttributeValue) design.Item {
	key := make(design.Item, len(s.condition.Equal)+len(free))
	maps.Copy(key, s.condition.Equal)
	for i, a := range s.free {
		key[a.Name] = free[i]
	}
	return key
}

// limit returns a request's Limit: enough for the records wanted, and one more to learn
// whether any follow. It grows with each request that falls short.
func (s *partition) limit(wanted int) *int32 {
	if wanted == 0 {
		return nil
	}
	items := float64(wanted+len(s.search.Uncounted)) + 1
	if s.Others != nil {
		items *= 2
	}
	return new(int32(min(items*math.Pow(4, float64(s.requests)), math.MaxInt32)))
}

// fetch fills the empty buffer.
func (s *partition) fetch(ctx context.Context, a *attempt, wanted int) error {
	limit := s.limit(wanted)
	s.requests, s.buffered = s.requests+1, true
	if len(s.free) == 0 && s.MayGet() && !s.counting {
		return s.get(ctx, a)
	}
	x := expr.Builder{BareKeys: true}
	in := &dynamodb.QueryInput{TableName: a.tableName(s.Table), Limit: limit, ReturnConsumedCapacity: a.meter.ask()}
	if s.Index.Name != "" {
		in.IndexName = &s.Index.Name
	}
	if s.search.Consistent {
		in.ConsistentRead = new(true)
	}
	if s.state == begun {
		in.ExclusiveStartKey = s.startKey(s.after)
	}
	if s.counting {
		in.Select = types.SelectCount
	}
	in.FilterExpression = s.filter(a, &x).Text()
	if s.search.Pattern.reach != onePartition {
		return s.scan(ctx, a, in, &x)
	}
	if s.descending {
		in.ScanIndexForward = new(false)
	}
	in.KeyConditionExpression = s.keyExpression(&x)
	in.ExpressionAttributeNames, in.ExpressionAttributeValues = x.Names, x.Values
	out, err := a.client.Query(ctx, in, a.fenced)
	if err != nil {
		return err
	}
	a.meter.read(out.ConsumedCapacity)
	s.buffer, s.last, s.counted = out.Items, out.LastEvaluatedKey, s.counted+int64(out.Count)
	return nil
}

// get reads a partition whose whole primary key is known, which takes less CPU than a query.
func (s *partition) get(ctx context.Context, a *attempt) error {
	item, err := a.getItem(ctx, codec.Placed{Form: s.sources[0].form, Item: s.condition.Equal}, s.search.Consistent)
	if s.buffer, s.last = nil, nil; item != nil {
		s.buffer = []design.Item{item}
	}
	return err
}

func (s *partition) scan(ctx context.Context, a *attempt, q *dynamodb.QueryInput, x *expr.Builder) error {
	in := &dynamodb.ScanInput{
		TableName: q.TableName, IndexName: q.IndexName, Limit: q.Limit, Select: q.Select, ConsistentRead: q.ConsistentRead,
		ExclusiveStartKey: q.ExclusiveStartKey, ReturnConsumedCapacity: q.ReturnConsumedCapacity,
		FilterExpression: q.FilterExpression, ExpressionAttributeNames: x.Names, ExpressionAttributeValues: x.Values,
	}
	if s.search.Segments > 0 {
		in.Segment, in.TotalSegments = new(int32(s.search.Segment)), new(int32(s.search.Segments))
	}
	out, err := a.client.Scan(ctx, in, a.fenced)
	if err != nil {
		return err
	}
	a.meter.read(out.ConsumedCapacity)
	s.buffer, s.last, s.counted = out.Items, out.LastEvaluatedKey, s.counted+int64(out.Count)
	return nil
}

// filter returns the search's filter as an expression, if DynamoDB can apply it. That saves
// bytes but no capacity, and accept applies the filter in any case. A count sees no items,
// so it also has DynamoDB drop those that have expired.
func (s *partition) filter(a *attempt, x *expr.Builder) (test expr.Expr) {
	c, from := s.search.Filter, s.sources[0]
	if c.Operator != Always && s.sends(c) {
		test = c.expression(x, from.binding, from.form)
	}
	if name := from.binding.expiry.Expiry; name != "" && s.counting {
		test = expr.And(test, a.unexpired(x, from.binding.attribute(name)))
	}
	return test
}

// sends reports whether DynamoDB can apply a filter to the leg's items.
func (l *leg) sends(c Condition) bool {
	return l.Index.Projection == design.ProjectAll && c.sendable(l.sources[0].binding, l.sources[0].form, l.indexKeys)
}

// keyExpression is written into one buffer, since every query pays for it.
func (s *partition) keyExpression(x *expr.Builder) *string {
	c, text := &s.condition, make([]byte, 0, 128)
	and := func(words ...string) {
		if len(text) > 0 {
			text = append(text, " AND "...)
		}
		for _, word := range words {
			text = append(text, word...)
		}
	}
	for _, a := range s.indexKeys {
		if v := c.Equal[a.Name]; v != nil {
			and(x.Name(a.Name), " = ", x.Value(v))
		}
	}
	switch {
	case c.Attribute == "":
	case c.Low != nil && c.High != nil:
		and(x.Name(c.Attribute), " BETWEEN ", x.Value(c.Low), " AND ", x.Value(c.High))
	case c.Low != nil:
		and(x.Name(c.Attribute), " >= ", x.Value(c.Low))
	case c.High != nil:
		and(x.Name(c.Attribute), " <= ", x.Value(c.High))
	default:
		and("begins_with(", x.Name(c.Attribute), ", ", x.Value(&types.AttributeValueMemberS{Value: c.Prefix}), ")")
	}
	return new(string(text))
}
