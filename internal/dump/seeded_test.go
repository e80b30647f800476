package dump_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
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

func TestANewStageGetsSeedsThatAreMergedEvenOnceTheFunctionIsGone(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		first := ap.NewModel("baskets")
		table := first.Table("baskets")
		ap.Seed("heads", ap.NewEntity[head, id](table, "head"), head{id{"1"}, city{"Oslo"}})
		lines := ap.NewEntity[line, lineKey](table, "line")
		ap.NewQuery[id, ap.Unordered](lines, "lines", ap.Consistent())
		ap.Seed("lines", lines, line{lineKey{id{"1"}, 0}, "tea"}, line{lineKey{id{"1"}, 1}, "jam"})
		m := baskets(true, true)
		h := freeze(t, first, m, nil)
		if !slices.ContainsFunc(h, func(s *design.Step) bool { return s.Data == nil && s.Seeded != nil && s.Format == 2 }) {
			t.Error("the first release would call the step that holds the merged seeds damaged")
		}
		old := newStage(t, h, m, 1)
		old.up(len(h))
		want := old.items(len(h))
		if len(want) != 1 || !strings.Contains(want[0], "jam") {
			t.Fatalf("a stage that applied each step has %s", want)
		}
		early := newStage(t, h, m, len(h)-1)
		early.up(len(h))
		for i, s := range []*stage{early, newStage(t, h, m, len(h)), newStage(t, h, baskets(true, false), len(h))} {
			if got := s.items(len(h)); !slices.Equal(got, want) {
				t.Errorf("stage %d has %s", i, got)
			}
		}
		testkit.Must(newStage(t, h, m, len(h)).Copy(t.Context(), old.Runner, migrations.CopyOptions{}))(t)
	})
}

func TestARewriteOfSeedsCanBeDeletedUnlessItLooksThingsUp(t *testing.T) {
	model := func(change func(context.Context, *head) error) *ap.Model {
		m := ap.NewModel("heads")
		heads := ap.NewEntity[head, id](m.Table("heads"), "head")
		if ap.Seed("first", heads, head{id{"1"}, city{"Oslo"}}); change != nil {
			ap.Rewrite("shout", heads, change)
		}
		return m
	}
	shout := func(mark string) *ap.Model {
		return model(func(_ context.Context, h *head) error {
			h.City += mark
			return nil
		})
	}
	check := func(m *ap.Model, h design.History, code string) bool {
		return slices.ContainsFunc(m.Check(h), func(f design.Finding) bool { return f.Code == code && f.Warning == (code == "seeds-differ") })
	}
	emulatortest.Simulate(t, func(t *testing.T) {
		h := freeze(t, shout("!"))
		for want, m := range map[string]*ap.Model{`"Oslo!"`: model(nil), `"Oslo?"`: shout("?")} {
			if got := newStage(t, h, m, len(h)).items(len(h)); len(got) != 1 || !strings.Contains(got[0], want) {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		if check(model(nil), h, "transform-unlinked") || check(shout("!"), h, "seeds-differ") || !check(shout("?"), h, "seeds-differ") {
			t.Error("check is wrong about a rewrite that needs no stage")
		}
		looksUp := model(func(ctx context.Context, _ *head) error {
			_, err := store.InStep(ctx, model(nil))
			return err
		})
		if h = freeze(t, looksUp); !check(model(nil), h, "transform-unlinked") || check(looksUp, h, "transform-unlinked") {
			t.Error("check is wrong about a rewrite that needs a stage")
		}
	})
}
