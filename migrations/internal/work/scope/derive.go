package scope

import (
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Record returns the record that an item stores, with its fills applied. It may share memory with
// the item, so the caller must not change it. The error is a [*design.ItemError].
func (s *Scope) Record(f *codec.Form, item design.Item) (design.Item, error) {
	record, err := f.View(item)
	if err == nil {
		record, _, err = s.Transforms.Fill(f.Entity.Entity, record)
	}
	return record, err
}

// Wants returns the items that should be derived from an item. There are none unless its form
// [Scope.Feeds]. Wants may reuse the memory of spare, which is an earlier result. The error is a
// [*design.ItemError].
func (s *Scope) Wants(f *codec.Form, item design.Item, spare ...codec.Placed) ([]codec.Placed, error) {
	if !s.Feeds(f) {
		return nil, nil
	}
	record, err := s.Record(f, item)
	if err != nil {
		return nil, err
	}
	if s.reshaped(f) {
		return s.reshapedWants(codec.Placed{Form: f, Item: item}, record)
	}
	forms := s.joined[f.Entity]
	wants := slices.Grow(spare[:0], len(forms))
	for _, target := range forms {
		var room design.Item
		if len(wants) < len(spare) {
			room = spare[len(wants)].Item
		}
		derived, err := target.EncodeInto(room, record)
		if err != nil {
			return nil, err
		}
		if derived == nil {
			continue
		}
		want := codec.Placed{Form: target, Item: derived}
		if want.SameKey(codec.Placed{Form: f, Item: item}) || slices.ContainsFunc(wants, want.SameKey) {
			if _, err := f.Entity.Encode(record); err != nil { // It names the two copies.
				return nil, err
			}
		}
		wants = append(wants, want)
	}
	return wants, nil
}

// Differences returns the attributes in which an item is not the one wanted. A default that a store
// has left out is no difference, if filling it in would make the item right.
func (s *Scope) Differences(want codec.Placed, item design.Item) []string {
	names := differing(want.Item, item)
	if r := s.rewrites[want.Form]; names != nil && len(want.Form.Entity.Fills) > 0 {
		if r == nil {
			r = whole(want.Form)
		}
		if !r.onlyUnfilled(item, names) {
			return names
		}
		if filled, err := s.encode(want.Form, item); err == nil && ddb.EqualItems(filled, want.Item) {
			return nil
		}
	}
	return names
}

// encode returns an item as its form would store its record.
func (s *Scope) encode(f *codec.Form, item design.Item) (design.Item, error) {
	record, err := s.Record(f, item)
	if err != nil {
		return nil, err
	}
	return f.Encode(record)
}

// differing returns the attributes in which two items differ, sorted. It ignores the attribute that
// names a reshaped item's source, because stores drop that.
func differing(a, b design.Item) []string {
	var names []string
	for name, v := range a {
		if !ddb.Equal(v, b[name]) {
			names = append(names, name)
		}
	}
	for name := range b {
		if a[name] == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	if names = slices.DeleteFunc(names, func(name string) bool { return name == codec.OwnerAttribute }); len(names) == 0 {
		return nil
	}
	return names
}

// identifying returns the attributes that [codec.Form.Identity] tests.
func identifying(f *codec.Form) []string {
	return slices.AppendSeq(slices.Clone(f.Layout.Has), maps.Keys(f.Identity().Equal))
}

func sorted(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}
