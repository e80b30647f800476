package dump_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

// stage is a stage on the emulator, which the tests use through the public API.
type stage struct {
	*migrations.Runner
	config migrations.Config
	t      *testing.T
}

// freeze returns the history that goes through the models. A nil stands for a contract step of the one before.
func freeze(t *testing.T, models ...*ap.Model) (h design.History) {
	t.Helper()
	for i, m := range models {
		if m == nil {
			m = models[i-1]
		}
		h = testkit.Next(t, m, h, ap.NextOptions{Contract: models[i] == nil})
	}
	return h
}

func newStage(t *testing.T, h design.History, m *ap.Model, step int) *stage {
	t.Helper()
	s := &stage{t: t, config: migrations.Config{
		History: h, Transforms: m.Transforms(), Stage: testkit.LocalStage(t), AWS: emulatortest.Config(t), WorkDir: t.TempDir(),
	}}
	s.Runner = testkit.Must(migrations.New(s.config))(t)
	s.up(step)
	return s
}

func (s *stage) up(step int) {
	s.t.Helper()
	testkit.Must(s.Up(s.t.Context(), migrations.UpOptions{To: step, Released: true}))(s.t)
}

func (s *stage) open(m *ap.Model) *store.DB {
	s.t.Helper()
	return testkit.Must(store.Open(s.t.Context(), emulatortest.Client(s.t), m, s.config.Stage))(s.t)
}

func (s *stage) tryLoad(text string) (*migrations.LoadResult, error) {
	return s.Load(s.t.Context(), migrations.LoadOptions{Input: strings.NewReader(text)})
}

func (s *stage) load(text string) *migrations.LoadResult {
	s.t.Helper()
	return testkit.Must(s.tryLoad(text))(s.t)
}

func (s *stage) dump(format migrations.DumpFormat, entities ...string) string {
	s.t.Helper()
	var out bytes.Buffer
	testkit.Must(s.Dump(s.t.Context(), &out, migrations.DumpOptions{Format: format, Entities: entities}))(s.t)
	return out.String()
}

// items returns the items of a step's tables from plain scans, as sorted lines of DynamoDB JSON.
func (s *stage) items(step int) (lines []string) {
	s.t.Helper()
	for _, table := range s.config.History.Step(step).Design.Tables {
		for _, item := range testkit.Items(s.t, emulatortest.Client(s.t), s.config.Stage.TableName(&table)) {
			lines = append(lines, string(testkit.Must(wire.Marshal(item))(s.t)))
		}
	}
	slices.Sort(lines)
	return lines
}

func codes(found design.Findings) string {
	var all []string
	for _, f := range found {
		all = append(all, f.Code)
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), " ")
}
