//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
)

// firstRelease is the commit that users have. The tests take it from the repository's
// history, so they need a full clone.
const firstRelease = "35952a4"

// releasedSource returns a shell in a copy of the first release, with today's source
// at $CHECKOUT. That release starts DynamoDB Local when it has no endpoint, so always
// give it one.
func releasedSource(t *testing.T) *shell {
	t.Helper()
	s := newShell(t)
	checkout, err := filepath.Abs("..")
	succeeds(t, err)
	s.env = append(s.env, "CHECKOUT="+checkout)
	s.run(0, `git -C "$CHECKOUT" archive `+firstRelease+` | tar -x`)
	return s
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The first release's examples, its starter project and the programs that its manual
// quotes become an outside module, which uses today's packages.
func TestReleasedProgramsWorkWithTodaysPackages(t *testing.T) {
	t.Parallel()
	s := releasedSource(t)
	s.run(0, `mkdir -p user/cmd user/quoted/{declarations,stacks}
		cp -r examples app.go cmd/keyshift/internal/scaffold/starter user
		cp -r cmd/migrate cmd/worker user/cmd
		cp access-patterns/example_test.go user/quoted/declarations
		cp constructs/example_test.go user/quoted/stacks
		cd user
		keyshift=github.com/keyshift-dev/keyshift
		find . -name '*.go' -exec sed -i -E "s#$keyshift/(cmd/keyshift/internal/scaffold/)?(examples|starter)#example.com/user/\2#" {} +

		cp -r "$CHECKOUT/e2e/testdata/released_client" quoted/client
		sed -e '/keyshift\/internal/d' -e '/local.Start/,/return l.Client/c client, err := deploy(ctx); fatal(errors.Join(err)); return client' \
			../store/example_test.go > quoted/client/example_test.go

		cp "$CHECKOUT"/go.{mod,sum} .
		go mod edit -module example.com/user -require $keyshift@v0.0.0 -replace "$keyshift=$CHECKOUT"`)
	s.dir = filepath.Join(s.dir, "user")
	s.env = append(s.env, "ENDPOINT="+emulatortest.Endpoint(t))
	s.run(0, "go vet ./...")
	s.run(0, "go test -vet=off -skip ExampleFill ./examples/... ./starter/... ./quoted/declarations ./quoted/client")

	// That one example could lose a write. It is refused, and the changelog says what to use.
	const refusal = "fill-as-conversion"
	s.run(0, "grep -q "+refusal+` "$CHECKOUT/CHANGELOG.md"`)
	if out := s.run(1, "go test -vet=off -run ExampleFill ./quoted/declarations"); !strings.Contains(out, refusal) {
		t.Errorf("the example of a fill prints %s", out)
	}
}
