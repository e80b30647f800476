package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/cmd/keyshift/internal/scaffold"
	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/internal/importer"
)

func initCommand(c *console.Console) *cobra.Command {
	var o scaffold.Options
	var from source
	cmd := &cobra.Command{
		Use:   "init DIR --module PATH",
		Short: "Write a small working project",
		Long: `Write a project: declarations, their frozen history, a CDK app, a migrate command,
tests and a release workflow. It overwrites nothing.

Keyshift is not published, so the project gets a copy of its source: the one that came
with this program, or that of a git URL. With --replace DIR it points at that clone.
JSON: dir, module, model, keyshift, files.`,
		Example: `  keyshift init orders --module example.com/orders
  keyshift init orders --module example.com/orders --replace ../keyshift
  keyshift init events --module example.com/events --table EVENT   # adopts a live table`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" || o.Module == "" {
				return errors.New("name one folder, and the project's Go module with --module")
			}
			o.Dir = args[0]
			return from.check()
		},
		RunE: c.Action(func(ctx context.Context, _ []string) error {
			next := tryOrders
			if from.given() {
				next, o.Declarations = adoptTables, func(model string) (string, error) {
					r, err := from.declarations(ctx, c, importer.Options{Model: model})
					if err != nil {
						return "", err
					}
					return r.Go, nil
				}
			}
			r, err := scaffold.Write(ctx, o)
			if err == nil {
				c.Leave(console.Result{Data: r, Text: fmt.Sprintf(written, r.Module, r.Dir, r.Keyshift) + next})
			}
			return err
		}),
	}
	module := console.Checked(&o.Module, func(path string) (string, error) { return path, scaffold.CheckModule(path) })
	cmd.Flags().Var(module, "module", "the `PATH` of the project's Go module")
	cmd.Flags().StringVar(&o.Replace, "replace", "", "use the clone of Keyshift in `DIR`, or copy the one at a git URL")
	cmd.Flags().StringArrayVar(&from.files, "import", nil, "declare the tables that `FILE` defines, as import does; repeat it for more")
	from.flags(cmd)
	return cmd
}

const written = `Wrote %s to %s, with Keyshift from %s.
The declarations are in model/model.go. In that folder, run:

`

const adoptTables = `  go tool migrate new adopt
  go tool migrate baseline --stage NAME    # for an emulator: --stage local --endpoint URL
`

const tryOrders = `  go test ./...
  go tool migrate up --stage local
  go tool migrate load --stage local orders.json
`
