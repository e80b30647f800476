package datastep_test

import (
	"context"
	"errors"
	mathrand "math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/store"
)

func (w *world) move(from, to productKey) error {
	_, err := w.products.Update(w.Context(), from, func(p *product) error {
		p.Shelf, p.Place = to.Shelf, to.Place
		return nil
	})
	return err
}

// whileMoving moves products among a few more keys than there are products, until do returns.
func (w *world) whileMoving(count int, do func()) {
	var stop atomic.Bool
	var mover sync.WaitGroup
	random := mathrand.New(mathrand.NewPCG(3, 4))
	var turn sync.Mutex
	moveSome := func() {
		turn.Lock()
		from, to := nth(random.IntN(count*3/2)).key(), nth(random.IntN(count*3/2)).key()
		turn.Unlock()
		if err := w.move(from, to); err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrTaken) {
			w.Error(err)
		}
	}
	// Requests take no time here, so the moves that matter are those made within one of the step's.
	w.proxy.On(faults.Match{When: func(r faults.Request) bool {
		for i := 0; i < 3 && !stop.Load() && (r.Op == "Scan" || r.Contains(`"data`)); i++ {
			moveSome()
		}
		return false
	}}, faults.DropRequest())
	mover.Go(func() {
		for ; !stop.Load(); time.Sleep(300 * time.Millisecond) {
			moveSome()
		}
	})
	do()
	stop.Store(true)
	mover.Wait()
}

func TestARewriteChangesEachRecordOnceWhileTheApplicationMovesThem(t *testing.T) {
	const count = 60
	simulate(t, count, rewriteInCents, func(w *world) {
		w.proxy.Chaos(faults.Rates{ShortPage: 0.9, When: func(r faults.Request) bool { return r.Op == "Scan" }})
		w.whileMoving(count, func() { w.untilDone(3, up) })
		moved := w.stored()
		w.want(count, func(i int, p *product) bool {
			p.Shelf, p.Place = moved[p.Name].Shelf, moved[p.Name].Place
			return times100(i, p)
		})
		w.freeze(ap.NextOptions{Contract: true})
		if w.mustUp(); w.dataItems() > 0 {
			w.Errorf("the ledger still has %d items of the step", w.dataItems())
		}
	})
}

func TestAPurgeFindsEachRecordWhileTheApplicationMovesThem(t *testing.T) {
	const count = 60
	declare := func(e products) {
		ap.Purge("even", e, func(_ context.Context, p product) (bool, error) { return p.Price%2 == 0, nil })
	}
	simulate(t, count, declare, func(w *world) {
		w.proxy.Chaos(faults.Rates{ShortPage: 0.9, When: func(r faults.Request) bool { return r.Op == "Scan" }})
		w.whileMoving(count, func() { w.untilDone(3, up) })
		moved := w.stored()
		w.want(count, func(_ int, p *product) bool {
			p.Shelf, p.Place = moved[p.Name].Shelf, moved[p.Name].Place
			return p.Price%2 == 1
		})
	})
}

func TestAnAbortAndASecondRunFollowARecordThatWasMovedWhileTheStepWasOpen(t *testing.T) {
	var broken atomic.Bool
	declare := func(e products) {
		ap.Rewrite("in-cents", e, func(ctx context.Context, p *product) error {
			if p.Name == nth(1).Name && broken.Load() {
				return errors.New("not this one")
			}
			return inCents(ctx, p)
		})
	}
	simulate(t, 3, declare, func(w *world) {
		broken.Store(true)
		if _, err := w.up(); len(w.refusal(err)) != 1 {
			w.Fatalf("got %v", err)
		}
		testkit.OK(w, w.move(nth(0).key(), nth(9).key()))
		if found := w.abort().Findings; len(named(found, "record-not-restored")) != 1 {
			w.Fatalf("got %v", found)
		}
		broken.Store(false)
		w.mustUp()
		w.want(3, func(i int, p *product) bool {
			if i == 0 {
				p.Shelf, p.Place = nth(9).Shelf, nth(9).Place
			}
			return times100(i, p)
		})
	})
}

func TestAMoveThatLandsAfterTheStepHasBegunWithoutItIsNotAcknowledged(t *testing.T) {
	simulate(t, 2, rewriteInCents, func(w *world) {
		slow := faults.Wrap(w.proxy.Service(), faults.Options{})
		defer slow.Close()
		slow.On(faults.Match{Op: "TransactWriteItems"}, faults.Func(func(r faults.Request, send func(faults.Request) faults.Reply) faults.Reply {
			reply := send(r)
			w.mustUp()
			return reply
		}))
		db := testkit.Must(store.Open(w.Context(), dynamodb.NewFromConfig(slow.Config()), w.model, w.config.Stage))(w)
		w.products = store.Of(db, w.entity)
		if err := w.move(nth(0).key(), nth(9).key()); !errors.Is(err, store.ErrUnknownOutcome) {
			w.Fatalf("got %v", err)
		}
	})
}

func TestAStoreThatMayOnlyReadTheRouteIsToldWhatAMoveNeeds(t *testing.T) {
	declare := func(e products) {
		ap.Rewrite("stuck", e, func(context.Context, *product) error { return errors.New("not yet") })
	}
	simulate(t, 1, declare, func(w *world) {
		if _, err := w.up(); len(w.refusal(err)) != 1 {
			w.Fatalf("got %v", err)
		}
		old := faults.Wrap(w.proxy.Service(), faults.Options{})
		defer old.Close()
		old.On(faults.Match{When: func(r faults.Request) bool { return r.Contains("moves#") }}, faults.Fail("AccessDeniedException", "no"))
		w.products = store.Of(testkit.Must(store.Open(w.Context(), dynamodb.NewFromConfig(old.Config()), w.model, w.config.Stage))(w), w.entity)
		testkit.OK(w, w.products.Put(w.Context(), nth(1)))
		if err := w.move(nth(0).key(), nth(9).key()); err == nil || errors.Is(err, store.ErrUnknownOutcome) || !strings.Contains(err.Error(), "PutItem on the ledger") {
			w.Errorf("got %v", err)
		}
		w.want(2, nil)
	})
}
