package dump_test

import (
	"errors"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

func TestATargetThatHasOnlyItsSeedsTakesACopy(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		first, second := ap.NewModel("users"), ap.NewModel("users")
		ap.NewEntity[email, email](first.Table("users"), "user")
		ap.Seed("admin", ap.NewEntity[email, email](second.Table("users"), "user"), email{"root"})
		h := freeze(t, first, second)
		source, target := newStage(t, h, second, 2).with(`{"email":"ada"}`), newStage(t, h, second, 2)
		if r := testkit.Must(target.Copy(t.Context(), source.Runner, migrations.CopyOptions{}))(t); r.Written != 2 {
			t.Errorf("got %+v", r)
		}
		_, err := target.Copy(t.Context(), source.Runner, migrations.CopyOptions{})
		if found, _ := errors.AsType[design.Findings](err); codes(found) != "copy-not-empty" {
			t.Errorf("a second copy gives %v", err)
		}
	})
}
