package datastep_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

func rewriteInCents(e products) { ap.Rewrite("cents", e, inCents) }

func purgeOdd(e products) {
	ap.Purge("odd", e, func(_ context.Context, p product) (bool, error) { return p.Price%2 == 0, nil })
}

func (w *world) chaos() {
	w.proxy.Chaos(faults.Rates{DropReply: 0.05, LandLate: 0.05, Throttle: 0.05, ServerError: 0.03, Conflict: 0.03, ShortPage: 0.5, Unprocessed: 0.2, MaxDelay: 20 * time.Second,
		When: func(r faults.Request) bool { return r.Contains(`"data`) || r.Op == "Scan" || r.Op == "BatchGetItem" }})
}

func TestARewriteTakesEffectOnceUnderWritersKillsAndLostReplies(t *testing.T) {
	const count, hot = 150, 20
	simulate(t, count, rewriteInCents, func(w *world) {
		w.chaos()
		var stop atomic.Bool
		var writers sync.WaitGroup
		sold := make([]int, count)
		writers.Go(func() {
			for random := mathrand.New(mathrand.NewPCG(1, 2)); !stop.Load(); time.Sleep(300 * time.Millisecond) {
				i := random.IntN(hot)
				p, err := w.products.Get(w.Context(), nth(i).key())
				// A put replaces the whole item, so it would erase any mark that the step left there.
				if p.Stock++; err == nil {
					err = w.products.Put(w.Context(), p, store.Equal("price", p.Price))
				}
				if err == nil {
					sold[i]++
				} else if !errors.Is(err, store.ErrConditionFailed) {
					w.Error(err)
				}
			}
		})
		w.untilDone(3, up)
		stop.Store(true)
		writers.Wait()
		time.Sleep(time.Minute) // for the late requests
		w.want(count, func(i int, p *product) bool {
			p.Stock = sold[i]
			return times100(i, p)
		})
	})
}

func TestARewriteThatMovesRecordsOntoListedKeysChangesEachOnce(t *testing.T) {
	const count = 100
	shift := func(e products) {
		ap.Rewrite("shift", e, func(ctx context.Context, p *product) error {
			p.Place++
			return inCents(ctx, p)
		})
	}
	simulate(t, count, shift, func(w *world) {
		// Product 10 goes between the list and its visit, so another record arrives at a key that is still to be visited.
		var once sync.Once
		w.proxy.On(faults.Match{Op: "BatchGetItem", When: func(faults.Request) bool {
			once.Do(func() { testkit.OK(w, w.products.Delete(w.Context(), nth(10).key())) })
			return false
		}}, faults.DropRequest())
		w.chaos()
		w.untilDone(8, up)
		w.want(count, func(i int, p *product) bool {
			p.Place++
			return i != 10 && times100(i, p)
		})
		w.untilDone(4, abort)
		time.Sleep(time.Minute)
		w.want(count, func(i int, _ *product) bool { return i != 10 })
	})
}

func TestARecordThatArrivesAtAnUnvisitedKeyIsNotRewrittenAgain(t *testing.T) {
	declare := func(e products) {
		ap.Rewrite("shift", e, func(ctx context.Context, p *product) error {
			if p.Name == nth(7).Name {
				return errors.New("not this one")
			}
			if p.Shelf == "s0" && p.Place == 0 {
				p.Place++
			}
			return inCents(ctx, p)
		})
	}
	simulate(t, 8, declare, func(w *world) {
		_, err := w.up()
		if found := w.refusal(err); len(named(found, "key-taken")) != 1 || len(named(found, "transform-failed")) != 1 {
			w.Fatalf("got %v", found)
		}
		testkit.OK(w, w.products.Delete(w.Context(), nth(7).key()))
		w.mustUp()
		w.want(7, func(i int, p *product) bool {
			if i == 0 {
				p.Place++
			}
			return times100(i, p)
		})
	})
}

func TestAFunctionThatFailsNamesItsRecordWhileTheRestGoOn(t *testing.T) {
	const count = 60
	var mended atomic.Bool
	declare := func(e products) {
		ap.Rewrite("cents", e, func(ctx context.Context, p *product) error {
			switch {
			case mended.Load():
			case p.Price == 4:
				panic("boom")
			case p.Price == 9:
				return errors.New("no rate")
			case p.Price == 11:
				p.Name = nth(0).Name // which is unique
			case p.Price == 12:
				p.Note = make([]byte, 500_000)
			}
			return inCents(ctx, p)
		})
	}
	simulate(t, count, declare, func(w *world) {
		_, err := w.up()
		found := w.refusal(err)
		for _, word := range []string{"panic: boom", "no rate", "key-taken", "item-too-large", `pk="shelf#s3#" sk="product#0#"`} {
			if len(found) != 4 || !strings.Contains(found.Error(), word) {
				w.Fatalf("the findings lack %s: %v", word, found)
			}
		}
		w.want(count, func(i int, p *product) bool { return i == 3 || i == 8 || i == 10 || i == 11 || times100(i, p) })
		if s := testkit.Must(w.runner().Status(w.Context()))(w); s.Step != 1 || s.Migration.Kind != migrations.KindRewrite {
			w.Fatalf("the status is %+v", s)
		}
		testkit.OK(w, w.products.Put(w.Context(), nth(count))) // It is not listed, and so not covered.
		mended.Store(true)
		w.mustUp()
		w.want(count+1, func(i int, p *product) bool { return i == count || times100(i, p) })
	})
}

func TestAbortPutsBackWhatNobodyHasWrittenAndASecondRunSparesTheRest(t *testing.T) {
	const count = 60
	simulate(t, count, rewriteInCents, func(w *world) {
		w.mustUp()
		testkit.OK(w, w.products.Add(w.Context(), nth(5).key(), "stock", 1))
		w.config.Transforms = nil // An abort needs no function.
		if r := w.abort(); r.Step != 1 || len(named(r.Findings, "record-not-restored")) != 1 {
			w.Fatalf("got %+v", r)
		}
		w.want(count, func(i int, p *product) bool {
			if i == 5 {
				p.Price, p.Stock = 600, 1
			}
			return true
		})
		w.config.Transforms = w.model.Transforms()
		if r := w.mustUp(); len(named(r.Findings, "record-skipped")) != 1 {
			w.Fatalf("got %+v", r)
		}
		w.want(count, func(i int, p *product) bool {
			if i == 5 {
				p.Stock = 1
			}
			return times100(i, p)
		})
		w.freeze(ap.NextOptions{Contract: true})
		if w.mustUp(); w.dataItems() != 0 {
			w.Errorf("the ledger keeps %d items after the next step", w.dataItems())
		}
	})
}

func TestATransactionThatLandsAfterAnAbortChangesNothing(t *testing.T) {
	simulate(t, 30, rewriteInCents, func(w *world) {
		late := faults.NewGate()
		w.proxy.On(faults.Match{Op: "TransactWriteItems", Table: w.table(), Times: 1}, faults.LandOnRelease(late))
		w.proxy.On(faults.Match{Op: "TransactWriteItems", Table: w.table()}, faults.Fail("AccessDeniedException", "killed"))
		if _, err := w.up(); err == nil {
			w.Fatal("the step finished")
		}
		w.proxy.Clear()
		w.abort()
		late.Release()
		<-late.Landed()
		w.want(30, nil)
	})
}

func TestAPurgeLeavesNoCopyAndAnAbortRestoresEveryAttribute(t *testing.T) {
	const count = 100
	simulate(t, count, purgeOdd, func(w *world) {
		large := nth(1)
		large.Note = make([]byte, 409_300) // Its earlier values do not fit in one item.
		rand.Read(large.Note)
		testkit.OK(w, w.products.Put(w.Context(), large))
		var once sync.Once
		w.proxy.On(faults.Match{Op: "BatchGetItem", When: func(faults.Request) bool {
			once.Do(func() { testkit.OK(w, w.products.Add(w.Context(), nth(3).key(), "price", 1)) })
			return false
		}}, faults.DropRequest())
		w.chaos()
		w.untilDone(2, up)
		spare3 := func(i int, p *product) bool {
			if i == 3 {
				p.Price++
			}
			return i == 3
		}
		w.want(count, func(i int, p *product) bool { return spare3(i, p) || i%2 == 0 })
		again := nth(5)
		again.Stock = 9
		testkit.OK(w, w.products.Put(w.Context(), again))
		w.untilDone(1, abort)
		w.want(count, func(i int, p *product) bool {
			if spare3(i, p); i == 1 {
				*p = large
			} else if i == 5 {
				*p = again
			}
			return true
		})
	})
}

func TestASeedPutsWhatIsAbsentAndANewStageGetsItAsLaterStepsLeftIt(t *testing.T) {
	const count = 40
	declare := func(e products) {
		var all []product
		for i := range count {
			p := nth(i)
			p.Stock, p.Lower = 1, ""
			all = append(all, p)
		}
		ap.Seed("first", e, all...)
		purgeOdd(e)
		rewriteInCents(e)
	}
	simulate(t, 3, declare, func(w *world) {
		seeded := func(from int) func(int, *product) bool {
			return func(i int, p *product) bool {
				if i >= from {
					p.Stock = 1
				}
				return i%2 == 0 && times100(i, p)
			}
		}
		testkit.Must(w.runner().Up(w.Context(), migrations.UpOptions{To: 2}))(w)
		w.abort()
		w.want(3, nil)
		w.mustUp()
		w.want(count, seeded(3))

		w.config.Stage = testkit.LocalStage(w)
		w.untilDone(1, up)
		w.want(count, seeded(0))
		if s := testkit.Must(w.runner().Status(w.Context()))(w); !s.Current || w.dataItems() != 0 {
			w.Errorf("the status is %+v, and the ledger keeps %d items", s, w.dataItems())
		}
	})
}

func TestARehearsalPredictsTheStepAndWritesNothing(t *testing.T) {
	const count = 200
	declare := func(e products) {
		purgeOdd(e)
		ap.Rewrite("cents", e, func(ctx context.Context, p *product) error {
			p.Secret = "s3cret"
			return inCents(ctx, p)
		})
		ap.Seed("more", e, nth(0), nth(1))
	}
	simulate(t, count, declare, func(w *world) {
		plan := testkit.Must(w.runner().Plan(w.Context(), migrations.PlanOptions{Rehearse: true}))(w)
		w.want(count, nil)
		var got []string
		predicted := 0.0
		for _, s := range plan.Steps {
			r := s.Rehearsal
			got, predicted = append(got, fmt.Sprint(s.Kind, r.Records, r.Changed, r.Written, r.Deleted, len(r.Samples))), predicted+r.Capacity.WriteUnits
		}
		if want := []string{"purge200 100 300 300 5", "rewrite100 100 300 0 5", "seed2 1 3 0 1"}; !reflect.DeepEqual(got, want) {
			w.Errorf("got %q, want %q", got, want)
		}
		if got := fmt.Sprint(plan.Steps[1].Rehearsal.Samples[0].Differences); got != "[{price 1 100} {secret  (hidden)}]" {
			w.Errorf("the first sample is %s", got)
		}
		if used := w.mustUp().Capacity.WriteUnits; used < 0.8*predicted || used > 1.2*predicted {
			w.Errorf("the steps took %v write units, and %v were predicted", used, predicted)
		}
	})
}

// fleet gives each task to a worker in a goroutine of its own.
type fleet struct {
	worker *migrations.Runner
	kinds  sync.Map
}

func (*fleet) Size() int { return 3 }

func (f *fleet) Run(ctx context.Context, tasks []migrations.Task) error {
	var workers sync.WaitGroup
	for _, task := range tasks {
		f.kinds.Store(string(task.Kind), true)
		workers.Go(func() {
			for shift := (migrations.Shift{More: true}); shift.More && ctx.Err() == nil; {
				limited, cancel := context.WithTimeout(ctx, 2*time.Second)
				shift, _ = f.worker.Work(limited, task)
				cancel()
			}
		})
	}
	workers.Wait()
	return nil
}

func TestWorkersListApplyAndRestore(t *testing.T) {
	const count = 120
	simulate(t, count, rewriteInCents, func(w *world) {
		w.proxy.On(faults.Match{Op: "DescribeTable", Table: w.table()}, faults.EditReply(func(body []byte) []byte {
			return regexp.MustCompile(`"ItemCount":\d+`).ReplaceAll(body, []byte(`"ItemCount":6000`))
		}))
		w.proxy.On(faults.Match{Op: "BatchGetItem"}, faults.Delay(time.Second, time.Second))
		w.config.Spill = spill.Dir(w.TempDir())
		f, unlinked := &fleet{worker: w.runner()}, w.config
		unlinked.Transforms = nil
		w.config.Fleet = &fleet{worker: testkit.Must(migrations.New(unlinked))(w)}
		if _, err := w.up(); err == nil || !strings.Contains(err.Error(), `needs the function "cents"`) {
			w.Fatalf("got %v", err)
		}
		w.config.Fleet = f
		w.mustUp()
		w.want(count, times100)
		w.abort()
		w.want(count, nil)
		for _, kind := range []string{"list", "apply", "restore"} {
			if _, ok := f.kinds.Load(kind); !ok {
				w.Errorf("no worker was given %s", kind)
			}
		}
	})
}

func TestARewriteFollowsARenameAndRefusesAReplacedField(t *testing.T) {
	type renamed struct {
		productKey
		Cents int `dynamodbav:"cents"`
	}
	release := func(options ...ap.EntityOption) design.Transforms {
		m := ap.NewModel("shop")
		ap.Rewrite("cents", ap.NewEntity[renamed, productKey](m.Table("shop"), "product", options...), func(_ context.Context, p *renamed) error {
			p.Cents *= 100
			return nil
		})
		return m.Transforms()
	}
	simulate(t, 5, rewriteInCents, func(w *world) {
		w.config.Transforms = release()
		if _, err := w.up(); w.refusal(err)[0].Code != "transform-unlinked" {
			w.Fatalf("got %v", err)
		}
		w.config.Transforms = release(ap.Renamed("price", "cents"))
		w.mustUp()
		w.want(5, times100)
	})
}

func TestAPurgeFreesSentinelsAndItsAbortTakesNoneThatIsClaimedAgain(t *testing.T) {
	type claim struct {
		Name string `dynamodbav:"claim"`
	}
	emulatortest.Simulate(t, func(t *testing.T) {
		m := ap.NewModel("shop")
		table := m.Table("shop")
		claims := ap.NewEntity[claim, claim](table, "claim")
		e := ap.NewEntity[product, productKey](table, "product", ap.Sentinel("claim", ap.Template("claim", "{name}")))
		w := trackerWorld(t, tracker{Model: m})
		purgeOdd(e)
		db := w.open(tracker{Model: m})
		for i := range 4 {
			testkit.OK(t, store.Of(db, e).Put(t.Context(), nth(i)))
		}
		w.freeze(ap.NextOptions{})
		if w.mustUp(); len(all(w, db, claims)) != 2 {
			t.Fatalf("the purge left the claims %v", all(w, db, claims))
		}
		heir := nth(8)
		heir.Name = nth(1).Name
		testkit.OK(t, store.Of(db, e).Put(t.Context(), heir))
		if r := w.abort(); len(named(r.Findings, "record-not-restored")) != 1 || len(all(w, db, e)) != 4 || len(all(w, db, claims)) != 4 {
			t.Errorf("the abort found %v, and left %v", r.Findings, all(w, db, e))
		}
	})
}
