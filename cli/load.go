package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
	"github.com/keyshift-dev/keyshift/internal/load"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/migrations"
)

type loadOptions struct {
	paths         []string
	table, entity string
	limits        migrations.Limits
}

// standardInput is the path that stands for it.
const standardInput = "-"

func (a *app) load() *cobra.Command {
	var o loadOptions
	cmd := &cobra.Command{
		Use:   "load PATH...",
		Short: "Write items from DynamoDB JSON, as the application would",
		Long: `Write items from DynamoDB JSON: JSON lines, scan output, batch-write requests or an
S3 export, gzipped or not. A PATH of - is standard input. An item may be a bare record,
or be in the layout of any step; it replaces the record with its key. What cannot be
written is a finding, and the rest is still written.`,
		Example: `  migrate load --stage local events.json.gz
  migrate load --stage dev --max-wcu 500 export/
  aws dynamodb scan --table-name old | migrate load --stage dev --entity event -`,
		Args: func(_ *cobra.Command, args []string) error {
			if o.paths = args; len(args) == 0 {
				return errors.New("name a file or folder to load, or - for standard input")
			}
			return nil
		},
		RunE: a.online(func(ctx context.Context, s *session) error { return a.runLoad(ctx, s, o) },
			func(design.History) error { return allExist(o.paths) }),
	}
	cmd.Flags().StringVar(&o.table, "table", "", "The items come from the table `NAME`")
	cmd.Flags().StringVar(&o.entity, "entity", "", "The items are records of the entity `ID`")
	limitFlags(cmd, &o.limits)
	return cmd
}

func allExist(paths []string) error {
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil && path != standardInput {
			return fmt.Errorf("cannot load %s: %w", path, errors.Unwrap(err))
		}
	}
	return nil
}

type loadResult struct {
	Stage string `json:"stage"`
	*load.Result
	Seconds float64 `json:"seconds"`
}

func (a *app) runLoad(ctx context.Context, s *session, o loadOptions) error {
	if err := s.runner.CheckLoad(ctx); err != nil {
		return err
	}
	pacer := pace.New(dynamodb.NewFromConfig(s.aws))
	pacer.SetCaps(pace.Caps{WCU: o.limits.MaxWCU, RCU: o.limits.MaxRCU})
	began := time.Now()
	r, err := load.Run(ctx, load.Config{
		Client: pacer.Client(), Model: a.project.Model.Name(), History: s.history, Transforms: a.project.Model.Transforms(),
		Stage: s.stage, Stages: a.project.Stages, Table: o.table, Entity: o.entity, WorkDir: workDir(),
		Progress: func(written int64) {
			if seconds := time.Since(began).Seconds(); seconds > 1 {
				a.console.Progress(console.Progress{Task: "load", Done: written, Rate: float64(written) / seconds, Waiting: pacer.Waiting()})
			}
		},
		Waiting: func(reason string) { a.console.Progress(console.Progress{Task: "load", Waiting: reason}) },
	}, items(ctx, o.paths))
	if errors.Is(err, load.ErrScope) {
		return console.Usage("%v", err)
	}
	if r != nil {
		result := loadResult{Stage: s.stage.Name, Result: r, Seconds: time.Since(began).Seconds()}
		a.console.Leave(console.Result{Data: result, Text: result.text(), Findings: r.Findings, Rejects: r.Rejects.File, Rejected: r.Rejects.Count})
	}
	return err
}

func items(ctx context.Context, paths []string) iter.Seq2[itemfile.Record, error] {
	return func(yield func(itemfile.Record, error) bool) {
		for _, path := range paths {
			read := itemfile.Read(path)
			if path == standardInput {
				read = itemfile.ReadStream("stdin", interruptible(ctx, os.Stdin))
			}
			for item, err := range read {
				if !yield(item, err) {
					return
				}
			}
		}
	}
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

func (r loadResult) text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Wrote %s to stage %s in %s.", console.Count(r.Written, "record"), r.Stage, console.Seconds(r.Seconds))
	if r.Copies > 0 {
		fmt.Fprintf(&b, " Further copies of them in the input: %s.", console.Number(r.Copies))
	}
	if r.Refused > 0 {
		fmt.Fprintf(&b, " Refused %s.", console.Count(r.Refused, "item"))
	}
	b.WriteString("\n")
	for _, id := range slices.Sorted(maps.Keys(r.Entities)) {
		fmt.Fprintf(&b, "  %s: %s\n", id, console.Number(r.Entities[id]))
	}
	return b.String()
}
