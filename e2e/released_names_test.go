//go:build e2e

package e2e

import (
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/keyshift-dev/keyshift/internal/repo"
)

// Each Go name that the first release's manual quotes still has its type, unless the
// changelog names it in full, as `design.Stage.Prefix`.
func TestReleasedGoNamesRemain(t *testing.T) {
	t.Parallel()
	s := releasedSource(t)
	quoted := repo.QuotedNames(s.run(0, "cat README.md docs/*.md"))
	changelog := s.run(0, `cat "$CHECKOUT/CHANGELOG.md"`)
	released, today := declarations(t, s.dir), declarations(t, "..")
	checked := 0
	for _, name := range slices.Sorted(maps.Keys(released)) {
		// A field or method counts if the manual quotes both it and its type.
		if slices.ContainsFunc(strings.Split(name, ".")[1:], func(part string) bool { return !quoted[part] }) {
			continue
		}
		checked++
		if today[name] != released[name] && !strings.Contains(changelog, "`"+name+"`") {
			t.Errorf("%s was %q, and is %q", name, released[name], today[name])
		}
	}
	t.Log(checked, "names")
	if checked < 200 {
		t.Errorf("found only %d names in the released manual", checked)
	}
}

// declarations gives the type of each public name in a checkout, such as store.DB.Transact.
func declarations(t *testing.T, dir string) map[string]string {
	t.Helper()
	packages, err := repo.PublicPackages(t.Context(), dir)
	succeeds(t, err)
	all := map[string]string{}
	for _, p := range packages {
		for _, name := range p.Scope().Names() {
			if object := p.Scope().Lookup(name); object.Exported() {
				all[p.Name()+"."+name] = describeType(object.Type())
				for _, member := range repo.Members(object) {
					all[p.Name()+"."+name+"."+member.Name()] = describeType(member.Type())
				}
			}
		}
	}
	return all
}

// describeType leaves out the names of parameters, which no caller depends on. The compiler gives
// some results a name such as #rv1.
func describeType(t types.Type) string {
	parameter := regexp.MustCompile(`([(]|, )#?[a-z_]\w* `)
	return parameter.ReplaceAllString(types.TypeString(t, (*types.Package).Name), "$1")
}

// Each command and flag of the first release's reference is in today's help, and each of
// its finding codes in today's reference or the changelog.
func TestReleasedCommandsAndFindingsRemain(t *testing.T) {
	t.Parallel()
	s := releasedSource(t)
	s.run(0, `go build -C "$CHECKOUT" -o "$PWD/today/" ./cmd/keyshift ./cmd/migrate`)
	sections := regexp.MustCompile("(?m)^##+ `((?:migrate|keyshift).*)`\n((?:[^#\n].*\n|\n)*)").FindAllStringSubmatch(s.run(0, "cat docs/cli.md"), -1)
	if len(sections) < 15 {
		t.Errorf("found only %d commands in the released manual", len(sections))
	}
	for _, section := range sections {
		help := s.run(0, "today/"+section[1]+" --help")
		if !strings.Contains(help, "Usage:\n  "+section[1]) {
			t.Errorf("there is no command %s", section[1])
		}
		for _, flag := range regexp.MustCompile("(?m)^\\| `(--[a-z-]+)").FindAllStringSubmatch(section[2], -1) {
			if !strings.Contains(help, "  "+flag[1]+" ") {
				t.Errorf("%s has lost %s", section[1], flag[1])
			}
		}
	}
	today := s.run(0, `cd "$CHECKOUT" && cat CHANGELOG.md $(find docs -name findings.md)`)
	for _, code := range regexp.MustCompile("(?m)^\\| (`[a-z-]+`)").FindAllStringSubmatch(s.run(0, "cat docs/findings.md"), -1) {
		if !strings.Contains(today, code[1]) {
			t.Errorf("the finding %s is gone", code[1])
		}
	}
}
