package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/importer"
	"github.com/keyshift-dev/keyshift/internal/importer/live"
	"github.com/keyshift-dev/keyshift/internal/importer/sources"
)

// source is where the flags of import and init say that tables are described.
type source struct {
	file, endpoint, items string
	tables                []string
	samples               int
}

func (s *source) flags(cmd *cobra.Command) {
	const usual = 1000
	s.samples = usual
	flags := cmd.Flags()
	flags.StringArrayVar(&s.tables, "table", nil, "import the live table with this `NAME`; repeat it for more")
	flags.Var(console.URL(&s.endpoint), "endpoint", "look for that table in the DynamoDB emulator at this `URL`")
	flags.StringVar(&s.items, "items", "", "take sample items from the DynamoDB JSON at `PATH`")
	flags.Var(console.Checked(&s.samples, parseSamples), "samples", fmt.Sprintf("read at most `N` items of --table or --items (default %d)", usual))
}

func parseSamples(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > importer.MaxSamples {
		return 0, fmt.Errorf("give a number from 1 to %d", importer.MaxSamples)
	}
	return n, nil
}

func (s *source) given() bool { return s.file != "" || s.tables != nil }

func (s *source) check() error {
	switch {
	case s.file != "" && s.tables != nil:
		return errors.New("name a file or a live table, not both")
	case slices.Contains(s.tables, ""), len(slices.Compact(slices.Sorted(slices.Values(s.tables)))) < len(s.tables):
		return errors.New("give each --table a name, and each name once")
	case s.endpoint != "" && s.tables == nil:
		return errors.New("--endpoint is for --table")
	case s.items != "" && s.file == "":
		return errors.New("--items is for a file that describes their table")
	}
	return nil
}

// declarations imports the tables, and says on stderr what came of it.
func (s *source) declarations(ctx context.Context, c *console.Console, o importer.Options) (*importer.Result, error) {
	tables, err := s.read(ctx)
	if err == nil && s.items != "" {
		err = sources.ReadItems(tables, s.items, s.samples)
	}
	if err != nil {
		return nil, err
	}
	r, err := tables.Declarations(o)
	if err != nil {
		return nil, err
	}
	c.Note("Imported %s from %s. Entities: %d. Patterns: %d. Comments marked TODO: %d.",
		console.Count(len(r.Tables), "table"), console.Count(r.Samples, "sample item"), len(r.Entities), len(r.Patterns), len(r.Todo))
	return r, nil
}

func (s *source) read(ctx context.Context) (_ *importer.Source, err error) {
	if s.tables != nil {
		client, err := s.client(ctx)
		if err != nil {
			return nil, err
		}
		return live.Describe(ctx, client, s.samples, s.tables...)
	}
	in := os.Stdin
	if s.file != "-" {
		if in, err = os.Open(s.file); err != nil {
			return nil, err
		}
		defer in.Close()
	}
	tables, err := sources.Read(in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Name(), err)
	}
	return tables, nil
}

// client reaches an emulator as the local stage does, with none of the user's settings.
func (s *source) client(ctx context.Context) (*dynamodb.Client, error) {
	if s.endpoint != "" {
		return dynamodb.NewFromConfig(emulator.Config(s.endpoint)), nil
	}
	settings, err := console.UserConfig(ctx, "", "")
	if errors.Is(err, console.ErrNoRegion) {
		err = fmt.Errorf("%w: set AWS_REGION, or name an emulator with --endpoint", err)
	}
	if err != nil {
		return nil, err
	}
	return dynamodb.NewFromConfig(settings), nil
}
