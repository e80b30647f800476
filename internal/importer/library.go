package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
)

// library is the Node library that wrote an item. Each leaves an attribute on its items that names
// their entity, and ignores or refuses an item without it. Dynamoose leaves none and needs no rule
// here: its keys are plain attributes, and times.go finds its timestamps.
type library int

const (
	noLibrary library = iota
	// electroDB writes keys such as "$shop#orderid_a1", in lower case unless told otherwise.
	electroDB
	// oneTable fills templates such as "order#${id}", and keeps values unique with sentinel items.
	oneTable
	// toolbox is DynamoDB-Toolbox. A field may exist only inside a key, as its prefix transform makes it.
	toolbox
)

// storesKeyFields reports whether every value in the library's keys is also an attribute of the item.
// The rest of a key is then constant, however it looks.
func (l library) storesKeyFields() bool { return l == electroDB || l == oneTable }

// mark is an attribute that names an item's entity.
type mark struct {
	name string
	// version is the attribute that holds the entity's version, if there is one.
	version string
	library library
}

// oneTableSentinel is the type of the items by which OneTable keeps values unique.
const oneTableSentinel = "_Unique"

// findMarks returns the marks that the table's items may have: each library's default, and any that
// the samples show under another name.
func (s *classifier) findMarks() []mark {
	all := []mark{{"__edb_e__", "__edb_v__", electroDB}, {name: "_et", library: toolbox}, {name: "_type", library: oneTable}}
	if i := slices.IndexFunc(s.samples, func(x sample) bool { return strings.HasPrefix(x.value(s.Partition.Name).Text, "$") }); i >= 0 {
		all = append(all, s.electroIdentifiers(s.samples[i])...)
	}
	for _, name := range s.attributes {
		switch {
		case s.isPrimary(name), overloaded.MatchString(name):
		case slices.ContainsFunc(s.samples, func(x sample) bool { return x.value(name).Text == oneTableSentinel }):
			return append(all, mark{name: name, library: oneTable})
		case s.namesKinds(name):
			return append(all, mark{name: name})
		}
	}
	return all
}

// electroIdentifiers finds ElectroDB's two marks under any names, by the "$entity_version" that an
// item's key repeats.
func (s *classifier) electroIdentifiers(x sample) []mark {
	var key string
	for _, a := range s.Primary().Keys() {
		key += strings.ToLower(x.value(a.Name).Text) + "#"
	}
	key = strings.ReplaceAll(key, "$", "#")
	names := where(attributesOf([]sample{x}), func(name string) bool { return !s.isKey(name) && x.value(name).Type == design.String })
	for _, name := range names {
		for _, version := range names {
			if strings.Contains(key, strings.ToLower("#"+x.value(name).Text+"_"+x.value(version).Text+"#")) {
				return []mark{{name, version, electroDB}}
			}
		}
	}
	return nil
}

// markOf returns the first mark that an item has, or the zero mark.
func (s *classifier) markOf(x sample) mark {
	for _, m := range s.marks {
		if v := x.value(m.name); v.Type == design.String && v.Text != "" && !s.isPrimary(m.name) {
			return m
		}
	}
	return mark{}
}

// electroLabel matches the name that ElectroDB writes before each value in a key.
var electroLabel = regexp.MustCompile(`#([^#]+)_$`)

// electroKey reports whether a sample's key is in ElectroDB's own format, and not from a user's template.
func (e *entity) electroKey(s sample, attribute string) bool {
	return e.mark.library == electroDB && strings.HasPrefix(s.value(attribute).Text, "$")
}

func (c *keyParser) electroFormat() bool { return c.electroKey(c.having[0], c.attribute) }

// afterElectroLabel reports whether a value can come next in a key of that format. "#order_1" looks
// like a label and a value, but it is the entity and its version.
func (c *keyParser) afterElectroLabel(text string) bool {
	m := electroLabel.FindStringSubmatch(c.lastLiteral())
	return m != nil && (!strings.EqualFold(m[1], c.having[0].value(c.mark.name).Text) || text != c.having[0].value(c.mark.version).Text)
}

// electroCase returns the letter case that ElectroDB gave the keys, or Text if it gave them none. It
// applies even where the samples' values happen to be in that case already.
func (c *keyParser) electroCase() design.Encoding {
	inCase := func(change func(string) string) bool {
		return c.mark.library == electroDB && every(c.having, func(s sample) bool {
			key := s.value(c.attribute).Text
			return key == change(key)
		})
	}
	switch {
	case inCase(strings.ToLower):
		return design.LowerCase
	case inCase(strings.ToUpper) && c.electroFormat():
		return design.UpperCase
	}
	return design.Text
}
