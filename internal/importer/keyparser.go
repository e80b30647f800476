package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
)

var (
	separators = regexp.MustCompile(`^[^\pL\pN]`)
	numeral    = regexp.MustCompile(`(^|[^\pL\pN])\pN`)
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
	// casing is the letter case that a library gives the whole key, or Text.
	casing design.Encoding
	// doubts holds a TODO for each part that more than one field could be.
	doubts []string
}

// parse takes parts until a key ends, and reports whether all keys ended together.
func (c *keyParser) parse() bool {
	for !slices.Contains(c.rests, "") && len(c.parts) < mostParts {
		// Text that looks like a constant may hold a value that all samples share, such as one tenant's ID.
		// Where every value is an attribute, looking for those comes first.
		found := c.known() || c.mark.library.storesKeyFields() && c.knownAfterLiteral()
		if !found && !c.literal() && !c.knownAfterLiteral() && !c.constantRest() {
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
	c.templates[c.attribute], c.todo = c.parts, append(c.todo, c.doubts...)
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

// knownAfterLiteral takes any text that all keys have next as a constant, if a field follows it.
// Otherwise the two would become one unknown value, which would not change when the field does.
func (c *keyParser) knownAfterLiteral() bool {
	const longest = 200
	sure := c.mark.library.storesKeyFields()
	for i, r := range c.rests[0] {
		text, ahead := c.rests[0][:i]+string(r), *c
		// Later items will not share a number such as the year of a date.
		if i > longest || !sure && numeral.MatchString(text) || !every(c.rests, func(rest string) bool { return strings.HasPrefix(rest, text) }) {
			return false
		}
		inWord := !separators.MatchString(string(r))
		if inWord && !sure {
			continue
		}
		ahead.rests, ahead.parts = nil, []design.Part{{Literal: c.lastLiteral() + text}}
		for _, rest := range c.rests {
			ahead.rests = append(ahead.rests, rest[len(text):])
		}
		// Samples that are all alike may share more than a constant.
		if m := ahead.next(); m != nil && !c.field(m[0].Field).keyOnly && (sure && !inWord || distinct(c.having, m[0].Field) > 1) {
			c.takeLiteral(text)
			return true
		}
	}
	return false
}

// constantRest takes the end of a library's keys as a constant, if it is the same in all. Where a value
// may exist only inside keys, that takes several samples, and a partition key may still be one tenant's.
func (c *keyParser) constantRest() bool {
	likely := c.mark.library.storesKeyFields() || c.mark.library == toolbox && len(c.having) > 1 && c.attribute != c.Partition.Name
	same := likely && every(c.rests, func(rest string) bool { return rest == c.rests[0] })
	if same {
		c.takeLiteral(c.rests[0])
	}
	return same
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
	return c.words[text] && len(c.parts) == 0 || usualWord.MatchString(text) || len(c.having) >= many && c.attribute != c.Partition.Name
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
	name, guessed := c.nameFor(texts)
	if f := c.takeFresh(name, texts); guessed {
		f.todo = "nothing says what this part of a key is called."
	}
}

// takeFresh takes a value that is in no attribute as a new field.
func (c *keyParser) takeFresh(name string, texts []string) *field {
	f := &field{goType: "string", keyOnly: true, tag: c.tag()}
	f.Name, f.Type, f.Optional = c.unusedName(name, c.fresh), design.String, len(c.having) < len(c.samples)
	c.fresh, c.values = append(c.fresh, f), append(c.values, texts)
	c.take(design.Part{Field: f.Name, Encoding: design.Text}, texts)
	return f
}
