// Package scope works out which items a step touches, and what each should
// become. It makes no request.
package scope

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// Scope is the items that one piece of work looks at. An item is either derived
// from another, its record's source, and then compared by a join; or it is
// derived from itself, and then rewritten in place.
type Scope struct {
	Codec      *codec.Codec
	Transforms design.Transforms

	joined   map[*codec.EntityCodec][]*codec.Form
	rewrites map[*codec.Form]*rewrite
	reshapes []*reshape
	// watched holds the tables of which every item is looked at.
	watched map[string]bool
}

func newScope(d *design.Design, transforms design.Transforms) (*Scope, error) {
	compiled, err := codec.Compile(d)
	if err != nil {
		return nil, err
	}
	return &Scope{
		Codec: compiled, Transforms: transforms,
		joined: map[*codec.EntityCodec][]*codec.Form{}, rewrites: map[*codec.Form]*rewrite{}, watched: map[string]bool{},
	}, nil
}

// Adding returns the scope of a step that adds, from the routed design base to
// the frozen design target. Its codec is that of [codec.WriteBoth].
func Adding(base, target *design.Design, transforms design.Transforms, reshapes ...design.Reshaping) (*Scope, error) {
	before, err := codec.Compile(base)
	if err != nil {
		return nil, err
	}
	s, err := newScope(codec.WriteBoth(base, target), transforms)
	if err != nil {
		return nil, err
	}
	for _, e := range s.entities() {
		was := before.Entity(e.ID)
		if was == nil {
			continue
		}
		for _, f := range e.Forms {
			if f.Pending() {
				s.joined[e] = append(s.joined[e], f)
			} else if r := added(sameForm(was, f), f); r != nil {
				s.rewrites[f] = r
			}
		}
	}
	s.addReshapes(base, reshapes, false)
	for _, t := range target.Tables {
		if old := base.Table(t.Name); old != nil && slices.ContainsFunc(t.Indexes, func(x design.Index) bool { return old.Index(x.Name) == nil }) {
			s.watched[t.Name] = true
		}
	}
	return s, nil
}

// Whole returns the scope that holds every item of the chosen entities to a
// routed design.
func Whole(d *design.Design, transforms design.Transforms, chosen func(*codec.EntityCodec) bool) (*Scope, error) {
	s, err := newScope(d, transforms)
	if err != nil {
		return nil, err
	}
	for _, e := range s.entities() {
		if !chosen(e) || e.Pending {
			continue
		}
		for _, fill := range e.Fills {
			if fill.Kind != design.Default && !transforms.Links(fill) {
				return nil, Missing([]string{fill.Name}) // Otherwise stale values would pass.
			}
		}
		for _, f := range e.Forms {
			if f != e.Source {
				s.joined[e] = append(s.joined[e], f)
			}
			if f == e.Source || len(e.Fills) > 0 {
				s.rewrites[f] = whole(f)
			}
		}
	}
	return s, nil
}

// Contracting returns the scope that the contract step from base to target
// verifies first: the entities that have two sides, two names for a field or a
// fill, and those that lose a path.
func Contracting(base, target *design.Design, transforms design.Transforms) (*Scope, error) {
	return Whole(base, transforms, func(e *codec.EntityCodec) bool {
		next := target.Entity(e.ID)
		return e.Shadow != nil || len(e.Fills) > 0 || next != nil && paths(&next.Layout) < paths(&e.Layout) ||
			slices.ContainsFunc(e.Fields, func(f design.Field) bool { return f.Alias != "" })
	})
}

func paths(l *design.Layout) (n int) {
	for _, c := range l.Copies {
		n += len(c.Paths)
	}
	return n
}

// Reopened returns the entities that target moves while an earlier move of
// theirs is open in base.
func Reopened(base, target *design.Design) []string {
	return slices.DeleteFunc(codec.Moved(base, target), func(id string) bool { return base.Entity(id).Shadow == nil })
}

// entities returns those that are not retired.
func (s *Scope) entities() []*codec.EntityCodec {
	var all []*codec.EntityCodec
	for _, e := range s.Codec.Design.Entities {
		if !e.Retired {
			all = append(all, s.Codec.Entity(e.ID))
		}
	}
	return all
}

// sameForm returns the form of e that is f in another design, or nil.
func sameForm(e *codec.EntityCodec, f *codec.Form) *codec.Form {
	for _, g := range e.Forms {
		if g.Layout.Generation == f.Layout.Generation && g.Copy.ID == f.Copy.ID {
			return g
		}
	}
	return nil
}

// Copies reports whether any item is derived from another.
func (s *Scope) Copies() bool { return len(s.joined) > 0 || len(s.reshapes) > 0 }

// Rewrites reports whether any item is derived from itself.
func (s *Scope) Rewrites() bool { return len(s.rewrites) > 0 }

// Writes reports whether items need anything that only a store would give them.
func (s *Scope) Writes() bool {
	for _, r := range s.rewrites {
		if len(r.outputs) > 0 {
			return true
		}
	}
	return s.Copies()
}

// Checks reports whether items must be looked at before the step changes
// anything, because no bulk copy would come across their faults.
func (s *Scope) Checks() bool { return s.Rewrites() || len(s.watched) > 0 }

// Joined reports whether the items of a form are derived from their sources.
func (s *Scope) Joined(f *codec.Form) bool {
	return slices.Contains(s.joined[f.Entity], f) || s.maker(f) != nil
}

// Feeds reports whether other items are derived from those of a form.
func (s *Scope) Feeds(f *codec.Form) bool {
	return f == f.Entity.Source && (s.joined[f.Entity] != nil || s.reshaped(f))
}

// Rewritten reports whether the items of a form are derived from themselves.
func (s *Scope) Rewritten(f *codec.Form) bool { return s.rewrites[f] != nil }

// Checked reports whether the items of a form are looked at before the step.
func (s *Scope) Checked(f *codec.Form) bool {
	return s.Feeds(f) || s.Rewritten(f) || s.watched[f.Table.Name] && !f.Pending()
}

// Compared reports whether the items of a form take part in a comparison.
func (s *Scope) Compared(f *codec.Form) bool { return s.Feeds(f) || s.Rewritten(f) || s.Joined(f) }

// Tables returns the tables that hold a form for which test is true.
func (s *Scope) Tables(test func(*codec.Form) bool) []*design.Table {
	return tables(s.Codec, test)
}

func tables(c *codec.Codec, test func(*codec.Form) bool) []*design.Table {
	var all []*design.Table
	for i := range c.Design.Tables {
		if t := &c.Design.Tables[i]; slices.ContainsFunc(c.Forms(t.Name), test) {
			all = append(all, t)
		}
	}
	return all
}

// Exposed reports whether a key of the form may hold an item that stores read,
// which an unconditional put would destroy.
func (s *Scope) Exposed(f *codec.Form) bool {
	return f.Shared && slices.ContainsFunc(s.Codec.Forms(f.Table.Name), func(g *codec.Form) bool {
		return !g.Pending() && g.Copy.Paths[0].Overlaps(&f.Copy.Paths[0])
	})
}

// Unlinked returns the names of the functions that the scope needs and lacks.
func (s *Scope) Unlinked() []string {
	var names []string
	for _, r := range s.reshapes {
		if r.function == nil {
			names = append(names, r.Name)
		}
	}
	for _, e := range s.entities() {
		for _, fill := range e.Fills {
			if slices.ContainsFunc(e.Forms, s.Compared) && !s.Transforms.Links(fill) {
				names = append(names, fill.Name)
			}
		}
	}
	return names
}

// Needed returns the names of the Go functions of a design without which a store
// refuses writes: those of computed and converted fields, and defaults that feed a key.
func Needed(c *codec.Codec) []string {
	var names []string
	for _, entity := range c.Design.Entities {
		e := c.Entity(entity.ID)
		for _, fill := range e.Fills {
			if fill.Common.Function == "" && (e.Needs(fill) || e.Overlap(fill.Outputs, e.PathFields())) {
				names = append(names, fill.Name)
			}
		}
	}
	return names
}
