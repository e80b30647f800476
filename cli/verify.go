package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/migrations"
)

func (a *app) verify() *cobra.Command {
	var o migrations.VerifyOptions
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check every item against the stage's design",
		Long: `Read every item and check it against the stage's design. While the stage keeps two
layouts, also compare them. It writes nothing, and can run beside a migration.
JSON: the fields of migrations.Verification.`,
		Example: `  migrate verify --stage local
  migrate verify --stage prod --max-rcu 500`,
		RunE: a.online(func(ctx context.Context, s *session) error {
			v, err := s.runner.Verify(ctx, o)
			if v != nil {
				a.console.Leave(console.Result{Data: v, Text: verifyText(v, err), Findings: v.Findings, Rejects: v.Rejects.File, Rejected: v.Rejects.Count})
			}
			return err
		}),
	}
	readLimitFlag(cmd, &o.Limits)
	a.spillFlag(cmd)
	return cmd
}

func verifyText(v *migrations.Verification, err error) string {
	verdict := "all are right"
	if v.Findings.Err() != nil {
		verdict = console.Count(max(v.Rejects.Count, int64(len(v.Findings))), "finding")
	} else if err != nil {
		return ""
	}
	return fmt.Sprintf("%s Checked %s in %s: %s. %s\n", standing(v.Stage, v.Step),
		console.Count(v.Records, "record"), console.Count(v.Items, "item"), verdict, spent(v.Seconds, v.Capacity))
}
