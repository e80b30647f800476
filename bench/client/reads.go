package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/examples/tracker"
	"github.com/keyshift-dev/keyshift/store"
)

// This file makes calls on the tracker example, by hand and through the store. A hand-written page
// asks for one item more than it returns, as the store does, to learn whether another follows.

const pageSize = 10

var (
	site   = tracker.ProjectKey{Org: "acme", Project: "site"}
	first  = tracker.IssueKey{ProjectKey: site, Number: 1}
	monday = time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC)
)

// fillTracker stores a user, a project, 30 issues with one tag, and 30 comments over three days.
func fillTracker(ctx context.Context, db *store.DB) error {
	err := errors.Join(
		store.Of(db, tracker.Users).Put(ctx, tracker.User{UserKey: tracker.UserKey{Org: "acme", ID: "ann"}, Email: "Ann@example.com", Name: "Ann", Profile: tracker.Profile{City: "Lima"}}),
		store.Of(db, tracker.Projects).Put(ctx, tracker.Project{ProjectKey: site, Name: "Site"}))
	for i := range 30 {
		at := monday.AddDate(0, 0, i/10).Add(time.Duration(i) * time.Minute)
		issue := tracker.Issue{IssueKey: tracker.IssueKey{ProjectKey: site}, Title: fmt.Sprint("Issue ", i), Status: "open", Points: 3, Tags: []string{"bug"}, Opened: at}
		comment := tracker.Comment{CommentKey: tracker.CommentKey{IssueKey: first, At: at}, Author: "ann", Text: fmt.Sprint("Comment ", i)}
		err = errors.Join(err, store.Of(db, tracker.Issues).Put(ctx, issue), store.Of(db, tracker.Comments).Put(ctx, comment))
	}
	return err
}

// pair is one call, by hand and through the store.
type pair struct {
	name          string
	sdk, keyshift func() (any, error)
}

func both[T any](name string, sdk, keyshift func() (T, error)) pair {
	return pair{name, func() (any, error) { return sdk() }, func() (any, error) { return keyshift() }}
}

func trackerPairs(ctx context.Context, db *store.DB, h hand) ([]pair, error) {
	bug, ann := tracker.Tag{Org: "acme", Tag: "bug"}, tracker.Email{Org: "acme", Email: "ANN@example.com"}
	from, to := monday, monday.AddDate(0, 0, 2).Add(time.Hour)
	var last store.Page[tracker.IssueTag]
	for range 3 {
		var err error
		if last, err = store.Query(db, tracker.Tagged, bug).Page(ctx, pageSize, last.Next); err != nil {
			return nil, err
		}
	}
	prev := cursorOf(design.Item{"sk": text("is#site#" + ordered(2*pageSize+1) + "#")})
	return []pair{
		both("unique lookup", func() (tracker.User, error) {
			return getItem[tracker.User](ctx, h, ann.Org+"#u/e/"+strings.ToLower(ann.Email)+"#", "u#", new(true))
		}, func() (tracker.User, error) { return store.Find(ctx, db, tracker.SignIn, ann) }),
		both("totals", func() (tracker.Totals, error) { return getItem[tracker.Totals](ctx, h, partitionOf(site), "to#", nil) },
			func() (tracker.Totals, error) { return store.Of(db, tracker.OpenTotals).Get(ctx, site) }),
		both("tag query of 30", func() ([]tracker.IssueTag, error) { return list[tracker.IssueTag](ctx, h, h.tagged(bug)) },
			func() ([]tracker.IssueTag, error) { return store.Query(db, tracker.Tagged, bug).List(ctx) }),
		both("tag total", func() (int64, error) { return h.count(ctx, bug) },
			func() (int64, error) { return store.Query(db, tracker.Tagged, bug).Count(ctx) }),
		both("3 buckets of 10", func() ([]tracker.Comment, error) { return h.activity(ctx, "acme", from, to) },
			func() ([]tracker.Comment, error) {
				return store.Query(db, tracker.Activity, tracker.Org{Org: "acme"}).Between(from, to).List(ctx)
			}),
		both("parent and latest 10", func() (tracker.Thread, error) { return withCursor(h.latest(ctx, first)) },
			func() (tracker.Thread, error) {
				return withCursor(store.Latest(ctx, db, tracker.WholeThread, first, pageSize, ""))
			}),
		both("previous 10", func() ([]tracker.IssueTag, error) { return withCursors(h.previous(ctx, bug, prev)) },
			func() ([]tracker.IssueTag, error) {
				return withCursors(store.Query(db, tracker.Tagged, bug).Page(ctx, pageSize, last.Prev))
			}),
		both("set a field", func() (tracker.Project, error) { return h.rename(ctx, site, "Web") },
			func() (tracker.Project, error) {
				return store.Of(db, tracker.Projects).Patch(ctx, site, store.Set("name", "Web"))
			}),
	}, nil
}

func withCursor[T any](v T, cursor string, err error) (T, error) {
	if err == nil && cursor == "" {
		err = errors.New("the page lacks a cursor")
	}
	return v, err
}

func withCursors[T any](page store.Page[T], err error) ([]T, error) {
	return withCursor(page.Items, min(page.Next, page.Prev), err)
}

// hand makes the calls with the SDK alone.
type hand struct {
	client *dynamodb.Client
	table  *string
}

func partitionOf(p tracker.ProjectKey) string { return p.Org + "#p#" + p.Project + "#" }

// ordered spells a positive number as derived keys do.
func ordered(n int) string {
	digits := strconv.Itoa(n)
	return strconv.Itoa(500+len(digits)) + ":" + digits
}

func cursorOf(item design.Item) string {
	data, _ := json.Marshal(map[string]string{"sk": item["sk"].(*types.AttributeValueMemberS).Value}) // Strings always marshal.
	return base64.RawURLEncoding.EncodeToString(data)
}

func getItem[T any](ctx context.Context, h hand, pk, sk string, consistent *bool) (v T, err error) {
	out, err := h.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: h.table, Key: design.Item{"pk": text(pk), "sk": text(sk)}, ConsistentRead: consistent})
	if err == nil {
		err = attributevalue.UnmarshalMap(out.Item, &v)
	}
	return v, err
}

func (h hand) prefixed(pk, prefix string) *dynamodb.QueryInput {
	return &dynamodb.QueryInput{
		TableName: h.table, KeyConditionExpression: new("pk = :pk AND begins_with(sk, :sk)"), ExpressionAttributeValues: design.Item{":pk": text(pk), ":sk": text(prefix)},
	}
}

func (h hand) tagged(t tracker.Tag) *dynamodb.QueryInput {
	return h.prefixed(t.Org+"#t#"+t.Tag+"#", "is#")
}

func list[T any](ctx context.Context, h hand, in *dynamodb.QueryInput) (found []T, err error) {
	out, err := h.client.Query(ctx, in)
	if err == nil {
		err = attributevalue.UnmarshalListOfMaps(out.Items, &found)
	}
	return found, err
}

func (h hand) count(ctx context.Context, t tracker.Tag) (int64, error) {
	in := h.tagged(t)
	in.Select = types.SelectCount
	out, err := h.client.Query(ctx, in)
	if err != nil {
		return 0, err
	}
	return int64(out.Count), nil
}

func (h hand) activity(ctx context.Context, org string, from, to time.Time) (all []tracker.Comment, _ error) {
	const instant = "2006-01-02T15:04:05.000000000Z"
	for day := from; !day.After(to); day = day.AddDate(0, 0, 1) {
		found, err := list[tracker.Comment](ctx, h, &dynamodb.QueryInput{
			TableName: h.table, IndexName: new("gsi1"), KeyConditionExpression: new("gsi1pk = :pk AND gsi1sk BETWEEN :from AND :to"),
			ExpressionAttributeValues: design.Item{
				":pk": text(org + "#c#" + day.Format(time.DateOnly) + "#"), ":from": text("c#" + from.Format(instant)), ":to": text("c#" + to.Format(instant) + "$"),
			},
		})
		if all = append(all, found...); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (h hand) latest(ctx context.Context, key tracker.IssueKey) (thread tracker.Thread, next string, _ error) {
	in := h.prefixed(partitionOf(key.ProjectKey), "t/"+ordered(key.Number)+"#")
	in.ScanIndexForward, in.Limit = new(false), new(int32(pageSize+2))
	out, err := h.client.Query(ctx, in)
	if err != nil || len(out.Items) <= pageSize+1 {
		return thread, "", errors.Join(err, errors.New("the thread is short"))
	}
	err = errors.Join(attributevalue.UnmarshalMap(out.Items[0], &thread.Issue), attributevalue.UnmarshalListOfMaps(out.Items[1:pageSize+1], &thread.Comments))
	return thread, cursorOf(out.Items[pageSize]), err
}

func (h hand) previous(ctx context.Context, t tracker.Tag, cursor string) (page store.Page[tracker.IssueTag], _ error) {
	var at map[string]string
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	if err = errors.Join(err, json.Unmarshal(data, &at)); err != nil {
		return page, err
	}
	in := h.tagged(t)
	in.ScanIndexForward, in.Limit, in.ExclusiveStartKey = new(false), new(int32(pageSize+1)), design.Item{"pk": in.ExpressionAttributeValues[":pk"], "sk": text(at["sk"])}
	out, err := h.client.Query(ctx, in)
	if err != nil || len(out.Items) <= pageSize {
		return page, errors.Join(err, errors.New("the page is short"))
	}
	items := out.Items[:pageSize]
	slices.Reverse(items)
	page.Prev, page.Next = cursorOf(items[0]), cursorOf(items[pageSize-1])
	err = attributevalue.UnmarshalListOfMaps(items, &page.Items)
	return page, err
}

func (h hand) rename(ctx context.Context, key tracker.ProjectKey, name string) (p tracker.Project, _ error) {
	out, err := h.client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: h.table, Key: design.Item{"pk": text(key.Org + "#"), "sk": text("pr#" + key.Project + "#")},
		UpdateExpression: new("SET #name = :name"), ConditionExpression: new("attribute_exists(pk)"), ReturnValues: types.ReturnValueAllNew,
		ExpressionAttributeNames: map[string]string{"#name": "name"}, ExpressionAttributeValues: design.Item{":name": text(name)},
	})
	if err == nil {
		err = attributevalue.UnmarshalMap(out.Attributes, &p)
	}
	return p, err
}
