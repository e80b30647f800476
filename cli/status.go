package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/migrations"
)

func (a *app) status() *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show where a stage stands, and why it waits",
		Long: `Show a stage's steps, how far its migration has come, and what it waits for. It writes
nothing, and exits 3 if the ledger is damaged or a table or index is missing.
JSON: the fields of migrations.Status.`,
		Example: `  migrate status --stage local
  migrate status --stage prod --check`,
		RunE: a.online(func(ctx context.Context, s *session) error {
			status, err := s.runner.Status(ctx)
			if err != nil {
				return err
			}
			unfrozen := a.unfrozen(s.history)
			for i := range unfrozen {
				unfrozen[i].Warning = !check
			}
			found := slices.Concat(unfrozen, status.Findings)
			a.console.Leave(console.Result{Data: status, Text: statusText(status), Findings: found})
			if check && !status.Current && found.Err() == nil {
				return behind(status)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&check, "check", false, "Gate a release: exit 4 while the stage is behind the history, and 3 if the history is behind the declarations")
	return cmd
}

// behind returns the error of `status --check` for a stage that still has work to do.
func behind(s *migrations.Status) error {
	w := &migrations.WaitingError{
		For: migrations.AwaitUp, Step: s.Head,
		Reason: fmt.Sprintf("stage %s has not finished step %d", s.Stage, s.Head), Next: "run `migrate up --stage " + s.Stage + "`",
	}
	if m := s.Migration; m != nil && m.Next != "" {
		w.Next = m.Next
	}
	return w
}

func statusText(s *migrations.Status) string {
	var b strings.Builder
	if s.Current {
		fmt.Fprintf(&b, "%s It is up to date.\n", standing(s.Stage, s.Step))
	} else {
		fmt.Fprintf(&b, "%s The history ends at step %d.\n", standing(s.Stage, s.Step), s.Head)
	}
	steps := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, step := range s.Steps {
		fmt.Fprintf(steps, "  %d\t%s\t%s", step.Number, step.Name, step.State)
		if !step.Applied.IsZero() {
			fmt.Fprintf(steps, " %s", clock(step.Applied))
		}
		fmt.Fprintln(steps)
	}
	_ = steps.Flush() // A builder takes every write.
	if m := s.Migration; m != nil {
		fmt.Fprintf(&b, "%s is in phase %s.\n", stepTitle(m.Step, m.Name, m.Kind), m.Phase)
		b.WriteString(mirrorText(m.Mirror))
		if m.Waiting != "" {
			fmt.Fprintf(&b, "  Waiting: %s\n", m.Waiting)
		}
		if m.Next != "" {
			fmt.Fprintf(&b, "  Next: %s\n", m.Next)
		}
	}
	if r := s.Runner; r != nil {
		fmt.Fprintf(&b, "Runner %s began at %s, and was last seen at %s.\n", r.Holder, clock(r.Since), clock(r.Seen))
		if r.Progress.Phase != "" {
			fmt.Fprintf(&b, "  %s\n", progressOf(r.Progress))
		}
	}
	if s.Limits != (migrations.Limits{}) {
		b.WriteString(limitsText(s.Limits))
	}
	if s.Paused {
		fmt.Fprintf(&b, "Migrations are paused until `migrate resume --stage %s`.\n", s.Stage)
	}
	if s.CanGoBack {
		fmt.Fprintf(&b, "`migrate cutover --back --stage %s` would undo step %d.\n", s.Stage, s.Step)
	}
	return b.String()
}

func mirrorText(m *migrations.MirrorStatus) string {
	if m == nil {
		return ""
	}
	text := "  Lag: not known yet\n"
	if m.LagSeconds != nil {
		text = fmt.Sprintf("  Lag: about %s\n", time.Duration(*m.LagSeconds*float64(time.Second)).Round(time.Second))
	}
	if m.Reads {
		text += "  Queries read the mirror. Gets and writes use the old layout.\n"
	}
	return text
}

func clock(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
