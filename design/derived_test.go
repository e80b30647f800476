package design_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"pgregory.net/rapid"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// What these functions give is in users' keys, so it must never change.
func TestDerivedFields(t *testing.T) {
	field := func(t design.Type) design.Field { return design.Field{Name: "f", Type: t} }
	city := design.Nested(field(design.Document), []string{"home", "city"}, field(design.String))
	within := func(name string, v types.AttributeValue) types.AttributeValue {
		return &types.AttributeValueMemberM{Value: design.Item{name: v}}
	}
	for _, c := range []struct {
		derived design.Derived
		from    types.AttributeValue
		want    string
	}{
		{design.Folded(field(design.String)), str("Straße ΟΔΟς"), "f:fold=strasse οδοσ"},
		{design.Reversed(field(design.String)), str("ab"), "f:reverse=9e9dg"},
		{design.Reversed(field(design.Number)), num("1.50"), "f:reverse=-1.5"},
		{design.Reversed(field(design.Time)), str("1970-01-01T01:00:02.5+01:00"), "f:reverse=-2500000000"},
		{design.Bucketed(field(design.Time), "hour"), str("2024-01-01T00:30:00+01:00"), "f:hour=2023-12-31T23"},
		{design.Bucketed(field(design.Number), "year"), num("86400"), "f:year=1970"},
		{city, within("home", within("city", str("Oslo"))), "f:home:city=Oslo"},
		{city, within("home", str("none")), "f:home:city="},
		{design.Missing(field(design.Time)), nil, "f:missing=true"},
		{design.Missing(field(design.Time)), &types.AttributeValueMemberNULL{}, "f:missing=true"},
		{design.Missing(field(design.String)), str(""), "f:missing="},
	} {
		name, record := c.derived.Field.Name, design.Item{}
		ddb.Assign(record, "f", c.from)
		record, unlinked, err := design.Transforms{}.Fill(&design.Entity{Fills: []design.Fill{c.derived.Fill}}, record)
		if got := name + "=" + text(record[name]); got != c.want || unlinked != nil || err != nil {
			t.Errorf("got %s and %v, want %s", got, err, c.want)
		}
	}
}

func TestReversedFieldsSortTheOtherWay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		check := func(kind design.Type, a, b types.AttributeValue, order int) {
			d := design.Reversed(design.Field{Name: "f", Type: kind})
			x, errX := d.Of(a)
			y, errY := d.Of(b)
			if got, ok := ddb.Compare(x, y); !ok || got != -order || cmp.Or(errX, errY) != nil {
				t.Fatalf("%s and %s give %s and %s", text(a), text(b), text(x), text(y))
			}
		}
		words := rapid.StringOfN(rapid.RuneFrom([]rune("\x00a#é")), 0, 3, -1)
		s, u := words.Draw(t, "s"), words.Draw(t, "u")
		check(design.String, str(s), str(u), cmp.Compare(s, u))
		check(design.Binary, &types.AttributeValueMemberB{Value: []byte(s)}, &types.AttributeValueMemberB{Value: []byte(u)}, cmp.Compare(s, u))
		m, n := rapid.Int64().Draw(t, "m"), rapid.Int64().Draw(t, "n")
		check(design.Number, num(fmt.Sprint(m)), num(fmt.Sprint(n)), cmp.Compare(m, n))
		check(design.Time, str(time.Unix(0, m).UTC().Format(time.RFC3339Nano)), str(time.Unix(0, n).UTC().Format(time.RFC3339Nano)), cmp.Compare(m, n))
	})
}

func TestBucketsAreWalkedEitherWay(t *testing.T) {
	months, want := design.Bucketed(design.Field{Name: "at", Type: design.Time}, "month"), []string{"2023-11", "2023-12", "2024-01"}
	for range 2 {
		walk, err := months.Buckets(str(want[0]), str(want[2]))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for bucket := range walk {
			got = append(got, text(bucket))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		slices.Reverse(want)
	}
	if _, err := months.Buckets(str("2024-01"), str("soon")); err == nil {
		t.Error("a bucket that is no month was taken")
	}
}
