package engine

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// Pattern is a query or a scan as a program declares it. Make one and keep it:
// it caches its plans.
type Pattern struct {
	query    design.Query
	entities []*Entity // of each member
	reach    reach
	plans    sync.Map // by *codec.Codec
}

// reach is how much a pattern reads.
type reach int

const (
	onePartition reach = iota
	wholeIndex
	wholeTable
)

// NewQuery returns the pattern of a query, given the entity of each member.
func NewQuery(q design.Query, entities ...*Entity) *Pattern {
	return &Pattern{query: q, entities: entities}
}

// NewScan returns the pattern that reads every record of an entity, once each.
func NewScan(e *Entity) *Pattern {
	q := design.Query{ID: e.ID(), Members: []design.Member{{Entity: e.ID()}}}
	return &Pattern{query: q, entities: []*Entity{e}, reach: wholeTable}
}

// NewIndexScan returns the pattern that reads every record which a query with
// no any-of could return.
func NewIndexScan(q design.Query, entities ...*Entity) *Pattern {
	return &Pattern{query: q, entities: entities, reach: wholeIndex}
}

// ID returns the ID of the query, or of the entity that is scanned.
func (p *Pattern) ID() string { return p.query.ID }

// queryPlan is how one design serves a pattern.
type queryPlan struct {
	legs []*leg
	// paths identifies the table and index keys that are read. A cursor holds these, so it
	// stays valid through any change of design that leaves them alone.
	paths []pathID
}

// leg is a table or index that a plan reads.
type leg struct {
	*codec.Leg
	codec   *codec.Codec
	sources []source
	// indexKeys is the key attributes of the index, and keys is those and then the table's, once each.
	indexKeys, keys []design.Attribute
}

// source is one copy of one entity that a leg returns.
type source struct {
	*design.Source
	form    *codec.Form
	binding *binding
	// filling is the entity with only the fills that the query or its caller can see.
	filling *design.Entity
}

// filling leaves out the fields that only other queries' keys need.
func filling(b *binding, q design.Query) *design.Entity {
	member := q.Members[slices.IndexFunc(q.Members, func(m design.Member) bool { return m.Entity == b.ID })]
	used := slices.Concat(slices.Collect(maps.Values(member.Fields))...)
	for _, c := range member.When {
		used = append(used, c.Field)
	}
	e := *b.Entity
	e.Fills = slices.DeleteFunc(slices.Clone(e.Fills), func(f design.Fill) bool {
		// The name of a field that is derived from another begins with that one's.
		return codec.IsDerived(f) && !slices.ContainsFunc(used, func(name string) bool { return strings.HasPrefix(name, f.Name) })
	})
	return &e
}

// pathID is a hash of where one path's keys are, and of how they are sharded.
type pathID [4]byte

func pathOf(entity string, l *design.Layout, c *design.Copy, p *design.Path) pathID {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %q %q %d", entity, l.Generation, l.Table, c.ID, p.Index, p.Shards()))
	return pathID(sum[:])
}

// plan returns the design's best way to serve the pattern.
func (p *Pattern) plan(compiled *codec.Codec) (*queryPlan, error) {
	if c, ok := p.plans.Load(compiled); ok {
		return c.(*queryPlan), nil
	}
	c, err := p.planIn(compiled, compiled.Design)
	if err == nil {
		p.plans.Store(compiled, c)
	}
	return c, err
}

// resume returns the plan that reads a cursor's paths, or nil if stores no longer write
// them. They still do after a cutover, until the contract step.
func (p *Pattern) resume(compiled *codec.Codec, paths []pathID, consistent bool) *queryPlan {
	if c, err := p.plan(compiled); err == nil && slices.Equal(c.paths, paths) {
		return c
	}
	d := compiled.Design.Clone()
	for i := range d.Entities {
		e := &d.Entities[i]
		// A consistent read cannot use the old side, which some stores may have stopped writing.
		if !keepOnly(e.ID, &e.Layout, paths) && e.Shadow != nil && !e.Shadow.Pending && !consistent && keepOnly(e.ID, e.Shadow, paths) {
			e.Layout = *e.Shadow
		}
	}
	if c, err := p.planIn(compiled, d); err == nil && slices.Equal(c.paths, paths) {
		return c
	}
	return nil
}

// keepOnly marks all of a layout's paths but these as pending, so that no plan uses
// them. It reports whether the layout has any of these.
func keepOnly(entity string, l *design.Layout, paths []pathID) (found bool) {
	for i := range l.Copies {
		for j := range l.Copies[i].Paths {
			p := &l.Copies[i].Paths[j]
			listed := slices.Contains(paths, pathOf(entity, l, &l.Copies[i], p))
			p.Pending, found = p.Pending || !listed, found || listed
		}
	}
	return found
}

// planIn plans the pattern in d, which is the codec's design or a part of it.
func (p *Pattern) planIn(compiled *codec.Codec, d *design.Design) (*queryPlan, error) {
	bindings := make([]*binding, len(p.entities))
	for i, e := range p.entities {
		var err error
		if bindings[i], err = e.bind(compiled); err != nil {
			return nil, err
		}
	}
	legs, err := p.serve(d, bindings)
	if err != nil {
		return nil, err
	}
	c := new(queryPlan)
	for _, served := range legs {
		l := &leg{Leg: codec.CompileLeg(served), codec: compiled, indexKeys: served.Index.Keys()}
		for _, a := range slices.Concat(l.indexKeys, l.Table.Primary().Keys()) {
			if !slices.Contains(l.keys, a) {
				l.keys = append(l.keys, a)
			}
		}
		for _, s := range served.Sources {
			b := bindings[slices.IndexFunc(bindings, func(b *binding) bool { return b.ID == s.Entity.ID })]
			form := b.Forms[slices.IndexFunc(b.Forms, func(f *codec.Form) bool {
				return f.Layout.Generation == s.Entity.Layout.Generation && f.Copy.ID == s.Copy.ID
			})]
			l.sources, c.paths = append(l.sources, source{s, form, b, filling(b, routedQuery(p.query, bindings))}), append(c.paths, pathOf(b.ID, form.Layout, s.Copy, s.Path))
		}
		c.legs = append(c.legs, l)
	}
	return c, nil
}

func (p *Pattern) serve(d *design.Design, bindings []*binding) ([]*design.Leg, error) {
	if p.reach == wholeTable {
		e := d.Entity(bindings[0].ID)
		t, primary := d.Table(e.Layout.Table), &e.Layout.Copies[0]
		return []*design.Leg{{Table: t, Index: t.Primary(), Sources: []*design.Source{{Entity: e, Copy: primary, Path: &primary.Paths[0]}}}}, nil
	}
	plan := d.Serve(routedQuery(p.query, bindings))
	if plan == nil {
		return nil, fmt.Errorf("the pattern is %w: run `migrate up` if it is new", ErrNotLive)
	}
	if p.reach == wholeIndex && (len(plan.Legs) > 1 || len(plan.Legs[0].Sources) > len(bindings)) {
		return nil, fmt.Errorf("%w: no one index lists each of its records once, so scan the entity", ErrInvalid)
	}
	return plan.Legs, nil
}

// routedQuery returns the query under the design's names.
func routedQuery(q design.Query, bindings []*binding) design.Query {
	q.Members, q.Attributes = slices.Clone(q.Members), slices.Clone(q.Attributes)
	for i, b := range bindings {
		m := &q.Members[i]
		fields := map[string][]string{}
		for _, name := range slices.Concat(q.Equal, q.Order) {
			own := m.Fields[name]
			if own == nil {
				own = []string{name}
			}
			fields[name] = nil
			for _, field := range own {
				fields[name] = append(fields[name], b.name(field))
			}
		}
		m.Fields, m.When = fields, slices.Clone(m.When)
		for j := range m.When {
			m.When[j].Field = b.name(m.When[j].Field)
		}
		for own, name := range b.renamed {
			if slices.Contains(q.Attributes, own) {
				q.Attributes = append(q.Attributes, name)
			}
		}
	}
	return q
}
