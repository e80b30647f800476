package store_test

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/store"
	"github.com/keyshift-dev/keyshift/store/storetest"
)

func TestRangesAndFilters(t *testing.T) {
	t.Parallel()
	_, db := library(t)
	q, byTitle := store.Query(db, albumTracks, AlbumKey{ep.Token}), store.Query(db, tracksByTitle, AlbumKey{ep.Token})
	long := store.Matches(func(t Track) bool { return t.Length > 180 })
	for name, c := range map[string]struct {
		results store.Results[Track]
		want    []int
	}{
		"all":           {q.Results, []int{1, 2, 3, 4, 5}},
		"between":       {q.Between(2, 4).Results, []int{2, 3, 4}},
		"one":           {q.Between(2, 2).Results, []int{2}},
		"backwards":     {q.Between(4, 2).Results, nil},
		"open ends":     {q.After(1).Before(5).Desc().Results, []int{4, 3, 2}},
		"from":          {q.From(4).Results, []int{4, 5}},
		"to":            {q.To(2).Results, []int{1, 2}},
		"prefix":        {byTitle.Prefix("br").Results, []int{4, 3}},
		"function":      {q.Filter(long).Results, []int{1, 2, 5}},
		"field":         {q.Filter(store.Contains("track_title", "r")).Filter(long).Results, []int{1, 2, 5}},
		"key attribute": {byTitle.Filter(store.Less("track_title", "c")).Results, []int{5, 4, 3}},
		"only in a key": {q.Filter(store.Or(store.Equal("track_number", 1), store.AtLeast("track_number", 5))).Results, []int{1, 5}},
	} {
		t.Run(name, func(t *testing.T) {
			same(t, numbers(must(c.results.List(t.Context()))(t)), c.want)
			same(t, numbers(slices.Concat(paged(t, c.results, 1)...)), c.want)
		})
	}
}

func TestPages(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		_, db := library(t)
		q, ctx := store.Query(db, albumTracks, AlbumKey{ep.Token}), t.Context()
		same(t, pluck(paged(t, q.Results, 2), numbers), [][]int{{1, 2}, {3, 4}, {5}})
		same(t, pluck(paged(t, q.Desc().Results, 2), numbers), [][]int{{5, 4}, {3, 2}, {1}})
		same(t, pluck(paged(t, store.Query(db, tracksByTitle, AlbumKey{ep.Token}).Results, 2), numbers), [][]int{{5, 4}, {3, 1}, {2}})
		same(t, paged(t, store.Query(db, artistAlbums, Artist{"Meadow"}).Results, 2), [][]Album{otherAlbums[:2], otherAlbums[2:]})
		// A full last page has no cursor.
		same(t, paged(t, store.Query(db, labelAlbums, Label{"Shoreline"}).Results, 1), [][]Album{{ep}})

		var more []bool
		for page, err := range q.Pages(ctx, 2) {
			ok(t, err)
			more = append(more, page.Next != "")
		}
		same(t, more, []bool{true, true, false})
		var some []Track
		for track, err := range q.All(ctx) {
			ok(t, err)
			if some = append(some, track); len(some) == 3 {
				break
			}
		}
		same(t, some, epTracks[:3])
	})
}

func TestLoadAndFind(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		_, db := library(t)
		ctx := t.Context()
		same(t, must(store.Load(ctx, db, wholeAlbum, AlbumKey{ep.Token}))(t), AlbumPage{ep, epTracks})
		same(t, must(store.Load(ctx, db, wholeAlbum, AlbumKey{"ALBUM_2"}))(t), AlbumPage{Info: otherAlbums[0]})
		is(t, failure(store.Load(ctx, db, wholeAlbum, AlbumKey{"none"})), store.ErrNotFound, "whole_album")
		same(t, must(store.Find(ctx, db, artistAlbum, Artist{"Harbour"}))(t), ep)
		is(t, failure(store.Find(ctx, db, artistAlbum, Artist{"Meadow"})), store.ErrAmbiguous)
		is(t, failure(store.Find(ctx, db, artistAlbum, Artist{"none"})), store.ErrNotFound)
	})
}

func TestScans(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		_, db := library(t)
		ctx, table := t.Context(), store.Of(db, tracks).Consistent().Scan()
		sorted := func(pages ...[]Track) []int { return slices.Sorted(slices.Values(numbers(slices.Concat(pages...)))) }
		same(t, sorted(paged(t, table.Results, 2)...), []int{1, 2, 3, 4, 5})
		same(t, sorted(paged(t, table.Filter(store.BeginsWith("track_title", "br")).Results, 1)...), []int{3, 4})
		same(t, sorted(paged(t, store.ScanIndex(db, tracksByTitle).Filter(store.Equal("run_length", RunLength(46))).Results, 1)...), []int{3})
		same(t, len(slices.Concat(paged(t, store.ScanIndex(db, artistAlbums).Filter(store.Equal("genre_name", "Folk")).Results, 2)...)), 3)
		same(t, must(store.ScanIndex(db, labelAlbums).List(ctx))(t), []Album{ep})
		same(t, sorted(must(table.Segment(0, 2).List(ctx))(t), must(table.Segment(1, 2).List(ctx))(t)), []int{1, 2, 3, 4, 5})

		var mu sync.Mutex
		var tokens []string
		ok(t, store.Of(db, albums).Scan().Parallel(ctx, 3, func(a Album) error {
			mu.Lock()
			defer mu.Unlock()
			tokens = append(tokens, a.Token)
			return nil
		}))
		same(t, slices.Sorted(slices.Values(tokens)), []string{"ALBUM_1", "ALBUM_2", "ALBUM_3", "ALBUM_4"})
		is(t, table.Parallel(ctx, 2, func(Track) error { return store.ErrBusy }), store.ErrBusy)
	})
}

func TestItemsThatDoNotFit(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, db := library(t)
		ctx := t.Context()
		r.putRaw("music_items", row{"partition_key": "A", "sort_key": "TRACK_0000000000000001"})
		same(t, must(store.Query(db, albumTracks, AlbumKey{"A"}).List(ctx))(t), []Track{{Album: "A", Number: 1}})

		r.putRaw("music_items", row{"partition_key": "A", "sort_key": "TRACK_0000000000000002", "run_length": "private"})
		for _, err := range []error{
			failure(store.Query(db, albumTracks, AlbumKey{"A"}).List(ctx)), failure(store.Of(db, tracks).Scan().List(ctx)),
			failure(store.Of(db, tracks).Take(ctx, TrackKey{"A", 2})), failure(store.Of(db, tracks).Get(ctx, TrackKey{"A", 2})),
		} {
			is(t, err, store.ErrBadItem, `"run_length"`, "track_number=2")
			same(t, strings.Contains(err.Error(), "private"), false)
		}

		r.putRaw("music_items", row{"partition_key": ep.Token, "sort_key": "LYRICS_1"})
		r.proxy.ResetCounts()
		is(t, failure(store.Load(ctx, db, wholeAlbum, AlbumKey{ep.Token})), store.ErrUnknownItem, "LYRICS_1")
		same(t, r.proxy.Count("GetItem", r.LedgerName("music")), 1)
	})
}

func TestCursorsAreRefusedElsewhere(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, db := library(t)
		q, ctx := store.Query(db, albumTracks, AlbumKey{ep.Token}), t.Context()
		cursor := must(q.Page(ctx, 2, ""))(t).Next
		same(t, url.QueryEscape(cursor), cursor)
		same(t, r.requests(func() {
			for _, other := range []store.Results[Track]{
				store.Query(db, albumTracks, AlbumKey{"ALBUM_2"}).Results, store.Query(db, tracksByTitle, AlbumKey{ep.Token}).Results,
				q.Desc().Results, q.From(2).Results, store.Of(db, tracks).Scan().Results,
			} {
				is(t, failure(other.Page(ctx, 2, cursor)), store.ErrCursor)
			}
			for i := 1; i < len(cursor); i++ {
				is(t, failure(q.Page(ctx, 2, cursor[:i])), store.ErrCursor)
				is(t, failure(q.Page(ctx, 2, cursor[:i]+string(cursor[i]^1)+cursor[i+1:])), store.ErrCursor)
			}
			is(t, failure(q.Page(ctx, 2, "Aw"+cursor[2:])), store.ErrCursor, "later release", "format 3")
		}), nil)
		same(t, numbers(must(store.Query(r.open(music), albumTracks, AlbumKey{ep.Token}).Page(ctx, 9, cursor))(t).Items), []int{3, 4, 5})
	})
}

type Message struct {
	ID   string    `dynamodbav:"id"`
	From string    `dynamodbav:"from"`
	To   string    `dynamodbav:"to"`
	At   time.Time `dynamodbav:"at"`
	Size int       `dynamodbav:"size"`
	Tags []string  `dynamodbav:"tags,stringset,omitempty"`
	Note *string   `dynamodbav:"note"`
}

func TestMergedQueriesMatchAnOracle(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		type user struct {
			Name string `dynamodbav:"user"`
		}
		m := ap.NewModel("mail")
		messages := ap.NewEntity[Message, ID](m.Table("mail"), "message")
		involving := ap.NewQuery[user, time.Time](messages, "involving", ap.AnyOf("user", "from", "to"), ap.OrderBy("at"), ap.Shards(2))
		r, random, ctx := newRig(t, derive(t, m)), rand.New(rand.NewPCG(1, 1)), t.Context()
		db := r.open(m)
		at := func(n int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(n) * 250 * time.Millisecond).UTC() }
		var all []Message
		var ops []store.Op
		for i := range 50 {
			all = append(all, Message{ID: fmt.Sprint(i), From: fmt.Sprint(random.IntN(3)), To: fmt.Sprint(random.IntN(3)), At: at(random.IntN(30)), Size: i})
			ops = append(ops, store.Put(messages, all[i]))
		}
		ok(t, db.WriteBatch(ctx, ops...))
		r.proxy.Chaos(faults.Rates{ShortPage: 0.3, EmptyPage: 0.2})
		for i := range 6 {
			name, from, to := fmt.Sprint(i%3), at(random.IntN(8)), at(20+random.IntN(10))
			q := store.Query(db, involving, user{name}).From(from).Before(to).Filter(store.Greater("size", 4))
			want := slices.DeleteFunc(slices.Clone(all), func(m Message) bool {
				return m.From != name && m.To != name || m.At.Before(from) || !m.At.Before(to) || m.Size <= 4
			})
			order := func(a, b Message) int { return a.At.Compare(b.At) }
			if i%2 == 1 {
				q, order = q.Desc(), func(a, b Message) int { return b.At.Compare(a.At) }
			}
			for _, got := range [][]Message{slices.Concat(paged(t, q.Results, 3+i)...), must(q.List(ctx))(t)} {
				same(t, slices.IsSortedFunc(got, order), true)
				slices.SortFunc(got, func(a, b Message) int { return a.Size - b.Size })
				same(t, got, want)
			}
		}
		is(t, failure(store.ScanIndex(db, involving).List(ctx)), store.ErrInvalid, "scan the entity")
	})
}

// A condition goes to DynamoDB where it can, and is worked out in the client
// where a function is part of it.
func TestConditionsMeanTheSameInBothPlaces(t *testing.T) {
	t.Parallel()
	m := ap.NewModel("mail")
	messages := ap.NewEntity[Message, ID](m.Table("mail"), "message")
	db, ctx := storetest.Open(t, m), t.Context()
	stored := Message{ID: "m", From: "ann", At: time.Unix(1e9, 5e8).In(time.FixedZone("", -3600)), Size: 10, Tags: []string{"a", "b"}}
	ok(t, store.Of(db, messages).Put(ctx, stored))
	inClient := store.Matches(func(Message) bool { return true })
	for want, conditions := range map[bool][]store.Condition{
		true: {
			{}, store.And(), store.IfExists(), store.Has("from"), store.Equal("size", 10.0), store.Greater("size", 9), store.AtMost("size", 10),
			store.BeginsWith("from", "an"), store.Contains("from", "nn"), store.Contains("tags", "b"), store.Not(store.Equal("note", "x")),
			store.Equal("tags", []string{"b", "a"}), store.Equal("at", stored.At.UTC()), store.Greater("at", time.Unix(1e9, 0).UTC()), store.Not(store.Not(store.Less("from", "b"))),
		},
		false: {
			store.Or(), store.IfAbsent(), store.Has("note"), store.Less("size", 10), store.AtLeast("size", 11), store.Less("note", "z"),
			store.Contains("tags", "c"), store.Equal("tags", []string{"a"}), store.And(store.Has("from"), store.Or(store.Equal("to", "x"), store.Equal("size", 1))),
		},
	} {
		for i, c := range conditions {
			for _, c := range []store.Condition{c, store.And(c, inClient)} {
				err := db.Transact(ctx, store.Check(messages, ID{"m"}, c))
				if found := must(store.Of(db, messages).Scan().Filter(c).List(ctx))(t); (err == nil) != want || (len(found) == 1) != want {
					t.Errorf("condition %d that is %t: the check gave %v, and the filter %d records", i, want, err, len(found))
				}
			}
		}
	}
}

func TestViewsAndUnions(t *testing.T) {
	t.Parallel()
	type call struct {
		ID   string    `dynamodbav:"id"`
		From string    `dynamodbav:"from"`
		At   time.Time `dynamodbav:"at"`
	}
	type sender struct {
		From string `dynamodbav:"from"`
	}
	type recipient struct {
		To string `dynamodbav:"to"`
	}
	type summary struct {
		ID   string `dynamodbav:"id"`
		Size int    `dynamodbav:"size"`
	}
	type either struct {
		Message *Message
		Call    *call
	}
	m := ap.NewModel("mail")
	table := m.Table("mail")
	messages, calls := ap.NewEntity[Message, ID](table, "message"), ap.NewEntity[call, ID](table, "call")
	sent := ap.NewUnion[either, sender, time.Time](table, "sent", ap.OrderBy("at"))
	inbox := ap.NewView[summary, recipient, time.Time](messages, "inbox", ap.OrderBy("at"))
	db, ctx := storetest.Open(t, m), t.Context()
	first, last := Message{ID: "1", From: "a", To: "b", At: time.Unix(1, 0), Size: 7}, Message{ID: "3", From: "a", To: "b", At: time.Unix(3, 0)}
	between := call{"2", "a", time.Unix(2, 0)}
	ok(t, db.WriteBatch(ctx, store.Put(messages, last), store.Put(calls, between), store.Put(messages, first)))
	same(t, paged(t, store.Query(db, sent, sender{"a"}).Results, 2), [][]either{{{Message: &first}, {Call: &between}}, {{Message: &last}}})
	q := store.Query(db, inbox, recipient{"b"})
	same(t, must(q.List(ctx))(t), []summary{{"1", 7}, {"3", 0}})
	same(t, must(q.Filter(store.Greater("size", 0)).List(ctx))(t), []summary{{"1", 7}})
	is(t, failure(q.Filter(store.Equal("from", "a")).List(ctx)), store.ErrInvalid, `"from"`, "view")
	is(t, failure(store.Query(db, sent, sender{"a"}).Filter(store.Has("from")).List(ctx)), store.ErrInvalid)
}

func TestConditionTooLongForDynamoDB(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, db := library(t)
		var titles []store.Condition
		for i := range 400 {
			titles = append(titles, store.Equal("track_title", strconv.Itoa(i)))
		}
		all, ctx := store.Of(db, tracks), t.Context()
		long := store.Or(append(titles, store.Equal("track_title", epTracks[0].Title))...)
		r.proxy.On(faults.Match{When: func(request faults.Request) bool { return request.Contains(":300") }}, faults.Fail("ValidationException", "too long"))
		same(t, must(all.Scan().Filter(long).List(ctx))(t), epTracks[:1])
		ok(t, all.Put(ctx, epTracks[0], long))
		is(t, all.Put(ctx, epTracks[1], long), store.ErrConditionFailed)
	})
}

func TestViewLeavesOutExpiredRecords(t *testing.T) {
	t.Parallel()
	type session struct {
		User
		Expires int64 `dynamodbav:"expires"`
	}
	m := newModel[session, ID]("sessions", "session", ap.Expiry("expires"))
	emails := ap.NewView[Email, InCity, ap.Unordered](m.entity, "emails")
	db, ctx, now := storetest.Open(t, m.Model), t.Context(), time.Now().Unix()
	ok(t, db.WriteBatch(ctx, store.Put(m.entity, session{User{"1", "over", "Lima"}, now - 60}), store.Put(m.entity, session{User{"2", "live", "Lima"}, now + 3600})))
	same(t, must(store.Query(db, emails, InCity{"Lima"}).List(ctx))(t), []Email{{"live"}})
}
