package importer_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/importer"
	"github.com/keyshift-dev/keyshift/internal/importer/live"
	"github.com/keyshift-dev/keyshift/internal/importer/testdata/courses"
	"github.com/keyshift-dev/keyshift/internal/importer/testdata/forum"
	"github.com/keyshift-dev/keyshift/internal/importer/testdata/library"
	"github.com/keyshift-dev/keyshift/internal/importer/testdata/lists"
	"github.com/keyshift-dev/keyshift/internal/importer/testdata/odd"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/keyshifttest"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/report"
)

// imported holds what the importer wrote of each source in testdata, compiled.
var imported = map[string]*ap.Model{"courses": courses.Model, "forum": forum.Model, "library": library.Model, "lists": lists.Model, "odd": odd.Model}

// samples returns the items of a Workbench model, by table.
func samples(t *testing.T, name string) map[string][]wire.Item {
	t.Helper()
	type data struct{ TableData []wire.Item }
	var m struct {
		DataModel []struct {
			data
			TableName   string
			TableFacets []data
		}
	}
	if err := json.Unmarshal([]byte(read(t, "testdata", name, "source.json")), &m); err != nil {
		t.Fatal(err)
	}
	all := map[string][]wire.Item{}
	for _, table := range m.DataModel {
		for _, d := range append(table.TableFacets, table.data) {
			// One has only its partition key.
			all[table.TableName] = append(all[table.TableName], slices.DeleteFunc(d.TableData, func(item wire.Item) bool { return len(item) == 1 })...)
		}
	}
	return all
}

func freeze(t *testing.T, name string) design.History {
	t.Helper()
	h, err := imported[name].Next(nil, "adopt", ap.NextOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// populate makes a source's tables with its samples, and returns their stage.
func populate(t *testing.T, name string, d *design.Design) design.Stage {
	t.Helper()
	stage, client := design.Stage{Name: design.LocalName, Prefix: emulatortest.Name(t)}, emulatortest.Client(t)
	for _, table := range d.Tables {
		physical := stage.TableName(&table)
		if err := schema.Create(t.Context(), client, physical, &table); err != nil {
			t.Fatal(err)
		}
		for _, item := range samples(t, name)[table.Name] {
			if _, err := client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &physical, Item: item}); err != nil {
				t.Fatal(err)
			}
		}
	}
	return stage
}

func TestImportedModelsSurviveBaseline(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]struct {
		indexes int
		fault   string
	}{"courses": {1, ""}, "forum": {3, `Parcels{pk="p#2" sk="d#7"}`}, "library": {2, ""}, "lists": {3, ""}, "odd": {1, ""}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, indexes := freeze(t, name), 0
			for _, table := range h.Head().Design.Tables {
				indexes += len(table.Indexes)
			}
			if indexes != want.indexes {
				t.Errorf("the design has %d indexes, and the source %d", indexes, want.indexes)
			}
			runner, err := migrations.New(migrations.Config{History: h, Stage: populate(t, name, &h.Head().Design), AWS: emulatortest.Config(t), WorkDir: t.TempDir(), Transforms: imported[name].Transforms()})
			if err != nil {
				t.Fatal(err)
			}
			r, err := runner.Baseline(t.Context(), migrations.BaselineOptions{})
			if want.fault == "" && (err != nil || r.Step != 1) {
				t.Errorf("at step %d: %v", r.Step, err)
			}
			if want.fault != "" && (r.Step != 0 || len(r.Findings) != 1 || !strings.Contains(err.Error(), want.fault) || !strings.Contains(err.Error(), "missing from the index ByDepot")) {
				t.Errorf("at step %d: %v", r.Step, err)
			}
		})
	}
}

func TestImportedPatternsAnswerRightly(t *testing.T) {
	t.Parallel()
	for name, model := range imported {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			keyshifttest.AnswersAreRight(t, model, testkit.Must(testkit.Folder(freeze(t, name)))(t))
		})
	}
}

func TestBaselineOnADeployedStage(t *testing.T) {
	t.Parallel()
	h, name := freeze(t, "library"), emulatortest.Name(t)
	stage := design.Stage{Name: "dev", Prefix: name, Tables: map[string]string{"Loans": name}}
	table := h.Head().Design.Clone().Tables[0]
	table.NoStream = true
	client := emulatortest.Client(t)
	if err := schema.Create(t.Context(), client, name, &table); err != nil {
		t.Fatal(err)
	}
	runner, err := migrations.New(migrations.Config{
		History: h, Stage: stage, AWS: emulatortest.Config(t), WorkDir: t.TempDir(),
		Deploy: func(ctx context.Context, _ migrations.Deployment) error {
			return schema.Create(ctx, client, stage.LedgerName("loans"), design.LedgerTable("loans"))
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	_, err = runner.Baseline(t.Context(), migrations.BaselineOptions{})
	if w, ok := errors.AsType[*migrations.WaitingError](err); !ok || !strings.Contains(w.Next, "baseline --deploy") {
		t.Fatalf("with no ledger: %v", err)
	}
	r, err := runner.Baseline(t.Context(), migrations.BaselineOptions{Deploy: true})
	if err != nil || r.Step != 1 || len(r.Findings) == 0 || r.Findings[0].Code != "stream-missing" {
		t.Errorf("got %+v, %v", r, err)
	}
	if _, err := runner.Plan(t.Context(), migrations.PlanOptions{}); err != nil {
		t.Errorf("the missing stream is taken for drift: %v", err)
	}
}

func TestALiveTableGivesWhatItsModelDoes(t *testing.T) {
	t.Parallel()
	d := &freeze(t, "forum").Head().Design
	name := populate(t, "forum", d).TableName(d.Table("Forum"))
	for most, want := range map[int]int{3: 3, 100: 7} {
		source, err := live.Describe(t.Context(), emulatortest.Client(t), most, name)
		if err != nil {
			t.Fatal(err)
		}
		r, err := source.Declarations(importer.Options{})
		if err != nil || r.Samples != want {
			t.Fatalf("got %+v, %v, want %d samples", r, err, want)
		}
		for line := range strings.Lines(r.Go) {
			if most == 100 && strings.HasPrefix(line, "\t\tap.") && !strings.Contains(read(t, "testdata", "forum", "model.go"), line) {
				t.Errorf("the model does not give %s", line)
			}
		}
	}
}

func TestAReportsExportIsImported(t *testing.T) {
	t.Parallel()
	text, err := report.Render("workbench", forum.Model, freeze(t, "forum"), design.Stage{})
	if err != nil {
		t.Fatal(err)
	}
	r, err := declare(string(text), "model")
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(slices.Sorted(slices.Values(r.Entities)), " "); got != "parcel scan topic topic_post user_profile" {
		t.Errorf("got the entities %s in\n%s", got, r.Go)
	}
}
