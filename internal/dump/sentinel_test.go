package dump_test

import (
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
)

func TestALoadKeepsASentinelsValueUnique(t *testing.T) {
	t.Parallel()
	type login struct {
		id
		Email string `dynamodbav:"email"`
	}
	type claim struct {
		Claim string `dynamodbav:"claim"`
	}
	m := ap.NewModel("logins")
	table := m.Table("logins")
	ap.NewEntity[login, id](table, "login", ap.Sentinel("unique", ap.Template("claim", "email#{email}")))
	ap.NewEntity[claim, claim](table, "unique")
	h := freeze(t, m)
	source := newStage(t, h, m, 1)
	source.load(`{"id":"ann","email":"a@x"}`)
	want := strings.Join(source.items(1), "\n")

	if r, err := source.tryLoad(`{"id":"bo","email":"a@x"}`); err == nil || r.Written != 0 {
		t.Errorf("a second record with the value gave %+v, %v", r, err)
	}
	// A plain scan holds the sentinel too, and loading it twice changes nothing.
	target := newStage(t, h, m, 1)
	target.load(want)
	if r := target.load(want); codes(r.Findings) != "sentinel-skipped" {
		t.Errorf("got %+v", r)
	}
	for _, s := range []*stage{source, target} {
		if got := strings.Join(s.items(1), "\n"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
