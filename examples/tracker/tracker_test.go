package tracker_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/keyshift-dev/keyshift/examples/tracker"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/keyshifttest"
	"github.com/keyshift-dev/keyshift/store"
	"github.com/keyshift-dev/keyshift/store/storetest"
)

var (
	site   = tracker.ProjectKey{Org: "acme", Project: "site"}
	monday = time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC)
)

func user(org, id, email string) tracker.User {
	return tracker.User{UserKey: tracker.UserKey{Org: org, ID: id}, Email: email, Name: id, Profile: tracker.Profile{City: "Lima"}}
}

// issues returns four issues, opened a day apart. The last is closed.
func issues() (all []tracker.Issue) {
	for i, priority := range []int{1, 3, 3, 2} {
		all = append(all, tracker.Issue{
			IssueKey: tracker.IssueKey{ProjectKey: site}, Title: fmt.Sprint("issue ", i+1), Status: "open",
			Priority: priority, Points: 5, Opened: monday.AddDate(0, 0, i),
		})
	}
	all[0].Tags, all[1].Tags = []string{"bug"}, []string{"bug", "ui"}
	all[2].Assignee, all[3].Assignee, all[3].Status = "ann", "ann", "closed"
	return all
}

func want[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestDesign(t *testing.T) {
	t.Parallel()
	keyshifttest.HistoryIsCurrent(t, tracker.Model, tracker.HistoryFiles, tracker.Stages...)
	keyshifttest.AnswersAreRight(t, tracker.Model, tracker.HistoryFiles)
}

func TestAnEmailIsUniqueInItsOrganisation(t *testing.T) {
	t.Parallel()
	db, ctx := storetest.Open(t, tracker.Model), t.Context()
	users := store.Of(db, tracker.Users)
	testkit.OK(t, users.Put(ctx, user("acme", "ann", "Ann@example.com")))
	testkit.OK(t, users.Put(ctx, user("globex", "bob", "ann@example.com")))
	if err := users.Put(ctx, user("acme", "bob", "ANN@example.com")); !errors.Is(err, store.ErrTaken) {
		t.Errorf("a second user with the address gives %v", err)
	}
	acme := store.ForTenant(db, "acme")
	want(t, "the user", testkit.Must(store.Find(ctx, acme, tracker.SignIn, tracker.Email{Org: "acme", Email: "aNN@example.com"}))(t).ID, "ann")
	if _, err := store.Find(ctx, acme, tracker.SignIn, tracker.Email{Org: "globex", Email: "ann@example.com"}); !errors.Is(err, store.ErrOtherTenant) {
		t.Errorf("another tenant's user gives %v", err)
	}
	want(t, "the neighbours", len(testkit.Must(store.Query(acme, tracker.Neighbours, tracker.City{Org: "acme", City: "Lima"}).List(ctx))(t)), 1)
}

func TestAWeekOfWork(t *testing.T) {
	t.Parallel()
	db, ctx := store.ForTenant(storetest.Open(t, tracker.Model), "acme"), t.Context()
	testkit.OK(t, store.Of(db, tracker.Projects).Put(ctx, tracker.Project{ProjectKey: site, Name: "Site"}))
	for _, issue := range issues() {
		testkit.OK(t, store.Of(db, tracker.Issues).Save(ctx, &issue))
	}
	numbers := func(all []tracker.Issue, err error) (numbers []int) {
		testkit.OK(t, err)
		for _, issue := range all {
			numbers = append(numbers, issue.Number)
		}
		return numbers
	}
	want(t, "the backlog", numbers(store.Query(db, tracker.Backlog, site).List(ctx)), []int{2, 3, 1})
	want(t, "the unassigned", numbers(store.Query(db, tracker.Unassigned, tracker.Org{Org: "acme"}).List(ctx)), []int{1, 2})
	want(t, "Ann's work", numbers(store.Query(db, tracker.MyWork, tracker.Work{Org: "acme", Assignee: "ann", Status: "open"}).List(ctx)), []int{3})
	want(t, "the bugs", testkit.Must(store.Query(db, tracker.Tagged, tracker.Tag{Org: "acme", Tag: "bug"}).Count(ctx))(t), 2)

	first := tracker.IssueKey{ProjectKey: site, Number: 1}
	testkit.Must(store.Of(db, tracker.Issues).Patch(ctx, first, store.Set("status", "closed")))(t)
	testkit.Must(store.Of(db, tracker.Issues).Patch(ctx, first, store.Append("watchers", "bob", "ann")))(t)
	watches := []tracker.Watch{{IssueKey: first, Watcher: "ann"}, {IssueKey: first, Watcher: "bob"}}
	want(t, "the watchers", testkit.Must(store.Query(db, tracker.Watchers, first).List(ctx))(t), watches)
	want(t, "what Bob watches", testkit.Must(store.Query(db, tracker.Watching, tracker.Watcher{Org: "acme", Watcher: "bob"}).List(ctx))(t), watches[1:])
	want(t, "the totals", testkit.Must(store.Load(ctx, db, tracker.ProjectOverview, site))(t).Totals, &tracker.Totals{ProjectKey: site, Open: 2, Points: 10})

	for day := range 4 {
		key := tracker.CommentKey{IssueKey: first, At: monday.AddDate(0, 0, day)}
		testkit.OK(t, store.Of(db, tracker.Comments).Put(ctx, tracker.Comment{CommentKey: key, Author: "ann", Text: fmt.Sprint(day)}))
	}
	texts := func(all []tracker.Comment, err error) (text string) {
		testkit.OK(t, err)
		for _, c := range all {
			text += c.Text
		}
		return text
	}
	thread, _, err := store.Latest(ctx, db, tracker.WholeThread, first, 2, "")
	want(t, "the thread", thread.Issue.Title+": "+texts(thread.Comments, err), "issue 1: 32")
	want(t, "the activity", texts(store.Query(db, tracker.Activity, tracker.Org{Org: "acme"}).Between(monday.Add(time.Hour), monday.AddDate(0, 0, 2)).List(ctx)), "12")
	want(t, "Ann's comments", texts(store.Query(db, tracker.MyComments, tracker.Author{Org: "acme", Author: "ann"}).List(ctx)), "3210")
}

// Step 2 makes the email unique, and adds the tags and totals that step 3 fills.
func TestTheUniqueEmailIsAddedUnderWrites(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		numbered := issues()
		for i := range numbered {
			numbered[i].Number = i + 1
		}
		keyshifttest.MigrationKeepsWrites(t, tracker.Model, tracker.HistoryFiles, 2,
			keyshifttest.Records(tracker.Users, user("acme", "ann", "Ann@example.com"), user("acme", "ann", "a@example.com"), user("acme", "bob", "bob@example.com")),
			keyshifttest.Records(tracker.Issues, numbered...))
	})
}
