package simulation_test

import (
	"context"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/store"
)

type (
	// totals counts the games of a day, and adds up two of their fields.
	totals struct {
		Day     string `dynamodbav:"day"`
		Games   int64  `dynamodbav:"games"`
		Hits    int64  `dynamodbav:"allHits"`
		Serials int64  `dynamodbav:"allSerials"`
	}
	ofDay struct {
		Day string `dynamodbav:"day"`
	}
)

// keptRecords returns changes that concern what stores keep beside a record: the claim on a unique value, and totals.
func keptRecords() []change {
	releaseOf := func(counted bool, partition, sort string) release {
		t := table(pinned)
		e := games(t, ap.Template("pk", partition), ap.Template("sk", sort))
		if counted {
			ap.NewEntity[totals, ofDay](t, "totals", ap.Template("pk", "T#{day}"), ap.Template("sk", "totals"),
				ap.KeptFrom(e, ap.Counting("games"), ap.Summing("allHits", "hits"), ap.Summing("allSerials", "serial")))
		}
		return plainRelease(e)
	}
	return frozen([]change{{
		name: "a unique field", old: plainRelease(games(table())), new: plainRelease(games(table(), ap.UniqueBy("day", "away"))),
		before: layout{"games", derived}, after: layout{"games", claimed}, unique: true,
	}, {
		name: "new totals", old: releaseOf(false, "G#{home}", "{day}"), new: releaseOf(true, "G#{home}", "{day}"),
		before: layout{"games", templated}, after: layout{"games", templated}, totals: addedTotals,
	}, {
		name: "new keys under totals", old: releaseOf(true, "G#{home}", "{day}"), new: releaseOf(true, "H#{day}", "{home}"),
		before: layout{"games", templated}, after: layout{"games", rotated}, moves: true, totals: standingTotals,
	}})
}

// totalling says when a change has totals.
type totalling int

const (
	noTotals totalling = iota
	// addedTotals come with step 2, and are filled by step 3.
	addedTotals
	standingTotals
)

// fillByStore puts a record as the old release does, since only a store keeps totals.
func (w *world) fillByStore(ctx context.Context, g game) error {
	db, err := store.Open(ctx, w.direct, w.old.model(), w.stage)
	if err == nil {
		_, err = w.old.do(ctx, db, request{put, g.Home, g})
	}
	return err
}

// totalsOf returns the items that total some games. Like the layouts, it uses nothing of Keyshift.
func totalsOf(games map[[2]string]game) (items []item) {
	byDay := map[string]totals{}
	for _, g := range games {
		t := byDay[g.Day]
		byDay[g.Day] = totals{g.Day, t.Games + 1, t.Hits + g.Hits, t.Serials + g.Serial}
	}
	for _, t := range byDay {
		items = append(items, item{
			"pk": text("T#" + t.Day), "sk": text("totals"), "day": text(t.Day), "games": number(t.Games), "allHits": number(t.Hits), "allSerials": number(t.Serials),
		})
	}
	return items
}
