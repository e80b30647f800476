package scope

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// A split or a merge is compared in one direction, whichever side is new: each whole is
// split, and the results are joined by key with the parts that are stored.

// addGroups adds the splits and merges that keep accepts.
func (s *Scope) addGroups(keep func(*codec.Group) bool) {
	s.groups = map[string]*codec.Group{}
	for _, r := range s.Codec.Design.Regroupings {
		g := codec.NewGroup(s.Codec, r.Whole, s.Transforms)
		if !keep(g) {
			continue
		}
		for _, id := range slices.Concat(g.Sides()) {
			s.groups[id] = g
			// The copies of a new record are checked against the record, as any copies are.
			if e := s.Codec.Entity(id); e.Pending && len(e.Forms) > 1 {
				s.joined[e] = e.Forms[1:]
			}
		}
	}
}

// Regroups reports whether the scope has a split or a merge.
func (s *Scope) Regroups() bool { return len(s.groups) > 0 }

// group returns the split or merge that the records of a form are compared in, or nil.
func (s *Scope) group(f *codec.Form) *codec.Group {
	if len(s.groups) == 0 || f != f.Entity.Source {
		return nil
	}
	return s.groups[f.Entity.ID]
}

// NewSide reports whether the step writes the items of a form: they are derived from their
// sources, or are the new side of a split or a merge.
func (s *Scope) NewSide(f *codec.Form) bool {
	return s.Joined(f) || s.groups[f.Entity.ID] != nil && f.Entity.Pending
}

// splits reports whether the bulk copy makes parts of the items of a form. A merge has no
// bulk copy, since no page of a scan is sure to hold all the parts of a whole.
func (s *Scope) splits(f *codec.Form) bool {
	g := s.group(f)
	return g != nil && !g.Merge && f.Entity.ID == g.Whole && g.Pending()
}

// merges reports whether the scope has a merge that is not cut over.
func (s *Scope) merges() bool {
	return slices.ContainsFunc(s.Codec.Design.Regroupings, func(r design.Regrouping) bool { return r.Merge && s.groups[r.Whole] != nil })
}

// unlinkedGroups returns the names of the scope's splits and merges that the program lacks.
func (s *Scope) unlinkedGroups() (names []string) {
	for _, g := range s.groups {
		if !g.Linked() {
			names = append(names, g.Name)
		}
	}
	return sorted(names)
}

// Makes returns the items that the bulk copy puts for an item: what [Scope.Wants] returns,
// and the parts of a whole. The error is a [*design.ItemError].
func (s *Scope) Makes(f *codec.Form, item design.Item, spare ...codec.Placed) ([]codec.Placed, error) {
	wants, err := s.Wants(f, item, spare...)
	if err != nil || s.group(f) == nil {
		return wants, err
	}
	_, wanted, err := s.Parts(f, item)
	if err != nil || !s.splits(f) {
		return wants, err
	}
	for _, part := range wanted {
		e, record := s.Codec.Entity(part.Entity), maps.Clone(part.Item)
		if e.Version != "" {
			record[e.Version] = &types.AttributeValueMemberN{Value: "1"} // as for any new record
		}
		if err := codec.CheckRecord(s.Transforms, e, record); err != nil {
			return nil, err
		}
		items, err := s.store(e, record)
		if err != nil {
			return nil, err
		}
		wants = append(wants, items...)
	}
	return wants, nil
}

// Parts returns the part that an item is or, if it is a whole, the parts that it calls for.
// The error is a [*design.ItemError].
func (s *Scope) Parts(f *codec.Form, item design.Item) (found *Part, wanted []*Part, err error) {
	g := s.group(f)
	if g == nil {
		return nil, nil, nil
	}
	if !g.Linked() {
		return nil, nil, &design.ItemError{Code: codec.CodeTransform, Message: fmt.Sprintf("the function %q is not linked", g.Name), Fix: "link it"}
	}
	record, err := s.Record(f, item)
	if err != nil {
		return nil, nil, err
	}
	if f.Entity.ID != g.Whole {
		found, err = s.part(g, design.Record{Entity: f.Entity.ID, Item: record})
		return found, nil, err
	}
	parts, err := g.Split(record)
	if err != nil {
		return nil, nil, err
	}
	for _, r := range parts.Records() {
		part, err := s.part(g, r)
		if err != nil {
			return nil, nil, err
		}
		wanted = append(wanted, part)
	}
	return nil, wanted, nil
}

func (s *Scope) part(g *codec.Group, r design.Record) (p *Part, err error) {
	form := s.Codec.Entity(r.Entity).Source
	p = &Part{Record: r, Table: form.Table}
	if p.Shared, err = g.Shared(r); err != nil {
		return nil, err
	}
	if p.Image, err = form.Key(r.Item); err != nil {
		return nil, err
	}
	p.Image["keyshift:shared"] = &types.AttributeValueMemberM{Value: p.Shared}
	return p, nil
}

// WholeOf returns the table and the primary key of a part's whole. The error is a [*design.ItemError].
func (s *Scope) WholeOf(p *Part) (*design.Table, design.Item, error) {
	g := s.groups[p.Entity]
	form := s.Codec.Entity(g.Whole).Source
	key, err := form.Key(g.WholeKey(p.Record))
	return form.Table, key, err
}

// Merges reports whether a part is on the old side.
func (s *Scope) Merges(p *Part) bool { return s.groups[p.Entity].Merge }
