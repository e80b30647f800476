//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/google/go-cmp/cmp"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/migrations"
)

// These follow the types of testdata/released_app.
type (
	sale struct {
		ID     string `dynamodbav:"id"`
		Buyer  string `dynamodbav:"buyer"`
		Seller string `dynamodbav:"seller"`
		Total  int    `dynamodbav:"total"`
		Note   string `dynamodbav:"note"`
	}
	memoSale struct {
		ID     string `dynamodbav:"id"`
		Buyer  string `dynamodbav:"buyer"`
		Seller string `dynamodbav:"seller"`
		Total  int    `dynamodbav:"total"`
		Note   string `dynamodbav:"memo"`
	}
	saleKey struct {
		ID string `dynamodbav:"id"`
	}
	saleParty struct {
		Name string `dynamodbav:"party"`
	}
	saleMemo struct {
		Memo string `dynamodbav:"memo"`
	}
)

// saleChange is a change that the first release could have frozen too.
type saleChange struct {
	declare func(*ap.Table)
	mirror  bool
	// Once the change is done, table holds so many items for each sale.
	table   string
	items   int
	renamed bool
}

func saleChanges() map[string]saleChange {
	anyParty := ap.AnyOf("party", "buyer", "seller")
	sharded := func(table *ap.Table) {
		ap.NewQuery[saleParty, ap.Unordered](ap.NewEntity[sale, saleKey](table, "sale", ap.KeyShards(4)), "of_party", anyParty)
	}
	copied := func(table *ap.Table) {
		ap.NewQuery[saleParty, ap.Unordered](ap.NewEntity[sale, saleKey](table, "sale"), "of_party", anyParty, ap.OneRequest())
	}
	renamed := func(table *ap.Table) {
		sales := ap.NewEntity[memoSale, saleKey](table, "sale", ap.Renamed("note", "memo"))
		ap.NewQuery[saleParty, ap.Unordered](sales, "of_party", anyParty)
		ap.NewQuery[saleMemo, ap.Unordered](sales, "of_memo")
	}
	return map[string]saleChange{
		"a new table":           {declare: sharded, table: "sales-2", items: 1},
		"copies":                {declare: copied, table: "sales", items: 3},
		"an index and a rename": {declare: renamed, table: "sales", items: 1, renamed: true},
		"a mirror":              {declare: sharded, mirror: true, table: "sales-2", items: 1},
		"a mirror in place":     {declare: renamed, mirror: true, table: "sales", items: 1, renamed: true},
	}
}

// The first release creates a stage and keeps writing, while today's runner migrates it.
func TestAReleasedStoreRunsThroughTodaysMigrations(t *testing.T) {
	t.Parallel()
	s := releasedSource(t)
	s.run(0, `cp -r "$CHECKOUT/e2e/testdata/released_app" cmd && go build ./cmd/released_app`)
	for name, change := range saleChanges() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, historyDir := t.Context(), t.TempDir()
			stage := design.Stage{Name: design.LocalName, Prefix: emulatortest.Name(t), ForeignWriters: change.mirror}
			app := startReleasedApp(t, s, emulatortest.Endpoint(t), stage.Prefix, historyDir)
			app.ask("query")

			model := ap.NewModel("market")
			change.declare(model.Table("sales"))
			history, err := design.ReadHistory(os.DirFS(historyDir))
			succeeds(t, err)
			history, err = model.Next(history, "change", ap.NextOptions{})
			succeeds(t, err)
			adding := len(history)
			history, err = model.Next(history, "tidy", ap.NextOptions{Contract: true})
			succeeds(t, err)
			runner, err := migrations.New(migrations.Config{History: history, Stage: stage, AWS: emulatortest.Config(t), WorkDir: t.TempDir()})
			succeeds(t, err)

			// then checks a command's result, and that the application still works.
			then := func(_ *migrations.Result, err error) {
				t.Helper()
				if waiting, ok := errors.AsType[*migrations.WaitingError](err); !ok || waiting.For != migrations.AwaitCutover {
					succeeds(t, err)
				}
				app.ask("query")
			}
			for step := 2; step <= adding; step++ {
				then(runner.Up(ctx, migrations.UpOptions{To: step, Hold: true}))
				if status, err := runner.Status(ctx); err != nil || status.Step < step {
					then(runner.Cutover(ctx, migrations.CutoverOptions{WritersStopped: change.mirror}))
				}
			}
			if !change.mirror {
				then(runner.Cutover(ctx, migrations.CutoverOptions{Back: true}))
				then(runner.Cutover(ctx, migrations.CutoverOptions{}))
			}
			then(runner.Up(ctx, migrations.UpOptions{}))
			if status, err := runner.Status(ctx); err != nil || !status.Current || adding == len(history) {
				t.Fatalf("the stage has not passed a contract step: %+v, %v", status, err)
			}
			change.checkTable(t, stage, app.ask("stop"))
			_, err = runner.Verify(ctx, migrations.VerifyOptions{})
			succeeds(t, err)
		})
	}
}

// checkTable compares a plain scan with the sales that the application wrote.
func (c saleChange) checkTable(t *testing.T, stage design.Stage, written map[string]sale) {
	t.Helper()
	out, err := emulatortest.Client(t).Scan(t.Context(), &dynamodb.ScanInput{TableName: new(stage.Prefix + c.table), ConsistentRead: new(true)})
	succeeds(t, err)
	want, got := map[sale]int{}, map[sale]int{}
	for _, s := range written {
		want[s] = c.items
	}
	for _, item := range out.Items {
		if c.renamed {
			if item["note"] != nil || item["memo"] == nil {
				t.Fatalf("an item has the old name, or lacks the new: %v", item)
			}
			item["note"] = item["memo"]
		}
		var s sale
		succeeds(t, attributevalue.UnmarshalMap(item, &s))
		got[s]++
	}
	if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
		t.Errorf("items for each of %d sales (-want +got):\n%s", len(want), diff)
	}
}

// releasedApp is a running testdata/released_app.
type releasedApp struct {
	t       *testing.T
	input   io.Writer
	answers *json.Decoder
}

func startReleasedApp(t *testing.T, s *shell, args ...string) releasedApp {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), filepath.Join(s.dir, "released_app"), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = t.TempDir(), s.env, t.Output()
	input, err := cmd.StdinPipe()
	succeeds(t, err)
	output, err := cmd.StdoutPipe()
	succeeds(t, err)
	succeeds(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The test's context has killed it by then.
	return releasedApp{t, input, json.NewDecoder(output)}
}

// ask has the application write some more, and returns the sales that it has then.
func (a releasedApp) ask(line string) (sales map[string]sale) {
	a.t.Helper()
	_, err := fmt.Fprintln(a.input, line)
	if err = errors.Join(err, a.answers.Decode(&sales)); err != nil {
		a.t.Fatalf("the released application has stopped: %v", err)
	}
	return sales
}
