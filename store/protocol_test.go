package store_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/store"
)

const shortLease = 2 * time.Second

// stallingSigner calls stall before it signs a PutItem, as a suspended process would.
type stallingSigner struct{ stall func() }

func (s stallingSigner) SignHTTP(ctx context.Context, c aws.Credentials, r *http.Request, hash, service, region string, at time.Time, o ...func(*v4.SignerOptions)) error {
	if strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".PutItem") {
		s.stall()
	}
	return v4.NewSigner().SignHTTP(ctx, c, r, hash, service, region, at, o...)
}

func TestLeaseIsCheckedAfterSigning(t *testing.T) {
	t.Parallel()
	for name, throttled := range map[string]int{"first attempt": 0, "retry": 1} {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				p := move(t)
				r, signed := newRig(t, p.prepare), 0
				r.lease(shortLease)
				r.proxy.On(faults.Match{Op: "PutItem", When: func(faults.Request) bool { return r.proxy.Count("PutItem", "") <= throttled }}, faults.Throttle(faults.Provisioned))
				client := r.client(func(o *dynamodb.Options) {
					o.HTTPSignerV4 = stallingSigner{func() {
						if signed++; signed == throttled+1 {
							r.Serve(p.writeBoth)
							time.Sleep(shortLease)
						}
					}}
				})
				db := must(store.Open(t.Context(), client, sports.Model, r.Stage.Stage))(t)
				ok(t, store.Of(db, sports.events).Put(t.Context(), Event{"A", "B", 1, "x", 0}))
				same(t, r.proxy.Count("PutItem", ""), throttled)
				same(t, r.copies(), []string{"A 1 A B", "B 1 A B"})
			})
		})
	}
}

func TestSourceIsConsultedOnlyBeforeCutover(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		p := move(t)
		r, ctx := newRig(t, p.cutover), t.Context()
		lagging := r.open(sports.Model)
		r.serve(p.contract)
		ok(t, store.Of(r.open(sports.Model), sports.events).Put(ctx, Event{"A", "B", 1, "x", 0}))
		is(t, store.Of(lagging, sports.events).Put(ctx, Event{"C", "B", 1, "x", 0}), store.ErrTaken)
		same(t, r.copies(), []string{"A 1 A B", "B 1 A B"})
	})
}

func TestKeyLeftBehindIsCheckedToBeAnothers(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, mine := newRig(t, move(t).writeBoth), Event{"A", "B", 1, "x", 0}
		events := store.Of(r.open(sports.Model), sports.events)
		r.putRaw(oldTable, oldItem(mine))
		r.putRaw(newTable, awayCopy(Event{"gone", "B", 1, "x", 0}))

		// The first transaction finds the other's item. While the second is on its
		// way, a repair gives the key to the event that is being deleted.
		gate := faults.NewGate()
		r.proxy.On(faults.Match{Op: "TransactWriteItems", Skip: 1, Times: 1}, faults.HoldRequest(gate))
		wait := background(func() error { return events.Delete(t.Context(), mine.key()) })
		<-gate.Arrived()
		r.putRaw(newTable, awayCopy(mine))
		gate.Release()
		ok(t, wait())
		same(t, r.copies(), nil)
	})
}

func TestPendingKeys(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, move(t).writeBoth), t.Context()
		events := store.Of(r.open(sports.Model), sports.events)
		moved, claimant, collided := Event{"M", "B", 1, "x", 0}, Event{"C", "B", 2, "x", 0}, Event{"D", "B", 2, "x", 0}
		for _, e := range []Event{moved, claimant, {"gone", "B", 3, "x", 0}} {
			r.putRaw(newTable, awayCopy(e))
		}
		moved.Away = "Z"
		for _, e := range []Event{moved, claimant, collided} {
			r.putRaw(oldTable, oldItem(e))
		}
		ok(t, events.Put(ctx, Event{"A", "B", 1, "x", 0}))
		is(t, events.Put(ctx, Event{"A", "B", 2, "x", 0}), store.ErrTaken)
		ok(t, events.Put(ctx, Event{"B", "A", 3, "x", 0}))
		ok(t, events.Delete(ctx, collided.key()))
		same(t, r.copies(), []string{"A 1 A B", "A 3 B A", "B 1 A B", "B 2 C B", "B 3 B A"})
	})
}

func TestHolderComesBackBeforeItsKeyIsTaken(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, holder := newRig(t, move(t).writeBoth), Event{"H", "B", 1, "x", 0}
		events := store.Of(r.open(sports.Model), sports.events)
		r.putRaw(newTable, awayCopy(holder))
		gate := faults.NewGate()
		r.proxy.On(faults.Match{Op: "TransactWriteItems", Skip: 1, Times: 1}, faults.HoldRequest(gate))
		wait := background(func() error { return events.Put(t.Context(), Event{"A", "B", 1, "x", 0}) })
		<-gate.Arrived()
		ok(t, events.Put(t.Context(), holder))
		gate.Release()
		is(t, wait(), store.ErrTaken)
		same(t, r.copies(), []string{"B 1 H B", "H 1 H B"})
	})
}

func TestTakenKeyIsConfirmedWithTheWritesOwnReads(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, holder := newRig(t, move(t).writeBoth), Event{"D", "C", 0, "x", 0}
		db := r.open(sports.Model)
		r.putRaw(newTable, awayCopy(holder))

		// The transaction has read that the holder is gone, and then it comes back.
		// Before that its key is free, and afterwards the transaction frees it.
		gate := faults.NewGate()
		r.proxy.On(faults.Match{Op: "TransactWriteItems", Times: 1}, faults.HoldReply(gate))
		wait := background(func() error {
			return db.Transact(t.Context(), store.Delete(sports.events, holder.key()), store.Put(sports.events, Event{"A", "C", 0, "x", 0}))
		})
		<-gate.Arrived()
		ok(t, store.Of(db, sports.events).Put(t.Context(), holder))
		gate.Release()
		ok(t, wait())
		same(t, r.copies(), []string{"A 0 A C", "C 0 A C"})
	})
}

func TestUpdateMendsPendingCopiesAndKeepsALateAttribute(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, event := newRig(t, move(t).writeBoth), Event{"A", "B", 1, "x", 0}
		events := store.Of(r.open(sports.Model), sports.events)
		r.putRaw(oldTable, oldItem(event))
		stale := awayCopy(Event{"A", "B", 1, "stale", 9})
		stale["junk"] = true
		r.putRaw(newTable, stale)
		must(events.Update(t.Context(), event.key(), cheer))(t)
		same(t, r.dump(newTable, "team", "city", "fans", "junk"), []string{"A x 1 -", "B x 1 -"})

		// A later release has a field that neither this one nor the design knows.
		type richer struct {
			Event
			Referee string `dynamodbav:"referee"`
		}
		later := newModel[richer, EventKey]("sports", "event")
		gate := faults.NewGate()
		r.proxy.On(faults.Match{Op: "TransactWriteItems", Times: 1}, faults.HoldRequest(gate))
		wait := background(func() error { return failure(events.Update(t.Context(), event.key(), cheer)) })
		<-gate.Arrived()
		must(later.open(r).Update(t.Context(), event.key(), func(e *richer) error { e.Referee = "R"; return nil }))(t)
		gate.Release()
		ok(t, wait())
		same(t, append(r.dump(oldTable, "fans", "referee"), r.dump(newTable, "fans", "referee")...), []string{"2 R", "2 R", "2 R"})
	})
}

func TestUpdateLeavesAForeignWriteForVerificationToFind(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, event := newRig(t, move(t).cutover), Event{"A", "B", 1, "x", 0}
		events := store.Of(r.open(sports.Model), sports.events)
		ok(t, events.Put(t.Context(), event))
		r.amend(oldTable, row{"city": "foreign"})
		must(events.Update(t.Context(), event.key(), cheer))(t)
		same(t, r.dump(oldTable, "city", "fans"), []string{"foreign 1"})
	})
}

func TestWriteMarksAForeignWriteThatItUndoes(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, move(t).cutover), t.Context()
		events := store.Of(r.open(sports.Model), sports.events)
		plain, counted, deleted := Event{"A", "B", 1, "x", 0}, Event{"A", "B", 2, "x", 0}, Event{"A", "B", 3, "x", 0}
		for _, e := range []Event{plain, counted, deleted} {
			ok(t, events.Put(ctx, e))
		}
		counted.Fans++
		r.putRaw(oldTable, oldItem(counted))
		key := must(attributevalue.MarshalMap(deleted.key()))(t)
		must(r.Client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: new(r.Prefix + oldTable), Key: key}))(t)
		for _, e := range []Event{plain, counted, deleted, counted} {
			ok(t, events.Add(ctx, e.key(), "fans", 1))
		}
		r.putRaw(oldTable, oldItem(Event{"A", "B", 4, "x", 9}))
		for date := int64(4); date <= 5; date++ {
			ok(t, events.Put(ctx, Event{"A", "B", date, "x", 0}, store.IfAbsent()))
		}
		same(t, r.dump(oldTable, "eventDate", "fans", "keyshift:bypassed"), []string{"1 1 -", "2 2 true", "3 1 true", "4 0 true", "5 0 -"})
		ok(t, events.Put(ctx, counted))
		same(t, r.dump(oldTable, "keyshift:bypassed"), []string{"-", "-", "-", "true", "true"})
	})
}

func TestNoWriteFailsAcrossAMigration(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		p, event := move(t), Event{"A", "B", 1, "x", 0}
		r, ctx := newRig(t, p.writeBoth), t.Context()
		dbs := []*store.DB{r.open(sports.Model), r.open(sports.Model), r.open(alternate.Model), r.open(alternate.Model)}
		ok(t, store.Of(dbs[0], sports.events).Put(ctx, event))
		r.proxy.On(faults.Match{Rate: 0.2}, faults.Conflict())
		var wg sync.WaitGroup
		for i, db := range dbs {
			events := store.Of(db, []league{sports, alternate}[i/2].events)
			wg.Go(func() {
				for range 5 {
					if err := events.Add(ctx, event.key(), "fans", 1); err != nil {
						t.Error(err)
					}
				}
			})
		}
		for i, d := range []*design.Design{p.cutover, p.writeBoth, p.cutover} {
			r.serve(d, dbs[i:]...)
		}
		wg.Wait()
		same(t, append(r.dump(oldTable, "fans"), r.dump(newTable, "fans")...), []string{"20", "20", "20"})
	})
}

func TestCursorsAcrossACutover(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		p := move(t)
		r, ctx := newRig(t, p.writeBoth), t.Context()
		db := r.open(sports.Model)
		all := []Event{{"A", "B", 1, "x", 0}, {"B", "A", 2, "x", 0}, {"A", "C", 3, "x", 0}, {"C", "A", 4, "x", 0}}
		ok(t, db.Transact(ctx, pluck(all, func(e Event) store.Op { return store.Put(sports.events, e) })...))
		q, scan := store.Query(db, sports.ofTeam, Team{"A"}), store.Of(db, sports.events).Scan()
		old, oldScan := must(q.Page(ctx, 1, ""))(t).Next, must(scan.Page(ctx, 1, ""))(t).Next
		var iterated []Event
		for page, err := range q.Pages(ctx, 1) {
			ok(t, err)
			iterated = append(iterated, page.Items...)
			r.serve(p.cutover, db)
		}
		same(t, iterated, all)
		same(t, must(q.Page(ctx, 9, old))(t).Items, all[1:])
		same(t, len(must(scan.Page(ctx, 9, oldScan))(t).Items), 3)

		fresh := must(q.Page(ctx, 1, ""))(t).Next
		r.serve(p.writeBoth, db)
		is(t, failure(q.Page(ctx, 9, fresh)), store.ErrCursorExpired, "first page")
		// A store that has yet to see a cutover looks before it refuses.
		r.serve(p.contract)
		same(t, must(q.Page(ctx, 9, fresh))(t).Items, all[1:])
		is(t, failure(q.Page(ctx, 9, old)), store.ErrCursorExpired)
	})
}

// mirror returns a rig under a mirror's route, and a function that switches it.
func mirror(t *testing.T) (r *rig, p phases, switchOver func()) {
	p = move(t)
	r = newRig(t, p.prepare)
	r.Reroute(func(route *ledger.Route) { route.Mirror = true })
	return r, p, func() { r.Serve(codec.Release(p.cutover, "event")) }
}

func TestMirrorSendsOnlyQueriesToTheNewTable(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, p, _ := mirror(t)
		ctx, written, mirrored := t.Context(), Event{"A", "B", 1, "x", 0}, Event{"C", "B", 2, "x", 0}
		r.Reroute(func(route *ledger.Route) { route.Queries = must(r.Ledger().PutDesign(ctx, p.cutover))(t) })
		db := r.open(sports.Model)
		r.putRaw(newTable, awayCopy(mirrored))
		ok(t, store.Of(db, sports.events).Put(ctx, written))
		same(t, must(store.Of(db, sports.events).Get(ctx, written.key()))(t), written)
		same(t, must(store.Query(db, sports.ofTeam, Team{"B"}).List(ctx))(t), []Event{mirrored})
	})
}

func TestFrozenRouteHoldsWrites(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, _, switchOver := mirror(t)
		r.Reroute(func(route *ledger.Route) { route.Frozen, route.Lease = true, shortLease })
		db, event := r.open(sports.Model), Event{"A", "B", 1, "x", 0}
		brief, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		is(t, store.Of(db, sports.events).Put(brief, event), context.DeadlineExceeded)
		wait := background(func() error { return db.WriteBatch(t.Context(), store.Put(sports.events, event)) })
		is(t, failure(store.Of(db, sports.events).Get(t.Context(), event.key())), store.ErrNotFound)
		switchOver()
		ok(t, wait())
		same(t, append(r.dump(oldTable), r.copies()...), []string{"A 1 A B", "B 1 A B"})
	})
}

func TestWriteThatLandsAfterASwitchIsNotAcknowledged(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, _, switchOver := mirror(t)
		db, ctx := r.open(sports.Model), t.Context()
		events, gates := store.Of(db, sports.events), []*faults.Gate{faults.NewGate(), faults.NewGate(), faults.NewGate()}
		for i, op := range []string{"PutItem", "BatchWriteItem", "TransactWriteItems"} {
			r.proxy.On(faults.Match{Op: op, Times: 1}, faults.HoldRequest(gates[i]))
		}
		put := background(func() error { return events.Put(ctx, Event{"A", "B", 1, "x", 0}) })
		batch := background(func() error { return db.WriteBatch(ctx, store.Put(sports.events, Event{"A", "B", 2, "x", 0})) })
		create := background(func() error { return events.Put(ctx, Event{"A", "B", 3, "x", 0}, store.IfAbsent()) })
		for _, gate := range gates {
			<-gate.Arrived()
		}
		switchOver()
		ok(t, db.Refresh(ctx))
		for _, gate := range gates {
			gate.Release()
		}
		// The store cannot tell these from writes that the switch carried over, which their repeats would apply twice.
		is(t, put(), store.ErrMayRepeat)
		is(t, batch(), store.ErrMayRepeat)
		is(t, create(), store.ErrUnknownOutcome)
		same(t, r.copies(), []string{"A 1 A B", "A 2 A B", "B 1 A B", "B 2 A B"})
	})
}
