// Command inplace is the migrate command of a project that takes the sports example's EVENT table, and adds a query by
// sport and country. That needs a new index, whose key every event must be given.
package main

import (
	"log"
	"testing/fstest"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/cli"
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
	ap.NewQuery[sportAndCountry, int64](events, "sport_events", ap.OrderBy("eventDate"), ap.IndexName("Sport-Index"))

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
	if history, err = model.Next(history[:1], "by_sport", ap.NextOptions{}); err != nil {
		return nil, err
	}
	return testkit.Folder(history)
}
