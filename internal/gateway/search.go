package gateway

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
	"github.com/keyshift-dev/keyshift/internal/ddb/request"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

type searchRequest struct {
	TableName, IndexName, Select string
	KeyConditionExpression       *string
	ExpressionAttributeNames     map[string]string
	ExpressionAttributeValues    wire.Attributes
	ExclusiveStartKey            wire.Attributes
	Limit                        int
	ConsistentRead               bool
	ScanIndexForward             *bool
	Segment, TotalSegments       *int
	ReturnConsumedCapacity       string
}

type searchReply struct {
	Items               []wire.Attributes
	Count, ScannedCount *int
	LastEvaluatedKey    wire.Attributes
	ConsumedCapacity    *capacity
}

// capacity is the total that a request consumed in a table and its indexes.
type capacity struct {
	TableName     string
	CapacityUnits *float64
}

// searching is a query or a scan whose page the gateway gathers itself: the other layout's items must not
// count towards its limit or its counts, and its attributes must not be seen by the filter.
type searching struct {
	*request.Search
	table *table
	index *design.Index
	reply searchReply
	// last is the last item that the program would have looked at.
	last design.Item
}

// maxRounds bounds the requests for one page. Past that, the page ends early, as DynamoDB's do at 1 MB.
const maxRounds = 16

func (c *call) search(ctx context.Context, parse func([]byte) (*request.Search, error)) (wire.Reply, error) {
	parsed, err := parse(c.request.Body)
	if err != nil {
		return wire.Reply{}, err
	}
	s := &searching{Search: parsed, table: c.tables[parsed.Table], reply: searchReply{Count: new(0), ScannedCount: new(0)}}
	in, err := s.begin()
	if err != nil {
		return wire.Reply{}, err
	}
	whole := s.Index == "" || s.index.Projection == design.ProjectAll || in.Select != ""
	for round := 0; ; round++ {
		// Each further round asks for more, to get past a long run of the other layout's items.
		if s.Limit < math.MaxInt32 {
			in.Limit = int(min(int64(s.Limit-*s.reply.ScannedCount)<<(2*round), math.MaxInt32))
		}
		out, refusal, err := ask[searchReply](ctx, c, in)
		if out == nil {
			return refusal, err
		}
		s.charge(out.ConsumedCapacity)
		for _, stored := range out.Items {
			if item := c.show(s.table, stored, whole); item != nil && s.index.Holds(item) && *s.reply.ScannedCount < s.Limit {
				s.last = stored
				s.add(item)
			}
		}
		full, cutByLimit := *s.reply.ScannedCount == s.Limit, len(out.Items) == in.Limit
		switch in.ExclusiveStartKey = out.LastEvaluatedKey; {
		case full && !s.single(), out.LastEvaluatedKey != nil && !cutByLimit && s.last != nil:
			s.reply.LastEvaluatedKey = s.position()
		case out.LastEvaluatedKey != nil && round < maxRounds:
			continue
		default:
			s.reply.LastEvaluatedKey = out.LastEvaluatedKey
		}
		return wire.Success(wire.Encode(s.reply)), nil
	}
}

// begin makes the checks that DynamoDB would make of the filter and the projection, and returns the request without them.
func (s *searching) begin() (*searchRequest, error) {
	t := s.table.spoken
	if s.index = t.Index(s.Index); s.Index == "" {
		s.index = t.Primary()
	}
	switch {
	case s.index == nil:
		return nil, ddb.Validationf("The table does not have the specified index: %s", s.Index)
	case slices.Contains(s.table.lostIndexes, s.Index):
		return nil, refuse("a contract step has taken items out of the index %s: the program must use a later step's layout", s.Index)
	}
	unprojected := func(p expr.Path) bool { return !t.Projects(s.index, p[0].Name) }
	filtered := slices.Collect(s.Filter.Paths())
	for _, a := range s.index.Keys() {
		if s.Keys != nil && slices.ContainsFunc(filtered, func(p expr.Path) bool { return p[0].Name == a.Name }) {
			return nil, ddb.Validationf("Filter Expression can only contain non-primary key attributes: Primary key attribute: %s", a.Name)
		}
	}
	in := &searchRequest{TableName: s.Table, IndexName: s.Index, ExclusiveStartKey: s.After, ConsistentRead: s.Consistent}
	lacks := slices.ContainsFunc(s.Projection, unprojected) || (s.Keys != nil || s.index.Local) && slices.ContainsFunc(filtered, unprojected)
	if lacks && !s.index.Local {
		return nil, ddb.Parameterf("Global secondary index %s does not project all the attributes that the request names", s.Index)
	} else if lacks || s.Select == "ALL_ATTRIBUTES" {
		in.Select = "ALL_ATTRIBUTES"
	}
	if s.Select != "COUNT" {
		s.reply.Items = []wire.Attributes{}
	}
	if wantsCapacity(s.Reports) {
		in.ReturnConsumedCapacity, s.reply.ConsumedCapacity = "TOTAL", &capacity{s.Table, new(0.0)}
	}
	if s.TotalSegments > 1 {
		in.Segment, in.TotalSegments = &s.Segment, &s.TotalSegments
	}
	if s.Keys != nil {
		var b expr.Builder
		in.KeyConditionExpression, in.ScanIndexForward = keyCondition(&b, s.Keys).Text(), new(!s.Backward)
		in.ExpressionAttributeNames, in.ExpressionAttributeValues = b.Names, b.Values
	}
	return in, nil
}

func wantsCapacity(r request.Reports) bool {
	return r.ReturnConsumedCapacity != "" && r.ReturnConsumedCapacity != "NONE"
}

func keyCondition(b *expr.Builder, tests map[string]expr.KeyTest) expr.Expr {
	var all []expr.Expr
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		switch test := tests[name]; test.Op {
		case expr.OpBetween:
			all = append(all, expr.Raw(b.Name(name)+" BETWEEN "+b.Value(test.Values[0])+" AND "+b.Value(test.Values[1])))
		case expr.OpBegins:
			all = append(all, expr.Raw("begins_with("+b.Name(name)+", "+b.Value(test.Values[0])+")"))
		default:
			all = append(all, b.Compare(name, string(test.Op), test.Values[0]))
		}
	}
	return expr.And(all...)
}

func (s *searching) charge(used *capacity) {
	if total := s.reply.ConsumedCapacity; total != nil && used != nil && used.CapacityUnits != nil {
		*total.CapacityUnits += *used.CapacityUnits
	}
}

// add takes the next item of the spoken layout.
func (s *searching) add(item design.Item) {
	if *s.reply.ScannedCount++; !s.Filter.Holds(item) {
		return
	}
	switch *s.reply.Count++; s.Select {
	case "COUNT":
		return
	case "SPECIFIC_ATTRIBUTES":
		if item = s.Projection.Of(item); item == nil {
			item = design.Item{}
		}
	case "ALL_PROJECTED_ATTRIBUTES":
		maps.DeleteFunc(item, func(name string, _ types.AttributeValue) bool { return !s.table.spoken.Projects(s.index, name) })
	}
	s.reply.Items = append(s.reply.Items, item)
}

// single reports whether this is a query that can find only one item, and so has no next page.
func (s *searching) single() bool {
	return s.Keys != nil && s.Index == "" && s.table.spoken.Sort == nil
}

// position returns the key after which the next page starts.
func (s *searching) position() wire.Attributes {
	key := s.table.spoken.Key(s.last)
	for _, a := range s.index.Keys() {
		key[a.Name] = s.last[a.Name]
	}
	return key
}
