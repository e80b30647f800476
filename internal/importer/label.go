package importer

import (
	"cmp"
	"regexp"
	"slices"
)

// headTag matches the sort key of the item that its partition is named for, such as "METADATA" under
// "GAME#1".
var headTag = regexp.MustCompile(`^(meta|metadata|root)$`)

// labelOf returns what to call a kind of item: the name in its facet or type attribute if it has one, and
// otherwise a name made from the constants in its keys, or from the table's name.
func (s *classifier) labelOf(k *kind, all []*kind) string {
	partition, sort, only := slug(k.tags[0], "_", ""), slug(k.tags[1], "_", ""), len(all) == 1
	// If users have partitions of their own, "USER#" under "GAME#" is a game's user, and not the user.
	elsewhere := slices.ContainsFunc(all, func(o *kind) bool { return slug(o.tags[0], "_", "") == sort })
	switch name := cmp.Or(k.name, s.facetOf(k)); {
	case name != "":
		return name
	case only && (len(partition) < 3 || !s.overloadedKey()) || partition+sort == "":
		return singular(s.Name)
	case k.tags[2] != "":
		return sort + "_" + slug(k.tags[2], "_", "")
	case headTag.MatchString(sort):
		return cmp.Or(partition, singular(s.Name))
	case sort == "" && !only && s.Sort != nil:
		return partition + "_item"
	case sort != "" && partition != "" && partition != sort && (s.words[k.tags[1]] || elsewhere):
		return partition + "_" + sort
	}
	return cmp.Or(sort, partition)
}

// facetOf returns the one facet that lists all of a kind's attributes, or "".
func (s *classifier) facetOf(k *kind) string {
	own := where(attributesOf(k.samples), func(name string) bool { return !s.isKey(name) })
	fitting := where(s.Facets, func(f Facet) bool {
		return len(own) > 0 && every(own, func(name string) bool { return slices.Contains(f.Attributes, name) })
	})
	if len(fitting) != 1 {
		return ""
	}
	return fitting[0].Name
}
