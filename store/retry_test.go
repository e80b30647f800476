package store_test

import (
	"errors"
	"testing"
	"time"

	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/store"
)

// loseReply lands the next write, calls meanwhile, and then drops the reply.
func (r *rig) loseReply(meanwhile func()) {
	r.proxy.On(faults.Match{When: faults.Request.Writes, Times: 1}, faults.Func(func(request faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
		next(request)
		meanwhile()
		return faults.Reply{}
	}))
}

func TestLostReplyIsNoConflict(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, notebook)), t.Context()
		all, other := store.Of(r.open(notebook), notes), store.Of(r.openDirect(notebook), notes)
		// Another client's write follows each, so the record cannot tell the tale.
		interfere := func() {
			if err := other.Add(ctx, ID{"n"}, "views", 100); err != nil {
				t.Error(err)
			}
		}
		r.loseReply(interfere)
		ok(t, all.Put(ctx, Note{ID: "n"}, store.IfAbsent()))
		r.loseReply(interfere)
		ok(t, all.Add(ctx, ID{"n"}, "views", 1))
		r.loseReply(interfere)
		must(all.Update(ctx, ID{"n"}, func(n *Note) error { n.Views++; return nil }))(t)
		r.loseReply(func() {})
		same(t, must(all.Take(ctx, ID{"n"}))(t).Views, 302)
	})
}

func TestAThrottledRepeatDoesNotApplyALandedUpdateAgain(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, notebook)), t.Context()
		all := store.Of(r.open(notebook), notes)
		ok(t, all.Put(ctx, Note{ID: "n"}))
		updates := func(request faults.Request) bool { return request.Contains("UpdateExpression") }
		r.proxy.On(faults.Match{When: updates, Skip: 1, Times: 3}, faults.Throttle(faults.Provisioned))
		r.loseReply(func() {})
		same(t, must(all.Update(ctx, ID{"n"}, func(n *Note) error { n.Views++; return nil }))(t).Views, 1)
	})
}

func TestRequestThatLandsLateHasNoEffect(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, notebook)), t.Context()
		all := store.Of(r.open(notebook, store.TransactAll()), notes)
		late := func(write, then func()) {
			gate := faults.NewGate()
			r.proxy.On(faults.Match{Times: 1}, faults.LandOnRelease(gate))
			write()
			then()
			gate.Release()
			<-gate.Landed()
		}
		create := func() { ok(t, all.Put(ctx, Note{ID: "n"})) }
		remove := func() { ok(t, all.Delete(ctx, ID{"n"})) }
		late(create, remove)
		same(t, r.dump("notes"), nil)
		late(remove, create)
		same(t, r.dump("notes", "id"), []string{"n"})
		// The retry of this one is refused, and the late request would not be.
		late(func() { is(t, all.Put(ctx, Note{ID: "n"}), store.ErrStaleVersion) }, remove)
		same(t, r.dump("notes"), nil)
	})
}

func TestRouteChangesBetweenAnAttemptAndItsRetry(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		p, event := move(t), Event{"A", "B", 1, "x", 0}
		r, ctx := newRig(t, p.writeBoth), t.Context()
		db := r.open(sports.Model)
		events := store.Of(db, sports.events)
		fans := func(want string) {
			t.Helper()
			same(t, append(r.dump(oldTable, "fans"), r.dump(newTable, "fans")...), []string{want, want, want})
		}
		ok(t, events.Put(ctx, event))

		r.loseReply(func() { r.serve(p.cutover, db) })
		must(events.Update(ctx, event.key(), cheer))(t)
		fans("1")

		gate := faults.NewGate()
		r.proxy.On(faults.Match{Op: "TransactWriteItems", Times: 1}, faults.Func(func(request faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
			r.serve(p.writeBoth, db)
			return next(request)
		}))
		r.proxy.On(faults.Match{Times: 1}, faults.LandOnRelease(gate))
		must(events.Update(ctx, event.key(), cheer))(t)
		fans("2")
		ok(t, events.Add(ctx, event.key(), "fans", -1))
		gate.Release()
		<-gate.Landed()
		fans("1")

		r.loseReply(func() {
			r.serve(p.cutover, db)
			ok(t, events.Add(ctx, event.key(), "fans", 10))
		})
		must(events.Update(ctx, event.key(), cheer))(t)
		fans("12")

		// Once its lease has run out, the store may no longer repeat the request to ask.
		r.lease(shortLease)
		r.serve(p.cutover, db)
		r.loseReply(func() {
			r.serve(p.writeBoth)
			time.Sleep(shortLease)
		})
		is(t, failure(events.Update(ctx, event.key(), cheer)), store.ErrUnknownOutcome)
		fans("13")
	})
}

func TestFailuresSayWhetherTheWriteMayHaveLanded(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, db := library(t, store.Patience(100*time.Millisecond))
		all, ctx := store.Of(db, tracks), t.Context()
		for _, conditions := range [][]store.Condition{nil, {store.IfExists()}} {
			r.proxy.On(faults.Match{When: faults.Request.Writes}, faults.DropRequest())
			is(t, all.Put(ctx, epTracks[0], conditions...), store.ErrUnknownOutcome)
			r.proxy.Clear()
			r.proxy.On(faults.Match{}, faults.Conflict())
			is(t, all.Put(ctx, epTracks[0], conditions...), store.ErrBusy)
			r.proxy.Clear()
			r.proxy.On(faults.Match{}, faults.Fail("AccessDeniedException", "no"))
			if err := all.Put(ctx, epTracks[0], conditions...); err == nil || errors.Is(err, store.ErrUnknownOutcome) {
				t.Errorf("a refusal gave %v", err)
			}
			r.proxy.Clear()
		}
	})
}
