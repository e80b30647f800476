package store_test

import (
	"strings"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/store"
)

type org struct {
	Org string `dynamodbav:"org"`
}

type visitKey struct {
	org
	ID string `dynamodbav:"id"`
}

type visit struct {
	visitKey
	Email string    `dynamodbav:"email"`
	Score int       `dynamodbav:"score"`
	At    time.Time `dynamodbav:"at"`
}

type orgEmail struct {
	org
	Email string `dynamodbav:"email"`
}

type orgScore struct {
	org
	Score int `dynamodbav:"score"`
}

type scoreThenEmail struct {
	Score int     `dynamodbav:"score"`
	Email *string `dynamodbav:"email"`
}

type visitModel struct {
	*ap.Model
	visits  *ap.Entity[visit, visitKey]
	byEmail *ap.Lookup[visit, orgEmail]
	best    *ap.Query[visit, org, int]
	ranking *ap.Query[visit, org, scoreThenEmail]
	byDay   *ap.Query[visit, org, time.Time]
	scoring *ap.Query[visit, orgScore, ap.Unordered]
}

func newVisitModel() visitModel {
	m := visitModel{Model: ap.NewModel("visits")}
	m.visits = ap.NewEntity[visit, visitKey](m.Table("visits", ap.Tenant("org")), "visit")
	m.byEmail = ap.NewLookup[orgEmail](m.visits, "by_email", ap.IgnoreCase("email"))
	m.best = ap.NewQuery[org, int](m.visits, "best", ap.OrderBy("score"), ap.Descending("score"))
	m.ranking = ap.NewQuery[org, scoreThenEmail](m.visits, "ranking", ap.Descending("score"))
	m.byDay = ap.NewQuery[org, time.Time](m.visits, "by_day", ap.OrderBy("at"), ap.Bucket("at", ap.Day))
	m.scoring = ap.NewQuery[orgScore, ap.Unordered](m.visits, "scoring", ap.FilterBy("score"))
	return m
}

var (
	acme      = org{"acme"}
	firstDay  = time.Date(2024, time.February, 27, 23, 0, 0, 0, time.UTC)
	allVisits = []visit{
		{visitKey{acme, "a"}, "Ann@x", 2, firstDay}, {visitKey{acme, "b"}, "bo@x", 10, firstDay.Add(time.Minute)},
		{visitKey{acme, "c"}, "cy@x", 2, firstDay.Add(2 * time.Hour)}, {visitKey{acme, "d"}, "di@x", -1, firstDay.AddDate(0, 0, 50)},
		{visitKey{org{"other"}, "e"}, "ann@x", 5, firstDay},
	}
)

func openVisits(t *testing.T) (visitModel, *rig, *store.DB) {
	t.Helper()
	m := newVisitModel()
	r := newRig(t, derive(t, m.Model))
	db := r.open(m.Model)
	for _, v := range allVisits {
		ok(t, store.Of(db, m.visits).Put(t.Context(), v))
	}
	return m, r, db
}

func visitIDs(visits []visit) string {
	return strings.Join(pluck(visits, func(v visit) string { return v.ID }), "")
}

func TestQueriesTakeTheCallersValuesAndOrder(t *testing.T) {
	t.Parallel()
	m, r, db := openVisits(t)
	best, ranking := store.Query(db, m.best, acme), store.Query(db, m.ranking, acme)
	for i, c := range []struct {
		store.Results[visit]
		want string
	}{
		{best.Before(2).Results, "b"}, {best.After(2).Results, "d"}, {best.Between(1, -1).Desc().Results, "d"},
		{ranking.Results, "bacd"}, {ranking.Desc().Results, "dcab"}, {ranking.After(scoreThenEmail{2, new("Ann@x")}).Results, "cd"},
		{store.Query(db, m.scoring, orgScore{acme, 2}).Results, "ac"},
	} {
		if got, n := visitIDs(must(c.List(t.Context()))(t)), must(c.Count(t.Context()))(t); got != c.want || n != int64(len(got)) {
			t.Errorf("query %d gave %q and counted %d, want %q", i, got, n, c.want)
		}
	}
	same(t, r.requests(func() {
		must(store.Of(db, m.visits).Patch(t.Context(), visitKey{acme, "a"}, store.Set("email", "ZOË@x"), store.Set("score", 11)))(t)
	}), []string{"UpdateItem"})
	same(t, must(store.Find(t.Context(), db, m.byEmail, orgEmail{acme, "zoë@X"}))(t).Email, "ZOË@x")
	same(t, visitIDs(must(ranking.List(t.Context()))(t)), "abcd")
}

func TestAQueryWalksItsTimeBuckets(t *testing.T) {
	t.Parallel()
	m, r, db := openVisits(t)
	all := store.Query(db, m.byDay, acme)
	is(t, failure(all.From(firstDay).List(t.Context())), store.ErrInvalid, "a bound at each end")
	same(t, len(r.requests(func() {
		same(t, visitIDs(must(all.Between(firstDay, firstDay.Add(3*time.Hour)).Page(t.Context(), 5, ""))(t).Items), "abc")
	})), 2)
	same(t, must(all.Between(firstDay.AddDate(0, 0, 1), firstDay).List(t.Context()))(t), nil)

	wide := all.Between(firstDay.AddDate(0, 0, -3), firstDay.AddDate(0, 0, 60))
	same(t, must(wide.Count(t.Context()))(t), 4)
	for want, q := range map[string]store.Querying[visit, time.Time]{"abcd": wide, "dcba": wide.Desc()} {
		same(t, visitIDs(must(q.List(t.Context()))(t)), want)
		for size := 1; size <= 3; size++ {
			page := must(q.Page(t.Context(), size, ""))(t)
			forward := page.Items
			for page.Next != "" {
				page = must(q.Page(t.Context(), size, page.Next))(t)
				forward = append(forward, page.Items...)
			}
			back := page.Items
			for page.Prev != "" {
				page = must(q.Page(t.Context(), size, page.Prev))(t)
				back = append(page.Items, back...)
			}
			same(t, []string{visitIDs(forward), visitIDs(back)}, []string{want, want})
		}
	}
}

func TestABoundStoreReachesOnlyItsTenant(t *testing.T) {
	t.Parallel()
	m, r, everyone := openVisits(t)
	db, ctx, theirs := store.ForTenant(everyone, "acme"), t.Context(), allVisits[4]
	visits, before := store.Of(db, m.visits), r.dump("visits")
	same(t, r.requests(func() {
		for _, err := range []error{
			failure(visits.Get(ctx, theirs.visitKey)), failure(visits.GetAll(ctx, allVisits[0].visitKey, theirs.visitKey)),
			db.Snapshot(ctx, store.Get(m.visits, theirs.visitKey)), visits.Put(ctx, theirs), visits.Delete(ctx, theirs.visitKey),
			failure(visits.Take(ctx, theirs.visitKey)), failure(visits.Increment(ctx, theirs.visitKey, "score", 1)),
			db.Transact(ctx, store.Put(m.visits, allVisits[0]), store.Check(m.visits, theirs.visitKey, store.IfExists())),
			db.WriteBatch(ctx, store.Delete(m.visits, theirs.visitKey)),
			failure(store.Query(db, m.best, theirs.org).Count(ctx)), failure(store.Find(ctx, db, m.byEmail, orgEmail{theirs.org, "ann@x"})),
			failure(visits.Scan().List(ctx)), failure(store.ScanIndex(db, m.best).List(ctx)),
			failure(store.Of(store.ForTenant(db, "other"), m.visits).Get(ctx, theirs.visitKey)),
		} {
			is(t, err, store.ErrOtherTenant)
		}
	}), nil)
	is(t, failure(visits.Update(ctx, allVisits[0].visitKey, func(v *visit) error { v.Org = "other"; return nil })), store.ErrOtherTenant)
	is(t, failure(visits.Patch(ctx, allVisits[0].visitKey, store.Set("org", "other"))), store.ErrOtherTenant)
	same(t, r.dump("visits"), before)

	ok(t, visits.Delete(ctx, allVisits[1].visitKey))
	same(t, visitIDs(must(store.Query(store.ForTenant(db, "acme"), m.ranking, acme).List(ctx))(t)), "acd")
	same(t, must(store.Of(everyone, m.visits).Scan().Count(ctx))(t), 4)
}

// A store may follow the route before a contract step for one lease after others have stopped writing what that removes.
func TestALookupLeavesTheCopyOfAFieldThatIsNoLongerUnique(t *testing.T) {
	t.Parallel()
	release := func(options ...ap.EntityOption) (*ap.Entity[visit, visitKey], *ap.Lookup[visit, orgEmail]) {
		e := ap.NewEntity[visit, visitKey](ap.NewModel("visits").Table("visits"), "visit", options...)
		return e, ap.NewLookup[orgEmail](e, "by_email")
	}
	old, _ := release(ap.UniqueBy("org", "email"))
	e, byEmail := release()
	from, to, h := evolve(t, old.Model(), e.Model())
	h = must(e.Model().Next(h, "tidy", ap.NextOptions{Contract: true}))(t)
	r, ctx, ann := newRig(t, to), t.Context(), allVisits[0]
	r.lease(time.Hour)
	writer, reader := r.open(e.Model()), r.open(e.Model())
	r.serve(codec.WriteBoth(from, to), writer, reader)
	ok(t, store.Of(writer, e).Put(ctx, ann))
	same(t, must(store.Find(ctx, reader, byEmail, orgEmail{acme, ann.Email}))(t).Score, ann.Score)

	r.serve(to, writer, reader)
	r.serve(codec.Contract(to, &h.Head().Design), writer)
	ann.Score++
	ok(t, store.Of(writer, e).Put(ctx, ann))
	same(t, must(store.Find(ctx, reader, byEmail, orgEmail{acme, ann.Email}))(t).Score, ann.Score)
}

// A role that was granted a pattern before there were unique fields may allow nothing but Query.
func TestOnlyALookupOfAUniqueValueIsAGet(t *testing.T) {
	t.Parallel()
	m := ap.NewModel("visits")
	visits := ap.NewEntity[visit, visitKey](m.Table("visits"), "visit", ap.UniqueBy("org", "email"))
	byKey, byEmail := ap.NewLookup[visitKey](visits, "by_key"), ap.NewLookup[orgEmail](visits, "by_email")
	r, ctx, ann := newRig(t, derive(t, m)), t.Context(), allVisits[0]
	db := r.open(m)
	ok(t, store.Of(db, visits).Put(ctx, ann))
	same(t, r.requests(func() {
		same(t, must(store.Find(ctx, db, byKey, ann.visitKey))(t).Email, ann.Email)
		same(t, must(store.Find(ctx, db, byEmail, orgEmail{acme, ann.Email}))(t).ID, ann.ID)
	}), []string{"Query", "GetItem"})
}
