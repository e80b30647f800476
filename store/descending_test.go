package store_test

import (
	"strings"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/store"
)

func TestABoundBetweenTwoStoredTimesFollowsADescendingOrder(t *testing.T) {
	t.Parallel()
	type (
		rankThenTime struct {
			Rank int       `dynamodbav:"rank"`
			At   time.Time `dynamodbav:"at,unixtime"`
		}
		post struct {
			visitKey
			rankThenTime
		}
	)
	m, ctx := ap.NewModel("posts"), t.Context()
	posts := ap.NewEntity[post, visitKey](m.Table("posts"), "post")
	newest := ap.NewQuery[org, time.Time](posts, "newest", ap.OrderBy("at"), ap.Descending("at"))
	ranked := ap.NewQuery[org, rankThenTime](posts, "ranked", ap.Descending("at"))
	db := newRig(t, derive(t, m)).open(m)
	for i, id := range []string{"a", "b", "c"} {
		ok(t, store.Of(db, posts).Put(ctx, post{visitKey{acme, id}, rankThenTime{1, firstDay.Add(time.Duration(i) * time.Second)}}))
	}
	at := firstDay.Add(1500 * time.Millisecond) // between b and c
	one, two, both := store.Query(db, newest, acme), store.Query(db, ranked, acme), rankThenTime{1, at}
	for want, queries := range map[string][]store.Results[post]{
		"ba": {one.From(at).Results, one.After(at).Results, two.From(both).Results, two.After(both).Results},
		"c":  {one.To(at).Results, one.Before(at).Results, two.To(both).Results, two.Before(both).Results},
	} {
		for i, q := range queries {
			got := strings.Join(pluck(must(q.List(ctx))(t), func(p post) string { return p.ID }), "")
			if n := must(q.Count(ctx))(t); got != want || n != int64(len(want)) {
				t.Errorf("query %d gave %q and counted %d, want %q", i, got, n, want)
			}
		}
	}
}
