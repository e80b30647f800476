package simulation_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/store"
)

// dataSteps returns a rewrite, with and without copies, a purge and a seed. Each is said twice: to Keyshift, and to the oracle.
func dataSteps() []change {
	type entity = *ap.Entity[record, homeKey]
	of := func(name string, copies bool, spec dataStep, declare func(entity)) change {
		releaseOf, l := plainRelease, layout{"games", derived}
		if copies {
			releaseOf, l.items = func(e entity) release { return withCopies(e) }, derivedCopies
		}
		e := games(table())
		next := releaseOf(e)
		declare(e)
		return change{name: name, old: releaseOf(games(table())), new: next, before: l, after: l, data: &spec}
	}

	// The rewrite moves each record of a day "m", "mm" and so on to the next, whose own record must leave first.
	rewrite := dataStep{once: true, makes: func(g game) game {
		if g.Hits += 1000; strings.HasPrefix(g.Day, "m") {
			g.Day += "m"
		}
		return g
	}}
	for n, length := range []int{1, 2, 3, 5, 7, 8} {
		rewrite.untouched = append(rewrite.untouched, game{Home: "A", Away: "B", Day: strings.Repeat("m", length), City: "Lima", Serial: int64(-1 - n), Note: true})
	}
	declareRewrite := func(e entity) {
		ap.Rewrite("raise", e, func(_ context.Context, r *record) error {
			if r.Hits += 1000; r.Day[0] == 'm' {
				r.Day += "m"
			}
			return nil
		})
	}

	purge := dataStep{makes: func(g game) game {
		if g.City == "Leeds" {
			return game{}
		}
		return g
	}}
	for n := range wanderDays * 2 / 3 {
		g := game{Home: "A", Away: "B", Day: fmt.Sprint("w", n), City: []string{"Leeds", "Leeds", "Lima"}[n%3], Serial: int64(-100 - n), Note: true}
		rewrite.wanderers, purge.wanderers = append(rewrite.wanderers, g), append(purge.wanderers, g)
	}
	declarePurge := func(e entity) {
		ap.Purge("leeds", e, func(_ context.Context, r record) (bool, error) { return r.City == "Leeds", nil })
	}

	seed := dataStep{makes: func(g game) game { return g }}
	var records []record
	for n := range sharedDays {
		for _, pair := range []string{"AC", "BD"} {
			g := game{Home: pair[:1], Away: pair[1:], Day: fmt.Sprint("d", n), City: "Lima", Serial: int64(-1 - len(records))}
			seed.puts, records = append(seed.puts, g), append(records, recordOf(g))
		}
	}
	return frozen([]change{
		of("a rewrite", false, rewrite, declareRewrite),
		of("a rewrite of records with copies", true, rewrite, declareRewrite),
		of("a purge", true, purge, declarePurge),
		of("a seed", true, seed, func(e entity) { ap.Seed("fixtures", e, records...) }),
	})
}

// wanderDays is how many keys the wanderers share. They are few, so that one often arrives where another has been.
const wanderDays = 9

// startMove has a client move some wanderer to another day. The caller holds the lock.
func (w *world) startMove(ctx context.Context, d dice, c *client) {
	from, to := fmt.Sprint("w", d.IntN(wanderDays)), fmt.Sprint("w", d.IntN(wanderDays))
	for tries := 0; tries < 5 && w.records[place{to, "A"}] != (game{}); tries++ {
		to = fmt.Sprint("w", d.IntN(wanderDays))
	}
	c.calls++
	w.background.Go(func() {
		c.wake()
		records := store.Of(c.db, c.release.(typed[record, homeKey]).entity)
		_, err := records.Update(context.WithValue(ctx, landingsKey{}, &landings{}), homeKey{"A", from}, func(r *record) error {
			r.Day = to
			return nil
		})
		result := w.resultOf(c, err)
		w.count("moves " + string(result))
		w.locked(func() { c.calls, w.doubted = c.calls-1, w.doubted || result == unknown })
	})
}

var runInRequest = regexp.MustCompile(`"data#(\d+)#`)

// noteEdits looks at the table just after a request has landed, and notes each record that it changed.
func (w *world) noteEdits(byStep bool, request []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if byStep {
		w.edits.run = string(runInRequest.Find(request))
	}
	now, decoded := map[place]game{}, map[string]game{}
	err := w.emulator.Each(w.before.table, func(text []byte) error {
		g, known := w.decoded[string(text)]
		if !known {
			if it, _ := wire.Unmarshal(text); it["copy"] == nil { // The emulator's text is valid.
				g = gameOf(it)
			}
		}
		if decoded[string(text)] = g; g != (game{}) {
			now[g.place()] = g
		}
		return nil
	})
	if err != nil {
		panic(err)
	}
	w.decoded = decoded
	w.history = append(w.history, w.see(now, w.now(), byStep)...)
}

func (w *world) judgeEdits(end ending) {
	for _, fault := range w.judge(w.data, end != aborted) {
		w.failf("%s", fault)
	}
	for _, e := range w.all {
		if e.byStep {
			w.count("records written by data steps")
		}
	}
}
