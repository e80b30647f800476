package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

func (a *app) check() *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Check that every pattern is served, and that the history is intact and up to date",
		Long: `Report everything that is wrong with the declarations, the history, and the settings of
every stage, or only those of --stage. It makes no request.
JSON: model, head, entities, patterns.`,
		Example: "  migrate check",
		RunE:    a.console.Action(func(context.Context, []string) error { return a.runCheck() }),
	}
}

type checkResult struct {
	Model    string `json:"model"`
	Head     int    `json:"head"`
	Entities int    `json:"entities"`
	Patterns int    `json:"patterns"`
}

func (a *app) runCheck() error {
	stages, err := a.stagesToCheck()
	if err != nil {
		return err
	}
	h, err := a.history()
	if err != nil {
		return err
	}
	m := a.project.Model
	r := checkResult{Model: m.Name(), Head: len(h), Entities: len(decl.Of(m, nil).Entities), Patterns: len(m.Patterns())}
	found := m.Check(h, stages...)
	text := fmt.Sprintf("%s: %s.\n", r.Model, console.Count(len(found), "finding"))
	if found.Err() == nil && len(h) > 0 {
		text = fmt.Sprintf("%s: step %s serves %s and %s.\n", r.Model, h.Head().ID(), console.Count(r.Entities, "entity"), console.Count(r.Patterns, "pattern"))
	}
	a.console.Leave(console.Result{Data: r, Text: text, Findings: found})
	return nil
}

func (a *app) stagesToCheck() ([]design.Stage, error) {
	stage, err := a.optionalStage()
	if err != nil || stage.Name != "" {
		return []design.Stage{stage}, err
	}
	_, err = design.FindStage(a.project.Stages, design.LocalName) // This fails if two stages have the same name.
	return a.project.Stages, err
}

// unfrozen returns a warning if the declarations have changes that no step has frozen.
// It is only a warning, so that an edit in the working tree cannot block steps that
// were already frozen and reviewed.
func (a *app) unfrozen(h design.History) design.Findings {
	next, err := a.project.Model.Next(slices.Clip(h), "next", ap.NextOptions{})
	if err == nil && len(h) > 0 && len(next) == len(h) {
		return nil
	}
	f := design.Finding{
		Code: "history-stale", Warning: true,
		Message: "the declarations have changes that no step has frozen, so no stage can have them yet", Fix: "run `migrate new NAME`",
	}
	if _, faulty := errors.AsType[design.Findings](err); faulty {
		f.Fix = "run `migrate check`, mend what it finds, and run `migrate new NAME`"
	}
	return design.Findings{f}
}
