package cli_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/cli"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/examples/music"
	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
)

// The programs of the scripts: migrate is the sports example's, music the music
// example's, and notes has the patterns that $PATTERNS lists and drops $DROPPED.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"migrate": func() { run(cli.Project{Model: sports.Model, History: sports.HistoryFiles}) },
		"music":   func() { run(cli.Project{Model: music.Model, History: music.HistoryFiles}) },
		"notes":   func() { run(cli.Project{Model: notes(os.Getenv("PATTERNS")), History: fstest.MapFS{}}) },
	})
}

// run gives the program tables of the script's own, on the tests' emulator.
func run(p cli.Project) {
	prefix := os.Getenv("PREFIX")
	p.Stages = []design.Stage{
		{Name: "local", Prefix: prefix},
		{Name: "dev", Prefix: prefix + "dev-", Region: "eu-west-2"},
		{Name: "tf", Prefix: prefix + "tf-", Region: "eu-west-2", Deploy: design.Deploy{Tool: design.Terraform}, Timing: design.Timing{RouteLease: 200 * time.Millisecond, Margin: 50 * time.Millisecond, Landing: 100 * time.Millisecond}},
		{Name: "cfn", Prefix: prefix + "cfn-", Region: "eu-west-2", Deploy: design.Deploy{Tool: design.CloudFormation}},
	}
	if source := os.Getenv("SOURCE"); source != "" {
		p.Stages = append(p.Stages, design.Stage{Name: "source", Prefix: source, Region: "us-east-1"})
	}
	if endpoint := os.Getenv("ENDPOINT"); endpoint != "" {
		os.Args = append(os.Args, "--endpoint", endpoint)
	}
	cli.Main(p)
}

func notes(patterns string) *ap.Model {
	type note struct {
		ID     string `dynamodbav:"id"`
		Author string `dynamodbav:"author"`
		Topic  string `dynamodbav:"topic"`
	}
	type key struct {
		ID string `dynamodbav:"id"`
	}
	type author struct {
		Name string `dynamodbav:"author"`
	}
	type topic struct {
		Name string `dynamodbav:"topic"`
	}
	m := ap.NewModel("notes")
	options := []ap.EntityOption{ap.Count(1000), ap.Dropped(strings.Fields(os.Getenv("DROPPED"))...)}
	e := ap.NewEntity[note, key](m.Table("notes"), "note", options...)
	for _, p := range patterns {
		switch p {
		case 'a':
			ap.NewQuery[author, ap.Unordered](e, "by_author")
		case 'r':
			ap.Rewrite("shout", e, func(_ context.Context, n *note) error {
				n.Topic += "!"
				return nil
			})
		case 't':
			ap.NewQuery[topic, ap.Unordered](e, "by_topic")
		default:
			ap.NewQuery[topic, string](e, "broken", ap.OrderBy("nothing"))
		}
	}
	return m
}

func TestScripts(t *testing.T) {
	t.Parallel()
	endpoint := emulatortest.Endpoint(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true, Cmds: commands(emulatortest.Client(t)),
		Setup: func(env *testscript.Env) error {
			env.Setenv("ENDPOINT", endpoint)
			env.Setenv("PREFIX", emulatortest.Name(t))
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			env.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
			return nil
		},
	})
}
