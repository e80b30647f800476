package simulation_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/migrations"
)

// shorterWaits returns changes of design under an operator who spends as little time waiting as Keyshift allows.
func shorterWaits() (kinds []change) {
	all := designChanges()
	for _, c := range all[:9] { // The last has foreign writers.
		c.name, c.hurried = c.name+", hurried", true
		kinds = append(kinds, c)
	}
	for _, c := range all[:7] { // Mirrors have seeds of their own.
		c.name, c.hurried, c.quick = c.name+", quick", true, true
		kinds = append(kinds, c)
	}
	return kinds
}

// quickMirrors returns a reshape, and a move and a rename with foreign writers, on a quick stage.
func quickMirrors() (kinds []change) {
	all := designChanges()
	for _, c := range []change{all[7], all[9], all[13]} {
		c.name, c.hurried, c.quick = c.name+", quick", true, true
		kinds = append(kinds, c)
	}
	return kinds
}

// byWorkers returns a copy that workers make, under both timings.
func byWorkers() []change {
	c := designChanges()[0]
	c.name, c.hurried, c.workers = c.name+", by workers", true, true
	quick := c
	quick.name, quick.quick = c.name+", quick", true
	return []change{c, quick}
}

// fleet runs each invocation of a worker as a process of its own. As on Lambda, one can die, or stall
// and be replaced, and none ends with the command that started it.
type fleet struct {
	*operator
	runner string
	files  *disk
}

func (*fleet) Size() int { return 2 }

func (f *fleet) Run(ctx context.Context, tasks []migrations.Task) error {
	var workers sync.WaitGroup
	for _, task := range tasks {
		workers.Go(func() {
			for failures := 0; failures < 3 && ctx.Err() == nil; {
				more, err := f.invoke(ctx, task)
				if err != nil && !errors.Is(err, migrations.ErrRefused) {
					failures++
				} else if !more {
					return
				}
				sleep(ctx, time.Second)
			}
		})
	}
	workers.Wait()
	return nil
}

func (f *fleet) invoke(ctx context.Context, task migrations.Task) (more bool, _ error) {
	name := fmt.Sprintf("%s's worker %d at %s", f.runner, task.Worker, f.now())
	p, d := &process{w: f.world, name: name, role: runnerRole}, f.dice(name)
	living, end := context.WithTimeout(context.WithoutCancel(ctx), 14*time.Minute)
	lost := make(chan struct{})
	if stall := d.stall(); p.rates() != (rates{Latency: p.rates().Latency}) && d.chance(0.4) {
		strike := pick(d, func() { p.kill(); end() }, func() { p.stall(stall) })
		var countdown atomic.Int64
		countdown.Store(1 + d.Int64N(3))
		p.sent = func(r wire.Request) {
			if r.Op == "BatchWriteItem" && countdown.Add(-1) == 0 {
				strike()
				close(lost)
			}
		}
	}
	config := migrations.Config{History: f.steps, Stage: f.stage, AWS: p.config(), Transforms: f.new.model().Transforms(), Spill: mounted{f.files, p}, WorkDir: f.workDir}
	var shift migrations.Shift
	ended := make(chan error, 1)
	f.running.Go(func() {
		defer end()
		var err error
		shift, err = f.operator.runner(config).Work(living, task)
		f.notef("%s ends: %v", name, err)
		ended <- err
	})
	select {
	case err := <-ended:
		return shift.More, err
	case <-lost:
		f.count("workers lost")
		return true, nil
	case <-ctx.Done():
		return false, nil
	}
}

// hurry is how a hurried operator runs one command.
type hurry struct {
	// leave exits in place of a long wait.
	leave bool
	// maxWCU makes a copy so long that the wait runs during it.
	maxWCU float64
}

func (o *operator) hurry() (h hurry) {
	if d := o.dice("hurry"); o.hurried && !o.calm {
		h.leave = d.chance(0.3)
		if o.slowCopies {
			h.maxWCU = 1 / d.spread(2*time.Second, 20*time.Second).Seconds()
		}
	}
	return h
}

// stayAway lets time pass with no runner, after one has left. The operator comes back early, on time or late.
func (o *operator) stayAway() {
	if left := time.Duration(o.leftUntil.Swap(0)) - o.now(); left > time.Second {
		d := o.dice("away")
		time.Sleep(pick(d, d.between(0, left), left, left, left+d.spread(time.Second, 10*time.Minute)))
	}
}

// noteRoute follows the runners' writes of the route.
func (w *world) noteRoute(r wire.Request) {
	if !onLedger(r) || !bytes.Contains(r.Body, []byte(`"sk":{"S":"route"}`)) {
		return
	}
	w.locked(func() { w.routeWritten = w.now() })
	if bytes.Contains(r.Body, []byte(`"copyBoth"`)) {
		w.count("waits begun during a copy")
	}
}

// The trade of a quick stage is that a store's write which lands after its route has gone, and which the store
// did not acknowledge, may be seen and then vanish. Such a write is a stray. The world's mutex guards both methods.

// spoilt reports whether a day has had a stray whose outcome was reported unknown. Nothing is required of that day.
func (w *world) spoilt(day string) bool {
	return slices.ContainsFunc(w.history, func(c call) bool { return c.to.Day == day && c.result == unknown && c.landings.strayed })
}

// hasStrays reports whether a stray may explain a difference between the two sides. An acknowledged one that was not made again does not.
func (w *world) hasStrays() bool {
	return slices.ContainsFunc(w.strays, func(l *landings) bool {
		return !slices.ContainsFunc(w.history, func(c call) bool { return c.landings == l && c.result == done && len(l.at) == 1 })
	})
}
