package codec_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"pgregory.net/rapid"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

func lit(s string) design.Part     { return design.Part{Literal: s} }
func ordered(f string) design.Part { return design.Part{Field: f, Encoding: design.Ordered} }

func key(attribute string, parts ...design.Part) []design.Template {
	return []design.Template{{Attribute: attribute, Parts: parts}}
}

func natural(field string) []design.Template { return key(field, design.Part{Field: field}) }

func generic(name string) design.Table {
	return design.Table{Name: name, ID: name, Partition: design.Attribute{Name: "pk", Type: design.String}, Sort: &design.Attribute{Name: "sk", Type: design.String}}
}

// sortedBy is a design with one entity, whose sort key has these parts.
func sortedBy(fields []design.Field, parts ...design.Part) *design.Design {
	path := design.Path{Partition: key("pk", lit("p")), Sort: key("sk", parts...)}
	return &design.Design{Tables: []design.Table{generic("things")}, Entities: []design.Entity{{
		ID: "thing", Fields: fields,
		Layout: design.Layout{Table: "things", Key: path.Fields(), Copies: []design.Copy{{Paths: []design.Path{path}}}},
	}}}
}

func compile(t rapid.TB, d *design.Design) *codec.Codec {
	t.Helper()
	c, err := codec.Compile(d)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func encode(t rapid.TB, f *codec.Form, record design.Item) design.Item {
	t.Helper()
	item, err := f.Encode(record)
	if err != nil {
		t.Fatal(err)
	}
	return item
}

// These keys are in users' tables. They change only with design.Format.
func TestKeyEncodingsOfFormat1(t *testing.T) {
	for _, c := range []struct {
		typ  design.Type
		part design.Part
		v    types.AttributeValue
		want string
	}{
		{design.String, ordered("a"), str("New York #1 $"), "New$20York$20$231$20$24#"},
		{design.Number, ordered("a"), num("10"), "502:10#"},
		{design.Number, ordered("a"), num("0.050"), "499:5#"},
		{design.Number, ordered("a"), num("-10"), "-498:89~#"},
		{design.Number, ordered("a"), num("0"), "0#"},
		{design.Time, ordered("a"), str("2001-02-03T04:05:06.5+01:00"), "2001-02-03T03:05:06.500000000Z#"},
		{design.Binary, ordered("a"), &types.AttributeValueMemberB{Value: []byte{0, 255}}, "00ff#"},
		{design.Bool, ordered("a"), &types.AttributeValueMemberBOOL{}, "false#"},
		{design.Number, design.Part{Field: "a", Encoding: design.Hex, Width: 16}, num("26"), "000000000000001a"},
		{design.Number, design.Part{Field: "a", Encoding: design.Padded, Width: 4}, num("2.6e1"), "0026"},
		{design.Number, design.Part{Field: "a", Encoding: design.Text}, num("1.50"), "1.5"},
	} {
		f := compile(t, sortedBy([]design.Field{{Name: "a", Type: c.typ}}, c.part)).Entity("thing").Forms[0]
		if got := text(encode(t, f, design.Item{"a": c.v})["sk"]); got != c.want {
			t.Errorf("%s is encoded as %q, want %q", text(c.v), got, c.want)
		}
	}
}

func TestShardOfFormat1(t *testing.T) {
	d := sortedBy([]design.Field{{Name: "a", Type: design.String}}, ordered("a"))
	d.Entities[0].Layout.Copies[0].Paths[0].Partition = key("pk", design.Part{Shards: 256})
	item := encode(t, compile(t, d).Entity("thing").Forms[0], design.Item{"a": str("x")})
	if got, want := text(item["pk"]), "124"; got != want { // the eighth byte of the SHA-256 of "x#"
		t.Errorf("the shard is %s, want %s", got, want)
	}
}

func TestKeysSortAsTheirValuesAndReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ta, tb := keyType().Draw(t, "ta"), keyType().Draw(t, "tb")
		d := sortedBy([]design.Field{{Name: "a", Type: ta}, {Name: "b", Type: tb}}, lit("t#"), ordered("a"), ordered("b"))
		if ta != design.Time {
			d.Entities[0].Layout.KeyOnly = []string{"a"}
		}
		f := compile(t, d).Entity("thing").Forms[0]
		records := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) design.Item {
			return design.Item{"a": valueOf(ta).Draw(t, "a"), "b": valueOf(tb).Draw(t, "b")}
		}), 8, 8).Draw(t, "records")
		for _, x := range records {
			item := encode(t, f, x)
			if back, err := f.Decode(item); err != nil || !ddb.EqualItems(back, x) {
				t.Fatalf("%s does not read back: %v", text(item["sk"]), err)
			}
			for _, y := range records {
				kx, ky := text(item["sk"]), text(encode(t, f, y)["sk"])
				if want := cmp.Or(order(ta, x["a"], y["a"]), order(tb, x["b"], y["b"])); strings.Compare(kx, ky) != want {
					t.Fatalf("%q and %q do not compare as %d", kx, ky, want)
				}
			}
		}
	})
}

// matches evaluates a key condition on the sort key as DynamoDB does.
func matches(c codec.KeyCondition, sk string) bool {
	return !c.Empty && (c.Equal["sk"] == nil || text(c.Equal["sk"]) == sk) && strings.HasPrefix(sk, c.Prefix) &&
		(c.Low == nil || sk >= text(c.Low)) && (c.High == nil || sk <= text(c.High))
}

func TestRangesMatchAnOracle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names, kinds := []string{"a", "b", "c"}, rapid.SliceOfN(keyType(), 3, 3).Draw(t, "types")
		var fields []design.Field
		for i, name := range names {
			fields = append(fields, design.Field{Name: name, Type: kinds[i]})
		}
		d := sortedBy(fields, lit("t#"), ordered("a"), ordered("b"), ordered("c"))
		rows := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) []types.AttributeValue {
			return []types.AttributeValue{valueOf(kinds[0]).Draw(t, "a"), valueOf(kinds[1]).Draw(t, "b"), valueOf(kinds[2]).Draw(t, "c")}
		}), 12, 12).Draw(t, "rows")
		fixed := rapid.IntRange(0, 2).Draw(t, "fixed")
		bound := func(row []types.AttributeValue) []types.AttributeValue {
			return append([]types.AttributeValue(nil), row[fixed:rapid.IntRange(fixed, 3).Draw(t, "length")]...)
		}
		params, r := rows[0][:fixed], codec.Range{From: bound(rows[1]), To: bound(rows[2]), After: rapid.Bool().Draw(t, "after"), Before: rapid.Bool().Draw(t, "before")}
		leg := d.Serve(design.Query{Members: []design.Member{{Entity: "thing"}}, Equal: names[:fixed], Order: names[fixed:]}).Legs[0]
		c, err := codec.CompileLeg(leg).KeyCondition(params, r, 0)
		if err != nil {
			t.Fatal(err)
		}
		f := compile(t, d).Entity("thing").Forms[0]
		for _, row := range append(rows, slices.Concat(params, rows[1][fixed:]), slices.Concat(params, rows[2][fixed:])) {
			compare := func(from int, values []types.AttributeValue) int {
				for i, v := range values {
					if o := order(kinds[from+i], row[from+i], v); o != 0 {
						return o
					}
				}
				return 0
			}
			low, high := compare(fixed, r.From), compare(fixed, r.To)
			inside := compare(0, params) == 0 && low >= 0 && high <= 0
			want := inside && (r.From == nil || low > 0 || !r.After) && (r.To == nil || high < 0 || !r.Before)
			record := design.Item{"a": row[0], "b": row[1], "c": row[2]}
			sk := text(encode(t, f, record)["sk"])
			if read := matches(c, sk); read != inside || (read && codec.Accepts(leg.Sources[0], record, params, r)) != want {
				t.Fatalf("%q: read is %v, want %v; and it should be accepted: %v", sk, read, inside, want)
			}
		}
	})
}

func TestDisjointTemplatesNeverMakeOneKey(t *testing.T) {
	fields := []design.Field{{Name: "a", Type: design.String}, {Name: "b", Type: design.String}}
	template := rapid.Custom(func(t *rapid.T) *design.Design {
		var parts []design.Part
		for _, name := range []string{"a", "b", ""} {
			if l := rapid.StringMatching(`[x#]{0,2}`).Draw(t, "literal"); l != "" {
				parts = append(parts, lit(l))
			}
			if name == "" || parts != nil && rapid.Bool().Draw(t, "end") {
				break
			}
			parts = append(parts, design.Part{Field: name, Encoding: rapid.SampledFrom([]design.Encoding{design.Ordered, design.Text}).Draw(t, "encoding")})
		}
		return sortedBy(fields, parts...)
	}).Filter(func(d *design.Design) bool { _, err := codec.Compile(d); return err == nil })
	keys := func(t *rapid.T, d *design.Design) (all []string) {
		f, values := compile(t, d).Entity("thing").Forms[0], []string{"x", "#", "xx", "x#", "#x", "##", "x#x", "xxx"}
		for _, a := range values {
			for _, b := range values {
				if item, err := f.Encode(design.Item{"a": str(a), "b": str(b)}); err == nil {
					all = append(all, text(item["sk"]))
				}
			}
		}
		return all
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			x, y := template.Draw(t, "x"), template.Draw(t, "y")
			p, q := &x.Entities[0].Layout.Copies[0].Paths[0], &y.Entities[0].Layout.Copies[0].Paths[0]
			others := keys(t, y)
			if i := slices.IndexFunc(keys(t, x), func(k string) bool { return slices.Contains(others, k) }); i >= 0 && !p.Overlaps(q) {
				t.Fatalf("%s and %s are called disjoint, and both make %q", p.Sort[0], q.Sort[0], keys(t, x)[i])
			}
		}
	})
}
