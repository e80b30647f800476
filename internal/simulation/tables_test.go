package simulation_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// This file spells out what the tables must hold, and reads them with the SDK. It imports nothing of Keyshift.

type item = map[string]types.AttributeValue

// ending is where a run leaves the stage.
type ending string

const (
	aborted    ending = "aborted"
	cutOver    ending = "cut over"
	contracted ending = "contracted"
)

// layout is how one table holds a game. The first item is the one that a get reads.
type layout struct {
	table string
	items func(game) []item
}

const defaultTier = "free"

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

// with returns a copy of an item with more attributes, and without those that are nil.
func with(it, more item) item {
	it = maps.Clone(it)
	maps.Copy(it, more)
	maps.DeleteFunc(it, func(_ string, v types.AttributeValue) bool { return v == nil })
	return it
}

func fields(g game) item {
	it := item{"home": text(g.Home), "away": text(g.Away), "day": text(g.Day), "city": text(g.City), "serial": number(g.Serial), "hits": number(g.Hits)}
	if g.Tier != "" {
		it["tier"] = text(g.Tier)
	}
	if g.Note {
		it["note"] = text("undeclared")
	}
	return it
}

// key spells a derived key.
func key(parts ...string) types.AttributeValue { return text(strings.Join(parts, "#") + "#") }

func natural(g game) []item { return []item{fields(g)} }

func naturalCopies(g game) []item {
	return []item{
		with(fields(g), item{"team": text(g.Home), "hosts": &types.AttributeValueMemberBOOL{Value: true}}),
		with(fields(g), item{"team": text(g.Away), "hosts": &types.AttributeValueMemberBOOL{}}),
	}
}

func derived(g game) []item {
	return []item{with(fields(g), item{"pk": key("home", g.Home), "sk": key("game", g.Day)})}
}

func rekeyed(g game) []item {
	return []item{with(fields(g), item{"pk": key("day", g.Day), "sk": key("game@2", g.Home)})}
}

func derivedCopies(g game) []item {
	return append(derived(g),
		with(fields(g), item{"pk": key("of_team/" + g.Home), "sk": key(g.Day, "game"), "copy": text("copy1")}),
		with(fields(g), item{"pk": key("of_team/" + g.Away), "sk": key(g.Day, "game"), "copy": text("copy2")}))
}

func indexed(g game) []item {
	return []item{with(derived(g)[0], item{"gsi1pk": key("game", g.City), "gsi1sk": key("game", g.Home, g.Day)})}
}

func renamed(g game) []item {
	return []item{with(fields(g), item{"city": nil, "venue": text(g.City), "place": text(g.Away + "/" + g.City)})}
}

func filled(g game) []item {
	return []item{with(derived(g)[0], item{"serial": nil, "label": text(strconv.FormatInt(g.Serial, 10)), "search": text(strings.ToLower(g.City))})}
}

func templated(g game) []item {
	return []item{with(fields(g), item{"pk": text("G#" + g.Home), "sk": text(g.Day)})}
}

func reshaped(g game) []item {
	return []item{
		with(fields(g), item{"pk": text("F#" + g.Home), "sk": text(g.Day)}),
		{"pk": text("V#" + g.Away), "sk": text(g.Day), "team": text(g.Away), "day": text(g.Day)},
	}
}

func claimed(g game) []item {
	return append(derived(g), with(fields(g), item{"pk": key("game/day+away/"+g.Day, g.Away), "sk": key("game")}))
}

func rotated(g game) []item {
	return []item{with(fields(g), item{"pk": text("H#" + g.Day), "sk": text(g.Home)})}
}

func parted(g game) []item {
	partition := text("P#" + g.Home + "#" + g.Day)
	items := []item{with(fields(g), item{"pk": partition, "sk": text("fixture"), "tier": nil})}
	if g.Tier != "" {
		items = append(items, item{"pk": partition, "sk": text("perk#" + g.Tier), "home": text(g.Home), "day": text(g.Day), "tier": text(g.Tier)})
	}
	return items
}

func plain(v types.AttributeValue) string {
	switch v := v.(type) {
	case nil:
		return ""
	case *types.AttributeValueMemberS:
		return v.Value
	case *types.AttributeValueMemberN:
		return v.Value
	case *types.AttributeValueMemberBOOL:
		return strconv.FormatBool(v.Value)
	}
	return fmt.Sprint(v)
}

// gameOf reads an item of any layout.
func gameOf(it item) game {
	either := func(name, other string) string {
		if it[name] == nil {
			name = other
		}
		return plain(it[name])
	}
	g := game{Home: plain(it["home"]), Away: plain(it["away"]), Day: plain(it["day"]), City: either("city", "venue"), Note: it["note"] != nil}
	// An item with a bad number then differs from its layout.
	g.Serial, _ = strconv.ParseInt(either("serial", "label"), 10, 64)
	g.Hits, _ = strconv.ParseInt(plain(it["hits"]), 10, 64)
	g.Tier = strings.TrimPrefix(plain(it["tier"]), defaultTier)
	return g
}

// spell returns an item as text, without what the docs leave open.
func spell(it item, ignored ...string) string {
	var parts []string
	for name, v := range it {
		switch {
		case slices.Contains(ignored, name):
		case name == "keyshift:owner": // A reshape's stays until a store rewrites the item.
		case strings.HasPrefix(name, "keyshift:in:"): // It marks a record that totals include.
		case plain(v) == defaultTier, name == "allHits" && plain(v) == "0": // A store may leave a default or a sum of zero to its reads.
		default:
			parts = append(parts, fmt.Sprintf("%s:%s=%s", name, strings.TrimPrefix(fmt.Sprintf("%T", v), "*types.AttributeValueMember"), plain(v)))
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

func (w *world) scan(ctx context.Context, table string) (all []item) {
	for pages := dynamodb.NewScanPaginator(w.direct, &dynamodb.ScanInput{TableName: &table, ConsistentRead: new(true)}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			w.failf("scan %s: %v", table, err)
			break
		}
		all = append(all, page.Items...)
	}
	return slices.DeleteFunc(all, func(it item) bool { return w.spoilt(plain(it["day"])) })
}

func primaryKey(it item) item {
	if it["pk"] != nil {
		return item{"pk": it["pk"], "sk": it["sk"]}
	}
	if it["team"] != nil {
		return item{"team": it["team"], "day": it["day"]}
	}
	return item{"home": it["home"], "day": it["day"]}
}

// judgeTables checks that the tables hold each record in full and nothing else. The records
// that it finds join the history as the last reads, so they must be the ones last written.
func (w *world) judgeTables(ctx context.Context, end ending) {
	live, other := w.after, w.before
	var ignored []string
	if end == aborted {
		live, other, ignored = w.before, w.after, w.outlastsAbort
	}
	found := w.scan(ctx, live.table)
	games, want := map[[2]string]game{}, map[string]item{}
	for _, it := range found {
		if g := gameOf(it); g.Home != "" && spell(primaryKey(it)) == spell(primaryKey(live.items(g)[0])) {
			games[[2]string{g.Day, g.Home}] = g
		}
	}
	// An item besides the first may hold the tier.
	for _, it := range found {
		other := gameOf(it)
		g, exists := games[[2]string{other.Day, other.Home}]
		if g.Tier = other.Tier; exists && other.Away == "" && slices.ContainsFunc(live.items(g), func(own item) bool { return spell(own) == spell(it) }) {
			games[[2]string{g.Day, g.Home}] = g
		}
	}
	// Until the contract step stores write the old side too, and an item that stays at its key has both names.
	both := end == cutOver && w.data == nil && (!w.mirrored() || !w.moves)
	var old []item
	for _, g := range games {
		items := live.items(g)
		if both && other.table != live.table {
			old = append(old, other.items(g)...)
		} else if both {
			items = append(items, other.items(g)...)
		}
		for _, it := range items {
			at := spell(primaryKey(it))
			want[at] = with(it, want[at])
		}
	}
	if end == cutOver && w.data == nil && !both && other.table == live.table {
		// A mirror leaves its old items as they were at the switch.
		found = slices.DeleteFunc(found, func(it item) bool {
			return spell(primaryKey(it)) == spell(primaryKey(other.items(gameOf(it))[0]))
		})
	}
	if w.totals != noTotals {
		for _, it := range totalsOf(games) {
			want[spell(primaryKey(it))] = it
		}
	}
	w.compare(live.table, found, slices.Collect(maps.Values(want)), ignored)
	if both && other.table != live.table {
		w.compare(other.table, w.scan(ctx, other.table), old, nil)
	}
	if w.defaults && end != aborted && slices.ContainsFunc(found, func(it item) bool { return it["tier"] == nil }) {
		w.failf("an item of %s did not get its default", live.table)
	}
	now := w.now() + 1
	for name := range w.days {
		for _, home := range teams {
			w.history = append(w.history, call{
				who: "the last scan", request: request{inspect, home, game{Day: name}}, answer: answer{done, games[[2]string{name, home}]}, began: now, ended: now,
			})
		}
	}
}

func (w *world) compare(table string, found, want []item, ignored []string) {
	surplus := map[string]int{}
	for _, it := range found {
		surplus[spell(it, ignored...)]++
	}
	for _, it := range want {
		surplus[spell(it, ignored...)]--
	}
	for _, it := range slices.Sorted(maps.Keys(surplus)) {
		if surplus[it] > 0 {
			w.failf("%s holds a stale or stray item: %s", table, it)
		} else if surplus[it] < 0 {
			w.failf("%s lacks the item: %s", table, it)
		}
	}
}
