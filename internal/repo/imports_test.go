package repo_test

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/keyshift-dev/keyshift/internal/repo"
)

// mayImport is the tree of packages. A folder may import the folders that it lists,
// and whatever those may. A package belongs to the longest folder that holds it.
var mayImport = map[string][]string{
	// DynamoDB itself.
	"internal/jitter":                {},
	"internal/ddb":                   {},
	"internal/ddb/expr":              {"internal/ddb"},
	"internal/ddb/wire":              {"internal/ddb"},
	"internal/ddb/request":           {"internal/ddb/expr", "internal/ddb/wire"},
	"internal/emulator":              {"internal/ddb/request", "internal/jitter"},
	"internal/emulator/emulatortest": {"internal/emulator"},

	// Designs, and the declarations that they come from.
	"internal/values":      {"internal/ddb"},
	"design":               {"internal/values"},
	"internal/codec":       {"design", "internal/ddb/expr"},
	"access-patterns/cost": {"internal/codec"},
	"internal/decl":        {"access-patterns/cost"},
	"access-patterns":      {"internal/decl", "internal/ddb/wire", "internal/replay"},
	"report":               {"access-patterns"},

	// Reads and writes.
	"internal/schema": {"design"},
	"internal/ledger": {"internal/codec"},
	"internal/engine": {"internal/ledger", "internal/ddb/wire", "internal/jitter"},
	"store":           {"access-patterns", "internal/engine"},

	// The gateway.
	"internal/spoken":         {"internal/codec"},
	"internal/gateway":        {"internal/engine", "internal/spoken", "internal/ddb/request"},
	"internal/gateway/server": {"internal/gateway", "internal/console"},
	"gateway":                 {"internal/gateway"},

	// Tables and stacks.
	"internal/deploy": {"design"},
	"internal/infra":  {"access-patterns", "internal/ledger", "internal/deploy"},
	"constructs":      {"internal/infra"},

	// Records into and out of a stage.
	"internal/itemfile": {"design", "internal/ddb/wire"},
	"internal/replay":   {"internal/codec", "internal/ddb/wire"},
	"internal/mask":     {"internal/replay"},
	"internal/dump":     {"internal/load"},
	"internal/load":     {"internal/engine", "internal/itemfile", "internal/replay", "internal/rejects", "internal/scan"},

	// The runner. It may not import the declarations or the store, because an old step
	// must not change when today's structs do.
	"internal/scan":                  {"internal/codec", "internal/ddb/wire", "internal/jitter"},
	"internal/rejects":               {"design"},
	"migrations/internal/work/scope": {"internal/codec"},
	"migrations/internal/protocol":   {"migrations/internal/work/scope", "internal/ledger"},
	"migrations/internal/kinds":      {"migrations/internal/protocol"},
	"migrations/internal/work":       {"migrations/internal/protocol", "internal/scan", "internal/engine", "internal/replay"},
	"migrations/internal":            {"migrations/internal/kinds", "migrations/internal/work", "internal/schema", "internal/rejects", "internal/deploy", "internal/spoken"},
	"migrations":                     {"migrations/internal", "internal/dump", "internal/mask"},
	"migrations/fanout":              {"migrations", "access-patterns"},

	// The commands.
	"internal/importer": {"access-patterns", "internal/schema", "internal/itemfile"},
	"internal/console":  {"design", "internal/emulator"},
	"cli":               {"report", "migrations/fanout", "internal/gateway/server", "internal/infra"},
	"examples":          {"access-patterns"},
	"cmd":               {"cli", "store", "constructs", "examples", "internal/importer"},
	".":                 {"constructs", "examples"},

	// Tests. Nothing above may import these.
	"internal/testkit":    {"access-patterns", "internal/engine", "internal/schema", "internal/emulator/emulatortest"},
	"store/storetest":     {"store", "internal/testkit"},
	"keyshifttest":        {"store/storetest", "migrations"},
	"internal/simulation": {"keyshifttest"},
	"internal/formats":    {},
	"internal/repo":       {},
	"e2e":                 {},
}

// folderOf returns the entry of mayImport that a package belongs to, or "".
func folderOf(pkg string) string {
	for folder := pkg; ; folder = path.Dir(folder) {
		if _, listed := mayImport[folder]; listed {
			return folder
		}
		if !strings.Contains(folder, "/") {
			return ""
		}
	}
}

func reaches(from, to string) bool {
	return from == to || slices.ContainsFunc(mayImport[from], func(next string) bool { return reaches(next, to) })
}

// list returns one list of packages from `go list`, such as Imports, for each of the
// module's packages. The module's own go by their folders.
func list(t *testing.T, field string) map[string][]string {
	t.Helper()
	// The standard library has a folder named internal too.
	short := strings.NewReplacer(repo.Module, "", path.Clean(repo.Module), ".", " internal/", " std/internal/")
	all := map[string][]string{}
	for line := range strings.Lines(output(t, "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, repo.Module+"...")) {
		paths := strings.Fields(short.Replace(line))
		all[paths[0]] = paths[1:]
	}
	return all
}

func under(pkg, folder string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") }

func TestImportsPointOneWay(t *testing.T) {
	imports := list(t, "Imports")
	for pkg, imported := range imports {
		if folderOf(pkg) == "" {
			t.Errorf("%s is not in the tree", pkg)
			continue
		}
		for _, other := range imported {
			if _, ours := imports[other]; ours && !reaches(folderOf(pkg), folderOf(other)) {
				t.Errorf("%s may not import %s", pkg, other)
			}
		}
	}
}

func TestHeavyImportsStayWhereTheyBelong(t *testing.T) {
	const cdk, cobra = "github.com/aws/aws-cdk-go", "github.com/spf13/cobra"
	const sdk = "github.com/aws/aws-sdk-go-v2/service/"
	all := list(t, "Deps")
	for pkg, banned := range map[string][]string{
		"store":       {cdk, cobra},
		"migrations":  {cdk, cobra, "github.com/aws/aws-lambda-go", sdk + "s3", sdk + "sfn"},
		"cmd/migrate": {cdk},
	} {
		if all[pkg] == nil {
			t.Errorf("there is no package %s", pkg)
		}
		for _, dep := range all[pkg] {
			if slices.ContainsFunc(banned, func(folder string) bool { return under(dep, folder) }) {
				t.Errorf("%s links %s", pkg, dep)
			}
		}
	}
}
