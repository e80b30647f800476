package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
)

var (
	// An overloaded key attribute is named for its place in a key, as "GSI1-PK" is, or for its parts, as
	// "State#Date" is. Its values are usually made of constants and other attributes.
	overloaded = regexp.MustCompile(`(?i:(^|[^a-z]|[gl]si?)[ps]k([^a-z]|$)|^[gl]si|(partition|sort|hash|range|primary)[ _-]?key|^(hash|range|sort|partition)$)|[a-z][PS]K$|[#|]`)
	typeName   = regexp.MustCompile(`(?i)^_*((entity|item|record|row|object|doc)[ _-]?)?(type|kind|entity|model)(_?name)?_*$|^_et$|^__edb_e__$`)
	// A leading tag, as in "ORDER#17" or "#META#17".
	leadingTag = regexp.MustCompile(`^[#$]?\pL[\pL_-]*[#|:/]|^\pL+[_-]`)
	innerTag   = regexp.MustCompile(`^[^#]+#.*#([A-Z][A-Z_-]+)(#|$)`)
	word       = regexp.MustCompile(`^[#$_]?\pL[\pL_-]*[#|]?$`)
	usualWord  = regexp.MustCompile(`^[#$_]?([A-Z_-]{4,}|(?i:meta(data)?|profile|details?|info|root|summary))[#|]?$`)
)

// kind is a group of samples that will become one entity.
type kind struct {
	// name is what a facet or a mark calls the items, and mark is the one that the first of them has.
	name    string
	mark    mark
	samples []sample
	tags    tags
	todo    []string
}

// tags are the constants in an item's primary key, such as "ORDER#": the one that begins the partition
// key, the one that begins the sort key, and the last one inside the sort key. Each may be empty.
type tags [3]string

// shared returns the tags that both have.
func (t tags) shared(u tags) tags {
	for i := range t {
		if t[i] != u[i] {
			t[i] = ""
		}
	}
	return t
}

// classifier sorts the samples of a table into kinds.
type classifier struct {
	*Table
	// marks lists the attributes that may name an item's entity.
	marks []mark
	// words holds the sort keys that are constants, such as "PROFILE".
	words map[string]bool
	// attributes names every attribute of any sample.
	attributes []string
}

func newClassifier(t *Table) *classifier {
	s := &classifier{Table: t, words: map[string]bool{}, attributes: attributesOf(t.samples)}
	if t.Sort != nil && t.Sort.Type == design.String {
		texts, same := groupBy(t.samples, func(x sample) string { return x.value(t.Sort.Name).Text })
		for _, text := range texts {
			s.words[text] = word.MatchString(text) && (len(same[text]) > 1 || usualWord.MatchString(text))
		}
	}
	s.marks = s.findMarks()
	return s
}

// namesKinds reports whether an attribute says which entity an item is. It must have a name such as
// "type", be on most items, and divide them into groups that also differ in keys or attributes. If all
// have one value, their keys must repeat it.
func (s *classifier) namesKinds(attribute string) bool {
	typed := where(s.samples, func(x sample) bool { return x.value(attribute).Type == design.String })
	if !typeName.MatchString(attribute) || 4*len(typed) < 3*len(s.samples) {
		return false
	}
	labels, groups := groupBy(typed, func(x sample) string { return x.value(attribute).Text })
	if len(labels) > maxEntities {
		return false
	}
	first := groups[labels[0]]
	if len(labels) == 1 { // "book" may be the only type of product so far, but a key does not repeat it.
		return strings.HasPrefix(attribute, "_") || s.overloadedKey() && strings.Contains(slug(s.keyOf(first[0].item), "", ""), slug(labels[0], "", "?"))
	}
	return slices.ContainsFunc(labels[1:], func(l string) bool {
		return s.overloadedKey() && s.tagsOf(first[0]) != s.tagsOf(groups[l][0]) || s.differ(first, groups[l])
	})
}

func (t *Table) overloadedKey() bool {
	return slices.ContainsFunc(t.Primary().Keys(), func(a design.Attribute) bool { return overloaded.MatchString(a.Name) })
}

// differ reports whether two groups of samples have different attributes. A table with plain keys seldom
// holds several entities, so there each group needs an attribute of its own.
func (t *Table) differ(a, b []sample) bool {
	ownA, ownB := len(ownAttributes(a, b)) > 0, len(ownAttributes(b, a)) > 0
	if t.overloadedKey() {
		return ownA || ownB
	}
	return ownA && ownB && min(len(a), len(b)) > 1
}

// tagsOf returns a sample's tags. Text that the item also has in an ordinary attribute is a value, and no
// tag.
func (s *classifier) tagsOf(x sample) (t tags) {
	for i, a := range s.Primary().Keys() {
		v := x.value(a.Name)
		if v.Type != design.String || strings.ContainsAny(a.Name, "#|") {
			continue
		}
		t[i] = leadingTag.FindString(v.Text)
		if m := innerTag.FindStringSubmatch(v.Text); i == 1 && m != nil {
			t[2] = m[1]
		} else if i == 1 && s.words[v.Text] {
			t[1] = v.Text
		}
		for name := range x.item {
			text := x.value(name).Text
			for _, at := range []int{i, 2} {
				if t[at] != "" && (text == v.Text || text == strings.TrimRight(t[at], "#|:/_-")) && s.isData(name) {
					t[at] = ""
				}
			}
		}
	}
	return t
}

// isData reports whether an attribute holds the application's own value, and is neither a composed key nor
// a type.
func (s *classifier) isData(attribute string) bool {
	return !s.isPrimary(attribute) && (!s.isKey(attribute) || !overloaded.MatchString(attribute)) && !typeName.MatchString(attribute)
}

// kinds sorts the samples by facet, by mark, or else by the tags in their keys.
func (s *classifier) kinds() []*kind {
	type label struct{ name, version string }
	labels, groups := groupBy(s.samples, func(x sample) label {
		m := s.markOf(x)
		return label{cmp.Or(x.facet, x.value(m.name).Text), x.value(m.version).Text}
	})
	var all []*kind
	for _, l := range where(labels, func(l label) bool { return l.name != "" }) {
		k := s.newKind(l.name, groups[l])
		if slices.ContainsFunc(labels, func(o label) bool { return o.name == l.name && o != l }) {
			k.name += "_v" + l.version
		}
		all = append(all, k)
	}
	named := len(all)
	for _, k := range s.byTags(groups[label{}]) {
		if i := slices.IndexFunc(all[:named], func(o *kind) bool { return o.tags == k.tags && k.tags != tags{} && o.mark.name == "" }); i >= 0 {
			all[i] = join(all[i], k)
		} else {
			all = append(all, k)
		}
	}
	if len(all) == 0 || len(all) > maxEntities {
		return []*kind{s.newKind("", s.samples)}
	}
	return all
}

// byTags groups samples by their tags. If that gives many groups with the same attributes, the tags are
// really values, such as the user in "ada#17", and the groups are joined.
func (s *classifier) byTags(samples []sample) []*kind {
	const many = 12
	order, groups := groupBy(samples, s.tagsOf)
	// The largest come first, so that a stray joins the common kind.
	slices.SortStableFunc(order, func(a, b tags) int { return len(groups[b]) - len(groups[a]) })
	var kinds []*kind
	for _, t := range order {
		kinds = append(kinds, &kind{samples: groups[t], tags: t})
	}
	if kinds = merged(kinds, s.alike); len(kinds) > many {
		kinds = merged(kinds, func(a, b *kind) bool {
			return (a.tags[0] == b.tags[0] || a.tags[1] == b.tags[1]) && !s.differ(a.samples, b.samples)
		})
	}
	return kinds
}

// merged joins each kind to the first earlier one that it is like.
func merged(kinds []*kind, like func(a, b *kind) bool) (all []*kind) {
	for _, k := range kinds {
		// Past the limit they are all taken as one, so nothing is gained by comparing.
		if i := slices.IndexFunc(all[:min(len(all), maxEntities)], func(o *kind) bool { return like(o, k) }); i >= 0 {
			all[i] = join(all[i], k)
		} else {
			all = append(all, k)
		}
	}
	return all
}

func (s *classifier) newKind(name string, samples []sample) *kind {
	k := &kind{name: name, samples: samples}
	for i, x := range samples {
		if i == 0 {
			k.tags, k.mark = s.tagsOf(x), s.markOf(x)
		}
		k.tags = k.tags.shared(s.tagsOf(x))
	}
	return k
}

// join returns one kind with the samples of both. It may overwrite a's samples, so do not use a again.
func join(a, b *kind) *kind {
	var shared mark
	if a.mark == b.mark {
		shared = a.mark
	}
	return &kind{cmp.Or(a.name, b.name), shared, append(a.samples, b.samples...), a.tags.shared(b.tags), slices.Concat(a.todo, b.todo)}
}

// alike reports whether two kinds are probably one entity: they have the same attributes, and their tags
// do not clearly look like constants.
func (s *classifier) alike(a, b *kind) bool {
	for i, key := range s.Primary().Keys() {
		firm := func(tag string) bool { return strings.ContainsAny(tag, "#|:") || usualWord.MatchString(tag) }
		if a.tags[i] != b.tags[i] && overloaded.MatchString(key.Name) && (firm(a.tags[i]) || firm(b.tags[i])) {
			return false
		}
	}
	return !s.differ(a.samples, b.samples)
}
