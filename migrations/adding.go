package migrations

import (
	"context"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// This file holds the phases of a step that adds. Each ends with one write of
// the route, and can be repeated if it is cut short before that.

// job returns the work that the route calls for, and begins its phase.
func (s *session) job(ctx context.Context, phase Phase) (*job.Job, error) {
	j, err := job.Load(ctx, s.ledger, s.route.Version, s.lease.Taken.Generation, s.worker())
	if err != nil {
		return nil, err
	}
	if j.Scope != nil {
		if err := unlinked(j.Scope).Err(); err != nil {
			return nil, err
		}
	}
	if s.config.Fleet != nil {
		j.Crew = s.dispatch
	}
	return j, s.scanning(ctx, phase, j.Tables(), j.Counts)
}

// pass runs the route's pass. Its findings are in s.rejects.
func (s *session) pass(ctx context.Context, phase Phase) (job.Tally, error) {
	j, err := s.job(ctx, phase)
	if err != nil {
		return job.Tally{}, err
	}
	_, tally, err := j.Compare(ctx)
	return tally, err
}

// refuse records that a pass had findings, with a change that says what the next
// run is to do, and returns them.
func (s *session) refuse(ctx context.Context, c change, first ...design.Finding) error {
	found, edit := append(design.Findings(first), s.rejects.findings()...), c.edit
	c.edit = func(r *ledger.Route) {
		r.Open.Refused = found[0].Code + ": " + found[0].Message
		if edit != nil {
			edit(r)
		}
	}
	if err := s.commit(ctx, c); err != nil {
		return err
	}
	return found
}

// bypass returns the finding that explains the differences of a pass, if it had any.
func (s *session) bypass(fix string) []design.Finding {
	if !slices.ContainsFunc(s.rejects.findings(), job.IsDifference) {
		return nil
	}
	return refusal("writer-bypass", "items changed in a way that no store would have changed them: something writes to the tables without the store, or a function is not pure", fix)
}

// endEarlierMoves stops the writing of the old side of the entities that move
// again, with the same proof that a contract step needs.
func (s *session) endEarlierMoves(ctx context.Context, m *move, acceptLoss bool) error {
	if err := s.auditWatched(ctx, m, acceptLoss); err != nil {
		return err
	}
	return s.commit(ctx, change{design: m.released(), edit: func(r *ledger.Route) { r.Open.Phase, r.Last = ledger.Leave, nil }})
}

// leaveEarlierMoves begins the step's own move, once no store writes those sides.
func (s *session) leaveEarlierMoves(ctx context.Context, m *move, acceptLoss bool) error {
	if err := s.lookSettled(ctx, m, onLoss{acceptLoss, acceptAgain}); err != nil {
		return err
	}
	return s.commit(ctx, change{edit: func(r *ledger.Route) { r.Open.Base, r.Open.Phase, r.Open.Watched = r.Design, m.firstPhase(), 0 }})
}

// check names what the step cannot take, while stores still write as before.
func (s *session) check(ctx context.Context, m *move) error {
	tally, err := s.pass(ctx, PhaseCheck)
	switch {
	case err != nil:
		return err
	case tally.Rejects > 0:
		return s.refuse(ctx, change{})
	case s.route.Open.Prepared:
		return s.writeBoth(ctx, m)
	}
	return s.moveOn(ctx, ledger.Deploy, nil)
}

// provide brings the tables to the step.
func (s *session) provide(ctx context.Context, step *design.Step, m *move, o UpOptions) error {
	if err := s.deploy(ctx, step, o); err != nil {
		return err
	}
	for _, t := range m.scope.Tables(m.scope.Joined) {
		if m.base.Table(t.Name) != nil || slices.Contains(s.route.Filled, t.Name) {
			continue
		}
		name := s.config.Stage.TableName(t)
		if used, err := s.holdsItems(ctx, name); err != nil {
			return err
		} else if used {
			return s.refuse(ctx, change{}, refusal(codeNotEmpty, fmt.Sprintf("the new table %s already holds items that the ledger does not know of, which the copy would overwrite or delete", name),
				fmt.Sprintf("if the stage has been at step %d before, they may be its only copy: run `baseline --to %[1]d`; if they are another program's, give the step another table in the stage's Tables", step.Number))...)
		}
	}
	if open := s.route.Open; mirrors(open) {
		if _, err := s.streams(ctx, m.scope, open.Tables, open.Step); err != nil {
			return err
		}
	}
	if m.scope.Copies() || m.newcomers() {
		return s.moveOn(ctx, ledger.Copy, codec.Prepare(m.base, m.target))
	}
	return s.writeBoth(ctx, m)
}

// copy fills the new forms in bulk. If it meets a bad item or a collision, they
// are all looked for now: once stores write both, they refuse to write those records.
func (s *session) copy(ctx context.Context, m *move) error {
	if m.newcomers() {
		if err := s.outwait(ctx, 0, "a store may not yet know the new items from its own"); err != nil {
			return err
		}
	}
	if m.scope.Copies() {
		j, err := s.job(ctx, PhaseCopy)
		if err != nil {
			return err
		}
		sweep := j.Sweep()
		tally, err := sweep.Run(ctx)
		if err != nil {
			return err
		}
		if (tally.Rejects > 0 || sweep.SawTwins()) && !mirrors(s.route.Open) {
			return s.moveOn(ctx, ledger.Check, nil)
		}
	}
	return s.writeBoth(ctx, m)
}

func (s *session) writeBoth(ctx context.Context, m *move) error {
	if !m.touchesItems() {
		return s.moveOn(ctx, ledger.Ready, nil)
	}
	if mirrors(s.route.Open) {
		return s.startMirror(ctx, m)
	}
	return s.commit(ctx, change{design: m.scope.Codec.Design, edit: func(r *ledger.Route) {
		r.Open.Prepared, r.Open.WroteBoth = true, true
		m.repairAgain(r.Open)
		r.Open.Refused = ""
	}})
}

// repairAgain makes the migration's next work that of repairing every item.
func (m *move) repairAgain(open *ledger.Migration) {
	if open.Phase, open.Repaired = ledger.Verify, false; m.scope.Rewrites() {
		open.Phase = ledger.Backfill
	}
}

// quiet waits until every write is a store's to both sides, and every index is built.
func (s *session) quiet(ctx context.Context, step *design.Step) error {
	if err := s.settle(ctx); err != nil {
		return err
	}
	return s.awaitIndexes(ctx, step)
}

func (s *session) backfill(ctx context.Context, step *design.Step, m *move) error {
	if err := s.quiet(ctx, step); err != nil {
		return err
	}
	j, err := s.job(ctx, PhaseBackfill)
	if err == nil && s.route.Open.Bypassed && !j.MayDelete {
		err = j.CheckNames(ctx, "`up --accept-loss`")
	}
	if err != nil {
		return err
	}
	tally, err := j.Sweep().Run(ctx)
	if err != nil {
		return err
	}
	return s.passed(ctx, tally, tally.Rejects == 0 && !m.scope.Copies())
}

// verify runs a pass. The first repairs. A later one can find a difference only
// if something bypasses the store, and then leaves it for a person to see.
func (s *session) verify(ctx context.Context, step *design.Step, m *move) error {
	if err := s.quiet(ctx, step); err != nil {
		return err
	}
	tally, err := s.pass(ctx, PhaseVerify)
	switch {
	case err != nil:
		return err
	case tally.Rejects > 0:
		return s.unready(ctx, m)
	}
	return s.passed(ctx, tally, true)
}

// passed moves on after a scan that, if complete, left nothing unrepaired.
func (s *session) passed(ctx context.Context, tally job.Tally, complete bool) error {
	err := s.commit(ctx, change{edit: func(r *ledger.Route) {
		if r.Open.Phase, r.Open.Repaired, r.Open.Refused = ledger.Verify, complete, ""; complete && tally.Changed == 0 {
			r.Open.Phase = ledger.Ready
		}
	}})
	s.verified = s.route.Version
	return err
}

// unready refuses after a pass under which stores wrote both. If only the data
// is at fault and nothing else is at stake, stores go back to the old side, so
// that they can write every record while it is mended.
func (s *session) unready(ctx context.Context, m *move) error {
	bypass := s.bypass("move that writer to the store, or declare foreign writers; the next `up` overwrites the new side from the old, so first write through the store any value that only the new side has")
	if bypass == nil && !m.scope.Rewrites() && !s.route.Open.CutOver {
		return s.refuse(ctx, change{design: codec.Prepare(m.base, m.target), edit: func(r *ledger.Route) {
			r.Open.Phase, r.Open.Repaired, r.Open.Bypassed = ledger.Check, false, false
		}})
	}
	return s.refuse(ctx, change{edit: func(r *ledger.Route) {
		r.Open.Bypassed = r.Open.Bypassed || r.Open.Repaired
		m.repairAgain(r.Open)
	}}, bypass...)
}
