package simulation_test

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"

	"github.com/keyshift-dev/keyshift/examples/tracker"
)

// This file says what the tracker's table must hold at the end. It tells items by their attributes, and knows no key.

// only returns some attributes of an item.
func only(it item, names ...string) item {
	part := item{}
	for _, name := range names {
		part[name] = it[name]
	}
	return part
}

func (r *trackerRun) judge(items []item) {
	var issues []tracker.Issue
	var users, kept []item
	last := map[tracker.ProjectKey]int{}
	for _, it := range items {
		var issue tracker.Issue
		var counter tracker.Counter
		if err := errors.Join(attributevalue.UnmarshalMap(it, &issue), attributevalue.UnmarshalMap(it, &counter)); err != nil {
			r.failf("%s: %v", spell(it), err)
		}
		switch {
		case it["email"] != nil:
			users = append(users, only(it, "org", "userId", "email"))
		case it["status"] != nil:
			issues = append(issues, issue)
		case it["last"] != nil && last[counter.ProjectKey] == 0:
			last[counter.ProjectKey] = counter.Last
		case it["open"] != nil:
			kept = append(kept, with(only(it, "org", "project", "open"), item{"points": number(int64(issue.Points))}))
		default:
			kept = append(kept, with(only(it, "org", "project", "number", "tag", "title", "watcher"), nil))
		}
	}
	r.compare("the tracker", kept, keptFrom(issues), nil)
	r.judgeUsers(users)
	r.judgeNumbers(issues, last)
}

// keptFrom returns the tags, watches and totals of some issues.
func keptFrom(issues []tracker.Issue) (all []item) {
	totals := map[tracker.ProjectKey][2]int64{}
	for _, issue := range issues {
		key := item{"org": text(issue.Org), "project": text(issue.Project), "number": number(int64(issue.Number))}
		for _, tag := range issue.Tags {
			all = append(all, with(key, item{"tag": text(tag), "title": text(issue.Title)}))
		}
		for _, watcher := range slices.Compact(slices.Sorted(slices.Values(issue.Watchers))) {
			all = append(all, with(key, item{"watcher": text(watcher)}))
		}
		if t := totals[issue.ProjectKey]; issue.Status == "open" {
			totals[issue.ProjectKey] = [2]int64{t[0] + 1, t[1] + int64(issue.Points)}
		}
	}
	for project, t := range totals {
		all = append(all, item{"org": text(project.Org), "project": text(project.Project), "open": number(t[0]), "points": number(t[1])})
	}
	return all
}

// judgeUsers wants two equal items for each user, the second of which claims the address, and one user for each address.
func (r *trackerRun) judgeUsers(items []item) {
	byID, byEmail := map[string]item{}, map[string]item{}
	for _, it := range items {
		byID[spell(only(it, "org", "userId"))], byEmail[plain(it["org"])+" "+strings.ToLower(plain(it["email"]))] = it, it
	}
	r.compare("the tracker", items, slices.AppendSeq(slices.Collect(maps.Values(byID)), maps.Values(byEmail)), nil)
}

// judgeNumbers wants each project's numbers to have no gap and no repeat, and no numbered issue to be lost.
func (r *trackerRun) judgeNumbers(issues []tracker.Issue, last map[tracker.ProjectKey]int) {
	stored, certain := map[tracker.IssueKey]bool{}, map[tracker.ProjectKey]int{}
	for _, issue := range issues {
		if stored[issue.IssueKey] || issue.Number < 1 || issue.Number > last[issue.ProjectKey] {
			r.failf("%v is there twice, or its counter has not given that number", issue.IssueKey)
		}
		stored[issue.IssueKey] = true
	}
	for key := range r.given {
		if certain[key.ProjectKey]++; !stored[key] && !r.left[key] || key.Number > last[key.ProjectKey] {
			r.failf("%v is lost, or its counter has gone back", key)
		}
	}
	for project, n := range last {
		if n > certain[project]+r.doubts[project] {
			r.failf("%v has given out %d numbers, to %d calls and perhaps %d more", project, n, certain[project], r.doubts[project])
		}
	}
}
