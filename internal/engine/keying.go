package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// Keying says how a pattern's keys are made from the values that its callers give. A key may
// be a function of a field, such as its text in one letter case.
type Keying struct {
	// Through has, by name in the query's Equal or Order, the functions that a value goes through.
	Through map[string][]design.Derived
	// Backward says that the pattern's order is the reverse of its keys'.
	Backward bool
	// Bucket, if not nil, makes the query's last parameter from its first order field, a time.
	Bucket *design.Derived
}

// Descends reports whether the pattern lists an order field from high to low.
func (k Keying) Descends(name string) bool { return k.Backward != k.reverses(name) }

func (k Keying) reverses(name string) bool {
	return slices.ContainsFunc(k.Through[name], func(d design.Derived) bool { return d.Fill.Common.Function == "reverse" })
}

// Keyed turns a search in a caller's values and order into one in those of the keys.
func (s Search) Keyed(k Keying) (Search, error) {
	q := &s.Pattern.query
	if k.Backward {
		s.Descending = !s.Descending
		s.Range.From, s.Range.To, s.Range.After, s.Range.Before = s.Range.To, s.Range.From, s.Range.Before, s.Range.After
	}
	if k.Through == nil && k.Bucket == nil {
		return s, nil
	}
	var errs [5]error
	s.Buckets, errs[0] = k.buckets(s.Range)
	s.Params, errs[1] = k.keyed(q.Equal, s.Params)
	s.Range.From, errs[2] = k.keyed(q.Order, s.Range.From)
	s.Range.To, errs[3] = k.keyed(q.Order, s.Range.To)
	s.Range.Prefix, errs[4] = k.prefix(q, s.Range.Prefix)
	if err := cmp.Or(errs[:]...); err != nil {
		return s, fmt.Errorf("query %s: %w: %w", q.ID, ErrInvalid, err)
	}
	return s, nil
}

// keyed returns the keys' values for those given for the first so many names.
func (k Keying) keyed(names []string, given []types.AttributeValue) (_ []types.AttributeValue, err error) {
	keyed := slices.Clone(given)
	for i := range keyed {
		for _, d := range k.Through[names[i]] {
			if keyed[i], err = d.Of(keyed[i]); err != nil {
				return nil, err
			}
		}
	}
	return keyed, nil
}

func (k Keying) prefix(q *design.Query, prefix string) (string, error) {
	if prefix == "" || len(q.Order) == 0 {
		return prefix, nil
	}
	if k.reverses(q.Order[0]) {
		return "", errors.New("a field that descends beside one that ascends takes no prefix: use bounds")
	}
	keyed, err := k.keyed(q.Order, []types.AttributeValue{&types.AttributeValueMemberS{Value: prefix}})
	if err != nil {
		return "", err
	}
	text, _ := design.ValueOf(keyed[0])
	return text.Text, nil
}

// buckets returns the time buckets that a range covers, or nil if the pattern has none.
func (k Keying) buckets(within codec.Range) (*Buckets, error) {
	if k.Bucket == nil {
		return nil, nil
	}
	if within.From == nil || within.To == nil {
		return nil, errors.New("a pattern with time buckets needs a bound at each end: use Between")
	}
	first, err := k.Bucket.Of(within.From[0])
	if err != nil {
		return nil, err
	}
	last, err := k.Bucket.Of(within.To[0])
	earliest, _ := design.ValueOf(first)
	latest, _ := design.ValueOf(last)
	// Bounds in the wrong order select nothing, as the first bucket's key condition will find.
	return &Buckets{Field: *k.Bucket, Earliest: earliest.Text, Latest: max(earliest.Text, latest.Text)}, err
}
