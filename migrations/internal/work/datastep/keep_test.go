package datastep_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

type IssueKey struct {
	Project string `dynamodbav:"project"`
	Number  int    `dynamodbav:"number"`
}

type Issue struct {
	IssueKey
	Status string   `dynamodbav:"status"`
	Points int      `dynamodbav:"points"`
	Tags   []string `dynamodbav:"tags"`
}

type IssueTag struct {
	Tag string `dynamodbav:"tag"`
	IssueKey
}

type ProjectKey struct {
	Project string `dynamodbav:"project"`
}

type Totals struct {
	ProjectKey
	Open   int `dynamodbav:"open"`
	Points int `dynamodbav:"points"`
}

type Counter struct {
	ProjectKey
	Last int `dynamodbav:"last"`
}

// tracker is one release of a model of issues.
type tracker struct {
	*ap.Model
	issues   *ap.Entity[Issue, IssueKey]
	tags     *ap.Entity[IssueTag, IssueTag]
	totals   *ap.Entity[Totals, ProjectKey]
	counters *ap.Entity[Counter, ProjectKey]
}

func newTracker(keeps bool, options ...ap.EntityOption) tracker {
	m := ap.NewModel("tracker")
	table := m.Table("tracker")
	Issues := ap.NewEntity[Issue, IssueKey](table, "issue", options...)
	if !keeps {
		return tracker{Model: m, issues: Issues}
	}
	IssueTags := ap.NewEntity[IssueTag, IssueTag](table, "issue_tag", ap.KeptFrom(Issues, ap.ForEach("tag", "tags")))
	OpenTotals := ap.NewEntity[Totals, ProjectKey](table, "totals",
		ap.KeptFrom(Issues, ap.Counting("open"), ap.Summing("points", "points"), ap.OnlyWhere("status", "open")))
	Counters := ap.NewEntity[Counter, ProjectKey](table, "counter", ap.KeptFrom(Issues, ap.Numbering("last", "number")))
	return tracker{m, Issues, IssueTags, OpenTotals, Counters}
}

func trackerWorld(t *testing.T, first tracker) *world {
	w := &world{T: t, model: first.Model, client: emulatortest.Client(t), proxy: emulatortest.Proxy(t, faults.Options{})}
	w.config = migrations.Config{AWS: w.proxy.Config(), WorkDir: t.TempDir(), Stage: testkit.LocalStage(t)}
	w.freeze(ap.NextOptions{})
	w.mustUp()
	return w
}

func (w *world) open(r tracker) *store.DB {
	return testkit.Must(store.Open(w.Context(), w.client, r.Model, w.config.Stage))(w)
}

func all[T, K any](w *world, db *store.DB, e *ap.Entity[T, K]) (records []T) {
	for record, err := range store.Of(db, e).Consistent().Scan().All(w.Context()) {
		testkit.OK(w, err)
		records = append(records, record)
	}
	return records
}

// wantKept works the kept records out from the issues, and compares them with the stored ones.
func (w *world) wantKept(r tracker) {
	w.Helper()
	db := w.open(r)
	tags, totals, highest := map[IssueTag]bool{}, map[string]Totals{}, map[string]int{}
	for _, issue := range all(w, db, r.issues) {
		for _, tag := range issue.Tags {
			tags[IssueTag{tag, issue.IssueKey}] = true
		}
		if sum := totals[issue.Project]; issue.Status == "open" {
			totals[issue.Project] = Totals{ProjectKey{issue.Project}, sum.Open + 1, sum.Points + issue.Points}
		}
		highest[issue.Project] = max(highest[issue.Project], issue.Number)
	}
	gotTags, gotTotals := map[IssueTag]bool{}, map[string]Totals{}
	for _, tag := range all(w, db, r.tags) {
		gotTags[tag] = true
	}
	for _, sum := range all(w, db, r.totals) {
		gotTotals[sum.Project] = sum
	}
	for _, c := range all(w, db, r.counters) {
		if c.Last >= highest[c.Project] {
			delete(highest, c.Project)
		}
	}
	if len(tags) == 0 || !maps.Equal(tags, gotTags) || !maps.Equal(totals, gotTotals) || len(highest) > 0 {
		w.Fatalf("the tags are %v, want %v\nthe totals are %v, want %v\nthese numbers are above their counters: %v", gotTags, tags, gotTotals, totals, highest)
	}
	testkit.Must(w.runner().Verify(w.Context(), migrations.VerifyOptions{}))(w)
}

func anyIssue(random *rand.Rand) Issue {
	issue := Issue{IssueKey{fmt.Sprint("p", random.IntN(3)), 1 + random.IntN(40)}, []string{"open", "done"}[random.IntN(2)], random.IntN(9), nil}
	for range random.IntN(4) {
		issue.Tags = append(issue.Tags, fmt.Sprint("t", random.IntN(4)))
	}
	return issue
}

// churn puts, moves and deletes issues from several stores, until the function that it returns is called.
func (w *world) churn(r tracker) (stop func()) {
	var stopped atomic.Bool
	var writers sync.WaitGroup
	for seed := range uint64(3) {
		issues, random := store.Of(w.open(r), r.issues), rand.New(rand.NewPCG(seed, 7))
		writers.Go(func() {
			for ; !stopped.Load(); time.Sleep(400 * time.Millisecond) {
				var err error
				switch issue, next := anyIssue(random), anyIssue(random); random.IntN(4) {
				case 0:
					err = issues.Delete(w.Context(), issue.IssueKey)
				case 1:
					_, err = issues.Update(w.Context(), issue.IssueKey, func(i *Issue) error { *i = next; return nil })
				default:
					err = issues.Put(w.Context(), issue)
				}
				if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrTaken) {
					w.Error(err)
				}
			}
		})
	}
	return func() {
		stopped.Store(true)
		writers.Wait()
	}
}

func TestNoTotalDriftsThroughItsBackfillAnAbortAndAKeyChange(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		old, next := newTracker(false), newTracker(true)
		w, random := trackerWorld(t, old), rand.New(rand.NewPCG(1, 1))
		issues := store.Of(w.open(old), old.issues)
		for range 160 {
			testkit.OK(t, issues.Put(t.Context(), anyIssue(random)))
		}
		stop := w.churn(old) // The old release knows nothing of the kept records.
		defer func() { stop() }()
		w.model = next.Model
		w.freeze(ap.NextOptions{})
		w.chaos()
		if w.killed(5, up) {
			t.Fatal("the step was not killed")
		}
		if _, err := store.Of(w.open(next), next.totals).Get(t.Context(), ProjectKey{"p0"}); !errors.Is(err, store.ErrNotLive) {
			t.Fatalf("half of a total was served: %v", err)
		}
		w.abort()
		time.Sleep(3 * time.Second)
		w.mustUp()
		stop()
		w.proxy.Clear()
		w.wantKept(next)

		stop = w.churn(next)
		moved := newTracker(true, ap.KeyShards(2))
		ap.Purge("big", moved.issues, func(_ context.Context, i Issue) (bool, error) { return i.Points > 6, nil })
		w.model = moved.Model
		w.freeze(ap.NextOptions{})
		w.mustUp()
		w.abort()
		stop()
		w.wantKept(moved)
	})
}

func TestNumbersHaveNoGapsAndAreNeverUsedAgain(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r := newTracker(true)
		w, ctx := trackerWorld(t, r), t.Context()
		w.proxy.Chaos(faults.Rates{DropReply: 0.1, Delay: 0.5, MaxDelay: 50 * time.Millisecond})
		db := testkit.Must(store.Open(ctx, dynamodb.NewFromConfig(w.proxy.Config()), r.Model, w.config.Stage))(t)
		issues, numbers := store.Of(db, r.issues), make([]int, 12)
		var writers sync.WaitGroup
		for i := range numbers {
			writers.Go(func() {
				issue := Issue{IssueKey{Project: "p"}, "open", 2, []string{"a"}}
				if err := issues.Save(ctx, &issue); err != nil {
					t.Error(err)
				}
				numbers[i] = issue.Number
			})
		}
		writers.Wait()
		w.proxy.Clear()
		if slices.Sort(numbers); fmt.Sprint(numbers) != "[1 2 3 4 5 6 7 8 9 10 11 12]" {
			t.Fatalf("the numbers are %v", numbers)
		}
		testkit.OK(t, issues.Delete(ctx, IssueKey{"p", 12}))
		issue := Issue{IssueKey: IssueKey{Project: "p"}}
		if testkit.OK(t, issues.Save(ctx, &issue)); issue.Number != 13 {
			t.Errorf("the next number is %d", issue.Number)
		}
		// Two owners of one total, in one transaction.
		testkit.OK(t, db.Transact(ctx, store.Delete(r.issues, IssueKey{"p", 1}), store.Add(r.issues, IssueKey{"p", 2}, "points", 5)))
		if err := store.Of(db, r.totals).Put(ctx, Totals{ProjectKey{"p"}, 1, 1}); !errors.Is(err, store.ErrInvalid) {
			t.Errorf("a program wrote a total: %v", err)
		}
		w.wantKept(r)

		item := testkit.Items(t, w.client, w.table())
		at := slices.IndexFunc(item, func(item design.Item) bool { return item["status"] != nil })
		maps.DeleteFunc(item[at], func(name string, _ types.AttributeValue) bool { return strings.HasPrefix(name, "keyshift:") })
		testkit.Put(t, w.client, w.table(), item[at])
		if _, err := w.runner().Verify(ctx, migrations.VerifyOptions{}); w.refusal(err)[0].Code != "record-not-kept" {
			t.Errorf("another writer's put gave %v", err)
		}
	})
}

func TestKeepsThatCouldDriftAreRefused(t *testing.T) {
	t.Parallel()
	frozen := testkit.Next(t, newTracker(true).Model, nil, ap.NextOptions{})
	with := func(options ...ap.KeepOption) *ap.Model {
		r := newTracker(false)
		ap.NewEntity[Totals, ProjectKey](r.Table("other"), "totals", ap.KeptFrom(r.issues, options...))
		return r.Model
	}
	expiring := newTracker(false, ap.Expiry("points"))
	ap.NewEntity[Counter, ProjectKey](expiring.Table("other"), "counter", ap.KeptFrom(expiring.issues, ap.Counting("last")))
	for want, found := range map[string]design.Findings{
		"one of them is no field": with(ap.Summing("points", "points")).Check(nil),
		"both must be numbers":    with(ap.Counting("open"), ap.Summing("points", "status")).Check(nil),
		`cannot copy "points"`:    with(ap.Counting("open")).Check(nil),
		"needs a key":             with(ap.From("open", "points")).Check(nil),
		"can have an expiry":      expiring.Check(nil),
		"gained or lost":          newTracker(true, ap.Fill(design.Constant("status", "open"))).Check(frozen),
		"is frozen":               with(ap.Counting("open"), ap.Summing("points", "number")).Check(testkit.Next(t, with(ap.Counting("open"), ap.Summing("points", "points")), nil, ap.NextOptions{})),
	} {
		if found.Err() == nil || !strings.Contains(fmt.Sprint([]design.Finding(found)), want) {
			t.Errorf("got %v, want %s", found, want)
		}
	}
}
