package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/cmd/keyshift/internal/demo"
	"github.com/keyshift-dev/keyshift/internal/console"
)

func demoCommand(c *console.Console) *cobra.Command {
	var endpoint string
	var events int
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Migrate a table while an application writes to it, without reaching AWS",
		Long: `Move a table of sports events to new keys while an application writes to it, and check
that no write is lost. It runs on Keyshift's emulator, in memory.
With --endpoint it makes tables of its own there, and deletes them.
JSON: events, requests_before, requests_after, writes_acknowledged, writes_failed, writes_lost,
slowest_write_seconds, seconds.`,
		Example: `  keyshift demo
  keyshift demo --endpoint http://localhost:8000`,
		Args: console.NoArguments, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: c.Action(func(ctx context.Context, _ []string) error {
			if events < demo.MinEvents || events > demo.MaxEvents {
				return console.Usage("--events takes a number from %d to %d", demo.MinEvents, demo.MaxEvents)
			}
			return demo.Run(ctx, c, endpoint, events)
		}),
	}
	cmd.Flags().Var(console.URL(&endpoint), "endpoint", "use the DynamoDB emulator at this `URL`")
	cmd.Flags().IntVar(&events, "events", 600, fmt.Sprintf("start with `N` events in the table, from %d to %d", demo.MinEvents, demo.MaxEvents))
	return cmd
}
