package simulation_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
)

var (
	first   = flag.Uint64("first", 0, "the first seed")
	seeds   = flag.Uint64("seeds", 256, "how many seeds to run; any 16 in a row have every kind of change, with and without foreign writers")
	stride  = flag.Uint64("stride", 1, "the distance between seeds; 16 keeps to one kind of change")
	exact   = flag.Bool("exact", false, "run under a Go runtime with no chance of its own, so that each seed replays exactly; the first build takes minutes")
	traced  = flag.Bool("requests", false, "log every request and every call of a failing seed")
	replays = flag.Bool("replays", false, "run each seed twice, and count those whose requests differ")
)

func TestMain(m *testing.M) {
	if flag.Parse(); !*exact {
		os.Exit(m.Run())
	}
	if err := runExactly(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runExactly builds these tests again, and runs them with the same arguments.
func runExactly(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "simulation")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program, err := build(ctx, dir, exactPatch)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, append(os.Args[1:], "-exact=false")...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

// play runs one seed. Seeds run one at a time, since each sets the process's source of randomness.
func play(t *testing.T, seed uint64) (w *world) {
	t.Helper()
	runtime.GC()
	changes()
	cryptotest.SetGlobalRandom(t, seed)
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		w = newWorld(seed, dir)
		w.run(t.Context())
	})
	return w
}

func TestSeeds(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	// A collection reorders the goroutines that are ready, so it is left until a seed has ended.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 30))
	total, same := map[string]int{}, 0
	for seed := *first; seed < *first+*seeds**stride; seed += *stride {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := play(t, seed)
			for what, n := range w.counts {
				total[what] += n
			}
			if w.failed() {
				t.Errorf("seed %d (%s, foreign writers %t): %s\n%s\nReplay it with: go test ./internal/simulation -run TestSeeds -first %[1]d -seeds 1 -exact -requests",
					seed, w.name, w.foreign, strings.Join(w.failures, "\n"), strings.Join(w.log, "\n"))
			}
			if !*replays {
				return
			}
			if again := play(t, seed); again.trace == w.trace {
				same++
			} else {
				t.Logf("seed %d (%s, foreign writers %t) did not replay%s", seed, w.name, w.foreign, firstDifference(w.log, again.log))
			}
		})
	}
	for _, what := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%9d %s", total[what], what)
	}
	if *replays {
		t.Logf("%d of %d seeds gave the same requests, at the same times, twice", same, *seeds)
	}
}

// firstDifference returns the first lines of two logs that differ in their time.
func firstDifference(a, b []string) string {
	for i := range min(len(a), len(b)) {
		if strings.Fields(a[i])[0] != strings.Fields(b[i])[0] {
			return fmt.Sprintf(". After\n%.400s\n%.400s\nit had\n%.900s\nand then\n%.900s", a[max(i-2, 0)], a[max(i-1, 0)], a[i], b[i])
		}
	}
	return ""
}
