package codec_test

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// transfers returns a design keyed by sender, and one with a copy for each party.
func transfers() (one, two *design.Design) {
	s := func(name string) design.Attribute { return design.Attribute{Name: name, Type: design.String} }
	at := design.Attribute{Name: "at", Type: design.Number}
	one = &design.Design{
		Model: "bank",
		Tables: []design.Table{{Name: "sent", ID: "t", Partition: s("from"), Sort: &at, Indexes: []design.Index{
			{Name: "received", Partition: []design.Attribute{s("to")}, Sort: []design.Attribute{at}, Projection: design.ProjectAll},
		}}},
		Entities: []design.Entity{{
			ID:     "transfer",
			Fields: []design.Field{{Name: "at", Type: design.Number}, {Name: "from", Type: design.String}, {Name: "note", Type: design.String}, {Name: "to", Type: design.String}},
			Layout: design.Layout{Generation: 1, Table: "sent", Key: []string{"from", "at"}, Copies: []design.Copy{{Paths: []design.Path{
				{Partition: natural("from"), Sort: natural("at")},
				{Index: "received", Partition: natural("to"), Sort: natural("at")},
			}}}},
		}},
	}
	party := func(field, sender string) design.Copy {
		return design.Copy{
			ID: field, Marks: map[string]design.Value{"sender": {Type: design.Bool, Text: sender}},
			Paths: []design.Path{{Partition: key("party", design.Part{Field: field}), Sort: natural("at")}},
		}
	}
	two = one.Clone()
	two.Tables = append(two.Tables, design.Table{Name: "both", ID: "t", Partition: s("party"), Sort: &at})
	two.Entities[0].Layout = design.Layout{Generation: 2, Table: "both", Key: []string{"from", "at"}, Copies: []design.Copy{party("from", "true"), party("to", "false")}}
	return one, two
}

func transfer(changes design.Item) design.Item {
	record := design.Item{"from": str("ann"), "to": str("bo"), "at": num("7"), "undeclared": num("12345678901234567890123456789012345678")}
	maps.Copy(record, changes)
	maps.DeleteFunc(record, func(_ string, v types.AttributeValue) bool { return v == nil })
	return record
}

func TestEveryCopyGivesTheRecordBack(t *testing.T) {
	c := compile(t, codec.WriteBoth(transfers()))
	items, err := c.Entity("transfer").Encode(transfer(nil))
	if err != nil || len(items) != 3 {
		t.Fatalf("got %d items and %v", len(items), err)
	}
	want := transfer(design.Item{"party": str("bo"), "sender": &types.AttributeValueMemberBOOL{}})
	if !ddb.EqualItems(items[2].Item, want) {
		t.Errorf("the receiver's copy is %v", items[2].Item)
	}
	stranger := transfer(design.Item{"from": str("cy")})
	for _, p := range items {
		f, err := c.Identify(p.Form.Table.Name, p.Item)
		if err != nil || f != p.Form {
			t.Fatalf("%s is taken for %v: %v", p.Form, f, err)
		}
		if record, err := f.Decode(p.Item); err != nil || !ddb.EqualItems(record, transfer(nil)) {
			t.Errorf("%s reads back as %v: %v", f, record, err)
		}
		if !f.Owner(transfer(nil)).Holds(p.Item) {
			t.Errorf("%s is not its record's", f)
		}
	}
	if items[2].Form.Owner(stranger).Holds(items[2].Item) {
		t.Error("another record with the same key owns the receiver's copy")
	}
}

func TestBadRecordsNameTheirField(t *testing.T) {
	_, two := transfers()
	e := compile(t, two).Entity("transfer")
	for _, c := range []struct {
		change      design.Item
		code, field string
	}{
		{design.Item{"to": nil}, codec.CodeKeyMissing, "to"},
		{design.Item{"to": str("")}, codec.CodeKeyEmpty, "to"},
		{design.Item{"to": num("1")}, codec.CodeKeyType, "to"},
		{design.Item{"to": &types.AttributeValueMemberNULL{Value: true}}, codec.CodeKeyType, "to"},
		{design.Item{"to": str(strings.Repeat("x", 2049))}, codec.CodeKeyTooLong, "to"},
		{design.Item{"to": str("ann")}, codec.CodeCopiesCollide, ""},
		{design.Item{"party": str("mine")}, codec.CodeAttributeClash, "party"},
		{design.Item{"note": str(strings.Repeat("x", ddb.MaxItemSize))}, codec.CodeItemTooLarge, "note"},
	} {
		_, err := e.Encode(transfer(c.change))
		if bad, ok := errors.AsType[*design.ItemError](err); !ok || bad.Code != c.code || bad.Field != c.field {
			t.Errorf("want %s of %q, got %v", c.code, c.field, err)
		}
	}
}

func TestPendingPathsServeNothing(t *testing.T) {
	one, two := transfers()
	either := design.Query{
		Members: []design.Member{{Entity: "transfer", Fields: map[string][]string{"party": {"from", "to"}}}},
		Equal:   []string{"party"}, Order: []string{"at"},
	}
	for want, designs := range map[int][]*design.Design{
		2: {one, codec.Prepare(one, two), codec.WriteBoth(one, two)},
		1: {two, codec.Cutover(one, two), codec.Contract(codec.Cutover(one, two), two)},
	} {
		for i, d := range designs {
			if got := compile(t, d).Design.Serve(either).Requests(); got != want {
				t.Errorf("design %d takes %d requests, want %d", i, got, want)
			}
		}
	}
	unindexed := one.Clone()
	unindexed.Tables[0].Indexes = nil
	paths := &unindexed.Entities[0].Layout.Copies[0].Paths
	*paths = (*paths)[:1]
	if codec.WriteBoth(unindexed, one).Serve(either) != nil || codec.Cutover(unindexed, one).Serve(either) == nil {
		t.Error("a new index must be served from cutover, and not before")
	}
}

func TestARenameReadsTheOldNameUntilCutover(t *testing.T) {
	one, _ := transfers()
	renamed := one.Clone()
	renamed.Entities[0].Fields[2] = design.Field{Name: "memo", Type: design.String, Was: []string{"note"}, Alias: "note"}
	item := transfer(design.Item{"note": str("old"), "memo": str("new")})
	for want, d := range map[string]*design.Design{"old": codec.WriteBoth(one, renamed), "new": codec.Cutover(one, renamed)} {
		f := compile(t, d).Entity("transfer").Forms[0]
		record, err := f.Decode(item)
		if err != nil || !ddb.EqualItems(record, transfer(design.Item{"memo": str(want)})) {
			t.Fatalf("want memo %q alone, got %v: %v", want, record, err)
		}
		if !ddb.EqualItems(encode(t, f, record), transfer(design.Item{"note": str(want), "memo": str(want)})) {
			t.Errorf("both names must be written as %q", want)
		}
	}
}

func TestDesignsThatConfuseOrLoseDataAreRefused(t *testing.T) {
	for name, spoil := range map[string]func(e *design.Entity){
		"copies that nothing tells apart": func(e *design.Entity) { e.Layout.Copies[1].Marks = nil },
		"a field stored nowhere":          func(e *design.Entity) { e.Layout.KeyOnly = []string{"note"} },
		"a key that is not the identity":  func(e *design.Entity) { e.Layout.Key = []string{"from"} },
		"a key over a field":              func(e *design.Entity) { e.Fields[2].Name = "party" },
		"a key of the wrong type":         func(e *design.Entity) { e.Fields[0].Type = design.String },
	} {
		_, two := transfers()
		spoil(&two.Entities[0])
		if _, err := codec.Compile(two); !errors.As(err, new(design.Findings)) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
