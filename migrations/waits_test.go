package migrations_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

// These tests run with production timings, on the simulated clock.

const oneWait = 20*time.Minute + 35*time.Second

var production = design.Timing{RouteLease: 30 * time.Second, Margin: 5 * time.Second, Landing: 20 * time.Minute, RunnerLease: 30 * time.Second}

func productionWorld(t *testing.T, events int) *world {
	w := sportsWorld(t, events)
	w.config.Stage.Timing = production
	return w
}

func timeIn(r *migrations.Result, phase migrations.Phase) (d time.Duration) {
	for _, step := range r.Steps {
		for _, p := range step.Phases {
			if p.Phase == phase {
				d += time.Duration(p.Seconds * float64(time.Second))
			}
		}
	}
	return d
}

// slowly is `up` with a cap under which the copy of the world's events takes about d.
func (w *world) slowly(events int, d time.Duration, edits ...func(*migrations.Config)) (*migrations.Result, error) {
	// An event becomes three items.
	return w.runner(edits...).Up(w.Context(), migrations.UpOptions{To: 2, Released: true, Limits: migrations.Limits{MaxWCU: 3 * float64(events) / d.Seconds()}})
}

// withWorkers gives a world's scans to workers, which are cut off every 15 minutes as on Lambda.
func (w *world) withWorkers(t *testing.T) {
	w.config.Spill = spill.Dir(t.TempDir())
	worker := w.runner()
	w.config.Fleet = fleet(func(ctx context.Context, task migrations.Task) (migrations.Shift, error) {
		ctx, cancel := context.WithTimeout(ctx, 14*time.Minute)
		defer cancel()
		return worker.Work(ctx, task)
	})
}

func TestTheWaitRunsDuringTheCopy(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		copying time.Duration
		workers bool
	}{{time.Minute, false}, {10 * time.Minute, false}, {10 * time.Hour, false}, {3 * time.Minute, true}, {40 * time.Minute, true}} {
		t.Run(fmt.Sprint(c.copying, " by workers ", c.workers), func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				const events = 100
				w := productionWorld(t, events)
				if c.workers {
					w.proxy.On(faults.Match{Op: "Scan"}, faults.ShortPage(1))
					w.withWorkers(t)
				}
				r, err := w.slowly(events, c.copying)
				w.ok(err)
				copied, took := timeIn(r, migrations.PhaseCopy), time.Duration(r.Seconds*float64(time.Second))
				t.Logf("copy %s, all %s", copied, took)
				if copied < c.copying*3/4 || copied > c.copying*5/4+time.Minute || took < oneWait || took > max(copied, oneWait)+timeIn(r, migrations.PhaseVerify)+2*time.Minute {
					t.Errorf("the copy took %s, and `up` %s", copied, took)
				}
				w.sidesAgree()
			})
		})
	}
}

func TestAWorkerThatDiesIsWaitedFor(t *testing.T) {
	t.Parallel()
	for _, quick := range []bool{false, true} {
		t.Run(fmt.Sprint("quick ", quick), func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				w := productionWorld(t, 50)
				w.config.Stage.Timing.Quick = quick
				w.proxy.On(faults.Match{Op: "Scan"}, faults.ShortPage(1))
				w.withWorkers(t)
				var died, compared time.Time
				time.AfterFunc(3*time.Minute, func() { // It is as if a second invocation had begun, and were never heard of again.
					route, err := w.ledger().Route(t.Context())
					if died = time.Now(); err == nil {
						_, err = w.ledger().OpenShift(t.Context(), route.Version, 0)
					}
					if err != nil {
						t.Error(err)
					}
				})
				r, err := w.slowly(50, 4*time.Minute, at(migrations.PhaseVerify, func() { compared = time.Now() }))
				if w.ok(err); timeIn(r, migrations.PhaseSettle) < 20*time.Minute {
					t.Errorf("it compared %s after a worker died: %+v", compared.Sub(died), r.Steps)
				}
			})
		})
	}
}

func TestAQuickStepWaitsTwentySeconds(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*testing.T, *world){
		"a copy":            func(*testing.T, *world) {},
		"a copy by workers": func(t *testing.T, w *world) { w.withWorkers(t) },
		"an hour after an abort": func(_ *testing.T, w *world) {
			w.hold()
			w.ok(w.abort())
			time.Sleep(time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				w := productionWorld(t, 20)
				w.config.Stage.Timing.Quick, w.config.Stage.Timing.RouteLease = true, 0
				prepare(t, w)
				if r := w.up(2); r.Seconds > 45 {
					t.Errorf("`up` took %.0f s: %+v", r.Seconds, r.Steps)
				}
				w.sidesAgree()
			})
		})
	}
}

func TestALateWriteOfTheCopyIsWaitedFor(t *testing.T) {
	t.Parallel()
	for _, quick := range []bool{false, true} {
		t.Run(fmt.Sprint("quick ", quick), func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				w := productionWorld(t, 300)
				w.config.Stage.Timing.Quick = quick
				var sent time.Time
				time.AfterFunc(25*time.Minute, func() {
					sent = time.Now()
					w.proxy.On(faults.Match{Op: "BatchWriteItem", Times: 1}, faults.LandLate(19*time.Minute, 19*time.Minute))
				})
				var compared time.Time
				_, err := w.slowly(300, 30*time.Minute, at(migrations.PhaseVerify, func() { compared = time.Now() }))
				if w.ok(err); compared.Sub(sent) < 20*time.Minute {
					t.Errorf("it compared %s after a batch that got no answer", compared.Sub(sent))
				}
			})
		})
	}
}

func TestAnOverlappedCopyResumesAndThenWaitsInFull(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := productionWorld(t, 300)
		_, err := w.runner().Up(t.Context(), migrations.UpOptions{To: 2, Released: true, For: 5 * time.Minute, Limits: migrations.Limits{MaxWCU: 1}})
		if m := w.status().Migration; !errors.Is(err, migrations.ErrOutOfTime) || m.Phase != migrations.PhaseCopy {
			t.Fatalf("got %v, at %+v", err, m)
		}
		w.ok(w.events().Put(t.Context(), match))
		time.Sleep(time.Hour)
		if r := w.up(2); timeIn(r, migrations.PhaseSettle) < oneWait-time.Second {
			t.Errorf("it waited %s for the other run's writes", timeIn(r, migrations.PhaseSettle))
		}
		w.sidesAgree()
	})
}

func TestAContractStepLongAfterItsCutoverWaitsOnceAndCanLeave(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := productionWorld(t, 5)
		w.up(2)
		time.Sleep(23 * time.Hour)
		began := time.Now()
		first, err := w.runner().Up(t.Context(), migrations.UpOptions{Leave: true})
		w.waiting(err, migrations.AwaitTime)
		waiting, _ := errors.AsType[*migrations.WaitingError](err)
		if m := w.status().Migration; m.Phase != migrations.PhaseSettle || !m.Until.Equal(waiting.Until) {
			t.Errorf("status says %+v, and `up` %s", m, waiting.Until)
		}
		time.Sleep(time.Until(waiting.Until) - 4*time.Minute)
		w.waiting(w.tryUp(migrations.UpOptions{Leave: true}), migrations.AwaitTime)
		time.Sleep(time.Until(waiting.Until))
		second, err := w.runner().Up(t.Context(), migrations.UpOptions{Leave: true})
		w.ok(err)
		t.Logf("%s in all; the runners took %.0f s, of which %s on streams", time.Since(began), first.Seconds+second.Seconds, timeIn(first, migrations.PhaseWatch)+timeIn(second, migrations.PhaseWatch))
		if took := time.Since(began); took < oneWait || took > oneWait+3*time.Minute || timeIn(first, migrations.PhaseSettle)+timeIn(second, migrations.PhaseSettle) > 0 {
			t.Errorf("it took %s: %+v, %+v", took, first.Steps, second.Steps)
		}
	})
}

func TestAContractStepTakesUnderAMinuteOfARunner(t *testing.T) {
	t.Parallel()
	for name, build := range map[string]func(*testing.T) *world{
		"a table is left":   cutOverSports,
		"items are deleted": func(t *testing.T) *world { w, _ := movedTallies(t); return w },
		"a name is removed": func(t *testing.T) *world { w, _ := renamedTallies(t); return w },
	} {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				w := build(t)
				w.config.Stage.Timing = production
				w.proxy.On(faults.Match{}, faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
					time.Sleep(10 * time.Millisecond)
					return next(r)
				}))
				time.Sleep(24 * time.Hour)
				first, err := w.runner().Up(t.Context(), migrations.UpOptions{Leave: true})
				w.waiting(err, migrations.AwaitTime)
				time.Sleep(time.Until(w.status().Migration.Until))
				second, err := w.runner().Up(t.Context(), migrations.UpOptions{Leave: true})
				w.ok(err)
				took, watched := first.Seconds+second.Seconds, timeIn(first, migrations.PhaseWatch)+timeIn(second, migrations.PhaseWatch)
				if t.Logf("%.1f s, of which %s on streams", took, watched); took >= 60 || watched < 50*time.Second {
					t.Errorf("%+v, %+v", first.Steps, second.Steps)
				}
			})
		})
	}
}

func TestAContractStepReadsPastAGapBeforeItDeletes(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w, _ := movedTallies(t)
		w.config.Stage.Timing = production
		late := with(oldTally(1), item{"note": str("late")})
		w.entering("cleanup", func() {
			w.put(appTable, late)
			w.proxy.On(faults.Match{Op: "GetRecords", Times: 99}, faults.EmptyPage())
		})
		w.blames(w.tryUp(migrations.UpOptions{}), "pk", "T#1")
		if !slices.ContainsFunc(w.scan(appTable), func(it item) bool { return ddb.EqualItems(it, late) }) {
			t.Error("the cleanup has removed the item")
		}
	})
}

// noDate is an endpoint whose replies say nothing of the time.
type noDate struct{ dynamodb.HTTPClient }

func (c noDate) Do(r *http.Request) (*http.Response, error) {
	reply, err := c.HTTPClient.Do(r)
	if err == nil && strings.HasPrefix(r.Header.Get("X-Amz-Target"), "DynamoDB_") {
		reply.Header.Del("Date")
	}
	return reply, err
}

func TestWithoutDynamoDBsClockOnlyWatchedTimeCounts(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := productionWorld(t, 5)
		w.config.AWS.HTTPClient = noDate{w.config.AWS.HTTPClient}
		w.up(2)
		time.Sleep(23 * time.Hour)
		r, err := w.runner().Up(t.Context(), migrations.UpOptions{Leave: true})
		if w.ok(err); timeIn(r, migrations.PhaseSettle) < 2*oneWait-time.Minute {
			t.Errorf("it waited %s", timeIn(r, migrations.PhaseSettle))
		}
	})
}

// routeAsFirstRelease writes the route again, without the attributes that the first release does not know.
func (w *world) routeAsFirstRelease() {
	route, err := w.ledger().Route(w.Context())
	w.ok(err)
	route.TableIDs, route.Quick, route.Unchecked, route.Sweeps, route.Copier = nil, false, false, 0, 0
	_, err = w.ledger().SetRoute(w.Context(), route)
	w.ok(err)
}

func TestAQuickStageAcknowledgesNoWriteThatItLeavesBehind(t *testing.T) {
	t.Parallel()
	for _, dropped := range []bool{false, true} {
		t.Run(fmt.Sprint("the first release writes the route ", dropped), func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				w := productionWorld(t, 5)
				w.config.Stage.Timing.Quick = true
				w.ok(w.events().Put(t.Context(), match))
				proxy, gate := emulatortest.Proxy(t, faults.Options{}), faults.NewGate()
				proxy.On(faults.Match{When: faults.Request.Writes, Times: 1}, faults.HoldRequest(gate))
				db, err := store.Open(t.Context(), dynamodb.NewFromConfig(proxy.Config()), sports.Model, w.config.Stage, store.Patience(time.Hour))
				w.ok(err)
				deleted := make(chan error, 1)
				go func() { deleted <- store.Of(db, sports.Events).Delete(t.Context(), matchKey) }()
				<-gate.Arrived()

				if r := w.up(2); r.Seconds > 60 {
					t.Errorf("`up` took %.0f s", r.Seconds)
				}
				if dropped {
					w.routeAsFirstRelease()
				}
				gate.Release()
				switch err := <-deleted; {
				case errors.Is(err, store.ErrMayRepeat), err == nil: // The store has made it again under the new route.
					w.stayedDeleted()
				case !errors.Is(err, store.ErrUnknownOutcome):
					t.Error(err)
				}
			})
		})
	}
}

func TestAQuickStepWaitsForACopyThatTheRouteHasForgotten(t *testing.T) {
	t.Parallel()
	for name, forget := range map[string]func(*world){
		"the first release aborts": func(w *world) {
			w.ok(w.abort())
			w.routeAsFirstRelease()
		},
		"the route is rebuilt": func(w *world) {
			w.lose(sportsLedger, "route/route")
			w.ok(w.baseline(migrations.BaselineOptions{To: 1, AcceptLoss: true}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				w := productionWorld(t, 100)
				w.config.Stage.Timing.Quick = true
				w.proxy.On(faults.Match{Op: "BatchWriteItem", Skip: 1, Times: 1}, faults.LandLate(19*time.Minute, 19*time.Minute))
				began := time.Now()
				if err := w.tryUp(migrations.UpOptions{To: 2, Released: true, For: time.Minute}); !errors.Is(err, migrations.ErrOutOfTime) {
					t.Fatal(err)
				}
				forget(w)
				var compared time.Time
				if w.up(2, at(migrations.PhaseVerify, func() { compared = time.Now() })); compared.Sub(began) < 20*time.Minute {
					t.Errorf("it compared %s after a batch that got no answer", compared.Sub(began))
				}
				w.sidesAgree()
			})
		})
	}
}

func TestAWorkerThatOpensItsShiftTooLateDoesNothing(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w, worker := fleetWorld(t, 20)
		proxy, gate := faults.Wrap(w.proxy.Service(), faults.Options{}), faults.NewGate()
		defer proxy.Close()
		proxy.On(faults.Match{When: func(r faults.Request) bool { return r.Contains("shift#") }, Times: 1}, faults.HoldRequest(gate))
		stalled, ended := w.runner(func(c *migrations.Config) { c.AWS = proxy.Config() }), make(chan error, 1)
		var once sync.Once
		w.config.Fleet = fleet(func(ctx context.Context, task migrations.Task) (migrations.Shift, error) {
			if len(task.Units) > 0 {
				once.Do(func() { // The task is given twice.
					go func() {
						_, err := stalled.Work(t.Context(), task)
						ended <- err
					}()
					<-gate.Arrived()
				})
			}
			return worker.Work(ctx, task)
		})
		w.up(2, at(migrations.PhaseSettle, gate.Release))
		if err := <-ended; !errors.Is(err, migrations.ErrRefused) {
			t.Errorf("got %v", err)
		}
	})
}

func TestTheWaitRunsDuringTheDeployOfAnIndex(t *testing.T) {
	first, _ := firstUsers()
	model, _, _ := changedUsers()
	inAccount(t, next(t, model, next(t, first, nil, ap.NextOptions{}), ap.NextOptions{}), func(a *account) {
		a.config.Stage.Timing, a.config.Transforms = production, model.Transforms()
		a.ok(a.release(1))
		a.put(appTable, each(3, user)...)
		a.config.Deploy = func(ctx context.Context, d migrations.Deployment) error {
			time.Sleep(time.Hour)
			return a.deploy(ctx, d)
		}
		r, err := a.runner().Up(a.Context(), migrations.UpOptions{Deploy: true, Released: true})
		if a.ok(err); timeIn(r, migrations.PhaseSettle) > 0 {
			a.Errorf("it waited %s after the deploy", timeIn(r, migrations.PhaseSettle))
		}
		a.holds(appTable, each(3, after(backfilled, user)))
	})
}

func TestTheWaitRunsDuringABackfillAndAnIndexBuild(t *testing.T) {
	t.Parallel()
	for _, phase := range []migrations.Phase{migrations.PhaseBackfill, migrations.PhaseIndex} {
		t.Run(string(phase), func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				const users, work = 30, 15 * time.Minute
				model, _, _ := changedUsers()
				w := usersWorld(t, model, users)
				w.config.Stage.Timing = production
				options := migrations.UpOptions{To: 2, Released: true}
				if built := time.Now().Add(work); phase == migrations.PhaseIndex {
					w.proxy.On(faults.Match{Op: "DescribeTable", Table: w.table(appTable)}, faults.EditReply(func(body []byte) []byte {
						if time.Now().After(built) {
							return body
						}
						return bytes.ReplaceAll(body, []byte(`"IndexStatus":"ACTIVE"`), []byte(`"IndexStatus":"CREATING","Backfilling":true`))
					}))
				} else {
					options.MaxWCU = 2 * users / work.Seconds()
				}
				r, err := w.runner().Up(t.Context(), options)
				w.ok(err)
				took := time.Duration(r.Seconds * float64(time.Second))
				if t.Logf("%s took %s of %s", phase, timeIn(r, phase), took); timeIn(r, phase) < work/2 || took > max(timeIn(r, phase), oneWait)+2*time.Minute {
					t.Errorf("%+v", r.Steps)
				}
			})
		})
	}
}

func TestAResumedBackfillIsRepairedOfLateWrites(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		const users = 30
		model, _, _ := changedUsers()
		w := usersWorld(t, model, users)
		w.config.Stage.Timing = production
		w.proxy.On(faults.Match{Op: "Scan"}, faults.ShortPage(1))
		_, err := w.runner().Up(t.Context(), migrations.UpOptions{To: 2, Released: true, For: 10 * time.Minute, Limits: migrations.Limits{MaxWCU: 0.05}})
		if m := w.status().Migration; !errors.Is(err, migrations.ErrOutOfTime) || m.Phase != migrations.PhaseBackfill {
			t.Fatalf("got %v, at %+v", err, m)
		}
		w.put(appTable, each(users, user)...) // Writes from before the step land on what the run has done.
		time.Sleep(time.Hour)
		w.up(2)
		w.holds(appTable, each(users, after(backfilled, user), orderOf))
	})
}

func TestAQuickStepOutlastsALateWriteOfACleanup(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		model, _, _ := changedUsers()
		w := usersWorld(t, model, 3)
		w.config.Stage.Timing = production
		w.config.Stage.Timing.Quick = true
		w.hold()
		w.proxy.On(faults.Match{Op: "UpdateItem", Table: w.table(appTable), Times: 1}, faults.LandLate(15*time.Minute, 15*time.Minute))
		w.ok(w.abort())
		w.up(2)
		time.Sleep(time.Hour)
		w.holds(appTable, each(3, after(backfilled, user), orderOf))
	})
}

func TestAQuickStepWaitsInFullIfAnOldKeyDoesNotGiveTheNew(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := usersWorld(t, movedOrders(), 3)
		w.config.Stage.Timing = production
		w.config.Stage.Timing.Quick = true
		plan, err := w.runner().Plan(t.Context(), migrations.PlanOptions{To: 2})
		if w.ok(err); !strings.Contains(plan.Steps[0].NotQuick, "an older release") || plan.Steps[0].SettleSeconds < oneWait.Seconds() {
			t.Errorf("the plan is %+v", plan.Steps[0])
		}
		if waited := timeIn(w.up(2), migrations.PhaseSettle); waited < oneWait {
			t.Errorf("it waited %s", waited)
		}
	})
}
