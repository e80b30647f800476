package migrations_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

func TestBackfillThenContract(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		model, _, byCity := changedUsers()
		w := usersWorld(t, model, 30)
		w.hold()
		if _, err := store.Query(w.open(model), byCity, inCity{"Lima"}).Page(t.Context(), 50, ""); !errors.Is(err, store.ErrNotLive) {
			t.Errorf("before the cutover, the new pattern gives %v", err)
		}
		if reads := w.proxy.Count("TransactGetItems", "") + w.proxy.Count("GetItem", w.table(appTable)); reads != 0 || w.proxy.Count("UpdateItem", w.table(appTable)) != 30 {
			t.Errorf("30 users took %d updates and %d single reads", w.proxy.Count("UpdateItem", w.table(appTable)), reads)
		}
		w.ok(w.cutover(migrations.CutoverOptions{}))
		w.holds(appTable, each(30, after(backfilled, user), orderOf))
		if page, err := store.Query(w.open(model), byCity, inCity{"Lima"}).Page(t.Context(), 50, ""); err != nil || len(page.Items) != 30 {
			t.Errorf("got %d users, %v", len(page.Items), err)
		}
		w.ok(w.verify())

		// The previous release does not link the fill, so the contract has one left to do.
		old, users := firstUsers()
		w.ok(store.Of(w.open(old), users).Put(t.Context(), userV1{ID: "u30", Name: "Ann", City: "Lima", Email: "u30@example.com"}))
		w.ok(w.verify())
		w.up(0)
		w.holds(appTable, append(each(30, after(contracted, user), orderOf), contracted(user(30))))
		w.ok(w.verify())
	})
}

func TestBackfillRefusesBeforeItChangesAnything(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		model, _, _ := changedUsers()
		w := usersWorld(t, model, 8)
		w.put(appTable,
			with(user(0), item{"fullName": str("mine")}),
			with(user(1), item{"gsi1sk": str("mine")}),
			with(user(2), item{"email": str("nobody")}),
			with(user(3), item{"city": num(7)}),
			with(user(4), item{"email": str(strings.Repeat("x", 1100) + "@example.com")}),
			with(orderOf(0), item{"gsi1pk": num(1)}),
			item{"pk": str("stray"), "sk": str("stray")})
		before := w.scan(appTable)
		w.refused(w.tryUp(migrations.UpOptions{}), "attribute-clash", "attribute-clash", "transform-failed", "key-type", "key-too-long", "key-type", "item-unknown")
		w.ok(w.abort())
		w.holds(appTable, before)
		if n := w.proxy.Count("UpdateTable", ""); n != 0 {
			t.Errorf("the index was added, and DynamoDB now refuses to write the bad items")
		}
		w.put(appTable, each(8, user, orderOf)...)
		w.delete(appTable, item{"pk": str("stray"), "sk": str("stray")})
		w.up(2)
		w.holds(appTable, each(8, after(backfilled, user), orderOf))
	})
}

func TestBackfillYieldsToAStore(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		model, users, _ := changedUsers()
		w := usersWorld(t, model, 2)
		before := func(id string, write func(store.Records[userV2, userKey]) error) {
			w.proxy.On(faults.Match{Op: "UpdateItem", Times: 1, When: func(r faults.Request) bool { return r.Contains("U#" + id) }},
				faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
					if err := write(store.Of(w.open(model), users)); err != nil {
						t.Error(err)
					}
					return next(r)
				}))
		}
		before("u0", func(r store.Records[userV2, userKey]) error {
			_, err := r.Update(t.Context(), userKey{"u0"}, func(u *userV2) error { u.Domain = "chosen"; return nil })
			return err
		})
		before("u1", func(r store.Records[userV2, userKey]) error { return r.Delete(t.Context(), userKey{"u1"}) })
		w.up(2)
		w.holds(appTable, append(each(2, orderOf), with(backfilled(user(0)), item{"domain": str("chosen")})))
	})
}

func TestContractKeepsAnIndexThatABypassingWriterNeeds(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		byCity := func(order string) *ap.Model {
			model, users := firstUsers()
			ap.NewQuery[inCity, string](users, "by_city", ap.OrderBy(order))
			return model
		}
		h := next(t, byCity("name"), next(t, byCity("email"), nil, ap.NextOptions{}), ap.NextOptions{})
		w := newWorld(t, next(t, byCity("name"), h, ap.NextOptions{Contract: true}))
		w.up(1)
		w.up(2)
		w.put(appTable, with(user(0), item{"gsi1pk": str("user#Lima#"), "gsi1sk": str("user#u0@example.com#u0#")}))
		w.refused(w.tryUp(migrations.UpOptions{}), "writer-bypass", "item-differs")
	})
}

func TestBackfillRefusesABypassingWriter(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		model, users, _ := changedUsers()
		w := usersWorld(t, model, 3)
		// The first comparison carries such a write over. One that comes after it shows the writer.
		pass := 0
		w.refused(w.tryUp(migrations.UpOptions{To: 2}, func(c *migrations.Config) {
			c.Events = func(e migrations.Event) {
				if e.Pass > pass {
					pass = e.Pass
					w.put(appTable, user(2+pass))
				}
			}
		}), "writer-bypass", "item-differs")
		w.up(2)

		// After the cutover the old name is written from the new, which would erase this.
		bypassed := with(backfilled(user(0)), item{"name": str("Bea")})
		w.put(appTable, bypassed)
		_, err := store.Of(w.open(model), users).Update(t.Context(), userKey{"u0"}, func(u *userV2) error { u.City = "Quito"; return nil })
		w.ok(err)
		w.refused(w.tryUp(migrations.UpOptions{}), "writer-bypass", "item-differs")
		if !slices.ContainsFunc(w.scan(appTable), func(it item) bool { return textOf(it["name"]) == "Bea" }) {
			t.Error("the evidence is gone")
		}
	})
}

func TestAbortedBackfillLeavesOnlyItsFills(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		model, _, _ := changedUsers()
		w := usersWorld(t, model, 5)
		w.hold()
		w.ok(w.abort())
		w.holds(appTable, each(5, after(func(u item) item { return with(u, item{"domain": str("example.com")}) }, user), orderOf))
		w.up(2)
		w.holds(appTable, each(5, after(backfilled, user), orderOf))
	})
}

func TestPatternWaitsForItsIndex(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		model, _, _ := changedUsers()
		w := usersWorld(t, model, 2)
		index := w.config.History.Step(2).Design.Tables[0].Indexes[0].Name
		building := w.proxy.On(faults.Match{}, faults.IndexBuilding(index))
		var during *migrations.Status
		w.up(2, at(migrations.PhaseIndex, func() {
			during = w.status()
			building.Remove()
		}))
		if during == nil || during.Step != 1 {
			t.Errorf("while the index was building: %+v", during)
		}
	})
}

func TestFillThatFeedsAKeyWaitsForTheRelease(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		model, users, _ := changedUsers()
		ap.NewQuery[domain, string](users, "by_domain", ap.OrderBy("email"))
		first, _ := firstUsers()
		w := newWorld(t, next(t, model, next(t, first, nil, ap.NextOptions{}), ap.NextOptions{}))
		w.up(1)
		w.put(appTable, each(3, user)...)
		w.refused(w.tryUp(migrations.UpOptions{}), "transform-missing")
		later, table := declare(ap.Link(fillDomain))
		declareOrders(table)
		w.config.Transforms = later.Transforms()
		w.waiting(w.tryUp(migrations.UpOptions{}), migrations.AwaitRelease)
		w.up(0)
		w.ok(w.verify())
	})
}

func TestRekeyWithinASharedTable(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := usersWorld(t, movedOrders(), 10)
		w.hold()
		w.ok(w.abort())
		w.holds(appTable, each(10, user, orderOf))
		w.up(2)
		w.holds(appTable, each(10, user, orderOf, after(moved, orderOf)))
		w.up(0)
		w.holds(appTable, each(10, user, after(moved, orderOf)))
		w.ok(w.verify())
	})
}

func TestExpiryIsNoDifference(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := usersWorld(t, movedOrders(), 3)
		expiring := func(i int, in time.Duration) item {
			return with(orderOf(i), item{"expires": num(time.Now().Add(in).Unix())})
		}
		w.put(appTable, expiring(0, -time.Hour), expiring(1, -time.Hour), expiring(2, time.Hour))
		w.hold()
		w.delete(appTable, primaryKey(orderOf(0)))
		w.delete(appTable, primaryKey(moved(orderOf(1))))
		w.ok(w.cutover(migrations.CutoverOptions{}))
		w.delete(appTable, primaryKey(orderOf(2)))
		w.refused(w.verify(), "item-extra")
	})
}

func TestRetiredEntityGoesAtTheContract(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		first, _ := firstUsers()
		model, table := declare(ap.Retire("order"))
		ap.NewEntity[userV1, userKey](table, "user", userKeys...)
		h := next(t, model, next(t, first, nil, ap.NextOptions{}), ap.NextOptions{})
		adding := len(h)
		w := newWorld(t, next(t, model, h, ap.NextOptions{Contract: true}))
		w.up(1)
		w.put(appTable, each(4, user, orderOf)...)
		w.up(adding)
		w.holds(appTable, each(4, user, orderOf))
		w.waiting(w.tryUp(migrations.UpOptions{Hold: true}), migrations.AwaitCutover)
		w.up(0)
		w.holds(appTable, each(4, user))
	})
}

func TestNewCopyOfAnEntity(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		model, table := declare()
		declareOrders(table)
		ap.NewEntity[userV1, userKey](table, "user", append(userKeys[:2:2], ap.Copy("email", ap.Template("pk", "E#{email}"), ap.Template("sk", "EMAIL")))...)
		w := usersWorld(t, model, 4)
		w.put(appTable, with(user(4), item{"email": user(0)["email"]}))
		w.refused(w.tryUp(migrations.UpOptions{To: 2}), "key-collision")
		w.delete(appTable, primaryKey(user(4)))
		w.up(2)
		byEmail := func(u item) item { return with(u, item{"pk": str("E#" + textOf(u["email"])), "sk": str("EMAIL")}) }
		w.holds(appTable, each(4, user, orderOf, after(byEmail, user)))
	})
}

// piledUp moves the orders, then changes the users with that move still open, then contracts.
func piledUp(t *testing.T) (design.History, design.Transforms) {
	first, _ := firstUsers()
	last, table := declare()
	ap.NewEntity[order, userOrderKey](table, "order", ap.Template("pk", "U#{user}"), ap.Template("sk", "O#{orderId}"), ap.Expiry("expires"))
	users := ap.NewEntity[userV2, userKey](table, "user", append(userKeys[:2:2], ap.Renamed("name", "fullName"), ap.FillOnce(fillDomain), ap.Dropped("fax"))...)
	ap.NewQuery[inCity, string](users, "by_city", ap.OrderBy("email"))
	h := next(t, last, next(t, movedOrders(), next(t, first, nil, ap.NextOptions{}), ap.NextOptions{}), ap.NextOptions{})
	return next(t, last, h, ap.NextOptions{Contract: true}), last.Transforms()
}

func piledUpWorld(t *testing.T, n int) *world {
	h, transforms := piledUp(t)
	w := newWorld(t, h)
	w.config.Transforms = transforms
	w.up(1)
	w.put(appTable, each(n, user, orderOf)...)
	return w
}

func TestStepsPileUp(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := piledUpWorld(t, 6)
		w.up(3)
		w.ok(w.cutover(migrations.CutoverOptions{Back: true}))
		w.ok(w.cutover(migrations.CutoverOptions{Back: true}))
		if s := w.status(); s.Step != 2 || s.Steps[2].State != "begun" {
			t.Errorf("got %+v", s)
		}
		w.ok(w.cutover(migrations.CutoverOptions{}))
		w.up(0)
		w.holds(appTable, each(6, after(contracted, user), after(moved, orderOf)))
	})
}
