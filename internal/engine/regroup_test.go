package engine_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

// writer changes its own items in orders that all writers share, and creates and deletes an
// order of its own. It picks a release for each write, and remembers what was acknowledged.
type writer struct {
	*world
	name   string
	random *rand.Rand
	want   facts
	// byRelease counts the acknowledged writes, by whether they were of a whole.
	byRelease map[bool]int
}

var shared = []bareOrder{{ID: "a", Note: "first", Items: []item{{"z", 1}, {"y", 2}}}, {ID: "b"}}

func (w *writer) write(ctx context.Context, asWhole bool) (err error) {
	if w.random.IntN(4) == 0 {
		err = w.createOrDelete(ctx, asWhole)
	} else {
		err = w.setCount(ctx, asWhole, lineKey{shared[w.random.IntN(2)].ID, w.name + strconv.Itoa(w.random.IntN(3))}, w.random.IntN(4))
	}
	if err == nil {
		w.byRelease[asWhole]++
	}
	return err
}

func (w *writer) createOrDelete(ctx context.Context, asWhole bool) (err error) {
	o := bareOrder{ID: w.name, Note: strconv.Itoa(w.random.IntN(9)), Items: []item{{"own", 7}}}
	switch _, exists := w.want[o.ID]; {
	case !exists:
		if err = w.create(ctx, asWhole, o); err == nil {
			maps.Copy(w.want, factsOf(o))
		}
		return err
	case asWhole:
		err = store.Of(w.wholeDB, w.orders).Delete(ctx, idKey{o.ID}, store.IfExists())
	default:
		err = w.partsDB.Transact(ctx, store.Delete(w.heads, idKey{o.ID}, store.IfExists()), store.Delete(w.lines, lineKey{o.ID, "own"}, store.IfExists()))
	}
	if err == nil {
		delete(w.want, o.ID)
		delete(w.want, o.ID+"/own")
	}
	return err
}

// setCount removes the item for a count of 0. It fails unless it reads the last count written.
func (w *writer) setCount(ctx context.Context, asWhole bool, key lineKey, count int) (err error) {
	name := key.Order + "/" + key.SKU
	last, _ := strconv.Atoi(w.want[name])
	saw := func(n int) error {
		if n != last {
			return fmt.Errorf("%s is %d, and %d was written last", name, n, last)
		}
		return nil
	}
	switch lines := store.Of(w.partsDB, w.lines); {
	case asWhole:
		_, err = store.Of(w.wholeDB, w.orders).Update(ctx, idKey{key.Order}, func(o *order) error {
			was := 0
			if i := slices.IndexFunc(o.Items, func(one item) bool { return one.SKU == key.SKU }); i >= 0 {
				was = o.Items[i].Count
				o.Items = slices.Delete(o.Items, i, i+1)
			}
			if count > 0 {
				o.Items = append(o.Items, item{key.SKU, count})
			}
			return saw(was)
		})
	case count > 0:
		err = w.partsDB.Transact(ctx, store.Check(w.heads, idKey{key.Order}, store.IfExists()), store.Upsert(w.lines, key, func(l *line) error {
			defer func() { l.Count = count }()
			return saw(l.Count)
		}))
	case last > 0:
		err = lines.Delete(ctx, key, store.Equal("count", last))
	default:
		err = lines.Delete(ctx, key, store.IfAbsent())
	}
	if err != nil {
		return err
	}
	if w.want[name] = strconv.Itoa(count); count == 0 {
		delete(w.want, name)
	}
	return nil
}

// under does a command while the writers write, and returns all that they were told is stored.
func under(t *testing.T, writers []*writer, oldRelease bool, command func() error) facts {
	t.Helper()
	var over atomic.Bool
	group, ctx := errgroup.WithContext(t.Context())
	for _, w := range writers {
		group.Go(func() error {
			for !over.Load() {
				old := oldRelease && w.random.IntN(2) == 0
				// Only the new release may be refused, and only for want of a cutover.
				if err := w.write(ctx, old != w.merge); err != nil && (old || !errors.Is(err, store.ErrNotLive)) {
					return err
				}
				time.Sleep(time.Duration(w.random.IntN(400)) * time.Millisecond)
			}
			return nil
		})
	}
	err := command()
	over.Store(true)
	testkit.OK(t, errors.Join(err, group.Wait()))
	want := factsOf(shared...)
	for _, w := range writers {
		maps.Copy(want, w.want)
	}
	return want
}

// KEYSHIFT_SEEDS runs more seeds.
func TestBothReleasesWriteThroughEveryPhase(t *testing.T) {
	t.Parallel()
	seeds, _ := strconv.Atoi(os.Getenv("KEYSHIFT_SEEDS"))
	for seed := range uint64(max(seeds, 2)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				w := newWorld(t, seed%2 == 1, seed)
				w.seed(shared...)
				var writers []*writer
				for i, name := range []string{"p", "q", "r"} {
					writers = append(writers, &writer{w, name, rand.New(rand.NewPCG(seed, uint64(i))), facts{}, map[bool]int{}})
				}
				w.proxy.On(faults.Match{}, faults.Delay(time.Millisecond, 30*time.Millisecond))
				w.proxy.On(faults.Match{Op: "TransactWriteItems", Rate: 0.05}, faults.Conflict())
				w.proxy.On(faults.Match{Op: "TransactWriteItems", Rate: 0.03}, faults.DropReply())

				ready := func() error { return w.up(2, true) }
				want := under(t, writers, true, ready)
				w.holds(want, want)
				w.holds(under(t, writers, true, w.abort), facts{})
				forward, back := func() error { return w.cutover(false) }, func() error { return w.cutover(true) }
				for i, command := range []func() error{ready, forward, back, w.abort, ready, forward, back, forward, w.verify} {
					if want = under(t, writers, true, command); i == 3 {
						w.holds(want, facts{})
					} else {
						w.holds(want, want)
					}
				}
				w.holds(facts{}, under(t, writers, false, func() error { return w.up(3, false) }))
				testkit.OK(t, w.verify())
				if n := writers[0].byRelease; n[true] == 0 || n[false] == 0 {
					t.Errorf("a release wrote nothing: %v", n)
				}
				is(t, w.create(t.Context(), !w.merge, bareOrder{ID: "late"}), store.ErrNotLive, "")
			})
		})
	}
}

func TestAReleaseThatLacksTheFunctionReadsButCannotWrite(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		w.seed(shared...)
		_, err := w.runner.Up(t.Context(), migrations.UpOptions{To: 2})
		if waiting, ok := errors.AsType[*migrations.WaitingError](err); !ok || waiting.For != migrations.AwaitRelease {
			t.Fatalf("without Released: %v", err)
		}
		plan := testkit.Must(w.runner.Plan(t.Context(), migrations.PlanOptions{Rehearse: true}))(t)
		if step := plan.Steps[0]; step.Kind != migrations.KindCopy || step.Rehearsal.Records == 0 {
			t.Errorf("planned %+v", step)
		}
		testkit.OK(t, w.up(2, false))

		w.wholeApp, w.partsApp = newWholeApp(), newPartsApp()
		w.wholeDB, w.partsDB = w.open(w.wholeApp.model), w.open(w.partsApp.model)
		orders, lines := store.Of(w.wholeDB, w.orders), store.Of(w.partsDB, w.lines)
		testkit.Must(orders.Get(t.Context(), idKey{"a"}))(t)
		if found := testkit.Must(store.Query(w.partsDB, w.bySKU, skuRef{"y"}).List(t.Context()))(t); len(found) != 1 || found[0].Count != 2 {
			t.Errorf("found %+v", found)
		}
		for _, err := range []error{
			w.create(t.Context(), true, bareOrder{ID: "c"}), w.create(t.Context(), false, bareOrder{ID: "c"}),
			orders.Delete(t.Context(), idKey{"a"}), lines.Add(t.Context(), lineKey{"a", "z"}, "count", 1),
			w.partsDB.WriteBatch(t.Context(), store.Delete(w.heads, idKey{"b"})),
		} {
			is(t, err, store.ErrTooOld, `"order_parts"`)
		}
		w.holds(factsOf(shared...), factsOf(shared...))
	})
}

func TestAWriteThatTheOtherSideCannotHoldIsRefused(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		w.seed(shared...)
		testkit.OK(t, w.up(2, false))
		ctx, lines := t.Context(), store.Of(w.partsDB, w.lines)
		is(t, lines.Put(ctx, line{bareLine: bareLine{"none", item{"x", 1}}}), store.ErrInvalid, "joins one head into each order, and there would be 0")
		is(t, store.Of(w.partsDB, w.heads).Delete(ctx, idKey{"a"}), store.ErrInvalid, "in one transaction")
		is(t, w.create(ctx, true, bareOrder{ID: "c", Items: []item{{"x", 1}, {"x", 2}}}), store.ErrInvalid, "the same key")
		wide := bareOrder{ID: "c"}
		for i := range 60 {
			wide.Items = append(wide.Items, item{strconv.Itoa(i), 1})
		}
		is(t, w.create(ctx, true, wide), store.ErrTooLarge, "on the other side")
		w.holds(factsOf(shared...), factsOf(shared...))
	})
}

func TestEachSideKeepsItsOwnVersion(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		w.seed(shared...)
		testkit.OK(t, w.up(2, false))
		ctx, orders, lines := t.Context(), store.Of(w.wholeDB, w.orders), store.Of(w.partsDB, w.lines)
		o, z := testkit.Must(orders.Get(ctx, idKey{"a"}))(t), testkit.Must(lines.Get(ctx, lineKey{"a", "z"}))(t)

		// A line moves to another order, so a put of the order as it was would bring it back.
		testkit.Must(lines.Update(ctx, lineKey{"a", "y"}, func(l *line) error { l.Order = "b"; return nil }))(t)
		is(t, orders.Put(ctx, o), store.ErrStaleVersion, "")
		testkit.Must(orders.Update(ctx, idKey{"a"}, func(o *order) error { o.Items[0].Count = 5; return nil }))(t)
		is(t, lines.Put(ctx, z), store.ErrStaleVersion, "")
		want := facts{"a": "first", "a/z": "5", "b": "", "b/y": "2"}
		w.holds(want, want)
	})
}

func TestARecordWithMorePartsThanATransactionHoldsIsMigratedAndUpdated(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		o := bareOrder{ID: "big"}
		for i := range 120 {
			o.Items = append(o.Items, item{fmt.Sprintf("%03d", i), 1})
		}
		if w.merge {
			w.seed(bareOrder{ID: o.ID})
			for _, one := range o.Items {
				testkit.OK(t, store.Of(w.partsDB, w.lines).Put(t.Context(), line{bareLine: bareLine{o.ID, one}}))
			}
		} else {
			w.seed(o)
		}
		testkit.OK(t, w.up(2, false))
		testkit.OK(t, store.Of(w.partsDB, w.lines).Add(t.Context(), lineKey{"big", "000"}, "count", 1))
		testkit.Must(store.Of(w.wholeDB, w.orders).Update(t.Context(), idKey{"big"}, func(o *order) error { o.Items[1].Count = 3; return nil }))(t)
		o.Items[0].Count, o.Items[1].Count = 2, 3
		w.holds(factsOf(o), factsOf(o))
	})
}

func TestAnAttributeThatTheFunctionLacksIsNamedAndKept(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		w.seed(shared...)
		w.edit(func(raw design.Item) design.Item {
			if ddb.Equal(raw["id"], text("a")) {
				raw["legacy"] = &types.AttributeValueMemberBOOL{}
			}
			return raw
		})
		refused(t, w.up(2, false), "value-lost", `"legacy"`)
		w.seed(bareOrder{ID: "c"}) // Stores go on as before.
		w.edit(func(raw design.Item) design.Item { delete(raw, "legacy"); return raw })
		testkit.OK(t, w.up(3, false))
		w.holds(facts{}, factsOf(shared[0], shared[1], bareOrder{ID: "c"}))
	})
}

func TestAWrongInverseIsFoundBeforeTheCutover(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		w.seed(shared...)
		w.config.Transforms = design.Transforms{design.NewParts("order_parts", split, func(p parts) (bareOrder, error) {
			p.Head.Note = ""
			return join(p)
		})}
		w.runner = testkit.Must(migrations.New(w.config))(t)
		refused(t, w.up(2, false), "value-lost", "would change")
	})
}

func TestAMergeNamesPartsThatHaveNoWhole(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := newWorld(t, true, 1)
		w.seed(shared...)
		lines := store.Of(w.partsDB, w.lines)
		testkit.OK(t, lines.Put(t.Context(), line{bareLine: bareLine{"none", item{"x", 1}}}))
		refused(t, w.up(2, false), "transform-failed", "there would be 0")
		testkit.OK(t, lines.Delete(t.Context(), lineKey{"none", "x"}))
		testkit.OK(t, w.up(2, false))
		w.holds(factsOf(shared...), factsOf(shared...))
	})
}

func TestForeignWritersAndAFalseBaselineAreRefused(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		w.seed(shared...)
		_, err := w.runner.Up(t.Context(), migrations.UpOptions{Released: true, ForeignWriters: true})
		refused(t, err, "regroup-invalid", "foreign writers")
		w.holds(factsOf(shared...), facts{})

		lose := &dynamodb.DeleteTableInput{TableName: new(w.config.Stage.LedgerName("shop"))}
		testkit.Must(emulatortest.Client(t).DeleteTable(t.Context(), lose))(t)
		time.Sleep(time.Minute)
		_, err = w.runner.Baseline(t.Context(), migrations.BaselineOptions{To: 2})
		refused(t, err, "schema-differs", "")
	})
}

// onOldSide reports whether an item of the order "a" or its head is on the old side.
func (w *world) onOldSide(raw design.Item) bool {
	return ddb.Equal(raw["id"], text("a")) && (raw["version"] == nil) == w.merge
}

func TestAForeignWriteIsNotHiddenAndStopsTheContract(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		w.seed(shared...)
		testkit.OK(t, w.up(2, false))
		w.edit(func(raw design.Item) design.Item {
			if w.onOldSide(raw) {
				raw["note"] = text("foreign")
			}
			return raw
		})
		_, err := store.Of(w.partsDB, w.heads).Update(t.Context(), idKey{"a"}, func(h *bareHead) error { h.Note = "ours"; return nil })
		is(t, err, store.ErrBadItem, "without the store")
		_, err = store.Of(w.wholeDB, w.orders).Update(t.Context(), idKey{"a"}, func(o *order) error { o.Note = "ours"; return nil })
		is(t, err, store.ErrBadItem, "without the store")
		testkit.OK(t, store.Of(w.partsDB, w.lines).Add(t.Context(), lineKey{"a", "z"}, "count", 1))
		refused(t, w.up(3, false), "item-differs", `"note"`)

		// Going back takes the old side as the truth.
		testkit.OK(t, w.cutover(true))
		refused(t, w.cutover(false), "item-differs", `"note"`)
		testkit.OK(t, errors.Join(w.up(2, true), w.cutover(false), w.up(3, false)))
		w.holds(facts{}, facts{"a": "foreign", "a/z": "2", "a/y": "2", "b": ""})
	})
}

func TestARepairKeepsTheLastCopyOfARecord(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		w.seed(bareOrder{ID: "a"})
		testkit.OK(t, w.up(2, true))
		w.edit(func(raw design.Item) design.Item {
			if w.onOldSide(raw) {
				return nil
			}
			return raw
		})
		refused(t, w.cutover(false), "writer-bypass", "")
		refused(t, w.up(2, true), "repair-deletes", "last copy")
		refused(t, w.abort(), "repair-deletes", "last copy")
		w.holds(facts{}, facts{"a": ""})
	})
}

// A store that has not met the contract step must not write from the old side, which others have left.
func TestAStoreThatLagsBehindTheContractLosesNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world) {
		w.seed(shared...)
		testkit.OK(t, w.up(2, false))
		ctx, h := t.Context(), w.config.History
		stage := &testkit.Stage{Stage: w.config.Stage, Client: emulatortest.Client(t), T: t, Model: "shop"}
		stage.Reroute(func(r *ledger.Route) { r.Lease = time.Hour })
		lagging := *w
		lagging.wholeDB, lagging.partsDB = w.open(w.wholeApp.model), w.open(w.partsApp.model)
		laggingToo := *w
		laggingToo.wholeDB, laggingToo.partsDB = w.open(w.wholeApp.model), w.open(w.partsApp.model)
		stage.Serve(codec.Contract(codec.Cutover(&h[0].Design, &h[1].Design), &h[2].Design))
		w.wholeDB, w.partsDB = w.open(w.wholeApp.model), w.open(w.partsApp.model)

		set := func(by *world, asWhole bool, from, to int) error {
			return (&writer{world: by, want: facts{"a/z": strconv.Itoa(from)}}).setCount(ctx, asWhole, lineKey{"a", "z"}, to)
		}
		testkit.OK(t, set(w, w.merge, 1, 2))
		is(t, set(&lagging, !w.merge, 1, 3), store.ErrTooOld, "")
		testkit.OK(t, set(&laggingToo, w.merge, 2, 4))
		w.holds(factsOf(shared...), facts{"a": "first", "a/z": "4", "a/y": "2", "b": ""})
	})
}

func TestNewRefusesWhatStoresCouldNotKeepInStep(t *testing.T) {
	t.Parallel()
	type untagged struct{ Head bareHead }
	type unkeyed struct {
		Head  bareHead   `keyshift:"head"`
		Lines []bareLine `keyshift:"line"`
	}
	type noteless struct {
		ID    string `dynamodbav:"id"`
		Items []item `dynamodbav:"items"`
	}
	type numbered struct {
		ID    string `dynamodbav:"id"`
		Note  int    `dynamodbav:"note"`
		Items []item `dynamodbav:"items"`
	}
	h := testkit.Next(t, newWholeApp().model, nil, ap.NextOptions{})
	for words, function := range map[string]design.Transform{
		"keyshift tag":              stub[bareOrder, untagged](),
		"to hold the key [id]":      stub[bareOrder, unkeyed](),
		`has no field for "note"`:   stub[noteless, parts](),
		`takes "note" of order as`:  stub[numbered, parts](),
		"come from design.NewParts": design.Reshape("f", func(bareOrder) ([]design.Record, error) { return nil, nil }),
	} {
		if _, err := newPartsApp(ap.Split(function, "order")).model.Next(h, "split", ap.NextOptions{}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	h = testkit.Next(t, newPartsApp(ap.Split(orderParts, "order")).model, h, ap.NextOptions{})
	if changes := strings.Join(h.Head().Changes, " "); !strings.Contains(changes, "Split order into head and line") {
		t.Errorf("the step says: %s", changes)
	}
	refused(t, newPartsApp().model.Check(h).Err(), "transform-unlinked", "order_parts")
	refused(t, newWholeApp(ap.Link(orderParts), ap.Retire("head", "line")).model.Check(h).Err(), "regroup-invalid", "until a contract step")
}

func stub[Whole, Parts any]() design.Transform {
	return design.NewParts("f", func(Whole) (p Parts, _ error) { return p, nil }, func(Parts) (w Whole, _ error) { return w, nil })
}
