package dump_test

import (
	"slices"
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

func TestFieldsThatOnlyKeysNeedStayOutOfDumpsAndCopies(t *testing.T) {
	type user struct {
		id
		email
		city
	}
	emulatortest.Simulate(t, func(t *testing.T) {
		m := ap.NewModel("users")
		users := ap.NewEntity[user, id](m.Table("users"), "user", ap.Sensitive("email"), ap.UniqueIgnoringCase("email"))
		ap.NewQuery[city, ap.Unordered](users, "by_city", ap.IgnoreCase("city"))
		h := freeze(t, m)
		source := newStage(t, h, m, 1).with(`{"id":"1","email":"Secret@x.org","city":"Oslo"}`)
		for _, format := range []migrations.DumpFormat{migrations.DumpExact, migrations.DumpJSON, migrations.DumpCSV} {
			text := source.dump(format)
			if strings.Contains(text, ":fold") || !slices.Equal(newStage(t, h, m, 1).with(text).items(1), source.items(1)) {
				t.Errorf("%s: got %s", format, text)
			}
		}
		target := newStage(t, h, m, 1)
		r := testkit.Must(target.Copy(t.Context(), source.Runner, migrations.CopyOptions{}))(t)
		if all := strings.ToLower(strings.Join(target.items(1), "")); len(r.Findings) > 0 || strings.Contains(all, "secret") {
			t.Errorf("got %v, and %s", r.Findings, all)
		}
	})
}
