package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/keyshift-dev/keyshift/internal/console"
)

// copyDir is where a project keeps a copy of Keyshift, so that it builds in a
// pipeline and on a colleague's machine.
const copyDir = "third_party/keyshift"

// source is Keyshift's own source code, which a project needs since the module is not published.
type source struct {
	// path is how go.mod names it.
	path string
	// files holds all that a project needs of it.
	files files
	// linked says that the project uses it where it is, and gets no copy.
	linked bool
}

var gitURL = regexp.MustCompile(`^(\w[\w+.-]*://|[\w.-]+@[\w.-]+:)`)

func findSource(ctx context.Context, o Options) (source, error) {
	switch {
	case gitURL.MatchString(o.Replace):
		return cloneSource(ctx, o.Replace)
	case o.Replace != "":
		s, err := readSource(o.Replace)
		if err != nil {
			return s, fmt.Errorf("--replace %s: %w", o.Replace, err)
		}
		s.linked = true
		s.path, err = replacePath(o.Dir, o.Replace)
		return s, err
	}
	for _, dir := range ownSources() {
		if s, err := readSource(dir); err == nil {
			return s, nil
		}
	}
	return source{}, errors.New("the project needs Keyshift's source, which is not published, and this program cannot find it: " +
		"pass --replace with a clone or a git URL, or run the program where its archive was unpacked")
}

// ownSources lists where the program's source may be: beside it in a release
// archive, or in the clone or module cache that it was built from.
func ownSources() (dirs []string) {
	if program, err := os.Executable(); err == nil {
		if program, err = filepath.EvalSymlinks(program); err == nil {
			dirs = append(dirs, filepath.Join(filepath.Dir(program), "source"))
		}
	}
	if _, file, _, _ := runtime.Caller(0); filepath.IsAbs(file) {
		dirs = append(dirs, filepath.Join(file, "../../../../.."))
	}
	return dirs
}

func cloneSource(ctx context.Context, url string) (_ source, err error) {
	dir, err := os.MkdirTemp("", "keyshift-clone-")
	if err != nil {
		return source{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if out, err := exec.CommandContext(ctx, "git", "clone", "--quiet", "--depth=1", "--", url, dir).CombinedOutput(); err != nil {
		return source{}, fmt.Errorf("git clone: %w\n%s", err, strings.TrimSpace(string(out)))
	}
	return readSource(dir)
}

// replacePath returns how a project in dir names a clone. One inside the project
// moves with it, so its path is relative.
func replacePath(dir, clone string) (_ string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	if clone, err = filepath.Abs(clone); err != nil {
		return "", err
	}
	if inside, err := filepath.Rel(dir, clone); err == nil && filepath.IsLocal(inside) {
		return "./" + filepath.ToSlash(inside), nil
	}
	return filepath.ToSlash(clone), nil
}

func readSource(dir string) (source, error) {
	s, root := source{path: "./" + copyDir, files: files{}}, os.DirFS(dir)
	if text, _ := fs.ReadFile(root, "go.mod"); modfile.ModulePath(text) != console.Module { // An unreadable file names no module.
		return s, errors.New("it has no go.mod of " + console.Module + ": name the root of a clone of Keyshift")
	}
	err := fs.WalkDir(root, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case needed(name):
			if d.Type().IsRegular() {
				s.files[name], err = fs.ReadFile(root, name)
			}
		case d.IsDir():
			err = fs.SkipDir
		}
		return err
	})
	return s, err
}

// needed reports whether a project needs a file or folder of Keyshift: the library and its manual, without
// tests.
func needed(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	base := path.Base(name)
	return slices.Contains([]string{
		"go.mod", "go.sum", "LICENSE", "README.md", "docs",
		"access-patterns", "cli", "constructs", "design", "internal", "keyshifttest", "migrations", "report", "store",
	}, top) && !strings.HasPrefix(base, ".") && base != "testdata" && !strings.HasSuffix(base, "_test.go")
}
