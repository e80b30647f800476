// Package tracker is an issue tracker that many organisations share. It shows a tenant, a unique
// field, tags, a link, totals, issue numbers, and keys on values that its structs do not hold.
//
// Its first release had no unique email, no tags and no totals. The later steps of its history add
// those to a table that is in use.
package tracker

import (
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
)

// Model holds the declarations.
var Model = ap.NewModel("tracker")

var (
	table     = Model.Table("tracker", ap.Tenant("org"), ap.ShortKeys())
	byProject = ap.PartitionBy("org", "project")
)

// The entities that the application writes.
var (
	Users    = ap.NewEntity[User, UserKey](table, "user", ap.UniqueIgnoringCase("email"), ap.Sensitive("email", "name"))
	Projects = ap.NewEntity[Project, ProjectKey](table, "project")
	Issues   = ap.NewEntity[Issue, IssueKey](table, "issue", byProject)
	Comments = ap.NewEntity[Comment, CommentKey](table, "comment", byProject)
)

// The entities that stores keep in step with the issues.
var (
	Counters   = ap.NewEntity[Counter, ProjectKey](table, "counter", byProject, ap.KeptFrom(Issues, ap.Numbering("last", "number")))
	Watches    = ap.NewEntity[Watch, Watch](table, "watch", byProject, ap.KeptFrom(Issues, ap.ForEach("watcher", "watchers")))
	IssueTags  = ap.NewEntity[IssueTag, IssueTagKey](table, "issue_tag", ap.PartitionBy("org", "tag"), ap.KeptFrom(Issues, ap.ForEach("tag", "tags")))
	OpenTotals = ap.NewEntity[Totals, ProjectKey](table, "totals", byProject,
		ap.KeptFrom(Issues, ap.Counting("open"), ap.Summing("points", "points"), ap.OnlyWhere("status", "open")))
)

// The access patterns.
var (
	// SignIn reads the item that keeps the address unique, so it needs no GSI.
	SignIn     = ap.NewLookup[Email](Users, "sign_in", ap.IgnoreCase("email"), ap.Consistent())
	Neighbours = ap.NewQuery[City, string](Users, "neighbours", ap.OrderBy("name"), ap.IgnoreCase("name"))

	// Backlog has the highest priority first and, within each, the oldest issue.
	Backlog    = ap.NewQuery[ProjectKey, Urgency](Issues, "backlog", ap.Descending("priority"), ap.Where("status", "open"))
	Unassigned = ap.NewQuery[Org, time.Time](Issues, "unassigned", ap.OrderBy("opened"), ap.Absent("assignee"))
	// MyWork filters, since nobody has many issues. A change of status then moves no index entry.
	MyWork = ap.NewQuery[Work, time.Time](Issues, "my_work", ap.OrderBy("opened"), ap.FilterBy("status"))
	Tagged = ap.NewQuery[Tag, ap.Unordered](IssueTags, "tagged")

	// Watchers and Watching read one link from its two ends.
	Watchers = ap.NewQuery[IssueKey, string](Watches, "watchers", ap.OrderBy("watcher"))
	Watching = ap.NewQuery[Watcher, ap.Unordered](Watches, "watching")

	WholeThread = ap.NewCollection[IssueKey, Thread](table, "thread", ap.ParentLast())
	Activity    = ap.NewQuery[Org, time.Time](Comments, "activity", ap.OrderBy("at"), ap.Bucket("at", ap.Day))
	// MyComments must show a comment as soon as it is posted, which no GSI does.
	MyComments = ap.NewQuery[Author, time.Time](Comments, "my_comments", ap.OrderBy("at"), ap.Descending("at"), ap.ByCopy(), ap.Consistent())

	ProjectOverview = ap.NewCollection[ProjectKey, Overview](table, "overview", ap.RequestPerEntity())
)
