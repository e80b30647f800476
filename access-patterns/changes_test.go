package accesspatterns_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/store"
	"github.com/keyshift-dev/keyshift/store/storetest"
)

type (
	order struct {
		Customer, Order, State, City string
		Total                        int
	}
	orderKey   struct{ Customer, Order string }
	customer   struct{ Customer, Name string }
	byCustomer struct{ Customer string }
	byState    struct{ State string }
	byCity     struct{ City string }
)

// shop is a release of a small model, whose orders have the struct T and the key K.
type shop[T, K any] struct {
	*ap.Model
	table     *ap.Table
	customers *ap.Entity[customer, byCustomer]
	orders    *ap.Entity[T, K]
}

func release[T, K any](options ...ap.EntityOption) shop[T, K] {
	m := ap.NewModel("shop")
	table := m.Table("shop", ap.AllowLSI())
	return shop[T, K]{m, table, ap.NewEntity[customer, byCustomer](table, "customer"), ap.NewEntity[T, K](table, "order", options...)}
}

func plain() shop[order, orderKey] { return release[order, orderKey]() }

func refused(t *testing.T, m *ap.Model, h design.History, o ap.NextOptions, code string) {
	t.Helper()
	_, err := m.Next(h, "next", o)
	if found, _ := errors.AsType[design.Findings](err); !slices.Contains(codes(found), code) {
		t.Fatalf("got %v, want the finding %s", err, code)
	}
}

func TestPatternsComeAndGo(t *testing.T) {
	h := freeze(t, plain().Model, nil)
	s := plain()
	ap.NewQuery[byCustomer, string](s.orders, "own", ap.OrderBy("Order"), ap.PerSecond(9))
	ap.NewCollection[byCustomer, parentOf[customer, order]](s.table, "page")
	wantSteps(t, h, freeze(t, s.Model, h))

	ap.NewQuery[byState, none](s.orders, "in_state")
	ap.NewQuery[byCity, int](s.orders, "in_city", ap.OrderBy("Total"))
	wantEqual(t, strings.Join(codes(s.Check(h)), " "), "history-stale pattern-needs-scan")
	refused(t, s.Model, h, ap.NextOptions{Contract: true}, "history-stale")
	added := freeze(t, s.Model, h)
	wantSteps(t, h, added, "Add the GSI gsi1", "Serve in_state from gsi2 of shop, in one request")
	wantEqual(t, keys(added, "order", "gsi1"), "gsi1pk=order#{City}# gsi1sk=order#{Total}#{Customer}#{Order}#")

	wantSteps(t, added, freeze(t, plain().Model, added))
	wantEqual(t, strings.Join(codes(plain().Check(added)), " "), "contract-pending")
	removed := contract(t, plain().Model, added)
	wantSteps(t, added, removed, "Delete gsi1pk, gsi1sk, gsi2pk and gsi2sk from every order", "Delete the GSI gsi2")
	wantSteps(t, removed, contract(t, plain().Model, removed))

	again := freeze(t, s.Model, removed)
	wantEqual(t, len(again.Head().Design.Entity("order").Removed), 0)
}

func TestChangedProjectionAndShards(t *testing.T) {
	narrow, wide := plain(), plain()
	ap.NewView[struct{ Order string }, byState, none](narrow.orders, "list")
	ap.NewView[struct{ Order, City string }, byState, none](wide.orders, "list")
	h := freeze(t, narrow.Model, nil)
	wantEqual(t, h.Head().Design.Tables[0].Indexes[0].Projection, design.ProjectKeys)
	next := freeze(t, wide.Model, h)
	wantSteps(t, h, next, "gsi2sk (S), with the keys and City")
	wantSteps(t, next, contract(t, wide.Model, next), "Delete the GSI gsi1")

	sharded := func(n int) *ap.Model {
		s := plain()
		ap.NewQuery[byState, none](s.orders, "list", ap.Shards(n))
		return s.Model
	}
	h = freeze(t, sharded(2), nil)
	next = freeze(t, sharded(8), h)
	wantSteps(t, h, next, "Serve list from gsi2 of shop, in 8 requests")
	wantSteps(t, next, contract(t, sharded(8), next), "Delete the GSI gsi1")
}

func TestNewEntityStaysOutOfServedRanges(t *testing.T) {
	type review struct{ Customer, Product, State string }
	type reviewKey struct{ Customer, Product string }
	s := plain()
	ap.NewCollection[byCustomer, parentOf[customer, order]](s.table, "page")
	h := freeze(t, s.Model, nil)
	ap.NewEntity[review, reviewKey](s.table, "feedback")
	ap.NewEntity[review, reviewKey](s.table, "review")
	next := freeze(t, s.Model, h)
	wantEqual(t, keys(next, "order", ""), "pk=Customer#{Customer}# sk=order#{Order}#")
	wantEqual(t, keys(next, "feedback", ""), "pk=feedback#{Customer}# sk=feedback#{Product}#")
	wantEqual(t, keys(next, "review", ""), "pk=Customer#{Customer}# sk=review#{Product}#") // past the range's end

	// As a member of the collection, it joins the partition, with no index.
	s = plain()
	ap.NewEntity[review, reviewKey](s.table, "review")
	ap.NewCollection[byCustomer, struct {
		C customer
		O []order
		R []review
	}](s.table, "page")
	next = freeze(t, s.Model, h)
	wantEqual(t, keys(next, "review", ""), "pk=Customer#{Customer}# sk=review#{Product}#")
	wantEqual(t, len(next.Head().Design.Tables[0].Indexes), 0)
}

func TestNewMemberJoinsAnIndex(t *testing.T) {
	type depot struct{ ID, City string }
	type driver struct{ ID, City string }
	s := plain()
	ap.NewEntity[depot, struct{ ID string }](s.table, "depot")
	ap.NewCollection[byCity, parentOf[depot, order]](s.table, "city")
	h := freeze(t, s.Model, nil)

	s = plain()
	ap.NewEntity[depot, struct{ ID string }](s.table, "depot")
	ap.NewEntity[driver, struct{ ID string }](s.table, "driver")
	ap.NewCollection[byCity, struct {
		D []depot
		O []order
		V []driver
	}](s.table, "city")
	wantEqual(t, keys(freeze(t, s.Model, h), "driver", "gsi1"), "gsi1pk=city/{City}# gsi1sk=driver#{ID}#")
}

func TestRekeyOneEntityOfASharedTable(t *testing.T) {
	h := freeze(t, plain().Model, nil)
	rekeyed := release[order, struct{ Order string }]()
	next := freeze(t, rekeyed.Model, h)
	wantSteps(t, h, next, "Move order to new keys in shop")
	wantEqual(t, keys(next, "order", ""), "pk=Order#{Order}# sk=order@2#")
	wantEqual(t, keys(next, "customer", ""), keys(h, "customer", ""))

	again := release[order, struct{ City, Order string }]()
	refused(t, again.Model, next, ap.NextOptions{}, "contract-first")
	done := contract(t, rekeyed.Model, next)
	wantSteps(t, next, done, "Stop writing order under its old keys")
	wantEqual(t, freeze(t, again.Model, done).Head().Design.Entity("order").Layout.Generation, 3)
}

func TestNewLSINeedsANewTable(t *testing.T) {
	type expiring struct {
		order
		TTL int64
	}
	h := freeze(t, release[expiring, orderKey](ap.Expiry("TTL")).Model, nil)
	s := release[expiring, orderKey](ap.Expiry("TTL"))
	ap.NewQuery[byCustomer, int](s.orders, "largest", ap.OrderBy("Total"), ap.Consistent())
	next := freeze(t, s.Model, h)
	wantSteps(t, h, next, "Add the LSI lsi1 to shop-2")
	wantEqual(t, len(codec.Moved(&h.Head().Design, &next.Head().Design)), 2)
	wantEqual(t, next.Head().Design.Table("shop-2").Expiry, "")
	done := contract(t, s.Model, next)
	wantSteps(t, next, done, "Stop using table shop.")
	wantEqual(t, done.Head().Design.Table("shop-2").Expiry, "TTL")
}

func TestFillRenameAndDrop(t *testing.T) {
	type second struct{ Customer, Order, Town, Region string }
	region := design.NewFill("region", func(in struct{ Customer string }) (struct{ Region string }, error) {
		return struct{ Region string }{in.Customer}, nil
	})
	options := []ap.EntityOption{ap.Renamed("City", "Town"), ap.Dropped("State"), ap.FillOnce(region)}
	h := freeze(t, plain().Model, nil)
	s := release[second, orderKey](options...)
	next := freeze(t, s.Model, h)
	wantSteps(t, h, next, "Rename City of order to Town")
	e := next.Head().Design.Entity("order")
	if e.Field("Town").Alias != "City" || len(e.Fills) != 1 || e.Field("Region").Optional || e.Removed != nil || s.Transforms().Named("region") == nil {
		t.Errorf("got %+v", e)
	}
	if forgot := release[second, orderKey](options[:2]...); !slices.Contains(codes(forgot.Check(next)), "transform-unlinked") {
		t.Error("a frozen fill can be unlinked unnoticed")
	}

	// Total left the struct, but only State was dropped.
	done := contract(t, s.Model, next)
	wantSteps(t, next, done, "Delete City and State from every order")
	wantSteps(t, done, freeze(t, s.Model, done))

	// A fill and a rename come before a move that rests on them.
	moved := freeze(t, release[second, struct{ Region, Order string }](options...).Model, h)
	wantSteps(t, h, moved, `Fill Region of order by the function "region"`, "Move order")
}

func TestFieldsThatNeedNoStep(t *testing.T) {
	type more struct {
		order
		Note string
	}
	h := freeze(t, plain().Model, nil)
	s := release[more, orderKey]()
	wantSteps(t, h, freeze(t, s.Model, h))

	// Older records and releases lack the field, so its index must be sparse.
	ap.NewQuery[byCity, string](s.orders, "notes", ap.OrderBy("Note"))
	next := freeze(t, s.Model, h)
	wantEqual(t, next.Head().Design.Entity("order").Field("Note").Optional, true)
	wantEqual(t, strings.Join(codes(s.Check(next)), " "), "field-unfilled")
}

func TestAFieldBecomesOptionalOnlyOnceNoPatternRestsOnIt(t *testing.T) {
	type loose struct {
		Customer, Order, State, City string
		Total                        *int
	}
	before, after := plain(), release[loose, orderKey]()
	ap.NewQuery[byCity, int](before.orders, "largest", ap.OrderBy("Total"))
	ap.NewQuery[byCity, none](before.orders, "all")
	ap.NewQuery[byCity, int](after.orders, "largest", ap.OrderBy("Total"))
	ap.NewQuery[byCity, none](after.orders, "all")
	h := freeze(t, before.Model, nil)
	next := freeze(t, after.Model, h)
	wantSteps(t, h, next, "List order in gsi2", "Serve all from gsi2")

	// Records may lack it from now on, whatever the struct says.
	wantSteps(t, next, freeze(t, before.Model, next))
}

func TestRetireAndReshape(t *testing.T) {
	type line struct{ Order, Line string }
	h := freeze(t, plain().Model, nil)
	without := func(options ...ap.ModelOption) (*ap.Model, *ap.Table) {
		m := ap.NewModel("shop", options...)
		table := m.Table("shop")
		ap.NewEntity[customer, byCustomer](table, "customer")
		return m, table
	}
	m, _ := without()
	refused(t, m, h, ap.NextOptions{}, "entity-missing")
	m, _ = without(ap.Retire("order"))
	next := freeze(t, m, h)
	wantSteps(t, h, next, "Stop serving order")
	wantSteps(t, next, contract(t, m, next), "Delete every order from shop")

	split := design.Reshape("split", func(order) ([]design.Record, error) { return nil, nil })
	m, table := without(ap.Reshape(split, "order", "line"))
	ap.NewEntity[line, line](table, "line")
	next = freeze(t, m, h)
	wantSteps(t, h, next, `Turn each order into line by the function "split"`)
	wantEqual(t, next.Head().Reshapes[0].From, "order")
	done := contract(t, m, next)
	wantSteps(t, done, freeze(t, m, done))

	m, _ = without(ap.Reshape(split, "order", "customer"))
	refused(t, m, h, ap.NextOptions{}, "reshape-target")
}

func matches(name string, options ...ap.PatternOption) *ap.Model {
	type match struct{ Home, Away, Date string }
	m := ap.NewModel("league")
	e := ap.NewEntity[match, struct{ Home, Date string }](m.Table("matches", ap.NaturalKeys(), ap.Named(name)), "match")
	ap.NewQuery[struct{ Team string }, string](e, "played", append(options, ap.AnyOf("Team", "Home", "Away"), ap.OrderBy("Date"))...)
	return m
}

func TestSupersedeAnAssertionThatProvedFalse(t *testing.T) {
	first := freeze(t, matches("ONE"), nil)
	h := freeze(t, matches("TWO", ap.OneRequest(), ap.Unique()), first)
	humbler := matches("TWO", ap.OneRequest())
	refused(t, humbler, h, ap.NextOptions{}, "contract-first")
	for _, step := range []int{-1, 1, 3} {
		refused(t, humbler, h, ap.NextOptions{Supersedes: step}, "supersedes-invalid")
	}
	next := freeze(t, humbler, h, ap.NextOptions{Supersedes: 2})
	wantSteps(t, h, next, "Move match from ONE to TWO-2")
	d := &next.Head().Design
	away := d.Entity("match").Layout.Copies[1].Paths[0]
	if len(d.Tables) != 3 || d.Entity("match").Layout.Generation != 3 || !slices.Equal(away.Fields(), []string{"Away", "Date", "Home"}) {
		t.Errorf("got %+v", d)
	}
	done := contract(t, humbler, next)
	wantEqual(t, len(done.Head().Design.Tables), 1)
	refused(t, humbler, done, ap.NextOptions{Supersedes: 2}, "supersedes-invalid")

	// The declarations may also go back to what they were.
	wantEqual(t, freeze(t, matches("ONE"), h, ap.NextOptions{Supersedes: 2}).Head().Design.Entity("match").Layout.Table, "ONE")
}

func TestCopiesInASharedTableMoveNothing(t *testing.T) {
	h := freeze(t, plain().Model, nil)
	s := plain()
	ap.NewQuery[struct{ Place string }, int](s.orders, "near", ap.AnyOf("Place", "City", "State"), ap.OrderBy("Total"), ap.OneRequest())
	next := freeze(t, s.Model, h)
	wantSteps(t, h, next, "Serve near from shop, in one request")
	wantEqual(t, keys(next, "order", ""), keys(h, "order", ""))
	wantSteps(t, next, contract(t, plain().Model, next), "Delete the copies of order")
}

func folderOf(t testing.TB, histories ...design.History) fstest.MapFS {
	t.Helper()
	folder := fstest.MapFS{}
	for _, h := range histories {
		files, err := testkit.Folder(h)
		if err != nil {
			t.Fatal(err)
		}
		maps.Copy(folder, files)
	}
	return folder
}

func TestRebase(t *testing.T) {
	h := freeze(t, plain().Model, nil)
	mine, theirs, merged := plain(), plain(), plain()
	for _, s := range []shop[order, orderKey]{mine, merged} {
		ap.NewQuery[byCity, none](s.orders, "in_city")
	}
	for _, s := range []shop[order, orderKey]{theirs, merged} {
		ap.NewQuery[byState, none](s.orders, "in_state")
	}
	own, err := mine.Next(h, "cities", ap.NextOptions{})
	if err != nil {
		t.Fatal(err)
	}
	released := freeze(t, theirs.Model, h)
	folder := folderOf(t, own, released)
	next, obsolete, err := merged.Rebase(folder, "")
	if err != nil || !slices.Equal(obsolete, []string{"0002_cities.json"}) {
		t.Fatalf("got %v, %v", obsolete, err)
	}
	wantEqual(t, next[1].Checksum(), released[1].Checksum())
	wantSteps(t, released, next, "Serve in_city from gsi2")
	wantEqual(t, next.Head().ID(), "0003_cities")

	conflicted := maps.Clone(folder)
	conflicted[design.HeadFile] = &fstest.MapFile{Data: []byte("<<<<<<< ours\na b\n=======\nc d\n>>>>>>> theirs\n")}
	if _, _, err := merged.Rebase(conflicted, ""); err == nil || !strings.Contains(err.Error(), "history-forked") {
		t.Errorf("a conflict in HEAD gives %v", err)
	}
}

func TestAParentLiesBetweenTwoKindsOfChild(t *testing.T) {
	type address struct{ Customer, Label string }
	s := plain()
	addresses := ap.NewEntity[address, address](s.table, "address")
	withOrders := ap.NewCollection[byCustomer, parentOf[customer, order]](s.table, "with_orders")
	withAddresses := ap.NewCollection[byCustomer, parentOf[customer, address]](s.table, "with_addresses")
	db, ctx, ann := storetest.Open(t, s.Model), t.Context(), byCustomer{"ann"}
	if err := errors.Join(
		store.Of(db, s.customers).Put(ctx, customer{"ann", "Ann"}),
		store.Of(db, s.orders).Put(ctx, order{Customer: "ann", Order: "1"}),
		store.Of(db, addresses).Put(ctx, address{"ann", "home"}),
	); err != nil {
		t.Fatal(err)
	}
	one, errOne := store.Load(ctx, db, withOrders, ann)
	two, errTwo := store.Load(ctx, db, withAddresses, ann)
	if errOne != nil || errTwo != nil || one.Parent.Name != "Ann" || two.Parent.Name != "Ann" || len(one.Children) != 1 || len(two.Children) != 1 {
		t.Errorf("got %+v, %v and %+v, %v", one, errOne, two, errTwo)
	}
	wantEqual(t, len(freeze(t, s.Model, nil).Head().Design.Tables[0].Indexes), 0)
}
