package importer_test

import (
	"strings"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/keyshifttest"
	"github.com/keyshift-dev/keyshift/store"
	"github.com/keyshift-dev/keyshift/store/storetest"
)

// No template can end a path with "/", so the key gets a field of its own, which nothing keeps in step.
func TestAFewSamplesOfALibraryRaiseTheQuestion(t *testing.T) {
	t.Parallel()
	r, err := declare(model("pk", "sk",
		"account:a1 post:docs/news/p1 _type=Post accountId=a1 id=p1 at=docs/news",
		"account:a2 post:blog/drafts/p2 _type=Post accountId=a2 id=p2 at=blog/drafts"), "model")
	if err != nil {
		t.Fatal(err)
	}
	if want := "ap.Undecided(`the key \"sk\" seems to be made from \"at\""; !strings.Contains(r.Go, want) {
		t.Errorf("want %s in\n%s", want, r.Go)
	}
}

func TestATimeThatHoldsItsSeparatorIsKeyedByItsWidth(t *testing.T) {
	t.Parallel()
	r, err := declare(model("pk", "sk",
		"account:a1 post:2024-01-02T03:04:05.000Z:p1 _type=Post accountId=a1 id=p1 at=2024-01-02T03:04:05.000Z",
		"account:a2 post:2025-06-07T08:09:10.000Z:p2 _type=Post accountId=a2 id=p2 at=2025-06-07T08:09:10.000Z"), "model")
	if err != nil || !strings.Contains(r.Go, `"post:{at:text24}:{id}"`) || !strings.Contains(r.Go, `ap.OrderBy("at"`) || strings.Contains(r.Go, "Undecided") {
		t.Fatalf("got %+v, %v", r, err)
	}

	type account struct {
		ID string `dynamodbav:"accountId"`
	}
	type post struct {
		account
		At   time.Time `dynamodbav:"at,layout=2006-01-02T15:04:05.000Z"`
		Post string    `dynamodbav:"id"`
	}
	m := ap.NewModel("posts")
	posts := ap.NewEntity[post, post](m.Table("posts", ap.Key(ap.S("pk"), ap.S("sk"))), "post", ap.Template("pk", "account:{accountId}"), ap.Template("sk", "post:{at:text24}:{id}"))
	ap.NewQuery[account, time.Time](posts, "by_account", ap.OrderBy("at"))
	h := testkit.Next(t, m, nil, ap.NextOptions{})
	keyshifttest.AnswersAreRight(t, m, testkit.Must(testkit.Folder(h))(t))
	stage := storetest.Deploy(t, &h.Head().Design)
	testkit.OK(t, store.Of(stage.Open(m), posts).Put(t.Context(), post{account{"a1"}, newYear, "p:1"}))
	if got, _ := design.ValueOf(testkit.Items(t, stage.Client, stage.Prefix+"posts")[0]["sk"]); got.Text != "post:2026-01-01T00:00:00.000Z:p:1" {
		t.Errorf("the key is %q", got.Text)
	}
}
