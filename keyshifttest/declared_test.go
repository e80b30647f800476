package keyshifttest_test

import (
	"slices"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/keyshifttest"
)

func TestPatternsOnDerivedValuesPass(t *testing.T) {
	t.Parallel()
	type org struct {
		Org string `dynamodbav:"org"`
	}
	type key struct {
		org
		ID string `dynamodbav:"id"`
	}
	type address struct {
		City string `dynamodbav:"city"`
	}
	type member struct {
		key
		Name    string     `dynamodbav:"name"`
		Badge   string     `dynamodbav:"badge,omitempty"`
		Score   int        `dynamodbav:"score"`
		Joined  time.Time  `dynamodbav:"joined"`
		Left    *time.Time `dynamodbav:"left,omitempty"`
		Address address    `dynamodbav:"address"`
	}
	type named struct {
		org
		Name string `dynamodbav:"name"`
	}
	type inCity struct {
		org
		City string `dynamodbav:"address.city"`
	}
	type standing struct {
		Name  string `dynamodbav:"name"`
		Score int    `dynamodbav:"score"`
	}
	m := ap.NewModel("club")
	e := ap.NewEntity[member, key](m.Table("club", ap.Tenant("org")), "member", ap.UniqueIgnoringCase("badge"))
	ap.NewQuery[named, ap.Unordered](e, "named", ap.IgnoreCase("name"))
	ap.NewQuery[org, string](e, "by_name", ap.OrderBy("name"), ap.IgnoreCase("name"), ap.Descending("name"))
	ap.NewQuery[org, standing](e, "standings", ap.Descending("name"))
	ap.NewQuery[org, time.Time](e, "joiners", ap.OrderBy("joined"), ap.Bucket("joined", ap.Hour))
	ap.NewQuery[org, int](e, "staying", ap.OrderBy("score"), ap.Absent("left"))
	ap.NewQuery[inCity, ap.Unordered](e, "in_city", ap.IgnoreCase("address.city"))
	keyshifttest.AnswersAreRight(t, m, freeze(t, m))
}

// blog has filters, a unique field, and each kind of kept entity.
func blog() *ap.Model {
	type (
		site struct{ Site string }
		key  struct{ Site, ID string }
		post struct {
			key
			Slug, State   string
			Number, Words int
			Tags          []string `dynamodbav:",stringset,omitempty"`
			Years         []int
			Meta          struct{ Language string }
		}
		tag     struct{ Tag, Site, ID string }
		year    struct{ Year int }
		inState struct{ Site, State string }
		spoken  struct {
			Site     string
			Language string `dynamodbav:"Meta.Language"`
		}
	)
	m := ap.NewModel("blog")
	table := m.Table("blog")
	posts := ap.NewEntity[post, key](table, "post", ap.UniqueIgnoringCase("Site", "Slug"))
	ap.NewQuery[inState, string](posts, "in_state", ap.OrderBy("ID"), ap.FilterBy("State"))
	ap.NewQuery[spoken, ap.Unordered](posts, "spoken", ap.Where("State", "live"), ap.Present("Tags"), ap.FilterBy("Meta.Language", "State", "Tags"))
	ap.NewEntity[struct {
		tag
		Slug string
	}, tag](table, "tag", ap.KeptFrom(posts, ap.ForEach("Tag", "Tags")))
	ap.NewEntity[struct{ Year, Posts, Words int }, year](table, "totals",
		ap.KeptFrom(posts, ap.ForEach("Year", "Years"), ap.Counting("Posts"), ap.Summing("Words", "Words"), ap.OnlyWhere("State", "live")))
	ap.NewEntity[struct {
		site
		Last int
	}, site](table, "counter", ap.KeptFrom(posts, ap.Numbering("Last", "Number")))
	return m
}

func TestFiltersAndKeptRecordsPass(t *testing.T) {
	t.Parallel()
	keyshifttest.AnswersAreRight(t, blog(), freeze(t, blog()))
}

func TestBadUpkeepIsCaught(t *testing.T) {
	t.Parallel()
	for want, edit := range map[string]func(*design.Design){
		"although post(": func(d *design.Design) { l := &d.Entity("post").Layout; l.Copies = l.Copies[:1] },
		"although no record has": func(d *design.Design) {
			key := &d.Entity("post").Layout.Copies[1].Paths[0].Partition[0]
			key.Parts = slices.DeleteFunc(key.Parts, func(p design.Part) bool { return p.Field == "Site:fold" })
		},
		"entity tag: ":     func(d *design.Design) { d.Entity("tag").Keep.Fields["Slug"] = "State" },
		"entity totals: ":  func(d *design.Design) { d.Entity("totals").Keep.When = nil },
		"and the next is ": func(d *design.Design) { d.Entity("counter").Keep = nil },
	} {
		history := freeze(t, blog(), edit)
		wantFailure(t, want, func(t testing.TB) { keyshifttest.AnswersAreRight(t, blog(), history) })
	}
}
