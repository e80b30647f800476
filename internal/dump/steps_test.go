package dump_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

func TestAStageInTheMiddleOfADataStepIsNeitherDumpedNorLoaded(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		first, second := ap.NewModel("users"), ap.NewModel("users")
		ap.NewEntity[userV1, id](first.Table("users"), "user")
		ap.Rewrite("shout", ap.NewEntity[userV1, id](second.Table("users"), "user"), func(_ context.Context, u *userV1) error {
			if u.Name += "!"; u.ID == "1" {
				return errors.New("not this one")
			}
			return nil
		})
		s := newStage(t, freeze(t, first, second), second, 1).with(someUsers(3))
		before := s.dump("")
		if _, err := s.Up(t.Context(), migrations.UpOptions{Released: true}); err == nil {
			t.Fatal("the step finished")
		}
		_, err := s.Dump(t.Context(), new(bytes.Buffer), migrations.DumpOptions{})
		found, _ := errors.AsType[design.Findings](err)
		if r, _ := s.tryLoad(before); codes(found) != "dump-step" || codes(r.Findings) != "dump-step" {
			t.Errorf("the dump gives %v, and the load %+v", err, r)
		}
	})
}

type (
	lineKey struct {
		id
		Number int `dynamodbav:"number"`
	}
	line struct {
		lineKey
		Good string `dynamodbav:"good"`
	}
	head struct {
		id
		city
	}
	basket struct {
		head
		Goods []string `dynamodbav:"goods"`
	}
	basketParts struct {
		Head  head   `keyshift:"head"`
		Lines []line `keyshift:"line"`
	}
)

// baskets returns a model of whole baskets, or of their heads and lines, that follows the other by a merge or a split if regroups.
func baskets(whole, regroups bool) *ap.Model {
	parts := design.NewParts("basket",
		func(b basket) (basketParts, error) {
			p := basketParts{Head: b.head}
			for i, good := range b.Goods {
				p.Lines = append(p.Lines, line{lineKey{b.id, i}, good})
			}
			return p, nil
		},
		func(p basketParts) (basket, error) {
			b := basket{head: p.Head}
			for _, l := range slices.SortedFunc(slices.Values(p.Lines), func(a, b line) int { return a.Number - b.Number }) {
				b.Goods = append(b.Goods, l.Good)
			}
			return b, nil
		})
	option := map[[2]bool]ap.ModelOption{{true, true}: ap.Merge(parts, "basket"), {false, true}: ap.Split(parts, "basket")}[[2]bool{whole, regroups}]
	m := ap.NewModel("baskets", option)
	if table := m.Table("baskets"); whole {
		ap.NewEntity[basket, id](table, "basket")
	} else {
		ap.NewEntity[head, id](table, "head")
		ap.NewQuery[id, ap.Unordered](ap.NewEntity[line, lineKey](table, "line"), "lines", ap.Consistent())
	}
	return m
}

func TestADumpGoesThroughASplit(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) { dumpThroughRegrouping(t, false) })
}

func TestADumpGoesThroughAMerge(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) { dumpThroughRegrouping(t, true) })
}

func dumpThroughRegrouping(t *testing.T, merge bool) {
	t.Helper()
	m := baskets(merge, true)
	h := freeze(t, baskets(!merge, false), m, nil)
	var lines []string
	for i := range 40 {
		if merge {
			lines = append(lines, fmt.Sprintf(`{"keyshift:entity":"line","id":"%d","number":0,"good":"tea"} {"keyshift:entity":"head","id":"%[1]d","city":"Oslo"}`, i))
		} else {
			lines = append(lines, fmt.Sprintf(`{"keyshift:entity":"basket","id":"%d","city":"Oslo","goods":["tea"]}`, i))
		}
	}
	s := newStage(t, h, m, 1).with(strings.Join(lines, "\n"))
	dumps := []string{s.dump("")}
	s.up(2)
	dumps = append(dumps, s.dump(""))
	s.up(3)
	for from, text := range dumps {
		for step := 2; step <= 3; step++ {
			target := newStage(t, h, m, 1)
			target.up(step)
			_, err := target.tryLoad(text)
			if target.up(3); err != nil || !slices.Equal(target.items(3), s.items(3)) {
				t.Errorf("from step %d to %d: %v, and %d items for %d", from+1, step, err, len(target.items(3)), len(s.items(3)))
			}
		}
	}
}

func TestOneTenantIsDumped(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		m := ap.NewModel("users")
		ap.NewEntity[userV1, cityKey](m.Table("users", ap.Tenant("city")), "user")
		ap.NewEntity[id, id](m.Table("shared"), "setting")
		s := newStage(t, freeze(t, m), m, 1).with(someUsers(14)).with(`{"keyshift:entity":"setting","id":"a"}`)
		var out bytes.Buffer
		tenant := &migrations.Tenant{Name: "City 3", Fields: map[string]string{"user": "city"}}
		if r := testkit.Must(s.Dump(t.Context(), &out, migrations.DumpOptions{Tenant: tenant}))(t); r.Records != 2 || strings.Count(out.String(), "City 3") != 2 {
			t.Errorf("got %s", out.String())
		}
		if _, err := s.Dump(t.Context(), &out, migrations.DumpOptions{Tenant: tenant, Entities: []string{"setting"}}); !errors.Is(err, migrations.ErrUnknownName) {
			t.Errorf("an entity with no tenant gives %v", err)
		}
	})
}
