package store_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/store"
	"github.com/keyshift-dev/keyshift/store/storetest"
)

type ticketKey struct {
	ID string `dynamodbav:"id"`
}

type ticketPlace struct {
	City string `dynamodbav:"city"`
	Zip  int    `dynamodbav:"zip,omitempty"`
}

type ticket struct {
	ticketKey
	Status  string            `dynamodbav:"status"`
	Rank    int               `dynamodbav:"rank"`
	Owner   string            `dynamodbav:"owner,omitempty"`
	Note    *string           `dynamodbav:"note,omitempty"`
	Views   int8              `dynamodbav:"views"`
	Cost    float64           `dynamodbav:"cost"`
	Log     []string          `dynamodbav:"log,omitempty"`
	Tags    []string          `dynamodbav:"tags,stringset,omitempty"`
	Place   ticketPlace       `dynamodbav:"place"`
	Extra   map[string]string `dynamodbav:"extra,omitempty"`
	Version int               `dynamodbav:"version"`
}

type ticketModel struct {
	*ap.Model
	tickets  *ap.Entity[ticket, ticketKey]
	byStatus *ap.Query[ticket, ticketStatus, int]
	byOwner  *ap.Query[ticket, ticketOwner, ap.Unordered]
}

type ticketStatus struct {
	Status string `dynamodbav:"status"`
}

type ticketOwner struct {
	Owner string `dynamodbav:"owner"`
}

func newTicketModel() ticketModel {
	m := ticketModel{Model: ap.NewModel("desk")}
	m.tickets = ap.NewEntity[ticket, ticketKey](m.Table("desk"), "ticket", ap.Version("version"))
	m.byStatus = ap.NewQuery[ticketStatus, int](m.tickets, "by_status", ap.OrderBy("rank"))
	m.byOwner = ap.NewQuery[ticketOwner, ap.Unordered](m.tickets, "by_owner")
	return m
}

func TestAPatchIsOneRequestAndReturnsTheRecord(t *testing.T) {
	t.Parallel()
	m := newTicketModel()
	r := newRig(t, derive(t, m.Model))
	db, ctx, key := r.open(m.Model), t.Context(), ticketKey{"a"}
	tickets := store.Of(db, m.tickets)
	ok(t, tickets.Put(ctx, ticket{ticketKey: key, Status: "open", Owner: "ann", Tags: []string{"x"}}))

	var got ticket
	same(t, r.requests(func() {
		got = must(tickets.Patch(ctx, key,
			store.Set("status", "done"), store.Remove("owner"), store.Increment("views", 2), store.Increment("cost", 0.1),
			store.Append("log", "closed"), store.AddToSet("tags", "y"), store.Set("note", "n"), store.If(store.Equal("status", "open"))))(t)
	}), []string{"UpdateItem"})
	slices.Sort(got.Tags)
	want := ticket{ticketKey: key, Status: "done", Views: 2, Cost: 0.1, Log: []string{"closed"}, Tags: []string{"x", "y"}, Note: new("n"), Version: 2}
	same(t, fmt.Sprint(got.ticketKey, got.Status, got.Owner, got.Views, got.Cost, got.Log, got.Tags, *got.Note, got.Version),
		fmt.Sprint(want.ticketKey, want.Status, want.Owner, want.Views, want.Cost, want.Log, want.Tags, *want.Note, want.Version))
	same(t, must(store.Query(db, m.byStatus, ticketStatus{"done"}).Count(ctx))(t), 1)
	same(t, must(store.Query(db, m.byOwner, ticketOwner{"ann"}).Count(ctx))(t), 0)

	before := r.dump("desk")
	for want, edits := range map[error][]store.Edit{
		store.ErrConditionFailed: {store.Set("rank", 1), store.If(store.Equal("status", "open"))},
		store.ErrTooLarge:        {store.Append("log", strings.Repeat("x", 410<<10))},
		store.ErrInvalid:         {store.Increment("views", 126)},
	} {
		is(t, failure(tickets.Patch(ctx, key, edits...)), want)
	}
	is(t, failure(tickets.Patch(ctx, ticketKey{"none"}, store.Set("rank", 1))), store.ErrNotFound)
	same(t, r.requests(func() {
		for _, edits := range [][]store.Edit{
			nil, {store.Set("Status", "x")}, {store.Set("rank", "high")}, {store.Set("views", 300)}, {store.Append("tags", "x")}, {store.AddToSet("log", "x")},
			{store.AddToSet("tags", 1)}, {store.Increment("status", 1)}, {store.Increment("cost", math.NaN())}, {store.Set("rank", 1), store.Increment("rank", 1)},
		} {
			is(t, failure(tickets.Patch(ctx, key, edits...)), store.ErrInvalid)
		}
	}), nil)
	same(t, r.dump("desk"), before)

	// A request with no answer may have landed, so it is not sent again.
	r.proxy.On(faults.Match{Op: "UpdateItem", Times: 1}, faults.DropReply())
	is(t, failure(tickets.Patch(ctx, key, store.Increment("views", 1))), store.ErrUnknownOutcome)
	r.proxy.On(faults.Match{Op: "TransactWriteItems", Times: 1}, faults.DropReply())
	ok(t, db.Transact(ctx, store.Patch(m.tickets, key, store.Increment("views", 1))))
	same(t, must(store.Of(r.open(m.Model, store.TransactAll()), m.tickets).Patch(ctx, key, store.Increment("views", 1)))(t).Views, 5)
}

// The oracle is a put of the struct, changed by Go code.
func TestAPatchLeavesTheItemThatAPutWould(t *testing.T) {
	t.Parallel()
	m := newTicketModel()
	patched, put := newRig(t, derive(t, m.Model)), newRig(t, derive(t, m.Model))
	stores := []store.Records[ticket, ticketKey]{store.Of(patched.open(m.Model), m.tickets), store.Of(patched.open(m.Model, store.TransactAll()), m.tickets)}
	oracle, ctx, random := store.Of(put.open(m.Model), m.tickets), t.Context(), rand.New(rand.NewPCG(1, 1))
	want := ticket{ticketKey: ticketKey{"a"}, Status: "open"}
	ok(t, errors.Join(stores[0].Put(ctx, want), oracle.Save(ctx, &want)))
	for range 150 {
		word, n, key := []string{"", "p", "q#"}[random.IntN(3)], random.IntN(5)-2, want.ticketKey
		choices := map[string][]func() store.Edit{
			"id":     {func() store.Edit { want.ID = "k" + word; return store.Set("id", want.ID) }},
			"status": {func() store.Edit { want.Status = "s" + word; return store.Set("status", want.Status) }},
			"rank":   {func() store.Edit { want.Rank = n; return store.Set("rank", n) }, func() store.Edit { want.Rank += n; return store.Increment("rank", n) }},
			"owner":  {func() store.Edit { want.Owner = word; return store.Set("owner", word) }, func() store.Edit { want.Owner = ""; return store.Remove("owner") }},
			"note":   {func() store.Edit { want.Note = &word; return store.Set("note", word) }, func() store.Edit { want.Note = nil; return store.Set[*string]("note", nil) }},
			"cost":   {func() store.Edit { want.Cost += 0.5; return store.Increment("cost", 0.5) }},
			"log":    {func() store.Edit { want.Log = append(want.Log, word); return store.Append("log", word) }, func() store.Edit { want.Log = nil; return store.Remove("log") }},
			"place":  {func() store.Edit { want.Place = ticketPlace{word, n}; return store.Set("place", want.Place) }},
			"tags": {
				func() store.Edit {
					want.Tags = slices.Compact(slices.Sorted(slices.Values(append(want.Tags, "t"+word))))
					return store.AddToSet("tags", "t"+word, "t"+word)
				},
				func() store.Edit {
					want.Tags = slices.DeleteFunc(want.Tags, func(tag string) bool { return tag == "t"+word })
					return store.DeleteFromSet("tags", "t"+word)
				},
			},
		}
		var edits []store.Edit
		fields := slices.Sorted(maps.Keys(choices))
		for _, i := range random.Perm(len(fields))[:1+random.IntN(3)] {
			ways := choices[fields[i]]
			edits = append(edits, ways[random.IntN(len(ways))]())
		}
		got := must(stores[random.IntN(5)/4].Patch(ctx, key, edits...))(t)
		must(oracle.Update(ctx, key, func(record *ticket) error { want.Version = record.Version + 1; *record = want; return nil }))(t)
		if a, b := patched.items("desk"), put.items("desk"); len(a) != 1 || !ddb.EqualItems(a[0], b[0]) || got.Version != want.Version {
			t.Fatalf("the patch left\n%s\nand the update\n%s", patched.dump("desk"), put.dump("desk"))
		}
	}
}

func TestConcurrentIncrementsEachGetTheirOwnSum(t *testing.T) {
	t.Parallel()
	type hits struct {
		ticketKey
		N int64 `dynamodbav:"n"`
	}
	m := ap.NewModel("hits")
	e := ap.NewEntity[hits, ticketKey](m.Table("hits"), "hits")
	r := newRig(t, derive(t, m))
	counters, sums := store.Of(r.open(m), e), make([]int64, 20)
	var group errgroup.Group
	for i := range sums {
		group.Go(func() (err error) {
			sums[i], err = counters.Increment(t.Context(), ticketKey{"home"}, "n", 1)
			return err
		})
	}
	ok(t, group.Wait())
	for i, sum := range slices.Sorted(slices.Values(sums)) {
		same(t, sum, int64(i+1))
	}
	same(t, r.requests(func() { same(t, must(counters.Increment(t.Context(), ticketKey{"home"}, "n", -5))(t), 15) }), []string{"UpdateItem"})
	is(t, failure(counters.Increment(t.Context(), ticketKey{"home"}, "id", 1)), store.ErrInvalid)
}

func TestConditionsReachIntoNestedFields(t *testing.T) {
	t.Parallel()
	m := newTicketModel()
	db, ctx, key := storetest.Open(t, m.Model), t.Context(), ticketKey{"a"}
	ok(t, store.Of(db, m.tickets).Put(ctx, ticket{ticketKey: key, Status: "open", Place: ticketPlace{City: "Oslo"}, Extra: map[string]string{"k": "v"}}))
	always := store.Matches(func(ticket) bool { return true }) // makes the store work the condition out itself
	for i, c := range []struct {
		store.Condition
		want error
	}{
		{store.Equal("place.city", "Oslo"), nil}, {store.BeginsWith("place.city", "Os"), nil}, {store.Equal("place.zip", 0), nil},
		{store.Equal("extra.k", "v"), nil}, {store.Lacks("extra.other"), nil}, {store.Lacks("owner"), nil},
		{store.Greater("place.city", "P"), store.ErrConditionFailed}, {store.Has("place.zip"), store.ErrConditionFailed}, {store.Lacks("extra.k"), store.ErrConditionFailed},
		{store.Lacks("place.town"), store.ErrInvalid}, {store.Equal("place.city", 1), store.ErrInvalid}, {store.Has("rank.x"), store.ErrInvalid},
	} {
		for _, condition := range []store.Condition{c.Condition, store.And(c.Condition, always)} {
			if err := db.Transact(ctx, store.Check(m.tickets, key, condition)); !errors.Is(err, c.want) {
				t.Errorf("condition %d: got %v, want %v", i, err, c.want)
			}
			n, err := store.Query(db, m.byStatus, ticketStatus{"open"}).Filter(condition).Count(ctx)
			if (n == 1) != (c.want == nil) || errors.Is(err, store.ErrInvalid) != errors.Is(c.want, store.ErrInvalid) {
				t.Errorf("filter %d: counted %d, with the error %v", i, n, err)
			}
		}
	}
}
