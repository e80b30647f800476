package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/migrations"
)

func (a *app) up() *cobra.Command {
	var o migrations.UpOptions
	var wait bool
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Apply the pending steps, or resume where a run stopped",
		Long: `Apply the pending steps while the application runs: move the data, verify it, and cut
over. You can stop it at any point and run it again, from any machine.
JSON: the fields of migrations.Result.`,
		Example: `  migrate up --stage local
  migrate up --stage prod --deploy --for 50m --max-wcu 2000
  migrate up --stage prod --hold          # then: migrate cutover --stage prod
  migrate up --stage prod --foreign-writers --follow`,
		RunE: a.online(func(ctx context.Context, s *session) error {
			up := s.runner.Up
			if wait {
				up = func(ctx context.Context, o migrations.UpOptions) (*migrations.Result, error) {
					return a.upWaiting(ctx, s, o)
				}
			}
			r, err := up(ctx, o)
			return a.leaveResult(r, err, a.unfrozen(s.history)...)
		}, stepExists("--to", &o.To), stepExists("--released-step", &o.ReleasedStep), a.deployNeedsCDK(&o.Deploy)),
	}
	a.workFlags(cmd, &o.For, &o.Limits)
	stepFlag(cmd, &o.To, "to", toUsage)
	stepFlag(cmd, &o.ReleasedStep, "released-step", "Like --released, but only for the steps up to `N`")
	flags := cmd.Flags()
	flags.BoolVar(&o.Deploy, "deploy", false, "Run cdk deploy for each pending step, or for the current step if none is pending")
	flags.BoolVar(&wait, "wait", false, "When the tables need a change, print what to apply and wait for it, instead of exiting 4")
	flags.BoolVar(&o.Leave, "leave", false, leaveUsage)
	flags.BoolVar(&o.Hold, "hold", false, "Stop before the cutover, and exit 4")
	flags.BoolVar(&o.Released, "released", false, "Confirm that every running application has the release that froze these steps")
	flags.BoolVar(&o.ForeignWriters, "foreign-writers", false, "Say that programs other than the store write these tables, so data moves through a mirror; the ledger remembers it")
	flags.BoolVar(&o.NoForeignWriters, "no-foreign-writers", false, "Make the ledger forget --foreign-writers")
	flags.BoolVar(&o.Follow, "follow", false, "Keep a mirror up to date once it is ready, until it is cut over or aborted")
	flags.BoolVar(&o.AcceptLoss, "accept-loss", false, "Go on although that may lose writes made to an old layout, or delete much of a new one")
	cmd.MarkFlagsMutuallyExclusive("foreign-writers", "no-foreign-writers")
	return cmd
}

const leaveUsage = "Exit 4 instead of sitting out a wait of over two minutes; the time counts with no runner, and the message says when to come back"

func (a *app) baseline() *cobra.Command {
	var o migrations.BaselineOptions
	cmd := &cobra.Command{
		Use:   "baseline",
		Short: "Adopt tables that already hold items, or rebuild a lost ledger",
		Long: `Record a step as applied, once the live tables and every item in them fit it. Use it to
adopt existing tables, after restoring a table from a backup, or when the ledger is lost
or damaged. It reads every item and changes none.
JSON: the fields of migrations.Result.`,
		Example: `  migrate baseline --stage local --endpoint http://localhost:8000
  migrate baseline --stage prod --deploy --max-rcu 500
  migrate baseline --stage prod --to 3    # the ledger was lost at step 3`,
		RunE: a.online(func(ctx context.Context, s *session) error {
			r, err := s.runner.Baseline(ctx, o)
			return a.leaveResult(r, err, a.unfrozen(s.history)...)
		}, stepExists("--to", &o.To), a.deployNeedsCDK(&o.Deploy)),
	}
	readLimitFlag(cmd, &o.Limits)
	stepFlag(cmd, &o.To, "to", "The tables are at step `N` (default the step that the ledger shows, or else the first)")
	cmd.Flags().BoolVar(&o.Deploy, "deploy", false, "Run cdk deploy to create the stage's ledger")
	cmd.Flags().BoolVar(&o.AcceptLoss, "accept-loss", false, "Adopt the step although some records exist only in another step's layout")
	cmd.Flags().BoolVar(&o.RewritesPending, "rewrites-pending", false, "No rewrite after the step has changed a record, so up is to run them")
	return cmd
}
