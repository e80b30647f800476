package dump_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"pgregory.net/rapid"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

type (
	id struct {
		ID string `dynamodbav:"id"`
	}
	part struct {
		Blob []byte   `dynamodbav:"blob"`
		Tags []string `dynamodbav:"tags,stringset,omitempty"`
	}
	thing struct {
		id
		Text  string          `dynamodbav:"text,omitempty"`
		Count int64           `dynamodbav:"count"`
		Price float64         `dynamodbav:"price"`
		Sold  bool            `dynamodbav:"sold"`
		At    time.Time       `dynamodbav:"at"`
		Seen  time.Time       `dynamodbav:"seen,unixtime"`
		Sizes []int           `dynamodbav:"sizes,numberset,omitempty"`
		Blob  []byte          `dynamodbav:"blob,omitempty"`
		Parts map[string]part `dynamodbav:"parts,omitempty"`
	}
)

func things() *ap.Model {
	m := ap.NewModel("things")
	table := m.Table("things")
	ap.NewEntity[thing, id](table, "thing")
	ap.NewEntity[id, id](table, "tag")
	return m
}

func drawThing(t *rapid.T) thing {
	text, blob := rapid.StringOfN(rapid.RuneFrom([]rune("a1=-'\",;\n é世{[")), 1, 6, -1), rapid.SliceOfN(rapid.Byte(), 1, 4)
	at := time.Unix(rapid.Int64Range(0, 4e9).Draw(t, "at"), 0).UTC()
	return thing{
		id: id{rapid.StringMatching(`[0-9a-z#=]{1,8}`).Draw(t, "id")}, Text: text.Draw(t, "text"), Count: rapid.Int64().Draw(t, "count"),
		Price: float64(rapid.Int32().Draw(t, "price")) / 1000, Sold: rapid.Bool().Draw(t, "sold"), At: at.Add(time.Microsecond), Seen: at,
		Sizes: []int{rapid.Int().Draw(t, "size")}, Blob: blob.Draw(t, "blob"),
		Parts: map[string]part{text.Draw(t, "part"): {blob.Draw(t, "inner"), []string{text.Draw(t, "tag")}}},
	}
}

func TestEveryFormatGivesTheSameItemsBack(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		m := things()
		h := freeze(t, m)
		source := newStage(t, h, m, 1)
		var input bytes.Buffer
		for seed := range 200 {
			item := testkit.Must(attributevalue.MarshalMap(rapid.Custom(drawThing).Example(seed)))(t)
			item["id"].(*types.AttributeValueMemberS).Value += fmt.Sprint(" ", seed)
			item["undeclared"] = &types.AttributeValueMemberL{Value: []types.AttributeValue{item["count"], item["text"]}}
			testkit.OK(t, json.NewEncoder(&input).Encode(wire.Item(item)))
		}
		source.load(input.String() + `{"keyshift:entity":"tag","id":"t"}`)
		want := source.items(1)
		for _, format := range []migrations.DumpFormat{migrations.DumpExact, migrations.DumpJSON, migrations.DumpJSONLines, migrations.DumpCSV} {
			target := newStage(t, h, m, 1)
			if r := target.load(source.dump(format)); r.Written != 201 || r.Findings != nil {
				t.Fatalf("%s: %+v", format, r)
			}
			for i, got := range target.items(1) {
				if got != want[i] {
					t.Fatalf("%s gives\n%s for\n%s", format, got, want[i])
				}
			}
		}
		var plain []map[string]string
		if testkit.OK(t, json.Unmarshal([]byte(source.dump(migrations.DumpJSON, "tag")), &plain)); fmt.Sprint(plain) != "[map[id:t]]" {
			t.Errorf("got %v", plain)
		}
	})
}

func TestCellsAreTypedByTheEntityOrRefused(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		m := things()
		s := newStage(t, freeze(t, m), m, 1)
		for _, c := range [][3]string{ // The column, the cell, and a part of the item or of the finding.
			{"count", " +0012 ", `"count":{"N":"12"}`},
			{"text", "007", `"text":{"S":"007"}`},
			{"sold", "TRUE", `"sold":{"BOOL":true}`},
			{"at", "2024-05-01", `"at":{"S":"2024-05-01T00:00:00Z"}`},
			{"seen", "1970-01-01 01:01:00+01:00", `"seen":{"N":"60"}`},
			{"sizes", "{4}", `"sizes":{"NS":["4"]}`},
			{"count", "9.0072E+15", "digits may be lost"},
			{"count", "1.5", "does not fit"},
			{"count", "1.000", "decimals or thousands"},
			{"price", "1,5", "a point for decimals"},
			{"sold", "maybe", "true or false"},
			{"at", "01/02/2024", "with its zone"},
			{"at", "2024-05-01 10:00:00", "with its zone"},
			{"seen", "2024-05-01T10:00:00.5Z", "more exact"},
			{"sizes", "[true]", "not of the type N"},
			{"extra", "12", "stored as text"},
		} {
			r, _ := s.tryLoad("id;keyshift:entity;" + c[0] + "\n1;thing;" + c[1])
			got := fmt.Sprint(s.items(1))
			if r.Findings != nil {
				got = r.Findings[0].String()
			}
			if !strings.Contains(got, c[2]) || r.Findings != nil && r.Findings[0].Place != "stdin:2" {
				t.Errorf("%s of %q gives %s", c[0], c[1], got)
			}
		}
	})
}

type (
	userV1 struct {
		id
		Name string `dynamodbav:"name"`
		City string `dynamodbav:"city"`
	}
	userV2 struct {
		id
		Name string `dynamodbav:"fullName"`
		City string `dynamodbav:"city"`
	}
	city struct {
		City string `dynamodbav:"city"`
	}
	cityKey struct {
		city
		id
	}
)

// users goes through a rename with an index, a new key, and the contract steps of both.
func users(t *testing.T) (design.History, *ap.Model) {
	t.Helper()
	first, second, third := ap.NewModel("users"), ap.NewModel("users"), ap.NewModel("users")
	ap.NewEntity[userV1, id](first.Table("users"), "user")
	ap.NewQuery[city, ap.Unordered](ap.NewEntity[userV2, id](second.Table("users"), "user", ap.Renamed("name", "fullName")), "by_city")
	ap.NewQuery[city, ap.Unordered](ap.NewEntity[userV2, cityKey](third.Table("users"), "user", ap.Renamed("name", "fullName")), "by_city")
	return freeze(t, first, second, third, nil), third
}

func someUsers(n int) string {
	lines := []string{"id,name,city,note"}
	for i := range n {
		lines = append(lines, fmt.Sprintf("%d,Name %[1]d,City %d,kept", i, i%7))
	}
	return strings.Join(lines, "\n")
}

func TestADumpAtAnyPhaseLoadsIntoALaterStep(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		h, m := users(t)
		s := newStage(t, h, m, 1)
		s.load(someUsers(30))
		dumps, watched := map[string]string{}, s.config
		watched.Events = func(e migrations.Event) {
			if phase := fmt.Sprint("step ", e.Step, " ", e.Phase); dumps[phase] == "" {
				var out bytes.Buffer
				if _, err := s.Dump(t.Context(), &out, migrations.DumpOptions{}); err != nil {
					t.Errorf("%s: %v", phase, err)
				}
				dumps[phase] = out.String()
			}
		}
		testkit.Must(testkit.Must(migrations.New(watched))(t).Up(t.Context(), migrations.UpOptions{Released: true}))(t)
		if len(dumps) < 8 {
			t.Fatalf("only %d phases", len(dumps))
		}
		for phase, text := range dumps {
			target := newStage(t, h, m, len(h))
			if r := target.load(text); r.Read != 30 || r.Findings != nil || !slices.Equal(target.items(len(h)), s.items(len(h))) {
				t.Errorf("%s: %+v", phase, r)
			}
		}
		r, _ := newStage(t, h, m, 1).tryLoad(s.dump(migrations.DumpExact))
		if r.Written != 0 || r.Refused != 30 || len(r.Findings) != 1 || !strings.Contains(r.Findings[0].Fix, "migrate up") {
			t.Errorf("into an earlier step: %+v", r)
		}
		other := things()
		if r, _ := newStage(t, freeze(t, other), other, 1).tryLoad(newStage(t, h, m, 1).with(someUsers(1)).dump("")); codes(r.Findings) != "dump-step" {
			t.Errorf("into another model: %+v", r)
		}
	})
}

func (s *stage) with(text string) *stage {
	s.load(text)
	return s
}

func TestAMigrationDuringADumpLeavesItRightOrFailsIt(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		h, m := users(t)
		for to := 2; to <= len(h); to++ {
			s := newStage(t, h, m, 1).with(someUsers(30))
			before := strings.Split(s.dump(""), "\n")
			proxy, slow := emulatortest.Proxy(t, faults.Options{}), s.config
			proxy.On(faults.Match{Op: "Scan", Times: 1}, faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
				if _, err := s.Up(t.Context(), migrations.UpOptions{To: to, Released: true}); err != nil {
					t.Error(err)
				}
				return next(r)
			}))
			slow.AWS = proxy.Config()
			var out bytes.Buffer
			_, err := testkit.Must(migrations.New(slow))(t).Dump(t.Context(), &out, migrations.DumpOptions{})
			target := newStage(t, h, m, 1)
			_, loadErr := target.tryLoad(out.String())
			if h.Step(to).Contract {
				if err == nil || loadErr == nil {
					t.Errorf("through a contract step, the dump gave %v and its load %v", err, loadErr)
				}
				continue
			}
			after := strings.Split(target.dump(""), "\n")
			slices.Sort(before)
			if slices.Sort(after); err != nil || loadErr != nil || !slices.Equal(before, after) {
				t.Errorf("to step %d: %v, %v, and\n%s", to, err, loadErr, out.String())
			}
		}
	})
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("the disk is full") }

func TestADumpReportsWhatItCouldNotWrite(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		h, m := users(t)
		s := newStage(t, h, m, 1).with(someUsers(3))
		for _, format := range []migrations.DumpFormat{migrations.DumpExact, migrations.DumpCSV} {
			if _, err := s.Dump(t.Context(), fullDisk{}, migrations.DumpOptions{Format: format}); err == nil || !strings.Contains(err.Error(), "full") {
				t.Errorf("%s: %v", format, err)
			}
		}
		stray := testkit.Must(wire.Unmarshal([]byte(`{"pk":{"S":"x"},"sk":{"S":"y"}}`)))(t)
		testkit.Put(t, emulatortest.Client(t), s.config.Stage.Prefix+"users", stray)
		if r, err := s.Dump(t.Context(), new(bytes.Buffer), migrations.DumpOptions{}); err == nil || r.Records != 3 || codes(r.Findings) != "item-unknown" {
			t.Errorf("%+v, %v", r, err)
		}
	})
}
