package migrations_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
)

// These are races of a mirror that internal/simulation found.

func TestAConsistentReadSeesAWriteMadeJustAfterTheSwitch(t *testing.T) {
	simulateMirror(t, func(w *world) {
		ctx, gate := w.Context(), faults.NewGate()
		w.proxy.On(theSwitch, faults.HoldRequest(gate))
		wait := w.switching(stopped)
		<-gate.Arrived()
		getter, scanner := w.events().Consistent(), w.events().Consistent() // Both hold a lease on the frozen route.
		gate.Release()
		w.ok(wait())

		key := sports.EventKey{Home: "A", Date: 1}
		w.ok(w.events().Delete(ctx, key))
		_, err := getter.Get(ctx, key)
		w.is(err, store.ErrNotFound)
		if page, err := scanner.Scan().Page(ctx, 10, ""); err != nil || len(page.Items) > 0 {
			w.Errorf("a consistent scan gave %+v, %v", page.Items, err)
		}
	})
}

func TestAKeyIsNotCalledTakenByACopyThatIsNoLongerKept(t *testing.T) {
	type (
		match struct {
			Home string `dynamodbav:"home"`
			Away string `dynamodbav:"away"`
			Day  string `dynamodbav:"day"`
		}
		matchKey struct {
			Home string `dynamodbav:"home"`
			Day  string `dynamodbav:"day"`
		}
		side struct {
			Team string `dynamodbav:"team"`
		}
	)
	from, to := ap.NewModel("league"), ap.NewModel("league")
	ap.NewEntity[match, matchKey](from.Table("matches"), "match")
	matches := ap.NewEntity[match, matchKey](to.Table("matches"), "match")
	ap.NewQuery[side, string](matches, "of_team", ap.AnyOf("team", "home", "away"), ap.OrderBy("day"), ap.OneRequest(), ap.Unique())
	simulateChange(t, from, to, func(w *world) {
		w.config.Stage.AllowDuplicates = true
		w.ready()
		w.ok(w.cutover(stopped))
		behind := store.Of(w.open(to), matches)
		w.ok(behind.Put(w.Context(), match{"A", "B", "monday"}))
		w.ok(w.cutover(migrations.CutoverOptions{Back: true}))
		w.ok(store.Of(w.open(to), matches).Put(w.Context(), match{"A", "C", "monday"}))
		w.ok(behind.Put(w.Context(), match{"D", "B", "monday"}))
	})
}

func TestAnOldNameMayReturnToAnEarlierValue(t *testing.T) {
	simulateRenames(t, func(w *world) {
		w.ready()
		for _, shelf := range []string{"b", "a", "b"} {
			w.update(parcels, parcelID, item{"shelf": str(shelf)})
		}
		w.ok(w.cutover(stopped))
		w.holds(parcels, []item{shelved("b")})
	})
}

func TestEmptyPagesDoNotMakeNamesDisagree(t *testing.T) {
	simulateRenames(t, func(w *world) {
		// The stream shows nothing until a little after the pass has met the item.
		var met atomic.Int64
		w.proxy.On(faults.Match{Op: "GetRecords", When: func(faults.Request) bool {
			return met.Load() == 0 || time.Since(time.Unix(met.Load(), 0)) < 5*time.Second
		}}, faults.EmptyPage())
		w.is(w.tryUp(migrations.UpOptions{Released: true, For: 20 * time.Second}), migrations.ErrOutOfTime)
		w.update(parcels, parcelID, item{"shelf": str("b")})
		w.waiting(w.tryUp(migrations.UpOptions{Released: true}, func(c *migrations.Config) {
			c.Events = func(e migrations.Event) {
				if e.Phase == migrations.PhaseVerify {
					met.CompareAndSwap(0, time.Now().Unix())
				}
			}
		}), migrations.AwaitCutover)
		w.holds(parcels, []item{shelved("b")})
	})
}

func TestOneLateWriteIsNotTakenForAWriter(t *testing.T) {
	simulateMirror(t, func(w *world) {
		// The write lands as the runner begins to listen, and copying it takes longer than noticing it.
		w.proxy.On(faults.Match{Op: "GetItem", Table: w.table(oldTable)}, faults.Delay(time.Second, time.Second+1))
		listening := make(chan struct{})
		listen := sync.OnceFunc(func() { close(listening) })
		wait := w.switching(stopped, func(c *migrations.Config) {
			c.Events = func(e migrations.Event) {
				if strings.Contains(e.Waiting, "another writer") {
					listen()
				}
			}
		})
		<-listening
		w.put(oldTable, event("C", "D", 2))
		w.ok(wait())
		w.holds(newTable, alternate([]item{event("A", "B", 1), event("C", "D", 2)}))
	})
}

func TestARunnerThatWasOvertakenReportsNoFindings(t *testing.T) {
	simulateRenames(t, func(w *world) {
		w.ready()
		w.ok(w.cutover(stopped))

		// Between two heartbeats, as the search for losses begins, another runner takes the lease and aborts the step.
		w.put(parcels, oldParcel)
		w.proxy.On(faults.Match{Op: "Scan", Times: 1}, faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
			w.update(design.LedgerTable(w.config.History.Step(1).Design.Model).Name, item{"pk": str("runner"), "sk": str("lease")}, item{"token": str("another")})
			return next(r)
		}))
		w.is(w.cutover(migrations.CutoverOptions{Back: true}), ledger.ErrLeaseLost)
	})
}

func TestAnAbortRemovesAConvertedValueThatHasGoneStale(t *testing.T) {
	simulateRenames(t, func(w *world) {
		w.ready()
		w.update(parcels, parcelID, item{"weight": num(6)})
		w.ok(w.abort())
		w.holds(parcels, []item{with(oldParcel, item{"weight": num(6)})})
		w.ready()
	})
}

func TestADrainCopiesNoHalfOfALateMove(t *testing.T) {
	simulateMirror(t, func(w *world) {
		lag := w.proxy.On(faults.Match{Op: "GetRecords"}, faults.EmptyPage())
		w.put(oldTable, event("C", "D", 2))
		// A store's request that gives the event another date lands just after the stream has closed.
		w.proxy.On(faults.Match{Op: "UpdateTable", Times: 1}, faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
			reply := next(r)
			w.delete(oldTable, eventKey("C", 2))
			w.put(oldTable, event("C", "D", 3))
			lag.Remove()
			return reply
		}))
		if err := w.cutover(closing); err == nil || w.status().Step != 1 {
			w.Fatalf("got %v, want a switch that is given up", err)
		}
		w.ok(w.cutover(closing))
		w.sidesAgree()
	})
}

func TestABacklogBetweenEmptyPagesDoesNotMakeNamesDisagree(t *testing.T) {
	simulateRenames(t, func(w *world) {
		w.is(w.tryUp(migrations.UpOptions{Released: true, For: 20 * time.Second}), migrations.ErrOutOfTime)
		for n := range int64(30) {
			w.put(parcels, with(bothParcel, item{"id": str("other"), "seen": num(n)}))
		}
		w.update(parcels, parcelID, item{"shelf": str("b")})
		var pages atomic.Int64
		w.proxy.On(faults.Match{Op: "GetRecords", When: func(faults.Request) bool { return pages.Add(1)%2 == 0 }}, faults.EmptyPage())
		w.proxy.On(faults.Match{Op: "GetRecords"}, faults.ShortPage(1))
		w.ready()
	})
}
