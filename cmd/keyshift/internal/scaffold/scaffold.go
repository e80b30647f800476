// Package scaffold writes a new project for `keyshift init`. It copies the folder starter, which is itself
// a project that compiles and passes its tests, and renames it. Read [Write] first.
package scaffold

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"go/format"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/keyshift-dev/keyshift/cmd/keyshift/internal/scaffold/starter/model"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/console"
)

//go:embed all:starter
var starter embed.FS

const (
	starterName   = "starter"
	starterModule = console.Module + "/cmd/keyshift/internal/scaffold/" + starterName
)

// Options says what project to write.
type Options struct {
	Dir, Module string
	// Replace is a clone of Keyshift to point at, or the URL of one to copy. If
	// it is empty, the source that came with the program is copied.
	Replace string
	// Declarations, if set, returns the project's model.go, given its model's name.
	Declarations func(model string) (string, error)
}

// Result is the project that was written.
type Result struct {
	Dir    string `json:"dir"`
	Module string `json:"module"`
	Model  string `json:"model"`
	// Keyshift is where go.mod says that Keyshift's source is.
	Keyshift string `json:"keyshift"`
	// Files lists the project's own files.
	Files []string `json:"files"`
}

// files holds the content of files, by their paths with slashes.
type files map[string][]byte

// CheckModule returns an error if a project cannot have this module path.
func CheckModule(modulePath string) error {
	if modulePath == console.Module || strings.HasPrefix(modulePath, console.Module+"/") {
		return errors.New("that is Keyshift's own path")
	}
	return module.CheckImportPath(modulePath)
}

// Write writes a project. If any of its files exists already, it writes nothing.
func Write(ctx context.Context, o Options) (*Result, error) {
	r := &Result{Dir: o.Dir, Module: o.Module, Model: modelName(o.Module)}
	project, err := r.render()
	if err != nil {
		return nil, err
	}
	if err := project.freeze(r.Model); err != nil {
		return nil, err
	}
	if o.Declarations != nil {
		text, err := o.Declarations(r.Model)
		if err != nil {
			return nil, err
		}
		project.adopt(o.Module, text)
	}
	s, err := findSource(ctx, o)
	if err != nil {
		return nil, err
	}
	r.Keyshift, project["go.sum"] = s.path, s.files["go.sum"]
	if project["go.mod"], err = goMod(o.Module, s); err != nil {
		return nil, err
	}
	for name := range project {
		r.Files = append(r.Files, name)
	}
	slices.Sort(r.Files)
	wanted := slices.Clone(r.Files)
	if !s.linked {
		wanted = append(wanted, copyDir)
		for name, content := range s.files {
			project[path.Join(copyDir, name)] = content
		}
	}
	if err := checkFree(o.Dir, wanted); err != nil {
		return nil, err
	}
	return r, project.write(o.Dir)
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// modelName makes a name that is valid for a stack and a table from the last element of the module's path.
func modelName(modulePath string) string {
	prefix, _, _ := module.SplitPathVersion(modulePath)
	name := notInName.ReplaceAllString(strings.ToLower(path.Base(prefix)), "-")
	return cmp.Or(strings.Trim(name[:min(len(name), 40)], "-"), "app")
}

// render returns the starter's files with the project's module path and model name.
func (r *Result) render() (files, error) {
	rename := strings.NewReplacer(starterModule, r.Module, `"`+starterName+`"`, `"`+r.Model+`"`, "# "+starterName, "# "+r.Model)
	project := files{}
	return project, fs.WalkDir(starter, starterName, func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		text, err := starter.ReadFile(name)
		if text = []byte(rename.Replace(string(text))); err == nil && path.Ext(name) == ".go" {
			text, err = format.Source(text)
		}
		project[strings.TrimPrefix(name, starterName+"/")] = text
		return err
	})
}

// freeze puts the model's name in the starter's history, and so works out its checksums again.
func (f files) freeze(modelName string) error {
	h, err := design.ReadHistory(model.History)
	if err != nil {
		return err
	}
	h.Head().Design.Model = modelName
	history, err := h.Files()
	for name, text := range history {
		f["model/history/"+name] = text
	}
	return err
}

func checkFree(dir string, names []string) error {
	var taken []string
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			taken = append(taken, name)
		}
	}
	if taken != nil {
		return fmt.Errorf("%s already has %s: name a new folder, or move those away", dir, strings.Join(taken, ", "))
	}
	return nil
}

func (f files) write(dir string) error {
	for name, content := range f {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(name, content, 0o666); err != nil {
			return err
		}
	}
	return nil
}
