// Command client measures the CPU that the store spends on a call, beside
// hand-written SDK calls and guregu/dynamo. All use the same SDK client,
// whose replies are canned or played back, so that no server or socket is measured.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

func main() {
	rounds := flag.Int("rounds", 31, "how many turns each contender gets at each call")
	only := flag.String("only", "", "measure only the calls whose names have this in them")
	flag.Parse()
	if err := run(context.Background(), max(*rounds, 1), *only); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, rounds int, only string) error {
	runtime.GOMAXPROCS(1) // An idle processor would spin, and count as CPU.
	calls, err := newCalls(ctx)
	if err != nil {
		return err
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "call\tcontender\tCPU µs\tof SDK\tallocations\tKiB")
	for _, c := range slices.DeleteFunc(calls, func(c call) bool { return !strings.Contains(c.name, only) }) {
		samples := make([][]sample, len(c.contenders))
		for round := range rounds {
			for turn := range c.contenders {
				i := (turn + round) % len(c.contenders)
				s, err := measure(c.contenders[i], c.repeats)
				if err != nil {
					return fmt.Errorf("%s by %s: %w", c.name, contenderNames()[i], err)
				}
				samples[i] = append(samples[i], s)
			}
		}
		for i, own := range samples {
			cpu := median(rounds, func(r int) float64 { return own[r].micros })
			ratio := median(rounds, func(r int) float64 { return own[r].micros / samples[0][r].micros })
			last := own[rounds-1]
			fmt.Fprintf(out, "%s\t%s\t%.0f\t%.3f\t%.0f\t%.1f\n", c.name, contenderNames()[i], cpu, ratio, last.allocations, last.kib)
		}
	}
	return out.Flush()
}

// sample is the mean cost of one call, garbage collection included.
type sample struct{ micros, allocations, kib float64 }

func measure(call contender, repeats int) (sample, error) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start := cpuTime()
	for range repeats {
		if _, err := call(); err != nil {
			return sample{}, err
		}
	}
	spent, n := cpuTime()-start, float64(repeats)
	runtime.ReadMemStats(&after)
	return sample{float64(spent.Microseconds()) / n, float64(after.Mallocs-before.Mallocs) / n, float64(after.TotalAlloc-before.TotalAlloc) / n / 1024}, nil
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func median(n int, value func(int) float64) float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = value(i)
	}
	slices.Sort(values)
	return values[n/2]
}
