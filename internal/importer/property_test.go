package importer

import (
	"maps"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"pgregory.net/rapid"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Whatever the samples, each is of exactly one entity and comes back unchanged,
// unless a comment says that it will not.
func TestAnySamplesSurvive(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"USER#", "ORDER#", "#ITEM#", "PROFILE", "#", "|", ":", "-", "a", "b", "17", "007", "2024-01-02", "{", "é", "OPEN", "$", "a_", "_unique#", "_Unique"})
	text := rapid.Map(rapid.SliceOfN(pieces, 1, 3), func(p []string) string { return strings.Join(p, "") })
	key := func(name string) []design.Attribute { return []design.Attribute{{Name: name, Type: design.String}} }
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SampledFrom([][]string{{"PK", "SK"}, {"id", "State#At"}, {"owner", "name"}}).Draw(t, "keys")
		s := new(Source)
		table, err := s.Add("things", design.Index{Partition: key(names[0]), Sort: key(names[1])}, []design.Index{
			{Name: "one", Partition: key("GSI1PK"), Sort: key("GSI1SK")},
			{Name: "two", Partition: key("status"), Sort: key("GSI1SK")},
			{Name: "inverse", Partition: key(names[1]), Sort: key(names[0])},
		})
		if err != nil {
			t.Fatal(err)
		}
		for range rapid.IntRange(1, 8).Draw(t, "items") {
			item := design.Item{}
			for _, name := range append(rapid.SliceOfN(rapid.SampledFrom([]string{"GSI1PK", "GSI1SK", "status", "type", "x", "_type", "_et", "__edb_e__", "__edb_v__", "createdAt"}), 0, 6).Draw(t, "names"), names...) {
				item[name] = &types.AttributeValueMemberS{Value: text.Draw(t, name)}
			}
			table.Sample(item, rapid.SampledFrom([]string{"", "", "f", "g"}).Draw(t, "facet"), "")
		}
		if _, err := s.Declarations(Options{}); err != nil {
			t.Fatal(err)
		}
		checkSamples(t, table)
	})
}

func checkSamples(t *rapid.T, table *Table) {
	d, strays := &design.Design{Tables: []design.Table{table.Table}}, 0
	libraries := map[string]library{}
	for i, e := range table.entities() {
		libraries[strings.Repeat("e", i+1)] = e.mark.library
		d.Entities, strays = append(d.Entities, e.frozen(strings.Repeat("e", i+1))), strays+len(e.strays)
	}
	compiled, err := codec.Compile(d)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range table.samples {
		form, err := compiled.Identify(table.Name, s.item)
		if err != nil {
			t.Fatal(err)
		}
		record, err := form.Decode(s.item)
		if err != nil {
			t.Fatal(err)
		}
		again, err := form.Encode(record)
		want := maps.Clone(s.item)
		// A library leaves one key of an index on an item that is not in it. A store removes that.
		if libraries[form.Entity.ID] != noLibrary {
			for _, name := range []string{"GSI1PK", "GSI1SK"} {
				if again[name] == nil && !table.Indexes[0].Holds(s.item) && !table.Indexes[1].Holds(s.item) {
					delete(want, name)
				}
			}
		}
		if err != nil || !ddb.EqualItems(again, want) {
			if strays--; strays < 0 {
				t.Fatalf("%s becomes %s as %+v: %v", design.NewItemKey(table.Name, s.item), design.NewItemKey(table.Name, again), *form.Layout, err)
			}
		}
	}
}
