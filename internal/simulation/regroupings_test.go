package simulation_test

import (
	"context"
	"errors"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/store"
)

// A split turns a game into a fixture, which has no tier, and a perk for its tier. A merge turns those back.
type (
	fixture struct {
		Home   string `dynamodbav:"home"`
		Away   string `dynamodbav:"away"`
		Day    string `dynamodbav:"day"`
		City   string `dynamodbav:"city"`
		Serial int64  `dynamodbav:"serial"`
		Hits   int64  `dynamodbav:"hits"`
	}
	perk struct {
		Home string `dynamodbav:"home"`
		Day  string `dynamodbav:"day"`
		Tier string `dynamodbav:"tier"`
	}
	gameParts struct {
		Fixture fixture `keyshift:"fixture"`
		Perks   []perk  `keyshift:"perk"`
	}
)

func fixtureOf(g game) fixture { return fixture{g.Home, g.Away, g.Day, g.City, g.Serial, g.Hits} }

func (f fixture) game() game {
	return game{Home: f.Home, Away: f.Away, Day: f.Day, City: f.City, Serial: f.Serial, Hits: f.Hits}
}

// regroupings returns a split and a merge, which stores keep in step.
func regroupings() []change {
	functions := design.NewParts("parts", func(r record) (gameParts, error) {
		p := gameParts{Fixture: fixtureOf(r.game())}
		if r.Tier != "" {
			p.Perks = []perk{{r.Home, r.Day, r.Tier}}
		}
		return p, nil
	}, func(p gameParts) (record, error) {
		r := recordOf(p.Fixture.game())
		for _, perk := range p.Perks {
			r.Tier = perk.Tier
		}
		return r, nil
	})
	whole := func(option ap.ModelOption) release {
		return plainRelease(games(ap.NewModel("sim", option).Table("games", pinned), ap.Template("pk", "G#{home}"), ap.Template("sk", "{day}")))
	}
	parts := func(option ap.ModelOption) release {
		t, partition := ap.NewModel("sim", option).Table("games", pinned), ap.Template("pk", "P#{home}#{day}")
		return partsRelease{
			ap.NewEntity[fixture, homeKey](t, "fixture", partition, ap.Template("sk", "fixture")),
			ap.NewEntity[perk, perk](t, "perk", partition, ap.Template("sk", "perk#{tier}")),
		}
	}
	return frozen([]change{{
		name: "a split", old: whole(ap.Link(functions)), new: parts(ap.Split(functions, "game")),
		before: layout{"games", templated}, after: layout{"games", parted}, moves: true, regroups: true, retires: true,
	}, {
		name: "a merge", old: parts(ap.Link(functions)), new: whole(ap.Merge(functions, "game")),
		before: layout{"games", parted}, after: layout{"games", templated}, moves: true, regroups: true, retires: true,
	}})
}

// partsRelease keeps each game as a fixture and at most one perk.
type partsRelease struct {
	fixtures *ap.Entity[fixture, homeKey]
	perks    *ap.Entity[perk, perk]
}

func (p partsRelease) model() *ap.Model { return p.fixtures.Model() }

func goldPerk(home, day string) perk { return perk{home, day, "gold"} }

func (p partsRelease) do(ctx context.Context, db *store.DB, r request) (game, error) {
	key := homeKey{r.home, r.to.Day}
	switch r.verb {
	case add:
		return game{}, store.Of(db, p.fixtures).Add(ctx, key, "hits", 1)
	case put:
		return game{}, db.Transact(ctx, store.Put(p.fixtures, fixtureOf(r.to)), p.setTier(key, r.to.Tier))
	case create:
		return game{}, db.Transact(ctx, store.Put(p.fixtures, fixtureOf(r.to), store.IfAbsent()), p.setTier(key, r.to.Tier))
	case remove:
		return game{}, db.Transact(ctx, store.Delete(p.fixtures, key), p.setTier(key, ""))
	default:
	}
	for {
		was, err := p.read(ctx, db, key)
		if err != nil || r.verb == get {
			return was, err
		}
		now, tierAsRead := r.updated(was), store.IfAbsent()
		if was.Tier != "" {
			tierAsRead = store.IfExists()
		}
		ops := []store.Op{store.Update(p.fixtures, key, func(read *fixture) error {
			*read = fixtureOf(now)
			return nil
		}, store.And(store.IfExists(), store.Matches(func(read fixture) bool { return read == fixtureOf(was) })))}
		if now.Home == was.Home {
			ops = append(ops, p.setTier(key, now.Tier, tierAsRead))
		} else {
			ops = append(ops, p.setTier(key, "", tierAsRead), p.setTier(homeKey{now.Home, now.Day}, now.Tier))
		}
		if err := db.Transact(ctx, ops...); !errors.Is(err, store.ErrConditionFailed) {
			return was, err
		}
	}
}

func (p partsRelease) setTier(key homeKey, tier string, conditions ...store.Condition) store.Op {
	if tier == "" {
		return store.Delete(p.perks, goldPerk(key.Home, key.Day), conditions...)
	}
	return store.Put(p.perks, goldPerk(key.Home, key.Day), conditions...)
}

// read returns a game as it was at one moment. No fixture ever returns to an earlier value,
// so one that is the same before and after the read of the perk was so during it.
func (p partsRelease) read(ctx context.Context, db *store.DB, key homeKey) (game, error) {
	var before fixture
	var tier perk
	for {
		now, err := store.Of(db, p.fixtures).Consistent().Get(ctx, key)
		if g := now.game(); err != nil || now == before {
			g.Tier = tier.Tier
			return g, err
		}
		before = now
		if tier, err = store.Of(db, p.perks).Consistent().Get(ctx, goldPerk(key.Home, key.Day)); err != nil && !errors.Is(err, store.ErrNotFound) {
			return game{}, err
		}
	}
}
