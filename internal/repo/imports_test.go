package repo_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/keyshift-dev/keyshift/"

// dependencies returns everything that each package links, by its path in the module.
func dependencies(t *testing.T) map[string][]string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		if rest, ours := strings.CutPrefix(line, module); ours {
			// The standard library has a folder named internal too.
			paths := strings.Fields(strings.NewReplacer(module, "", " internal/", " std/internal/").Replace(rest))
			all[paths[0]] = paths[1:]
		}
	}
	return all
}

func under(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

func TestImportsPointOneWay(t *testing.T) {
	layers := []string{"internal/ddb", "internal/values", "design", "internal/codec", "access-patterns", "report", "internal", "store", "constructs", "migrations", "keyshifttest", "cli", "examples", "cmd"}
	layer := func(path string) int {
		return slices.IndexFunc(layers, func(folder string) bool { return under(path, folder) })
	}
	for path, deps := range dependencies(t) {
		if layer(path) < 0 && !under(path, "e2e") {
			t.Errorf("%s is in no layer", path)
		}
		for _, dep := range deps {
			if layer(path) >= 0 && layer(dep) > layer(path) {
				t.Errorf("%s links %s, from a later layer", path, dep)
			}
		}
	}
}

func TestHeavyImportsStayWhereTheyBelong(t *testing.T) {
	const cdk, cobra = "github.com/aws/aws-cdk-go", "github.com/spf13/cobra"
	const sdk = "github.com/aws/aws-sdk-go-v2/service/"
	all := dependencies(t)
	for path, banned := range map[string][]string{
		"design":          {cdk, cobra},
		"access-patterns": {cdk, cobra},
		"store":           {cdk, cobra, "migrations", "internal/local"},
		// An old migration must not change when today's structs do.
		"migrations":  {cdk, cobra, "store", "access-patterns", "github.com/aws/aws-lambda-go", sdk + "s3", sdk + "sfn"},
		"cmd/migrate": {cdk},
	} {
		if all[path] == nil {
			t.Errorf("there is no package %s", path)
		}
		for _, dep := range all[path] {
			if slices.ContainsFunc(banned, func(folder string) bool { return under(dep, folder) }) {
				t.Errorf("%s links %s", path, dep)
			}
		}
	}
}
