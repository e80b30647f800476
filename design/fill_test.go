package design_test

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"pgregory.net/rapid"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

func str(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }
func num(s string) types.AttributeValue { return &types.AttributeValueMemberN{Value: s} }

func text(v types.AttributeValue) string {
	value, _ := design.ValueOf(v)
	return value.Text
}

func having(t design.Transform, kind design.FillKind) *design.Entity {
	return &design.Entity{Fills: []design.Fill{{Name: t.Name, Inputs: t.Inputs, Outputs: t.Outputs, Kind: kind, Common: t.Common}}}
}

func wantFailure(t *testing.T, err error, words ...string) {
	t.Helper()
	bad, ok := errors.AsType[*design.ItemError](err)
	for _, word := range words {
		if !ok || bad.Code != "transform-failed" || !strings.Contains(bad.Message, word) {
			t.Errorf("got %v, want a failed function and %q", err, word)
		}
	}
}

// These values are in users' tables and keys, so they never change.
func TestCommonFunctions(t *testing.T) {
	t.Parallel()
	const late = "2024-12-31T21:30:00.123456-05:00" // 1735698600 in epoch seconds
	for _, c := range []struct {
		function design.Transform
		in, want types.AttributeValue // want is nil if the input is refused
	}{
		{design.Lower("a", "b"), str("ÉCOLE-9"), str("école-9")},
		{design.Upper("a", "b"), str("école"), str("ÉCOLE")},
		{design.Lower("a", "b"), num("1"), nil},
		{design.Day("a", design.RFC3339, "b"), str(late), str("2025-01-01")},
		{design.Month("a", design.UnixMillis, "b"), num("1735698600123"), str("2025-01")},
		{design.Day("a", design.UnixSeconds, "b"), num("1735698600123"), nil},
		{design.Day("a", design.RFC3339, "b"), str("yesterday"), nil},
		{design.Retime("a", design.RFC3339, "b", design.RFC3339Millis), str(late), str("2025-01-01T02:30:00.123Z")},
		{design.Retime("a", design.RFC3339, "b", design.UnixSeconds), str(late), num("1735698600")},
		{design.Retime("a", design.UnixMillis, "b", design.UnixSeconds), num("-1500"), num("-2")},
		{design.Retime("a", design.UnixSeconds, "b", "layout=02/01/2006"), num("86400"), str("02/01/1970")},
		{design.NumberToText[float64]("a", "b"), num("1.2345678901234567890123456789e30"), str("1234567890123456789012345678900")},
		{design.TextToNumber[float64]("a", "b"), str("007.50"), num("7.5")},
		{design.TextToNumber[float64]("a", "b"), str("secret"), nil},
		{design.Constant("b", 7), nil, num("7")},
		{design.Constant("b", ""), nil, str("")},
	} {
		e := having(c.function, design.Computed)
		got, _, err := design.Transforms{}.Fill(e, design.Item{"a": c.in, "b": str("stale")})
		if c.want == nil {
			if wantFailure(t, err, c.function.Name); strings.Contains(fmt.Sprint(err), text(c.in)+" ") {
				t.Errorf("%v quotes the value", err)
			}
		} else if err != nil || !ddb.Equal(got["b"], c.want) {
			t.Errorf("%s gave %v, %v", c.function.Name, got["b"], err)
		}
		got, _, err = design.Transforms{}.Fill(e, design.Item{"a": &types.AttributeValueMemberNULL{Value: true}, "b": str("stale")})
		if c.in != nil && (err != nil || got["b"] != nil) {
			t.Errorf("%s of NULL gave %v, %v", c.function.Name, got["b"], err)
		}
	}
}

// One release has seconds and the other milliseconds. Each must read what was last
// written, as exactly as its unit allows, whatever the other has done in between.
func TestReleasesOnBothSidesOfAConversionReadTheLastWrite(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		e := having(design.Retime("s", design.UnixSeconds, "ms", design.UnixMillis), design.Converted)
		e.Fills[0].Pending = true
		stored, millis := design.Item{"s": num("5")}, int64(5000) // -1 is no value
		for range rapid.IntRange(1, 12).Draw(r, "writes") {
			before, _, err := design.Transforms{}.Fill(e, stored)
			if err != nil {
				r.Fatal(err)
			}
			next, put := maps.Clone(before), rapid.Bool().Draw(r, "put")
			field, n := rapid.SampledFrom([]string{"s", "ms", "other"}).Draw(r, "field"), rapid.Int64Range(-1, 3).Draw(r, "n")
			if put = put && field != "other"; put {
				next, before = design.Item{}, nil
			}
			switch {
			case field == "other":
			case n < 0:
				millis = -1
			case field == "ms":
				n *= 700
				millis = n
			case put || millis < 0 || millis/1000 != n:
				millis = n * 1000
			}
			if next[field] = num(strconv.FormatInt(n, 10)); n < 0 {
				delete(next, field)
			}
			if stored, _, err = (design.Transforms{}).Write(e, next, before); err != nil {
				r.Fatal(err)
			}
			e.Fills[0].Pending = rapid.Bool().Draw(r, "before the cutover")
			want := design.Item{}
			if millis >= 0 {
				want = design.Item{"s": num(strconv.FormatInt(millis/1000, 10)), "ms": num(strconv.FormatInt(millis, 10))}
			}
			got, _, err := design.Transforms{}.Fill(e, stored)
			if err != nil || !ddb.Equal(got["s"], want["s"]) || !ddb.Equal(got["ms"], want["ms"]) {
				r.Fatalf("got %v and %v, %v; want %d ms", got["s"], got["ms"], err, millis)
			}
		}
	})
}

func TestAConversionThatWouldDriftIsRefused(t *testing.T) {
	t.Parallel()
	type (
		dollars struct{ Dollars float64 }
		cents   struct{ Cents int }
	)
	truncating := design.NewConversion("cents",
		func(v dollars) (cents, error) { return cents{int(v.Dollars * 100)}, nil },
		func(v cents) (dollars, error) { return dollars{float64(v.Cents) / 100}, nil })
	e, linked := having(truncating, design.Converted), design.Transforms{truncating}
	if got, _, err := linked.Write(e, design.Item{"Cents": num("25")}, nil); err != nil || text(got["Dollars"]) != "0.25" {
		t.Errorf("got %v, %v", got, err)
	}
	_, _, err := linked.Write(e, design.Item{"Cents": num("29")}, nil) // 0.29 × 100 is just under 29.
	wantFailure(t, err, "do not undo each other")
	_, _, err = linked.Write(e, design.Item{"Cents": num("25"), "Dollars": num("3")}, nil)
	wantFailure(t, err, "do not hold the same value")
}

func TestAReshapesSlipsAreFindings(t *testing.T) {
	t.Parallel()
	type id struct{ ID string }
	for name, records := range map[string][]design.Record{
		"zero":        {{}, design.Emit("line", id{"a"})},
		"no item":     {{Entity: "line"}},
		"nil pointer": {design.Emit("line", (*id)(nil))},
		"no struct":   {design.Emit("line", 7)},
	} {
		_, err := design.Reshape(name, func(id) ([]design.Record, error) { return records, nil }).Reshape(design.Item{"ID": str("a"), "note": str("n")})
		wantFailure(t, err, name)
	}
}

func TestAReshapeThatKeepsItsResultLeaksNothingBetweenRecords(t *testing.T) {
	t.Parallel()
	type id struct{ ID string }
	kept := []design.Record{design.Emit("marker", id{"all"})}
	reshape := design.Reshape("mark", func(id) ([]design.Record, error) { return kept, nil })
	for _, note := range []string{"first", "second"} {
		if got, err := reshape.Reshape(design.Item{"note": str(note)}); err != nil || text(got[0].Item["note"]) != note {
			t.Errorf("got %v, %v; want the note %q", got, err, note)
		}
	}
}
