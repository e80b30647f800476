package dump_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/migrations"
)

func TestAFindingOfACopyQuotesNoValueThatIsNotMasked(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		first, second := ap.NewModel("users"), ap.NewModel("users")
		ap.NewEntity[email, email](first.Table("users"), "user")
		users := ap.NewEntity[email, email](second.Table("users"), "user", ap.Sensitive("email"))
		ap.Rewrite("tidy", users, func(_ context.Context, e *email) error { return fmt.Errorf("%q is no address", e.Email) })
		h := freeze(t, first, second)
		source := newStage(t, h, second, 1).with(`{"email":"secret"}`)
		r, err := newStage(t, h, second, 2).Copy(t.Context(), source.Runner, migrations.CopyOptions{})
		if err == nil || r.Refused != 1 || strings.Contains(fmt.Sprint(r.Findings, err), "secret") {
			t.Errorf("got %+v, %v", r, err)
		}
	})
}
