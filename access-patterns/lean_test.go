package accesspatterns_test

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/testkit"
)

type (
	idKey struct{ ID string }
	// flight has enough fields for any pattern of these tests.
	flight struct {
		ID, Airline, From, To, State string
		Gate                         string `dynamodbav:",omitempty"`
		Late                         bool
		At                           time.Time
		Crew                         struct{ Captain string }
	}
	byAirline struct{ Airline string }
	byRoute   struct{ Airline, From string }
)

func flights[K any](table []ap.TableOption, options ...ap.EntityOption) *ap.Entity[flight, K] {
	return ap.NewEntity[flight, K](ap.NewModel("air").Table("flights", table...), "flight", options...)
}

func indexCount(h design.History) int { return len(h.Head().Design.Tables[0].Indexes) }

// served says which indexes a pattern reads at a step, with "table" for the table.
func served(t *testing.T, s *design.Step, p ap.Pattern) string {
	t.Helper()
	plan := s.Design.Serve(p.Info().Query)
	if plan == nil {
		t.Fatalf("step %d does not serve %s", s.Number, p.ID())
	}
	var names []string
	for _, leg := range plan.Legs {
		if names = append(names, cmp.Or(leg.Index.Name, "table")); leg.Others != nil {
			t.Errorf("%s discards items", p.ID())
		}
	}
	return strings.Join(names, " ")
}

func keysOf(h design.History, entity string) string {
	var all []string
	for _, c := range h.Head().Design.Entity(entity).Layout.Copies {
		for _, p := range c.Paths {
			for _, template := range p.Templates() {
				all = append(all, template.String())
			}
		}
	}
	return strings.Join(all, " ")
}

func tidy(t *testing.T, m *ap.Model, h design.History) design.History {
	t.Helper()
	return testkit.Next(t, m, h, ap.NextOptions{Contract: true})
}

func TestACollectionKeepsTheTableFromItsParentsList(t *testing.T) {
	t.Parallel()
	type (
		shelf struct{ Library, Shelf string }
		book  struct{ Library, Shelf, Book string }
	)
	m := ap.NewModel("library")
	table := m.Table("library")
	list := ap.NewQuery[struct{ Library string }, none](ap.NewEntity[shelf, shelf](table, "shelf"), "shelves")
	ap.NewEntity[book, book](table, "book")
	whole := ap.NewCollection[shelf, parentOf[shelf, book]](table, "whole")
	h := freeze(t, m, nil)
	wantEqual(t, served(t, h[0], whole)+" "+served(t, h[0], list), "table gsi1")
	wantEqual(t, len(h[0].Design.Entity("book").Layout.Copies[0].Paths), 1)
}

// Each of five entities is read with the next, in an order that is not that of their IDs.
func TestAChainOfCollectionsSharesOneKey(t *testing.T) {
	t.Parallel()
	type (
		a struct{ Trip, ID string }
		b struct{ Trip, ID string }
		c struct{ Trip, ID string }
		d struct{ Trip, ID string }
		e struct{ Trip, ID string }
	)
	for want, partition := range map[string]ap.EntityOption{"table": ap.PartitionBy("Trip"), "gsi1": ap.PartitionBy("ID")} {
		m := ap.NewModel("trips")
		table := m.Table("trips")
		ap.NewEntity[a, a](table, "a", partition)
		ap.NewEntity[b, b](table, "b", partition)
		ap.NewEntity[c, c](table, "c", partition)
		ap.NewEntity[d, d](table, "d", partition)
		ap.NewEntity[e, e](table, "e", partition)
		type trip struct{ Trip string }
		all := []ap.Pattern{
			ap.NewCollection[trip, parentOf[c, a]](table, "1"), ap.NewCollection[trip, parentOf[e, b]](table, "2"),
			ap.NewCollection[trip, parentOf[a, e]](table, "3"), ap.NewCollection[trip, parentOf[b, d]](table, "4"),
		}
		h := freeze(t, m, nil)
		for _, p := range all {
			wantEqual(t, served(t, h[0], p), want)
		}
	}
}

func TestANamedSparseIndexIsLeftToItsPattern(t *testing.T) {
	t.Parallel()
	m := ap.NewModel("air")
	table := m.Table("flights")
	ap.NewQuery[byRoute, none](ap.NewEntity[flight, idKey](table, "flight"), "late", ap.Where("Late", true), ap.IndexName("late"))
	other := ap.NewLookup[byAirline](ap.NewEntity[flight, idKey](table, "charter"), "charters")
	wantEqual(t, served(t, freeze(t, m, nil)[0], other), "gsi2")
}

func TestReadersLeaveASubsumedIndexBeforeItsKeysGo(t *testing.T) {
	t.Parallel()
	e := flights[idKey](nil)
	all := ap.NewQuery[byAirline, none](e, "all")
	h := freeze(t, e.Model(), nil)
	ap.NewQuery[byAirline, time.Time](e, "next", ap.OrderBy("At"))
	h = tidy(t, e.Model(), freeze(t, e.Model(), h))
	var story []string
	for _, s := range h {
		story = append(story, fmt.Sprint(served(t, s, all), " ", s.Design.Entity("flight").Layout.Copies[0].Path("gsi1") != nil))
	}
	wantEqual(t, strings.Join(story, ", "), "gsi1 true, gsi1 true, gsi2 true, gsi2 false")
	wantEqual(t, indexCount(h), 1)
	wantEqual(t, len(e.Model().Check(h)), 0)
}

func TestRepackReachesTheDesignThatIsDerivedAtOnce(t *testing.T) {
	t.Parallel()
	e := flights[idKey](nil)
	m := e.Model()
	var h design.History
	for _, declare := range []func(){
		func() { ap.NewQuery[byRoute, none](e, "routes") },
		func() { ap.NewQuery[struct{ Airline, To string }, none](e, "arrivals") },
		func() { ap.NewQuery[struct{ From string }, none](e, "departures") },
		func() { ap.NewQuery[byAirline, none](e, "all") },
	} {
		declare()
		h = freeze(t, m, h)
	}
	wantEqual(t, m.Check(h)[0].Message, "table flights has grown to 4 GSIs, and 2 would serve its patterns")
	h = testkit.Next(t, m, h, ap.NextOptions{Repack: true})
	wantEqual(t, strings.Join(codes(m.Check(h)), " "), "contract-pending")
	h = tidy(t, m, h)
	wantEqual(t, indexCount(h), indexCount(freeze(t, m, nil)))
	wantEqual(t, len(m.Check(h)), 0)
	wantEqual(t, len(testkit.Next(t, m, h, ap.NextOptions{Repack: true})), len(h))

	ap.NewQuery[struct{ State string }, none](e, "unfrozen")
	if _, err := m.Next(h, "again", ap.NextOptions{Repack: true}); err == nil || !strings.Contains(err.Error(), "history-stale") {
		t.Errorf("a repack of a stale history gives %v", err)
	}
}

func TestWaysToSaveAnIndex(t *testing.T) {
	t.Parallel()
	type key struct{ Airline, ID string }
	for name, declare := range map[string]func(*ap.Entity[flight, key]) ap.Pattern{
		"a copy": func(e *ap.Entity[flight, key]) ap.Pattern {
			return ap.NewQuery[struct{ To string }, time.Time](e, "p", ap.OrderBy("At"), ap.ByCopy(), ap.Consistent())
		},
		"a filter": func(e *ap.Entity[flight, key]) ap.Pattern {
			return ap.NewQuery[byRoute, none](e, "p", ap.Where("Late", true), ap.FilterBy("From", "Late"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := flights[key](nil)
			p := declare(e)
			h := freeze(t, e.Model(), nil)
			wantEqual(t, fmt.Sprint(served(t, h[0], p), indexCount(h)), "table0")
		})
	}
}

// busyAirline has a collection that needs an index, unless it may send a request for each entity.
func busyAirline(options ...ap.PatternOption) ap.Pattern {
	type plane struct{ Airline, ID string }
	m := ap.NewModel("air")
	table := m.Table("flights")
	ap.NewEntity[plane, plane](table, "plane")
	ap.NewQuery[byAirline, time.Time](ap.NewEntity[flight, idKey](table, "flight"), "next", ap.OrderBy("At"), ap.Where("Late", true))
	ap.NewEntity[struct{ Airline, Seat string }, struct{ Airline, Seat string }](table, "seat", ap.KeyShards(2), ap.WritesPerSecond(100))
	return ap.NewCollection[byAirline, parentOf[plane, struct{ Airline, Seat string }]](table, "fleet", append(options, ap.PerSecond(1))...)
}

func TestCheckNamesTheCheaperChoice(t *testing.T) {
	t.Parallel()
	type key struct{ Airline, ID string }
	load := []ap.EntityOption{ap.WritesPerSecond(100), ap.Distinct("From", 5), ap.ItemSize(200)}
	filtered := func(perSecond float64, options ...ap.PatternOption) ap.Pattern {
		return ap.NewQuery[byRoute, none](flights[key](nil, load...), "p", append(options, ap.PerSecond(perSecond))...)
	}
	// An index entry for each of 100 writes a second is 262.8 million units a month, at $0.625 a million.
	for _, c := range []struct {
		pattern ap.Pattern
		want    string
	}{
		{filtered(1), `a filter would save about $164 a month (fix: declare it with ap.FilterBy("From")`},
		{filtered(1, ap.FilterBy("From")), ""},
		{filtered(1, ap.IndexName("kept")), ""},
		{filtered(5000), ""},
		{busyAirline(), "3 requests for each call would save about $164 a month (fix: declare it with ap.RequestPerEntity()"},
		{busyAirline(ap.RequestPerEntity()), ""},
		{ap.NewQuery[byAirline, time.Time](flights[key](nil, load...), "p", ap.OrderBy("At"), ap.PerSecond(9)), `sorting the table by At would save about $164 a month (fix: make the key struct of flight ["Airline" "At" "ID"]`},
		{filtered(1, ap.FilterBy("From"), ap.Returns(2000)), "filter-large: pattern p reads about 10,000 records"},
	} {
		m := c.pattern.Model()
		if found := m.Check(freeze(t, m, nil)); found.Err() != nil || (c.want == "") != (found == nil) || !strings.Contains(found.Error(), c.want) {
			t.Errorf("got %v, want %q", found, c.want)
		}
	}
	split := busyAirline(ap.RequestPerEntity())
	wantEqual(t, served(t, freeze(t, split.Model(), nil)[0], split), "table table")
}

func TestShortKeys(t *testing.T) {
	t.Parallel()
	type key struct{ Airline, ID string }
	release := func(options []ap.TableOption, more bool) *ap.Model {
		m := ap.NewModel("air")
		table := m.Table("flights", options...)
		e := ap.NewEntity[flight, key](table, "flight")
		if ap.NewLookup[idKey](e, "by_id"); more {
			ap.NewEntity[flight, key](table, "fare")
			ap.NewQuery[struct{ To string }, none](e, "arrivals")
		}
		return m
	}
	short := []ap.TableOption{ap.ShortKeys()}
	h := freeze(t, release(short, false), nil)
	wantEqual(t, keysOf(h, "flight"), "a#{Airline}# f#{ID}# f#{ID}# f#{Airline}#")
	h = freeze(t, release(short, true), h)
	wantEqual(t, keysOf(h, "fare"), "a#{Airline}# fa#{ID}#")
	wantEqual(t, keysOf(h, "flight"), "a#{Airline}# f#{ID}# f#{ID}# f#{Airline}# f#{To}# f#{Airline}#{ID}#")

	long := freeze(t, release(nil, false), nil)
	wantEqual(t, len(freeze(t, release(short, false), long)), 1)
	wantEqual(t, keysOf(freeze(t, release(short, true), long), "fare"), "Airline#{Airline}# f#{ID}#")
}

func TestAUniqueFieldKeysACopyForAsLongAsItIsDeclared(t *testing.T) {
	t.Parallel()
	plain := flights[idKey](nil).Model()
	e := flights[idKey](nil, ap.UniqueIgnoringCase("Gate"), ap.UniqueBy("ID", "To"))
	h := freeze(t, e.Model(), freeze(t, plain, nil))
	wantEqual(t, keysOf(h, "flight"), "flight#{ID}# flight# flight/Gate:fold/{Gate:fold}# flight#")
	wantEqual(t, len(tidy(t, e.Model(), h)), 2)
	lookup := ap.NewLookup[struct{ Gate string }](e, "at_gate", ap.IgnoreCase("Gate"), ap.Consistent())
	wantEqual(t, len(e.Model().Check(h)), 0)
	wantEqual(t, served(t, h[1], lookup), "table")

	h = tidy(t, plain, h)
	last := h.Head().Design.Entity("flight")
	wantEqual(t, fmt.Sprint(len(h), len(last.Layout.Copies), len(last.Fills), last.Removed), "3 1 0 [Gate:fold]")
	wantEqual(t, len(plain.Workload().Deletes(h, 3, design.Stage{})), 0)
	wantEqual(t, len(freeze(t, e.Model(), h).Head().Design.Entity("flight").Layout.Copies), 2)
}

func TestKeysOnDerivedValues(t *testing.T) {
	t.Parallel()
	type captain struct {
		Name string `dynamodbav:"Crew.Captain"`
	}
	type order struct {
		Late bool
		At   time.Time
	}
	type flights = *ap.Entity[flight, idKey]
	for want, declare := range map[string]func(flights){
		"flight#{Crew:Captain:fold}# flight#{ID}#": func(e flights) { ap.NewQuery[captain, none](e, "p", ap.IgnoreCase("Crew.Captain")) },
		"flight#{At:day}# flight#{At}#{ID}#":       func(e flights) { ap.NewQuery[ap.All, time.Time](e, "p", ap.OrderBy("At"), ap.Bucket("At", ap.Day)) },
		"flight#{Airline}# flight#{ID}#":           func(e flights) { ap.NewQuery[byAirline, none](e, "p", ap.Absent("Gate")) },
		"flight#{Airline}# flight#{Late}#{At}#{ID}#": func(e flights) {
			ap.NewQuery[byAirline, order](e, "p", ap.Descending("Late", "At"))
		},
		"flight#{Airline}# flight#{Late}#{At:reverse}#{ID}#": func(e flights) {
			ap.NewQuery[byAirline, order](e, "p", ap.Descending("Late"))
			ap.NewQuery[byAirline, order](e, "q", ap.Descending("At"))
		},
	} {
		bare, e := newFlights().Model(), newFlights()
		declare(e)
		h := freeze(t, e.Model(), freeze(t, bare, nil))
		wantEqual(t, keysOf(h, "flight"), "flight#{ID}# flight# "+want)
		wantEqual(t, len(e.Model().Check(h)), 0)
		wantEqual(t, len(freeze(t, bare, h)), len(h))
		if last := tidy(t, bare, h).Head().Design.Entity("flight"); last.Fills != nil || len(last.Fields) != len(h[0].Design.Entities[0].Fields) {
			t.Errorf("after the contract step, %q leaves %v and %v", want, last.Fills, last.Fields)
		}
	}
}

func newFlights() *ap.Entity[flight, idKey] { return flights[idKey](nil) }

func TestATenantBeginsEveryPartitionKey(t *testing.T) {
	t.Parallel()
	release := func(options ...ap.TableOption) *ap.Model {
		e := flights[struct{ Airline, ID string }](options, ap.UniqueBy("Airline", "Gate"))
		ap.NewQuery[struct{ To, Airline string }, none](e, "arrivals", ap.Shards(2))
		ap.NewQuery[byRoute, none](e, "routes", ap.ByCopy())
		return e.Model()
	}
	tenanted := release(ap.Tenant("Airline"))
	for _, before := range []design.History{nil, freeze(t, release(), nil)} {
		l := freeze(t, tenanted, before).Head().Design.Entity("flight").Layout
		wantEqual(t, len(l.Copies), 3)
		for _, c := range l.Copies {
			for _, p := range c.Paths {
				if !strings.HasPrefix(p.Partition[0].String(), "{Airline}#") {
					t.Errorf("%s does not begin with the tenant", p.Partition[0])
				}
			}
		}
	}
}

func TestMisusedKeyOptions(t *testing.T) {
	t.Parallel()
	tenant := []ap.TableOption{ap.Tenant("Airline")}
	query := func(options ...ap.PatternOption) *ap.Model {
		return ap.NewQuery[byRoute, time.Time](newFlights(), "p", append(options, ap.OrderBy("At"))...).Model()
	}
	for want, m := range map[string]*ap.Model{
		`gives IgnoreCase "To"`:         query(ap.IgnoreCase("To")),
		`ignores the case of "At"`:      query(ap.IgnoreCase("At")),
		`gives Descending "From"`:       query(ap.Descending("From")),
		`a bucket of "From"`:            query(ap.Bucket("From", ap.Day)),
		`by "week"`:                     query(ap.Bucket("At", "week")),
		`"State" is absent`:             query(ap.Absent("State")),
		`"Nope", which is no field`:     query(ap.Absent("Nope")),
		`"Crew.Cook", which is no`:      query(ap.Present("Crew.Cook")),
		`filters by "State"`:            query(ap.FilterBy("State")),
		"filters by all its parameters": query(ap.FilterBy("Airline", "From")),
		"has only one entity":           query(ap.RequestPerEntity()),
		"which is not a time":           ap.NewQuery[byAirline, string](newFlights(), "p", ap.OrderBy("To"), ap.Bucket("To", ap.Day)).Model(),
		`unique by "Crew"`:              flights[idKey](nil, ap.UniqueBy("Crew")).Model(),
		"unique by no field":            flights[idKey](nil, ap.UniqueBy()).Model(),
		"not the first field":           flights[idKey](tenant).Model(),
		"records of any tenant":         ap.NewLookup[idKey](flights[struct{ Airline, ID string }](tenant), "p").Model(),
		"only derived keys":             flights[byAirline](append(tenant, ap.NaturalKeys())).Model(),
	} {
		if err := m.Check(nil).Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestParentLastPutsAParentAboveItsChildren(t *testing.T) {
	t.Parallel()
	type (
		airline struct{ Airline string }
		key     struct{ Airline, ID string }
	)
	m := ap.NewModel("air")
	table := m.Table("flights")
	ap.NewEntity[airline, airline](table, "airline")
	ap.NewEntity[flight, key](table, "flight")
	page := ap.NewCollection[airline, parentOf[airline, flight]](table, "page", ap.ParentLast())
	h := freeze(t, m, nil)
	wantEqual(t, served(t, h[0], page)+" "+keysOf(h, "airline"), "table Airline#{Airline}# ~/airline#")
}

func TestWhatPassesThroughAKeyIsCounted(t *testing.T) {
	t.Parallel()
	check := func(load []ap.EntityOption, declare func(*ap.Entity[flight, idKey])) (string, float64) {
		e := flights[idKey](nil, load...)
		declare(e)
		h := firstStep(t, e.Model())
		return strings.Join(codes(e.Model().Check(h)), " "), e.Model().Workload().Demand(h, 1, design.Stage{})[design.Resource{Table: "flights", Index: "gsi1"}].Mean.Write
	}
	type load = []ap.EntityOption
	inState := func(e *ap.Entity[flight, idKey]) { ap.NewQuery[struct{ State string }, none](e, "p") }
	late := func(e *ap.Entity[flight, idKey]) { ap.NewQuery[byAirline, none](e, "p", ap.Where("Late", true)) }
	for _, c := range []struct {
		load    load
		declare func(*ap.Entity[flight, idKey])
		found   string
		units   float64
	}{
		// A change of state deletes one entry and puts another, in two partitions.
		{load{ap.UpdatesPerSecond(900, "State"), ap.Hottest("State", 1)}, inState, "", 1800},
		{load{ap.UpdatesPerSecond(1100, "State"), ap.Hottest("State", 1)}, inState, "hot-index", 2200},
		// Every record enters the index and leaves it; or one in fifty does.
		{load{ap.WritesPerSecond(50), ap.UpdatesPerSecond(50, "Late"), ap.Presence("Late", 0.001)}, late, "", 100},
		{load{ap.WritesPerSecond(50), ap.UpdatesPerSecond(1, "Late"), ap.Presence("Late", 0.001)}, late, "", 2},
		// Nothing says how many values From has, or whether "new" is the busy state.
		{load{ap.WritesPerSecond(2000), ap.Hottest("Airline", 0.9)}, func(e *ap.Entity[flight, idKey]) { ap.NewQuery[byRoute, none](e, "p") }, "hot-unknown", 2000},
		{load{ap.WritesPerSecond(3000), ap.Distinct("State", 10), ap.Hottest("State", 0.9)}, func(e *ap.Entity[flight, idKey]) {
			ap.NewQuery[struct{ Late bool }, none](e, "p", ap.Where("State", "new"))
		}, "hot-unknown", 300},
	} {
		if found, units := check(c.load, c.declare); found != c.found || math.Abs(units-c.units) > 1e-6 {
			t.Errorf("got %q and %v write units, want %q and %v", found, units, c.found, c.units)
		}
	}
}

func TestAnyEntityOfACollectionCanMakeItHot(t *testing.T) {
	t.Parallel()
	type airline struct{ Airline string }
	m := ap.NewModel("air")
	table := m.Table("flights")
	ap.NewEntity[airline, airline](table, "airline")
	ap.NewEntity[flight, struct{ Airline, ID string }](table, "flight", ap.Hottest("Airline", 0.8))
	ap.NewCollection[airline, parentOf[airline, flight]](table, "page", ap.PerSecond(9000))
	wantEqual(t, strings.Join(codes(m.Check(firstStep(t, m))), " "), "hot-partition")
}

// BenchmarkCheckCollections checks 200 entities in 100 collections: before they are frozen, and
// after a second step, when check also tries a repack.
func BenchmarkCheckCollections(b *testing.B) {
	h := testkit.Next(b, manyCollections(100), testkit.Next(b, manyCollections(99), nil, ap.NextOptions{}), ap.NextOptions{})
	for name, h := range map[string]design.History{"unfrozen": nil, "frozen": h} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if found := manyCollections(100).Check(h); (found.Err() == nil) != (h != nil) {
					b.Fatal(found)
				}
			}
		})
	}
}

func manyCollections(n int) *ap.Model {
	m := ap.NewModel("many")
	table := m.Table("many")
	for i := range n {
		parent, child := fmt.Sprint("parent", i), fmt.Sprint("child", i)
		ap.NewQuery[byRoute, none](ap.NewEntity[flight, byAirline](table, parent, ap.WritesPerSecond(1)), parent, ap.PerSecond(1))
		children := ap.NewEntity[flight, struct{ Airline, ID string }](table, child, ap.WritesPerSecond(1))
		ap.NewQuery[struct{ To string }, time.Time](children, child, ap.OrderBy("At"), ap.PerSecond(1))
		ap.CollectionOf(table, fmt.Sprint("both", i), reflect.TypeFor[byAirline](), reflect.TypeFor[flight](), parent, child)
	}
	return m
}
