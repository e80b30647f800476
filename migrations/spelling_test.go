package migrations_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
	"github.com/keyshift-dev/keyshift/internal/load"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

type (
	visitKey struct {
		Site string    `dynamodbav:"site"`
		At   time.Time `dynamodbav:"at"`
	}
	visit struct {
		visitKey
		Pages  uint8               `dynamodbav:"pages"`
		Left   time.Time           `dynamodbav:"left"`
		Tags   []string            `dynamodbav:"tags"`
		Client struct{ Width int } `dynamodbav:"client"`
		Extra  map[string]any      `dynamodbav:"extra"`
		Until  int64               `dynamodbav:"until"`
	}
)

// adopting returns a world whose table exists, under a model of one T.
func adopting[T, K any](t *testing.T, options ...ap.EntityOption) (*world, *ap.Entity[T, K]) {
	m := ap.NewModel("web")
	e := ap.NewEntity[T, K](m.Table("visits", ap.Existing(), ap.Key(ap.S("site"), ap.S("at"))), "visit", options...)
	w := newWorld(t, next(t, m, nil, ap.NextOptions{}))
	w.config.Transforms = m.Transforms()
	table := w.config.History.Head().Design.Table("visits")
	w.ok(schema.Create(t.Context(), w.client, w.config.Stage.TableName(table), table))
	if table.Expiry != "" {
		live, err := schema.Describe(t.Context(), w.client, w.config.Stage.TableName(table))
		w.ok(errors.Join(err, live.ReadExpiry(t.Context(), w.client)))
		for _, d := range live.Compare(table) {
			w.ok(schema.Apply(t.Context(), w.client, d))
		}
	}
	return w, e
}

func (w *world) putVisit(text string) {
	w.Helper()
	var item wire.Item
	w.ok(json.Unmarshal([]byte(text), &item))
	_, err := w.client.PutItem(w.Context(), &dynamodb.PutItemInput{TableName: new(w.config.Stage.Prefix + "visits"), Item: item})
	w.ok(err)
}

func (w *world) wantOnly(command string, found design.Findings, code, field string) {
	w.Helper()
	found = slices.DeleteFunc(slices.Clone(found), func(f design.Finding) bool { return f.Warning })
	if len(found) != 1 || found[0].Code != code || !strings.Contains(found[0].Message, field) || len(found[0].Keys) != 1 {
		w.Errorf("%s: want %s about %s, and got %v", command, code, field, found)
	}
}

func TestItemsThatAStoreWouldMisreadOrMissAreNamed(t *testing.T) {
	t.Parallel()
	const key, good = `"site": {"S": "a"}, "at": {"S": "2024-05-01T10:00:00Z"}`, `"pages": {"N": "1"}, "left": {"NULL": true}, "other": {"N": "1.5"}`
	for name, c := range map[string]struct{ attributes, code, field string }{
		"text for a number":      {key + `, "pages": {"S": "7"}`, codec.CodeValueType, "pages"},
		"a fraction":             {key + `, "pages": {"N": "1.5"}`, codec.CodeValueType, "pages"},
		"too large":              {key + `, "pages": {"N": "256"}`, codec.CodeValueType, "pages"},
		"an epoch for a time":    {key + `, "left": {"N": "1714557600"}`, codec.CodeValueType, "left"},
		"a set for a list":       {key + `, "tags": {"SS": ["a"]}`, codec.CodeValueType, "tags"},
		"a set inside an any":    {key + `, "extra": {"M": {"a": {"SS": ["a"]}}}`, codec.CodeValueType, "extra"},
		"a nested value":         {key + `, "client": {"M": {"Width": {"BOOL": true}}}`, codec.CodeValueType, "client.Width"},
		"an expiry in millis":    {key + `, "until": {"N": "1914557600000"}`, codec.CodeExpiryUnit, "until"},
		"JavaScript's time, key": {`"site": {"S": "a"}, "at": {"S": "2024-05-01T10:00:00.500Z"}`, codec.CodeKeySpelling, "at"},
		"Python's time, key":     {`"site": {"S": "a"}, "at": {"S": "2024-05-01T10:00:00+00:00"}`, codec.CodeKeySpelling, "at"},
		"no time, key":           {`"site": {"S": "a"}, "at": {"S": "yesterday"}`, codec.CodeValueType, "at"},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := adopting[visit, visitKey](t, ap.Expiry("until"))
			ctx, bad := t.Context(), "{"+c.attributes+"}"
			w.putVisit(`{"site": {"S": "b"}, "at": {"S": "2024-05-01T10:00:00.5+02:00"}, ` + good + "}")
			w.putVisit(bad)
			result, err := w.runner().Baseline(ctx, migrations.BaselineOptions{})
			if w.wantOnly("baseline", result.Findings, c.code, c.field); err == nil || result.Step != 0 {
				t.Fatalf("baseline reached step %d: %v", result.Step, err)
			}

			var item wire.Item
			w.ok(json.Unmarshal([]byte(bad), &item))
			_, err = w.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: new(w.config.Stage.Prefix + "visits"), Key: design.Item{"site": item["site"], "at": item["at"]}})
			w.ok(err)
			_, err = w.runner().Baseline(ctx, migrations.BaselineOptions{})
			w.ok(err)
			loaded, err := load.Run(ctx, load.Config{
				Client: w.client, Model: "web", History: w.config.History, Transforms: w.config.Transforms, Stage: w.config.Stage, WorkDir: t.TempDir(),
			}, itemfile.ReadStream("input", strings.NewReader(bad)))
			w.ok(err)
			w.wantOnly("load", loaded.Findings, c.code, c.field)
			w.ok(w.verify())

			w.putVisit(bad)
			found, _ := errors.AsType[design.Findings](w.verify())
			w.wantOnly("verify", found, c.code, c.field)
		})
	}
}

func TestWithNoStructsTheDesignStillJudgesItems(t *testing.T) {
	w, _ := adopting[visit, visitKey](t)
	w.config.Transforms = nil
	w.putVisit(`{"site": {"S": "a"}, "at": {"S": "2024-05-01T10:00:00Z"}, "pages": {"S": "7"}}`)
	w.putVisit(`{"site": {"S": "b"}, "at": {"S": "2024-05-01T10:00:00.000Z"}}`)
	result, _ := w.runner().Baseline(t.Context(), migrations.BaselineOptions{})
	var codes []string
	for _, f := range result.Findings {
		codes = append(codes, f.Code)
	}
	if slices.Sort(codes); !slices.Equal(codes, []string{codec.CodeKeySpelling, codec.CodeValueType}) {
		t.Errorf("got %v", result.Findings)
	}
}

func TestATimeKeyWithItsSpellingIsFoundAndReplaced(t *testing.T) {
	type seen struct {
		Site string    `dynamodbav:"site"`
		At   time.Time `dynamodbav:"at,millis"`
	}
	w, e := adopting[seen, seen](t)
	type site struct {
		Site string `dynamodbav:"site"`
	}
	bySite := ap.NewQuery[site, time.Time](e, "by_site", ap.OrderBy("at"))
	for _, at := range []string{"00.000Z", "00.120Z", "01.000Z"} {
		w.putVisit(`{"site": {"S": "a"}, "at": {"S": "2024-05-01T10:00:` + at + `"}}`)
	}
	_, err := w.runner().Baseline(t.Context(), migrations.BaselineOptions{})
	w.ok(err)
	db, err := store.Open(t.Context(), w.client, e.Model(), w.config.Stage)
	w.ok(err)
	noon := time.Date(2024, 5, 1, 12, 0, 0, 0, time.FixedZone("", 7200))
	w.ok(store.Of(db, e).Put(t.Context(), seen{"a", noon}, store.IfExists()))
	if got, err := store.Query(db, bySite, site{"a"}).After(noon).List(t.Context()); err != nil || len(got) != 2 || got[0].At.Sub(noon) != 120*time.Millisecond {
		t.Errorf("got %v, %v", got, err)
	}
	w.ok(w.verify())
}

func TestANewIndexLeavesOutEmptyStrings(t *testing.T) {
	t.Parallel()
	type (
		id   struct{ ID string }
		desk struct{ Desk string }
		was  struct{ ID, Desk string }
		now  struct {
			ID   string
			Desk string `dynamodbav:",omitempty"`
		}
	)
	for name, option := range map[string]ap.TableOption{"derived keys": nil, "natural keys": ap.NaturalKeys()} {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				first, second := ap.NewModel("office"), ap.NewModel("office")
				old := ap.NewEntity[was, id](first.Table("staff", option), "person")
				e := ap.NewEntity[now, id](second.Table("staff", option), "person")
				atDesk := ap.NewQuery[desk, ap.Unordered](e, "at_desk")
				w, ctx := newWorld(t, next(t, second, next(t, first, nil, ap.NextOptions{}), ap.NextOptions{})), t.Context()
				w.config.Transforms = second.Transforms()
				w.up(1)
				db, err := store.Open(ctx, w.client, first, w.config.Stage)
				w.ok(err)
				w.ok(db.WriteBatch(ctx, store.Put(old, was{"ann", "7"}), store.Put(old, was{"bo", ""})))
				w.up(2)
				w.ok(w.verify())
				db, err = store.Open(ctx, w.client, second, w.config.Stage)
				w.ok(err)
				_, err = store.Of(db, e).Update(ctx, id{"bo"}, func(p *now) error { p.Desk = "7"; return nil })
				w.ok(err)
				if got, err := store.Query(db, atDesk, desk{"7"}).List(ctx); err != nil || len(got) != 2 {
					t.Errorf("got %v, %v", got, err)
				}
			})
		})
	}
}
