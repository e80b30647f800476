package sources_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding/unicode"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/importer"
	"github.com/keyshift-dev/keyshift/internal/importer/sources"
	"github.com/keyshift-dev/keyshift/internal/importer/tree"
	"github.com/keyshift-dev/keyshift/internal/testkit"
)

var update = flag.Bool("update", false, "write the results in testdata again")

// An archive's comment has lines of "> PATH... NAME=VALUE...", each followed by what that import gives.
// Its files must give the same as Windows saves them.
func TestDefinitions(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	savers := []func(string) string{
		func(text string) string { return text },
		func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		func(text string) string { return testkit.Must(utf16.NewEncoder().String(text))(t) },
	}
	for _, path := range testkit.Must(filepath.Glob("testdata/*.txtar"))(t) {
		path := testkit.Must(filepath.Abs(path))(t)
		for _, save := range savers {
			t.Run(filepath.Base(path), func(t *testing.T) {
				archive := testkit.Must(txtar.ParseFile(path))(t)
				t.Chdir(t.TempDir()) // Messages name files as they were given.
				for _, f := range archive.Files {
					testkit.OK(t, os.MkdirAll(filepath.Dir(f.Name), 0o700))
					testkit.OK(t, os.WriteFile(f.Name, []byte(save(string(f.Data))), 0o600))
				}
				var got strings.Builder
				for line := range strings.Lines(string(archive.Comment)) {
					if args, ok := strings.CutPrefix(line, "> "); ok {
						got.WriteString(line + run(strings.Fields(args)) + "\n")
					}
				}
				if *update {
					archive.Comment = []byte(got.String())
					testkit.OK(t, os.WriteFile(path, txtar.Format(archive), 0o600))
				}
				if diff := cmp.Diff(string(archive.Comment), got.String()); diff != "" {
					t.Errorf("(-want +got):\n%s", diff)
				}
			})
		}
	}
}

func run(args []string) (text string) {
	var paths []string
	vars := &tree.Vars{Values: map[string]string{}}
	for _, arg := range args {
		if name, value, ok := strings.Cut(arg, "="); ok {
			vars.Values[name] = value
		} else {
			paths = append(paths, arg)
		}
	}
	s, err := sources.Read(paths, vars)
	var r *importer.Result
	if err == nil {
		r, err = s.Declarations(importer.Options{})
	}
	if err != nil {
		return fmt.Sprintln("error:", err)
	}
	keys := func(x *design.Index) string { return fmt.Sprint(x.Partition, x.Sort) }
	for _, t := range s.Tables {
		text += fmt.Sprintf("%s %s ttl=%s\n", t.Name, keys(t.Primary()), t.Expiry)
		for _, x := range t.Indexes {
			text += fmt.Sprintf("  %s %s local=%t %s %v\n", x.Name, keys(&x), x.Local, x.Projection, x.Include)
		}
	}
	for _, todo := range r.Todo {
		if strings.HasPrefix(todo, "table ") && !strings.Contains(todo, "no sample items") {
			text += fmt.Sprintln("TODO", todo)
		}
	}
	return text
}

func TestValuesThatMultiplyEndQuickly(t *testing.T) {
	t.Parallel()
	aliases, variables := "a0: &a0 [x, x]\n", "service: s\nv0: xx\n"
	for i := range 64 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		variables += fmt.Sprintf("v%d: ${self:v%d}${self:v%[2]d}\n", i+1, i)
	}
	const resources = `{T: {Type: AWS::Serverless::SimpleTable, Properties: {TableName: %s}}}`
	for want, text := range map[string]string{
		"this is a list, where text is needed": aliases + "Resources: " + fmt.Sprintf(resources, "*a64"),
		"this text is over 64 KB":              variables + "resources:\n Resources: " + fmt.Sprintf(resources, `"${self:v64}"`),
	} {
		err := sources.ReadFile(new(importer.Source), &tree.File{Name: "f", Text: []byte(text)}, new(tree.Vars))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
