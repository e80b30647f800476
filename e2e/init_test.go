//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/keyshift-dev/keyshift/e2e/moto"
	"github.com/keyshift-dev/keyshift/internal/testkit"
)

// shell runs commands as a user would, outside the checkout.
type shell struct {
	t   *testing.T
	dir string
	env []string
	// jobs holds, for each command in the background, a function that stops it.
	jobs []func()
}

func newShell(t *testing.T) *shell {
	return &shell{t: t, dir: t.TempDir(), env: append(os.Environ(), moto.Env(nowhere)...)}
}

// run returns all that a command printed, which must end with this exit code.
func (s *shell) run(code int, command string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), "bash", "-eo", "pipefail", "-c", command)
	cmd.Dir, cmd.Env = s.dir, s.env
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || cmd.ProcessState.ExitCode() != code {
		s.t.Fatalf("%s: %v, want exit code %d\n%s", command, err, code, out)
	}
	return string(out)
}

func (s *shell) expect(command, want string) {
	s.t.Helper()
	if out := s.run(0, command); !strings.Contains(out, want) {
		s.t.Errorf("%s prints no %q:\n%s", command, want, out)
	}
}

func TestANewUserFollowsTheTutorial(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	checkout, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	// The release keeps the flags that the build cache was filled with.
	s.env = append(s.env, "CHECKOUT="+checkout, "BUILD_FLAGS=", "TARGET="+runtime.GOOS+"/"+runtime.GOARCH,
		"PATH="+filepath.Join(s.dir, "archive")+string(os.PathListSeparator)+os.Getenv("PATH"))
	s.run(0, `git init -q origin && git -C origin --work-tree "$CHECKOUT" add -A
		git -C origin -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm release
		git clone -q "file://$PWD/origin" clone
		CGO_ENABLED=$(go env CGO_ENABLED) clone/.ci/release v1.2.3 "$TARGET"
		mkdir archive && tar -xzf clone/dist/*.tar.gz -C archive --strip-components=1
		cp archive/keyshift alone`)

	// Away from its archive, the program is one that was built in a clone.
	const initialize = " --module example.com/orders"
	s.run(0, "./alone init from-clone"+initialize+" && rm -rf clone")
	if out := s.run(1, "./alone init nothing"+initialize); !strings.Contains(out, "pass --replace") {
		t.Errorf("with no source, init prints %s", out)
	}
	s.run(0, `./alone init from-url --replace "file://$PWD/origin"`+initialize)
	s.run(0, "keyshift init from-archive"+initialize)
	// So what holds for one of the projects holds for all.
	s.run(0, "diff -r from-archive from-url && diff -r from-archive from-clone")

	s.expect("keyshift --version", "v1.2.3")
	s.expect("keyshift demo --json", `"writes_lost": 0`)
	s.follow("../docs/tutorial.md")
	s.run(0, "cdk synth --quiet -c stage=prod "+strings.Join(cdkFlags("cdk.out"), " "))
	s.expect("cat cdk.out/keyshift-orders-prod.template.json", `"TableName": "prod-orders-2"`)
}

// follow runs the console blocks of a page, whose other lines are excerpts of
// the output, and applies its diff blocks to the declarations.
func (s *shell) follow(page string) {
	text, err := os.ReadFile(page)
	if err != nil {
		s.t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```(console|diff)\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		if block[1] == "diff" {
			s.patch(block[2])
			continue
		}
		var out string
		for line := range strings.Lines(block[2]) {
			line = strings.TrimSpace(line)
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				out = s.enter(command)
			} else if !strings.Contains(out, line) {
				s.t.Errorf("%s shows %q, and the output is:\n%s", page, line, out)
			}
		}
	}
}

func (s *shell) enter(command string) string {
	switch word, rest, _ := strings.Cut(command, " "); word {
	case "cd":
		s.dir = filepath.Join(s.dir, rest)
	case "export":
		s.env = append(s.env, rest)
	case "kill":
		for job := range strings.FieldsSeq(rest) {
			s.jobs[testkit.Must(strconv.Atoi(job[1:]))(s.t)-1]()
		}
	default:
		if job, ok := strings.CutSuffix(command, " &"); ok {
			s.start(job)
			break
		}
		_, exit, _ := strings.Cut(command, "# exits ")
		code, _ := strconv.Atoi(exit) // With none, it is 0.
		return s.run(code, command)
	}
	return ""
}

// start runs a command in the background. It must last until it is stopped, and then exit 0.
func (s *shell) start(command string) {
	var out bytes.Buffer
	cmd := exec.CommandContext(s.t.Context(), "bash", "-c", "exec env "+command)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, s.env, &out, &out
	succeeds(s.t, cmd.Start())
	s.jobs = append(s.jobs, func() {
		if err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil {
			s.t.Fatalf("%s: %v\n%s", command, err, &out)
		}
	})
}

// patch applies a diff to the file of the package model that has its old lines.
func (s *shell) patch(diff string) {
	var before, after string
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	for _, name := range []string{"model/model.go", "model/project.go"} {
		name = filepath.Join(s.dir, name)
		text, err := os.ReadFile(name)
		succeeds(s.t, err)
		if strings.Contains(string(text), before) {
			succeeds(s.t, os.WriteFile(name, []byte(strings.Replace(string(text), before, after, 1)), fs.ModePerm))
			return
		}
	}
	s.t.Fatalf("the project lacks these lines:\n%s", before)
}
