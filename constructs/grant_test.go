package constructs_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/constructs"
)

const (
	route  = `prod-library-ledger GetItem {"ForAllValues:StringEquals":{"dynamodb:LeadingKeys":["route"]}}`
	writes = "BatchGetItem,BatchWriteItem,ConditionCheckItem,DeleteItem,GetItem,PutItem,UpdateItem"
)

var tableARN = regexp.MustCompile(`^\{"Fn::Join":\["",\["arn:",\{"Ref":"AWS::Partition"\},":dynamodb:eu-west-1:111122223333:table/(.*)"\]\]\}$`)

// allowed returns a line for each resource in the policies of one kind.
func allowed(t *testing.T, tp template, kind string) []string {
	list := func(text json.RawMessage) []json.RawMessage {
		if text[0] == '[' {
			return decode[[]json.RawMessage](t, text)
		}
		return []json.RawMessage{text}
	}
	type document struct {
		Statement []struct{ Action, Resource, Condition json.RawMessage }
	}
	var lines []string
	for _, policy := range tp.all(kind) {
		for _, s := range decode[document](t, policy.Properties["PolicyDocument"]).Statement {
			actions := strings.NewReplacer("dynamodb:", "", `"`, "", "[", "", "]", "").Replace(string(s.Action))
			for _, r := range list(s.Resource) {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s", tableARN.ReplaceAll(r, []byte("$1")), actions, s.Condition)))
			}
		}
	}
	return lines
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func newRole(d *constructs.Deployment) awsiam.Role {
	return awsiam.NewRole(awscdk.NewStack(d.App, new("api"), nil), new("Role"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil),
	})
}

func granted(t *testing.T, p constructs.Project, access ...constructs.Access) []string {
	t.Helper()
	d := prod(t, p, 1)
	role := newRole(d)
	succeed(t, d.Grant(role, access...))
	return allowed(t, templateOf(t, role.Stack()), "AWS::IAM::Policy")
}

func TestGrantCoversEveryStepAndNoMore(t *testing.T) {
	l, p := movedLibrary(t)
	wantLines(t, granted(t, p, constructs.Query(l.byAuthor)), route, "prod-first/index/author-index Query", "prod-second Query")
	wantLines(t, granted(t, p, constructs.Query(l.byGenre), constructs.ScanIndex(l.byGenre), constructs.Scan(l.books), constructs.Read(l.books)), route,
		"prod-first/index/genre-index Query,Scan", "prod-second/index/genre-index Query,Scan",
		"prod-first BatchGetItem,GetItem,Scan", "prod-second BatchGetItem,GetItem,Scan")
}

func TestGrantKeepsTheOldTableUntilItsContractHasFinished(t *testing.T) {
	l, p := movedLibrary(t)
	wantLines(t, granted(t, withOptions(p, constructs.Options{Finished: 3}), constructs.Write(l.books)), route, "prod-first "+writes, "prod-second "+writes)
	wantLines(t, granted(t, withOptions(p, constructs.Options{Finished: 4}), constructs.Write(l.books)), route, "prod-second "+writes)
}

func TestGrantCoversAStageOnEitherSideOfASupersededStep(t *testing.T) {
	l := newLibrary[struct {
		genre
		isbn
	}]("third", false)
	h := next(t, nil, newLibrary[isbn]("first", false).model, ap.NextOptions{})
	h = next(t, h, newLibrary[authorAndISBN]("second", false).model, ap.NextOptions{})
	h = next(t, h, l.model, ap.NextOptions{Supersedes: 2})
	wantLines(t, granted(t, withOptions(project(t, l.model, h), constructs.Options{Finished: 2}), constructs.Query(l.byAuthor)), route,
		"prod-first/index/author-index Query", "prod-second Query", "prod-third/index/author-index Query")
}

func TestGrantOnAnExistingTableAndAKey(t *testing.T) {
	l := adopted(ap.Existing())
	p := withOptions(project(t, l.model, next(t, nil, l.model, ap.NextOptions{})), constructs.Options{KeyARN: key})
	p.Stages[0].Tables = map[string]string{"books": "Legacy-Books"}
	const decrypt, via = `"` + key + `" kms:Decrypt,kms:DescribeKey`, ` {"StringLike":{"kms:ViaService":"dynamodb.*.amazonaws.com"}}`
	wantLines(t, granted(t, p, constructs.Query(l.byAuthor)), route, "Legacy-Books/index/author-index Query", decrypt+via)
	wantLines(t, granted(t, p, constructs.Write(l.books)), route, "Legacy-Books "+writes,
		decrypt+",kms:Encrypt,kms:GenerateDataKey,kms:GenerateDataKeyWithoutPlaintext,kms:ReEncryptFrom,kms:ReEncryptTo"+via)
}

func TestMigrateCannotChangeATable(t *testing.T) {
	_, p := movedLibrary(t)
	const (
		table  = " BatchGetItem,BatchWriteItem,ConditionCheckItem,DeleteItem,DescribeTable,DescribeTimeToLive,GetItem,PutItem,Scan,UpdateItem"
		stream = "/stream/* DescribeStream,GetRecords,GetShardIterator"
	)
	wantLines(t, granted(t, withOptions(p, constructs.Options{Finished: 4}), constructs.Migrate()),
		"prod-library-ledger BatchGetItem,BatchWriteItem,ConditionCheckItem,DeleteItem,DescribeTable,GetItem,PutItem,Query,UpdateItem",
		"prod-first"+table, "prod-first"+stream, "prod-second"+table, "prod-second"+stream, "prod-* "+describing, listing,
		`{"Fn::Join":["",["arn:",{"Ref":"AWS::Partition"},":cloudformation:eu-west-1:111122223333:stack/keyshift-library-prod/*"]]} cloudformation:DescribeStacks`)
}

const (
	describing = "DescribeContinuousBackups,DescribeKinesisStreamingDestination,DescribeTable,DescribeTimeToLive,GetResourcePolicy,ListTagsOfResource"
	listing    = `"*" lambda:ListEventSourceMappings`
)

func TestPlanReadsNoItemOfTheApplication(t *testing.T) {
	_, p := movedLibrary(t)
	p.Stages[0].Tables = map[string]string{"first": "Legacy-Books"}
	wantLines(t, granted(t, p, constructs.Plan()),
		"prod-library-ledger DescribeTable,GetItem,Query", "prod-* "+describing, "Legacy-Books "+describing, listing)
}

func TestSharedPolicyFollowsTheStep(t *testing.T) {
	l, p := movedLibrary(t)
	const first, second = "prod-first/index/genre-index Query", "prod-second/index/genre-index Query"
	for step, want := range map[int][]string{1: {route}, 2: {route, first}, 3: {route, first, second}, 4: {route, first, second}} {
		d := prod(t, p, step)
		s, role := d.NewStack(), newRole(d)
		succeed(t, s.Share("api", constructs.Query(l.byGenre)))
		wantError(t, s.Share("api"), "a name of its own")
		d.Attach(role, "api")
		tables, api := templateOf(t, s.Stack), templateOf(t, role.Stack())
		wantLines(t, allowed(t, tables, "AWS::IAM::ManagedPolicy"), want...)
		const name = "keyshift-library-prod-eu-west-1-api"
		if !strings.Contains(tables.text, `"`+name+`"`) || !strings.Contains(api.text, ":policy/"+name+`"`) || strings.Contains(api.text, "ImportValue") {
			t.Errorf("the role does not take %s by name: %s", name, api.text)
		}
	}
}

func TestGrantRefusals(t *testing.T) {
	l, p := movedLibrary(t)
	d := prod(t, p, 4)
	role, other := newRole(d), ap.NewEntity[book, isbn](ap.NewModel("other").Table("books"), "book")
	wantError(t, d.Grant(role, constructs.Read(other)), "belongs to the model other")
	wantError(t, d.Grant(role, constructs.Query(l.changes)), "use Subscribe")
	wantError(t, d.Grant(awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil), constructs.Read(l.books)), "no policy to add to")
}

func TestAWriterMayNoteItsMovesOnceTheHistoryHasADataStep(t *testing.T) {
	m := ap.NewModel("library")
	books := ap.NewEntity[book, isbn](m.Table("books"), "book")
	ap.Purge("all", books, func(context.Context, book) (bool, error) { return true, nil })
	p := project(t, m, next(t, nil, m, ap.NextOptions{}))
	const notes = `prod-library-ledger %s {"ForAllValues:StringLike":{"dynamodb:LeadingKeys":[%q]}}`
	wantLines(t, granted(t, p, constructs.Write(books)), route, "prod-books "+writes, fmt.Sprintf(notes, "BatchGetItem", "moves#at#*"), fmt.Sprintf(notes, "PutItem", "moves#*"))
	wantLines(t, granted(t, p, constructs.Read(books)), route, "prod-books BatchGetItem,GetItem")
}

func TestGrantOfAUniqueLookupAllowsItsGet(t *testing.T) {
	type user struct{ ID, Email string }
	m := ap.NewModel("library")
	users := ap.NewEntity[user, struct{ ID string }](m.Table("users"), "user", ap.UniqueBy("Email"))
	byID, byEmail := ap.NewLookup[struct{ ID string }](users, "by_id"), ap.NewLookup[struct{ Email string }](users, "by_email")
	p := project(t, m, next(t, nil, m, ap.NextOptions{}))
	wantLines(t, granted(t, p, constructs.Query(byID)), route, "prod-users Query")
	wantLines(t, granted(t, p, constructs.Query(byEmail)), route, "prod-users GetItem,Query")
}
