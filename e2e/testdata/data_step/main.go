// Command data_step is the sports example with a rewrite and a purge at the end of its history. It is
// both the project's migrate command and, under Lambda, its worker.
package main

import (
	"context"
	"log"
	"os"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/cli"
	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations/fanout/worker"
)

func main() {
	ap.Purge("fourths", sports.Events, func(_ context.Context, e sports.Event) (bool, error) { return e.ID%4 == 0, nil })
	ap.Rewrite("hundredfold", sports.Events, func(_ context.Context, e *sports.Event) error {
		e.ID *= 100
		return nil
	})
	history, err := sports.History()
	if err == nil {
		history, err = sports.Model.Next(history, "data", ap.NextOptions{})
	}
	if err != nil {
		log.Fatal(err)
	}
	files, err := testkit.Folder(history)
	if err != nil {
		log.Fatal(err)
	}
	if os.Getenv("AWS_LAMBDA_RUNTIME_API") != "" {
		worker.Main(worker.Project{Model: sports.Model, History: files, Stages: sports.Stages})
	}
	cli.Main(cli.Project{Model: sports.Model, History: files, Stages: sports.Stages})
}
