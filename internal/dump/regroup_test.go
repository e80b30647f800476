package dump_test

import (
	"slices"
	"testing"

	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

func TestACopyGoesIntoAStageThatKeepsBothSidesOfASplit(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		m := baskets(false, true)
		h := freeze(t, baskets(true, false), m)
		for from := 1; from <= 2; from++ {
			source, target := newStage(t, h, m, 1).with(`{"keyshift:entity":"basket","id":"1","city":"Oslo","goods":["tea"]}`), newStage(t, h, m, 1)
			source.up(from)
			target.up(2)
			testkit.Must(target.Copy(t.Context(), source.Runner, migrations.CopyOptions{}))(t)
			if source.up(2); !slices.Equal(target.items(2), source.items(2)) {
				t.Errorf("from step %d: got %s", from, target.items(2))
			}
		}
	})
}
