package derive

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// past is what derivation needs to know about a history.
type past struct {
	// before is the design that the new step follows: the head's, or the one before the step that it
	// supersedes. base adds the tables, indexes and new entities of the superseded steps, which a stage may have.
	before, base *design.Design
	head         *design.Design
	// open lists the steps from the last contract step on, whose items a stage
	// may still hold.
	open design.History
	// line lists the steps up to before that are not superseded, latest first.
	line design.History

	tables      map[string]bool // every name ever used
	generations map[string]int  // the highest of each entity
}

func newPast(h design.History, supersedes int) *past {
	p := &past{before: new(design.Design), head: new(design.Design), tables: map[string]bool{}, generations: map[string]int{}}
	for _, s := range h {
		if s.Contract {
			p.open = nil
		}
		p.open, p.head = append(p.open, s), &s.Design
		for _, t := range s.Design.Tables {
			p.tables[t.Name] = true
		}
		for _, e := range s.Design.Entities {
			p.generations[e.ID] = max(p.generations[e.ID], e.Layout.Generation)
		}
	}
	for s := h.Step(parent(len(h)+1, supersedes)); s != nil; s = h.Step(parent(s.Number, s.Supersedes)) {
		p.line = append(p.line, s)
	}
	if p.line != nil {
		p.before = &p.line[0].Design
	}
	if p.base = p.before; supersedes != 0 {
		p.base = p.head.Clone()
		p.base.Regroupings = p.before.Clone().Regroupings
		for _, e := range p.before.Clone().Entities {
			*p.base.Entity(e.ID) = e
		}
	}
	return p
}

// parent returns the number of the step whose design a step was derived from.
func parent(number, supersedes int) int {
	if supersedes != 0 {
		return supersedes - 1
	}
	return number - 1
}

// moving reports whether the entity has had a new primary key, or been made by a reshape, since
// the last contract step. Stores then still write its old items too.
func (p *past) moving(id string) bool {
	now := p.before.Entity(id)
	for _, s := range p.line {
		if e := s.Design.Entity(id); e != nil && now != nil && e.Layout.Generation != now.Layout.Generation {
			return true
		}
		if s.Contract {
			break
		}
		if slices.ContainsFunc(s.Reshapes, func(r design.Reshaping) bool { return slices.Contains(r.To, id) }) {
			return true
		}
	}
	return false
}

// fill returns the frozen fill of the entity with the same name and kind as f, or nil. It also
// finds one that a contract step has ended.
func (p *past) fill(id string, f design.Fill) *design.Fill {
	for _, s := range p.line {
		e := s.Design.Entity(id)
		if e == nil {
			break
		}
		if i := slices.IndexFunc(e.Fills, f.Is); i >= 0 {
			return &e.Fills[i]
		}
	}
	return nil
}

// layouts returns the layouts whose items the named table may hold, by entity.
func (p *past) layouts(table string) map[string][]*design.Layout {
	all := map[string][]*design.Layout{}
	for _, s := range p.open {
		for i := range s.Design.Entities {
			if e := &s.Design.Entities[i]; e.Layout.Table == table {
				all[e.ID] = append(all[e.ID], &e.Layout)
			}
		}
	}
	return all
}

// left reports whether an entity has moved out of the named table since the last contract step.
func (p *past) left(table string) bool {
	for id := range p.layouts(table) {
		if e := p.base.Entity(id); e == nil || e.Layout.Table != table {
			return true
		}
	}
	return false
}

// untidy reports whether a stage may hold items that the last step's design does not describe. A
// move or a superseded step leaves such items, until a contract step.
func (p *past) untidy() bool {
	return slices.ContainsFunc(p.open, func(s *design.Step) bool { return s.Supersedes != 0 || codec.Moved(&s.Design, p.head) != nil })
}
