package migrations

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/mirror"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Abort takes the stage back to where it was before the open step began, and
// removes what the step wrote in the tables that were there before it. It needs
// nothing of the history. A step that is cut over must first go back.
func (r *Runner) Abort(ctx context.Context, o AbortOptions) (*Result, error) {
	return r.steer(ctx, o.For, o.Limits, canAbort, func(ctx context.Context, s *session) error { return s.abort(ctx, o.AcceptLoss) })
}

func canAbort(ctx context.Context, c *call, route ledger.Route) (bool, error) {
	switch open := route.Open; {
	case open != nil && open.Step == route.Step && !open.Back:
		return false, pastContract(open)
	case open != nil && open.Back:
		return true, c.intact(ctx, route)
	case open != nil:
		return true, c.intactBehind(ctx, route, open)
	case route.Last != nil && route.Aborted == 0:
		return false, refusal("step-cut-over", fmt.Sprintf("step %d (%s) is cut over, so stores read it", route.Last.Step, route.Last.Name),
			"to give it up, run `cutover --back` and then `abort`")
	}
	c.warn(warning("nothing-to-do", "no step has begun, so there is none to abort", "`status` shows where the stage is"))
	return false, c.checkLedger(ctx, route)
}

func (s *session) abort(ctx context.Context, acceptLoss bool) error {
	open := *s.route.Open
	s.progress.step(open.Step, open.Name, Kind(open.Kind))
	if open.Back {
		return s.abortBack(ctx)
	}
	if open.Phase == ledger.Leave {
		if err := s.abortLeave(ctx, &open, acceptLoss); err != nil {
			return err
		}
	}
	if !open.Prepared {
		return s.endAbort(ctx, nil, nil)
	}
	m, err := s.openMove(ctx, &open)
	if err == nil && open.Phase != ledger.Undo && !acceptLoss {
		err = s.checkAbort(ctx, m)
	}
	if err != nil {
		return err
	}
	if err := s.stopMirror(ctx); err != nil {
		return err
	}
	if open.Phase != ledger.Undo {
		if err := s.moveOn(ctx, ledger.Undo, nil); err != nil {
			return err
		}
	}
	prepared := codec.Prepare(m.base, m.target)
	if open.CutOver && !mirrors(&open) && s.route.Design != prepared.Checksum() {
		// A write that read the new side could land on one that no longer updates it.
		if err := s.settle(ctx); err != nil {
			return err
		}
	}
	if err := s.undo(ctx, m, prepared); err != nil {
		return err
	}
	var filled []string
	for _, t := range m.scope.Tables(m.scope.Joined) {
		filled = append(filled, t.Name)
	}
	if open.CutOver && slices.ContainsFunc(m.target.Entities, func(e design.Entity) bool { return m.base.Entity(e.ID) == nil }) {
		// The application may have stored records of a new entity. They stay, unserved.
		return s.endAbort(ctx, prepared, filled)
	}
	return s.endAbort(ctx, m.base, filled)
}

// checkUndo refuses if the new side's items, which the cleanup deletes, have become the only copy.
func (s *session) checkUndo(ctx context.Context) error {
	m, err := s.openMove(ctx, s.route.Open)
	if err != nil {
		return err
	}
	cleaned := m.scope.Tables(func(f *codec.Form) bool { return m.scope.Joined(f) && m.base.Table(f.Table.Name) != nil })
	if len(cleaned) == 0 && !job.Renames(m.scope) {
		return nil
	}
	j, err := job.Load(ctx, s.ledger, s.route.Version, s.lease.Taken.Generation, s.worker())
	if err != nil {
		return err
	}
	return j.CheckUndo(ctx, cleaned)
}

// checkAbort refuses an abort that would give up what only the step's layout has.
func (s *session) checkAbort(ctx context.Context, m *move) error {
	open := s.route.Open
	// After a mirror has gone back, a writer may have stayed on the new side.
	if err := (sealCheck{s.call, s, acceptAgain}).all(ctx, open.Seal); err != nil {
		return err
	}
	switch {
	case mirrors(open) && open.WroteBoth && job.Renames(m.scope):
		return s.saveNewNames(ctx, m)
	case !mirrors(open) && (open.Repaired || open.Bypassed):
		return s.checkUndo(ctx)
	}
	return nil
}

// saveNewNames copies to their old names the values that foreign writers have put under
// the new ones, which an abort removes. It refuses if the two disagree in an item.
func (s *session) saveNewNames(ctx context.Context, m *move) error {
	if unlinked(m.scope) != nil {
		return refusal(job.CodeNames, "an abort removes the step's new attribute names, and this program lacks the functions to save what was written only there",
			"run it from the commit that has the step; or, if nothing writes only the new names, run `abort --accept-loss`")
	}
	err := mirror.ErrLost
	if s.route.Open.Marked != 0 {
		err = s.following(ctx, func(ctx context.Context, m *mirror.Mirror) error {
			if err := s.catchUp(ctx, m, nil); err != nil {
				return err
			}
			return s.untroubled(ctx, m)
		})
	}
	if errors.Is(err, mirror.ErrLost) { // Only a pass can find them now.
		err = s.approach(ctx, CutoverOptions{})
	}
	if w, ok := errors.AsType[*WaitingError](err); ok {
		w.Next += "; or, if nothing writes only the new names, run `abort --accept-loss`"
	}
	found, refused := errors.AsType[design.Findings](err)
	if !refused {
		return err
	}
	// Other troubles are often the reason for the abort, and lose nothing by it.
	found = slices.DeleteFunc(found, func(f design.Finding) bool { return f.Code != job.CodeNames })
	for i := range found {
		found[i].Fix = "write the right value under both names; or run `abort --accept-loss`, which keeps the value of the old name"
	}
	if len(found) == 0 {
		s.rejects.discard()
	}
	return found.Err()
}

// abortLeave ends the watch over an earlier move, whose old side stores have left for good.
func (s *session) abortLeave(ctx context.Context, open *ledger.Migration, acceptLoss bool) error {
	m, err := s.openMove(ctx, open)
	if err != nil {
		return err
	}
	return s.lookSettled(ctx, m, onLoss{acceptLoss, acceptAgain})
}

// undo removes what the step wrote among the items that stores go on reading.
func (s *session) undo(ctx context.Context, m *move, prepared *design.Design) error {
	cleanup, err := scope.AfterAbort(m.base, m.target, s.route.Open.WroteBoth, s.route.Open.Reshapes...)
	if err != nil || len(cleanup.Tables()) == 0 {
		return err
	}
	// A store keeps attributes that it does not know, so one that read an item
	// before the sweep may put them back after it.
	const sweeps = 3
	for n := range sweeps {
		if n > 0 || s.route.Design != prepared.Checksum() {
			if err := s.moveOn(ctx, ledger.Undo, prepared); err != nil {
				return err
			}
		}
		if tally, err := s.clean(ctx); err != nil || tally.Changed == 0 {
			return err
		}
	}
	return nil
}

func (s *session) endAbort(ctx context.Context, d *design.Design, filled []string) error {
	return s.reached(PhaseAborted, s.commit(ctx, change{design: d, edit: func(r *ledger.Route) {
		r.Filled = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Filled, filled))))
		r.Open, r.Aborted = nil, r.Open.Step
	}}))
}
