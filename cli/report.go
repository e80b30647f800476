package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/report"
)

func (a *app) report() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Print the design for people to read",
		Long: `Print the design: each pattern and the index that serves it, sample items, costs, findings
and the history. Costs use the settings of --stage. It exits 0 even if there are findings.
JSON: format, report.`,
		Example: `  migrate report > design.html
  migrate report --format markdown --stage prod`,
		RunE: a.console.Action(func(context.Context, []string) error { return a.runReport(report.Format(format)) }),
	}
	cmd.Flags().StringVar(&format, "format", string(report.HTML), "Print this `FORMAT`: html, markdown, or workbench for NoSQL Workbench")
	var formats []string
	for _, f := range report.Formats() {
		formats = append(formats, string(f))
	}
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	return cmd
}

type reportResult struct {
	Format report.Format `json:"format"`
	Report string        `json:"report"`
}

func (a *app) runReport(format report.Format) error {
	if !slices.Contains(report.Formats(), format) {
		return console.Usage("--format is one of %v, not %q", report.Formats(), format)
	}
	stage, err := a.optionalStage()
	if err != nil {
		return err
	}
	h, err := a.history()
	if err != nil {
		return err
	}
	page, err := report.Render(format, a.project.Model, h, stage)
	if err != nil {
		return err
	}
	a.console.Leave(console.Result{Data: reportResult{format, string(page)}, Text: string(page)})
	return nil
}
