package store_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/store"
	"github.com/keyshift-dev/keyshift/store/storetest"
)

func TestMusicItemsLayout(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		d := derive(t, music)
		same(t, len(d.Tables[0].Indexes), 4)
		r, ctx := newRig(t, d), t.Context()
		db := r.open(music)
		ok(t, db.Transact(ctx, store.Put(albums, ep), store.Put(albums, otherAlbums[0]), store.Put(tracks, Track{"ALBUM_1", 26, "z", 208}),
			store.Put(playlists, Playlist{"PLAYLIST_1", "Calm", []string{"ALBUM_1/1a"}, 1})))
		same(t, r.dump("music_items"), []string{
			"album_title=Low Tide artist_name=Harbour genre_name=Ambient label_name=L_Shoreline partition_key=ALBUM_1 release_date=2020-02-21 sort_key=INFO_",
			"album_title=Second artist_name=Meadow genre_name=Folk partition_key=ALBUM_2 release_date=1999-01-01 sort_key=INFO_",
			"partition_key=ALBUM_1 run_length=PT3M28S sort_key=TRACK_000000000000001a track_title=z",
			"partition_key=PLAYLIST_1 playlist_name=Calm playlist_tracks=[ALBUM_1/1a] playlist_version=1 sort_key=INFO_",
		})

		r.putRaw("music_items", row{"partition_key": "ALBUM_9", "sort_key": "TRACK_0000000000000001", "track_title": "raw", "run_length": "PT1M2S"})
		same(t, must(store.Of(db, tracks).Get(ctx, TrackKey{"ALBUM_9", 1}))(t), Track{"ALBUM_9", 1, "raw", 62})
		same(t, must(store.Of(db, albums).Get(ctx, AlbumKey{"ALBUM_1"}))(t), ep)
	})
}

func TestPutGetTake(t *testing.T) {
	t.Parallel()
	all, key, ctx := store.Of(storetest.Open(t, music), albums).Consistent(), AlbumKey{ep.Token}, t.Context()
	ok(t, all.Put(ctx, ep, store.IfAbsent()))
	is(t, all.Put(ctx, ep, store.IfAbsent()), store.ErrConditionFailed, `put album{album_token="ALBUM_1"}`)
	same(t, must(all.Get(ctx, key))(t), ep)
	is(t, all.Delete(ctx, key, store.Equal("genre_name", "Folk")), store.ErrConditionFailed)
	same(t, must(all.Take(ctx, key))(t), ep)
	is(t, failure(all.Get(ctx, key)), store.ErrNotFound)
	is(t, failure(all.Take(ctx, key)), store.ErrNotFound)
	ok(t, all.Delete(ctx, key))
	is(t, all.Delete(ctx, key, store.IfExists()), store.ErrConditionFailed)
}

func TestCallersOwnVersion(t *testing.T) {
	t.Parallel()
	lists, ctx := store.Of(storetest.Open(t, music), playlists), t.Context()
	ok(t, lists.Put(ctx, Playlist{Token: "P", Name: "one", Version: 1}))
	next := Playlist{Token: "P", Name: "two", Version: 2}
	ok(t, lists.Put(ctx, next, store.Equal("playlist_version", 1)))
	is(t, lists.Put(ctx, next, store.Equal("playlist_version", 1)), store.ErrConditionFailed)
}

func TestSharedKeyKeepsAnotherEntitysItem(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		_, db := library(t)
		lists, ctx := store.Of(db, playlists), t.Context()
		is(t, lists.Put(ctx, Playlist{Token: ep.Token, Name: "clash"}), store.ErrTaken, "album")
		is(t, db.WriteBatch(ctx, store.Put(playlists, Playlist{Token: ep.Token, Name: "clash"})), store.ErrTaken)
		is(t, failure(lists.Get(ctx, PlaylistKey{ep.Token})), store.ErrNotFound)
		is(t, lists.Add(ctx, PlaylistKey{ep.Token}, "playlist_version", 1), store.ErrNotFound)
		ok(t, lists.Delete(ctx, PlaylistKey{ep.Token}))
		same(t, must(store.Of(db, albums).Get(ctx, AlbumKey{ep.Token}))(t), ep)
	})
}

func TestVersionsAndTimestamps(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, notebook)), t.Context()
		now := time.Date(2030, 1, 2, 3, 4, 5, 600_000_000, time.UTC)
		db := r.open(notebook, store.Clock(func() time.Time { return now }))
		all, note := store.Of(db, notes), Note{ID: "n", Text: "one"}
		ok(t, all.Save(ctx, &note))
		same(t, note, Note{ID: "n", Text: "one", Version: 1, Created: now, Updated: now})
		same(t, r.dump("notes", "created", "updated"), []string{"2030-01-02T03:04:05.600Z 2030-01-02T03:04:05.600Z"})

		stale, created := note, now
		now = now.Add(time.Hour)
		is(t, all.Put(ctx, note, store.Equal("text", "other")), store.ErrConditionFailed)
		ok(t, db.Transact(ctx, store.Save(notes, &note, store.Equal("text", "one"))))
		same(t, note, Note{ID: "n", Text: "one", Version: 2, Created: created, Updated: now})
		is(t, all.Put(ctx, stale), store.ErrStaleVersion)
		is(t, all.Put(ctx, Note{ID: "n"}), store.ErrStaleVersion)
		is(t, all.Put(ctx, Note{ID: "gone", Version: 3}), store.ErrStaleVersion)

		ok(t, all.Put(ctx, Note{ID: "n", Version: 2}))
		now = now.Add(time.Hour)
		ok(t, all.Add(ctx, ID{"n"}, "views", 5))
		same(t, must(all.Get(ctx, ID{"n"}))(t), Note{ID: "n", Views: 5, Version: 4, Created: created, Updated: now})
		same(t, must(all.Update(ctx, ID{"n"}, func(n *Note) error { n.Text = "x"; return nil }))(t).Version, 5)
		same(t, must(all.Update(ctx, ID{"n"}, func(*Note) error { return nil }))(t).Version, 5)
	})
}

func TestExpiredRecordsAreAbsent(t *testing.T) {
	t.Parallel()
	now, ctx := time.Now(), t.Context()
	all := store.Of(storetest.Open(t, notebook, store.Clock(func() time.Time { return now })), notes)
	ok(t, all.Put(ctx, Note{ID: "brief", Text: "old", Expires: now.Add(time.Hour)}))
	ok(t, all.Put(ctx, Note{ID: "lasting"}))
	same(t, len(must(all.Scan().Filter(store.Greater("expires", now)).List(ctx))(t)), 1)

	now = now.Add(2 * time.Hour)
	is(t, failure(all.Get(ctx, ID{"brief"})), store.ErrNotFound)
	is(t, all.Add(ctx, ID{"brief"}, "views", 1), store.ErrNotFound)
	is(t, all.Put(ctx, Note{ID: "brief", Version: 1}), store.ErrStaleVersion)
	is(t, all.Delete(ctx, ID{"brief"}, store.IfExists()), store.ErrConditionFailed)
	same(t, pluck(must(all.Scan().List(ctx))(t), func(n Note) string { return n.ID }), []string{"lasting"})
	ok(t, all.Put(ctx, Note{ID: "brief", Text: "new"}, store.IfAbsent()))
	same(t, must(all.Get(ctx, ID{"brief"}))(t).Text, "new")
}

func TestRequestCounts(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, db := library(t)
		all, key, ctx := store.Of(db, tracks), TrackKey{ep.Token, 1}, t.Context()
		ok(t, store.Of(db, playlists).Put(ctx, Playlist{Token: "P", Name: "p"}))
		for _, c := range []struct {
			want string
			call func() error
		}{
			{"GetItem", func() error { return failure(all.Get(ctx, key)) }},
			{"PutItem", func() error { return all.Put(ctx, epTracks[0]) }},
			{"PutItem", func() error { return store.Of(db, albums).Put(ctx, ep) }},
			{"TransactWriteItems", func() error { return all.Put(ctx, trackOf("new", 1), store.IfAbsent()) }},
			{"TransactWriteItems", func() error { return store.Of(db, playlists).Add(ctx, PlaylistKey{"P"}, "playlist_version", 1) }},
			{"DeleteItem", func() error { return all.Delete(ctx, TrackKey{"new", 1}) }},
			{"Query", func() error { return failure(store.Query(db, albumTracks, AlbumKey{ep.Token}).Page(ctx, 2, "")) }},
			{"Query", func() error { return failure(store.Query(db, artistAlbums, Artist{"Meadow"}).Page(ctx, 3, "")) }},
			{"Query", func() error { return failure(store.Load(ctx, db, wholeAlbum, AlbumKey{ep.Token})) }},
			{"GetItem TransactWriteItems", func() error {
				return failure(all.Update(ctx, key, func(t *Track) error { t.Title = "x"; return nil }))
			}},
		} {
			same(t, strings.Join(r.requests(func() { ok(t, c.call()) }), " "), c.want)
		}
		plain := store.Of(r.open(music, store.PlainWrites()), tracks)
		same(t, r.requests(func() {
			ok(t, plain.Put(ctx, trackOf("new", 1), store.IfAbsent()))
			must(plain.Update(ctx, key, func(t *Track) error { t.Title = "y"; return nil }))(t)
		}), []string{"PutItem", "GetItem", "UpdateItem"})
	})
}

func TestConsumedCapacityOnlyWhenAsked(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, db := library(t)
		for _, request := range r.proxy.Log() {
			same(t, request.Contains("ReturnConsumedCapacity"), false)
		}
		ctx, meter := store.WithMeter(t.Context())
		must(store.Of(db, tracks).Consistent().Get(ctx, TrackKey{ep.Token, 1}))(t)
		must(store.Query(db, albumTracks, AlbumKey{ep.Token}).List(ctx))(t)
		ok(t, store.Of(db, playlists).Put(ctx, Playlist{Token: "P", Name: "p"}))
		read, write := meter.Units()
		same(t, []float64{read, write}, []float64{1.5, 1})
	})
}

type Profile struct {
	ID    string `dynamodbav:"id"`
	City  string `dynamodbav:"city"`
	Score int    `dynamodbav:"score"`
	Ratio float64
	Inner struct{ Known string }
	Blob  []byte
	Any   any
}

type InCity struct {
	City string `dynamodbav:"city"`
}

var (
	people   = ap.NewModel("people")
	profiles = ap.NewEntity[Profile, ID](people.Table("people"), "profile")
	topOf    = ap.NewQuery[InCity, int](profiles, "top", ap.OrderBy("score"))
)

// amend adds attributes to the one item of a table, as a foreign writer would.
func (r *rig) amend(table string, extra row) {
	r.t.Helper()
	var item row
	ok(r.t, attributevalue.UnmarshalMapWithOptions(r.items(table)[0], &item, func(o *attributevalue.DecoderOptions) { o.UseNumber = true }))
	maps.Copy(item, extra)
	r.putRaw(table, item)
}

func TestUpdateKeepsWhatTheStructCannotHold(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, people)), t.Context()
		db := r.open(people)
		all, digits := store.Of(db, profiles), attributevalue.Number("0.12345678901234567890123456789012345678")
		ok(t, all.Put(ctx, Profile{ID: "a", City: "Lima", Blob: []byte{1}}))
		r.amend("people", row{"Ratio": digits, "Any": digits, "CITY": "shouted", "Inner": row{"Known": "k", "unknown": "u"}})

		gate := faults.NewGate()
		r.proxy.On(faults.Match{Op: "TransactWriteItems", Times: 1}, faults.HoldRequest(gate))
		wait := background(func() error {
			return failure(all.Update(ctx, ID{"a"}, func(p *Profile) error { p.Inner.Known, p.Blob[0], p.Score = p.City, 2, 7; return nil }))
		})
		<-gate.Arrived()
		r.amend("people", row{"late": "arrival"})
		gate.Release()
		ok(t, wait())

		must(all.Update(ctx, ID{"a"}, func(p *Profile) error { p.ID = "b"; return nil }))(t)
		same(t, r.dump("people", "id", "Ratio", "CITY", "Inner", "Blob", "late"), []string{"b " + string(digits) + " shouted map[Known:Lima unknown:u] [2] arrival"})
		ok(t, all.Add(ctx, ID{"b"}, "score", 3))
		top := must(store.Query(db, topOf, InCity{"Lima"}).Between(10, 10).List(ctx))(t)
		same(t, pluck(top, func(p Profile) any { return p.Any }), []any{digits})
	})
}

func TestUpdateRefusals(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		_, db := library(t)
		all, ctx, own := store.Of(db, tracks), t.Context(), errors.New("the caller's own")
		is(t, failure(all.Update(ctx, TrackKey{ep.Token, 1}, func(t *Track) error { t.Number = 2; return nil })), store.ErrTaken)
		is(t, failure(all.Update(ctx, TrackKey{ep.Token, 1}, func(t *Track) error { t.Title = "x"; return own })), own)
		is(t, failure(all.Update(ctx, TrackKey{ep.Token, 9}, func(*Track) error { return nil })), store.ErrNotFound)
		same(t, must(store.Query(db, albumTracks, AlbumKey{ep.Token}).List(ctx))(t), epTracks)
	})
}

func TestConcurrentCounters(t *testing.T) {
	t.Parallel()
	all, ctx := store.Of(storetest.Open(t, notebook), notes), t.Context()
	var wg sync.WaitGroup
	for range 6 {
		wg.Go(func() {
			for range 3 {
				_, err := all.Upsert(ctx, ID{"n"}, func(n *Note) error { n.Views++; return nil })
				if err = errors.Join(err, all.Add(ctx, ID{"n"}, "views", 100)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	note := must(all.Consistent().Get(ctx, ID{"n"}))(t)
	same(t, []int{note.Views, note.Version}, []int{1818, 36})
}

func TestItemsWithManyAttributes(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		ctx, extra := t.Context(), row{}
		for i := range 400 {
			extra[fmt.Sprint("extra", i)] = i
		}
		r := newRig(t, derive(t, people))
		all := store.Of(r.open(people), profiles)
		ok(t, all.Put(ctx, Profile{ID: "a", City: "Lima"}))
		r.amend("people", extra)
		must(all.Update(ctx, ID{"a"}, func(p *Profile) error { p.City = "Quito"; return nil }))(t)
		is(t, failure(all.Update(ctx, ID{"a"}, func(p *Profile) error { p.ID = "b"; return nil })), store.ErrTooLarge, "version field")
		same(t, r.dump("people", "id", "city", "extra399"), []string{"a Quito 399"})

		r = newRig(t, derive(t, notebook))
		versioned := store.Of(r.open(notebook), notes)
		ok(t, versioned.Put(ctx, Note{ID: "a"}))
		r.amend("notes", extra)
		must(versioned.Update(ctx, ID{"a"}, func(n *Note) error { n.ID = "b"; return nil }))(t)
		same(t, r.dump("notes", "id", "extra399"), []string{"b 399"})
	})
}

func TestBadInputSendsNothing(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, db := library(t)
		all, ctx := store.Of(db, tracks), t.Context()
		var many, heavy []store.Op
		for i := range 101 {
			many = append(many, store.Delete(tracks, TrackKey{"a", i}))
		}
		for i := range 11 {
			heavy = append(heavy, store.Put(playlists, Playlist{Token: fmt.Sprint(i), Name: strings.Repeat("x", 390<<10)}))
		}
		same(t, r.requests(func() {
			is(t, all.Put(ctx, Track{Title: "t"}), store.ErrInvalid, `"album_token"`, "empty")
			is(t, failure(all.Get(ctx, TrackKey{})), store.ErrInvalid, `"album_token"`)
			is(t, failure(all.Update(ctx, TrackKey{"a", -1}, nil)), store.ErrInvalid, `"track_number"`)
			is(t, all.Put(ctx, Track{Album: "a"}), store.ErrInvalid, `"track_title"`)
			is(t, all.Put(ctx, trackOf(strings.Repeat("k", 2049), 1)), store.ErrTooLarge, `"album_token"`)
			is(t, all.Put(ctx, trackOf("\xff", 1)), store.ErrInvalid, `"album_token"`, "UTF-8")
			is(t, store.Of(db, playlists).Put(ctx, Playlist{Token: "p", Name: strings.Repeat("x", 400<<10)}), store.ErrTooLarge, `"playlist_name"`)
			is(t, db.Transact(ctx, many...), store.ErrTooLarge, "101 items")
			is(t, db.Transact(ctx, heavy...), store.ErrTooLarge, "4 MB")
			is(t, db.Transact(ctx, many[0], many[0]), store.ErrInvalid, "operation 2", "same record")
			is(t, db.Transact(ctx, store.Op{}), store.ErrInvalid)
			is(t, all.Put(ctx, epTracks[0], store.Equal("Title", "x")), store.ErrInvalid, `"Title"`)
			is(t, all.Put(ctx, epTracks[0], store.Equal("track_title", 1)), store.ErrInvalid, "another type")
			is(t, all.Put(ctx, epTracks[0], store.Matches(func(*Track) bool { return true })), store.ErrInvalid, "*store_test.Track")
			is(t, all.Put(ctx, epTracks[0], store.Matches(func(Playlist) bool { return true })), store.ErrInvalid, "Playlist")
			is(t, failure(store.Query(db, albumTracks, AlbumKey{strings.Repeat("k", 2049)}).List(ctx)), store.ErrTooLarge, `"album_token"`)
			is(t, all.Add(ctx, TrackKey{"a", 1}, "track_title", 1), store.ErrInvalid, "number field")
			is(t, failure(store.Query(db, albumTracks, AlbumKey{}).List(ctx)), store.ErrInvalid, `"album_token"`)
			is(t, failure(store.Query(db, albumTracks, AlbumKey{"a"}).Prefix("1").List(ctx)), store.ErrInvalid, "prefix")
			is(t, failure(store.Query(db, albumTracks, AlbumKey{"a"}).Page(ctx, -1, "")), store.ErrInvalid)
			is(t, failure(all.Scan().Segment(2, 2).List(ctx)), store.ErrInvalid, "segment")
			is(t, store.Of(db, notes).Put(ctx, Note{ID: "n"}), store.ErrInvalid, "not part of the model music")
		}), nil)
		item, _ := errors.AsType[*design.ItemError](all.Put(ctx, Track{Title: "t"}))
		same(t, item.Field, "album_token")
	})
}

func TestOpenRefusals(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, notebook)), t.Context()
		is(t, failure(store.Open(ctx, r.Client, music, r.Stage.Stage)), store.ErrNoDesign, "migrate up")
		is(t, failure(store.Open(ctx, r.Client, notebook, design.Stage{})), store.ErrInvalid)

		faulty := ap.NewModel("notebook")
		ap.NewEntity[Note, AlbumKey](faulty.Table("notes"), "note")
		if found, _ := errors.AsType[design.Findings](failure(store.Open(ctx, r.Client, faulty, r.Stage.Stage))); !strings.Contains(found.Error(), "album_token") {
			t.Errorf("a key field that the record lacks gave %v", found)
		}
		r.putRaw("notebook-ledger", row{"pk": "route", "sk": "route", "format": 99})
		is(t, failure(store.Open(ctx, r.Client, notebook, r.Stage.Stage)), store.ErrNewerLedger)
	})
}

func TestOddNamesAndSeparators(t *testing.T) {
	t.Parallel()
	type key struct {
		Agent string `dynamodbav:"agent"`
		Token string `dynamodbav:"tOkEn"`
	}
	type agent struct {
		Agent string `dynamodbav:"agent"`
	}
	type odd struct {
		key
		Counter int    `dynamodbav:"counter"`
		Dotted  string `dynamodbav:"a.b[0] #:é"`
	}
	m := ap.NewModel("odd")
	entity := ap.NewEntity[odd, key](m.Table("reserved_words"), "odd")
	byAgent := ap.NewQuery[agent, string](entity, "by_agent", ap.OrderBy("tOkEn"))
	db, ctx := storetest.Open(t, m), t.Context()
	tokens := []string{"New", "New York", "New#", "New$23", "Niger", "Nigeria", "日本"}
	for _, token := range tokens {
		k := key{"a#b", token}
		ok(t, store.Of(db, entity).Put(ctx, odd{key: k}, store.IfAbsent()))
		ok(t, store.Of(db, entity).Add(ctx, k, "counter", 1))
		must(store.Of(db, entity).Update(ctx, k, func(o *odd) error { o.Dotted = ":v"; return nil }))(t)
	}
	found := must(store.Query(db, byAgent, agent{"a#b"}).Filter(store.Equal("counter", 1)).Filter(store.Equal("a.b[0] #:é", ":v")).List(ctx))(t)
	same(t, pluck(found, func(o odd) string { return o.Token }), tokens)
}

func TestTableWithNoSortKey(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		type short struct {
			Short string `dynamodbav:"short_url"`
		}
		type alias struct {
			Short       string `dynamodbav:"short_url"`
			Destination string `dynamodbav:"destination_url"`
		}
		m := ap.NewModel("shortener")
		aliases := ap.NewEntity[alias, short](m.Table("alias_items", ap.NaturalKeys()), "alias")
		r, ctx := newRig(t, derive(t, m)), t.Context()
		all := store.Of(r.open(m), aliases)
		ok(t, all.Put(ctx, alias{"s", "https://example.com/1"}, store.IfAbsent()))
		is(t, all.Put(ctx, alias{"s", "https://example.com/2"}, store.IfAbsent()), store.ErrConditionFailed)
		is(t, failure(all.Get(ctx, short{"other"})), store.ErrNotFound)
		same(t, r.dump("alias_items"), []string{"destination_url=https://example.com/1 short_url=s"})
	})
}
