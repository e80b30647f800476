package tracker

import "time"

// UserKey identifies a user of an organisation.
type UserKey struct {
	Org string `dynamodbav:"org"`
	ID  string `dynamodbav:"userId"`
}

// User is someone who can sign in.
type User struct {
	UserKey
	Email   string  `dynamodbav:"email"`
	Name    string  `dynamodbav:"name"`
	Profile Profile `dynamodbav:"profile"`
}

// Profile is what a user says about themselves.
type Profile struct {
	City string `dynamodbav:"city,omitempty"`
}

// ProjectKey identifies a project.
type ProjectKey struct {
	Org     string `dynamodbav:"org"`
	Project string `dynamodbav:"project"`
}

// Project holds issues.
type Project struct {
	ProjectKey
	Name string `dynamodbav:"name"`
}

// IssueKey identifies an issue. A new issue whose number is zero gets its project's next.
type IssueKey struct {
	ProjectKey
	Number int `dynamodbav:"number"`
}

// Issue is a piece of work.
type Issue struct {
	IssueKey
	Title    string    `dynamodbav:"title"`
	Status   string    `dynamodbav:"status"`
	Priority int       `dynamodbav:"priority"`
	Points   int       `dynamodbav:"points"`
	Assignee string    `dynamodbav:"assignee,omitempty"`
	Tags     []string  `dynamodbav:"tags,stringset,omitempty"`
	Watchers []string  `dynamodbav:"watchers,omitempty"`
	Opened   time.Time `dynamodbav:"opened"`
}

// CommentKey identifies a comment on an issue.
type CommentKey struct {
	IssueKey
	At time.Time `dynamodbav:"at"`
}

// Comment is what a user wrote on an issue.
type Comment struct {
	CommentKey
	Author string `dynamodbav:"author"`
	Text   string `dynamodbav:"text"`
}

// IssueTagKey identifies one tag of one issue.
type IssueTagKey struct {
	IssueKey
	Tag string `dynamodbav:"tag"`
}

// IssueTag lists an issue under one of its tags.
type IssueTag struct {
	IssueTagKey
	Title string `dynamodbav:"title"`
}

// Watch links an issue and one of its watchers.
type Watch struct {
	IssueKey
	Watcher string `dynamodbav:"watcher"`
}

// Totals adds up a project's open issues.
type Totals struct {
	ProjectKey
	Open   int `dynamodbav:"open"`
	Points int `dynamodbav:"points"`
}

// Counter holds the last number that a project gave an issue.
type Counter struct {
	ProjectKey
	Last int `dynamodbav:"last"`
}

// Org selects the records of an organisation.
type Org struct {
	Org string `dynamodbav:"org"`
}

// Email selects a user by address.
type Email struct {
	Org   string `dynamodbav:"org"`
	Email string `dynamodbav:"email"`
}

// City selects the users whose profile names a city.
type City struct {
	Org  string `dynamodbav:"org"`
	City string `dynamodbav:"profile.city"`
}

// Work selects one user's issues in one status.
type Work struct {
	Org      string `dynamodbav:"org"`
	Assignee string `dynamodbav:"assignee"`
	Status   string `dynamodbav:"status"`
}

// Author selects one user's comments.
type Author struct {
	Org    string `dynamodbav:"org"`
	Author string `dynamodbav:"author"`
}

// Watcher selects the issues that a user watches.
type Watcher struct {
	Org     string `dynamodbav:"org"`
	Watcher string `dynamodbav:"watcher"`
}

// Tag selects the issues that have a tag.
type Tag struct {
	Org string `dynamodbav:"org"`
	Tag string `dynamodbav:"tag"`
}

// Urgency is the order of a backlog.
type Urgency struct {
	Priority int       `dynamodbav:"priority"`
	Opened   time.Time `dynamodbav:"opened"`
}

// Thread is an issue with its comments.
type Thread struct {
	Issue    Issue
	Comments []Comment
}

// Overview is a project with its totals, which are nil if no issue is open.
type Overview struct {
	Project Project
	Totals  *Totals
}
