package migrations_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

type (
	tallyV1 struct {
		ID      string `dynamodbav:"id"`
		User    string `dynamodbav:"user"`
		Count   int64  `dynamodbav:"count"`
		Note    string `dynamodbav:"note,omitempty"`
		Expires int64  `dynamodbav:"expires,omitempty"`
	}
	tally struct {
		ID      string `dynamodbav:"id"`
		User    string `dynamodbav:"user"`
		Count   int64  `dynamodbav:"total"`
		Note    string `dynamodbav:"note,omitempty"`
		Expires int64  `dynamodbav:"expires,omitempty"`
		Title   string `dynamodbav:"title,omitempty"`
	}
	title struct {
		Title string `dynamodbav:"title"`
	}
	tallyKey struct {
		User string `dynamodbav:"user"`
		ID   string `dynamodbav:"id"`
	}
)

// fillTitle gives even an empty record a title.
var fillTitle = design.NewFill("title", func(in userKey) (title, error) { return title{"no. " + in.ID}, nil })

// tallyWorld has cut over, in one table with a stream, to a rename of count, a fill and
// the key K. It has the tallies 0 to 2.
func tallyWorld[K any](t *testing.T, pk, sk string) (*world, func(*dynamodb.Client) store.Records[tally, K]) {
	first, last := ap.NewModel("shop"), ap.NewModel("shop")
	table := func(m *ap.Model) *ap.Table {
		shared := m.Table(appTable, ap.Key(ap.S("pk"), ap.S("sk")))
		declareOrders(shared) // An entity that is alone moves to a new table.
		return shared
	}
	ap.NewEntity[tallyV1, userKey](table(first), "tally", ap.Template("pk", "T#{id}"), ap.Template("sk", "TALLY"), ap.Expiry("expires"))
	tallies := ap.NewEntity[tally, K](table(last), "tally", ap.Template("pk", pk), ap.Template("sk", sk), ap.Expiry("expires"), ap.Renamed("count", "total"), ap.Fill(fillTitle))
	w := newWorld(t, next(t, last, next(t, last, next(t, first, nil, ap.NextOptions{}), ap.NextOptions{}), ap.NextOptions{Contract: true}))
	w.config.Transforms = last.Transforms()
	w.up(1)
	w.put(appTable, each(3, oldTally)...)
	w.up(len(w.config.History) - 1)
	return w, func(client *dynamodb.Client) store.Records[tally, K] {
		db, err := store.Open(t.Context(), client, last, w.config.Stage)
		w.ok(err)
		return store.Of(db, tallies)
	}
}

func movedTallies(t *testing.T) (*world, func(*dynamodb.Client) store.Records[tally, tallyKey]) {
	return tallyWorld[tallyKey](t, "U#{user}", "T#{id}")
}

func renamedTallies(t *testing.T) (*world, func(*dynamodb.Client) store.Records[tally, userKey]) {
	return tallyWorld[userKey](t, "T#{id}", "TALLY")
}

func oldTally(i int) item {
	id := fmt.Sprint(i)
	return item{"pk": str("T#" + id), "sk": str("TALLY"), "id": str(id), "user": str("u"), "count": num(0)}
}

// cutOverSports has the events of A against B on the dates 0 to 2.
func cutOverSports(t *testing.T) *world {
	w := sportsWorld(t, 0)
	w.put(oldTable, each(3, func(i int) item { return event("A", "B", int64(i)) })...)
	w.up(2)
	return w
}

// afterScan runs f between a contract step's pass and its change of route.
func afterScan(f func()) func(*migrations.Config) {
	once := sync.OnceFunc(f)
	return func(c *migrations.Config) {
		c.Events = func(e migrations.Event) {
			if strings.HasPrefix(e.Waiting, "reading the streams") {
				once()
			}
		}
	}
}

// commitOf matches the first write of the route with a phase.
func commitOf(phase string) faults.Match {
	return faults.Match{Op: "TransactWriteItems", Times: 1, When: func(r faults.Request) bool { return r.Contains(`"phase":{"S":"` + phase + `"}`) }}
}

// entering runs f once the route has come to a phase, before the runner hears of it.
func (w *world) entering(phase string, f func()) {
	w.proxy.On(commitOf(phase), faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
		defer f()
		return next(r)
	}))
}

// blames checks that err is a late write, of the items with these values of an attribute.
func (w *world) blames(err error, attribute string, want ...string) {
	w.Helper()
	var got []string
	for _, k := range w.refused(err, "late-write")[0].Keys {
		got = append(got, k.Key[attribute].Text)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		w.Fatalf("the finding names %v, want %v", got, want)
	}
}

// accept finishes the step with --accept-loss, which must warn with one code.
func (w *world) accept(code string) {
	w.Helper()
	result, err := w.runner().Up(w.Context(), migrations.UpOptions{AcceptLoss: true})
	if w.ok(err); !slices.ContainsFunc(result.Findings, func(f design.Finding) bool { return f.Code == code && f.Warning }) {
		w.Errorf("got %v, want a warning of %s", result.Findings, code)
	}
}

// lagging returns a client whose stores stay on the route as it is now.
func (w *world) lagging() *dynamodb.Client {
	proxy := emulatortest.Proxy(w.T, faults.Options{})
	var first sync.Once
	var route faults.Reply
	proxy.On(faults.Match{Op: "GetItem", When: func(r faults.Request) bool { return r.Contains(`"sk":{"S":"route"}`) }},
		faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
			first.Do(func() { route = next(r) })
			return route
		}))
	return dynamodb.NewFromConfig(proxy.Config())
}

func TestABypassDuringTheSettleOfATableThatLeaves(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := cutOverSports(t)
		w.entering("cleanup", func() {
			w.put(oldTable, with(event("A", "B", 0), item{"city": str("Quito")}), event("A", "B", 7))
			w.delete(oldTable, eventKey("A", 1))
		})
		w.proxy.On(faults.Match{Op: "GetRecords", Rate: 0.3}, faults.EmptyPage())
		w.blames(w.tryUp(migrations.UpOptions{}), "eventDate", "0", "1", "7")

		// What is repeated through the store is no longer lost. A later run needs only the ledger.
		w.ok(w.events().Delete(t.Context(), sports.EventKey{Home: "A", Date: 1}))
		w.config.WorkDir = t.TempDir()
		w.blames(w.tryUp(migrations.UpOptions{}), "eventDate", "0", "7")
		w.accept("late-write")
		w.ok(w.verify())
	})
}

func TestABypassJustBeforeTheSeal(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := cutOverSports(t)
		w.entering("deploy", func() { w.delete(oldTable, eventKey("A", 2)) })
		w.blames(w.tryUp(migrations.UpOptions{}), "eventDate", "2")
	})
}

func TestABypassBehindTheScanLeavesTheWayBack(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := cutOverSports(t)
		w.blames(w.tryUp(migrations.UpOptions{}, afterScan(func() {
			// Both add one, so the sides agree again. Only the store's mark tells.
			w.put(oldTable, with(event("A", "B", 0), item{"eventId": num(1)}))
			w.ok(w.events().Add(t.Context(), sports.EventKey{Home: "A"}, "eventId", 1))
		})), "eventDate", "0")
		w.ok(w.cutover(migrations.CutoverOptions{Back: true}))
	})
}

func TestGoingBackTakesTheOldSideAsTheTruth(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := cutOverSports(t)
		w.put(oldTable, with(event("A", "B", 0), item{"city": str("Quito")}))
		w.advises(w.tryUp(migrations.UpOptions{}), "writer-bypass", "`cutover --back`")
		w.ok(w.cutover(migrations.CutoverOptions{Back: true}))
		w.waiting(w.tryUp(migrations.UpOptions{}), migrations.AwaitCutover) // This one repairs nothing.
		w.advises(w.cutover(migrations.CutoverOptions{}), "writer-bypass", "the next `up` overwrites")
		w.waiting(w.tryUp(migrations.UpOptions{}), migrations.AwaitCutover)
		w.ok(w.cutover(migrations.CutoverOptions{}))
		if got, err := w.events().Get(t.Context(), sports.EventKey{Home: "A"}); err != nil || got.City != "Quito" {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func TestTheContractFindsWhatATakeLeft(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := cutOverSports(t)
		w.put(oldTable, with(event("A", "B", 0), item{"city": str("Quito")}))
		_, err := w.events().Take(t.Context(), sports.EventKey{Home: "A"})
		w.ok(err)
		w.refused(w.tryUp(migrations.UpOptions{}), "writer-bypass", "item-missing", "item-missing")
		w.delete(oldTable, eventKey("A", 0))
		w.up(3)
	})
}

func TestABypassUnderOldKeysInATableThatStays(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w, _ := movedTallies(t)
		late := with(oldTally(1), item{"note": str("late")})
		w.entering("cleanup", func() { w.put(appTable, late) })
		w.blames(w.tryUp(migrations.UpOptions{}), "pk", "T#1")
		if !slices.ContainsFunc(w.scan(appTable), func(it item) bool { return ddb.EqualItems(it, late) }) {
			t.Error("the cleanup has removed the item")
		}
		w.accept("late-write")
		w.ok(w.verify())

		w.put(appTable, oldTally(8))
		if keys := w.refused(w.verify(), "item-unknown")[0].Keys; keys[0].Key["pk"].Text != "T#8" {
			t.Errorf("the finding names %v", keys)
		}
	})
}

func TestABypassDuringTheCleanup(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w, _ := movedTallies(t)
		w.entering("deploy", func() { w.put(appTable, oldTally(8)) })
		swept := at(migrations.PhaseCleanup, func() { w.put(appTable, with(oldTally(1), item{"note": str("late")})) })
		w.blames(w.tryUp(migrations.UpOptions{}, swept), "pk", "T#1", "T#8")
	})
}

func TestABypassToAnOldName(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w, open := renamedTallies(t)
		w.entering("cleanup", func() {
			w.put(appTable, with(oldTally(0), item{"count": num(5), "total": num(0)}), oldTally(1), with(oldTally(2), item{"total": num(0), "note": str("seen")}))
			// A contracted store removes the old name, so no scan could find this one.
			_, err := open(w.client).Update(t.Context(), userKey{"0"}, func(r *tally) error { r.Note = "x"; return nil })
			w.ok(err)
		})
		w.blames(w.tryUp(migrations.UpOptions{}), "pk", "T#0", "T#1")
		w.ok(open(w.client).Add(t.Context(), userKey{"0"}, "total", 5))
		w.blames(w.tryUp(migrations.UpOptions{}), "pk", "T#1")
	})
}

func TestValuesGivenUpLongAgoExplainNothing(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := cutOverSports(t)
		w.entering("cleanup", func() {
			w.ok(w.events().Add(t.Context(), sports.EventKey{Home: "A"}, "eventId", 1))
			w.ok(w.events().Add(t.Context(), sports.EventKey{Home: "A"}, "eventId", 1))
			w.put(oldTable, with(event("A", "B", 0), item{"eventId": num(1)}))
		})
		date := regexp.MustCompile(`"ApproximateCreationDateTime":[^,}]+`)
		w.proxy.On(faults.Match{Op: "GetRecords", Table: w.table(newTable)}, faults.EditReply(func(body []byte) []byte {
			return date.ReplaceAll(body, fmt.Appendf(nil, `"ApproximateCreationDateTime":%d`, time.Now().Add(-2*time.Minute).Unix()))
		}))
		w.blames(w.tryUp(migrations.UpOptions{}), "eventDate", "0")
	})
}

// churn makes one random write to a few hot records.
func churn[T, K any](w *world, r store.Records[T, K], random *rand.Rand, counter string, draw func() (T, K), edit func(r *T, like T)) {
	ctx := w.Context()
	record, key := draw()
	var err error
	switch like, _ := draw(); random.IntN(10) {
	case 0:
		err = r.Put(ctx, record)
	case 1:
		err = r.Put(ctx, record, store.IfAbsent())
	case 2:
		err = r.Put(ctx, record, store.IfExists())
	case 3:
		err = r.Delete(ctx, key)
	case 4:
		_, err = r.Take(ctx, key)
	case 5, 6:
		err = r.Add(ctx, key, counter, 1+random.Int64N(1000))
	default:
		_, err = r.Update(ctx, key, func(r *T) error { edit(r, like); return nil })
	}
	if err != nil && !slices.ContainsFunc([]error{store.ErrNotFound, store.ErrTaken, store.ErrConditionFailed}, func(e error) bool { return errors.Is(err, e) }) {
		w.Errorf("a write failed: %v", err)
	}
}

// mixedTraffic takes a contract step through writes at each of its stages. At its change
// of route, a store that has seen it and one that has not take turns.
func mixedTraffic[R any](w *world, open func(*dynamodb.Client) R, write func(R, *rand.Rand)) {
	random, behind := rand.New(rand.NewPCG(1, 2)), open(w.lagging())
	writes := func(n int, stores ...R) {
		for range n {
			write(stores[random.IntN(len(stores))], random)
		}
	}
	writes(15, behind)
	w.entering("cleanup", func() { writes(120, behind, open(w.client)) })
	w.entering("deploy", func() { writes(10, open(w.client)) })
	w.proxy.Chaos(faults.Rates{
		Throttle: .03, DropReply: .03, ShortPage: .3, EmptyPage: .1, ExpireIterator: .03, SplitShard: .02, RollShard: .02,
		When: func(r faults.Request) bool { return r.Op == "GetRecords" },
	})
	w.ok(w.tryUp(migrations.UpOptions{}, afterScan(func() { writes(15, behind) })))
	w.ok(w.verify())
}

func churnTallies[K any](w *world, key func(tally) K) func(store.Records[tally, K], *rand.Rand) {
	return func(r store.Records[tally, K], random *rand.Rand) {
		churn(w, r, random, "total", func() (tally, K) {
			t := tally{ID: fmt.Sprint(random.IntN(3)), User: []string{"u", "u", "u", "v"}[random.IntN(4)], Count: random.Int64N(1e9), Note: fmt.Sprint(random.Int())}
			return t, key(t)
		}, func(t *tally, like tally) {
			[]func(){func() { t.ID = like.ID }, func() { t.User, t.Note = like.User, "" }, func() { t.Note = like.Note }}[random.IntN(3)]()
		})
	}
}

func TestStoresOnBothRoutesAreNeverBlamed(t *testing.T) {
	t.Parallel()
	t.Run("a table that leaves", func(t *testing.T) {
		emulatortest.Simulate(t, func(t *testing.T) {
			type events = store.Records[sports.Event, sports.EventKey]
			w := cutOverSports(t)
			mixedTraffic(w, func(client *dynamodb.Client) events {
				db, err := store.Open(t.Context(), client, sports.Model, w.config.Stage)
				w.ok(err)
				return store.Of(db, sports.Events)
			}, func(r events, random *rand.Rand) {
				churn(w, r, random, "eventId", func() (sports.Event, sports.EventKey) {
					e := sports.Event{Home: "A", Away: []string{"B", "C"}[random.IntN(2)], Date: random.Int64N(3), City: fmt.Sprint(random.Int())}
					if random.IntN(4) == 0 {
						e.Home, e.Away = e.Away, e.Home
					}
					return e, e.Key()
				}, func(e *sports.Event, like sports.Event) {
					[]func(){func() { e.Date = like.Date }, func() { e.Home, e.Away = like.Home, like.Away }, func() { e.City = like.City }}[random.IntN(3)]()
				})
			})
		})
	})
	t.Run("a table that stays", func(t *testing.T) {
		emulatortest.Simulate(t, func(t *testing.T) {
			w, open := movedTallies(t)
			mixedTraffic(w, open, churnTallies(w, func(t tally) tallyKey { return tallyKey{t.User, t.ID} }))
		})
	})
	t.Run("in place", func(t *testing.T) {
		emulatortest.Simulate(t, func(t *testing.T) {
			w, open := renamedTallies(t)
			mixedTraffic(w, open, churnTallies(w, func(t tally) userKey { return userKey{t.ID} }))
		})
	})
}

func TestAnEarlyMarkAndLaggingEvidenceBlameNobody(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := cutOverSports(t)
		add := func() {
			for range 3 {
				w.ok(w.events().Add(t.Context(), sports.EventKey{Home: "A"}, "eventId", 1))
			}
		}
		add()
		w.proxy.On(faults.Match{Op: "GetRecords", Table: w.table(oldTable), Times: 5}, faults.EmptyPage())
		w.ok(w.tryUp(migrations.UpOptions{}, afterScan(func() {
			add()
			// The first reading of the new side finds nothing.
			w.proxy.On(faults.Match{Op: "GetRecords", Table: w.table(newTable), When: func(faults.Request) bool { return w.proxy.Count("GetItem", w.table(newTable)) == 0 }}, faults.EmptyPage())
			w.proxy.ResetCounts()
		})))
	})
}

func TestARefusalForLagAloneEndsWithTheLag(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := cutOverSports(t)
		behind, err := store.Open(t.Context(), w.lagging(), sports.Model, w.config.Stage)
		w.ok(err)
		lag := w.proxy.On(faults.Match{Op: "GetRecords", Table: w.table(newTable)}, faults.EmptyPage())
		w.entering("cleanup", func() {
			for range 2 { // The item itself shows only the second.
				w.ok(store.Of(behind, sports.Events).Add(t.Context(), sports.EventKey{Home: "A"}, "eventId", 1))
			}
		})
		w.blames(w.tryUp(migrations.UpOptions{}), "eventDate", "0")
		lag.Remove()
		w.up(0)
	})
}

func TestAWatchHoldsOnlyWhatItHasRoomFor(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := cutOverSports(t)
		migrations.CrampWatch(&w.config)
		w.proxy.On(faults.Match{Op: "GetRecords"}, faults.ShortPage(1))
		w.entering("cleanup", func() { w.put(oldTable, event("A", "B", 7)); w.put(oldTable, event("A", "B", 8)) })
		w.blames(w.tryUp(migrations.UpOptions{}, afterScan(func() {
			for range 3 {
				w.ok(w.events().Add(t.Context(), sports.EventKey{Home: "A"}, "eventId", 1))
			}
		})), "eventDate", "7")
		w.put(newTable, alternate([]item{event("A", "B", 7)})...)
		w.blames(w.tryUp(migrations.UpOptions{}), "eventDate", "8")
	})
}

func TestExpiryOfAnOldItemIsNoBypass(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w, open := movedTallies(t)
		w.ok(open(w.client).Put(t.Context(), tally{ID: "0", User: "u", Expires: time.Now().Add(-time.Hour).Unix()}))
		w.entering("cleanup", func() { w.delete(appTable, primaryKey(oldTally(0))) })
		w.up(0)
	})
}

func TestAWatchGoesOnAfterEveryStop(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w, _ := movedTallies(t)
		w.entering("deploy", func() { w.put(appTable, oldTally(8)) })
		// Each run is stopped at a later read of a stream than the one before.
		for reads := 0; ; reads += 10 {
			ctx, stop := context.WithCancel(t.Context())
			rule := w.proxy.On(faults.Match{Op: "GetRecords", Skip: reads, Times: 1}, faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
				stop()
				return next(r)
			}))
			_, err := w.runner().Up(ctx, migrations.UpOptions{})
			rule.Remove()
			if stop(); !errors.Is(err, migrations.ErrOutOfTime) {
				w.blames(err, "pk", "T#8")
				return
			}
		}
	})
}

func TestAResumedCleanupIsNoBypass(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w, _ := movedTallies(t)
		w.proxy.On(commitOf("deploy"), faults.Fail("ValidationException", "cut short"))
		if err := w.tryUp(migrations.UpOptions{}); err == nil || len(w.scan(appTable)) != 3 {
			t.Fatalf("got %v, want the run to fail after its cleanup", err)
		}
		w.up(0)
	})
}

func TestAStreamThatCannotTell(t *testing.T) {
	t.Parallel()
	const code = "stream-unwatched"
	t.Run("denied", func(t *testing.T) {
		emulatortest.Simulate(t, func(t *testing.T) {
			w := cutOverSports(t)
			w.proxy.On(faults.Match{Op: "GetRecords"}, faults.Fail("AccessDeniedException", "not granted"))
			w.refused(w.tryUp(migrations.UpOptions{}), code)
			w.accept(code)
		})
	})
	t.Run("trimmed while the step can begin anew", func(t *testing.T) {
		emulatortest.Simulate(t, func(t *testing.T) {
			w := cutOverSports(t)
			w.refused(w.tryUp(migrations.UpOptions{}, afterScan(func() {
				w.put(oldTable, event("A", "B", 7))
				w.delete(oldTable, eventKey("A", 7))
				w.ok(w.proxy.Trim(w.table(oldTable)))
			})), code)
			w.up(3)
		})
	})
	t.Run("disabled", func(t *testing.T) {
		emulatortest.Simulate(t, func(t *testing.T) {
			w := cutOverSports(t)
			w.entering("cleanup", func() {
				_, err := w.client.UpdateTable(t.Context(), &dynamodb.UpdateTableInput{TableName: new(w.table(oldTable)), StreamSpecification: &types.StreamSpecification{StreamEnabled: new(false)}})
				w.ok(err)
			})
			w.refused(w.tryUp(migrations.UpOptions{}), code)
			w.accept(code)
		})
	})
	t.Run("declared away", func(t *testing.T) {
		emulatortest.Simulate(t, func(t *testing.T) {
			if found := usersWorld(t, movedOrders(), 1).up(0).Findings; len(found) != 1 || found[0].Code != code || !found[0].Warning {
				t.Errorf("got %v", found)
			}
		})
	})
}
