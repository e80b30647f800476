package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/gateway"
	"github.com/keyshift-dev/keyshift/internal/gateway/server"
)

func gatewayCommand(c *console.Console) *cobra.Command {
	var f server.Flags
	var config gateway.Config
	var endpoint string
	cmd := &cobra.Command{
		Use:   "gateway --model NAME --stage NAME --speaks N",
		Short: "Let programs in any language run through a migration, with no project at hand",
		Long: server.Help + `It reads the layout from the stage's ledger, and refuses a write that needs a Go function.
JSON: endpoint.`,
		Example: `  keyshift gateway --model orders --stage prod --speaks 1
  keyshift gateway --model orders --stage local --endpoint http://127.0.0.1:8000 --speaks 1`,
		Args: console.NoArguments, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: c.Action(func(ctx context.Context, _ []string) (err error) {
			switch {
			case f.Probe:
				return f.Check(ctx)
			case config.Model == "" || config.Stage.Name == "":
				return console.Usage("give --model and --stage")
			case config.Stage.Local() && endpoint == "":
				return console.Usage("the stage local needs the --endpoint of an emulator")
			}
			if err := f.Prepare(endpoint); err != nil {
				return err
			}
			if config.AWS = emulator.Config(endpoint); !config.Stage.Local() {
				config.AWS, err = console.UserConfig(ctx, "", endpoint)
			}
			if errors.Is(err, console.ErrNoRegion) {
				return errors.New("no Region is set: set AWS_REGION")
			} else if err != nil {
				return err
			}
			return f.Run(ctx, c, config)
		}),
	}
	f.Add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&config.Model, "model", "", "The `NAME` of the model")
	flags.StringVar(&config.Stage.Name, "stage", "", "The `NAME` of the stage")
	flags.StringVar(&config.Stage.Prefix, "prefix", "", "The stage's tables begin with this `TEXT` (default the stage's name and a hyphen)")
	flags.StringToStringVar(&config.Stage.Tables, "tables", nil, "A `LIST` of name=physical, for the tables that the stage names otherwise")
	flags.Var(console.URL(&endpoint), "endpoint", "Send requests to this `URL`, such as an emulator's")
	return cmd
}
