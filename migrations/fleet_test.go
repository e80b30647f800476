package migrations_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations"
)

// fleet gives each task, through JSON, to a function in a goroutine of its own.
type fleet func(context.Context, migrations.Task) (migrations.Shift, error)

func (fleet) Size() int { return 3 }

func (f fleet) Run(ctx context.Context, tasks []migrations.Task) error {
	text, err := json.Marshal(tasks)
	var sent []migrations.Task
	if err := errors.Join(err, json.Unmarshal(text, &sent)); err != nil {
		return err
	}
	var workers sync.WaitGroup
	for _, task := range sent {
		workers.Go(func() {
			for shift := (migrations.Shift{More: true}); shift.More && ctx.Err() == nil; {
				shift, _ = f(ctx, task) // A Distributed Map keeps its workers' errors too.
			}
		})
	}
	workers.Wait()
	return nil
}

func (f fleet) use(c *migrations.Config) { c.Fleet = f }

// fleetWorld returns a world whose runners share their spill files, and a worker in it.
func fleetWorld(t *testing.T, events int) (*world, *migrations.Runner) {
	w := sportsWorld(t, events)
	w.config.Spill = spill.Dir(t.TempDir())
	return w, w.runner()
}

// claimItems makes DynamoDB's count of the old table, which sets its segments, this one.
func (w *world) claimItems(count string) {
	w.proxy.On(faults.Match{Op: "DescribeTable", Table: w.table(oldTable)}, faults.EditReply(func(body []byte) []byte {
		return regexp.MustCompile(`"ItemCount":\d+`).ReplaceAll(body, []byte(`"ItemCount":`+count))
	}))
}

func (w *world) ledger() *ledger.Ledger {
	return &ledger.Ledger{Client: w.client, Table: w.config.Stage.LedgerName("sports")}
}

func TestWorkersShareTheCapAndResumeAfterTheirTimeLimit(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		const events, wcu = 400, 300
		w, worker := fleetWorld(t, events)
		w.claimItems("6000")
		w.proxy.On(faults.Match{Op: "Scan"}, faults.ShortPage(20))
		limit, timeUp := context.WithCancel(t.Context())
		defer timeUp()
		// The first worker's time ends with its own first batch, whatever the others have done.
		// With one item to a page, it has then begun a segment that it cannot finish.
		own := faults.Wrap(w.proxy.Service(), faults.Options{})
		defer own.Close()
		hurried := w.runner(func(c *migrations.Config) { c.AWS = own.Config() })
		own.On(faults.Match{Op: "Scan"}, faults.ShortPage(1))
		own.On(faults.Match{Op: "BatchWriteItem"}, faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
			timeUp()
			return next(r)
		}))
		var again atomic.Int32
		result, err := w.runner(fleet(func(ctx context.Context, task migrations.Task) (migrations.Shift, error) {
			r := worker
			if limit.Err() == nil && task.Worker == 0 {
				ctx, r = limit, hurried
			}
			shift, err := r.Work(ctx, task)
			if shift.More {
				again.Add(1)
			}
			return shift, err
		}).use).Up(t.Context(), migrations.UpOptions{To: 2, Limits: migrations.Limits{MaxWCU: wcu}})
		w.ok(err)
		w.sidesAgree()
		if again.Load() == 0 {
			t.Error("no worker stopped at its time limit")
		}
		for _, p := range result.Steps[0].Phases {
			if p.Phase == migrations.PhaseCopy && (p.Read != events || p.Capacity.WriteUnits < 2*events || p.Capacity.WriteUnits/p.Seconds > 1.3*wcu) {
				t.Errorf("the copy of %d events under a cap of %d: %+v", events, wcu, p)
			}
		}
	})
}

func TestWorkersRefuseWhatIsStale(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w, worker := fleetWorld(t, 10)
		older := w.runner(func(c *migrations.Config) { c.History = c.History[:1] })
		refuses := func(r *migrations.Runner, task migrations.Task, why string) {
			if _, err := r.Work(t.Context(), task); !errors.Is(err, migrations.ErrRefused) || !strings.Contains(err.Error(), why) {
				t.Errorf("got %v, want a refusal: %s", err, why)
			}
		}
		var given migrations.Task
		err := w.tryUp(migrations.UpOptions{To: 2}, fleet(func(_ context.Context, task migrations.Task) (migrations.Shift, error) {
			given = task
			for _, c := range []struct {
				edit func(*migrations.Task)
				why  string
			}{
				{func(t *migrations.Task) { t.Format++ }, "another release"},
				{func(t *migrations.Task) { t.Ledger = "other" }, "the ledger other"},
				{func(t *migrations.Task) { t.Generation-- }, "no longer holds the lease"},
				{func(t *migrations.Task) { t.Round = "earlier" }, "withdrawn"},
				{func(t *migrations.Task) { t.Version-- }, "moved on"},
				{func(t *migrations.Task) { t.Checksum = "edited" }, "moved on"},
			} {
				stale := task
				c.edit(&stale)
				refuses(worker, stale, c.why)
			}
			refuses(older, task, "history lacks step 2")
			return migrations.Shift{}, nil
		}).use)
		// The fleet claimed success, and only the ledger says otherwise.
		if err == nil || !strings.Contains(err.Error(), "did not finish segment 0 of "+w.table(oldTable)) || !strings.Contains(err.Error(), "deploy the workers again") {
			t.Errorf("got %v", err)
		}
		refuses(worker, given, "no longer holds the lease")
		w.holds(newTable, nil)
	})
}

func TestWorkersObeyPauseAndLeaveASilentRunner(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w, _ := fleetWorld(t, 300)
		slow := emulatortest.Proxy(t, faults.Options{})
		slow.On(faults.Match{Op: "Scan"}, faults.ShortPage(1))
		slow.On(faults.Match{Op: "Scan"}, faults.Delay(time.Second, 2*time.Second))
		worker := w.runner(func(c *migrations.Config) { c.AWS = slow.Config() })
		err := w.tryUp(migrations.UpOptions{To: 2}, fleet(func(ctx context.Context, task migrations.Task) (migrations.Shift, error) {
			slow.On(faults.Match{Op: "Scan", Times: 1}, faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
				if err := w.ledger().SetPaused(ctx, true); err != nil {
					t.Error(err)
				}
				return next(r)
			}))
			for _, when := range []string{"at work", "at the start"} {
				slow.ResetCounts()
				if shift, err := worker.Work(ctx, task); err != nil || !shift.More || shift.WaitSeconds == 0 {
					t.Errorf("paused %s: %+v, %v", when, shift, err)
				}
			}
			if n := slow.Count("Scan", w.table(oldTable)); n > 0 {
				t.Errorf("%d scans while paused", n)
			}
			heartbeats := faults.NewGate()
			defer heartbeats.Release()
			w.proxy.On(faults.Match{Op: "UpdateItem"}, faults.HoldRequest(heartbeats))
			if err := w.ledger().SetPaused(ctx, false); err != nil {
				t.Error(err)
			}
			return worker.Work(context.WithoutCancel(ctx), task)
		}).use)
		if err == nil || !strings.Contains(err.Error(), "gone silent") {
			t.Errorf("got %v", err)
		}
	})
}

func TestWorkersFindingsAllReachTheRunner(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w, worker := fleetWorld(t, 10)
		const bad = 100
		var items []item
		for date := range int64(bad) {
			items = append(items, event("Peru", "Peru", date))
		}
		w.put(oldTable, items...)
		result, err := w.runner(fleet(worker.Work).use).Up(t.Context(), migrations.UpOptions{To: 2})
		if err == nil || result.Rejects.Count != bad {
			t.Fatalf("%d rejects: %v", result.Rejects.Count, err)
		}
		text, err := os.ReadFile(result.Rejects.File)
		w.ok(err)
		if n := strings.Count(string(text), `"copies-collide"`); n != bad {
			t.Errorf("the file names %d items, want %d", n, bad)
		}
		for date := range int64(bad) {
			items[date] = event("Peru", "Chile", date)
		}
		w.put(oldTable, items...)
		w.up(2, fleet(worker.Work).use)
		w.sidesAgree()
	})
}

func TestOneFailingSegmentOfOverAThousandIsNamed(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w, worker := fleetWorld(t, 200)
		w.claimItems("65000000")
		w.proxy.On(faults.Match{Op: "Scan", When: func(r faults.Request) bool { return r.Contains(`"Segment":1007,`) }}, faults.Fail("AccessDeniedException", "not this one"))
		err := w.tryUp(migrations.UpOptions{To: 2}, fleet(worker.Work).use)
		if err == nil || !strings.Contains(err.Error(), "did not finish segment 1007 of") || !strings.Contains(err.Error(), "not this one") {
			t.Fatalf("got %v", err)
		}
		// The same checkpoints serve a run with no fleet.
		w.proxy.Clear()
		result := w.up(2)
		w.sidesAgree()
		for _, p := range result.Steps[0].Phases {
			if p.Phase == migrations.PhaseCopy && p.Read > 20 {
				t.Errorf("the copy read %d items again", p.Read)
			}
		}
	})
}

func TestWorkersCopyForAMirrorButLeaveItsPassToTheRunner(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w, worker := fleetWorld(t, 20)
		var sweeps, others atomic.Int32
		err := w.tryUp(migrations.UpOptions{To: 2, ForeignWriters: true}, fleet(func(ctx context.Context, task migrations.Task) (migrations.Shift, error) {
			if task.Kind == "sweep" {
				sweeps.Add(1)
			} else {
				others.Add(1)
			}
			return worker.Work(ctx, task)
		}).use)
		w.waiting(err, migrations.AwaitCutover)
		w.sidesAgree()
		if sweeps.Load() == 0 || others.Load() > 0 {
			t.Errorf("workers were given %d sweeps and %d other tasks", sweeps.Load(), others.Load())
		}
	})
}

func TestWorkersBackfillAndCleanUp(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		model, _, _ := changedUsers()
		w := usersWorld(t, model, 10)
		w.config.Spill = spill.Dir(t.TempDir())
		unlinked := w.runner(func(c *migrations.Config) { c.Transforms = design.Transforms{} })
		if err := w.tryUp(migrations.UpOptions{Released: true}, fleet(unlinked.Work).use); err == nil || !strings.Contains(err.Error(), "the worker does not link") {
			t.Errorf("got %v", err)
		}
		w.up(0, fleet(w.runner().Work).use)
		w.holds(appTable, each(10, after(contracted, user), orderOf))
	})
}
