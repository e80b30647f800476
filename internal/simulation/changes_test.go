package simulation_test

import (
	"fmt"
	"strconv"
	"strings"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
)

// change is two releases of an application, and what the step between them does.
type change struct {
	name     string
	old, new release
	// steps has the old release's step, the change, and a contract step if there is anything to remove.
	steps         design.History
	before, after layout

	// foreign says that some writers do not use the store.
	foreign bool
	// hurried says that the operator leaves during waits and may slow a copy, and quick that the stage has Timing.Quick.
	hurried, quick bool
	// workers says that workers do the scans.
	workers bool
	// totals says whether stores keep totals of the games.
	totals totalling
	// gateways says that some clients use the plain SDK through a gateway.
	gateways bool
	// data is set if the step changes records, and not the design.
	data *dataStep
	// moves says that the item which a get reads changes its key or its table.
	moves bool
	// unique says that the new design lets no team play twice in a day.
	unique bool
	// reshapes says that each release is served only on its own side of the switch.
	reshapes bool
	// regroups says that the new release is served from the cutover on, beside the old.
	regroups bool
	// retires says that the contract step ends the old release.
	retires bool
	// defaults says that the step gives every record a tier.
	defaults bool
	// outlastsAbort lists the computed attributes, which an abort leaves.
	outlastsAbort []string
}

type (
	record struct {
		Home   string `dynamodbav:"home"`
		Away   string `dynamodbav:"away"`
		Day    string `dynamodbav:"day"`
		City   string `dynamodbav:"city"`
		Tier   string `dynamodbav:"tier,omitempty"`
		Serial int64  `dynamodbav:"serial"`
		Hits   int64  `dynamodbav:"hits"`
	}
	renamedRecord struct {
		Home   string `dynamodbav:"home"`
		Away   string `dynamodbav:"away"`
		Day    string `dynamodbav:"day"`
		City   string `dynamodbav:"venue"`
		Tier   string `dynamodbav:"tier,omitempty"`
		Serial int64  `dynamodbav:"serial"`
		Hits   int64  `dynamodbav:"hits"`
	}
	filledRecord struct {
		Home   string `dynamodbav:"home"`
		Away   string `dynamodbav:"away"`
		Day    string `dynamodbav:"day"`
		City   string `dynamodbav:"city"`
		Search string `dynamodbav:"search,omitempty"`
		Tier   string `dynamodbav:"tier,omitempty"`
		Label  string `dynamodbav:"label"`
		Hits   int64  `dynamodbav:"hits"`
	}
	// visit is the same for any game that its team is away at, so two sources can have equal outputs.
	visit struct {
		Team string `dynamodbav:"team"`
		Day  string `dynamodbav:"day"`
	}
	homeKey struct {
		Home string `dynamodbav:"home"`
		Day  string `dynamodbav:"day"`
	}
	dayKey struct {
		Day  string `dynamodbav:"day"`
		Home string `dynamodbav:"home"`
	}
	ofTeam struct {
		Team string `dynamodbav:"team"`
	}
	inCity struct {
		City string `dynamodbav:"city"`
	}
	// coach has no records. It makes its table a shared one, within which a game moves.
	coach struct {
		Name string `dynamodbav:"name"`
	}
)

func recordOf(g game) record { return record{g.Home, g.Away, g.Day, g.City, g.Tier, g.Serial, g.Hits} }

func (r record) game() game {
	return game{Home: r.Home, Away: r.Away, Day: r.Day, City: r.City, Tier: strings.TrimPrefix(r.Tier, defaultTier), Serial: r.Serial, Hits: r.Hits}
}

func byHome(home, day string) homeKey { return homeKey{home, day} }

var pinned = ap.Key(ap.S("pk"), ap.S("sk"))

func table(options ...ap.TableOption) *ap.Table { return ap.NewModel("sim").Table("games", options...) }

func sharedTable() *ap.Table {
	t := table()
	ap.NewEntity[coach, coach](t, "coach")
	return t
}

func games(t *ap.Table, options ...ap.EntityOption) *ap.Entity[record, homeKey] {
	return ap.NewEntity[record, homeKey](t, "game", options...)
}

func plainRelease(e *ap.Entity[record, homeKey]) release {
	return typed[record, homeKey]{e, byHome, recordOf, record.game}
}

func withCopies(e *ap.Entity[record, homeKey], options ...ap.PatternOption) release {
	ap.NewQuery[ofTeam, string](e, "of_team", append(options, ap.AnyOf("team", "home", "away"), ap.OrderBy("day"), ap.OneRequest(), ap.Unique())...)
	return plainRelease(e)
}

func indexedRelease() release {
	e := games(table())
	ap.NewQuery[inCity, ap.Unordered](e, "in_city")
	return plainRelease(e)
}

func renamedRelease() release {
	t := table(ap.NaturalKeys(), ap.GSI("by_place", ap.S("place"), ap.S("day")))
	e := ap.NewEntity[renamedRecord, homeKey](t, "game", ap.Renamed("city", "venue"), ap.Template("place", "{away}/{venue}"))
	return typed[renamedRecord, homeKey]{e, byHome, func(g game) renamedRecord { return renamedRecord(recordOf(g)) }, func(r renamedRecord) game { return record(r).game() }}
}

func filledRelease() release {
	e := ap.NewEntity[filledRecord, homeKey](table(), "game",
		ap.Fill(design.Constant("tier", defaultTier)), ap.Computed(design.Lower("city", "search")), ap.Converted(design.NumberToText[int64]("serial", "label")))
	to := func(g game) filledRecord {
		return filledRecord{g.Home, g.Away, g.Day, g.City, "", g.Tier, strconv.FormatInt(g.Serial, 10), g.Hits}
	}
	from := func(r filledRecord) game {
		serial, err := strconv.ParseInt(r.Label, 10, 64)
		if err != nil || r.Search != strings.ToLower(r.City) {
			serial = -1 // No write had it, so the oracle objects.
		}
		return record{r.Home, r.Away, r.Day, r.City, r.Tier, serial, r.Hits}.game()
	}
	return typed[filledRecord, homeKey]{e, byHome, to, from}
}

func reshapedRelease() release {
	split := design.Reshape("split", func(r record) ([]design.Record, error) {
		return []design.Record{design.Emit("fixture", r), design.Emit("visit", visit{r.Away, r.Day})}, nil
	})
	split = design.Invert(split, "fixture", func(r record) (record, error) { return r, nil })
	t := ap.NewModel("sim", ap.Reshape(split, "game", "fixture", "visit")).Table("games", pinned)
	return splitRelease{
		ap.NewEntity[record, homeKey](t, "fixture", ap.Template("pk", "F#{home}"), ap.Template("sk", "{day}")),
		ap.NewEntity[visit, visit](t, "visit", ap.Template("pk", "V#{team}"), ap.Template("sk", "{day}")),
	}
}

// designChanges returns a change of every kind, first without and then with foreign writers.
func designChanges() []change {
	naturalRelease := func(name string) *ap.Entity[record, homeKey] { return games(table(ap.NaturalKeys(), ap.Named(name))) }
	rekeyedRelease := typed[record, dayKey]{
		ap.NewEntity[record, dayKey](sharedTable(), "game"), func(home, day string) dayKey { return dayKey{day, home} }, recordOf, record.game,
	}
	all := frozen([]change{{
		name: "a new table", old: plainRelease(naturalRelease("games")), new: plainRelease(naturalRelease("moved")),
		before: layout{"games", natural}, after: layout{"moved", natural}, moves: true,
	}, {
		name: "copies in a new table", old: plainRelease(naturalRelease("games")), new: withCopies(naturalRelease("moved"), ap.CopyMark("hosts")),
		before: layout{"games", natural}, after: layout{"moved", naturalCopies}, moves: true, unique: true,
	}, {
		name: "new keys in one table", old: plainRelease(games(sharedTable())), new: rekeyedRelease,
		before: layout{"games", derived}, after: layout{"games", rekeyed}, moves: true,
	}, {
		name: "copies in one table", old: plainRelease(games(table())), new: withCopies(games(table())),
		before: layout{"games", derived}, after: layout{"games", derivedCopies}, unique: true,
	}, {
		name: "a new index", old: plainRelease(games(table())), new: indexedRelease(),
		before: layout{"games", derived}, after: layout{"games", indexed},
	}, {
		name: "a rename", old: plainRelease(naturalRelease("games")), new: renamedRelease(),
		before: layout{"games", natural}, after: layout{"games", renamed},
	}, {
		name: "default, computed and converted fields", old: plainRelease(games(table())), new: filledRelease(),
		before: layout{"games", derived}, after: layout{"games", filled}, retires: true, defaults: true, outlastsAbort: []string{"search"},
	}, {
		name: "a reshape", old: plainRelease(games(table(pinned), ap.Template("pk", "G#{home}"), ap.Template("sk", "{day}"))), new: reshapedRelease(),
		before: layout{"games", templated}, after: layout{"games", reshaped}, moves: true, reshapes: true, retires: true,
	}})
	for _, c := range all {
		c.foreign = true
		all = append(all, c)
	}
	return all
}

// frozen gives each change its steps.
func frozen(all []change) []change {
	for n := range all {
		c := &all[n]
		for i, r := range []release{c.old, c.new, c.new} {
			var err error
			if c.steps, err = r.model().Next(c.steps, "step", ap.NextOptions{Contract: i == 2}); err != nil || i < 2 && len(c.steps) <= i {
				panic(fmt.Sprintf("%s has %d steps: %v", c.name, len(c.steps), err))
			}
		}
	}
	return all
}
