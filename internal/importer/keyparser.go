package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

var (
	separators  = regexp.MustCompile(`^[^\pL\pN]`)
	punctuation = regexp.MustCompile(`[^\pL\pN]`)
	numeral     = regexp.MustCompile(`(^|[^\pL\pN])\pN`)
	// A tag with what follows it, or just separators.
	literal = regexp.MustCompile(`^[#$]?\pL[\pL_+@-]*[#|:/]+|^\pL+[_-]|^[#|]+`)
	digits  = regexp.MustCompile(`^[0-9a-f]+`)
	idName  = regexp.MustCompile(`(?i)id$|number$|version$`)
)

const mostParts = 24

// keyParser finds the template of one key attribute. It reads all samples of the key together, from the
// left, and at each point takes a field or a constant that comes next in every one of them.
type keyParser struct {
	*entity
	attribute string
	having    []sample
	// rests is what is left of each sample's key.
	rests []string
	parts []design.Part
	// fresh holds the fields that exist only inside this key, and values their text in each sample.
	fresh  []*field
	values [][]string
}

// parse takes parts until a key ends, and reports whether all keys ended together.
func (c *keyParser) parse() bool {
	for !slices.Contains(c.rests, "") && len(c.parts) < mostParts {
		if !c.known() && !c.literal() && !c.knownAfterLiteral() && !c.constantRest() {
			c.unknown()
		}
	}
	return every(c.rests, func(rest string) bool { return rest == "" })
}

// keep gives the entity the template that was found, and the fields that it needs.
func (c *keyParser) keep() {
	for i, f := range c.fresh {
		for j, s := range c.having {
			s.item[f.Name] = &types.AttributeValueMemberS{Value: c.values[i][j]}
		}
		c.fields = append(c.fields, f)
	}
	if p := &c.parts[0]; len(c.parts) == 1 && p.Encoding == design.Text && c.field(p.Field).Type == design.String {
		p.Encoding = design.Raw
	}
	c.templates[c.attribute] = c.parts
}

// take adds a part to the template, and cuts its text in each sample off the key.
func (c *keyParser) take(p design.Part, texts []string) {
	for i, text := range texts {
		c.rests[i] = c.rests[i][len(text):]
	}
	if last := len(c.parts) - 1; p.Literal != "" && last >= 0 && c.parts[last].Literal != "" {
		c.parts[last].Literal += p.Literal
		return
	}
	c.parts = append(c.parts, p)
	// What ends a value is a literal, whatever it looks like.
	if end := separators.FindString(c.rests[0]); p.Field != "" && p.Encoding != design.Ordered && end != "" {
		c.takeLiteral(end)
	}
}

func (c *keyParser) takeLiteral(text string) {
	c.take(design.Part{Literal: text}, slices.Repeat([]string{text}, len(c.rests)))
}

// lastLiteral returns the literal before the next part, or "".
func (c *keyParser) lastLiteral() string {
	if len(c.parts) == 0 {
		return ""
	}
	return c.parts[len(c.parts)-1].Literal
}

// tag returns the word of the literal before the next part.
func (c *keyParser) tag() string {
	all := strings.FieldsFunc(c.lastLiteral(), func(r rune) bool { return strings.ContainsRune("#|:/$", r) })
	if len(all) == 0 {
		return ""
	}
	return slug(all[len(all)-1], "_", "")
}

// known takes a field of the entity, if one comes next in every key.
func (c *keyParser) known() bool {
	best, texts := c.next()
	if texts == nil {
		return false
	}
	if f := c.field(best.Field); best.Type == design.Time {
		f.Type, f.goType = design.Time, "time.Time"
	}
	c.take(best.Part, texts)
	return true
}

// next returns the field that explains the most of what comes next, and its text in each key.
func (c *keyParser) next() (best encoded, longest []string) {
	for _, f := range c.fields {
		for _, e := range c.encodings(f) {
			texts := c.match(e.Part, e.Type)
			if texts != nil && c.labelled(f) {
				return e, texts
			}
			if texts != nil && c.credible(f, texts[0]) && (longest == nil || len(texts[0]) > len(longest[0])) {
				best, longest = e, texts
			}
		}
	}
	return best, longest
}

// labelled reports whether ElectroDB has written the field's name before the next value.
func (c *keyParser) labelled(f *field) bool {
	return strings.HasSuffix(strings.ToLower(c.lastLiteral()), "#"+strings.ToLower(f.Name)+"_") && c.electro()
}

// knownAfterLiteral takes any text that all keys have next as a constant, if a field follows it. Otherwise
// the two would become one unknown value, which would not change when the field does.
func (c *keyParser) knownAfterLiteral() bool {
	first := c.rests[0]
	for _, at := range punctuation.FindAllStringIndex(first, mostParts) {
		text, ahead := first[:at[1]], *c
		if numeral.MatchString(text) && !c.electro() {
			return false // Such as the year of a date, which later items will not share.
		}
		ahead.rests, ahead.parts = nil, []design.Part{{Literal: c.lastLiteral() + text}}
		for _, rest := range c.rests {
			after, common := strings.CutPrefix(rest, text)
			if !common {
				return false
			}
			ahead.rests = append(ahead.rests, after)
		}
		// Samples that are all alike may share more than a literal.
		if best, texts := ahead.next(); texts != nil && !c.field(best.Field).keyOnly && (c.electro() || distinct(c.having, best.Field) > 1) {
			c.takeLiteral(text)
			return true
		}
	}
	return false
}

// constantRest takes the end of ElectroDB's keys, if it is the same in all.
func (c *keyParser) constantRest() bool {
	same := c.electro() && every(c.rests, func(rest string) bool { return rest == c.rests[0] })
	if same {
		c.takeLiteral(c.rests[0])
	}
	return same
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
	if every(c.rests, func(rest string) bool { return strings.HasSuffix(rest, "#") }) {
		if add(f.Type, design.Ordered, 0); f.Type == design.String && !f.keyOnly {
			add(design.Time, design.Ordered, 0)
		}
	}
	// Of those that fit equally, the first is taken.
	cased := f.Type == design.String && !f.keyOnly
	if cased && c.electro() {
		add(f.Type, design.LowerCase, 0)
	}
	if f.Type != design.Binary {
		add(f.Type, design.Text, 0)
	}
	if cased && distinct(c.having, f.Name) > 1 {
		add(f.Type, design.LowerCase, 0)
		add(f.Type, design.UpperCase, 0)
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
		ended := after == "" && end == "" || end != "" && strings.HasPrefix(after, end) && !strings.Contains(text, end)
		if !ended && p.Encoding != design.Ordered {
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}

// credible reports whether a match is more than chance. Sample data often uses the same short number for
// an order, a customer and a quantity.
func (c *keyParser) credible(f *field, text string) bool {
	const long = 8
	switch {
	case distinct(c.having, f.Name) > 1 || len(text) >= long:
		return true
	case f.keyOnly:
		return f.tag == c.tag() || headTag.MatchString(c.tag())
	case typeName.MatchString(f.Name):
		return false
	}
	return len(text) > 2 || idName.MatchString(f.Name) || f.opaque
}

// literal takes a tag or a closing word that every key has next.
func (c *keyParser) literal() bool {
	first := c.rests[0]
	if len(c.partNames()) > len(c.parts)/2 {
		return false // The attribute's name says that a value is next.
	}
	if every(c.rests, func(rest string) bool { return rest == first }) && c.constantWord(first) {
		c.takeLiteral(first)
		return true
	}
	text := literal.FindString(first)
	if text == "" || !every(c.rests, func(rest string) bool { return strings.HasPrefix(rest, text) }) {
		return false
	}
	// "blue-7" and "blue-9" may be whole values.
	if weak := !strings.ContainsAny(text, "#|:"); weak && (c.tag() != "" || len(c.having) < 2 && text != strings.ToUpper(text)) {
		return false
	}
	c.takeLiteral(text)
	return true
}

// constantWord reports whether a word that ends every sample's key is a constant, such as "PROFILE".
func (c *keyParser) constantWord(text string) bool {
	const many = 3
	if !word.MatchString(text) || c.tag() != "" && !usualWord.MatchString(text) {
		return false
	}
	return c.words[text] && len(c.parts) == 0 || usualWord.MatchString(text) || c.attribute == c.mark || len(c.having) >= many && c.attribute != c.Partition.Name
}

// partNames returns the names in an attribute's own, such as "State#Date".
func (c *keyParser) partNames() []string {
	names := strings.FieldsFunc(c.attribute, func(r rune) bool { return r == '#' || r == '|' })
	if len(names) < 2 {
		return nil
	}
	return names
}

// unknown takes a value that is in no attribute, and makes a field for it. The value ends at a separator
// if every key has the same one, and otherwise at the end of the key.
func (c *keyParser) unknown() {
	texts := slices.Clone(c.rests)
	if i := strings.IndexAny(c.rests[0], "#|"); i > 0 {
		end := c.rests[0][i : i+1]
		if every(c.rests, func(rest string) bool { return strings.Index(rest, end) > 0 }) {
			for i := range texts {
				texts[i], _, _ = strings.Cut(texts[i], end)
			}
		}
	}
	f := &field{Field: design.Field{Type: design.String, Optional: len(c.having) < len(c.samples)}, goType: "string", keyOnly: true, tag: c.tag()}
	name, guessed := c.nameFor(texts)
	if f.Name = c.unusedName(name, c.fresh); guessed {
		f.todo = "nothing says what this part of a key is called."
	}
	c.fresh, c.values = append(c.fresh, f), append(c.values, texts)
	c.take(design.Part{Field: f.Name, Encoding: design.Text}, texts)
}
