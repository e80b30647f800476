package main

import (
	"context"
	"errors"
	"go/token"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/internal/importer"
)

func importCommand(c *console.Console) *cobra.Command {
	var from source
	var o importer.Options
	cmd := &cobra.Command{
		Use:   "import {FILE | --table NAME}",
		Short: "Print Go declarations for tables that exist",
		Long: `Print Go declarations that are pinned to the layout of existing tables. FILE is the output
of describe-table, create-table or update-table, or a NoSQL Workbench model; - is stdin.
Entities and key templates are inferred from sample items, and comments marked TODO say
what could not be. To start a project with them, give init the same source.
JSON: go, tables, entities, patterns, samples, todo.`,
		Example: `  keyshift import --table orders > model/model.go
  keyshift import --table orders --endpoint http://localhost:8000
  keyshift import workbench.json
  keyshift import described.json --items scanned.json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 {
				from.file = args[0]
			}
			if len(args) > 1 || !from.given() {
				return errors.New("name one file, or a live table with --table")
			}
			return from.check()
		},
		RunE: c.Action(func(ctx context.Context, _ []string) error {
			r, err := from.declarations(ctx, c, o)
			if err == nil {
				c.Leave(console.Result{Data: r, Text: r.Go})
			}
			return err
		}),
	}
	from.flags(cmd)
	cmd.Flags().Var(console.Checked(&o.Package, parsePackage), "package", "the `NAME` of the Go package (default model)")
	cmd.Flags().StringVar(&o.Model, "model", "", "the `NAME` of the model (default: the table's or the Workbench model's)")
	return cmd
}

func parsePackage(name string) (string, error) {
	if !token.IsIdentifier(name) || name == "_" {
		return "", errors.New("give a Go identifier")
	}
	return name, nil
}
