package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/importer"
	"github.com/keyshift-dev/keyshift/internal/importer/live"
	"github.com/keyshift-dev/keyshift/internal/importer/sources"
	"github.com/keyshift-dev/keyshift/internal/importer/tree"
)

// source holds the flags that import and init share: where tables are defined, and where their items are.
type source struct {
	files, tables, items []string
	endpoint             string
	samples              int
	// settings holds each --var as it was typed, and check reads them into vars.
	settings []string
	vars     tree.Vars
}

func (s *source) flags(cmd *cobra.Command) {
	const usual = 1000
	s.samples, s.vars.Values = usual, map[string]string{}
	flags := cmd.Flags()
	flags.StringArrayVar(&s.tables, "table", nil, "import the live table with this `NAME`; repeat it for more")
	flags.Var(console.URL(&s.endpoint), "endpoint", "look for that table in the DynamoDB emulator at this `URL`")
	flags.StringArrayVar(&s.items, "items", nil, "take sample items from the DynamoDB JSON at `PATH`; for several tables, repeat it as TABLE=PATH")
	flags.Var(console.Checked(&s.samples, parseSamples), "samples", fmt.Sprintf("read at most `N` items of each table, from 1 to %d (default %d)", importer.MaxSamples, usual))
	flags.StringArrayVar(&s.settings, "var", nil, "give a file's parameter or variable a value, as `NAME=VALUE`; repeat it for more")
}

func parseSamples(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > importer.MaxSamples {
		return 0, fmt.Errorf("give a number from 1 to %d", importer.MaxSamples)
	}
	return n, nil
}

func (s *source) given() bool { return len(s.files)+len(s.tables) > 0 }

func (s *source) check() error {
	for _, text := range s.settings {
		name, value, found := strings.Cut(text, "=")
		if _, twice := s.vars.Values[name]; twice || !found || name == "" {
			return errors.New("write each --var as NAME=VALUE, and each name once")
		}
		s.vars.Values[name] = value
	}
	switch {
	case len(s.files) > 0 && s.tables != nil:
		return errors.New("name a file or a live table, not both")
	case slices.Contains(s.tables, ""), len(slices.Compact(slices.Sorted(slices.Values(s.tables)))) < len(s.tables):
		return errors.New("give each --table a name, and each name once")
	case s.endpoint != "" && s.tables == nil:
		return errors.New("--endpoint is for --table")
	case s.items != nil && len(s.files) == 0:
		return errors.New("--items is for a file that describes their table")
	case len(s.vars.Values) > 0 && len(s.files) == 0:
		return errors.New("--var is for a file that has parameters or variables")
	}
	return nil
}

// declarations imports the tables, and says on stderr what came of it.
func (s *source) declarations(ctx context.Context, c *console.Console, o importer.Options) (*importer.Result, error) {
	tables, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	for _, path := range s.items {
		if err := sources.ReadItems(tables, path, s.samples); err != nil {
			return nil, err
		}
	}
	r, err := tables.Declarations(o)
	if err != nil {
		return nil, err
	}
	for _, text := range tables.Skipped {
		c.Note("TODO: %s", text)
	}
	for _, name := range s.vars.Unused() {
		c.Note("--var %s changed nothing: no table depends on that name.", name)
	}
	c.Note("Imported %s from %s. Entities: %d. Patterns: %d. TODOs: %d.",
		console.Count(len(r.Tables), "table"), console.Count(r.Samples, "sample item"), len(r.Entities), len(r.Patterns), len(r.Todo))
	return r, nil
}

func (s *source) read(ctx context.Context) (*importer.Source, error) {
	if s.tables == nil {
		return sources.Read(s.files, &s.vars)
	}
	// An emulator is reached as the local stage reaches it, with none of the user's AWS settings.
	settings := emulator.Config(s.endpoint)
	if s.endpoint == "" {
		var err error
		if settings, err = console.UserConfig(ctx, "", ""); errors.Is(err, console.ErrNoRegion) {
			return nil, fmt.Errorf("%w: set AWS_REGION, or name an emulator with --endpoint", err)
		} else if err != nil {
			return nil, err
		}
	}
	return live.Describe(ctx, dynamodb.NewFromConfig(settings), s.samples, s.tables...)
}
