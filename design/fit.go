package design

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// fit reports whether the path can answer the query: its keys must begin with all the
// parameters, and go on with the order fields. The signature describes the key condition.
func (s *Source) fit() (signature string, ok bool) {
	for _, t := range s.Path.Partition {
		for _, p := range t.Parts {
			if p.Field != "" && position(s.Equal, p.Field) < 0 && s.constant(p.Field) == nil {
				return "", false
			}
		}
	}
	var b strings.Builder
	s.Parts = make([]Part, len(s.Equal))
	// takes describes a part that the query fixes.
	takes := func(p Part) bool {
		if p.Field == "" {
			fmt.Fprintf(&b, "{%q %d}", p.Literal, p.Shards)
		} else if i := position(s.Equal, p.Field); i >= 0 {
			s.Parts[i] = p
			fmt.Fprintf(&b, "{%d %s %s %d}", i, s.Equal[i].Type, p.Encoding, p.Width)
		} else if c := s.constant(p.Field); c != nil {
			s.Constants = append(s.Constants, *c)
			fmt.Fprintf(&b, "{=%s %s %s %d}", c.Equals, c.Equals.Type, p.Encoding, p.Width)
		} else {
			return false
		}
		return true
	}
	for _, t := range s.Path.Partition {
		for _, p := range t.Parts {
			takes(p)
		}
		b.WriteByte('|')
	}
	fixed := b.Len() // up to the last parameter
	for s.FixedTemplates, s.FixedParts = 0, 0; s.FixedTemplates < len(s.Path.Sort); s.FixedTemplates, s.FixedParts = s.FixedTemplates+1, 0 {
		parts := s.Path.Sort[s.FixedTemplates].Parts
		for ; s.FixedParts < len(parts) && takes(parts[s.FixedParts]); s.FixedParts++ {
			if parts[s.FixedParts].Field != "" {
				fixed = b.Len()
			}
		}
		if s.FixedParts < len(parts) {
			break
		}
	}
	if slices.Contains(s.Parts, Part{}) {
		return "", false
	}
	if len(s.Order) == 0 {
		return b.String()[:fixed], true
	}
	ok = s.ordered(&b)
	return b.String(), ok
}

func position(fields []*Field, name string) int {
	return slices.IndexFunc(fields, func(f *Field) bool { return f.Name == name })
}

// constant returns the query's condition on a field, if that must go into the key
// condition because the path also lists records with other values. A time cannot: its key
// holds only the instant, and the condition compares the text.
func (s *Source) constant(field string) *Condition {
	c := find(s.when, func(c *Condition) bool { return c.Field == field && c.Equals.Text != "" })
	if c == nil || slices.Contains(s.Path.When, *c) || slices.Contains(s.Copy.Paths[0].When, *c) ||
		position(s.Order, field) >= 0 || s.Entity.Field(field).Type == Time {
		return nil
	}
	return c
}

// ordered reports whether the sort key goes on in the query's order, and
// describes that part of it.
func (s *Source) ordered(b *strings.Builder) bool {
	order, from := s.Order, s.FixedParts
	for _, t := range s.Path.Sort[s.FixedTemplates:] {
		for i := from; i < len(t.Parts) && len(order) > 0; i++ {
			p := t.Parts[i]
			fmt.Fprintf(b, "<%q %s %d>", p.Literal, p.Encoding, p.Width)
			if p.Field == "" {
				continue
			}
			f := order[0]
			// A time in a spelling of one width sorts as text, in either letter case.
			sorts := p.Encoding == Ordered || p.Width > 0 && f.Type == Number || p.Encoding == Raw && f.Type != Time || f.Format.Sorts() ||
				p.Encoding == Text && f.Type == String && i+1 == len(t.Parts)
			if p.Field != f.Name || !sorts {
				return false
			}
			b.WriteString(string(f.Type))
			order = order[1:]
		}
		from = 0
	}
	return len(order) == 0
}

// complete reports whether the path lists exactly the records that the query
// wants. A record with no value for an optional order field is not wanted.
func (s *Source) complete() bool {
	implied := func(conditions []Condition, fields []string) []Condition {
		for _, name := range fields {
			if s.Entity.Field(name).Optional && !slices.Contains(s.Entity.Layout.Key, name) {
				conditions = append(slices.Clip(conditions), Condition{Field: name})
			}
		}
		return conditions
	}
	table := &s.Copy.Paths[0]
	listed := implied(slices.Concat(s.Path.When, table.When, s.Constants), slices.Concat(s.Path.Fields(), table.Fields()))
	wanted := implied(s.when, fieldNames(s.Equal, s.Order))
	return follows(listed, wanted) && follows(wanted, listed)
}

// follows reports whether every record that meets all of given meets all of then.
func follows(then, given []Condition) bool {
	return !slices.ContainsFunc(then, func(c Condition) bool {
		present := c.Equals == Value{}
		return !slices.ContainsFunc(given, func(g Condition) bool { return g == c || present && g.Field == c.Field })
	})
}

func fieldNames(lists ...[]*Field) []string {
	var names []string
	for _, f := range slices.Concat(lists...) {
		names = append(names, f.Name)
	}
	return names
}

// projected reports whether the index holds all that the query needs.
func (s *Source) projected(q Query, t *Table, x *Index) bool {
	if x.Projection == ProjectAll {
		return true
	}
	return q.Attributes != nil && !slices.ContainsFunc(s.Needs(q), func(name string) bool { return !t.Projects(x, name) })
}

// Needs returns the attributes that an index must project, beyond the keys of
// the source's paths, to answer a query that lists its attributes.
func (s *Source) Needs(q Query) []string {
	e := s.Entity
	needs := slices.AppendSeq(slices.Clone(e.Layout.Has), maps.Keys(e.Layout.MarksOf(s.Copy)))
	inKeys := slices.Concat(s.Path.WholeFields(), s.Copy.Paths[0].WholeFields())
	for _, name := range slices.Concat(q.Attributes, e.Layout.Key, fieldNames(s.Earlier...), fieldNames(s.Equal, s.Order), []string{e.Expiry}) {
		if f := e.Field(name); f != nil && !slices.Contains(inKeys, f.Name) {
			needs = append(needs, s.holder(f))
		} else if f == nil && name != "" {
			needs = append(needs, name) // a field that is newer than the design
		}
	}
	slices.Sort(needs)
	return slices.Compact(needs)
}

// holder returns the attribute that the field is read from.
func (s *Source) holder(f *Field) string {
	if slices.Contains(s.Entity.Layout.KeyOnly, f.Name) {
		if t, _, ok := s.Copy.holder(f.Name); ok {
			return t.Attribute
		}
	}
	return f.Attribute()
}
