package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/gateway"
	"github.com/keyshift-dev/keyshift/internal/gateway/server"
)

func (a *app) gateway() *cobra.Command {
	var f server.Flags
	serve := a.online(func(ctx context.Context, s *session) error {
		model := a.project.Model
		return f.Run(ctx, a.console, gateway.Config{AWS: s.aws, Model: model.Name(), Stage: s.stage, History: s.history, Transforms: model.Transforms()})
	}, func(design.History) error { return f.Prepare(a.endpoint) }, stepExists("--speaks", &f.Speaks))
	cmd := &cobra.Command{
		Use:   "gateway --speaks N",
		Short: "Let programs in any language run through a migration, unchanged",
		Long:  server.Help + "JSON: endpoint.",
		Example: `  migrate gateway --stage local --speaks 1
  migrate gateway --stage prod --speaks 2 --port 8002`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.Probe {
				return a.console.Action(func(ctx context.Context, _ []string) error { return f.Check(ctx) })(cmd, args)
			}
			return serve(cmd, args)
		},
	}
	f.Add(cmd)
	return cmd
}
