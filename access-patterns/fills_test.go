package accesspatterns_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

type (
	byRegion struct{ Region string }
	regional struct {
		order
		Region string
	}
	priced struct{ Customer, Order, State, City, Amount string }
)

var (
	regionOfCity     = design.NewFill("region", func(v byCity) (byRegion, error) { return byRegion{v.City}, nil })
	regionOfCustomer = design.NewFill("home", func(v byCustomer) (byRegion, error) { return byRegion{v.Customer}, nil })
	totalAsText      = design.NumberToText[float64]("Total", "Amount")
)

func inRegions(options ...ap.EntityOption) *ap.Model {
	s := release[regional, orderKey](options...)
	ap.NewQuery[byRegion, none](s.orders, "in_region")
	return s.Model
}

func TestUnsafeUsesOfFunctionsAreRefused(t *testing.T) {
	t.Parallel()
	type (
		total  struct{ Total int }
		amount struct{ Amount string }
		dated  struct {
			order
			At  time.Time `dynamodbav:",unixtime"`
			Day string
		}
		both struct {
			order
			Amount string
		}
	)
	asText := design.NewFill("text", func(v total) (amount, error) { return amount{strconv.Itoa(v.Total)}, nil })
	lowerCity := design.NewFill("lower", func(v byCity) (byCity, error) { return byCity{strings.ToLower(v.City)}, nil })
	h := freeze(t, plain().Model, nil)
	for name, c := range map[string]struct {
		model *ap.Model
		code  string
	}{
		"a fill as a fix":                  {release[order, orderKey](ap.Fill(lowerCity)).Model, "fill-changes-nothing"},
		"a starting value as a fix":        {release[order, orderKey](ap.FillOnce(lowerCity)).Model, "fill-changes-nothing"},
		"a constant as a fix":              {release[order, orderKey](ap.Fill(design.Constant("State", "open"))).Model, "fill-changes-nothing"},
		"a fill as a type change":          {release[priced, orderKey](ap.Fill(asText), ap.Dropped("Total")).Model, "fill-as-conversion"},
		"the same with nothing dropped":    {release[priced, orderKey](ap.FillOnce(asText)).Model, "fill-as-conversion"},
		"a fill of a field that changes":   {release[regional, orderKey](ap.Fill(regionOfCity)).Model, "fill-goes-stale"},
		"a fill that feeds a key":          {inRegions(ap.Fill(design.Lower("City", "Region"))), "fill-goes-stale"},
		"a key filled from a key":          {inRegions(ap.Fill(regionOfCustomer)), "fill-goes-stale"},
		"computed from itself":             {release[order, orderKey](ap.Computed(lowerCity)).Model, "declaration-invalid"},
		"computed in a circle":             {release[order, orderKey](ap.Computed(design.Lower("City", "State")), ap.Computed(design.Upper("State", "City"))).Model, "declaration-invalid"},
		"computed twice":                   {inRegions(ap.Computed(regionOfCity), ap.Computed(regionOfCustomer)), "declaration-invalid"},
		"computed from a dropped field":    {release[priced, orderKey](ap.Computed(asText), ap.Dropped("Total")).Model, "field-unknown"},
		"computed over a stored key":       {release[order, orderKey](ap.Computed(design.Lower("City", "Customer"))).Model, "compute-refused"},
		"computed from the wrong type":     {inRegions(ap.Computed(design.Lower("Total", "Region"))), "field-type"},
		"computed from the wrong spelling": {release[dated, orderKey](ap.Computed(design.Day("At", design.RFC3339, "Day"))).Model, "field-type"},
		"an unknown time format":           {release[dated, orderKey](ap.Computed(design.Day("At", "days", "Day"))).Model, "declaration-invalid"},
		"a constant that is no scalar":     {inRegions(ap.Fill(design.Constant("Region", [1]int{}))), "declaration-invalid"},
		"converted with no way back":       {release[priced, orderKey](ap.Converted(asText)).Model, "declaration-invalid"},
		"converted and still a field":      {release[both, orderKey](ap.Converted(totalAsText)).Model, "declaration-invalid"},
		"converted into a frozen field":    {release[priced, orderKey](ap.Converted(design.NumberToText[float64]("Total", "City"))).Model, "convert-refused"},
		"converted from the wrong type":    {release[priced, orderKey](ap.Converted(design.Retime("Total", design.RFC3339, "Amount", design.RFC3339Millis))).Model, "convert-refused"},
		"converted into the key":           {release[priced, amount](ap.Converted(totalAsText)).Model, "declaration-invalid"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			refused(t, c.model, h, ap.NextOptions{}, c.code)
			if found := c.model.Check(h); !slices.Contains(codes(found), c.code) || found.Err() == nil {
				t.Errorf("check gave %v", found)
			}
		})
	}
	refused(t, inRegions(ap.Fill(regionOfCity)), nil, ap.NextOptions{}, "fill-goes-stale")
}

func TestAFrozenFillStillPassesAndCanBecomeComputed(t *testing.T) {
	t.Parallel()
	h := freeze(t, inRegions(ap.FillOnce(regionOfCity)), freeze(t, plain().Model, nil))
	unchanged := inRegions(ap.Fill(regionOfCity))
	wantSteps(t, h, freeze(t, unchanged, h))
	wantEqual(t, strings.Join(codes(unchanged.Check(h)), " "), "fill-goes-stale")

	next := freeze(t, inRegions(ap.Computed(regionOfCity)), h)
	wantSteps(t, h, next, `Compute Region of order by the function "region"`)
	wantEqual(t, len(next.Head().Design.Entity("order").Fills), 1)
}

func TestFunctionsLastAsLongAsTheyAreDeclared(t *testing.T) {
	t.Parallel()
	first := freeze(t, plain().Model, nil)
	for _, option := range []ap.EntityOption{ap.Fill(regionOfCustomer), ap.Fill(design.Constant("Region", "all")), ap.Computed(regionOfCity)} {
		m := release[regional, orderKey](option, ap.Dropped("Fax")).Model
		h := contract(t, m, freeze(t, m, first))
		wantEqual(t, len(h.Head().Design.Entity("order").Fills), 1)
		wantEqual(t, strings.Join(codes(m.Check(h)), " "), "")
	}

	h := freeze(t, release[regional, orderKey](ap.Computed(regionOfCity)).Model, first)
	linking := func(m *ap.Model) *ap.Model {
		ap.NewEntity[regional, orderKey](m.Table("other"), "other", ap.Computed(regionOfCity))
		return m
	}
	// Without the function, a release could not write until its step was applied.
	refused(t, plain().Model, h, ap.NextOptions{Contract: true}, "transform-unlinked")
	type cityless struct{ Customer, Order, Region string }
	refused(t, linking(release[cityless, orderKey]().Model), h, ap.NextOptions{}, "compute-refused")
	// A field that stays in the struct is the application's at once. One that leaves serves the previous release.
	wantEqual(t, len(freeze(t, linking(release[regional, orderKey]().Model), h).Head().Design.Entity("order").Fills), 0)
	left := linking(plain().Model)
	h = freeze(t, left, h)
	wantEqual(t, len(h.Head().Design.Entity("order").Fills), 1)
	wantEqual(t, len(contract(t, left, h).Head().Design.Entity("order").Fills), 0)
}

func TestAConversionEndsAtTheContractStep(t *testing.T) {
	t.Parallel()
	first := freeze(t, plain().Model, nil)
	m := release[priced, orderKey](ap.Converted(totalAsText), ap.Count(40)).Model
	h := freeze(t, m, first)
	wantSteps(t, first, h, "Convert Total of order to Amount")
	done := contract(t, m, h)
	wantSteps(t, h, done, "Delete Total from every order")
	wantSteps(t, done, freeze(t, m, done))
	wantEqual(t, strings.Join(m.Workload().Deletes(done, 3, design.Stage{}), "; "), "the attribute Total of every order (about 40)")

	// Going back to the old struct must not delete the field that it has.
	back := contract(t, plain().Model, freeze(t, plain().Model, h))
	if e := back.Head().Design.Entity("order"); e.Removed != nil || e.Fills != nil {
		t.Errorf("got %+v", e)
	}

	// The old name is free for the new type after the contract step, and not before.
	again := release[order, orderKey](ap.Converted(design.TextToNumber[float64]("Amount", "Total"))).Model
	refused(t, again, h, ap.NextOptions{}, "convert-refused")
	e := contract(t, again, freeze(t, again, done)).Head().Design.Entity("order")
	wantEqual(t, strings.Join(e.Replaced, " "), "Amount")
}

func TestRenamingTheInputOfAComputedKeyRewritesOnlyTheName(t *testing.T) {
	t.Parallel()
	type renamed struct{ Customer, Order, Town, Region string }
	type key struct{ Region, Order string }
	h := freeze(t, release[regional, key](ap.Computed(design.Lower("City", "Region"))).Model, nil)
	next := freeze(t, release[renamed, key](ap.Renamed("City", "Town"), ap.Computed(design.Lower("Town", "Region"))).Model, h)
	wantSteps(t, h, next, "Rename City of order to Town")
	wantEqual(t, len(next.Head().Design.Entity("order").FillsSince(h.Head().Design.Entity("order"))), 0)
}

func TestEachStepThatDeletesSaysWhat(t *testing.T) {
	t.Parallel()
	type expiring struct {
		order
		TTL int64
	}
	type town struct{ Customer, Order, Town string }
	retired := ap.NewModel("shop", ap.Retire("order"))
	ap.NewEntity[customer, byCustomer](retired.Table("shop"), "customer")
	first := freeze(t, plain().Model, nil)
	for want, m := range map[string]*ap.Model{
		"every order in shop": retired,
		"the item under the old keys, in shop, of every order":               release[order, struct{ Order string }]().Model,
		"each order whose TTL has passed, through DynamoDB's expiry":         release[expiring, orderKey](ap.Expiry("TTL")).Model,
		"the present State of every order, where the function gives another": release[order, orderKey](ap.Computed(design.Upper("City", "State"))).Model,
		"": release[town, orderKey](ap.Renamed("City", "Town")).Model,
	} {
		h := contract(t, m, freeze(t, m, first))
		var got []string
		for _, s := range h {
			got = append(got, m.Workload().Deletes(h, s.Number, design.Stage{})...)
		}
		wantEqual(t, strings.Join(got, "; "), want)
	}
}

// The words "table" and "a" come before the entity's ID in the message.
func TestAFaultOfTheDesignIsPlacedAtItsSubject(t *testing.T) {
	t.Parallel()
	m := ap.NewModel("shop")
	shared := m.Table("shop", ap.Key(ap.S("pk")))
	ap.NewEntity[customer, byCustomer](shared, "table", ap.Template("pk", "T#{Customer}"))
	ap.NewEntity[customer, byCustomer](shared, "x", ap.Template("pk", "C#{Customer}"))
	ap.NewEntity[customer, byCustomer](shared, "y", ap.Template("pk", "C#{Customer}"))
	found, want := m.Check(nil), decl.Of(m, nil).Entity("x").Place
	if i := slices.IndexFunc(found, func(f design.Finding) bool { return f.Code == "keys-ambiguous" }); i < 0 || found[i].Place != want {
		t.Errorf("got %v, want it at %s", found, want)
	}
}
