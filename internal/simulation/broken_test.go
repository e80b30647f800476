package simulation_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	broken = flag.Bool("broken", false, "build each variant in testdata/broken, and require a seed to catch it")
	search = flag.Int("search", 500, "how many seeds of the same kind of change to try, if a variant's own no longer catches it")
)

var (
	recordedSeed = regexp.MustCompile(`(?m)^Seed: (Test\w+)/(\d+)$`)
	failedSeed   = regexp.MustCompile(`seed (\d+) \(.*`)
)

// TestBrokenVariantsAreCaught shows that the simulation can fail. Each variant drops one rule
// of the protocol. Without -broken, it checks only that each patch still applies.
func TestBrokenVariantsAreCaught(t *testing.T) {
	patches, err := filepath.Glob("testdata/broken/*.txtar")
	if err != nil || len(patches) == 0 {
		t.Fatalf("found no variants: %v", err)
	}
	var sound string
	if *broken {
		if sound, err = build(t.Context(), t.TempDir(), exactPatch); err != nil {
			t.Fatal(err)
		}
	}
	for _, patch := range patches {
		t.Run(strings.TrimSuffix(filepath.Base(patch), ".txtar"), func(t *testing.T) {
			text, _ := os.ReadFile(patch) // The next call reports a failure.
			if _, err := patched(t.Context(), patch); err != nil || !recordedSeed.Match(text) {
				t.Fatalf("want a patch that applies and names a seed: %v", err)
			}
			if *broken {
				recorded := recordedSeed.FindStringSubmatch(string(text))
				catch(t, patch, recorded[1], recorded[2], sound)
			}
		})
	}
}

// catch requires a seed that fails with the patch, and passes in the sound program.
func catch(t *testing.T, patch, test, seed, sound string) {
	t.Helper()
	program, err := build(t.Context(), t.TempDir(), exactPatch, patch)
	if err != nil {
		t.Fatal(err)
	}
	try := func(program, first string, n int) ([]byte, error) {
		return exec.CommandContext(t.Context(), program, "-test.run="+test, "-test.failfast",
			"-first="+first, fmt.Sprint("-seeds=", n), "-one-kind").CombinedOutput()
	}
	out, err := try(program, seed, *search)
	failure := failedSeed.FindSubmatch(out)
	if err == nil || failure == nil {
		t.Fatalf("%d seeds from %s on did not catch it: %v\n%.2000s", *search, seed, err, out)
	}
	t.Logf("%.300s", failure[0])
	found := string(failure[1])
	if out, err := try(sound, found, 1); err != nil {
		t.Fatalf("seed %s fails without the patch too:\n%.2000s", found, out)
	}
	if found != seed {
		t.Logf("change the seed in %s from %s to %s", patch, seed, found)
	}
}
