package simulation_test

import (
	"cmp"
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
	seeds   = flag.Uint64("seeds", 0, "how many seeds each test runs; the default is 5 for each of its kinds of change")
	oneKind = flag.Bool("one-kind", false, "run only the seeds that have the first one's kind of change")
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
func play(t *testing.T, kinds []change, seed uint64) (w *world) {
	t.Helper()
	runtime.GC()
	cryptotest.SetGlobalRandom(t, seed)
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		w = newWorld(seed, &kinds[seed%uint64(len(kinds))], dir)
		w.run(t.Context())
	})
	return w
}

// Each test has kinds of change of its own, so that a new kind leaves the seeds of the other tests as they were.

func TestSeeds(t *testing.T) { playSeeds(t, designChanges()) }

func TestDataSeeds(t *testing.T) { playSeeds(t, dataSteps()) }

func TestSplitSeeds(t *testing.T) { playSeeds(t, regroupings()) }

func TestWaitSeeds(t *testing.T) { playSeeds(t, shorterWaits()) }

func TestWorkerSeeds(t *testing.T) { playSeeds(t, byWorkers()) }

func TestQuickMirrorSeeds(t *testing.T) { playSeeds(t, quickMirrors()) }

func TestKeptSeeds(t *testing.T) { playSeeds(t, keptRecords()) }

func TestGatewaySeeds(t *testing.T) { playSeeds(t, behindGateways()) }

// playSeeds gives the kinds of change to the seeds in turn.
func playSeeds(t *testing.T, kinds []change) {
	t.Helper()
	test, n, stride := t.Name(), cmp.Or(*seeds, 5*uint64(len(kinds))), uint64(1)
	if *oneKind {
		stride = uint64(len(kinds))
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	// A collection reorders the goroutines that are ready, so it is left until a seed has ended.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 30))
	total, same := map[string]int{}, 0
	for seed := *first; seed < *first+n*stride; seed += stride {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := play(t, kinds, seed)
			for what, n := range w.counts {
				total[what] += n
			}
			if w.failed() {
				t.Errorf("seed %d (%s, foreign writers %t): %s\n%s\nReplay it with: go test ./internal/simulation -run %s -first %[1]d -seeds 1 -exact -requests",
					seed, w.name, w.foreign, strings.Join(w.failures, "\n"), strings.Join(w.log, "\n"), test)
			}
			if !*replays {
				return
			}
			if again := play(t, kinds, seed); again.trace == w.trace {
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
		t.Logf("%d of %d seeds gave the same requests, at the same times, twice", same, n)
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
