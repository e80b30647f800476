package repo

import (
	"context"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

// Module begins the path of each of the repository's packages.
const Module = "github.com/keyshift-dev/keyshift/"

// PublicPackages compiles the library packages that users may import from the
// checkout in dir, and returns their types.
func PublicPackages(ctx context.Context, dir string) ([]*types.Package, error) {
	list := exec.CommandContext(ctx, "go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}",
		"./access-patterns/...", "./cli", "./constructs", "./design", "./keyshifttest", "./migrations/...", "./report", "./store/...")
	list.Dir, list.Stderr = dir, os.Stderr
	out, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("compile %s: %w", dir, err)
	}
	compiled := map[string]string{}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	var public []*types.Package
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
		if strings.HasPrefix(path, Module) && !strings.Contains(path, "/internal/") {
			p, err := imports.Import(path)
			if err != nil {
				return nil, err
			}
			public = append(public, p)
		}
	}
	return public, nil
}

// Members returns the exported fields and methods of a type's name, with those that
// it embeds. Any other name has none.
func Members(name types.Object) (members []types.Object) {
	if _, ok := name.(*types.TypeName); !ok {
		return nil
	}
	receiver := name.Type()
	if !types.IsInterface(receiver) {
		receiver = types.NewPointer(receiver)
	}
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			members = append(members, method.Obj())
		}
	}
	return append(members, fields(name.Type())...)
}

func fields(t types.Type) (all []types.Object) {
	if s, ok := t.Underlying().(*types.Struct); ok {
		for field := range s.Fields() {
			if field.Exported() {
				all = append(all, field)
			}
			if field.Embedded() {
				all = append(all, fields(field.Type())...)
			}
		}
	}
	return all
}

var (
	code = regexp.MustCompile("(?s)```go\n.*?```|```.*?```|`[^`\n]+`")
	name = regexp.MustCompile(`\b[A-Z]\w*`)
)

// QuotedNames returns the capitalised words in the code spans and Go blocks of Markdown.
func QuotedNames(markdown string) map[string]bool {
	names := map[string]bool{}
	for _, span := range code.FindAllString(markdown, -1) {
		if strings.HasPrefix(span, "```go") || !strings.HasPrefix(span, "```") {
			for _, word := range name.FindAllString(span, -1) {
				names[word] = true
			}
		}
	}
	return names
}
