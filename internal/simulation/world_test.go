package simulation_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/zeebo/xxh3"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
)

// world is the run of one seed.
type world struct {
	seed uint64
	*change
	stage   design.Stage
	began   time.Time
	workDir string
	// ahead is how far DynamoDB's clock is ahead of the others.
	ahead time.Duration

	emulator *emulator.Emulator
	service  wire.Service
	// direct meets no fault and takes no time.
	direct *dynamodb.Client
	// background holds every goroutine that the simulation starts.
	background sync.WaitGroup

	// mu guards the rest, and the fields of processes. It is never held while time passes.
	mu       sync.Mutex
	rates    rates
	calm     bool
	drawn    map[uint64]uint64 // how often each identity has rolled dice at drawnAt
	drawnAt  time.Time
	trace    uint64
	counts   map[string]int
	log      []string
	failures []string

	traffic
	lateness
	edits
}

func newWorld(seed uint64, c *change, workDir string) *world {
	w := &world{seed: seed, change: c, workDir: workDir, began: time.Now(), drawn: map[uint64]uint64{}, counts: map[string]int{}, calm: true}
	d := w.dice("world")
	// Only the local stage makes its own tables. It gets the timings of any other.
	production := design.Stage{Name: "prod", Timing: design.Timing{Quick: w.quick}}
	w.stage = design.Stage{Name: design.LocalName, ForeignWriters: w.foreign, AllowDuplicates: true, Timing: production.Waits()}
	w.rates, w.tokens = drawRates(d), map[string]time.Duration{}
	w.ahead = d.between(-4*time.Minute, 4*time.Minute)
	w.emulator = emulator.New(emulator.Options{
		Seed: seed, Now: func() time.Time { return time.Now().Add(w.ahead) },
		IndexLag: time.Second, IndexBuild: d.spread(time.Second, 10*time.Minute),
	})
	dynamo := w.emulator.Service()
	listings := faults.Wrap(dynamo, faults.Options{Seed: seed, ListingLag: d.IntN(3)}).Service()
	w.service = func(r wire.Request) wire.Reply {
		if r.Op == "DescribeStream" {
			return listings(r)
		}
		return dynamo(r)
	}
	w.direct = dynamodb.NewFromConfig(emulator.InProcess(dynamo))
	w.notef("%s, foreign writers %t, DynamoDB's clock %s ahead, %+v", w.name, w.foreign, w.ahead.Round(time.Second), w.rates)
	return w
}

// run plays the seed to its end, and leaves what went wrong in w.failures.
func (w *world) run(ctx context.Context) {
	if story, ok := w.new.(trackerStory); ok {
		story.play(ctx, w)
		return
	}
	o := newOperator(w)
	if !o.create(ctx) {
		return
	}
	stop := w.startTraffic(ctx)
	w.locked(func() { w.calm = false })
	o.wander(ctx)
	w.locked(func() { w.calm = true })
	w.notef("faults stop")
	end := o.finish(ctx)
	w.locked(func() { w.ended = w.now() })
	stop()
	w.background.Wait()
	if !w.failed() && !o.gaveUp.Load() {
		w.lastWords(ctx, end)
		o.verify(ctx)
		w.background.Wait()
		w.judgeTables(ctx, end)
		if w.data != nil {
			w.judgeEdits(end)
		}
	}
	for _, fault := range judgeHistory(w.days, slices.DeleteFunc(slices.Clone(w.history), func(c call) bool { return len(w.strays) > 0 && w.spoilt(c.to.Day) })) {
		w.failf("%s", fault)
	}
}

// mirrored reports whether the step runs as a mirror.
func (w *world) mirrored() bool { return w.foreign || w.reshapes }

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) now() time.Duration { return time.Since(w.began) }

func (w *world) count(what string) { w.locked(func() { w.counts[what]++ }) }

func (w *world) notef(format string, args ...any) {
	line := fmt.Sprintf("%14s  %s", w.now().Round(time.Millisecond), fmt.Sprintf(format, args...))
	w.locked(func() { w.log = append(w.log, line) })
}

func (w *world) failf(format string, args ...any) {
	w.notef("FAILED: %.200s", fmt.Sprintf(format, args...))
	w.locked(func() { w.failures = append(w.failures, fmt.Sprintf(format, args...)) })
}

func (w *world) failed() (failed bool) {
	w.locked(func() { failed = len(w.failures) > 0 })
	return failed
}

// dice are the random choices of one decision.
type dice struct{ *rand.Rand }

// dice returns choices that depend only on the seed, the time and who asks. So it does
// not matter in which order Go runs the goroutines that are ready at one instant.
func (w *world) dice(who string) dice { return w.diceFor(hash([]byte(who))) }

func (w *world) diceFor(identity uint64) dice {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now := time.Now(); !now.Equal(w.drawnAt) {
		clear(w.drawn)
		w.drawnAt = now
	}
	w.drawn[identity]++
	return dice{rand.New(rand.NewPCG(mix(mix(w.seed)+uint64(w.now())), mix(identity+w.drawn[identity])))}
}

func (d dice) chance(p float64) bool { return d.Float64() < p }

func (d dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.Int64N(int64(most-least)))
}

// spread makes each order of magnitude as likely as any other.
func (d dice) spread(least, most time.Duration) time.Duration {
	return time.Duration(float64(least) * math.Pow(float64(most)/float64(least), d.Float64()))
}

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

func shuffled[T any](d dice, list []T) []T {
	list = slices.Clone(list)
	d.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

func hash(text []byte) uint64 { return xxh3.Hash(text) }

// mix is the last step of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// sleep reports whether d passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
