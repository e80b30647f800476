package design

import (
	"fmt"
	"strings"
)

// Template says how one key attribute is made from a record. Unless its only
// part is a [Raw] field or a shard, the attribute is a string.
type Template struct {
	Attribute string `json:"attribute"`
	Parts     []Part `json:"parts"`
}

// Part is one piece of a template: a literal, a field or a shard number.
// Literals are never adjacent.
type Part struct {
	Literal  string   `json:"literal,omitempty"`
	Field    string   `json:"field,omitempty"`
	Encoding Encoding `json:"encoding,omitempty"`
	// Width is the number of digits of a Padded or Hex field. A Text field may have one if it is a
	// time, which can then contain the literal that follows it.
	Width int `json:"width,omitempty"`
	// Shards makes the part a decimal number from 0 to Shards-1, chosen by a
	// hash of the record's key fields. It belongs in a partition key.
	Shards int `json:"shards,omitempty"`
}

// Natural reports whether the key attribute is simply the field of its name.
func (t Template) Natural() bool { return t.IsRaw() && t.Parts[0].Field == t.Attribute }

// IsRaw reports whether the key attribute is one field's value, with its own type.
func (t Template) IsRaw() bool {
	return len(t.Parts) == 1 && t.Parts[0].Field != "" && t.Parts[0].Encoding == Raw
}

// String shows the template as people read it, such as "track#{number}#".
func (t Template) String() string {
	var b strings.Builder
	for _, p := range t.Parts {
		switch {
		case p.Shards > 0:
			fmt.Fprintf(&b, "{0..%d}", p.Shards-1)
		case p.Field == "":
			b.WriteString(p.Literal)
		case p.Encoding == Ordered:
			fmt.Fprintf(&b, "{%s}%c", p.Field, separator)
		case p.Folds():
			fmt.Fprintf(&b, "{%s:%s}", p.Field, p.Encoding)
		case p.Width > 0:
			fmt.Fprintf(&b, "{%s:%s%d}", p.Field, p.Encoding, p.Width)
		default:
			fmt.Fprintf(&b, "{%s}", p.Field)
		}
	}
	return b.String()
}

// Open reports whether the part has no fixed width or terminator, so that only the literal
// after it shows where it ends.
func (p Part) Open() bool {
	return p.Shards > 0 || p.Field != "" && p.Width == 0 && (p.Encoding == Text || p.Encoding == Raw || p.Folds())
}

// Encoding says how a field's value is written into a key.
type Encoding string

// The encodings. Derived keys use the first two; the rest are for pinned keys.
const (
	// Raw is the value itself, with its own type, as the whole key attribute.
	Raw Encoding = ""
	// Ordered is text that sorts as the values do, and ends at its only "#".
	Ordered Encoding = "ordered"
	// Text is the value as it reads. It sorts only if it is a string that ends
	// the key, and a value must not contain the literal that follows it.
	Text Encoding = "text"
	// Padded is a whole number, not negative, in Width decimal digits.
	Padded Encoding = "padded"
	// Hex is a whole number, not negative, in Width lower-case hex digits.
	Hex Encoding = "hex"
	// LowerCase and UpperCase are [Text] in one letter case. The field keeps its own case, so
	// values that differ only in case share a key, and no key gives the value back.
	LowerCase Encoding = "lower"
	UpperCase Encoding = "upper"
)

// separator ends each [Ordered] value in a key.
const separator = '#'

// Folds reports whether the part changes the letter case of its value.
func (p Part) Folds() bool { return p.Encoding == LowerCase || p.Encoding == UpperCase }

// fitsWidth reports whether a field can be that of a part with a width.
func (p Part) fitsWidth(f *Field) bool {
	if p.Encoding == Text {
		return f.Type == Time || f.Type == String && f.Format.OfTime()
	}
	return f.Type == Number
}
