package modeltest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/access-patterns/internal/steps"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// refusals are the findings that a random change may rightly get.
var refusals = []string{
	"contract-first", "change-too-large", "limit-gsis", "limit-lsis", "limit-copies", "consistent-unserved",
	"supersedes-invalid", "key-field-removed", "expiry-conflict", "declaration-invalid", "copies-impossible",
}

// Evolve makes up to three changes to the model at once, or contracts it, and
// returns the history with the steps for that. If the change is rightly refused,
// it undoes it and returns h. Any other finding is an error.
func (g *Generator) Evolve(h design.History) (design.History, error) {
	if g.Lean && len(h) > 1 && g.chance(30) {
		if next, err := steps.Repack(g.Model(), h, "repack"); err != nil || len(next) > len(h) {
			return next, err
		}
	}
	before, contract, supersedes := clone(g.model), len(h) > 0 && g.chance(25), 0
	if len(h) > 0 && !contract {
		for range 1 + g.IntN(3) {
			g.change()
		}
		if g.chance(10) {
			supersedes = len(h) - g.IntN(2)
		}
	}
	next, err := steps.Next(g.Model(), h, "change", contract, supersedes)
	if found, ok := errors.AsType[design.Findings](err); ok && slices.ContainsFunc(found, func(f design.Finding) bool { return slices.Contains(refusals, f.Code) }) {
		g.model = before
		return h, nil
	}
	return next, err
}

// History returns the history of a random model after so many rounds of [Generator.Evolve].
func (g *Generator) History(rounds int) (h design.History, err error) {
	g.Populate(2+g.IntN(3), g.IntN(7))
	for i := 0; i < rounds && err == nil; i++ {
		h, err = g.Evolve(h)
	}
	return h, err
}

func (g *Generator) change() {
	m, e := g.model, pick(g, g.model.Entities)
	f := &e.Fields[g.IntN(len(e.Fields))]
	switch g.IntN(14) {
	case 0, 1, 2:
		g.AddPattern()
	case 3, 4:
		if len(m.Patterns) > 0 {
			g.changePattern(g.IntN(len(m.Patterns)))
		}
	case 5:
		g.addEntity(m.Tables[0])
	case 6:
		if len(m.EntitiesOf(e.Table)) > 1 {
			g.retire(e)
		}
	case 7:
		g.chooseKey(e)
	case 8:
		g.fill(e)
	case 9:
		g.rename(e, f)
	case 10:
		if !slices.Contains(e.Key, f.Name) && len(e.Fields) > 8 && f.Name != e.Expiry {
			old := *f
			if g.drop(e, old.Name); g.Derived && old.Type == design.Number {
				g.convert(e, old.Name)
			}
		}
	case 11:
		f.Optional = !f.Optional && !slices.Contains(e.Key, f.Name)
	case 12:
		if e.Expiry = g.id("ttl"); g.chance(30) {
			e.Expiry = ""
		} else {
			e.Fields = append(e.Fields, design.Field{Name: e.Expiry, Type: design.Number, Optional: true})
		}
	case 13:
		if t := m.Table(e.Table); g.chance(50) {
			t.Name = g.id("name")
		} else if len(m.EntitiesOf(t.ID)) == 1 && t != m.Tables[0] {
			g.forget(func(member design.Member, _ *decl.Pattern) bool { return member.Entity == e.ID })
			e.Table, m.Tables = m.Tables[0].ID, m.Tables[:1]
		}
	}
}

func (g *Generator) changePattern(i int) {
	m, p := g.model, g.model.Patterns[i]
	switch {
	case g.chance(50):
		m.Patterns = slices.Delete(m.Patterns, i, i+1)
	case p.AnyOf():
		p.OneRequest = p.Unique || !p.OneRequest
		p.Unique, p.Query.Shards = p.OneRequest && !p.Unique && g.chance(30), 0
	case p.Query.Attributes != nil:
		p.Query.Attributes = append(p.Query.Attributes, pick(g, m.Entity(p.Query.Members[0].Entity).Fields).Name)
	case !p.Query.Consistent:
		p.Query.Shards = 2 + g.IntN(4)
	}
}

// forget removes the patterns that have such a member.
func (g *Generator) forget(match func(design.Member, *decl.Pattern) bool) {
	g.model.Patterns = slices.DeleteFunc(g.model.Patterns, func(p *decl.Pattern) bool {
		return slices.ContainsFunc(p.Query.Members, func(m design.Member) bool { return match(m, p) })
	})
}

func (g *Generator) retire(e *decl.Entity) {
	m := g.model
	g.forget(func(member design.Member, _ *decl.Pattern) bool { return member.Entity == e.ID })
	m.Entities, m.Retired = slices.DeleteFunc(m.Entities, func(o *decl.Entity) bool { return o == e }), append(m.Retired, e.ID)
	m.Reshapes = slices.DeleteFunc(m.Reshapes, func(r design.Reshaping) bool { return r.To[0] == e.ID })
}

// fill adds a default or a computed field.
func (g *Generator) fill(e *decl.Entity) {
	fill := design.Fill{Name: g.id("fill"), Inputs: e.Key[:1:1], Outputs: []string{g.id("filled")}, Kind: design.Computed}
	if !g.Derived || len(e.Fields)%2 == 0 {
		fill.Kind, e.Once = design.Default, append(e.Once, fill.Name)
	}
	e.Fields, e.Fills = append(e.Fields, design.Field{Name: fill.Outputs[0], Type: design.String}), append(e.Fills, fill)
	g.model.Transforms = append(g.model.Transforms, design.Transform{Name: fill.Name, Inputs: fill.Inputs, Outputs: fill.Outputs})
}

// convert replaces a number that has just been dropped with text.
func (g *Generator) convert(e *decl.Entity, from string) {
	t := design.NumberToText[float64](from, from+"-text")
	e.Fields = append(e.Fields, design.Field{Name: t.Outputs[0], Type: design.String})
	e.Fills = append(e.Fills, design.Fill{Name: t.Name, Inputs: t.Inputs, Outputs: t.Outputs, Kind: design.Converted, Common: t.Common})
	g.model.Transforms = append(g.model.Transforms, t)
}

func (g *Generator) drop(e *decl.Entity, name string) {
	g.forget(func(m design.Member, p *decl.Pattern) bool {
		uses := slices.Concat(slices.Concat(decl.Alternatives(p.Query, m)...), decl.Order(p.Query, m), p.Query.Attributes)
		return m.Entity == e.ID && (slices.Contains(uses, name) || slices.ContainsFunc(m.When, func(c design.Condition) bool { return c.Field == name }))
	})
	e.Fields, e.Dropped = slices.DeleteFunc(e.Fields, func(f design.Field) bool { return f.Name == name }), append(e.Dropped, name)
	e.Fills = slices.DeleteFunc(e.Fills, func(f design.Fill) bool { return slices.Contains(slices.Concat(f.Inputs, f.Outputs), name) })
}

func (g *Generator) rename(e *decl.Entity, f *design.Field) {
	from, to := f.Name, fmt.Sprintf("%s-%d", f.Name, g.IntN(1e6))
	swap := func(names []string) []string {
		names = slices.Clone(names)
		for i := range names {
			if names[i] == from {
				names[i] = to
			}
		}
		return names
	}
	f.Name, f.Was, e.Key, e.Expiry = to, append(slices.Clip(f.Was), from), swap(e.Key), swap([]string{e.Expiry})[0]
	for _, p := range g.model.Patterns {
		q := &p.Query
		i := slices.IndexFunc(q.Members, func(m design.Member) bool { return m.Entity == e.ID })
		if i < 0 {
			continue
		}
		m, fields := &q.Members[i], map[string][]string{}
		for _, name := range slices.Concat(q.Equal, q.Order) {
			fields[name] = swap(decl.FieldsOf(*m, name))
		}
		m.Fields, q.Attributes = fields, swap(q.Attributes)
		for j := range m.When {
			m.When[j].Field = swap([]string{m.When[j].Field})[0]
		}
	}
}
