package accesspatterns_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/google/go-cmp/cmp"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// wantItem checks that a record is stored as exactly this item of strings, and
// that the item gives the record back.
func wantItem[T any](t *testing.T, h design.History, entity string, record T, want map[string]string) {
	t.Helper()
	compiled, err := codec.Compile(&h.Head().Design)
	if err != nil {
		t.Fatal(err)
	}
	in, err := attributevalue.MarshalMap(record)
	if err != nil {
		t.Fatal(err)
	}
	items, err := compiled.Entity(entity).Encode(in)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for name, v := range items[0].Item {
		value, _ := design.ValueOf(v)
		got[name] = value.Text
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", entity, diff)
	}
	form, err := compiled.Identify(items[0].Form.Table.Name, items[0].Item)
	if err != nil {
		t.Fatal(err)
	}
	if out, err := form.Decode(items[0].Item); err != nil || form.Entity.ID != entity || !ddb.EqualItems(in, out) {
		t.Errorf("%s reads back as the %s %v, %v", entity, form, out, err)
	}
}

func TestTempestMusicItems(t *testing.T) {
	type (
		albumKey struct {
			Album string `dynamodbav:"album_token"`
		}
		album struct {
			albumKey
			Title string `dynamodbav:"album_title"`
			Label string `dynamodbav:"label_name,omitempty"`
		}
		trackKey struct {
			albumKey
			Number int `dynamodbav:"track_number"`
		}
		track struct {
			trackKey
			Title string `dynamodbav:"track_title"`
		}
		playlistKey struct {
			Token string `dynamodbav:"playlist_token"`
		}
		playlist struct {
			playlistKey
			Name string `dynamodbav:"playlist_name"`
		}
	)
	model := ap.NewModel("music")
	table := model.Table("music_items", ap.Existing(), ap.Key(ap.S("partition_key"), ap.S("sort_key")),
		ap.GSI("genre_album_index", ap.S("genre_name"), ap.S("partition_key")),
		ap.GSI("label_album_index", ap.S("label_name"), ap.S("partition_key")),
		ap.LSI("album_track_title_index", ap.S("track_title")))
	albums := ap.NewEntity[album, albumKey](table, "album",
		ap.Template("partition_key", "{album_token}"), ap.Template("sort_key", "INFO_"),
		ap.Template("label_name", "L_{label_name}"), ap.KeyOnly("album_token"), ap.Has("album_title"))
	tracks := ap.NewEntity[track, trackKey](table, "track",
		ap.Template("partition_key", "{album_token}"), ap.Template("sort_key", "TRACK_{track_number:hex16}"),
		ap.KeyOnly("album_token", "track_number"))
	ap.NewEntity[playlist, playlistKey](table, "playlist",
		ap.Template("partition_key", "{playlist_token}"), ap.Template("sort_key", "INFO_"),
		ap.KeyOnly("playlist_token"), ap.Has("playlist_name"))
	ap.NewQuery[albumKey, int](tracks, "tracks", ap.OrderBy("track_number"))
	ap.NewQuery[albumKey, string](tracks, "by_title", ap.OrderBy("track_title"), ap.Consistent())
	ap.NewQuery[struct {
		Label string `dynamodbav:"label_name"`
	}, string](albums, "by_label", ap.OrderBy("album_token"))
	ap.NewCollection[albumKey, parentOf[album, track]](table, "whole_album")

	h := freeze(t, model, nil)
	wantEqual(t, len(h.Head().Design.Tables[0].Indexes), 3)
	wantEqual(t, strings.Join(codes(model.Check(h)), " "), "pattern-filtered") // a playlist may have an album's token
	wantSteps(t, h, contract(t, model, h))
	wantItem(t, h, "album", album{albumKey{"A1"}, "Kind", "Blue"},
		map[string]string{"partition_key": "A1", "sort_key": "INFO_", "album_title": "Kind", "label_name": "L_Blue"})
	wantItem(t, h, "album", album{albumKey{"A2"}, "Own", ""}, map[string]string{"partition_key": "A2", "sort_key": "INFO_", "album_title": "Own"})
	wantItem(t, h, "track", track{trackKey{albumKey{"A1"}, 26}, "So"},
		map[string]string{"partition_key": "A1", "sort_key": "TRACK_000000000000001a", "track_title": "So"})
	wantItem(t, h, "playlist", playlist{playlistKey{"P1"}, "Mix"}, map[string]string{"partition_key": "P1", "sort_key": "INFO_", "playlist_name": "Mix"})
}

type (
	bought struct{ Order, Product, Customer, Date string }
	billed struct{ Order, Invoice, Customer, Date string }
)

// adopted pins two entities that share an overloaded index, each by its prefix.
func adopted(boughtPrefix, billedPrefix string) (*ap.Model, *ap.Table) {
	m := ap.NewModel("shop")
	table := m.Table("OnlineShop", ap.Existing(), ap.Key(ap.S("PK"), ap.S("SK")),
		ap.GSI("GSI2", ap.S("GSI2-PK"), ap.S("GSI2-SK")), ap.GSI("ByType", ap.S("EntityType")))
	shared := []ap.EntityOption{ap.Template("PK", "o#{Order}"), ap.Template("GSI2-PK", "c#{Customer}"), ap.KeyOnly("Order", "Customer")}
	items := ap.NewEntity[bought, struct{ Order, Product string }](table, "item", append(shared, ap.Mark("EntityType", "orderItem"),
		ap.Template("SK", "p#{Product}"), ap.Template("GSI2-SK", boughtPrefix+"{Date}"), ap.KeyOnly("Product", "Date"))...)
	ap.NewEntity[billed, struct{ Order, Invoice string }](table, "invoice", append(shared, ap.Mark("EntityType", "invoice"),
		ap.Template("SK", "i#{Invoice}"), ap.Template("GSI2-SK", billedPrefix+"{Date}"), ap.KeyOnly("Invoice"))...)
	ap.NewQuery[byCustomer, string](items, "bought", ap.OrderBy("Date"))
	return m, table
}

func activity(table *ap.Table) {
	ap.NewUnion[struct {
		Bought *bought
		Billed *billed
	}, byCustomer, string](table, "activity", ap.OrderBy("Date"))
}

func TestAnAdoptedTableGainsAPattern(t *testing.T) {
	m, table := adopted("p#", "i#")
	h := freeze(t, m, nil)
	wantItem(t, h, "item", bought{"1", "2", "3", "2020"},
		map[string]string{"PK": "o#1", "SK": "p#2", "GSI2-PK": "c#3", "GSI2-SK": "p#2020", "EntityType": "orderItem"})
	activity(table)
	next := freeze(t, m, h)
	wantSteps(t, h, next, "Serve activity from gsi1 of OnlineShop, in one request")
	wantEqual(t, keys(next, "item", "GSI2"), keys(h, "item", "GSI2"))

	// A derived entity fits beside the pinned ones.
	ap.NewEntity[customer, byCustomer](table, "customer")
	wantSteps(t, next, freeze(t, m, next), "Store customer in OnlineShop")
}

func TestADerivedIndexDiffersFromAPinnedOneInMoreThanCase(t *testing.T) {
	m := ap.NewModel("shop")
	table := m.Table("shop", ap.Existing(), ap.Key(ap.S("Order"), ap.S("Product")), ap.GSI("GSI1", ap.S("Date")))
	ap.NewQuery[byCustomer, string](ap.NewEntity[bought, struct{ Order, Product string }](table, "item"), "bought", ap.OrderBy("Date"))
	wantEqual(t, freeze(t, m, nil).Head().Design.Tables[0].Indexes[1].Name, "gsi2")
}

func TestAChangedTemplateGetsAnotherIndex(t *testing.T) {
	m, _ := adopted("p#", "i#")
	h := freeze(t, m, nil)
	m, table := adopted("", "")
	activity(table)
	next := freeze(t, m, h)
	wantSteps(t, h, next, "Serve activity from GSI2-2")
	done := contract(t, m, next)
	wantSteps(t, next, done, "Take item out of GSI2.")
	wantSteps(t, done, freeze(t, m, done))
	wantItem(t, done, "item", bought{"1", "2", "3", "2020"},
		map[string]string{"PK": "o#1", "SK": "p#2", "GSI2-2-pk1": "c#3", "GSI2-2-sk1": "2020", "EntityType": "orderItem"})
}

func TestAChangedPinnedKeyGetsAnotherTable(t *testing.T) {
	type entry struct{ DeviceID, State, Date string }
	before := ap.NewModel("log")
	ap.NewEntity[entry, struct{ DeviceID, Date string }](before.Table("Log", ap.Existing(), ap.Key(ap.S("DeviceID"), ap.S("Date"))), "entry")
	h := freeze(t, before, nil)
	after := func(options ...ap.TableOption) *ap.Model {
		m := ap.NewModel("log")
		table := m.Table("Log", append(options, ap.Key(ap.S("DeviceID"), ap.S("State#Date")))...)
		ap.NewEntity[entry, entry](table, "entry", ap.Template("State#Date", "{State}#{Date}"))
		return m
	}
	refused(t, after(ap.Existing()), h, ap.NextOptions{}, "table-existing")
	next := freeze(t, after(), h)
	wantEqual(t, next.Head().Design.Table("Log").Existing, true)
	wantEqual(t, next.Head().Design.Table("Log-2").Existing, false)
	wantItem(t, next, "entry", entry{"d#1", "WARN", "2020"}, map[string]string{"DeviceID": "d#1", "State": "WARN", "Date": "2020", "State#Date": "WARN#2020"})
}

func TestPinnedCopiesAndSparseIndexes(t *testing.T) {
	type match struct{ Home, Away, Date, State string }
	m := ap.NewModel("league")
	table := m.Table("matches", ap.Key(ap.S("team"), ap.S("Date")), ap.GSI("Live", ap.S("live"), ap.S("Date")))
	e := ap.NewEntity[match, struct{ Home, Date string }](table, "match",
		ap.Copy("", ap.Template("team", "{Home}"), ap.Mark("home", true), ap.Template("live", "yes"), ap.Sparse("Live", ap.Where("State", "on"))),
		ap.Copy("away", ap.Template("team", "{Away}"), ap.Mark("home", false)))
	ap.NewQuery[struct{ Team string }, string](e, "played", ap.AnyOf("Team", "Home", "Away"), ap.OrderBy("Date"), ap.OneRequest())
	ap.NewQuery[ap.All, string](e, "live", ap.Where("State", "on"), ap.OrderBy("Date"))
	h := freeze(t, m, nil)
	wantEqual(t, len(h.Head().Design.Tables[0].Indexes), 1)
	wantEqual(t, len(h.Head().Design.Entities[0].Layout.Copies), 2)
	wantItem(t, h, "match", match{"A", "B", "1", "on"}, map[string]string{"team": "A", "Home": "A", "Away": "B", "Date": "1", "State": "on", "home": "true", "live": "yes"})
}

func TestSentinelsAreFrozen(t *testing.T) {
	t.Parallel()
	type claim struct{ Claim string }
	release := func(options ...ap.EntityOption) *ap.Model {
		m := ap.NewModel("club")
		table := m.Table("members")
		ap.NewEntity[member, struct{ ID string }](table, "member", options...)
		ap.NewEntity[claim, claim](table, "unique")
		return m
	}
	m := release(ap.Sentinel("unique", ap.Template("Claim", "email#{Email}")))
	h, err := m.Next(firstStep(t, release()), "unique", ap.NextOptions{})
	if err != nil || len(h) != 2 || len(h.Head().Design.Entity("member").Sentinels) != 1 || m.Check(h) != nil {
		t.Fatalf("got %d steps, %v and %v", len(h), err, m.Check(h))
	}
	if said := strings.Join(h.Head().Changes, " "); !strings.Contains(said, "Keep a record of unique with Claim = email#{Email} for each member.") {
		t.Errorf("the step says %q", said)
	}
	for want, option := range map[string]ap.EntityOption{
		`sentinel of "nobody"`:        ap.Sentinel("nobody"),
		`sentinel of "member"`:        ap.Sentinel("member", ap.Template("ID", "{Email}")),
		`key fields ["Claim"]`:        ap.Sentinel("unique"),
		`"Mail", which is no field`:   ap.Sentinel("unique", ap.Template("Claim", "{Mail}")),
		`"Owner", which is no field `: ap.Sentinel("unique", ap.Template("Claim", "{Email}"), ap.Template("Owner", "{ID}")),
	} {
		if err := release(option).Check(nil).Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
