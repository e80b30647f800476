package codec

import (
	"errors"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Range limits a query by its order fields. A bound holds values for the first
// so many of them, and compares as a tuple. The zero Range holds everything.
type Range struct {
	From, To []types.AttributeValue
	// After excludes From itself, and Before excludes To.
	After, Before bool
	// Prefix limits the first order field, a string, to values that begin with
	// it. It goes with no other bound.
	Prefix string
}

// KeyCondition is the key condition of one DynamoDB query. It may also match items just
// outside the range, which [Accepts] then rejects.
type KeyCondition struct {
	// Equal holds the partition key, and any sort attributes that are fixed.
	Equal design.Item
	// Attribute, if not empty, must begin with Prefix, or lie from Low to High
	// inclusive, where a nil bound is open.
	Attribute string
	Prefix    string
	Low, High types.AttributeValue
	// Empty says that nothing can match. Do not send the query, since DynamoDB would refuse
	// it.
	Empty bool
}

// Leg is a leg of a plan, ready to make key conditions.
type Leg struct {
	*design.Leg
	sources []source
}

// source is a source of a leg, with the makers of its path's keys.
type source struct {
	*design.Source
	keys pathMaker
}

// CompileLeg prepares a leg that [design.Design.Serve] returned. Keep the result for all
// queries of the pattern.
func CompileLeg(l *design.Leg) *Leg {
	compiled := &Leg{Leg: l}
	for _, s := range l.Sources {
		compiled.sources = append(compiled.sources, source{s, newPathMaker(s.Entity, l.Table, s.Path)})
	}
	return compiled
}

// KeyCondition returns the condition for one shard of the leg, given a value
// for each name in the query's Equal. A bad value gives an [*design.ItemError].
func (l *Leg) KeyCondition(params []types.AttributeValue, r Range, shard uint64) (KeyCondition, error) {
	var joint KeyCondition
	for i := range l.sources {
		c, err := l.sources[i].keyCondition(params, r, shard)
		if err != nil {
			return c, err
		}
		if i == 0 {
			joint = c
		} else if len(l.Index.Sort) > 0 {
			joint = joint.widen(c, l.Index.Sort)
		}
	}
	if l.Low != "" {
		joint.Attribute, joint.Prefix = l.Index.Sort[0].Name, ""
		joint.Low, joint.High = &types.AttributeValueMemberS{Value: l.Low}, &types.AttributeValueMemberS{Value: l.High}
		delete(joint.Equal, joint.Attribute)
	}
	if joint.Prefix == "" && joint.Low == nil && joint.High == nil {
		joint.Attribute = ""
	}
	return joint, nil
}

// widen returns a condition that matches every item that c or d does. The two must be the
// same up to the last parameter.
func (c KeyCondition) widen(d KeyCondition, sort []design.Attribute) KeyCondition {
	for i, a := range sort {
		if v := c.Equal[a.Name]; v != nil && ddb.Equal(v, d.Equal[a.Name]) {
			continue
		}
		if c.Low != nil || c.High != nil {
			if c.High != nil && d.High != nil && Compare(a.Type, c.High, d.High) < 0 {
				c.High = d.High
			}
			return c
		}
		c.Attribute, c.Prefix = a.Name, ddb.CommonPrefix(c.start(a.Name), d.start(a.Name))
		for _, later := range sort[i:] {
			delete(c.Equal, later.Name)
		}
		break
	}
	return c
}

// start returns the text that the condition makes an attribute begin with.
func (c KeyCondition) start(attribute string) string {
	if s, ok := c.Equal[attribute].(*types.AttributeValueMemberS); ok {
		return s.Value
	}
	return c.Prefix
}

func (s *source) keyCondition(params []types.AttributeValue, r Range, shard uint64) (KeyCondition, error) {
	c, record := KeyCondition{Equal: make(design.Item, 2)}, make(design.Item, len(params))
	for i, f := range s.Equal {
		record[f.Name] = params[i]
	}
	for _, constant := range s.Constants {
		record[constant.Field] = constant.Equals.AttributeValue()
	}
	fixed := s.keys
	fixed.keys = fixed.keys[:len(s.Path.Partition)+s.FixedTemplates]
	if err := fixed.write(c.Equal, record, shard); err != nil || s.FixedTemplates == len(s.Path.Sort) {
		return c, err
	}
	key := &s.keys.keys[len(fixed.keys)]
	c.Attribute = key.Attribute
	start, err := key.appendParts(make([]byte, 0, 128), record, 0, s.FixedParts)
	if err != nil {
		return c, err
	}
	switch {
	case r.Prefix != "" && (len(s.Order) == 0 || s.Order[0].Type != design.String || r.From != nil || r.To != nil):
		return c, errors.New("a prefix needs a query ordered by a string, and no other bound")
	case max(len(r.From), len(r.To)) > len(s.Order):
		return c, errors.New("a bound has more values than the query has order fields")
	case r.From != nil || r.To != nil:
		err = s.bound(&c, key, string(start), r)
	case key.Parts[s.FixedParts].Encoding == design.Ordered:
		c.Prefix = string(appendEscaped(start, r.Prefix))
	default:
		c.Prefix = string(start) + fold(key.Parts[s.FixedParts], r.Prefix)
	}
	if size := max(len(c.Prefix), keySize(c.Low), keySize(c.High)); err == nil && size > ddb.MaxSortKeySize {
		err = tooLong(key.Parts[s.FixedParts].Field, size, ddb.MaxSortKeySize)
	}
	return c, err
}

// bound sets the limits of a sort key that begins with start.
func (s *source) bound(c *KeyCondition, key *keyMaker, start string, r Range) (err error) {
	// An empty string is below every key, and DynamoDB refuses it as a bound.
	cut := func(values []types.AttributeValue) []types.AttributeValue {
		if i := slices.IndexFunc(values, func(v types.AttributeValue) bool { return keySize(v) == 0 }); i >= 0 {
			return values[:i]
		}
		return values
	}
	from, to := cut(r.From), cut(r.To)
	if c.Low, err = s.limit(key, start, from, false); err != nil {
		return err
	}
	if c.High, err = s.limit(key, start, to, true); err != nil {
		return err
	}
	c.Empty = len(r.To) > 0 && len(to) == 0 || c.Low != nil && c.High != nil && Compare(key.stored, c.Low, c.High) > 0
	return nil
}

// limit returns a bound for the sort keys that begin with start and then these values: the
// lowest such key or, if above is set, a key above them all.
func (s *source) limit(key *keyMaker, start string, values []types.AttributeValue, above bool) (types.AttributeValue, error) {
	if key.IsRaw() && len(values) > 0 {
		return values[0], checkKeyField(key.Parts[0].Field, key.types[0], values[0])
	}
	text, i := []byte(start), s.FixedParts
	for ; i < len(key.Parts) && len(values) > 0; i++ {
		if key.Parts[i].Field == "" {
			text = append(text, key.Parts[i].Literal...)
			continue
		}
		var err error
		if text, err = key.appendField(text, i, values[0]); err != nil {
			return nil, err
		}
		values = values[1:]
	}
	limit := string(text)
	if above && i < len(key.Parts) {
		limit = ddb.Successor(limit)
	}
	if limit == "" {
		return nil, nil
	}
	return &types.AttributeValueMemberS{Value: limit}, nil
}

// Accepts reports whether a record that a leg read from this source is part of
// the answer. A record that matches several alternatives of an any-of is
// accepted only from the first.
func Accepts(s *design.Source, record design.Item, params []types.AttributeValue, r Range) bool {
	matches := func(fields []*design.Field) bool {
		for i, f := range fields {
			if !equalInKey(s.Parts[i], f.Type, record[f.Name], params[i]) {
				return false
			}
		}
		return true
	}
	fails := func(c design.Condition) bool { return !c.Holds(record) }
	if !matches(s.Equal) || slices.ContainsFunc(s.Earlier, matches) || slices.ContainsFunc(s.Constants, fails) {
		return false
	}
	if r.From != nil {
		if c := compareFields(s.Order, record, r.From); c < 0 || c == 0 && r.After {
			return false
		}
	}
	if r.To != nil {
		if c := compareFields(s.Order, record, r.To); c > 0 || c == 0 && r.Before {
			return false
		}
	}
	return true
}

// equalInKey compares a value with a parameter as a key part does, which may ignore letter case.
func equalInKey(p design.Part, t design.Type, v, param types.AttributeValue) bool {
	if !p.Folds() {
		return Compare(t, v, param) == 0
	}
	a, ok := PartText(p, t, v)
	b, _ := PartText(p, t, param)
	return ok && a == b
}

// compareFields compares the first fields of a record with as many values.
func compareFields(fields []*design.Field, record design.Item, values []types.AttributeValue) int {
	for i, v := range values {
		c := 0
		if a, b := utcSecond(fields[i], record[fields[i].Name]), utcSecond(fields[i], v); a != "" && b != "" {
			c = strings.Compare(a, b)
		}
		if c == 0 {
			c = Compare(fields[i].Type, record[fields[i].Name], v)
		}
		if c != 0 {
			return c
		}
	}
	return 0
}

// utcSecond returns a time in UTC up to its seconds, which sorts as text and so saves parsing it.
// It returns "" for any other value.
func utcSecond(f *design.Field, v types.AttributeValue) string {
	const n = len("2006-01-02T15:04:05")
	s, ok := v.(*types.AttributeValueMemberS)
	if !ok || f.Type != design.Time || len(s.Value) <= n || s.Value[n-3] != ':' || !strings.HasSuffix(s.Value, "Z") {
		return ""
	}
	return s.Value[:n]
}
