package store_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"pgregory.net/rapid"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/store"
)

// Tally has no version or timestamp, so its puts and deletes are plain requests.
type Tally struct {
	ID    string `dynamodbav:"id"`
	Count int    `dynamodbav:"count"`
}

var (
	scores  = ap.NewModel("scores")
	tallies = ap.NewEntity[Tally, ID](scores.Table("tallies", ap.NaturalKeys()), "tally")

	oneWrite = faults.Match{When: faults.Request.Writes, Times: 1}
)

func addOne(t *Tally) error { t.Count++; return nil }

// notWritten fails the test unless err promises that the write had no effect.
func notWritten(t *testing.T, err error) {
	t.Helper()
	if err == nil || errors.Is(err, store.ErrUnknownOutcome) {
		t.Fatalf("got %v, want an error that says that nothing was written", err)
	}
}

// The first attempt of each write is held up in the network until the record has been
// written again. Either the caller was told so, or it has no effect.
func TestSuccessMeansThatNoAttemptCanStillLand(t *testing.T) {
	t.Parallel()
	key := ID{"a"}
	for name, c := range map[string]struct {
		op      store.Op
		batch   bool
		options []store.Option
		want    error
	}{
		"put":                   {op: store.Put(tallies, Tally{"a", 5}), want: store.ErrMayRepeat},
		"delete":                {op: store.Delete(tallies, key), want: store.ErrMayRepeat},
		"batched put":           {op: store.Put(tallies, Tally{"a", 5}), batch: true, want: store.ErrMayRepeat},
		"batched delete":        {op: store.Delete(tallies, key), batch: true, want: store.ErrMayRepeat},
		"plain conditional put": {op: store.Put(tallies, Tally{"a", 5}, store.IfExists()), options: []store.Option{store.PlainWrites()}, want: store.ErrUnknownOutcome},
		"plain update":          {op: store.Update(tallies, key, addOne), options: []store.Option{store.PlainWrites()}, want: store.ErrUnknownOutcome},
		"conditional put":       {op: store.Put(tallies, Tally{"a", 5}, store.IfExists())},
		"update":                {op: store.Update(tallies, key, addOne)},
		"add":                   {op: store.Add(tallies, key, "count", 1)},
		"batch of transactions": {op: store.Delete(tallies, key), batch: true, options: []store.Option{store.TransactAll()}},
	} {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				r, ctx, gate := newRig(t, derive(t, scores)), t.Context(), faults.NewGate()
				db := r.open(scores, c.options...)
				write := db.Transact
				if c.batch {
					write = db.WriteBatch
				}
				r.putRaw("tallies", row{"id": "a", "count": 1})
				r.proxy.On(oneWrite, faults.LandOnRelease(gate))
				is(t, write(ctx, c.op), c.want)
				ok(t, store.Of(db, tallies).Put(ctx, Tally{"a", 1}))
				gate.Release()
				<-gate.Landed()
				undone := !slices.Equal(r.dump("tallies", "id", "count"), []string{"a 1"})
				same(t, undone, c.want != nil)
			})
		})
	}
}

func TestRefusedAttemptsLeaveNoDoubt(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, scores)), t.Context()
		db := r.open(scores)
		for _, fault := range []faults.Fault{faults.Throttle(faults.AnyLimit), faults.Conflict()} {
			rule := r.proxy.On(faults.Match{When: faults.Request.Writes, Times: 2}, fault)
			ok(t, store.Of(db, tallies).Put(ctx, Tally{"a", 1}))
			same(t, rule.Hits(), 2)
		}
		ended, cancel := context.WithCancel(ctx)
		cancel()
		notWritten(t, store.Of(db, tallies).Put(ended, Tally{"b", 1}))
		notWritten(t, store.Of(db, tallies).Add(ended, ID{"a"}, "count", 1))
		notWritten(t, db.WriteBatch(ended, store.Put(tallies, Tally{"b", 1})))
		same(t, r.dump("tallies", "id", "count"), []string{"a 1"})
	})
}

// A caller that retries on ErrBusy must not find it in the error of a write that landed.
func TestUnknownOutcomeIsNoOtherError(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, scores)), t.Context()
		all := store.Of(r.open(scores, store.Patience(time.Millisecond)), tallies)
		r.proxy.On(oneWrite, faults.DropReply())
		r.proxy.On(faults.Match{When: faults.Request.Writes, Skip: 1}, faults.Conflict())
		err := all.Put(ctx, Tally{"a", 1})
		is(t, err, store.ErrUnknownOutcome)
		same(t, errors.Is(err, store.ErrBusy), false)
		same(t, r.dump("tallies", "id"), []string{"a"})
	})
}

// The first request is lost on its way, and another client makes the same change. The
// record then looks as if the request had landed.
func TestAnotherClientsWriteIsNotTakenForOurs(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]store.Option{"default": nil, "plain": {store.PlainWrites()}} {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				r, ctx := newRig(t, derive(t, scores)), t.Context()
				r.putRaw("tallies", row{"id": "a", "count": 0})
				r.proxy.On(oneWrite, faults.Func(func(faults.Request, func(faults.Request) faults.Reply) faults.Reply {
					r.putRaw("tallies", row{"id": "a", "count": 1})
					return faults.Reply{}
				}))
				if _, err := store.Of(r.open(scores, options...), tallies).Update(ctx, ID{"a"}, addOne); options != nil {
					is(t, err, store.ErrUnknownOutcome)
				} else {
					ok(t, err)
					same(t, r.dump("tallies", "count"), []string{"2"})
				}
			})
		})
	}
}

func TestUpdateThatMissesASwitchIsNotTakenForAnothers(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, _, switchOver := mirror(t)
		db, ctx, event, gate := r.open(sports.Model), t.Context(), Event{"A", "B", 1, "x", 0}, faults.NewGate()
		events := store.Of(db, sports.events)
		ok(t, events.Put(ctx, event))
		r.proxy.On(oneWrite, faults.HoldRequest(gate))
		late := background(func() error { return failure(events.Update(ctx, event.key(), cheer)) })
		<-gate.Arrived()
		switchOver()
		ok(t, db.Refresh(ctx))
		event.Fans++
		ok(t, events.Put(ctx, event))
		gate.Release()
		is(t, late(), store.ErrUnknownOutcome)
	})
}

func TestRetryerThatRetriesEverythingRepeatsNoAdd(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, scores)), t.Context()
		client := dynamodb.New(r.client().Options(), func(o *dynamodb.Options) { o.Retryer = alwaysRetry{o.Retryer.(*retry.Standard)} })
		db := must(store.Open(ctx, client, scores, r.Stage.Stage, store.PlainWrites()))(t)
		r.putRaw("tallies", row{"id": "a"})
		r.proxy.On(oneWrite, faults.DropReply())
		is(t, store.Of(db, tallies).Add(ctx, ID{"a"}, "count", 1), store.ErrUnknownOutcome)
		same(t, r.dump("tallies", "count"), []string{"1"})
	})
}

type alwaysRetry struct{ *retry.Standard }

func (alwaysRetry) IsErrorRetryable(error) bool { return true }

func putTallies(n int) (ops []store.Op) {
	for i := range n {
		ops = append(ops, store.Put(tallies, Tally{fmt.Sprint(i), i}))
	}
	return ops
}

// batchErrors returns the error of each of n writes.
func batchErrors(err error, n int) []error {
	if batch, failed := errors.AsType[*store.BatchError](err); failed {
		return batch.Errs
	}
	return slices.Repeat([]error{err}, n)
}

// DynamoDB does part of a batch, and then turns everything down.
func TestEachWriteOfABatchHasItsOwnOutcome(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]faults.Fault{
		"throttled": faults.Throttle(faults.Provisioned),
		"denied":    faults.Fail("AccessDeniedException", "no"),
		"invalid":   faults.Fail("ValidationException", "no"),
		"conflict":  faults.Fail("TransactionConflictException", "busy"),
		"silent":    faults.DropRequest(),
	} {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				r, ops := newRig(t, derive(t, scores)), putTallies(10)
				db := r.open(scores, store.Patience(time.Millisecond))
				r.proxy.On(oneWrite, faults.Unprocessed())
				r.proxy.On(faults.Match{When: faults.Request.Writes, Skip: 1}, fault)
				errs, stored := batchErrors(db.WriteBatch(t.Context(), ops...), len(ops)), r.dump("tallies", "id")
				same(t, len(stored) > 0 && len(stored) < len(ops), true)
				for i, err := range errs {
					switch {
					case slices.Contains(stored, fmt.Sprint(i)):
						ok(t, err)
					case name == "silent":
						is(t, err, store.ErrUnknownOutcome)
					case name == "conflict":
						same(t, err != nil, true)
					default:
						notWritten(t, err)
					}
				}
			})
		})
	}
}

// A batch's request lands and its reply is lost. The retry is refused, as is each write alone.
func TestBatchThatLandedUnansweredIsNotReportedAsUnwritten(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ops := newRig(t, derive(t, scores)), putTallies(3)
		db := r.open(scores)
		r.proxy.On(oneWrite, faults.DropReply())
		r.proxy.On(faults.Match{When: faults.Request.Writes, Skip: 1}, faults.Fail("ValidationException", "no"))
		for _, err := range batchErrors(db.WriteBatch(t.Context(), ops...), len(ops)) {
			is(t, err, store.ErrUnknownOutcome)
		}
		same(t, len(r.items("tallies")), len(ops))
	})
}

// Under the new route the rest of the batch is refused: it would break a uniqueness.
func TestRouteChangeInABatchKeepsWhatLanded(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		p := move(t)
		r, ctx := newRig(t, p.prepare), t.Context()
		db := r.open(sports.Model)
		r.proxy.On(oneWrite, faults.Func(func(request faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
			defer r.serve(p.writeBoth, db)
			return next(request)
		}))
		r.proxy.On(oneWrite, faults.Unprocessed())
		events := []Event{{"A", "A", 1, "x", 0}, {"B", "B", 1, "x", 0}}
		errs := batchErrors(db.WriteBatch(ctx, store.Put(sports.events, events[0]), store.Put(sports.events, events[1])), 2)
		stored := r.dump(oldTable, "homeTeam")
		same(t, len(stored), 1)
		for i, e := range events {
			if e.Home == stored[0] {
				ok(t, errs[i])
			} else {
				is(t, errs[i], store.ErrInvalid)
			}
		}
	})
}

// Whatever befalls a batch, the table is the judge of each outcome.
func TestBatchOutcomesAgreeWithTheTable(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, scores)), t.Context()
		db, round := r.open(scores, store.Patience(time.Millisecond)), 0
		kinds := []faults.Fault{
			faults.Unprocessed(), faults.Unprocessed(), faults.DropReply(), faults.DropRequest(), faults.ServerError(), faults.Throttle(faults.AnyLimit),
			faults.Fail("TransactionConflictException", "busy"), faults.Fail("ValidationException", "no"), faults.Fail("AccessDeniedException", "no"),
		}
		// Rapid must not ask for a deadline, which a test in simulated time lacks.
		rapid.Check(struct{ rapid.TB }{t}, func(rt *rapid.T) {
			defer r.proxy.Clear()
			round++
			for _, kind := range rapid.SliceOfN(rapid.IntRange(0, len(kinds)-1), 1, 4).Draw(rt, "faults") {
				r.proxy.On(faults.Match{When: faults.Request.Writes, Skip: rapid.IntRange(0, 2).Draw(rt, "skip"), Times: 1}, kinds[kind])
			}
			ops := pluck([]string{"a", "b", "c", "d"}, func(id string) store.Op { return store.Put(tallies, Tally{id, round}) })
			errs, stored := batchErrors(db.WriteBatch(ctx, ops...), len(ops)), r.dump("tallies", "id", "count")
			for i, err := range errs {
				landed := slices.Contains(stored, fmt.Sprintf("%c %d", 'a'+i, round))
				said := err == nil || errors.Is(err, store.ErrMayRepeat)
				if said != landed && (said || !errors.Is(err, store.ErrUnknownOutcome)) {
					rt.Fatalf("write %d: landed is %t, and the error %v", i, landed, err)
				}
			}
		})
	})
}

func TestTransactionThatAMoveMadeTooLargeNamesTheMove(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r := newRig(t, move(t).writeBoth)
		var ops []store.Op
		for day := range int64(34) {
			ops = append(ops, store.Put(sports.events, Event{"A", "B", day, "x", 0}))
		}
		db := r.open(sports.Model)
		is(t, db.Transact(t.Context(), ops...), store.ErrTooLarge, "contract step", "33 fit")
		ok(t, db.Transact(t.Context(), ops[:33]...))
	})
}

// DynamoDB answers so while the request whose reply was lost is still running.
func TestTransactionInProgressIsWaitedFor(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, scores)), t.Context()
		all := store.Of(r.open(scores), tallies)
		ok(t, all.Put(ctx, Tally{ID: "a"}))
		r.proxy.On(oneWrite, faults.DropReply())
		r.proxy.On(faults.Match{When: faults.Request.Writes, Skip: 1, Times: 3}, faults.Fail("TransactionInProgressException", "running"))
		ok(t, all.Add(ctx, ID{"a"}, "count", 1))
		same(t, r.dump("tallies", "count"), []string{"1"})
	})
}

// A switch waits for every lease, so a write that is answered within its own is safe.
func TestWriteUnderWayAsAFreezeBeginsIsAcknowledged(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, _, _ := mirror(t)
		db, ctx, gate := r.open(sports.Model), t.Context(), faults.NewGate()
		r.proxy.On(oneWrite, faults.HoldReply(gate))
		create := background(func() error {
			return store.Of(db, sports.events).Put(ctx, Event{"A", "B", 1, "x", 0}, store.IfAbsent())
		})
		<-gate.Arrived()
		r.Reroute(func(route *ledger.Route) { route.Frozen = true })
		ok(t, db.Refresh(ctx))
		gate.Release()
		ok(t, create())
	})
}
