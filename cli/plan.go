package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/access-patterns/cost"
	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/migrations"
)

func (a *app) plan() *cobra.Command {
	var o migrations.PlanOptions
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what up would do, and how the live tables differ from the design",
		Long: `Show the pending steps, and how the live tables differ from the design. It writes
nothing. A rehearsal keeps to --max-rcu, and assumes --max-wcu in its prediction.
JSON: the fields of migrations.Plan.`,
		Example: `  migrate plan --stage local
  migrate plan --stage prod --rehearse --max-rcu 500`,
		RunE: a.online(func(ctx context.Context, s *session) error {
			p, err := s.runner.Plan(ctx, o)
			if p != nil {
				a.console.Leave(console.Result{
					Data: p, Text: planText(p, err), Findings: slices.Concat(a.unfrozen(s.history), p.Findings),
					Rejects: p.Rejects.File, Rejected: p.Rejects.Count,
				})
			}
			return err
		}, stepExists("--to", &o.To)),
	}
	stepFlag(cmd, &o.To, "to", toUsage)
	a.spillFlag(cmd)
	cmd.Flags().BoolVar(&o.Rehearse, "rehearse", false, "Take the real items through the steps in memory, and predict the time and cost")
	cmd.Flags().BoolVar(&o.ForeignWriters, "foreign-writers", false, "Plan as for up --foreign-writers")
	limitFlags(cmd, &o.Limits)
	return cmd
}

func planText(p *migrations.Plan, err error) string {
	if len(p.Steps) == 0 {
		if err != nil {
			return ""
		}
		return standing(p.Stage, p.Step) + " Nothing is pending.\n"
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%s Pending: %s.\n", standing(p.Stage, p.Step), console.Count(len(p.Steps), "step"))
	for _, s := range p.Steps {
		changes := s.Changes
		if s.Kind == migrations.KindCreate && s.Number > 1 { // The step's own list compares it with a step that this stage skips.
			changes = []string{"Start the stage at this step, with empty tables. No data moves."}
		}
		fmt.Fprintf(&b, "\n%s\n%s", stepTitle(s.Number, s.Name, s.Kind), bullets(changes))
		if s.Kind == migrations.KindSkipped {
			b.WriteString("  A later step supersedes it, so this stage gets its tables and indexes, and no data moves.\n")
		}
		for _, change := range s.Deploy {
			fmt.Fprintf(&b, "  Deploy: %s\n", change)
		}
		for _, text := range s.Deletes {
			fmt.Fprintf(&b, "  Deletes: %s\n", text)
		}
		for _, limit := range s.Transactions {
			fmt.Fprintf(&b, "  Transactions: %s\n", limit.Text)
		}
		if s.TakenBack {
			b.WriteString("  Its cutover was taken back, so `up` stops at ready and waits for `cutover`.\n")
		}
		if s.NeedsRelease {
			b.WriteString("  Release the application first, and then pass --released.\n")
		}
		if s.Kind == migrations.KindMirror {
			b.WriteString("  It stops at ready. `cutover --writers-stopped` then cuts over, and stores hold their writes meanwhile.\n")
		}
		if s.SettleSeconds > 0 {
			fmt.Fprintf(&b, "  It waits %s for earlier writes to land.\n", console.Seconds(s.SettleSeconds))
		}
		if s.NotQuick != "" {
			fmt.Fprintf(&b, "  The quick timing does not shorten that, since %s.\n", s.NotQuick)
		}
		if r := s.Rehearsal; r != nil {
			fmt.Fprintf(&b, "  Rehearsed %s: %s to write, %s refused, %s.\n", console.Count(r.Records, "record"),
				console.Count(r.Written, "item"), console.Number(r.Rejects), console.Count(r.Collisions, "collision"))
			b.WriteString(changesText(r))
			if r.Deleted > 0 {
				fmt.Fprintf(&b, "  It would delete %s.\n", console.Count(r.Deleted, "item"))
			}
			fmt.Fprintf(&b, "  Predicted: %s besides waits, %s, %s on demand.\n", console.Seconds(r.Seconds), units(r.Capacity), cost.Dollars(r.Dollars))
		}
	}
	return b.String()
}

// changesText shows what a rehearsed data step would do to a few records.
func changesText(r *migrations.Rehearsal) string {
	var b strings.Builder
	if r.Changed > 0 {
		fmt.Fprintf(&b, "  It would change %s, such as:\n", console.Count(r.Changed, "record"))
	}
	for _, sample := range r.Samples {
		fmt.Fprintf(&b, "    %s\n", sample.Key)
		for _, d := range sample.Differences {
			fmt.Fprintf(&b, "      %s: %s -> %s\n", strings.ReplaceAll(d.Field, "\n", `\n`), cmp.Or(d.Before, "(none)"), cmp.Or(d.After, "(none)"))
		}
	}
	return b.String()
}
