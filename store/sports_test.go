package store_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/store"
)

type Event struct {
	Home string `dynamodbav:"homeTeam"`
	Away string `dynamodbav:"awayTeam"`
	Date int64  `dynamodbav:"eventDate"`
	City string `dynamodbav:"city"`
	Fans int    `dynamodbav:"fans"`
}

type EventKey struct {
	Home string `dynamodbav:"homeTeam"`
	Date int64  `dynamodbav:"eventDate"`
}

type Team struct {
	Name string `dynamodbav:"team"`
}

type HomeTeam struct {
	Name string `dynamodbav:"homeTeam"`
}

func (e Event) key() EventKey { return EventKey{e.Home, e.Date} }

// league is one release of an application.
type league struct {
	*ap.Model
	events *ap.Entity[Event, EventKey]
	ofTeam *ap.Query[Event, Team, int64]
	atHome *ap.Query[Event, HomeTeam, int64]
	inCity *ap.Query[Event, InCity, int64]
	feed   *ap.Feed[Event]
}

func newLeague(table string, team ...ap.PatternOption) league {
	l, byDate := league{Model: ap.NewModel("sports")}, ap.OrderBy("eventDate")
	l.events = ap.NewEntity[Event, EventKey](l.Table("events", ap.NaturalKeys(), ap.Named(table)), "event")
	l.ofTeam = ap.NewQuery[Team, int64](l.events, "team_events", append(team, byDate, ap.AnyOf("team", "homeTeam", "awayTeam"))...)
	l.atHome = ap.NewQuery[HomeTeam, int64](l.events, "home_events", byDate)
	l.inCity = ap.NewQuery[InCity, int64](l.events, "city_events", byDate)
	l.feed = ap.NewFeed(l.events, "changes")
	return l
}

// The old table has one item for each event. The new one has an item for each
// of its teams, and so allows a team one event on a date.
const oldTable, newTable = "EVENT", "EVENT_ALTERNATE"

var (
	sports    = newLeague(oldTable)
	alternate = newLeague(newTable, ap.OneRequest(), ap.Unique(), ap.CopyMark("isHomeEvent"))
)

// phases are the routed designs of a migration.
type phases struct{ before, prepare, writeBoth, cutover, contract *design.Design }

func migration(t *testing.T, first, next *ap.Model) phases {
	t.Helper()
	from, to, h := evolve(t, first, next)
	p := phases{before: from, prepare: codec.Prepare(from, to), writeBoth: codec.WriteBoth(from, to), cutover: codec.Cutover(from, to)}
	p.contract = codec.Contract(p.cutover, &must(next.Next(h, "contract", ap.NextOptions{Contract: true}))(t).Head().Design)
	return p
}

func move(t *testing.T) phases { return migration(t, sports.Model, alternate.Model) }

// copies returns the new table as lines of team, date, home team and away team.
func (r *rig) copies() []string { return r.dump(newTable, "team", "eventDate", "homeTeam", "awayTeam") }

// awayCopy is the item that the new table has for an event's away team.
func awayCopy(e Event) row {
	return row{"team": e.Away, "eventDate": e.Date, "isHomeEvent": false, "homeTeam": e.Home, "awayTeam": e.Away, "city": e.City, "fans": e.Fans}
}

func oldItem(e Event) row {
	return row{"eventDate": e.Date, "homeTeam": e.Home, "awayTeam": e.Away, "city": e.City, "fans": e.Fans}
}

func cheer(e *Event) error { e.Fans++; return nil }

func TestTheSameCodeRunsUnderEveryRoute(t *testing.T) {
	t.Parallel()
	p := move(t)
	for name, d := range map[string]*design.Design{"before": p.before, "R0": p.prepare, "R1": p.writeBoth, "R2": p.cutover, "R3": p.contract} {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				db, ctx := newRig(t, d).open(sports.Model), t.Context()
				events := store.Of(db, sports.events)
				all := []Event{{"A", "B", 1, "x", 0}, {"B", "A", 2, "y", 0}, {"C", "B", 3, "x", 0}, {"A", "C", 4, "x", 0}, {"C", "A", 5, "y", 0}}
				ok(t, db.WriteBatch(ctx, pluck(all, func(e Event) store.Op { return store.Put(sports.events, e) })...))
				all[2] = must(events.Update(ctx, all[2].key(), func(e *Event) error { e.Away, e.City = "A", "y"; return nil }))(t)
				all[3] = must(events.Update(ctx, all[3].key(), func(e *Event) error { e.Home, e.Away = e.Away, e.Home; return nil }))(t)
				ok(t, events.Delete(ctx, all[4].key()))
				ok(t, events.Delete(ctx, EventKey{"B", 1}))
				is(t, failure(events.Get(ctx, EventKey{"B", 1})), store.ErrNotFound)

				same(t, paged(t, store.Query(db, sports.ofTeam, Team{"A"}).Results, 3), [][]Event{all[:3], all[3:4]})
				same(t, must(store.Query(db, sports.ofTeam, Team{"B"}).Desc().List(ctx))(t), []Event{all[1], all[0]})
				same(t, paged(t, store.Query(db, sports.atHome, HomeTeam{"A"}).Results, 5), [][]Event{all[:1]})
				same(t, must(store.Query(db, sports.inCity, InCity{"y"}).List(ctx))(t), all[1:3])
				same(t, len(must(events.Scan().List(ctx))(t)), 4)
			})
		})
	}
}

func TestPutRemovesTheOldCopy(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, alternate.Model)), t.Context()
		events := store.Of(r.open(alternate.Model), alternate.events)
		ok(t, events.Put(ctx, Event{"A", "B", 1, "x", 0}))
		ok(t, events.Put(ctx, Event{"A", "C", 1, "x", 0}))
		same(t, r.copies(), []string{"A 1 A C", "C 1 A C"})
	})
}

func TestAssertedUniquenessIsEnforced(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, alternate.Model)), t.Context()
		db := r.open(alternate.Model)
		events := store.Of(db, alternate.events)
		ok(t, events.Put(ctx, Event{"A", "B", 1, "x", 0}))
		for _, clash := range []Event{{"C", "B", 1, "x", 0}, {"B", "C", 1, "x", 0}, {"C", "A", 1, "x", 0}} {
			is(t, events.Put(ctx, clash), store.ErrTaken, newTable, "eventDate")
		}
		if err := events.Put(ctx, Event{"C", "B", 1, "x", 0}); strings.Contains(err.Error(), `"B"`) {
			t.Errorf("the error shows a field that is no part of the record's key: %v", err)
		}
		is(t, events.Put(ctx, Event{"C", "C", 1, "x", 0}), store.ErrInvalid, "two copies")
		same(t, r.copies(), []string{"A 1 A B", "B 1 A B"})

		ok(t, db.Transact(ctx, store.Put(alternate.events, Event{"B", "C", 1, "x", 0}), store.Delete(alternate.events, EventKey{"A", 1})))
		same(t, r.copies(), []string{"B 1 B C", "C 1 B C"})
	})
}

func TestCopiesCountTowardsATransaction(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r := newRig(t, derive(t, alternate.Model))
		db := r.open(alternate.Model)
		var all []Event
		for i := range 51 {
			all = append(all, Event{fmt.Sprint(i), "B", int64(i), "x", 0})
		}
		put := func(e Event) store.Op { return store.Put(alternate.events, e) }
		same(t, r.requests(func() { is(t, db.Transact(t.Context(), pluck(all, put)...), store.ErrTooLarge, "102 items") }), nil)
		same(t, r.requests(func() {
			must(store.TransactInPages(t.Context(), db, all, store.Paging[Event]{Element: func(e Event) []store.Op { return []store.Op{put(e)} }}))(t)
		}), []string{"BatchGetItem", "TransactWriteItems", "GetItem", "TransactWriteItems"})
		same(t, slices.Concat(paged(t, store.Query(db, alternate.ofTeam, Team{"B"}).Results, 0)...), all)
	})
}
