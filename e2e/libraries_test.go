//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
)

// ElectroDB, DynamoDB-Toolbox, OneTable and Dynamoose each make and fill a table. docs/how-to/import.md
// then adopts the four. A Go program on the unedited model reads and writes them, and each library
// checks what Go wrote.
func TestGoAndTheNodeLibrariesShareTheirTables(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	checkout := testkit.Must(filepath.Abs(".."))(t)
	s.env = append(s.env, "CHECKOUT="+checkout, "ENDPOINT="+emulatortest.Endpoint(t), "DATA="+filepath.Join(checkout, "e2e/testdata/libraries"),
		"PATH="+filepath.Join(s.dir, "bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	// Each project points at the checkout, so that it builds from the cache.
	s.run(0, `go -C "$CHECKOUT" build -o "$PWD/bin/real" ./cmd/keyshift
		printf '#!/bin/sh\n[ "$1" = init ] && set -- "$@" --replace "$CHECKOUT"\nexec real "$@"\n' >bin/keyshift && chmod +x bin/keyshift
		cp "$DATA"/{template.yaml,scan.json} .
		node-with-libraries "$DATA/main.js" seed`)

	s.follow("../docs/how-to/import.md")

	s.run(0, `mkdir cmd/app && cp "$DATA/app.go" cmd/app && go run ./cmd/app`)
	s.expect(`node-with-libraries "$DATA/main.js" check`, "dynamoose: check ok")
	s.run(0, `go tool migrate verify --stage local --endpoint "$ENDPOINT"`)
}
