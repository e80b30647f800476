package importer

import (
	"regexp"
	"slices"
	"strings"
)

var (
	date  = regexp.MustCompile(`^[0-9]{4}-[0-9]{2}-[0-9]{2}`)
	month = regexp.MustCompile(`^[0-9]{4}-(0[1-9]|1[0-2])$`)
)

// nameFor names a value that exists only inside a key. It tries the attribute's name, as in "State#Date",
// then "date", then the constant before the value. A short constant such as "c#" takes the name of the
// entity that it stands for.
func (c *keyParser) nameFor(texts []string) (name string, guessed bool) {
	tag := c.tag()
	switch names := c.partNames(); {
	case len(c.parts)/2 < len(names) && taggable(names[len(c.parts)/2]):
		return names[len(c.parts)/2], false
	case every(texts, date.MatchString):
		return "date", false
	case every(texts, month.MatchString):
		return "month", false
	case tag == "":
		return unexported(c.attribute) + "Part", true
	}
	const short = 3
	meant := ""
	for _, o := range c.peers {
		keyed := slices.ContainsFunc(o.tags[:], func(t string) bool { return slug(t, "_", "") == tag })
		if keyed && len(tag) <= short && strings.HasPrefix(strings.ToLower(o.label), tag[:1]) && o.name != "" && (meant == "" || len(o.label) < len(meant)) {
			meant = o.label
		}
	}
	if meant != "" {
		tag = meant
	}
	if name = unexported(tag); !idName.MatchString(name) {
		name += "ID"
	}
	return name, false
}

// unusedName returns a free name for a field that exists only inside a key. If another entity has an
// attribute of that name, it takes the same spelling, so that one pattern can read both.
func (e *entity) unusedName(wanted string, fresh []*field) string {
	own := attributesOf(e.samples)
	for _, name := range e.attributes {
		if !e.isKey(name) && taggable(name) && strings.EqualFold(exported(name), exported(wanted)) {
			wanted = name
		}
	}
	return unique(wanted, "", func(name string) bool {
		return e.isKey(name) || name == e.Expiry || e.field(name) != nil || slices.Contains(own, name) || slices.ContainsFunc(fresh, func(f *field) bool { return f.Name == name })
	})
}
