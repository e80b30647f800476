// Package cli is the command line of a Keyshift project. The project's own
// cmd/migrate calls [Main], and docs/reference/commands.md describes the commands.
//
// Read cli.go first, which lists the commands. stage.go connects a command to
// its stage. Each command parses its flags, makes one call to the model or to a
// [migrations.Runner], and words the result.
package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/migrations/fanout"
)

// Project is what the commands work on. Model and History are required.
type Project struct {
	Model *ap.Model
	// History holds the frozen steps in its root. It is usually embedded, so
	// that the built program needs no checkout.
	History fs.FS
	// Stages lists where the model is deployed, besides the built-in local stage.
	Stages []design.Stage
	// HistoryDir is the folder that `new` writes steps to, relative to the root
	// of the project's module. It defaults to "history".
	HistoryDir string
}

var errIncomplete = errors.New("the cli.Project needs a Model and a History: set both in cmd/migrate")

// Main runs the command that the process's arguments name, and exits with its code.
func Main(p Project) {
	_, source, _, _ := runtime.Caller(1)
	p.HistoryDir = cmp.Or(p.HistoryDir, "history")
	a := &app{project: p, source: source, console: console.New()}
	os.Exit(a.console.Execute(a.root(), os.Args[1:]))
}

// app is one run of the program.
type app struct {
	project Project
	// source is the path of the file that called Main, on the machine that compiled it.
	source  string
	console *console.Console

	// These hold the flags that say where a command works.
	stageName, endpoint, historyDir string
	spill                           fanout.Location
	distributed                     bool
	workers                         int
}

// stageVariable names the stage when --stage is not given.
const stageVariable = "KEYSHIFT_STAGE"

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "migrate",
		Short: "Check a DynamoDB design, freeze its changes, and move live data to it",
		Long: `Check a DynamoDB design, freeze its changes as steps, and apply them to live tables.

Exit codes: 0 done, 1 could not run, 2 wrong command line, 3 findings,
4 waiting for a deploy or a person, 5 out of time: run it again.`,
		Example: `  migrate check
  migrate new by_city
  migrate up --stage local`,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.stageName, "stage", "", "Work on the stage `NAME` (default $"+stageVariable+")")
	flags.Var(console.URL(&a.endpoint), "endpoint", "Send requests to this `URL`, such as an emulator's")
	flags.StringVar(&a.historyDir, "history", "", "Use the history in `DIR` instead of the one built into the program")
	// These fail only for a flag that does not exist.
	_ = root.RegisterFlagCompletionFunc("stage", cobra.FixedCompletions(a.stageNames(), cobra.ShellCompDirectiveNoFileComp))
	_ = root.MarkPersistentFlagDirname("history")

	addGroup(root, "Design, offline:", a.check(), a.newStep(), a.report(), a.template())
	addGroup(root, "Migrate a stage:", a.plan(), a.up(), a.status(), a.verify(), a.baseline())
	addGroup(root, "Steer a migration:", a.cutover(), a.abort(), a.pause(), a.resume(), a.limit())
	addGroup(root, "Get data in and out:", a.dump(), a.load(), a.copy())
	addGroup(root, "Serve other programs:", a.gateway())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		if cmd.Args == nil {
			cmd.Args, cmd.ValidArgsFunction = console.NoArguments, cobra.NoFileCompletions
		}
		root.AddCommand(cmd)
	}
}

func (a *app) stageNames() []string {
	names := []string{design.LocalName}
	for _, s := range a.project.Stages {
		if !slices.Contains(names, s.Name) {
			names = append(names, s.Name)
		}
	}
	return names
}

// optionalStage returns the stage that the user chose, or the zero Stage if they chose none.
func (a *app) optionalStage() (design.Stage, error) {
	return a.findStage(cmp.Or(a.stageName, os.Getenv(stageVariable)))
}

func (a *app) findStage(name string) (design.Stage, error) {
	if name == "" {
		return design.Stage{}, nil
	}
	stage, err := design.FindStage(a.project.Stages, name)
	if err != nil && !slices.Contains(a.stageNames(), name) {
		return stage, console.Usage("%v", err)
	}
	return stage, err
}

// history returns the steps that the program was built with, or those of --history.
func (a *app) history() (design.History, error) {
	if a.project.Model == nil || a.project.History == nil {
		return nil, errIncomplete
	}
	if a.historyDir == "" {
		h, err := design.ReadHistory(a.project.History)
		return h, inFolder(filepath.Join(checkout(), a.project.HistoryDir), err)
	}
	if _, err := os.ReadDir(a.historyDir); err != nil {
		return nil, console.Usage("--history: %v", err)
	}
	h, err := design.ReadHistory(os.DirFS(a.historyDir))
	return h, inFolder(a.historyDir, err)
}
