package accesspatterns_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

type row struct {
	ID, Part, Name string
	N              int
	At             time.Time
	Tags           []string
	Maybe          *string
}

// tagged has the options that change what attributevalue stores.
type tagged struct {
	ID     string
	Done   bool      `dynamodbav:",omitempty"`
	Votes  int       `dynamodbav:",omitempty"`
	Closed time.Time `dynamodbav:",omitempty"`
	Price  int       `dynamodbav:",string"`
}

func taggedWith[P, R any](options ...ap.PatternOption) faulty {
	return faulty{declare: func(table *ap.Table, _ *ap.Entity[row, rowKey]) {
		ap.NewQuery[P, R](ap.NewEntity[tagged, struct{ ID string }](table, "tagged"), "of_tagged", options...)
	}}
}

type rowKey struct{ ID, Part string }

// faulty is a model with room for one mistake.
type faulty struct {
	table   []ap.TableOption
	entity  []ap.EntityOption
	declare func(*ap.Table, *ap.Entity[row, rowKey])
}

func (f faulty) model() *ap.Model {
	m := ap.NewModel("faulty")
	table := m.Table("rows", f.table...)
	if e := ap.NewEntity[row, rowKey](table, "row", f.entity...); f.declare != nil {
		f.declare(table, e)
	}
	return m
}

func tableWith(options ...ap.TableOption) faulty   { return faulty{table: options} }
func entityWith(options ...ap.EntityOption) faulty { return faulty{entity: options} }

func queryWith[P, R any](options ...ap.PatternOption) faulty {
	return faulty{declare: func(_ *ap.Table, e *ap.Entity[row, rowKey]) { ap.NewQuery[P, R](e, "query", options...) }}
}

func beside[T, K any](id string, options ...ap.EntityOption) faulty {
	return faulty{declare: func(table *ap.Table, _ *ap.Entity[row, rowKey]) { ap.NewEntity[T, K](table, id, options...) }}
}

func (f faulty) in(options ...ap.TableOption) faulty { f.table = options; return f }

func (f faulty) and(options ...ap.EntityOption) faulty { f.entity = options; return f }

func indexes(n, included int, local bool) faulty {
	var f faulty
	for i := range n {
		x := design.Index{Name: fmt.Sprint("index", i), Local: local, Sort: []design.Attribute{ap.S(fmt.Sprint("s", i))}}
		if !local {
			x.Partition = []design.Attribute{ap.S("p")}
		}
		for j := range included {
			x.Include = append(x.Include, fmt.Sprint("a", j))
		}
		f.table = append(f.table, ap.Index(x))
	}
	return f
}

type byName struct{ Name string }

var (
	pinnedKey = ap.Key(ap.S("PK"), ap.S("SK"))
	rowPins   = []ap.EntityOption{ap.Template("PK", "{ID}"), ap.Template("SK", "{Part}")}
	feeds     = func(n int) faulty {
		return faulty{declare: func(_ *ap.Table, e *ap.Entity[row, rowKey]) {
			for i := range n {
				ap.NewFeed(e, fmt.Sprint("feed", i))
			}
		}}
	}
)

var mistakes = map[string][]faulty{
	"id-invalid":  {beside[row, rowKey]("a#b"), beside[row, rowKey]("")},
	"id-repeated": {beside[row, rowKey]("row"), tableWith(ap.GSI("one", ap.S("a")), ap.GSI("one", ap.S("b")))},
	"declaration-invalid": {
		beside[*row, rowKey]("pointer"), beside[row, string]("scalar"), entityWith(ap.PartitionBy("Name")), entityWith(ap.KeyShards(-1)),
		entityWith(ap.Dropped("Name")), entityWith(ap.Renamed("Name", "N")), entityWith(ap.Mark("m", math.NaN())), entityWith(ap.Fill(design.Transform{})),
		tableWith(ap.Existing()), beside[row, rowKey]("second").in(ap.NaturalKeys()),
		queryWith[string, none](), queryWith[byName, int](), queryWith[byName, none](ap.OrderBy("N")), queryWith[byName, int](ap.OrderBy("N", "At")),
		queryWith[byName, string](ap.OrderBy("Name")), queryWith[byName, none](ap.AnyOf("Name")), queryWith[byName, none](ap.Unique()),
		queryWith[byName, none](ap.OneRequest(), ap.Shards(2)), queryWith[byName, none](ap.For("other")), queryWith[byName, func()](),
		queryWith[byName, none](ap.For("row", ap.OrderBy("N"))),
		queryWith[byName, struct {
			N int `dynamodbav:",omitempty"`
		}](),
		{declare: func(_ *ap.Table, e *ap.Entity[row, rowKey]) { ap.NewFeed(e, "feed", ap.Where("N", 1)) }},
		{declare: func(table *ap.Table, _ *ap.Entity[row, rowKey]) {
			ap.NewCollection[byName, struct{ X []int }](table, "c")
		}},
		{declare: func(table *ap.Table, _ *ap.Entity[row, rowKey]) { ap.NewCollection[byName, int](table, "c") }},
		{declare: func(table *ap.Table, _ *ap.Entity[row, rowKey]) {
			ap.NewUnion[struct{ R row }, byName, none](table, "u")
		}},
	},
	"field-unexported": {
		beside[row, struct{ ID, part string }]("other"), queryWith[struct{ name string }, int](ap.OrderBy("N")), queryWith[time.Time, int](ap.OrderBy("N")),
		queryWith[byName, struct{ N, at int }](),
		beside[struct {
			ID   string
			note string `dynamodbav:"note"`
		}, struct{ ID string }]("other"),
		{declare: func(table *ap.Table, _ *ap.Entity[row, rowKey]) {
			ap.NewCollection[byName, struct{ rows []row }](table, "c")
		}},
	},
	"condition-invalid": {
		queryWith[byName, none](ap.Where("N", 1), ap.Where("N", 2)), queryWith[byName, none](ap.Present("Part")),
		taggedWith[ap.All, none](ap.Where("Done", false)), taggedWith[ap.All, none](ap.Where("Votes", 0)),
		taggedWith[ap.All, none](ap.Present("Closed")), taggedWith[struct{ Done bool }, none](),
	},
	"field-unknown": {
		beside[row, struct{ Nope string }]("other"), entityWith(ap.Version("version")), entityWith(ap.Renamed("old", "new")),
		queryWith[struct{ name, Title string }, none](), queryWith[byName, int](ap.OrderBy("n")), queryWith[byName, none](ap.Where("nope", 1)),
	},
	"field-type": {
		beside[row, struct{ ID int }]("other"), beside[row, struct{ Tags []string }]("other"), entityWith(ap.Expiry("At")), entityWith(ap.Version("Name")),
		queryWith[struct{ N string }, none](), queryWith[byName, string](ap.OrderBy("N")), queryWith[byName, none](ap.Where("N", "one")),
		taggedWith[ap.All, int](ap.OrderBy("Price")),
	},
	"expiry-conflict":     {beside[row, rowKey]("other").and(ap.Expiry("N"))},
	"pattern-needs-scan":  {queryWith[ap.All, none](), queryWith[struct{ Tags []string }, none]()},
	"feed-no-stream":      {feeds(1).in(ap.NoStream())},
	"consistent-unserved": {queryWith[byName, none](ap.Consistent()).in(ap.AllowLSI())},
	"lsi-not-allowed":     {queryWith[struct{ ID string }, int](ap.OrderBy("N"), ap.Consistent())},
	"copies-impossible":   {queryWith[struct{ X string }, none](ap.AnyOf("X", "Name", "Part"), ap.OneRequest()).in(ap.NoSortKey())},
	"template-invalid": {
		entityWith(ap.Template("PK", "{0..4}{ID}"), ap.Template("SK", "{Part}")).in(pinnedKey),
		entityWith(ap.Template("PK", "{ID")).in(pinnedKey), entityWith(ap.Template("pk", "{ID}")), entityWith(ap.Template("PK", "{ID}")).in(pinnedKey),
	},
	"key-not-unique": {entityWith(ap.Template("PK", "{ID}"), ap.Template("SK", "row")).in(pinnedKey)},
	"keys-ambiguous": {beside[row, rowKey]("twin", rowPins...).in(pinnedKey).and(rowPins...), beside[row, rowKey]("derived").in(pinnedKey).and(rowPins...)},
	"design-invalid": {
		entityWith(ap.Template("G", "G{Name}"), ap.Sparse("few", ap.Where("N", 1))).in(ap.GSI("few", ap.S("G")), ap.GSI("many", ap.S("G"), ap.N("N"))),
		entityWith(ap.KeyOnly("N")), tableWith(ap.Key(design.Attribute{})),
	},
	"key-type-conflict":    {tableWith(ap.GSI("numbers", ap.S("N")))},
	"name-invalid":         {tableWith(ap.Named("ab")), tableWith(ap.Named("a b c")), tableWith(ap.Named("Faulty-Ledger")), tableWith(ap.GSI("G1", ap.S("Name"))), tableWith(ap.Named(strings.Repeat("a", 252)))},
	"limit-gsis":           {indexes(21, 0, false)},
	"limit-lsis":           {indexes(6, 0, true)},
	"limit-projection":     {indexes(1, 21, false), indexes(6, 20, false)},
	"limit-attribute-name": {tableWith(ap.GSI("long", ap.S(strings.Repeat("a", 256))))},
	"limit-key-attributes": {tableWith(ap.Key(ap.S("a"), ap.S("b"), ap.S("c"))), tableWith(ap.GSI("twice", ap.S("Name"), ap.S("Name"))), tableWith(ap.GSI("five", ap.S("a"), ap.S("b"), ap.S("c"), ap.S("d"), ap.S("e"), ap.S("f")))},
	"lsi-invalid":          {tableWith(ap.NoSortKey(), ap.LSI("local", ap.S("Name")))},
	"limit-stream-readers": {feeds(3)},
}

func TestMistakesAreFindings(t *testing.T) {
	for code, cases := range mistakes {
		for i, c := range cases {
			found := c.model().Check(nil, design.Stage{Name: "prod"})
			at := slices.IndexFunc(found, func(f design.Finding) bool { return f.Code == code })
			if at < 0 || found[at].Fix == "" || !strings.Contains(found[at].Place, "findings_test.go:") {
				t.Errorf("%s %d: got %v", code, i, found)
			}
		}
	}
}

func TestMistakesTogetherAreFindings(t *testing.T) {
	var all []faulty
	for _, code := range slices.Sorted(maps.Keys(mistakes)) {
		all = append(all, mistakes[code]...)
	}
	histories := []design.History{nil, freeze(t, faulty{}.model(), nil), freeze(t, entityWith(rowPins...).in(pinnedKey).model(), nil)}
	random := rand.New(rand.NewPCG(1, 1))
	for range 1500 {
		a, b := all[random.IntN(len(all))], all[random.IntN(len(all))]
		both := faulty{slices.Concat(a.table, b.table), slices.Concat(a.entity, b.entity), func(table *ap.Table, e *ap.Entity[row, rowKey]) {
			for _, f := range []faulty{a, b} {
				if f.declare != nil {
					f.declare(table, e)
				}
			}
		}}
		for _, f := range both.model().Check(histories[random.IntN(len(histories))]) {
			if f.Place == "" || f.Fix == "" {
				t.Fatalf("%v lacks a place or a fix", f)
			}
		}
	}
}

func TestAtTheLimitsIsAllowed(t *testing.T) {
	for _, f := range []faulty{
		indexes(20, 5, false), indexes(5, 20, true), feeds(2), tableWith(nil), entityWith(nil), queryWith[byName, none](nil),
		taggedWith[ap.All, int](ap.OrderBy("Votes"), ap.Where("Done", true), ap.Present("Done")), queryWith[byName, none](ap.Present("Maybe")),
	} {
		m := f.model()
		if found := m.Check(freeze(t, m, nil)); found != nil {
			t.Error(found)
		}
	}
}

func TestAllFindingsComeInOneRun(t *testing.T) {
	f := queryWith[byName, none](ap.Consistent()).in(ap.GSI("G1", ap.S("N")))
	m := f.model()
	ap.NewEntity[row, struct{ Nope int }](m.Table("others"), "other")
	wantEqual(t, strings.Join(codes(m.Check(nil)), " "), "consistent-unserved design-invalid field-unknown key-type-conflict name-invalid")
}

func TestNilDeclarationsHaveFaults(t *testing.T) {
	var table *ap.Table
	var entity *ap.Entity[row, rowKey]
	for _, faults := range []design.Findings{
		decl.Of(ap.NewEntity[row, rowKey](table, "row").Model(), nil).Entity("row").Faults,
		ap.NewQuery[byName, int](entity, "query", ap.OrderBy("N")).Info().Faults,
		ap.NewCollection[byName, struct{ R row }](table, "collection").Info().Faults,
	} {
		if faults.Err() == nil {
			t.Error("a declaration on nil has no fault")
		}
	}
}

func TestChangesThatAreRefused(t *testing.T) {
	type retyped struct{ Customer, Order, Total string }
	type keyless struct{ Order, City string }
	type town struct{ Customer, Order, Town string }
	type borough struct{ Customer, Order, Borough string }
	fill := func(name string) ap.EntityOption {
		return ap.FillOnce(design.NewFill(name, func(byCity) (byState, error) { return byState{}, nil }))
	}
	renamed := release[town, orderKey](ap.Renamed("City", "Town")).Model
	for code, models := range map[string][]*ap.Model{
		"field-type-changed": {plain().Model, release[retyped, orderKey]().Model},
		"key-field-removed":  {plain().Model, release[keyless, keyless]().Model},
		"model-renamed":      {plain().Model, chat(lean{})},
		"rename-refused":     {plain().Model, renamed, plain().Model},
		"contract-first":     {plain().Model, renamed, release[borough, orderKey](ap.Renamed("Town", "Borough")).Model},
		"index-changed":      {tableWith(ap.GSI("names", ap.S("Name"))).model(), tableWith(ap.GSI("names", ap.S("Name"), ap.N("N"))).model()},
		"drop-refused":       {plain().Model, release[order, orderKey](ap.Dropped("sk")).Model},
		"fill-changed": {release[order, orderKey](fill("f")).Model,
			release[order, orderKey](ap.FillOnce(design.NewFill("f", func(byState) (byCity, error) { return byCity{}, nil }))).Model},
	} {
		var h design.History
		for _, m := range models[:len(models)-1] {
			h = freeze(t, m, h)
		}
		if found := models[len(models)-1].Check(h); !slices.Contains(codes(found), code) || found.Err() == nil {
			t.Errorf("%s: got %v", code, found)
		}
	}
}

func TestAKeyHoldsEmbeddedFieldsThatShareAGoName(t *testing.T) {
	type user struct {
		ID string `dynamodbav:"user"`
	}
	type post struct {
		user
		ID string `dynamodbav:"post"`
	}
	h := freeze(t, beside[post, post]("post").model(), nil)
	wantEqual(t, keys(h, "post", ""), "pk=user#{user}# sk=post#{post}#")
}
