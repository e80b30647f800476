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
		Use:   "import {FILE... | --table NAME}",
		Short: "Print Go declarations for tables that exist",
		Long: `Print Go declarations that keep the keys of existing tables. FILE is a CloudFormation or SAM
template, serverless.yml, Terraform's source (a file or a folder), state or plan, the output of
describe-table, or a NoSQL Workbench model; - is stdin. Entities and key templates are inferred
from sample items, and what cannot be is marked TODO. To start a project, give init the same source.
JSON: go, tables, entities, patterns, samples, todo.`,
		Example: `  keyshift import --table orders > model/model.go
  keyshift import --table orders --endpoint http://localhost:8000
  keyshift import template.yaml --var Stage=prod
  keyshift import main.tf --items scanned.json`,
		Args: func(_ *cobra.Command, args []string) error {
			if from.files = args; !from.given() {
				return errors.New("name a file, or a live table with --table")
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
	cmd.Flags().StringVar(&o.Model, "model", "", "the `NAME` of the model (default: the first table's, or the file's own)")
	return cmd
}

func parsePackage(name string) (string, error) {
	if !token.IsIdentifier(name) || name == "_" {
		return "", errors.New("give a Go identifier")
	}
	return name, nil
}
