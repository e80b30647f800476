package steps_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/keyshift-dev/keyshift/access-patterns/internal/modeltest"
	"github.com/keyshift-dev/keyshift/access-patterns/internal/steps"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

var seeds = flag.Uint64("seeds", 80, "random models for each property")

func eachSeed(t *testing.T, test func(*testing.T, *modeltest.Generator)) {
	t.Helper()
	run := func(seed uint64) { t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, modeltest.New(seed)) }) }
	for seed := range *seeds {
		run(seed)
	}
	run(113) // It supersedes a new index path with a move that needs the same index.
}

func stepFiles(t *testing.T, h design.History) []stepFile {
	t.Helper()
	text, err := json.Marshal(h)
	if err != nil {
		t.Fatal(err)
	}
	var all []stepFile
	if err := json.Unmarshal(text, &all); err != nil {
		t.Fatal(err)
	}
	return all
}

func story(h design.History) string {
	var b strings.Builder
	for _, s := range h {
		fmt.Fprintf(&b, "\n%d\t%s", s.Number, strings.Join(s.Changes, "\n\t"))
	}
	return b.String()
}

func TestRandomChangesCanBeDeployed(t *testing.T) {
	total := 0
	eachSeed(t, func(t *testing.T, g *modeltest.Generator) {
		g.Derived, g.Lean = true, g.IntN(2) == 0
		g.Populate(2+g.IntN(3), g.IntN(7))
		var h design.History
		for range 10 {
			next, err := g.Evolve(h)
			if err != nil {
				for _, p := range g.Model().Patterns {
					t.Logf("%+v, by copy %t, a request for each %t", p.Query, p.ByCopy, p.RequestPerEntity)
				}
				t.Fatalf("%v%s", err, story(h))
			}
			if len(next) > len(h) {
				checkSettled(t, g, next)
			}
			h = next
		}
		if faults := judge(stepFiles(t, h)); faults != nil {
			t.Errorf("%s%s", strings.Join(faults, "\n"), story(h))
		}
		total += len(h)
	})
	t.Logf("judged %d steps", total)
}

// checkSettled checks that the history serves every pattern as asked, and that
// running the same command again would do nothing.
func checkSettled(t *testing.T, g *modeltest.Generator, h design.History) {
	t.Helper()
	m := g.Model()
	found := steps.Check(m, h)
	if found.Err() != nil || h.Head().Contract && slices.ContainsFunc(found, func(f design.Finding) bool { return f.Code == "contract-pending" }) {
		t.Fatalf("%v%s", found, story(h))
	}
	for _, s := range h {
		if len(s.Changes) == 0 {
			t.Fatalf("step %d says nothing%s", s.Number, story(h))
		}
	}
	for _, p := range m.Patterns {
		plan := h.Head().Design.Serve(p.Query)
		if plan == nil || p.OneRequest && plan.Requests() > 1 {
			t.Fatalf("%s is not served as it asks%s", p.ID, story(h))
		}
		for _, leg := range plan.Legs {
			for _, o := range leg.Others {
				if !o.Entity.Retired && o.Entity != leg.Sources[0].Entity {
					t.Fatalf("%s also reads %s%s", p.ID, o.Entity.ID, story(h))
				}
			}
		}
	}
}

func TestTheJudgeObjects(t *testing.T) {
	const (
		plain = `{"name":"t","partition":"a","indexes":[{"name":"x"}]}`
		step  = `{"number":%d,"design":{"tables":[%s]}}`
	)
	for want, table := range map[string]string{
		"replaces":   `{"name":"t","partition":"b","indexes":[{"name":"x"}]}`,
		"in place":   `{"name":"t","partition":"a","indexes":[{"name":"x","projection":"ALL"}]}`,
		"creates 2":  `{"name":"t","partition":"a","indexes":[{"name":"x"},{"name":"y"},{"name":"z"}]}`,
		"other kind": `{"name":"t","partition":"a"}`,
	} {
		var all []stepFile
		if err := json.Unmarshal(fmt.Appendf(nil, "["+step+","+step+"]", 1, plain, 2, table), &all); err != nil {
			t.Fatal(err)
		}
		if got := judge(all); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAddingAPatternMovesNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, g *modeltest.Generator) {
		g.Populate(2+g.IntN(4), g.IntN(10))
		h, err := steps.Next(g.Model(), nil, "first", false, 0)
		if err != nil {
			t.Fatal(err)
		}
		known := g.Model().Patterns
		g.AddPattern()
		next, err := steps.Next(g.Model(), h, "second", false, 0)
		if err != nil {
			t.Fatal(err)
		}
		was, now := &h.Head().Design, &next.Head().Design
		if codec.Moved(was, now) != nil {
			// Only an LSI, or copies among natural keys, can need a new table.
			for _, p := range g.Model().Patterns {
				if was.Serve(p.Query) == nil && p.Query.Consistent || p.OneRequest && g.Model().Table(p.Table).Natural {
					return
				}
			}
			t.Fatalf("an entity moved%s", story(next))
		}
		if faults := judge(stepFiles(t, next)); faults != nil {
			t.Errorf("%s%s", strings.Join(faults, "\n"), story(next))
		}
		for _, p := range known {
			if a, b := was.Serve(p.Query), now.Serve(p.Query); b.Requests() > a.Requests() || len(b.Legs[0].Others) > len(a.Legs[0].Others) {
				t.Errorf("%s got dearer%s", p.ID, story(next))
			}
		}
	})
}

// BenchmarkDerive times a dense random model, without the capacity checks.
func BenchmarkDerive(b *testing.B) {
	g := modeltest.New(1)
	g.Plain = true
	g.Populate(50, 200)
	m := g.Model()
	h, err := steps.Next(m, nil, "first", false, 0)
	if err != nil {
		b.Fatal(err)
	}
	for name, h := range map[string]design.History{"frozen": h, "unfrozen": nil} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if found := steps.Check(m, h); (found.Err() == nil) != (h != nil) {
					b.Fatal(found)
				}
			}
		})
	}
}

// Models list their tables, entities and patterns by ID. This shuffles the rest.
func TestOrderWithinDeclarationsDoesNotMatter(t *testing.T) {
	eachSeed(t, func(t *testing.T, g *modeltest.Generator) {
		g.Populate(2+g.IntN(4), g.IntN(12))
		m := g.Model()
		want := steps.Derive(m, nil, 0)
		for _, e := range m.Entities {
			shuffle(g, e.Fields)
		}
		for _, p := range m.Patterns {
			shuffle(g, p.Query.Members)
			shuffle(g, p.Query.Equal)
			shuffle(g, p.Query.Attributes)
		}
		if got := steps.Derive(m, nil, 0); want.Design == nil || got.Design == nil || got.Design.Checksum() != want.Design.Checksum() {
			t.Errorf("got %+v\nwant %+v", got, want)
		}
	})
}

func shuffle[T any](g *modeltest.Generator, list []T) {
	g.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}
