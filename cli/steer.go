package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/access-patterns/cost"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/migrations"
)

func (a *app) cutover() *cobra.Command {
	var o migrations.CutoverOptions
	cmd := &cobra.Command{
		Use:   "cutover",
		Short: "Make the application read the step that is ready, or go back",
		Long: `Make running stores read the layout that "up --hold" left ready. They keep writing both
layouts until a contract step, so --back loses nothing. A mirror cuts over in two parts:
--reads, and then --writers-stopped.
JSON: the fields of migrations.Result.`,
		Example: `  migrate cutover --stage local
  migrate cutover --stage prod --back
  migrate cutover --stage prod --reads
  migrate cutover --stage prod --writers-stopped`,
		RunE: a.online(func(ctx context.Context, s *session) error {
			return a.leaveResult(s.runner.Cutover(ctx, o))
		}, func(design.History) error {
			if o.CloseStream && !o.WritersStopped {
				return console.Usage("--close-stream needs --writers-stopped")
			}
			return nil
		}),
	}
	a.workFlags(cmd, &o.For, &o.Limits)
	flags := cmd.Flags()
	flags.BoolVar(&o.Back, "back", false, "Undo the latest cutover, so that stores read the old layout again")
	flags.BoolVar(&o.NoVerify, "no-verify", false, "Skip comparing the two layouts once more first")
	flags.BoolVar(&o.Reads, "reads", false, "Send queries to a mirror, and leave gets and writes on the old layout")
	flags.BoolVar(&o.WritersStopped, "writers-stopped", false, "Confirm that only stores still write, and cut a mirror over or back; stores hold their writes until both layouts are proved equal")
	flags.BoolVar(&o.CloseStream, "close-stream", false, "With --writers-stopped, replace the table's stream instead of scanning; its consumers must move to the new stream")
	flags.BoolVar(&o.AcceptLoss, "accept-loss", false, "With --back, undo a mirror's cutover although that loses writes")
	cmd.MarkFlagsMutuallyExclusive("reads", "writers-stopped")
	return cmd
}

func (a *app) abort() *cobra.Command {
	var o migrations.AbortOptions
	cmd := &cobra.Command{
		Use:   "abort",
		Short: "Take the stage back to where it was before the latest step began",
		Long: `Take the stage back to where it was before the latest step began. Stores stop writing
that step's layout, and the next "up" starts the step again. For a data step, even a
finished one, it puts back the earlier values of the records that have not changed since.
JSON: the fields of migrations.Result.`,
		Example: "  migrate abort --stage local",
		RunE:    a.online(func(ctx context.Context, s *session) error { return a.leaveResult(s.runner.Abort(ctx, o)) }),
	}
	a.workFlags(cmd, &o.For, &o.Limits)
	cmd.Flags().BoolVar(&o.Leave, "leave", false, leaveUsage)
	cmd.Flags().BoolVar(&o.AcceptLoss, "accept-loss", false, "Go on although some records or writes exist only in the step's layout")
	return cmd
}

func (a *app) pause() *cobra.Command {
	return &cobra.Command{
		Use:     "pause",
		Short:   "Pause the stage's migration, wherever it runs",
		Long:    "Make the running migration, and any later one, wait until \"resume\". The application\nis not affected.\nJSON: stage, paused.",
		Example: "  migrate pause --stage local",
		RunE:    a.setPaused(true, (*migrations.Runner).Pause, "Migrations of stage %s are paused until `migrate resume --stage %[1]s`.\n"),
	}
}

func (a *app) resume() *cobra.Command {
	return &cobra.Command{
		Use:     "resume",
		Short:   "End a pause",
		Long:    "End a pause. A migration that is waiting goes on; if none is, run \"up\" again.\nJSON: stage, paused.",
		Example: "  migrate resume --stage local",
		RunE: a.setPaused(false, (*migrations.Runner).Resume,
			"Migrations of stage %s are not paused. One that is waiting goes on; otherwise run `migrate up --stage %[1]s`.\n"),
	}
}

// setPaused returns the action of pause or resume. The message is formatted with the stage's name.
func (a *app) setPaused(paused bool, call func(*migrations.Runner, context.Context) error, message string) func(*cobra.Command, []string) error {
	type result struct {
		Stage  string `json:"stage"`
		Paused bool   `json:"paused"`
	}
	return a.online(func(ctx context.Context, s *session) error {
		if err := call(s.runner, ctx); err != nil {
			return err
		}
		a.console.Leave(console.Result{Data: result{s.stage.Name, paused}, Text: fmt.Sprintf(message, s.stage.Name)})
		return nil
	})
}

func (a *app) limit() *cobra.Command {
	type result struct {
		Stage  string            `json:"stage"`
		Limits migrations.Limits `json:"limits"`
	}
	var l migrations.Limits
	cmd := &cobra.Command{
		Use:   "limit",
		Short: "Change how much capacity a running migration may use",
		Long: `Change the caps of the running migration, wherever it runs, until it ends. A cap that
you do not name stays as it is.
JSON: stage, limits.`,
		Example: `  migrate limit --stage prod --max-wcu 500
  migrate limit --stage prod --max-wcu 0 --max-rcu 0`,
	}
	limitFlags(cmd, &l)
	cmd.MarkFlagsOneRequired("max-wcu", "max-rcu")
	cmd.RunE = a.online(func(ctx context.Context, s *session) error {
		status, err := s.runner.Status(ctx)
		if err != nil {
			return err
		}
		if !cmd.Flags().Changed("max-wcu") {
			l.MaxWCU = status.Limits.MaxWCU
		}
		if !cmd.Flags().Changed("max-rcu") {
			l.MaxRCU = status.Limits.MaxRCU
		}
		if err := s.runner.SetLimits(ctx, l); err != nil {
			return err
		}
		a.console.Leave(console.Result{Data: result{s.stage.Name, l}, Text: limitsText(l)})
		return nil
	})
	return cmd
}

func limitsText(l migrations.Limits) string {
	describe := func(units float64) string {
		if units == 0 {
			return "not capped"
		}
		return "capped at " + cost.Count(units) + " units a second"
	}
	return fmt.Sprintf("Writes are %s, and reads are %s.\n", describe(l.MaxWCU), describe(l.MaxRCU))
}
