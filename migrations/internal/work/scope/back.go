package scope

import (
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// Back returns the scope that takes a mirror back after its cutover: the items of base are now
// derived from those of target.
func Back(base, target *design.Design, transforms design.Transforms, reshapes ...design.Reshaping) (*Scope, error) {
	d, moved := codec.Cutover(base, target), codec.Moved(base, target)
	for _, id := range moved {
		d.Entity(id).Shadow.Pending = true
	}
	s, err := newScope(d, transforms)
	if err != nil {
		return nil, err
	}
	for _, id := range moved {
		e := s.Codec.Entity(id)
		s.joined[e] = slices.DeleteFunc(slices.Clone(e.Forms), func(f *codec.Form) bool { return !f.Pending() })
	}
	s.addReshapes(base, reshapes, true)
	return s, nil
}

// Irreversible returns the names of the scope's linked reshapes that have no inverse.
func (s *Scope) Irreversible() []string {
	var names []string
	for _, r := range s.reshapes {
		if r.function != nil && !slices.ContainsFunc(r.To, func(id string) bool { return r.function.Inverse(id) != nil }) {
			names = append(names, r.Name)
		}
	}
	return names
}

// Lossy returns the part of a scope from [Adding] in which the new side can hold values that cannot
// be derived from the old side again: reshapes, renames and conversions.
func (s *Scope) Lossy() *Scope {
	part := &Scope{Codec: s.Codec, Transforms: s.Transforms, reshapes: s.reshapes, rewrites: map[*codec.Form]*rewrite{}}
	for f := range s.rewrites {
		var renamed []string
		for _, p := range pairs(f) {
			renamed = append(renamed, p.New)
		}
		if renamed != nil {
			part.rewrites[f] = &rewrite{outputs: renamed}
		}
	}
	return part
}

// Left returns, by entity, the generation of each layout that stores no longer
// write once they have switched to the scope's derived items.
func (s *Scope) Left() map[string]int {
	left := map[string]int{}
	for e := range s.joined {
		if e.Shadow != nil && e.Shadow.Pending {
			left[e.ID] = e.Layout.Generation
		}
	}
	for _, r := range s.reshapes {
		ids := []string{r.From}
		if r.back {
			ids = r.To
		}
		for _, id := range ids {
			left[id] = s.Codec.Entity(id).Layout.Generation
		}
	}
	return left
}

// Outputs returns the attributes that the scope derives in place.
func (s *Scope) Outputs() []string {
	var names []string
	for _, r := range s.rewrites {
		names = append(names, r.outputs...)
	}
	return sorted(names)
}

// restore returns the old side's items for a new side's record, by the reshape's inverse.
func (s *Scope) restore(r *reshape, source codec.Placed, record design.Item) ([]codec.Placed, error) {
	records, err := twice(r.function.Inverse(source.Form.Entity.ID), record)
	if err != nil {
		return nil, err
	}
	wants, err := s.store(r.from, records[0].Item)
	if err != nil {
		return nil, err
	}
	// The old item has no attribute that names its source. Only running the function forward can
	// find that later, so it must lead back to this record.
	owner, err := s.restorer(r, wants[0])
	if err == nil && (owner == nil || !owner.SameKey(source)) {
		err = &design.ItemError{
			Code: "inverse-wrong", Message: fmt.Sprintf("the inverse of %q gives a record from which the function would not make this one", r.Name),
			Fix: "correct the item or the inverse",
		}
	}
	return wants, err
}

// restorer returns the new side's item that an old item is restored from. It is nil if the reshape
// makes no record of the old item that has an inverse. Going back then leaves the old item alone.
func (s *Scope) restorer(r *reshape, old codec.Placed) (*codec.Placed, error) {
	record, err := s.Record(old.Form, old.Item)
	if err != nil {
		return nil, err
	}
	records, err := r.apply(record)
	for _, made := range records {
		if e := s.Codec.Entity(made.Entity); r.reads(e) {
			items, err := s.store(e, made.Item)
			if err != nil {
				return nil, err
			}
			return &items[0], nil
		}
	}
	return nil, err
}

// Spare keeps what a reshape left out, on the way back. item is the old side's item as it is now,
// and want is what the inverse gives. Spare adds to want the attributes of item that the reshape
// read, and that its inverse cannot give.
func (s *Scope) Spare(want codec.Placed, source *codec.Form, item design.Item) codec.Placed {
	r := s.maker(want.Form)
	if r == nil || !r.back {
		return want
	}
	was, err := want.Form.Decode(item)
	if err != nil {
		return want
	}
	record, err := want.Form.Decode(want.Item)
	if err != nil {
		return want
	}
	inverse := r.function.Inverse(source.Entity.ID)
	for name := range was {
		if record[name] == nil && r.function.Reads(was, name) && !inverse.Gives(was, name) {
			record[name] = was[name]
		}
	}
	if spared, err := want.Form.Encode(record); err == nil && spared != nil {
		want.Item = spared
	}
	return want
}
