package design

import (
	"cmp"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// others returns the copies that a leg's key condition may match, apart from its sources.
// It ignores the layouts that a migration is filling or has left.
func (d *Design) others(leg *Leg) []Other {
	var all []Other
	prefix := leg.sortPrefix()
	for i := range d.Entities {
		e := &d.Entities[i]
		if e.Layout.Table != leg.Table.Name {
			continue
		}
		for j := range e.Layout.Copies {
			c := &e.Layout.Copies[j]
			if !slices.ContainsFunc(leg.Sources, func(s *Source) bool { return s.Copy == c }) && leg.reaches(e, c, prefix) {
				all = append(all, Other{e, c})
			}
		}
	}
	return all
}

// narrow limits the sort key to the range from the lowest of the sources' prefixes to the
// highest, if that leaves out some other items. A parent can then sort between two kinds
// of child, and be read with either kind alone.
func (l *Leg) narrow() {
	if len(l.Sources) < 2 || len(l.Others) == 0 || len(l.Index.Sort) != 1 {
		return
	}
	low, high := "", ""
	for _, s := range l.Sources {
		parts := s.Path.Sort[0].Parts
		tag := parts[0].Literal
		// Only a tag may be fixed, with no parameter or range after it.
		if ddb.Successor(tag) == "" || len(s.Order) > 0 || len(parts) > 1 && (s.FixedTemplates > 0 || s.FixedParts > 1) {
			return
		}
		low, high = min(cmp.Or(low, tag), tag), max(high, ddb.Successor(tag))
	}
	before := len(l.Others)
	l.Others = slices.DeleteFunc(l.Others, func(o Other) bool {
		p := o.Copy.Path(l.Index.Name)
		if p == nil {
			return false
		}
		tag := p.Sort[0].Parts[0].Literal
		return tag > high || tag < low && !strings.HasPrefix(low, tag)
	})
	if len(l.Others) < before {
		l.Low, l.High = low, high
	}
	if len(l.Others) == 0 {
		l.Others = nil
	}
}

// sortPrefix returns the parts that begin the first sort attribute of every
// item that the leg reads.
func (l *Leg) sortPrefix() []Part {
	var common []Part
	for i, s := range l.Sources {
		if len(s.Path.Sort) == 0 {
			return nil
		}
		parts := s.Path.Sort[0].Parts
		if s.FixedTemplates == 0 {
			parts = parts[:s.FixedParts]
		}
		if i == 0 {
			common = slices.Clone(parts)
			continue
		}
		n := 0
		for n < min(len(common), len(parts)) && common[n].Literal == parts[n].Literal {
			n++
		}
		if n < min(len(common), len(parts)) {
			if common[n].Literal = ddb.CommonPrefix(common[n].Literal, parts[n].Literal); common[n].Literal != "" {
				n++
			}
		}
		common = common[:n]
	}
	return common
}

func (l *Leg) reaches(e *Entity, c *Copy, prefix []Part) bool {
	p := c.Path(l.Index.Name)
	if p == nil {
		// DynamoDB indexes any item that has the attributes, asked for or not.
		lacks := func(a Attribute) bool { return !e.writes(c, a.Name) }
		return !slices.ContainsFunc(l.Index.Partition, lacks) && !slices.ContainsFunc(l.Index.Sort, lacks)
	}
	return overlapAll(l.Sources[0].Path.Partition, p.Partition) && (len(p.Sort) == 0 || overlap(prefix, p.Sort[0].Parts, true))
}

// writes reports whether items of the copy may have a declared or key attribute.
func (e *Entity) writes(c *Copy, attribute string) bool {
	if f := e.Field(attribute); f != nil && (f.Name == attribute || f.Alias == attribute) && !slices.Contains(e.Layout.KeyOnly, f.Name) {
		return true
	}
	return slices.ContainsFunc(c.Paths, func(p Path) bool { return p.Sets(attribute) })
}
