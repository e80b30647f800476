package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/migrations"
)

func (a *app) load() *cobra.Command {
	o := migrations.LoadOptions{Stages: a.project.Stages}
	cmd := &cobra.Command{
		Use:   "load PATH...",
		Short: "Write records from a dump, JSON, CSV or an S3 export",
		Long: `Write records from a dump, plain JSON, CSV, DynamoDB JSON or an S3 export, gzipped or not;
a PATH of - is standard input. A record replaces the one with its key. What cannot be
written is reported with its line, and the rest is still written.
JSON: the fields of migrations.LoadResult.`,
		Example: `  migrate load --stage local events.csv
  migrate load --stage dev --max-wcu 500 export/
  aws dynamodb scan --table-name old | migrate load --stage dev --entity event -`,
		Args: func(_ *cobra.Command, args []string) error {
			if o.Paths = args; len(args) == 0 {
				return errors.New("name a file or folder to load, or - for standard input")
			}
			return nil
		},
		RunE: a.online(func(ctx context.Context, s *session) error {
			if slices.Contains(o.Paths, "-") {
				o.Input = interruptible(ctx, os.Stdin)
			}
			r, err := s.runner.Load(ctx, o)
			if r != nil {
				a.console.Leave(console.Result{Data: r, Text: loadText(r), Findings: r.Findings, Rejects: r.Rejects.File, Rejected: r.Rejects.Count})
			}
			return err
		}, func(design.History) error { return allExist(o.Paths) }),
	}
	cmd.Flags().StringVar(&o.Table, "table", "", "The items come from the table `NAME`")
	cmd.Flags().StringVar(&o.Entity, "entity", "", "The items are records of the entity `ID`; from a dump, load only those")
	limitFlags(cmd, &o.Limits)
	return cmd
}

// allExist keeps a mistyped path from leaving the other files loaded.
func allExist(paths []string) error {
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil && path != "-" {
			return fmt.Errorf("cannot load %s: %w", path, errors.Unwrap(err))
		}
	}
	return nil
}

// interruptible returns a reader that stops waiting for in when ctx ends.
func interruptible(ctx context.Context, in io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, in)
		w.CloseWithError(err)
	}()
	return r
}

func loadText(r *migrations.LoadResult) string {
	text := fmt.Sprintf("Wrote %s to stage %s in %s.", console.Count(r.Written, "record"), r.Stage, console.Seconds(r.Seconds))
	if r.Copies > 0 {
		text += fmt.Sprintf(" Further copies of them in the input: %s.", console.Number(r.Copies))
	}
	if r.Skipped > 0 {
		text += fmt.Sprintf(" Skipped %s that you did not ask for, or that a later step deletes.", console.Count(r.Skipped, "record"))
	}
	if r.Refused > 0 {
		text += fmt.Sprintf(" Refused %s.", console.Count(r.Refused, "item"))
	}
	return text + "\n" + byEntity(r.Entities, console.Number)
}

// byEntity returns an indented line for each entity.
func byEntity[V any](values map[string]V, describe func(V) string) (text string) {
	for _, id := range slices.Sorted(maps.Keys(values)) {
		text += fmt.Sprintf("  %s: %s\n", id, describe(values[id]))
	}
	return text
}

func entitiesFlag(cmd *cobra.Command, ids *[]string) {
	cmd.Flags().StringSliceVar(ids, "entity", nil, "Take only the records of the entity `ID`; repeat the flag for several")
}

func (a *app) tenantFlag(cmd *cobra.Command, tenant **migrations.Tenant) {
	cmd.Flags().Var(console.Checked(tenant, func(name string) (*migrations.Tenant, error) {
		if name == "" || a.project.Model == nil {
			return nil, errors.New("give the value of the model's tenant field")
		}
		t := &migrations.Tenant{Name: name, Fields: map[string]string{}}
		for _, e := range decl.Of(a.project.Model, nil).Entities {
			if e.Tenant != "" {
				t.Fields[e.ID] = e.Tenant
			}
		}
		return t, nil
	}), "tenant", "Take only the records of the tenant `NAME`; whole tables are read all the same")
}

// namesEntities refuses an empty --entity, so that a script's unset variable does not select everything.
func namesEntities(cmd *cobra.Command, ids *[]string) func(design.History) error {
	return func(design.History) error {
		if cmd.Flags().Changed("entity") && len(*ids) == 0 {
			return console.Usage("--entity needs the ID of an entity")
		}
		return nil
	}
}
