package dump_test

import (
	"io"
	"slices"
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

func TestALoadKeepsASentinelsValueUnique(t *testing.T) {
	t.Parallel()
	m := ap.NewModel("logins")
	table := m.Table("logins")
	ap.NewEntity[login, id](table, "login", ap.Sentinel("unique", ap.Template("claim", "email#{email}")))
	ap.NewEntity[claimKey, claimKey](table, "unique")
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

type (
	login struct {
		id
		Email string `dynamodbav:"email"`
	}
	claimKey struct {
		Claim string `dynamodbav:"claim"`
	}
	ownedClaim struct {
		claimKey
		Owner string `dynamodbav:"owner,omitempty"`
	}
)

// logins returns a model whose sentinels name their owners.
func logins(options ...ap.EntityOption) (*ap.Model, *ap.Entity[login, id], *ap.Entity[ownedClaim, claimKey]) {
	m := ap.NewModel("logins")
	table := m.Table("logins")
	options = append(options, ap.Sentinel("unique", ap.Template("claim", "email#{email}"), ap.Template("owner", "{id}")))
	return m, ap.NewEntity[login, id](table, "login", options...), ap.NewEntity[ownedClaim, claimKey](table, "unique")
}

func TestADumpCarriesSentinelsThatNoOwnerCouldMakeAndCountsTheStrays(t *testing.T) {
	t.Parallel()
	m, _, claims := logins()
	h := freeze(t, m)
	source, target := newStage(t, h, m, 1).with(`{"id":"ann","email":"a@x"}`), newStage(t, h, m, 1)
	testkit.OK(t, store.Of(source.open(m), claims).Put(t.Context(), ownedClaim{claimKey{"phone#555"}, "ann"}))
	if r := target.load(source.dump("")); len(r.Findings) > 0 || !slices.Equal(target.items(1), source.items(1)) {
		t.Errorf("got %s and %+v", target.items(1), r)
	}
	testkit.OK(t, store.Of(source.open(m), claims).Put(t.Context(), ownedClaim{claimKey{"email#gone@x"}, "gone"}))
	if r := testkit.Must(source.Dump(t.Context(), io.Discard, migrations.DumpOptions{}))(t); codes(r.Findings) != "sentinel-skipped" || r.Records != 2 {
		t.Errorf("got %+v", r)
	}

	masked, _, _ := logins(ap.Sensitive("email"))
	target = newStage(t, h, masked, 1)
	testkit.Must(target.Copy(t.Context(), source.Runner, migrations.CopyOptions{}))(t)
	if got := strings.Join(target.items(1), ""); strings.Contains(got, "phone#555") || strings.Contains(got, "a@x") {
		t.Errorf("a masked copy has %s", got)
	}
}

func TestADeleteLeavesASentinelThatNamesAnotherRecord(t *testing.T) {
	t.Parallel()
	m, users, claims := logins()
	s := newStage(t, freeze(t, m), m, 1).with(`{"id":"ann","email":"a@x"} {"id":"bo","email":"b@x"}`)
	db := s.open(m)
	testkit.OK(t, store.Of(db, claims).Put(t.Context(), ownedClaim{claimKey{"email#a@x"}, "cy"}))
	for _, name := range []string{"ann", "bo"} {
		testkit.OK(t, store.Of(db, users).Delete(t.Context(), id{name}))
	}
	if got := s.items(1); len(got) != 1 || !strings.Contains(got[0], `"cy"`) {
		t.Errorf("got %s", got)
	}
}
