package store_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/store"
	"github.com/keyshift-dev/keyshift/store/storetest"
)

// Each fault strikes once more than there are batches, and so meets a remainder. It spares
// a remainder of one, so there are enough batches that not all leave just one.
func TestBatchesOfAnySize(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, db := library(t)
		unprocessed, ctx := r.proxy.On(faults.Match{Times: 13}, faults.Unprocessed()), t.Context()
		var ops []store.Op
		var keys []TrackKey
		var want []Track
		for i := range 290 {
			ops, keys, want = append(ops, store.Put(tracks, trackOf("big", i))), append(keys, TrackKey{"big", i}), append(want, trackOf("big", i))
		}
		ok(t, db.WriteBatch(ctx, append(ops, store.Delete(tracks, keys[0]), store.Delete(albums, AlbumKey{"ALBUM_2"}))...))
		same(t, unprocessed.Hits(), 13)

		unprocessed = r.proxy.On(faults.Match{Times: 4}, faults.Unprocessed())
		same(t, must(store.Of(db, tracks).GetAll(ctx, append(keys, keys[1])...))(t), append(want[1:], want[1]))
		same(t, unprocessed.Hits(), 4)

		for _, read := range []func(...store.Reader) error{
			func(reads ...store.Reader) error { return db.ReadBatch(ctx, reads...) },
			func(reads ...store.Reader) error { return db.Snapshot(ctx, reads...) },
		} {
			album, gone, track := store.Get(albums, AlbumKey{ep.Token}), store.Get(albums, AlbumKey{"ALBUM_2"}), store.Get(tracks, keys[5])
			ok(t, read(album, gone, track, track))
			same(t, []any{album.Record, album.Found, gone.Found, track.Record}, []any{ep, true, false, want[5]})
			ok(t, read())
		}
		is(t, db.Snapshot(ctx, pluck(keys, func(k TrackKey) store.Reader { return store.Get(tracks, k) })...), store.ErrTooLarge)
	})
}

func TestWorkersLimitTheRequestsOfABatch(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r := newRig(t, derive(t, people))
		var inFlight atomic.Int32
		rule := r.proxy.On(faults.Match{Op: "BatchWriteItem"}, faults.Func(func(request faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
			defer inFlight.Add(-1)
			if n := inFlight.Add(1); n > 1 {
				t.Errorf("%d requests at once", n)
			}
			return next(request)
		}))
		var ops []store.Op
		for i := range 100 {
			ops = append(ops, store.Put(profiles, Profile{ID: fmt.Sprint(i), City: "c"}))
		}
		ok(t, r.open(people, store.Workers(1)).WriteBatch(t.Context(), ops...))
		same(t, rule.Hits(), 4)
	})
}

func TestBatchReadOverSixteenMegabytes(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, people)), t.Context()
		db := r.openDirect(people)
		var ops []store.Op
		var keys []ID
		for i := range 50 {
			keys = append(keys, ID{fmt.Sprint(i)})
			ops = append(ops, store.Put(profiles, Profile{ID: keys[i].ID, City: "c", Any: strings.Repeat("x", 399<<10)}))
		}
		ok(t, db.WriteBatch(ctx, ops...))
		same(t, pluck(must(store.Of(db, profiles).GetAll(ctx, keys...))(t), func(p Profile) ID { return ID{p.ID} }), keys)
	})
}

func TestBatchReportsEachFailure(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		_, db := library(t)
		ctx := t.Context()
		err := db.WriteBatch(ctx, store.Put(tracks, Track{}), store.Put(tracks, trackOf("a", 1)), store.Put(albums, ep, store.IfAbsent()))
		is(t, err, store.ErrConditionFailed, "2 of 3")
		batch, _ := errors.AsType[*store.BatchError](err)
		is(t, batch.Errs[0], store.ErrInvalid)
		ok(t, batch.Errs[1])
		must(store.Of(db, tracks).Get(ctx, TrackKey{"a", 1}))(t)
	})
}

func TestTransactions(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, db := library(t)
		ctx, list := t.Context(), Playlist{Token: "P", Name: "private", Version: 1}
		write := func(number, version int) error {
			return db.Transact(ctx,
				store.Put(playlists, list, store.Or(store.IfAbsent(), store.Equal("playlist_version", version))),
				store.Delete(albums, AlbumKey{"ALBUM_2"}),
				store.Check(tracks, TrackKey{ep.Token, number}, store.IfExists()),
				store.Update(tracks, TrackKey{ep.Token, 5}, func(t *Track) error { t.Length++; return nil }))
		}
		before := r.dump("music_items")
		err := write(9, 0)
		is(t, err, store.ErrConditionFailed, `operation 3, check track{album_token="ALBUM_1" track_number=9}`)
		same(t, r.dump("music_items"), before)
		failed, _ := errors.AsType[*store.TransactionError](err)
		same(t, failed.Failed, 2)
		same(t, pluck(failed.Ops, func(op store.OpError) string { return op.Op + " " + op.Entity }), []string{"put playlist", "delete album", "check track", "update track"})

		conflicts := r.proxy.On(faults.Match{Times: 3}, faults.Conflict())
		ok(t, write(1, 0))
		same(t, conflicts.Hits(), 3)
		same(t, must(store.Of(db, tracks).Get(ctx, TrackKey{ep.Token, 5}))(t).Length, epTracks[4].Length+1)
		is(t, failure(store.Of(db, albums).Get(ctx, AlbumKey{"ALBUM_2"})), store.ErrNotFound)

		err = write(1, 7)
		is(t, err, store.ErrConditionFailed, "operation 1")
		_, exposed := errors.AsType[*types.TransactionCanceledException](err)
		same(t, exposed || strings.Contains(fmt.Sprintf("%v %+v", err, errors.Unwrap(err)), "private"), false)
	})
}

func TestTransactionSwapsTwoKeys(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		_, db := library(t)
		renumber := func(from, to int) store.Op {
			return store.Update(tracks, TrackKey{ep.Token, from}, func(t *Track) error { t.Number = to; return nil })
		}
		ok(t, db.Transact(t.Context(), renumber(1, 2), renumber(2, 1), store.Delete(tracks, TrackKey{ep.Token, 3}), renumber(4, 3)))
		is(t, db.Transact(t.Context(), renumber(1, 9), renumber(2, 9)), store.ErrTaken, "operation 2")
		found := must(store.Query(db, albumTracks, AlbumKey{ep.Token}).List(t.Context()))(t)
		same(t, pluck(found, func(t Track) string { return fmt.Sprint(t.Number, t.Title) }), []string{"1eelgrass", "2driftwood", "3breakers", "5anchor"})
	})
}

func TestTransactInPages(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, db := library(t)
		ctx, lists := t.Context(), store.Of(db, playlists)
		var keys []TrackKey
		for i := range 25 {
			keys = append(keys, TrackKey{"long", i})
		}
		var sizes []int
		paging := store.Paging[TrackKey]{
			MaxItems: 10,
			Element:  func(k TrackKey) []store.Op { return []store.Op{store.Check(tracks, k, store.IfExists())} },
			Page: func(page []TrackKey) []store.Op {
				return []store.Op{store.Update(playlists, PlaylistKey{"P"}, func(p *Playlist) error {
					sizes = append(sizes, len(page))
					p.Tracks, p.Version = append(p.Tracks, pluck(page, func(k TrackKey) string { return fmt.Sprint(k) })...), p.Version+1
					return nil
				})}
			},
		}
		empty := Playlist{Token: "P", Name: "p", Version: 1}
		ok(t, lists.Put(ctx, empty))
		done, err := store.TransactInPages(ctx, db, keys, paging)
		is(t, err, store.ErrConditionFailed, "after 0 of 25")
		same(t, done, 0)
		same(t, must(lists.Get(ctx, PlaylistKey{"P"}))(t), empty)

		ok(t, db.WriteBatch(ctx, pluck(keys, func(k TrackKey) store.Op { return store.Put(tracks, trackOf(k.Album, k.Number)) })...))
		sizes = nil
		same(t, must(store.TransactInPages(ctx, db, keys, paging))(t), 25)
		same(t, sizes, []int{9, 9, 7})
		list := must(lists.Get(ctx, PlaylistKey{"P"}))(t)
		same(t, []int{len(list.Tracks), list.Version}, []int{25, 4})

		// Each move touches two items, which only shows once the page is read.
		for i := 25; i < 60; i++ {
			keys = append(keys, TrackKey{"long", i})
		}
		ok(t, db.WriteBatch(ctx, pluck(keys, func(k TrackKey) store.Op { return store.Put(tracks, trackOf(k.Album, k.Number)) })...))
		r.proxy.ResetCounts()
		same(t, must(store.TransactInPages(ctx, db, keys, store.Paging[TrackKey]{Element: func(k TrackKey) []store.Op {
			return []store.Op{store.Update(tracks, k, func(t *Track) error { t.Album = "moved"; return nil })}
		}}))(t), 60)
		same(t, r.proxy.Count("TransactWriteItems", ""), 2)
	})
}

// A batch's reads are of different moments. With the holder there the transaction
// frees the key, and without it the key is free, so it is never taken.
func TestTakenKeyIsNotJudgedFromReadsOfTwoMoments(t *testing.T) {
	t.Parallel()
	holder := Event{"D", "C", 0, "x", 0}
	put, remove := store.Put(alternate.events, holder), store.Delete(alternate.events, holder.key())
	for name, ops := range map[string][2]store.Op{"it leaves": {put, remove}, "it comes": {remove, put}} {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				r, gate := newRig(t, derive(t, alternate.Model)), faults.NewGate()
				db := r.open(alternate.Model)
				ok(t, db.Transact(t.Context(), ops[0]))
				r.proxy.On(faults.Match{Op: "BatchGetItem", Skip: 1, Times: 1}, faults.HoldRequest(gate))
				r.proxy.On(faults.Match{Op: "BatchGetItem", Times: 1}, faults.Unprocessed())
				wait := background(func() error {
					return db.Transact(t.Context(), remove, store.Put(alternate.events, Event{"C", "A", 0, "x", 0}))
				})
				<-gate.Arrived()
				ok(t, db.Transact(t.Context(), ops[1]))
				gate.Release()
				ok(t, wait())
			})
		})
	}
}

func TestWriteThatCannotBeEncodedFailsLikeAnyOther(t *testing.T) {
	t.Parallel()
	db, ctx := storetest.Open(t, people), t.Context()
	ops := []store.Op{
		store.Put(profiles, Profile{ID: "good", City: "c"}),
		store.Put(profiles, Profile{ID: "bad", City: "c", Any: map[string]int{"": 1}}),
	}
	err := db.Transact(ctx, ops...)
	is(t, err, store.ErrInvalid, "operation 2")
	failed, typed := errors.AsType[*store.TransactionError](err)
	same(t, typed && failed.Failed == 1, true)
	is(t, failure(store.Of(db, profiles).Get(ctx, ID{"good"})), store.ErrNotFound)

	is(t, db.WriteBatch(ctx, ops...), store.ErrInvalid, "1 of 2")
	must(store.Of(db, profiles).Get(ctx, ID{"good"}))(t)
}

func TestValueThatDynamoDBRefusesIsNamedAndNotQuoted(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		type tagged struct {
			ID    string    `dynamodbav:"id"`
			Tags  []string  `dynamodbav:"tags,stringset,omitempty"`
			Ratio float64   `dynamodbav:"ratio"`
			At    time.Time `dynamodbav:"at"`
		}
		model, ctx := ap.NewModel("tags"), t.Context()
		entity := ap.NewEntity[tagged, ID](model.Table("tags"), "tagged")
		db := newRig(t, derive(t, model)).open(model)
		for field, bad := range map[string]tagged{`"tags"`: {ID: "a", Tags: []string{"secret", "secret"}}, `"ratio"`: {ID: "a", Ratio: 1e200}} {
			for _, err := range []error{store.Of(db, entity).Put(ctx, bad), db.Transact(ctx, store.Put(entity, tagged{ID: "b"}), store.Put(entity, bad))} {
				if is(t, err, store.ErrInvalid, field); strings.Contains(err.Error(), "secret") {
					t.Errorf("the error quotes the value: %v", err)
				}
			}
		}
		is(t, store.Of(db, entity).Delete(ctx, ID{"a"}, store.Less("at", "2021")), store.ErrInvalid, "RFC 3339")
	})
}
