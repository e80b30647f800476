package simulation_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/examples/tracker"
	"github.com/keyshift-dev/keyshift/store"
)

// The tracker example goes through its own history, which adds a unique email, tags and totals, and
// then through a change of keys and a contract step. Three releases write to it all along.

func TestTrackerSeeds(t *testing.T) {
	playSeeds(t, []change{
		trackerChange("the tracker, with new keys", trackerRelease(true, ap.PartitionBy("org"), ap.KeyShards(2))),
		trackerChange("the tracker, in a new table", trackerRelease(true, ap.PartitionBy("org", "project"), nil, ap.Named("moved"))),
	})
}

// trackerBuild is one release of the tracker.
type trackerBuild struct {
	typed[tracker.User, tracker.UserKey]
	issues *ap.Entity[tracker.Issue, tracker.IssueKey]
}

// trackerRelease declares the example as its first release did or, if it is whole, as it is now but for its keys.
func trackerRelease(whole bool, partition, userKey ap.EntityOption, options ...ap.TableOption) (b trackerBuild) {
	table := ap.NewModel("tracker").Table("tracker", append(options, ap.Tenant("org"), ap.ShortKeys())...)
	var unique ap.EntityOption
	if whole {
		unique = ap.UniqueIgnoringCase("email")
	}
	b.entity = ap.NewEntity[tracker.User, tracker.UserKey](table, "user", unique, userKey)
	b.issues = ap.NewEntity[tracker.Issue, tracker.IssueKey](table, "issue", partition)
	comments := ap.NewEntity[tracker.Comment, tracker.CommentKey](table, "comment", partition)
	watches := ap.NewEntity[tracker.Watch, tracker.Watch](table, "watch", partition, ap.KeptFrom(b.issues, ap.ForEach("watcher", "watchers")))
	ap.NewEntity[tracker.Project, tracker.ProjectKey](table, "project")
	ap.NewEntity[tracker.Counter, tracker.ProjectKey](table, "counter", partition, ap.KeptFrom(b.issues, ap.Numbering("last", "number")))
	ap.NewQuery[tracker.City, string](b.entity, "neighbours", ap.OrderBy("name"), ap.IgnoreCase("name"))
	ap.NewQuery[tracker.ProjectKey, tracker.Urgency](b.issues, "backlog", ap.Descending("priority"), ap.Where("status", "open"))
	ap.NewQuery[tracker.Org, time.Time](b.issues, "unassigned", ap.OrderBy("opened"), ap.Absent("assignee"))
	ap.NewQuery[tracker.Work, time.Time](b.issues, "my_work", ap.OrderBy("opened"), ap.FilterBy("status"))
	ap.NewQuery[tracker.IssueKey, string](watches, "watchers", ap.OrderBy("watcher"))
	ap.NewQuery[tracker.Watcher, ap.Unordered](watches, "watching")
	ap.NewCollection[tracker.IssueKey, tracker.Thread](table, "thread", ap.ParentLast())
	ap.NewQuery[tracker.Org, time.Time](comments, "activity", ap.OrderBy("at"), ap.Bucket("at", ap.Day))
	ap.NewQuery[tracker.Author, time.Time](comments, "my_comments", ap.OrderBy("at"), ap.Descending("at"), ap.ByCopy(), ap.Consistent())
	if whole {
		ap.NewEntity[tracker.IssueTag, tracker.IssueTagKey](table, "issue_tag", partition, ap.KeptFrom(b.issues, ap.ForEach("tag", "tags")))
		ap.NewEntity[tracker.Totals, tracker.ProjectKey](table, "totals", partition,
			ap.KeptFrom(b.issues, ap.Counting("open"), ap.Summing("points", "points"), ap.OnlyWhere("status", "open")))
	}
	return b
}

func trackerChange(name string, last trackerBuild) change {
	h, err := tracker.History()
	filled := len(h)
	for _, contract := range []bool{false, true} {
		if err == nil {
			h, err = last.model().Next(h, "step", ap.NextOptions{Contract: contract})
		}
	}
	if err != nil || !h.Head().Contract {
		panic(fmt.Sprintf("%s has %d steps: %v", name, len(h), err))
	}
	builds := []trackerBuild{
		trackerRelease(false, ap.PartitionBy("org", "project"), nil),
		{typed[tracker.User, tracker.UserKey]{entity: tracker.Users}, tracker.Issues},
		last,
	}
	moved := slices.IndexFunc(h, func(s *design.Step) bool { return s.Contract })
	return change{name: name, new: trackerStory{last, builds, []int{filled, moved, len(h)}}, steps: h}
}

// trackerStory is the last release, with those before it.
type trackerStory struct {
	trackerBuild
	builds []trackerBuild
	// goals has the last step of each history that the operator gets.
	goals []int
}

// trackerRun is the tracker's traffic, and its operator.
type trackerRun struct {
	*world
	story trackerStory

	// The world's mutex guards the rest. given holds the title of each issue that got a number, and left
	// the issues that a call has tried to delete or move. doubts counts the calls that may have got a number.
	given  map[tracker.IssueKey]string
	left   map[tracker.IssueKey]bool
	doubts map[tracker.ProjectKey]int
}

var (
	orgs   = []string{"acme", "globex"}
	people = []string{"ann", "bob", "cy"}
)

func (s trackerStory) play(ctx context.Context, w *world) {
	r := &trackerRun{world: w, story: s, given: map[tracker.IssueKey]string{}, left: map[tracker.IssueKey]bool{}, doubts: map[tracker.ProjectKey]int{}}
	r.change = new(*r.change) // Its steps grow with each release.
	o, all := newOperator(r.world), r.steps
	if r.steps = all[:1]; !o.create(ctx) {
		return
	}
	r.burst, r.verbs, r.days = pick(o.d, 1, 2, 4), []verb{put}, map[string]day{}
	for n, b := range s.builds {
		r.clients = append(r.clients, r.newClient(ctx, fmt.Sprint("client", n), trackerClient{b, r}))
	}
	for range 20 {
		r.call(ctx, r.clients[0], request{}, time.Hour, false)
	}
	r.locked(func() { r.calm = false })
	for _, goal := range s.goals {
		r.steps = all[:goal]
		r.wander(ctx, o, goal)
	}
	r.locked(func() { r.calm = true })
	r.notef("faults stop")
	r.finish(ctx, o)
	r.locked(func() { r.stopped = true })
	if r.background.Wait(); !r.failed() {
		o.verify(ctx)
		r.judge(r.scan(ctx, all.Head().Design.Tables[0].Name))
	}
}

// wander takes the stage towards a step under faults, with some commands that lead back.
func (r *trackerRun) wander(ctx context.Context, o *operator, goal int) {
	disorder, mishaps := pick(o.d, 0, 0.15, 0.4), pick(o.d, 0, 0.3, 0.6)
	for n := 0; n < 8 && !r.failed(); n++ {
		p, c := r.look(ctx, o), contract
		switch {
		case o.d.chance(disorder):
			c = pick(o.d, cutover, back, abort, verify, pause)
		case p.step == goal:
			return
		case p.ready:
			c = cutover
		}
		o.start(ctx, c, o.d.chance(mishaps))
		time.Sleep(o.d.spread(10*time.Millisecond, pick(o.d, 10*time.Second, 20*time.Minute)))
	}
}

// look lets users ask for each other's addresses once the unique email has no way back.
func (r *trackerRun) look(ctx context.Context, o *operator) position {
	p := o.look(ctx)
	r.locked(func() { r.contested = r.contested || p.step >= r.story.goals[0] })
	return p
}

func (r *trackerRun) finish(ctx context.Context, o *operator) {
	o.running.Wait()
	for n := 0; !r.failed(); n++ {
		switch p := r.look(ctx, o); {
		case p.step == len(r.steps) && !p.open:
			return
		case n == 12:
			r.failf("faults have stopped, and %d commands later the stage is at %+v", n, p)
		case p.ready:
			o.start(ctx, cutover, false)
		default:
			o.start(ctx, contract, false)
		}
		time.Sleep(time.Second << n)
	}
}

// trackerClient makes a call of its own choice whenever the traffic asks for one on a game.
type trackerClient struct {
	trackerBuild
	run *trackerRun
}

func (c trackerClient) do(ctx context.Context, db *store.DB, _ request) (game, error) {
	r, d := c.run, c.run.dice("tracker")
	return game{}, pick(d, r.open, r.open, r.edit, r.edit, r.edit, r.transfer, r.rename, r.rename, r.audit)(ctx, d, db, c.trackerBuild)
}

func someProject(d dice) tracker.ProjectKey {
	return tracker.ProjectKey{Org: pick(d, orgs[0], orgs[0], orgs[1]), Project: pick(d, "site", "site", "app")}
}

func some(d dice, from ...string) []string {
	if n := d.IntN(len(from) + 1); n > 0 {
		return shuffled(d, from)[:n]
	}
	return nil
}

func (r *trackerRun) newIssue(d dice, key tracker.IssueKey) (issue tracker.Issue) {
	r.locked(func() { r.serial++; issue.Title = fmt.Sprint("issue ", r.serial) })
	issue.IssueKey, issue.Status, issue.Points, issue.Opened = key, pick(d, "open", "open", "closed"), d.IntN(9), time.Now().UTC()
	issue.Tags, issue.Watchers, issue.Assignee = some(d, "bug", "ui", "slow"), some(d, people...), pick(d, "", "ann")
	return issue
}

// someIssue returns the key of an issue that has existed. One of the first few is likeliest, so that writers meet.
func (r *trackerRun) someIssue(d dice) (key tracker.IssueKey) {
	key.ProjectKey = someProject(d)
	key.Number = 1
	r.locked(func() {
		live := slices.DeleteFunc(slices.Collect(maps.Keys(r.given)), func(k tracker.IssueKey) bool { return k.ProjectKey != key.ProjectKey || r.left[k] && k.Number%4 > 0 })
		slices.SortFunc(live, func(a, b tracker.IssueKey) int { return a.Number - b.Number })
		if len(live) > 0 {
			key = live[d.IntN(1+d.IntN(len(live)))]
		}
	})
	return key
}

// numbered notes the outcome of a call that asks a project for its next number.
func (r *trackerRun) numbered(project tracker.ProjectKey, issue tracker.Issue, err error) error {
	var earlier string
	r.locked(func() {
		if err == nil {
			earlier, r.given[issue.IssueKey] = r.given[issue.IssueKey], issue.Title
		} else if errors.Is(err, store.ErrUnknownOutcome) {
			r.doubts[project]++
		}
	})
	if earlier != "" {
		r.failf("%v was given to %s, and again to %s", issue.IssueKey, earlier, issue.Title)
	}
	return err
}

func (r *trackerRun) open(ctx context.Context, d dice, db *store.DB, b trackerBuild) error {
	issue := r.newIssue(d, tracker.IssueKey{ProjectKey: someProject(d)})
	err := store.Of(db, b.issues).Save(ctx, &issue)
	return r.numbered(issue.ProjectKey, issue, err)
}

func (r *trackerRun) edit(ctx context.Context, d dice, db *store.DB, b trackerBuild) (err error) {
	issues, key := store.Of(db, b.issues), r.someIssue(d)
	switch to := r.newIssue(d, key); d.IntN(5) {
	case 0:
		r.locked(func() { r.left[key] = true })
		return issues.Delete(ctx, key)
	case 1:
		return issues.Put(ctx, to, store.IfExists())
	case 2:
		return issues.Add(ctx, key, "points", 1)
	default:
		_, err = issues.Patch(ctx, key, pick(d, store.Set("status", to.Status), store.Set("title", to.Title)),
			pick(d, store.AddToSet("tags", "bug"), store.DeleteFromSet("tags", "bug", "ui"), store.Append("watchers", "ann")))
		return err
	}
}

// transfer moves an issue to its organisation's other project.
func (r *trackerRun) transfer(ctx context.Context, d dice, db *store.DB, b trackerBuild) error {
	key := r.someIssue(d)
	to := tracker.ProjectKey{Org: key.Org, Project: map[string]string{"site": "app", "app": "site"}[key.Project]}
	r.locked(func() { r.left[key] = true })
	issue, err := store.Of(db, b.issues).Patch(ctx, key, store.Set("project", to.Project))
	return r.numbered(to, issue, err)
}

// rename gives a user another address, or deletes the user.
func (r *trackerRun) rename(ctx context.Context, d dice, db *store.DB, b trackerBuild) (err error) {
	users, key := store.Of(db, b.entity), tracker.UserKey{Org: someProject(d).Org, ID: pick(d, people...)}
	email := key.ID + pick(d, "@example.com", "@example.org")
	r.locked(func() {
		if r.contested {
			email = pick(d, people[:2]...) + "@example.com"
		}
	})
	switch email = pick(d, email, strings.ToUpper(email)); d.IntN(4) {
	case 0:
		return users.Delete(ctx, key)
	case 1:
		_, err = users.Patch(ctx, key, store.Set("email", email))
		return err
	default:
		return users.Put(ctx, tracker.User{UserKey: key, Email: email, Name: key.ID, Profile: tracker.Profile{City: "Lima"}})
	}
}

// audit reads an organisation's users at one instant, since an address that two hold may soon be given up.
func (r *trackerRun) audit(ctx context.Context, d dice, db *store.DB, b trackerBuild) error {
	org, holders := someProject(d).Org, map[string]string{}
	var reads []store.Reader
	for _, id := range people {
		reads = append(reads, store.Get(b.entity, tracker.UserKey{Org: org, ID: id}))
	}
	if err := db.Snapshot(ctx, reads...); err != nil {
		return err
	}
	for _, read := range reads {
		user := read.(*store.Read[tracker.User]).Record
		email := strings.ToLower(user.Email)
		if other := holders[email]; other != "" {
			r.failf("%s and %s of %s both hold %s", other, user.ID, org, email)
		}
		holders[email] = user.ID
	}
	return nil
}
