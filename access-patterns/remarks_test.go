package accesspatterns_test

import (
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

type member struct {
	ID, Email        string
	Version, Expires int64
}

func members(table ap.TableOption, options ...ap.EntityOption) *ap.Model {
	m := ap.NewModel("club")
	ap.NewEntity[member, struct{ ID string }](m.Table("members", table), "member", append(options, ap.Version("Version"), ap.Expiry("Expires"))...)
	return m
}

func firstStep(t *testing.T, m *ap.Model) design.History {
	t.Helper()
	h, err := m.Next(nil, "first", ap.NextOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestTODOsWarnAndFreezeNothing(t *testing.T) {
	t.Parallel()
	m := members(ap.TableTODO("who reads it?"), ap.TODO("is Email unique?"))
	h := firstStep(t, m)
	wantEqual(t, h.Head().Checksum(), firstStep(t, members(nil)).Head().Checksum())
	found := m.Check(h)
	if len(found) != 2 || found.Err() != nil {
		t.Fatalf("got %v, want two warnings", found)
	}
	for i, want := range []string{"table members has a TODO: who reads it?", "entity member has a TODO: is Email unique?"} {
		if f := found[i]; f.Code != "import-todo" || f.Message != want || !strings.Contains(f.Place, "remarks_test.go:") {
			t.Errorf("got %v, want %q", f, want)
		}
	}
}

func TestSensitiveNeedsNoStepAndARealField(t *testing.T) {
	t.Parallel()
	h := firstStep(t, members(nil))
	if found := members(nil, ap.Sensitive("Email"), ap.Sensitive("ID")).Check(h); found != nil {
		t.Errorf("marking fields gives %v", found)
	}
	got, _ := codec.SensitiveFields(members(nil, ap.Sensitive("Email"), ap.Renamed("Mail", "Email")).Transforms(), "member")
	wantEqual(t, strings.Join(got, " "), "Email Mail")
	if _, listed := codec.SensitiveFields(members(nil, ap.Sensitive("email")).Transforms(), "member"); listed {
		t.Error("a misspelt field would be copied unmasked")
	}
	for _, name := range []string{"email", "", "Version", "Expires"} {
		if found := members(nil, ap.Sensitive(name)).Check(h); found.Err() == nil || found[0].Entity != "member" {
			t.Errorf("marking %q gives %v", name, found)
		}
	}
}
