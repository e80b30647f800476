package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// known takes a field of the entity, if one comes next in every key.
func (c *keyParser) known() bool {
	matches := c.next()
	if matches == nil {
		return false
	}
	best := matches[0]
	f := c.field(best.Field)
	if best.Type == design.Time && f.Type == design.String {
		f.Type, f.goType = design.Time, timeType
	}
	if best.Width > 0 && best.Encoding == design.Text {
		c.makeTime(f)
	}
	for _, other := range matches[1:] {
		if g := c.field(other.Field); other.rank == best.rank && g != f && !g.keyOnly && !g.opaque {
			c.doubts = append(c.doubts, fmt.Sprintf("%q and %q are equal in every sample, so the key %q may be made from either. Check its template.", f.Name, g.Name, c.attribute))
			break
		}
	}
	c.take(best.Part, best.texts)
	return true
}

// match is a field that comes next in every key, with its text in each.
type match struct {
	encoded
	texts []string
	// rank orders matches, the lowest first.
	rank [3]int
}

// next returns the fields that may come next, the most likely first: one that the key names, then the
// one that explains the most text, then one whose name is like the constant before it.
func (c *keyParser) next() (all []match) {
	label, tag := strings.ToLower(c.lastLiteral()), slug(c.tag(), "", "?")
	for _, f := range c.fields {
		for _, e := range c.encodings(f) {
			texts := c.match(e.Part, e.Type)
			if texts == nil || !c.credible(e, texts[0]) {
				continue
			}
			m := match{e, texts, [3]int{0, -len(texts[0]), 0}}
			if c.electroFormat() && strings.HasSuffix(label, "#"+strings.ToLower(f.Name)+"_") {
				m.rank[0] = -1
			}
			if strings.Contains(slug(f.Name, "", ""), tag) {
				m.rank[2] = -1
			}
			all = append(all, m)
		}
	}
	slices.SortStableFunc(all, func(a, b match) int { return slices.Compare(a.rank[:], b.rank[:]) })
	return all
}

type encoded struct {
	design.Part
	design.Type
}

// encodings lists the ways in which a field could be next in the key.
func (c *keyParser) encodings(f *field) []encoded {
	if f.opaque && !c.isPrimary(f.Name) || f.Type == design.Document {
		return nil
	}
	var all []encoded
	add := func(t design.Type, e design.Encoding, width int) {
		all = append(all, encoded{design.Part{Field: f.Name, Encoding: e, Width: width}, t})
	}
	// Keys that Keyshift derived end in the separator.
	if c.mark.library == noLibrary && every(c.rests, func(rest string) bool { return strings.HasSuffix(rest, "#") }) {
		if add(f.Type, design.Ordered, 0); f.Type == design.String && !f.keyOnly {
			add(design.Time, design.Ordered, 0)
		}
	}
	// Of those that fit equally, the first is taken.
	cased := f.Type == design.String && !f.keyOnly
	if cased && c.casing != design.Text {
		add(f.Type, c.casing, 0)
	}
	if f.Type != design.Binary {
		add(f.Type, design.Text, 0)
	}
	if cased {
		add(f.Type, design.LowerCase, 0)
		add(f.Type, design.UpperCase, 0)
	}
	// A time holds the ":" or the "-" that may follow it, so only its width can show where it ends.
	if _, isTime := c.timeFormat(f); isTime && f.Type.Stored() == design.String && !f.keyOnly && !f.opaque {
		add(f.Type, design.Text, len(c.having[0].value(f.Name).Text))
	}
	if width := len(digits.FindString(c.rests[0])); f.Type == design.Number && width > 0 {
		add(f.Type, design.Padded, width)
		add(f.Type, design.Hex, width)
	}
	return all
}

// match returns the part's text in each key, if it comes next in all of them and the same separator
// follows it.
func (c *keyParser) match(p design.Part, t design.Type) []string {
	var texts []string
	var end string
	for i, s := range c.having {
		text, ok := codec.PartText(p, t, s.item[p.Field])
		after, next := strings.CutPrefix(c.rests[i], text)
		if !ok || !next || text == "" {
			return nil
		}
		if i == 0 {
			end = separators.FindString(after)
		}
		ended := after == "" && end == "" || end != "" && strings.HasPrefix(after, end) && (c.electroFormat() || p.Width > 0 || !strings.Contains(text, end))
		if !ended && p.Encoding != design.Ordered {
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}

// credible reports whether a match is more than chance. Sample data often uses the same short number for
// an order, a customer and a quantity.
func (c *keyParser) credible(m encoded, text string) bool {
	const long = 8
	switch f := c.field(m.Field); {
	case c.electroFormat():
		return c.afterElectroLabel(text)
	case distinct(c.having, f.Name) > 1:
		return true
	case m.Encoding != c.casing && (m.Encoding == design.LowerCase || m.Encoding == design.UpperCase) && len(text) < long,
		strings.EqualFold(text, c.label): // such as "user#", where every user has the role "user"
		return false
	case len(text) >= long:
		return true
	case f.keyOnly:
		return f.tag == c.tag() || headTag.MatchString(c.tag())
	case typeName.MatchString(f.Name):
		return false
	default:
		return len(text) > 2 || idName.MatchString(f.Name) || f.opaque
	}
}
