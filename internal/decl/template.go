package decl

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// MaxShards bounds a shard count, since a query sends a request to every shard.
const MaxShards = 1000

var (
	token    = regexp.MustCompile(`(?s)^(?:((?:[^\\{}]|\\.)+)|\{((?:[^\\{}:]|\\.)+)(?::([a-z]+)([0-9]*))?\})`)
	escaped  = regexp.MustCompile(`(?s)\\(.)`)
	shardSet = regexp.MustCompile(`^0\.\.([0-9]+)$`)
)

// ParseTemplate reads a key template. A field with no encoding is
// [design.Raw] if it is the whole template, and otherwise [design.Text].
func ParseTemplate(text string) ([]design.Part, error) {
	if text == "" || len(text) > 4*ddb.MaxPartitionKeySize || !utf8.ValidString(text) {
		return nil, errors.New("it is empty, over 8 KB or not UTF-8")
	}
	var parts []design.Part
	for rest := text; rest != ""; {
		m := token.FindStringSubmatch(rest)
		if m == nil {
			return nil, fmt.Errorf("%q is neither text nor a {field}", rest)
		}
		part := design.Part{Literal: escaped.ReplaceAllString(m[1], "$1")}
		if m[1] == "" {
			var err error
			if part, err = parseVariable(m[2], m[3], m[4]); err != nil {
				return nil, err
			}
			if part.Field != "" && part.Encoding == design.Raw && m[0] != text {
				part.Encoding = design.Text
			}
		}
		parts, rest = append(parts, part), rest[len(m[0]):]
	}
	return parts, nil
}

func parseVariable(name, encoding, digits string) (design.Part, error) {
	if m := shardSet.FindStringSubmatch(name); m != nil {
		last, err := strconv.Atoi(m[1])
		if err != nil || last >= MaxShards || encoding != "" {
			return design.Part{}, fmt.Errorf("{%s} must be up to %d shards, with no encoding", name, MaxShards)
		}
		return design.Part{Shards: last + 1}, nil
	}
	p := design.Part{Field: escaped.ReplaceAllString(name, "$1"), Encoding: design.Encoding(encoding)}
	if digits == "" && slices.Contains([]design.Encoding{design.Raw, design.Ordered, design.Text, design.LowerCase, design.UpperCase}, p.Encoding) {
		return p, nil
	}
	if slices.Contains([]design.Encoding{design.Padded, design.Hex, design.Text}, p.Encoding) {
		if width, err := strconv.Atoi(digits); err == nil && width > 0 && width <= ddb.MaxSortKeySize {
			p.Width = width
			return p, nil
		}
	}
	return p, fmt.Errorf("%q is not text, lower, upper, ordered, or padded or hex with a width", encoding+digits)
}

// FormatTemplate returns the text that [ParseTemplate] reads as these parts.
func FormatTemplate(parts []design.Part) string {
	literal := strings.NewReplacer(`\`, `\\`, `{`, `\{`, `}`, `\}`)
	var b strings.Builder
	for _, p := range parts {
		name := strings.ReplaceAll(literal.Replace(p.Field), ":", `\:`)
		if shardSet.MatchString(name) {
			name = `\` + name
		}
		switch {
		case p.Shards > 0:
			fmt.Fprintf(&b, "{0..%d}", p.Shards-1)
		case p.Field == "":
			b.WriteString(literal.Replace(p.Literal))
		case p.Width > 0:
			fmt.Fprintf(&b, "{%s:%s%d}", name, p.Encoding, p.Width)
		case p.Encoding == design.Raw, p.Encoding == design.Text && len(parts) > 1:
			fmt.Fprintf(&b, "{%s}", name)
		default:
			fmt.Fprintf(&b, "{%s:%s}", name, p.Encoding)
		}
	}
	return b.String()
}
