package migrations

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

func goingBack(open *ledger.Migration) *WaitingError {
	return &WaitingError{
		For: AwaitCutover, Step: open.Step, Reason: fmt.Sprintf("step %d (%s) has begun to go back", open.Step, open.Name),
		Next: "go on with `cutover --back`; or `abort`, to stay on the step",
	}
}

// backMirror takes back a mirror's reads or, with a mirror that runs the other
// way, its switch.
func (s *session) backMirror(ctx context.Context, o CutoverOptions) error {
	subject := s.route.Open
	if subject == nil {
		subject = s.route.Last
	}
	s.progress.step(subject.Step, subject.Name, KindMirror)
	if subject == s.route.Open && !subject.Back {
		return s.reached(PhaseReady, s.commit(ctx, change{edit: func(r *ledger.Route) { r.Queries = "" }}))
	}
	if err := s.unpaused(); err != nil {
		return err
	}
	m, err := s.openMove(ctx, subject)
	if err != nil {
		return err
	}
	flow, err := scope.Back(m.base, m.target, s.config.Transforms, subject.Reshapes...)
	if err != nil {
		return err
	}
	if err := append(unlinked(m.scope), irreversible(flow, subject)...).Err(); err != nil {
		return err
	}
	switch {
	case !flow.Copies():
		return s.backInPlace(ctx, m, o)
	case s.route.Open == nil:
		if err := s.reverse(ctx, flow, o); err != nil {
			return err
		}
	}
	if err := s.noticeNewTables(ctx, m); err != nil {
		return err
	}
	s.mayDelete = o.AcceptLoss
	if err := s.makeReady(ctx, o.AcceptLoss); err != nil {
		return err
	}
	if !o.WritersStopped {
		s.progress.reach(PhaseReady)
		return awaitSwitch(s.route)
	}
	seal, err := s.switchOver(ctx, m, o, change{design: codec.Mirrored(m.base, m.target), applied: unapplied(subject), edit: func(r *ledger.Route) {
		r.Step, r.Open.Back, r.Open.Phase, r.Open.Marked = r.Open.From, false, ledger.Follow, 0
		r.Open.WasReady = false // A store's write may still land on the new side.
	}})
	if err != nil {
		return err
	}
	return s.reached(PhaseFollow, seal(ctx))
}

// noticeNewTables records the IDs of the tables that a mirror fills on its way back. If one
// was made again, no stream says so, and the mirror needs a new pass.
func (s *session) noticeNewTables(ctx context.Context, m *move) error {
	ids, err := s.tableIDs(ctx, codec.Mirrored(m.base, m.target), nil)
	if err != nil || maps.Equal(ids, s.route.TableIDs) {
		return err
	}
	return s.commit(ctx, change{edit: func(r *ledger.Route) { r.TableIDs, r.Open.Phase, r.Open.Marked = ids, ledger.Follow, 0 }})
}

func irreversible(flow *scope.Scope, last *ledger.Migration) design.Findings {
	if names := flow.Irreversible(); names != nil {
		return refusal(codeNoWayBack, fmt.Sprintf("step %d (%s) is switched, and its functions %q have no inverse with which to copy later writes back", last.Step, last.Name, names),
			"give each one with design.Invert; or add a step that changes the design again")
	}
	return nil
}

// backInPlace needs no pause, since every item still has what the old design reads.
func (s *session) backInPlace(ctx context.Context, m *move, o CutoverOptions) error {
	last := *s.route.Last
	if !o.AcceptLoss {
		if err := s.lossless(ctx, m, &last); err != nil {
			return err
		}
	}
	last.Phase, last.Marked, last.WasReady, last.OldNames = ledger.Follow, 0, false, o.AcceptLoss
	err := s.commit(ctx, change{design: codec.Mirrored(m.base, m.target), applied: unapplied(&last), edit: func(r *ledger.Route) {
		r.Step, r.Open, r.Last, r.Aborted, r.Mirror = last.From, &last, nil, 0, true
	}})
	if err == nil && job.Renames(m.scope) {
		_ = s.mark(ctx) // The stage has gone back all the same. `up` marks it then, and names the items in doubt.
	}
	return s.reached(PhaseFollow, err)
}

// reverse opens the mirror that takes the new side as the truth.
func (s *session) reverse(ctx context.Context, flow *scope.Scope, o CutoverOptions) error {
	last := *s.route.Last
	if _, err := s.streams(ctx, flow, last.Tables, last.Step); err != nil {
		return err
	}
	for _, t := range flow.Tables(flow.Joined) {
		if id, err := s.tableID(ctx, last.Tables[t.Name]); err != nil {
			return err
		} else if id == "" {
			return tableLost(last.Tables[t.Name])
		}
	}
	seal := last.Seal
	if err := s.unbroken(ctx, o.AcceptLoss, seal); err != nil {
		return err
	}
	last.Back, last.Phase, last.Marked, last.Seal, last.WasReady = true, ledger.Follow, 0, 0, false
	return s.commit(ctx, change{edit: func(r *ledger.Route) {
		r.Open, r.Last, r.Aborted, r.Mirror = &last, nil, 0, true
		r.Seals = slices.DeleteFunc(slices.Clone(r.Seals), func(name int64) bool { return name == seal })
	}})
}

// lossless refuses to go back if the step, done again on the old side, would not
// give what the application has on the new.
func (c *call) lossless(ctx context.Context, m *move, open *ledger.Migration) error {
	part := m.scope.Lossy()
	if !part.Copies() && !part.Rewrites() {
		return nil
	}
	if _, err := c.compareMirror(ctx, job.Reading(part, open.Tables, rand.Text(), c.worker()), false); err != nil {
		return err
	}
	found := c.rejects.findings()
	if len(found) == 0 {
		return nil
	}
	return append(refusal("way-back-lossy", "the new side holds what the old side would not keep: the step, done again, would not give the items named",
		"undo those changes, or correct the inverse; or give them up with --accept-loss"), found...)
}

// stopMirror fences the lanes, and takes stores off the mirror's route. It leaves
// their design as it is until none still confirms its writes against that.
func (s *session) stopMirror(ctx context.Context) error {
	if !mirrors(s.route.Open) {
		return nil
	}
	if s.route.Mirror {
		err := s.commit(ctx, change{raise: true, edit: func(r *ledger.Route) { r.Mirror, r.Queries, r.Open.Phase = false, "", ledger.Undo }})
		if err != nil {
			return err
		}
	}
	return s.outwait(ctx, 0, "a store may not yet know that the mirror has stopped")
}

// abortBack gives up going back. The old side has changed, so it is sealed again.
func (s *session) abortBack(ctx context.Context) error {
	m, err := s.openMove(ctx, s.route.Open)
	if err != nil {
		return err
	}
	if s.route.Open.Marked != 0 {
		err = s.commit(ctx, change{raise: true, edit: func(r *ledger.Route) { r.Open.Phase, r.Open.Marked = ledger.Follow, 0 }})
	} else { // Under the same version, a scan that was stopped goes on.
		_, err = s.lease.Raise(ctx, 0, ledger.Lanes)
	}
	if err != nil {
		return err
	}
	seal := s.newSealer(m.scope, s.route.Open)
	if err := seal.finish(ctx); err != nil {
		return err
	}
	return s.reached(PhaseDone, s.commit(ctx, change{edit: func(r *ledger.Route) {
		r.Open.Back, r.Open.Phase, r.Open.Seal = false, ledger.Ready, seal.name
		r.Mirror, r.Seals, r.Open, r.Last = false, append(slices.Clip(r.Seals), seal.name), nil, r.Open
	}}))
}
