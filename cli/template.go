package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/internal/deploy"
	"github.com/keyshift-dev/keyshift/internal/infra"
	"github.com/keyshift-dev/keyshift/migrations"
)

type templateOptions struct {
	tool design.Tool
	step int
	live deploy.Live
}

type templateResult struct {
	Format   design.Tool `json:"format"`
	Stage    string      `json:"stage"`
	Step     int         `json:"step"`
	Template string      `json:"template"`
}

func (a *app) template() *cobra.Command {
	var o templateOptions
	cmd := &cobra.Command{
		Use:   "template",
		Short: "Print a step's tables and ledger for Terraform or CloudFormation",
		Long: `Print the tables and the ledger of --stage at one step, for a team that does not use the CDK.
Apply it when ` + "`up`" + ` asks for it. Applying a template never deletes a table.
JSON: format, stage, step, template.`,
		Example: `  migrate template --stage prod --format terraform > tables.tf
  migrate template --stage prod --format cloudformation --step 2 > tables.json`,
		RunE: a.console.Action(func(context.Context, []string) error { return a.runTemplate(o) }),
	}
	cmd.Flags().Var(console.Checked(&o.tool, parseTool), "format", "Print this `FORMAT`: terraform or cloudformation (default the stage's Deploy.Tool)")
	stepFlag(cmd, &o.step, "step", "Print the tables of step `N` (default the last step)")
	cmd.Flags().Func("live", "Ask for no less capacity than this `JSON`, which up prints, says that the tables have", func(text string) error {
		return json.Unmarshal([]byte(text), &o.live)
	})
	_ = cmd.RegisterFlagCompletionFunc("format", // The flag exists.
		cobra.FixedCompletions([]string{string(design.Terraform), string(design.CloudFormation)}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func parseTool(text string) (design.Tool, error) {
	if !slices.Contains(infra.Tools(), design.Tool(text)) {
		return "", errors.New("give terraform or cloudformation")
	}
	return design.Tool(text), nil
}

func (a *app) runTemplate(o templateOptions) error {
	stage, err := a.optionalStage()
	if err == nil && stage.Name == "" {
		a.console.Note("No --stage was given, so the tables have the names of the stage local. No stage on AWS can use them.")
		stage, err = design.FindStage(a.project.Stages, design.LocalName)
	}
	if err != nil {
		return err
	}
	if o.tool = cmp.Or(o.tool, stage.Deploy.Tool); o.tool == "" {
		return console.Usage("give --format terraform or --format cloudformation")
	}
	h, err := a.history()
	if err != nil {
		return err
	}
	if err := stepExists("--step", &o.step)(h); err != nil {
		return err
	}
	if err := a.checkForTemplate(h, stage); err != nil {
		return err
	}
	o.step = cmp.Or(o.step, len(h))
	text, err := infra.Describe(h, o.step, stage, a.project.Model.Workload(), o.live).Template(o.tool)
	if err == nil {
		a.console.Leave(console.Result{Data: templateResult{o.tool, stage.Name, o.step, string(text)}, Text: string(text)})
	}
	return err
}

// checkForTemplate refuses what `check` refuses, since the declarations size the tables. As for
// `up`, changes that are not frozen yet only get a note. It drops warnings, which would be
// printed to stdout, in the template.
func (a *app) checkForTemplate(h design.History, stage design.Stage) error {
	if len(h) == 0 {
		return errors.New("the history has no step to print: run `migrate new NAME` first")
	}
	found := a.project.Model.Check(h, stage)
	if slices.ContainsFunc(found, func(f design.Finding) bool { return f.Code == "history-stale" }) {
		a.console.Note("The declarations have changes that no step has frozen, and the template leaves them out. Run `migrate new NAME`.")
		found = slices.DeleteFunc(found, func(f design.Finding) bool { return f.Code == "history-stale" || f.Code == "pattern-needs-scan" })
	}
	return found.Err()
}

// useTemplates makes a runner ask for templates, and not for the CDK, if its stage names a tool.
func useTemplates(c *migrations.Config, model string) error {
	tool := c.Stage.Deploy.Tool
	if tool == "" {
		return nil
	}
	if _, err := parseTool(string(tool)); err != nil {
		return fmt.Errorf("the Deploy.Tool of stage %s is %q: use design.Terraform or design.CloudFormation, or leave it empty for the CDK", c.Stage.Name, tool)
	}
	c.Deploy = nil
	c.DeployCommand = func(d migrations.Deployment) string {
		return deploy.TemplateCommand{Tool: tool, Model: model, Stage: d.Stage, Region: c.AWS.Region, Step: d.Step, Import: d.Import, Live: d.Live}.String()
	}
	return nil
}

// deployNeedsCDK returns a check that refuses --deploy for a stage that another tool deploys.
func (a *app) deployNeedsCDK(deploy *bool) func(design.History) error {
	return func(design.History) error {
		stage, err := a.optionalStage()
		if *deploy && stage.Deploy.Tool != "" {
			return console.Usage("--deploy runs the CDK, and stage %s is deployed with %s: leave it out, and this command says what to apply", stage.Name, stage.Deploy.Tool)
		}
		return err
	}
}

// mentionTemplates adds the way without the CDK to a request for a deploy, if the stage names no tool.
func mentionTemplates(stage design.Stage, err error) error {
	if w, ok := errors.AsType[*migrations.WaitingError](err); ok && w.For == migrations.AwaitDeploy && stage.Deploy.Tool == "" {
		w.Next += fmt.Sprintf("; without the CDK, apply what `migrate template --stage %s --step %d --format terraform` prints (or cloudformation), "+
			"and name that tool in the stage's Deploy", stage.Name, w.Step)
	}
	return err
}
