// Package console handles output, progress, signals and exit codes for the programs
// migrate and keyshift. Read console.go first.
//
// A command does not print its own result. It hands the console a [Result] and returns
// an error, and the console prints the two as text or as one JSON document.
package console

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/design"
)

// Result is the outcome of a command.
type Result struct {
	// Data is a struct, whose fields are the top level of the JSON document.
	Data any
	// Text is the same result for people to read. It is printed after the findings.
	Text     string
	Findings design.Findings
	// Rejects is a file that holds all the findings about items, and Rejected
	// how many it holds.
	Rejects  string
	Rejected int64
}

// Console is the output of one run of a program.
type Console struct {
	stdout, stderr stream
	json           bool
	// ran is set once a command has started. An error before that is a usage error.
	ran bool

	mu       sync.Mutex
	result   Result
	progress progress
	finished bool
}

// New returns a console on the process's stdout and stderr.
func New() *Console { return &Console{stdout: newStream(os.Stdout), stderr: newStream(os.Stderr)} }

// Action turns a command's function into cobra's RunE.
func (c *Console) Action(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c.ran = true
		return run(cmd.Context(), args)
	}
}

// Leave sets the result, which is printed when the command has returned.
func (c *Console) Leave(r Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.result = r
}

// Note writes a line to stderr.
func (c *Console) Note(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.eraseBar()
	c.stderr.print(fmt.Sprintf(format, args...) + "\n")
}

// Stderr erases the progress bar, and returns stderr for a child process to write to.
func (c *Console) Stderr() io.Writer {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.eraseBar()
	return c.stderr.file
}

// TakeStdout returns stdout for a command that writes data there, and sends the result to
// stderr instead. With --json it fails with this message, since stdout is for the document.
func (c *Console) TakeStdout(refusal string) (*os.File, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.json {
		return nil, Usage("%s", refusal)
	}
	out := c.stdout.file
	c.stdout = c.stderr
	return out, nil
}

// Execute runs the command that args name, and returns the exit code. It gives
// root the flags --json and --version.
func (c *Console) Execute(root *cobra.Command, args []string) int {
	var own bytes.Buffer // What cobra prints itself: help, the version and completions.
	root.SetOut(&own)
	root.SetArgs(append([]string{}, args...))
	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, Version()
	root.RunE = func(*cobra.Command, []string) error {
		c.Note("%s", root.UsageString())
		return errors.New("name a command")
	}
	root.PersistentFlags().BoolVar(&c.json, "json", false, "Print the result as one JSON document on stdout")
	refuseRepeats(root)

	ctx, stop := c.untilSignal()
	defer stop()
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !c.ran {
		// Parsing may have stopped before it reached the flag.
		c.json = c.json || slices.Contains(args, "--json") || slices.Contains(args, "--json=true")
		err = Usage("%s", strings.TrimSpace(err.Error()))
	}
	if own.Len() > 0 {
		c.Leave(Result{Text: own.String(), Data: struct {
			Text    string `json:"text"`
			Version string `json:"version"`
		}{own.String(), root.Version}})
	}
	if cmd.Name() == cobra.ShellCompRequestCmd {
		c.json = false
	}
	if f, ok := errors.AsType[*Failure](err); ok && f.Exit == ExitUsage && f.Fix == "" {
		f.Fix = suggestion(cmd)
	}
	if err != nil && ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errInterrupted
	}
	return c.finish(err)
}

// suggestion returns what to try after a usage error: the command's first example, or its help.
func suggestion(cmd *cobra.Command) string {
	help := "`" + cmd.CommandPath() + " --help`"
	for line := range strings.Lines(cmd.Example) {
		if example, _, _ := strings.Cut(line, "#"); strings.TrimSpace(example) != "" {
			return "try `" + strings.TrimSpace(example) + "`, or see " + help
		}
	}
	return "see " + help
}

// finish prints the result and the error, and returns the exit code. A second signal
// may call it too, so only the first call prints.
func (c *Console) finish(err error) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.result
	if found, ok := errors.AsType[design.Findings](err); ok {
		if r.Findings.Err() == nil {
			r.Findings = slices.Concat(r.Findings, found)
		}
		err = besidesFindings(err)
	}
	r.Findings = slices.Clone(r.Findings)
	for i := range r.Findings {
		r.Findings[i].Place = Relative(r.Findings[i].Place)
	}
	failure, exit := asFailure(err), ExitDone
	if failure != nil {
		exit = failure.Exit
	} else if r.Findings.Err() != nil {
		exit = ExitFindings
	}
	if c.finished {
		return exit
	}
	c.finished = true
	c.eraseBar()
	if c.json {
		err = c.printJSON(r, failure, exit)
	} else {
		err = c.printText(r)
	}
	if err != nil && failure == nil {
		failure, exit = asFailure(fmt.Errorf("print the result: %w", err)), ExitFailed
	}
	if failure != nil {
		c.printFailure(failure)
	}
	return exit
}
