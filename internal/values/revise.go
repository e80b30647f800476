package values

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Revise applies a function of a struct to a record, and returns the record with only the
// attributes changed that the function changed. s must be an encoding of T.
func Revise[T any](s Struct, record Item, change func(*T) error) (Item, error) {
	// A marshaler may share memory with its value, so each encoding needs its own decoding.
	var was, now T
	if err := cmp.Or(s.Decode(record, reflect.ValueOf(&was).Elem()), s.Decode(record, reflect.ValueOf(&now).Elem())); err != nil {
		return nil, err
	}
	before, err := s.Before(reflect.ValueOf(&was).Elem())
	if err == nil {
		err = change(&now)
	}
	if err != nil {
		return nil, err
	}
	after, err := s.Encode(reflect.ValueOf(&now).Elem())
	return s.Merge(record, before, after), err
}

// Before returns the attributes of a value that was just read, for [Struct.Merge].
// It leaves out a field that cannot be written as it is, such as an enum that the
// item lacked, so that an update can still set it.
func (s Struct) Before(v reflect.Value) (Item, error) { return s.encode(v, walk{partial: true}) }

// Merge applies the changes from before to after to a stored record. Everything else stays
// exactly as it is stored, including what the struct cannot hold: undeclared attributes at
// any depth, and all the digits of numbers.
func (s Struct) Merge(stored, before, after Item) Item {
	return s.node.mergeItems(stored, before, after, walk{})
}

func (n *node) mergeItems(stored, before, after Item, w walk) Item {
	merged := make(Item, len(stored))
	maps.Copy(merged, stored)
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after)) {
		if ddb.Equal(before[name], after[name]) {
			continue
		}
		inner, source := n.member(name, stored, w)
		if delete(merged, source); after[name] != nil {
			merged[name] = inner.merge(stored[source], before[name], after[name], w.deeper())
		}
	}
	return merged
}

// member returns the node of an attribute of a struct or a map, and the name that it was read from.
func (n *node) member(name string, stored Item, w walk) (*node, string) {
	fields := n.fields()
	switch i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == name }); {
	case i >= 0 && stored[name] == nil:
		return fields[i].node, n.otherName(&fields[i], stored, w)
	case i >= 0:
		return fields[i].node, name
	case n.class == classMap:
		return n.elem(), name
	}
	return nodeOf(reflect.TypeFor[any](), options{}), name
}

func (n *node) merge(stored, before, after types.AttributeValue, w walk) types.AttributeValue {
	n = nodeOf(pointee(n.t), n.options)
	if s, b, a, ok := all[*types.AttributeValueMemberM](stored, before, after); ok {
		return &types.AttributeValueMemberM{Value: n.mergeItems(s.Value, b.Value, a.Value, w)}
	}
	if s, b, a, ok := all[*types.AttributeValueMemberL](stored, before, after); ok && len(s.Value) == len(b.Value) {
		return &types.AttributeValueMemberL{Value: n.mergeLists(s.Value, b.Value, a.Value, w)}
	}
	return after
}

// mergeLists keeps, as it is stored, each element that is unchanged, wherever it has
// moved to. A changed element is merged with the one whose place it has, unless
// some element has moved or gone, since then nothing says which one it was.
func (n *node) mergeLists(stored, before, after []types.AttributeValue, w walk) []types.AttributeValue {
	places := make(map[string][]int, len(before))
	for i, v := range before {
		if key := string(ddb.AppendValue(nil, v)); i >= len(after) || !ddb.Equal(v, after[i]) {
			places[key] = append(places[key], i)
		}
	}
	merged, inPlace := slices.Clone(after), n.class == classList && len(after) >= len(before)
	var changed []int
	for i, v := range after {
		switch key := string(ddb.AppendValue(nil, v)); {
		case i < len(before) && ddb.Equal(v, before[i]):
			merged[i] = stored[i]
		case len(places[key]) > 0:
			merged[i], places[key], inPlace = stored[places[key][0]], places[key][1:], false
		case i < len(before):
			changed = append(changed, i)
		}
	}
	for _, i := range changed {
		if inPlace {
			merged[i] = n.elem().merge(stored[i], before[i], after[i], w.deeper())
		}
	}
	return merged
}

func all[T types.AttributeValue](a, b, c types.AttributeValue) (x, y, z T, ok bool) {
	x, okX := a.(T)
	y, okY := b.(T)
	z, okZ := c.(T)
	return x, y, z, okX && okY && okZ
}
