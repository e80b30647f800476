package repo_test

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "write the generated parts of the manual")

// generate checks that a page is what rewrite makes of it, or with -update makes it so.
func generate(t *testing.T, page string, rewrite func(string) string) {
	t.Helper()
	file := filepath.Join("../..", page)
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if want := rewrite(string(text)); *update {
		if err := os.WriteFile(file, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(text), want); diff != "" {
		t.Errorf("%s is stale. Run `go test ./internal/repo -run Reference -update`.\n%s", page, diff)
	}
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	const mark = "<!-- The rest is generated from --help: go test ./internal/repo -run Reference -update -->\n"
	bin := t.TempDir()
	output(t, "go", "build", "-o", bin, "../../cmd/migrate", "../../cmd/keyshift")
	generate(t, "docs/reference/commands.md", func(page string) string {
		page, _, _ = strings.Cut(page, mark)
		return page + mark + describeProgram(t, bin, "migrate") + describeProgram(t, bin, "keyshift")
	})
}

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(program, args, err)
	}
	return string(out)
}

// describeProgram turns a program's help into Markdown. A flag that several commands
// share is explained at the first of them.
func describeProgram(t *testing.T, bin, program string) string {
	t.Helper()
	var page strings.Builder
	explained := map[string]bool{}
	listFlags := func(help string) {
		own, _, _ := strings.Cut(help, "Global Flags:")
		var list, shared []string
		for _, f := range regexp.MustCompile(`(?m)^ {6}(--\S+(?: \S+)?)  +(.*(?:\n {8,}\S.*)*)`).FindAllStringSubmatch(own, -1) {
			line := fmt.Sprintf("- `%s`: %s\n", f[1], markdown(f[2]))
			if explained[line] {
				shared = append(shared, "`"+strings.Fields(f[1])[0]+"`")
			} else {
				list, explained[line] = append(list, line), true
			}
		}
		if shared != nil {
			list = append(list, "- As above: "+strings.Join(shared, ", ")+"\n")
		}
		if list != nil {
			page.WriteString("\n" + strings.Join(list, ""))
		}
	}

	top := output(t, filepath.Join(bin, program), "--help")
	fmt.Fprintf(&page, "\n## %s\n", program)
	listFlags(top)
	for _, command := range regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(top, -1) {
		if command[1] == "help" || command[1] == "completion" {
			continue
		}
		help := output(t, filepath.Join(bin, program), command[1], "--help")
		if !strings.Contains(help, "Examples:") {
			t.Errorf("the help of %s %s has no example", program, command[1])
		}
		about, usage, _ := strings.Cut(help, "Usage:\n")
		usage, _, _ = strings.Cut(usage, "\n")
		fmt.Fprintf(&page, "\n### `%s`\n\n%s\n", strings.TrimSuffix(strings.TrimSpace(usage), " [flags]"), markdown(about))
		listFlags(help)
	}
	return page.String()
}

func markdown(help string) string {
	return strings.NewReplacer("<", `\<`, "*", `\*`).Replace(squeeze(help))
}

// The source decides which codes the page has. A person writes what each means, so
// -update gives a new code an empty row, and the test fails until that is filled in.
func TestTheFindingsReferenceIsCurrent(t *testing.T) {
	codes, literals := findingCodes(t)
	row, quoted := regexp.MustCompile("(?m)^\\| (`.*?`) \\|(.*)\\|\n"), regexp.MustCompile("`([a-z0-9-]+)`")
	generate(t, "docs/reference/findings.md", func(page string) string {
		page = row.ReplaceAllStringFunc(page, func(line string) string {
			cells := row.FindStringSubmatch(line)
			var live []string
			for _, code := range quoted.FindAllStringSubmatch(cells[1], -1) {
				if delete(codes, code[1]); literals[code[1]] {
					live = append(live, code[0])
				}
			}
			if live == nil {
				return ""
			}
			if strings.TrimSpace(cells[2]) == "" {
				t.Errorf("say what %s means", cells[1])
			}
			return "| " + strings.Join(live, ", ") + " |" + cells[2] + "|\n"
		})
		var added strings.Builder
		for _, code := range slices.Sorted(maps.Keys(codes)) {
			added.WriteString("| `" + code + "` | |\n")
		}
		return page + added.String()
	})
}

// findingCodes returns the strings that the source uses as a finding's code, and all its strings.
func findingCodes(t *testing.T) (codes, literals map[string]bool) {
	t.Helper()
	codes, literals = map[string]bool{}, map[string]bool{}
	shape, takesCode := regexp.MustCompile(`^[a-z]+(-[a-z0-9]+)+$`), regexp.MustCompile(`(?i)code|\bfault|[a-z]Fault$|finding|refus|warn`)
	note := func(name ast.Expr, values ...ast.Expr) {
		if selector, ok := name.(*ast.SelectorExpr); ok {
			name = selector.Sel
		}
		for _, value := range values {
			if id, ok := name.(*ast.Ident); ok && takesCode.MatchString(id.Name) && shape.MatchString(literal(value)) {
				codes[literal(value)] = true
			}
		}
	}
	for name, source := range files(t, ".go") {
		if strings.HasSuffix(name, "_test.go") || under(name, "internal/emulator") || strings.Contains(name, "testdata/") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			switch n := node.(type) {
			case *ast.BasicLit:
				literals[literal(n)] = true
			case *ast.KeyValueExpr:
				note(n.Key, n.Value)
			case *ast.ValueSpec:
				note(n.Names[0], n.Values...)
			case *ast.AssignStmt:
				note(n.Lhs[0], n.Rhs...)
			case *ast.CallExpr:
				note(n.Fun, n.Args...)
			}
		}
	}
	if len(codes) < 100 {
		t.Fatalf("found only %d codes in the source", len(codes))
	}
	return codes, literals
}

func literal(e ast.Expr) string {
	if text, ok := e.(*ast.BasicLit); ok {
		return strings.Trim(text.Value, `"`)
	}
	return ""
}
