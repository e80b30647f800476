package dump_test

import (
	"slices"
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

func TestARowThatLacksPartOfItsKeyIsNotTakenForAnotherEntity(t *testing.T) {
	t.Parallel()
	type (
		company struct {
			org
			Name string `dynamodbav:"name"`
		}
		request struct {
			ticket
			Title string `dynamodbav:"title"`
		}
	)
	m := ap.NewModel("desk")
	table := m.Table("desk")
	ap.NewEntity[company, org](table, "company")
	ap.NewEntity[request, ticket](table, "request")
	s := newStage(t, freeze(t, m), m, 1).with(`{"org":"acme","name":"Acme"} {"org":"acme","number":1,"title":"a"}`)
	want := s.items(1)
	for _, input := range []string{
		"org,number,title\nacme,,b\n", "Org,Number,Title\nacme,,b\n", `{"org":"acme","title":"b"}`, `{"org":{"S":"acme"},"title":{"S":"b"}}`,
	} {
		r, err := s.tryLoad(input)
		if err == nil || codes(r.Findings) != "item-unknown" || !strings.Contains(err.Error(), "number") || !slices.Equal(s.items(1), want) {
			t.Errorf("%q gave %+v, and left %s", input, r, s.items(1))
		}
	}
	testkit.Must(s.Load(t.Context(), migrations.LoadOptions{Input: strings.NewReader(`{"org":"acme","title":"b"}`), Entity: "company"}))(t)
}
