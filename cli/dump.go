package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/migrations"
)

func (a *app) dump() *cobra.Command {
	var o migrations.DumpOptions
	var output string
	cmd := &cobra.Command{
		Use:   "dump",
		Short: "Write a stage's records to stdout, exactly or as JSON or CSV",
		Long: `Write each record of a stage to stdout once, unmasked, while the application and any
migration go on. "load" takes the default format into a stage at the same or a later
step, and notices if it was cut off. Findings and the summary go to stderr.
JSON, with --output: the fields of migrations.DumpResult.`,
		Example: `  migrate dump --stage local > local.dump
  migrate dump --stage prod --max-rcu 500 | gzip > prod.dump.gz
  migrate dump --stage prod --entity order --format csv > orders.csv`,
	}
	cmd.RunE = a.online(func(ctx context.Context, s *session) (err error) {
		// A finished dump is renamed into place, which would replace a pipe, a device or a link.
		if info, err := os.Lstat(output); err == nil && !info.Mode().IsRegular() {
			return console.Usage("--output must be an ordinary file, and %s is not: leave it out, and redirect stdout", output)
		}
		var out *os.File
		if output == "" {
			out, err = a.console.TakeStdout("--json would print into the dump: add --output FILE or, for records as plain JSON, use --format json")
		} else {
			out, err = os.OpenFile(output+partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		}
		if err != nil {
			return err
		}
		r, err := s.runner.Dump(ctx, out, o)
		_, onlyFindings := errors.AsType[design.Findings](err)
		whole := r != nil && (err == nil || onlyFindings)
		if output != "" {
			if failed := keepIf(whole, out, output); failed != nil {
				return failed
			}
		}
		if whole {
			text := fmt.Sprintf("Dumped %s of stage %s, at step %d, in %s.\n", console.Count(r.Records, "record"), r.Stage, r.Step, console.Seconds(r.Seconds))
			a.console.Leave(console.Result{Data: r, Text: text + byEntity(r.Entities, console.Number), Findings: r.Findings, Rejects: r.Rejects.File, Rejected: r.Rejects.Count})
		}
		return err
	}, namesEntities(cmd, &o.Entities))
	formats := []string{string(migrations.DumpExact), string(migrations.DumpJSON), string(migrations.DumpJSONLines), string(migrations.DumpCSV)}
	cmd.Flags().Var(console.Checked(&o.Format, func(text string) (migrations.DumpFormat, error) {
		if !slices.Contains(formats, text) {
			return "", errors.New("give one of " + strings.Join(formats, ", "))
		}
		return migrations.DumpFormat(text), nil
	}), "format", "Write this `FORMAT`: dump (the default, which is exact), json (a plain array), jsonl (plain JSON lines) or csv")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	cmd.Flags().StringVar(&output, "output", "", "Write to `FILE` instead of stdout; it is replaced only when the dump is whole")
	entitiesFlag(cmd, &o.Entities)
	a.tenantFlag(cmd, &o.Tenant)
	readLimitFlag(cmd, &o.Limits)
	return cmd
}

// partial ends the name of a dump's file until the dump is whole.
const partial = ".partial"

// keepIf closes a file, and gives it the name if it is whole. Otherwise it removes the file.
func keepIf(whole bool, file *os.File, name string) error {
	if err := errors.Join(file.Sync(), file.Close()); err != nil || !whole {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), name)
}
