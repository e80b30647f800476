package importer

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// addTemplate gives a key attribute a template, if its samples show one.
func (e *entity) addTemplate(a design.Attribute, having []sample) bool {
	primary := slices.Index(e.Primary().Keys(), a)
	listed := func(s sample) bool {
		return slices.ContainsFunc(e.Indexes, func(x design.Index) bool { return x.Holds(s.item) && slices.Contains(x.Keys(), a) })
	}
	if primary < 0 {
		// A store writes a templated key only on items that are in its index. A library, though, leaves
		// one key behind on an item that has left the index.
		all := len(having)
		leftOver := e.mark.library != noLibrary && (overloaded.MatchString(a.Name) || e.electroKey(having[0], a.Name))
		if having = where(having, listed); len(having) == 0 || len(having) < all && !leftOver {
			return false
		}
	}
	// A key is composed if its name says so, or if its constants tell this entity from another.
	made := overloaded.MatchString(a.Name) || primary >= 0 && e.tags[primary] != "" &&
		slices.ContainsFunc(e.peers, func(o *entity) bool { return o.tags[primary] != e.tags[primary] })
	if a.Type != design.String {
		return made && e.addAlias(a, having)
	}
	c := &keyParser{entity: e, attribute: a.Name, having: having}
	for _, s := range having {
		c.rests = append(c.rests, s.value(a.Name).Text)
	}
	c.casing = c.electroCase()
	if primary == 0 && e.isOneTableSentinel() {
		c.takeLiteral(claimPrefix)
		c.takeFresh(claimField, slices.Clone(c.rests))
		c.keep()
		return true
	}
	if !c.parse() {
		return false
	}
	fields := where(c.parts, func(p design.Part) bool { return p.Field != "" })
	whole := len(c.parts) == 1 && c.fresh != nil && !every(c.values[0], date.MatchString)
	// A key such as "emailLower" follows another attribute, whatever its name is.
	folded := slices.ContainsFunc(fields, func(p design.Part) bool { return p.Encoding == design.LowerCase || p.Encoding == design.UpperCase })
	// In a library's table, one attribute with a constant is a template too, and no accident.
	composed := len(fields) > 1 || folded || len(fields) == 1 && len(c.parts) > 1 && e.mark.library != noLibrary
	if whole || !made && !c.electroFormat() && (!composed || c.fresh != nil) {
		return false
	}
	c.keep()
	return true
}

// addAlias gives a number or binary key the template of a field that it repeats.
func (e *entity) addAlias(a design.Attribute, having []sample) bool {
	for _, f := range e.fields {
		same := func(s sample) bool { return ddb.Equal(s.item[f.Name], s.item[a.Name]) }
		if f.Type == a.Type && !f.opaque && every(having, same) && (distinct(having, a.Name) > 1 || len(having[0].value(a.Name).Text) > 2) {
			e.templates[a.Name] = []design.Part{{Field: f.Name}}
			return true
		}
	}
	return false
}
