//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Each how-to page that has console blocks starts from the tutorial's new project.
func TestANewUserFollowsTheRecipes(t *testing.T) {
	t.Parallel()
	checkout, err := filepath.Abs("..")
	succeeds(t, err)
	start := newShell(t)
	start.env = append(start.env, "CHECKOUT="+checkout, "KEYSHIFT_STAGE=local")
	start.run(0, `go build -C "$CHECKOUT" -o "$PWD" ./cmd/keyshift
		./keyshift init orders --module example.com/orders --replace "$CHECKOUT"
		cd orders && go tool migrate up && go tool migrate load orders.json`)

	pages, err := filepath.Glob("../docs/how-to/*.md")
	succeeds(t, err)
	for _, page := range pages {
		text, err := os.ReadFile(page)
		succeeds(t, err)
		// Two pages need tables of their own, so libraries_test.go and service_test.go follow them.
		if !strings.Contains(string(text), "```console") || filepath.Base(page) == "import.md" || filepath.Base(page) == "gateway.md" {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			// A sibling of the first project, since go.mod names the checkout by a relative path.
			s := &shell{t: t, dir: start.dir, env: slices.Clone(start.env)}
			s.run(0, "cp -r orders "+filepath.Base(page))
			s.dir = filepath.Join(s.dir, filepath.Base(page))
			s.follow(page)
		})
	}
}
