package kinds

import (
	"errors"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	p "github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// A mirror's switch, in either direction, stops the stores' writes, proves the two sides
// equal, and moves reads and writes to the other side in one commit.

// switchSides makes that change. However it fails, it tries to let stores write again. It
// returns the work that is left once they do: the digest of the side that they left.
func (k mirror) switchSides(t *p.Turn, step p.Step, change p.Change) (finish func()) {
	var digest p.Digest
	finish = func() {
		if t.Goal.CloseStream { // Otherwise the proof's comparison has made it.
			t.Do(p.MakeDigest{Digest: digest})
		}
	}
	if !t.Going() {
		return finish
	}
	flow, err := step.Flow(t.Route.Open)
	t.Fail(err)
	const mostAttempts = 3
	for attempt, switches := 1, t.Route.Switches; t.Going(); attempt++ {
		k.whenReady(t, step, p.CatchUp{TrustOldNames: t.Goal.AcceptLoss})
		err := t.Try(func() {
			freeze(t, flow)
			digest = digestOfLeftSide(flow, t.Route.Open, t.Route.Version)
			k.prove(t, step, digest)
			commitSwitch(t, change, digest)
		})
		if err == nil {
			break
		}
		switch failed := t.Try(func() { t.Regardless(func() { giveUpSwitch(t) }) }); {
		case t.Route.Switches != switches && failed == nil: // The switch landed, and its reply was lost.
			return finish
		case errors.Is(failed, ledger.ErrLeaseLost):
			t.Fail(err)
		case failed != nil:
			t.Fail(errors.Join(err, fmt.Errorf("stores may still hold their writes for a while, or a stream be disabled: run `up`, which ends both: %w", failed)))
		case !errors.Is(err, ledger.ErrFreezeLapsed):
			t.Fail(err)
		case attempt == mostAttempts:
			t.Fail(fmt.Errorf("the cutover was given up %d times, and stores write again; run the command from a machine with a steady connection: %w", mostAttempts, err))
		}
	}
	return finish
}

// freeze tells stores to hold their writes. The route lists the streams that the switch
// will disable, so that they come back whatever happens to this runner.
func freeze(t *p.Turn, flow *scope.Scope) {
	t.Do(p.BeginFreeze{})
	t.Edit(func(r *ledger.Route) {
		if r.Frozen, r.Open.Pulsed = true, true; t.Goal.CloseStream {
			for _, table := range p.SourceTables(flow) {
				r.Open.Closed = append(slices.Clip(r.Open.Closed), r.Open.Tables[table.Name])
			}
		}
	})
}

// prove fails unless the sides are equal, with every write that a store has acknowledged or
// will, and no other writer has shown itself.
func (k mirror) prove(t *p.Turn, step p.Step, digest p.Digest) {
	follow := func(a p.Action) p.Event {
		e, lost := k.follow(t, a)
		if lost != nil {
			t.Fail(fmt.Errorf("the cutover was given up; run the command again, which makes a new comparison: %w", lost))
		}
		return e
	}
	follow(p.AwaitFreeze{})
	// The first round may still meet a store's late request, or what the stream had not delivered.
	const mostRounds = 3
	round := p.ProveStill{Quiet: t.QuietTime(), Digest: &digest}
	if t.Goal.CloseStream {
		round.Digest = nil
	}
	for n := 1; ; n++ {
		seen := follow(round)
		if seen.Writes == 0 && seen.Changed == 0 && seen.Rejects == 0 {
			break
		}
		if n == mostRounds {
			t.Fail(writersActive())
		}
		if round.Quiet = 0; seen.Writes > 0 { // A slow writer must not pass between two of its writes.
			round.Quiet = t.QuietTime() << n
		}
	}
	if t.Goal.CloseStream {
		follow(p.Drain{})
		t.ReopenStreams()
	}
	if t.Route.Open.Back {
		proveLossless(t, step)
	}
}

// proveLossless is [checkLossless] after the proof, when nothing follows the streams. A write that lands
// meanwhile, such as a store's late request, would look like a loss. So a loss counts only if the old side
// still holds what the inverse makes of the new.
func proveLossless(t *p.Turn, step p.Step) {
	open := t.Route.Open
	err := t.Try(func() { checkLossless(t, step, open) })
	if _, lossy := errors.AsType[design.Findings](err); lossy {
		flow, failed := step.Flow(open)
		if t.Fail(failed); t.Do(p.CompareLossy{Scope: flow, Tables: open.Tables}).Rejects > 0 {
			t.Do(p.ForgetFindings{})
			err = writersActive()
		}
	}
	t.Fail(err)
}

func writersActive() error {
	return p.Refusal("writers-active", "items went on changing while stores held their writes: a writer has not stopped, or a function is not pure",
		"stop that writer, and run the command again")
}

func commitSwitch(t *p.Turn, change p.Change, digest p.Digest) {
	change.RaiseGuards, change.EndsFreeze, change.Reports = true, true, p.CuttingOver
	t.Commit(change.First(func(r *ledger.Route) {
		r.Frozen, r.Queries, r.Open.Digest = false, "", digest.Name
		r.Switches++
	}))
}

// giveUpSwitch lets stores write again after a switch that failed. Its last commit may have
// landed, so the route is read again.
func giveUpSwitch(t *p.Turn) {
	for t.Going() {
		if read := t.Do(p.ReadRoute{}); t.Going() {
			t.Route = read.Route
		}
		// Even if the route is not frozen: a new version keeps a late freeze from landing.
		err := t.Try(func() { t.Edit(func(r *ledger.Route) { r.Frozen = false }) })
		if !errors.Is(err, ledger.ErrRouteMoved) { // Otherwise a late request has just landed.
			t.Fail(err)
			t.ReopenStreams()
			return
		}
	}
}

// digestOfLeftSide describes the digest of the items that stores leave at a switch. The two
// sides then part, and a stream forgets within a day, so only a digest shows a later write.
func digestOfLeftSide(flow *scope.Scope, m *ledger.Migration, name int64) p.Digest {
	d := p.Digest{Of: flow.Codec.Design, Digest: ledger.Digest{Step: m.Step, Tables: m.Tables, Generations: flow.Left()}}
	if len(d.Generations) > 0 {
		d.Name = name
	}
	return d
}

// finishDigest makes the digest of a switch that was cut short just after its commit, if the
// command asks for that switch again. It reports whether that is so.
func finishDigest(t *p.Turn, step p.Step, switched *ledger.Migration) bool {
	if switched.Digest == 0 || !t.Goal.WritersStopped || !t.Do(p.FindLostDigest{Name: switched.Digest}).Found {
		return false
	}
	direction, reached := *switched, p.Done
	if direction.Back = t.Goal.Command == p.Back; direction.Back {
		reached = p.Following
	}
	flow, err := step.Flow(&direction)
	if t.Fail(err); err == nil {
		t.Lease()
		t.Do(p.Enter{Step: step})
		t.Do(p.MakeDigest{Digest: digestOfLeftSide(flow, switched, switched.Digest)})
		t.Do(p.Reach{Activity: reached})
	}
	return true
}
