package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/console"
)

type newOptions struct {
	ap.NextOptions
	name   string
	rebase bool
}

func (a *app) newStep() *cobra.Command {
	var o newOptions
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Freeze the next step or steps, and say what they will do and cost",
		Long: `Write what the declarations need as the next steps of the history, and say what they do,
cost and delete. NAME has lower-case letters, digits and underscores. Build the program
again afterwards, because the other commands use the history that is built in.
JSON: dir, steps, removed.`,
		Example: `  migrate new by_city
  migrate new drop_old_table --contract
  migrate new --rebase                    # after a merge conflict in history/HEAD
  migrate new second_try --supersedes 4`,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) > 1 || len(args) == 0 && !o.rebase:
				return errors.New("`new` takes one name for the step")
			case o.rebase && o.NextOptions != ap.NextOptions{}, o.Contract && o.Supersedes != 0, o.Repack && (o.Contract || o.Supersedes != 0):
				return errors.New("give only one of --contract, --rebase, --repack and --supersedes")
			}
			return nil
		},
		RunE: a.console.Action(func(_ context.Context, args []string) error {
			o.name = strings.Join(args, "")
			return a.runNew(o)
		}),
	}
	cmd.Flags().BoolVar(&o.Contract, "contract", false, "Remove what the declarations no longer need")
	cmd.Flags().BoolVar(&o.rebase, "rebase", false, "After a merge, keep the steps that lead to HEAD and derive the rest again; NAME is optional")
	cmd.Flags().BoolVar(&o.Repack, "repack", false, "Add a smaller set of GSIs beside those that a table has grown; --contract then removes the old ones")
	stepFlag(cmd, &o.Supersedes, "supersedes", "Replace step `N`, which some stage cannot apply")
	return cmd
}

type newResult struct {
	Dir   string       `json:"dir"`
	Steps []frozenStep `json:"steps"`
	// Removed lists the files of the steps that a rebase dropped.
	Removed []string `json:"removed"`
}

type frozenStep struct {
	Number  int      `json:"number"`
	Name    string   `json:"name"`
	File    string   `json:"file"`
	Changes []string `json:"changes"`
	Cost    []string `json:"cost"`
	// Deletes names the data that the step removes for good.
	Deletes []string `json:"deletes,omitempty"`
}

func (a *app) runNew(o newOptions) error {
	if a.project.Model == nil || a.project.History == nil {
		return errIncomplete
	}
	stage, err := a.optionalStage()
	if err != nil {
		return err
	}
	dir, err := a.historyFolder()
	if err != nil {
		return err
	}
	before, err := design.ReadSteps(os.DirFS(dir))
	if err != nil {
		return inFolder(dir, err)
	}
	h, obsolete, err := a.derive(dir, o)
	if err != nil {
		return inFolder(dir, err)
	}
	r := newResult{Dir: console.Relative(dir), Removed: obsolete}
	var added []*design.Step
	for _, s := range h {
		if !hasStep(before, s) {
			added = append(added, s)
			r.Steps = append(r.Steps, frozenStep{
				Number: s.Number, Name: s.Name, File: filepath.Join(r.Dir, s.ID()+".json"),
				Changes: s.Changes, Cost: a.project.Model.Workload().Describe(h, s.Number, stage),
				Deletes: a.project.Model.Workload().Deletes(h, s.Number, stage),
			})
		}
	}
	if len(added) > 0 && !o.rebase && a.historyDir == "" && !a.knows(h, len(before)) {
		return fmt.Errorf("%s has steps that were frozen from other declarations than this program's: build it again", r.Dir)
	}
	// If a rebase derives a dropped step again under the same name, its file stays.
	r.Removed = slices.DeleteFunc(r.Removed, func(file string) bool {
		return slices.ContainsFunc(h, func(s *design.Step) bool { return s.ID()+".json" == file })
	})
	if err := writeSteps(dir, h, added, r.Removed); err != nil {
		return err
	}
	a.console.Leave(console.Result{Data: r, Text: r.text(o)})
	return nil
}

func (a *app) derive(dir string, o newOptions) (h design.History, obsolete []string, err error) {
	if o.rebase {
		return a.project.Model.Rebase(os.DirFS(dir), o.name)
	}
	if h, err = design.ReadHistory(os.DirFS(dir)); err != nil {
		return nil, nil, err
	}
	if err := stepExists("--supersedes", &o.Supersedes)(h); err != nil {
		return nil, nil, err
	}
	h, err = a.project.Model.Next(h, o.name, o.NextOptions)
	return h, nil, err
}

func hasStep(steps []*design.Step, s *design.Step) bool {
	return slices.ContainsFunc(steps, func(other *design.Step) bool { return other.ID() == s.ID() && other.Checksum() == s.Checksum() })
}

// knows reports whether each of the first n steps was built into this program, or follows
// from its declarations. If not, the program is older than the history on disk, and would
// freeze a step that undoes the newer ones.
func (a *app) knows(h design.History, n int) bool {
	known, _ := design.ReadSteps(a.project.History) // A step that cannot be read counts as unknown.
	known = slices.DeleteFunc(known, func(s *design.Step) bool { return s == nil })
	for i, s := range h[:n] {
		if hasStep(known, s) {
			continue
		}
		// Of several steps that were frozen together, a later one may be the one that supersedes.
		for _, later := range h[i:n] {
			again, _ := a.project.Model.Next(h[:i:i], s.Name, ap.NextOptions{Contract: s.Contract, Supersedes: later.Supersedes})
			known = append(known, again[min(i, len(again)):]...)
		}
		repacked, _ := a.project.Model.Next(h[:i:i], s.Name, ap.NextOptions{Repack: true})
		if known = append(known, repacked[min(i, len(repacked)):]...); !hasStep(known, s) {
			return false
		}
	}
	return true
}

// writeSteps updates the history's folder. It writes HEAD last, so that `new --rebase`
// can repair the folder if the program is killed halfway.
func writeSteps(dir string, h design.History, added []*design.Step, removed []string) error {
	files, err := h.Files()
	if err != nil {
		return err
	}
	for _, name := range removed {
		err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
	}
	if len(added) == 0 || err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, s := range added {
		if err := os.WriteFile(filepath.Join(dir, s.ID()+".json"), files[s.ID()+".json"], 0o666); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, design.HeadFile), files[design.HeadFile], 0o666)
}

// inFolder puts the history's folder in front of the file names in findings about the history.
func inFolder(dir string, err error) error {
	found, _ := errors.AsType[design.Findings](err)
	for i, f := range found {
		if f.Place == design.HeadFile || strings.HasSuffix(f.Place, ".json") {
			found[i].Place = filepath.Join(dir, f.Place)
		}
	}
	return err
}

func (r newResult) text(o newOptions) string {
	var b strings.Builder
	for _, file := range r.Removed {
		fmt.Fprintf(&b, "Removed %s\n", filepath.Join(r.Dir, file))
	}
	for _, s := range r.Steps {
		fmt.Fprintf(&b, "Froze %s\n%s\n", s.File, bullets(slices.Concat(s.Changes, s.Cost)))
		if s.Deletes != nil {
			fmt.Fprintf(&b, "Step %d deletes data. Once `abort` can no longer take it back, only a backup can:\n%s", s.Number, bullets(s.Deletes))
			b.WriteString("`migrate plan --stage NAME --rehearse` counts what it would change in a stage.\n\n")
		}
	}
	switch {
	case len(r.Steps) > 0:
		b.WriteString("Commit the history, build again, and see `migrate plan --stage NAME`.\n")
	case o.Repack:
		b.WriteString("Nothing to repack: no smaller set of GSIs was found.\n")
	case o.Contract:
		b.WriteString("Nothing to freeze: the last step holds nothing that the declarations do not need.\n")
	default:
		b.WriteString("Nothing to freeze: the last step serves the declarations.\n")
	}
	return b.String()
}

func bullets(lines []string) string {
	var b strings.Builder
	for _, line := range lines {
		b.WriteString("  - " + line + "\n")
	}
	return b.String()
}
