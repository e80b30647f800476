// Command project is the migrate command of a project that takes over the sports example's EVENT table, and then changes it in a second
// step. Its first argument chooses the change, and the rest are the command's own:
//
//	project in-place|rewrite|purge|quick up ...
//
// With quick, it is the example itself, and its local stage waits as long as a stage on AWS does under the quick timing.
package main

import (
	"context"
	"log"
	"os"
	"testing/fstest"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/cli"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/internal/testkit"
)

type sportAndCountry struct {
	Sport   string `dynamodbav:"sport"`
	Country string `dynamodbav:"country"`
}

func main() {
	model := ap.NewModel("sports")
	events := ap.NewEntity[sports.Event, sports.EventKey](model.Table("events", ap.NaturalKeys(), ap.Named("EVENT")), "event")
	ap.NewQuery[sports.Home, int64](events, "home_events", ap.OrderBy("eventDate"))
	ap.NewQuery[sports.City, int64](events, "city_events", ap.OrderBy("eventDate"), ap.IndexName("City-Index"))
	ap.NewQuery[sports.Team, int64](events, "team_events", ap.AnyOf("team", "homeTeam", "awayTeam"), ap.OrderBy("eventDate"),
		ap.IndexName("AwayTeam-Index"))

	if len(os.Args) < 2 {
		log.Fatal("usage: project in-place|rewrite|purge|quick COMMAND")
	}
	change := os.Args[1]
	os.Args = append(os.Args[:1], os.Args[2:]...)
	switch change {
	case "quick":
		timing := design.Stage{Name: "prod", Timing: design.Timing{Quick: true}}.Waits()
		cli.Main(cli.Project{Model: sports.Model, History: sports.HistoryFiles, Stages: []design.Stage{{Name: design.LocalName, Timing: timing}}})
	case "in-place": // The query needs a new index, whose key every event must be given.
		ap.NewQuery[sportAndCountry, int64](events, "sport_events", ap.OrderBy("eventDate"), ap.IndexName("Sport-Index"))
	case "rewrite":
		ap.Rewrite("hundredfold", events, func(_ context.Context, e *sports.Event) error {
			e.ID *= 100
			return nil
		})
	case "purge":
		ap.Purge("two_sports", events, func(_ context.Context, e sports.Event) (bool, error) {
			return e.Sport == "handball" || e.Sport == "lacrosse", nil
		})
	default:
		log.Fatalf("there is no change %q", change)
	}

	history, err := freeze(model)
	if err != nil {
		log.Fatal(err)
	}
	cli.Main(cli.Project{Model: model, History: history})
}

// freeze returns the files that `new` would write after the example's first step.
func freeze(model *ap.Model) (fstest.MapFS, error) {
	history, err := sports.History()
	if err != nil {
		return nil, err
	}
	if history, err = model.Next(history[:1], "change", ap.NextOptions{}); err != nil {
		return nil, err
	}
	return testkit.Folder(history)
}
