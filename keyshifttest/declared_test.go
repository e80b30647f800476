package keyshifttest_test

import (
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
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
