package migrations_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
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

func TestTheWaitRunsDuringTheCopy(t *testing.T) {
	t.Parallel()
	for _, copying := range []time.Duration{time.Minute, 10 * time.Minute, time.Hour} {
		t.Run(fmt.Sprint(copying), func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				w := productionWorld(t, 300)
				r, err := w.slowly(300, copying)
				w.ok(err)
				copied, took := timeIn(r, migrations.PhaseCopy), time.Duration(r.Seconds*float64(time.Second))
				t.Logf("copy %s, all %s", copied, took)
				if copied < copying*3/4 || took < oneWait || took > max(copied, oneWait)+timeIn(r, migrations.PhaseVerify)+2*time.Minute {
					t.Errorf("the copy took %s, and `up` %s", copied, took)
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

func TestAQuickStageAcknowledgesNoWriteThatItLeavesBehind(t *testing.T) {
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
		gate.Release()
		switch err := <-deleted; {
		case errors.Is(err, store.ErrMayRepeat), err == nil: // The store has made it again under the new route.
			w.stayedDeleted()
		case !errors.Is(err, store.ErrUnknownOutcome):
			t.Error(err)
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
		if waited := timeIn(w.up(2), migrations.PhaseSettle); waited < oneWait {
			t.Errorf("it waited %s", waited)
		}
	})
}
