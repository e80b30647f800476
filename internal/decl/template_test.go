package decl_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

var templates = map[string][]design.Part{
	"INFO_":               {{Literal: "INFO_"}},
	"{album}":             {{Field: "album"}},
	"{n:text}":            {{Field: "n", Encoding: design.Text}},
	"TRACK_{n:hex16}":     {{Literal: "TRACK_"}, {Field: "n", Encoding: design.Hex, Width: 16}},
	"{State}#{GSI1-SK}":   {{Field: "State", Encoding: design.Text}, {Literal: "#"}, {Field: "GSI1-SK", Encoding: design.Text}},
	"{a:ordered}{0..4}":   {{Field: "a", Encoding: design.Ordered}, {Shards: 5}},
	`\{User:\\{a\:b\}}`:   {{Literal: `{User:\`}, {Field: "a:b}", Encoding: design.Text}},
	`{\0..4}`:             {{Field: "0..4"}},
	"Łódź\n{n:padded3} é": {{Literal: "Łódź\n"}, {Field: "n", Encoding: design.Padded, Width: 3}, {Literal: " é"}},
}

func TestTemplates(t *testing.T) {
	for text, want := range templates {
		if got, err := decl.ParseTemplate(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
		if got := decl.FormatTemplate(want); got != text {
			t.Errorf("%q is written as %q", text, got)
		}
	}
	for _, text := range []string{"", "{", "a}", "{}", `a\`, "{a:}", "{a:hex}", "{a:hex0}", "{a:lower3}", "{a:octal3}", "{a:padded99999999999999999999}",
		"{0..1000}", "{0..4:hex2}", "{{a}}", "\xff", strings.Repeat("a", 9000)} {
		if parts, err := decl.ParseTemplate(text); err == nil {
			t.Errorf("%.20q is accepted as %+v", text, parts)
		}
	}
}

func FuzzParseTemplate(f *testing.F) {
	for text := range templates {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parts, err := decl.ParseTemplate(text)
		if err != nil || len(text) > ddb.MaxPartitionKeySize {
			return
		}
		written := decl.FormatTemplate(parts)
		if again, err := decl.ParseTemplate(written); err != nil || !slices.Equal(parts, again) {
			t.Fatalf("%q reads as %+v, is written as %q, and then reads as %+v, %v", text, parts, written, again, err)
		}
	})
}
