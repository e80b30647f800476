package formats_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/migrations"
)

// scenario is a history in which step 1 is firstApp's, the next steps lead to
// another app, and the last is a contract step.
type scenario struct {
	app func() app
	// before, if set, is the application until the last step that adds is cut over.
	before         func() app
	foreignWriters bool
	// table is where the orders end up, and items is what it then holds for one.
	table string
	items func(order) []map[string]any
}

// Commit 35952a4 ran each scenario with scans of three items a page. Each snapshot was
// taken between two requests, and so is what a kill leaves. To read one, use zcat.
//
// Those in testdata/format1 are from moto, and "at rest" means that the command had
// ended. Those in testdata/every_phase are from the emulator: testdata/recorder took
// one after each change of the route, through cutover, the way back, abort and contract.
var scenarios = map[string]scenario{
	"move":            {app: movedApp, table: "orders-2", items: movedItems},
	"move_refused":    {app: movedApp, table: "orders-2", items: movedItems},
	"move_within":     {app: movedWithinApp, table: "orders", items: movedWithinItems},
	"workers":         {app: movedApp, table: "orders-2", items: movedItems},
	"second_move":     {app: movedAgainApp, before: movedApp, table: "orders-3", items: movedAgainItems},
	"in_place":        {app: inPlaceApp, table: "orders", items: inPlaceItems},
	"abort":           {app: inPlaceApp, table: "orders", items: inPlaceItems},
	"mirror":          {app: movedApp, foreignWriters: true, table: "orders-2", items: movedItems},
	"mirror_refused":  {app: movedApp, foreignWriters: true, table: "orders-2", items: movedItems},
	"mirror_back":     {app: movedApp, foreignWriters: true, table: "orders-2", items: movedItems},
	"mirror_in_place": {app: inPlaceApp, foreignWriters: true, table: "orders", items: inPlaceItems},
	"reshape":         {app: reshapedApp, before: firstApp, table: "orders", items: reshapedItems},
}

func orderItem(o order, sortKey string) map[string]any {
	return map[string]any{"pk": "shop#north#", "sk": sortKey, "shop": o.Shop, "id": o.ID, "customer": o.Customer, "total": float64(o.Total), "note": o.Note}
}

func movedItems(o order) []map[string]any {
	return []map[string]any{orderItem(o, "order#"+o.Customer+"#"+o.ID+"#")}
}

func movedWithinItems(o order) []map[string]any {
	return []map[string]any{orderItem(o, "order@2#"+o.Customer+"#"+o.ID+"#")}
}

func movedAgainItems(o order) []map[string]any {
	return []map[string]any{orderItem(o, "order#"+o.Note+"#"+o.ID+"#")}
}

func inPlaceItems(o order) []map[string]any {
	item := orderItem(o, "order#"+o.ID+"#")
	item["gsi1pk"], item["gsi1sk"] = "order#"+o.Customer+"#", "order#north#"+o.ID+"#"
	item["memo"], item["year"] = o.Note, o.ID[:4]
	delete(item, "note")
	return []map[string]any{item}
}

func reshapedItems(o order) []map[string]any {
	paid, delivered := orderItem(o, "payment#"+o.ID+"#"), orderItem(o, "delivery#"+o.ID+"#")
	delete(paid, "customer")
	delete(paid, "note")
	delete(delivered, "total")
	return []map[string]any{paid, delivered}
}

func TestStoppedStagesOpenAndFinish(t *testing.T) {
	t.Parallel()
	for name, snapshots := range stoppedStages(t) {
		sc := scenarios[path.Base(name)]
		for _, s := range snapshots {
			sc.run(t, name, s, sc.resume)
		}
	}
}

// stoppedStages returns the snapshots of each archive, by its folder and scenario.
func stoppedStages(t *testing.T) map[string][]snapshot {
	t.Helper()
	files, err := fs.Glob(os.DirFS("testdata"), "*/*.txtar.gz")
	must(t, err)
	all := map[string][]snapshot{}
	for _, file := range files {
		all[strings.TrimSuffix(file, ".txtar.gz")] = readSnapshots(t, file)
	}
	return all
}

// Together these are all twelve phases that the first release stores.
func TestEveryReleasedPhaseHasASnapshot(t *testing.T) {
	t.Parallel()
	want := map[string]string{
		"move":            "audit cleanup copy deploy ready undo verify",
		"move_within":     "audit cleanup copy deploy ready undo verify",
		"move_refused":    "check",
		"second_move":     "leave release",
		"in_place":        "audit backfill check cleanup deploy ready undo verify",
		"mirror":          "audit cleanup copy deploy follow ready undo",
		"mirror_in_place": "audit backfill check cleanup deploy follow ready undo",
		"reshape":         "audit cleanup copy deploy follow ready undo",
	}
	phases := map[string][]string{}
	for name, snapshots := range stoppedStages(t) {
		for _, s := range snapshots {
			type attribute struct{ S string }
			route := fromJSON[struct {
				Open struct{ M struct{ Phase attribute } }
			}](t, s.entries["item released-shop-ledger route route"])
			phases[path.Base(name)] = append(phases[path.Base(name)], route.Open.M.Phase.S)
		}
	}
	for name, want := range want {
		slices.Sort(phases[name])
		same(t, name+": "+want, name+": "+strings.TrimSpace(strings.Join(slices.Compact(phases[name]), " ")))
	}
}

// A stored digest or position that today's code ignored would let these writes be lost.
func TestStoppedStagesStillFindALateWrite(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ scenario, snapshot string }{
		{"move", "step 3 cleanup watched"},
		{"move", "step 3 applied at rest"},
		{"mirror", "step 2 applied at rest"},
	} {
		all := readSnapshots(t, "format1/"+c.scenario+".txtar.gz")
		s := all[slices.IndexFunc(all, func(s snapshot) bool { return s.name == c.snapshot })]
		scenarios[c.scenario].run(t, c.scenario, s, func(t *testing.T, st *stage, runner *migrations.Runner) {
			item, err := attributevalue.MarshalMap(orderItem(order{"north", "2021-1", "eve", 99, "late"}, "order#2021-1#"))
			must(t, err)
			_, err = st.client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: new("released-orders"), Item: item})
			must(t, err)
			if _, err = runner.Up(t.Context(), migrations.UpOptions{}); err == nil {
				_, err = runner.Verify(t.Context(), migrations.VerifyOptions{})
			}
			if found, _ := errors.AsType[design.Findings](err); !slices.ContainsFunc(found, func(f design.Finding) bool { return f.Code == "late-write" }) {
				t.Errorf("got %v, want a late-write", err)
			}
		})
	}
}

// run restores a snapshot for a subtest, whose clock is simulated.
func (sc scenario) run(t *testing.T, name string, s snapshot, test func(*testing.T, *stage, *migrations.Runner)) {
	t.Run(name+"/"+s.name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) {
			// The tables are made before the snapshots were taken, and opened soon after.
			time.Sleep(time.Until(time.Date(2027, 1, 2, 7, 0, 0, 0, time.UTC)))
			st := restore(t, s)
			time.Sleep(45 * time.Minute)
			if path.Dir(name) == "every_phase" {
				time.Sleep(3 * time.Hour)
			}
			st.config.Transforms, st.config.Stage.ForeignWriters = sc.app().Transforms(), sc.foreignWriters
			runner, err := migrations.New(st.config)
			must(t, err)
			test(t, st, runner)
		})
	})
}

func (sc scenario) resume(t *testing.T, st *stage, runner *migrations.Runner) {
	was := fromJSON[migrations.Status](t, st.entries["status"])
	status, err := runner.Status(t.Context())
	must(t, err)
	if m := status.Migration; m != nil && m.Phase == migrations.PhaseSettle && was.Runner != nil && was.Runner.Progress.Step != m.Step {
		// Until a runner reported on the step, the first release named the phase after the wait.
		was.Migration.Phase = m.Phase
	}
	same(t, summary(&was), summary(status))
	st.work(t, runner)
	st.deleteBadOrder(t)

	// The application deletes an order and adds one. Under a freeze it must wait.
	a := sc.app()
	if sc.before != nil && was.Step < len(st.config.History)-1 {
		a = sc.before()
	}
	db, added := st.open(t, a.Model), order{"north", "2020-6", "flo", 60, "f"}
	for _, o := range storedOrders {
		total, err := a.total(t.Context(), db, o)
		must(t, err)
		same(t, o.Total, total)
	}
	write := func() {
		must(t, db.Refresh(t.Context()))
		must(t, a.delete(t.Context(), db, storedOrders[0]))
		must(t, a.put(t.Context(), db, added))
	}
	frozen := mirrorOf(&was).Frozen
	if !frozen {
		write()
	}
	if strings.Contains(st.name, "close-stream") && was.Migration == nil {
		// The cutover has landed, and only the same command takes the digest that it still owes.
		_, err = runner.Cutover(t.Context(), migrations.CutoverOptions{WritersStopped: true, CloseStream: true})
		must(t, err)
	}
	result := finish(t, runner, &was)
	if frozen {
		a = sc.app()
		db = st.open(t, a.Model)
		write()
	}
	if st.name == "step 2 copy in a scan" && sc.before == nil {
		// The stored cursor is after the third of the five orders.
		phases := result.Steps[0].Phases
		same(t, 2, phases[slices.IndexFunc(phases, func(p migrations.PhaseResult) bool { return p.Phase == migrations.PhaseCopy })].Read)
	}

	want := sc.items(added)
	for _, o := range storedOrders[1:] {
		for _, item := range sc.items(o) {
			item["legacy"], want = "kept", append(want, item)
		}
	}
	slices.SortFunc(want, func(a, b map[string]any) int { return strings.Compare(a["sk"].(string), b["sk"].(string)) })
	got := st.scan(t, sc.table)
	for _, item := range got {
		delete(item, "keyshift:owner") // Only the items that a reshape wrote have it.
	}
	same(t, want, got)
	// This also compares each table that the contract step left with its stored digest.
	_, err = runner.Verify(t.Context(), migrations.VerifyOptions{})
	must(t, err)
}

// summary is the part of a status that the ledger decides.
func summary(s *migrations.Status) []string {
	lines := []string{fmt.Sprintf("at step %d, can go back: %t, errors: %v", s.Step, s.CanGoBack, s.Findings.Err())}
	for _, step := range s.Steps {
		lines = append(lines, fmt.Sprint(step.Number, " ", step.State, " ", step.Applied.UTC()))
	}
	if m := s.Migration; m != nil {
		lines = append(lines, fmt.Sprintf("step %d, of kind %s, is in the phase %s", m.Step, m.Kind, m.Phase))
	}
	m := mirrorOf(s)
	lines = append(lines, fmt.Sprintf("mirror ready: %t, going back: %t", m.Ready, m.Back))
	for _, f := range m.Findings {
		lines = append(lines, fmt.Sprint(f.Code, f.Keys))
	}
	return lines
}

func mirrorOf(s *migrations.Status) migrations.MirrorStatus {
	if s.Migration == nil || s.Migration.Mirror == nil {
		return migrations.MirrorStatus{}
	}
	return *s.Migration.Mirror
}

// finish runs the commands that an operator would, up to the last step. It returns
// the result of the first `up`.
func finish(t *testing.T, runner *migrations.Runner, was *migrations.Status) *migrations.Result {
	t.Helper()
	ctx := t.Context()
	if mirrorOf(was).Back {
		_, err := runner.Cutover(ctx, migrations.CutoverOptions{Back: true, WritersStopped: true})
		must(t, err)
	}
	result, err := runner.Up(ctx, migrations.UpOptions{Released: true})
	if waiting, ok := errors.AsType[*migrations.WaitingError](err); ok && waiting.For == migrations.AwaitCutover {
		status, failed := runner.Status(ctx)
		must(t, failed)
		_, failed = runner.Cutover(ctx, migrations.CutoverOptions{WritersStopped: status.Migration.Kind == migrations.KindMirror})
		must(t, failed)
		_, err = runner.Up(ctx, migrations.UpOptions{Released: true})
	}
	must(t, err)
	status, err := runner.Status(ctx)
	must(t, err)
	if !status.Current {
		t.Fatalf("the stage is not at the last step: %q", summary(status))
	}
	return result
}

// work gives the snapshot's tasks, if it has any, to today's worker.
func (st *stage) work(t *testing.T, worker *migrations.Runner) {
	t.Helper()
	if st.entries["tasks"] == "" {
		return
	}
	for _, task := range fromJSON[[]migrations.Task](t, st.entries["tasks"]) {
		shift, err := worker.Work(t.Context(), task)
		must(t, err)
		same(t, migrations.Shift{}, shift)
	}
	// The first tasks are to copy the orders, and the later ones find them copied.
	same(t, len(storedOrders), len(st.scan(t, "orders-2")))
}

// deleteBadOrder removes the item without a customer for which two scenarios were refused.
func (st *stage) deleteBadOrder(t *testing.T) {
	t.Helper()
	key, err := attributevalue.MarshalMap(map[string]string{"pk": "shop#north#", "sk": "order#bad#"})
	must(t, err)
	_, err = st.client.DeleteItem(t.Context(), &dynamodb.DeleteItemInput{TableName: new("released-orders"), Key: key})
	must(t, err)
}
