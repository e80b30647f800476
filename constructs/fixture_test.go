package constructs_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"
	"github.com/aws/jsii-runtime-go"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/constructs"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/testkit"
)

// One Node process serves every test, so none may be parallel.
func TestMain(m *testing.M) {
	if os.Getenv(mainEnv) != "" {
		runMain()
		return
	}
	defer jsii.Close()
	m.Run()
}

type book struct {
	ISBN    string `dynamodbav:"isbn"`
	Author  string `dynamodbav:"author"`
	Genre   string `dynamodbav:"genre"`
	Year    int    `dynamodbav:"year"`
	Expires int64  `dynamodbav:"expires"`
}

type (
	isbn struct {
		ISBN string `dynamodbav:"isbn"`
	}
	author struct {
		Author string `dynamodbav:"author"`
	}
	genre struct {
		Genre string `dynamodbav:"genre"`
	}
	authorAndISBN struct {
		author
		isbn
	}
)

// library is one release of a model.
type library struct {
	model             *ap.Model
	table             *ap.Table
	books             ap.AnyEntity
	byAuthor, byGenre ap.Pattern
	changes           ap.Pattern
}

func newLibrary[K any](table string, withGenre bool) library {
	l := library{model: ap.NewModel("library")}
	l.table = l.model.Table("books", ap.NaturalKeys(), ap.Named(table))
	books := ap.NewEntity[book, K](l.table, "book", ap.ItemSize(500), ap.WritesPerSecond(40))
	l.books, l.changes = books, ap.NewFeed(books, "changes")
	l.byAuthor = ap.NewQuery[author, ap.Unordered](books, "by_author", ap.IndexName("author-index"), ap.PerSecond(10), ap.Returns(1))
	if withGenre {
		l.byGenre = ap.NewQuery[genre, int](books, "by_genre", ap.OrderBy("year"), ap.IndexName("genre-index"), ap.PerSecond(200), ap.Returns(1))
	}
	return l
}

// movedLibrary has four steps: the table "first" with author-index; genre-index;
// the table "second", keyed by author, with genre-index; and the contract.
func movedLibrary(t *testing.T) (library, constructs.Project) {
	l := newLibrary[authorAndISBN]("second", true)
	h := next(t, nil, newLibrary[isbn]("first", false).model, ap.NextOptions{})
	h = next(t, h, newLibrary[isbn]("first", true).model, ap.NextOptions{})
	h = next(t, h, l.model, ap.NextOptions{})
	if h = next(t, h, l.model, ap.NextOptions{Contract: true}); len(h) != 4 {
		t.Fatalf("the history has %d steps", len(h))
	}
	return l, project(t, l.model, h)
}

func next(t testing.TB, h design.History, m *ap.Model, o ap.NextOptions) design.History {
	t.Helper()
	return must(m.Next(h, "change", o))(t)
}

// project has the stage "prod".
func project(t testing.TB, m *ap.Model, h design.History) constructs.Project {
	files := must(testkit.Folder(h))(t)
	return constructs.Project{Model: m, History: files, Stages: []design.Stage{{Name: "prod", Account: "111122223333", Region: "eu-west-1"}}}
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		succeed(t, err)
		return v
	}
}

func newApp(t testing.TB, context map[string]any) awscdk.App {
	return awscdk.NewApp(&awscdk.AppProps{Context: &context, Outdir: new(t.TempDir())})
}

func prod(t testing.TB, p constructs.Project, step int) *constructs.Deployment {
	t.Helper()
	return must(p.Deployment(newApp(t, map[string]any{"stage": "prod", "step": fmt.Sprint(step)})))(t)
}

func withOptions(p constructs.Project, o constructs.Options) constructs.Project {
	p.Options = map[string]constructs.Options{"prod": o}
	return p
}

type template struct {
	Parameters map[string]struct {
		Default       string
		AllowedValues []string
	}
	Resources map[string]resource
	text      string
}

type resource struct {
	Type, DeletionPolicy, UpdateReplacePolicy string
	DependsOn                                 []string
	Properties                                map[string]json.RawMessage
}

func templateOf(t *testing.T, stack awscdk.Stack) template {
	t.Helper()
	text := must(json.Marshal(assertions.Template_FromStack(stack, nil).ToJSON()))(t)
	parsed := decode[template](t, text)
	parsed.text = string(text)
	return parsed
}

func decode[T any](t *testing.T, text []byte) T {
	t.Helper()
	var v T
	if err := json.Unmarshal(text, &v); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return v
}

func (tp template) all(kind string) []resource {
	var all []resource
	for _, r := range tp.Resources {
		if r.Type == kind {
			all = append(all, r)
		}
	}
	return all
}

func (tp template) table(t *testing.T, name string) resource {
	t.Helper()
	for _, r := range tp.all("AWS::DynamoDB::Table") {
		if string(r.Properties["TableName"]) == `"`+name+`"` {
			return r
		}
	}
	t.Fatalf("no table %s in %s", name, tp.text)
	return resource{}
}

// has compares properties with JSON whose keys are sorted, and whose strings
// are in single quotes. An empty text means that the property is left out.
func (r resource) has(t *testing.T, want map[string]string) {
	t.Helper()
	for name, text := range want {
		text = strings.Join(strings.Fields(strings.ReplaceAll(text, "'", `"`)), "")
		if got := string(r.Properties[name]); got != text {
			t.Errorf("%s is\n%s, want\n%s", name, cmp.Or(got, "absent"), cmp.Or(text, "absent"))
		}
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
