package store_test

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/store"
)

// stall holds the next request that matches for good.
func (r *rig) stall(match faults.Match) *faults.Gate {
	gate := faults.NewGate()
	match.Times = 1
	r.proxy.On(match, faults.HoldRequest(gate))
	r.t.Cleanup(gate.Release)
	return gate
}

// The stalled caller has no deadline, and its read never returns.
func TestStalledReadOfTheRouteBlocksNoCall(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, scores)), t.Context()
		r.lease(shortLease)
		db := r.open(scores)
		gate := r.stall(faults.Match{Table: r.LedgerName(r.Model)})
		stalled := background(func() error { return db.Refresh(ctx) })
		<-gate.Arrived()
		time.Sleep(shortLease)
		ok(t, store.Of(db, tallies).Put(ctx, Tally{"a", 1}))
		ok(t, stalled())
	})
}

func TestStalledReadOfTheDesignDoesNotBlockOpen(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r := newRig(t, derive(t, scores))
		gate := r.stall(faults.Match{When: func(request faults.Request) bool { return request.Contains("design#") }})
		ok(t, store.Of(r.open(scores), tallies).Put(t.Context(), Tally{"a", 1}))
		<-gate.Arrived()
	})
}

func TestSlowLedgerIsStillRead(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r := newRig(t, derive(t, scores))
		db := r.open(scores)
		const slow = 1100 * time.Millisecond // longer than the first timeout
		r.proxy.On(faults.Match{Table: r.LedgerName(r.Model)}, faults.Delay(slow, slow))
		ok(t, db.Refresh(t.Context()))
	})
}

func TestStalledWriteBlocksNoOtherCall(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, scores)), t.Context()
		all := store.Of(r.open(scores), tallies)
		ok(t, all.Put(ctx, Tally{ID: "a"}))
		gate := r.stall(oneWrite)
		stalled := background(func() error { return all.Add(ctx, ID{"a"}, "count", 1) })
		<-gate.Arrived()
		ok(t, all.Add(ctx, ID{"a"}, "count", 1))
		gate.Release()
		ok(t, stalled())
		same(t, r.dump("tallies", "count"), []string{"2"})
	})
}

// deadNetwork never answers.
type deadNetwork struct{}

func (deadNetwork) Do(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestLedgerThatNeverAnswersIsAnError(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		config := emulator.InProcess(nil)
		config.HTTPClient = deadNetwork{}
		_, err := store.Open(t.Context(), dynamodb.NewFromConfig(config), scores, design.Stage{Name: design.LocalName})
		if err == nil || !strings.Contains(err.Error(), "does not answer") {
			t.Errorf("got %v", err)
		}
	})
}
