// Package scope works out which items a step touches, and what each should become. It makes no
// request. Read scope.go first.
//
// A record is stored as one or more items, each in a form: one copy of one layout. Its source is
// the item that stores read the record from. A step changes items in two ways:
//
//   - It derives new items from a source, at other keys (derive.go), or has a Go function make them
//     (reshape.go). A comparison joins these to their sources by key, so their forms are called
//     joined.
//   - It updates an item in place from the item's own attributes (rewrite.go). These forms are
//     called rewritten.
//
// back.go has the way back from a mirror, and cleanup.go what a contract step or an abort removes.
//
// A split or a merge has a comparison of its own (regroup.go).
package scope

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// Scope is the items that one piece of work looks at, and what each should become.
type Scope struct {
	Codec      *codec.Codec
	Transforms design.Transforms

	joined   map[*codec.EntityCodec][]*codec.Form
	rewrites map[*codec.Form]*rewrite
	reshapes []*reshape
	groups   map[string]*codec.Group // splits and merges, by each of their entities
	// watched holds the tables that gain an index. Any of their items may have a value that the
	// index would refuse as a key.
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

// Adding returns the scope of a step that adds. base is the design that the route names, and target
// is the step's. The scope's codec is that of [codec.WriteBoth].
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
	s.addGroups((*codec.Group).Pending)
	for _, t := range target.Tables {
		if old := base.Table(t.Name); old != nil && slices.ContainsFunc(t.Indexes, func(x design.Index) bool { return old.Index(x.Name) == nil }) {
			s.watched[t.Name] = true
		}
	}
	return s, nil
}

// Whole returns the scope that checks every item of the chosen entities against the design that the
// route names.
func Whole(d *design.Design, transforms design.Transforms, chosen func(*codec.EntityCodec) bool) (*Scope, error) {
	s, err := newScope(d, transforms)
	if err != nil {
		return nil, err
	}
	s.addGroups(func(g *codec.Group) bool { return chosen(s.Codec.Entity(g.Whole)) })
	if names := s.unlinkedGroups(); names != nil {
		return nil, Missing(names)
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

// Contracting returns the scope that a contract step verifies before it removes anything: the
// entities that have two sides, two names for a field, or a fill, and those that lose an index.
func Contracting(base, target *design.Design, transforms design.Transforms) (*Scope, error) {
	return Whole(base, transforms, func(e *codec.EntityCodec) bool {
		next := target.Entity(e.ID)
		return e.Shadow != nil || base.Regrouping(e.ID) != nil || len(e.Fills) > 0 || next != nil && paths(&next.Layout) < paths(&e.Layout) ||
			slices.ContainsFunc(e.Fields, func(f design.Field) bool { return f.Alias != "" })
	})
}

func paths(l *design.Layout) (n int) {
	for _, c := range l.Copies {
		n += len(c.Paths)
	}
	return n
}

// Reopened returns the entities that target moves again, while base still has both sides of an
// earlier move.
func Reopened(base, target *design.Design) []string {
	return slices.DeleteFunc(codec.Moved(base, target), func(id string) bool { return base.Entity(id).Shadow == nil })
}

// entities returns the entities that are not retired.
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

// Copies reports whether any item is derived from another, at a different key.
func (s *Scope) Copies() bool { return len(s.joined) > 0 || len(s.reshapes) > 0 || s.Regroups() }

// Rewrites reports whether any item is updated in place.
func (s *Scope) Rewrites() bool { return len(s.rewrites) > 0 }

// Writes reports whether the step adds items or attributes that a store would keep up to date, and
// a foreign writer would not.
func (s *Scope) Writes() bool {
	for _, r := range s.rewrites {
		if len(r.outputs) > 0 {
			return true
		}
	}
	return s.Copies()
}

// Checks reports whether the items must be scanned before the step changes anything, because no
// bulk copy would come across the ones that it cannot take.
func (s *Scope) Checks() bool { return s.Rewrites() || len(s.watched) > 0 || s.merges() }

// Joined reports whether the items of a form are derived from their sources.
func (s *Scope) Joined(f *codec.Form) bool {
	return slices.Contains(s.joined[f.Entity], f) || s.maker(f) != nil
}

// Feeds reports whether other items are derived from those of a form.
func (s *Scope) Feeds(f *codec.Form) bool {
	return f == f.Entity.Source && (s.joined[f.Entity] != nil || s.reshaped(f) || s.splits(f))
}

// Rewritten reports whether the items of a form are updated in place.
func (s *Scope) Rewritten(f *codec.Form) bool { return s.rewrites[f] != nil }

// Checked reports whether the scan of [Scope.Checks] looks at the items of a form.
func (s *Scope) Checked(f *codec.Form) bool {
	return (s.Feeds(f) || s.group(f) != nil) && !f.Entity.Pending || s.Rewritten(f) || s.watched[f.Table.Name] && !f.Pending()
}

// Compared reports whether the items of a form take part in a comparison.
func (s *Scope) Compared(f *codec.Form) bool {
	return s.Feeds(f) || s.Rewritten(f) || s.Joined(f) || s.group(f) != nil
}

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

// Exposed reports whether a key of the form could also be the key of an item that stores read. An
// unconditional put there would destroy that item.
func (s *Scope) Exposed(f *codec.Form) bool {
	return f.Shared && slices.ContainsFunc(s.Codec.Forms(f.Table.Name), func(g *codec.Form) bool {
		return !g.Pending() && g.Copy.Paths[0].Overlaps(&f.Copy.Paths[0])
	})
}

// Unlinked returns the names of the Go functions that the scope needs and the program does not
// link.
func (s *Scope) Unlinked() []string {
	names := s.unlinkedGroups()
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

// Needed returns the names of the Go functions that a store must link to write under a design:
// those of computed and converted fields, and of defaults that feed a key.
func Needed(c *codec.Codec) []string {
	var names []string
	for _, r := range c.Design.Regroupings {
		names = append(names, r.Name)
	}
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
