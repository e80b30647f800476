package migrations

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/mirror"
)

// This file takes a mirror to ready. Its check, deploy and bulk copy are those of
// any step that adds.

func mirrors(m *ledger.Migration) bool { return m != nil && m.Kind == string(KindMirror) }

// running reports whether a mirror has come to where it can be followed.
func running(m *ledger.Migration) bool {
	return mirrors(m) && (m.Phase == ledger.Follow || m.Phase == ledger.Ready)
}

// news reports whether the options say of foreign writers what the route does not.
func (o UpOptions) news(route ledger.Route) bool {
	return route.Version > 0 && (o.ForeignWriters && !route.Foreign || o.NoForeignWriters && !o.ForeignWriters && route.Foreign)
}

func (r *Runner) foreign(route ledger.Route) bool {
	return route.Foreign || r.config.Stage.ForeignWriters
}

// startMirror ends the bulk copy. The new directions fence a copier that was lost,
// and start the wait for its requests and for writes that stores do not confirm.
func (s *session) startMirror(ctx context.Context, m *move) error {
	// Only the stream tells which of two names was written last, so a rename needs it
	// from before anything writes the new one.
	if job.Renames(m.scope) {
		if err := s.mark(ctx); err != nil {
			return err
		}
	}
	// The guards also tell `baseline` that there was a mirror, should the route be lost.
	return s.commit(ctx, change{design: codec.Mirrored(m.base, m.target), raise: true, edit: func(r *ledger.Route) {
		r.Mirror, r.Open.Prepared, r.Open.WroteBoth, r.Open.Refused = true, true, true, ""
		if r.Open.Phase = ledger.Follow; m.scope.Rewrites() {
			r.Open.Phase = ledger.Backfill
		}
	}})
}

// advanceMirror does the work of a mirror's own phases, for `up`.
func (s *session) advanceMirror(ctx context.Context, step *design.Step, o UpOptions) error {
	if s.route.Open.Phase == ledger.Backfill {
		j, err := s.job(ctx, PhaseBackfill)
		// To a store on the previous route, a new name is an undeclared attribute. If it changed a record's
		// key, it would carry that name's value along unchanged, and nothing would show which name is stale.
		if err == nil && job.Renames(j.Scope) {
			err = s.outwait(ctx, 0, "a store may not yet know the new names")
		}
		if err == nil {
			_, err = j.Sweep().Run(ctx)
		}
		if err != nil {
			return err
		}
		return s.moveOn(ctx, ledger.Follow, nil)
	}
	if o.Follow {
		return s.keepUp(ctx, o.AcceptLoss)
	}
	if err := s.makeReady(ctx, o.AcceptLoss); err != nil {
		return err
	}
	if err := s.awaitIndexes(ctx, step); err != nil {
		return err
	}
	s.progress.reach(PhaseReady)
	return awaitSwitch(s.route)
}

func awaitSwitch(route ledger.Route) *WaitingError {
	open := route.Open
	w := &WaitingError{
		For: AwaitCutover, Step: open.Step, Reason: fmt.Sprintf("the mirror of step %d (%s) is ready", open.Step, open.Name),
		Next: "keep it fresh with `up --follow`; send queries to it with `cutover --reads`; and once every writer that is not the store has stopped, run `cutover --writers-stopped`",
	}
	switch {
	case open.Back:
		w.Reason = fmt.Sprintf("step %d (%s) is ready to go back", open.Step, open.Name)
		w.Next = "once every writer that is not the store has stopped, run `cutover --back --writers-stopped`; or `abort`, to stay on the step"
	case route.Queries != "":
		w.Reason += ", and answers queries"
		w.Next = "keep it fresh with `up --follow`; and once every writer that is not the store has stopped, run `cutover --writers-stopped`"
	}
	return w
}

// makeReady brings a running mirror to ready and near the end of its streams. Its
// troubles are the error.
func (s *session) makeReady(ctx context.Context, acceptLoss bool) error {
	// Troubles that did not fit in the checkpoint take a new pass, but only one.
	mayRestart := s.route.Open.Phase == ledger.Ready
	for {
		if err := s.firstPass(ctx, acceptLoss); err != nil {
			return err
		}
		err := s.following(ctx, func(ctx context.Context, m *mirror.Mirror) error {
			if err := s.trustOldNames(ctx, m, acceptLoss); err != nil {
				return err
			}
			// A record that is still to come may clear a trouble.
			patience := time.Now().Add(s.waits.RunnerLease)
			if err := s.catchUp(ctx, m, func() bool { return time.Now().After(patience) && !m.Troubled() }); err != nil {
				return err
			}
			if mayRestart && m.Overflowed() {
				return mirror.ErrLost
			}
			return s.untroubled(ctx, m)
		})
		if !errors.Is(err, mirror.ErrLost) {
			return err
		}
		mayRestart = false
	}
}

// trustOldNames, if that loss is accepted, lets old names win where two names disagree.
// It catches up first, so that no value is given up that the stream would have saved.
func (s *session) trustOldNames(ctx context.Context, m *mirror.Mirror, accepted bool) error {
	if !accepted || !job.Renames(m.Job.Scope) {
		return nil
	}
	err := s.catchUp(ctx, m, nil)
	m.Names.TrustOld.Store(err == nil)
	return err
}

// recheck looks again at a mirror's troubles. One empty page is enough to look caught up,
// and the record that says which of two names is newer may be behind it. So it reports
// a dispute, whose fix can be --accept-loss, only once the streams have stayed empty.
func (s *session) recheck(ctx context.Context, m *mirror.Mirror) (design.Findings, error) {
	const quietLooks, mostLooks = 10, 120
	disputed := func(f design.Finding) bool { return f.Code == job.CodeNames }
	for looks, quiet := 0, 0; ; looks++ {
		pages := m.Pages()
		found, err := m.Recheck(ctx)
		if err != nil || quiet == quietLooks || looks == mostLooks || !slices.ContainsFunc(found, disputed) {
			return found, err
		}
		if err = s.sleep(ctx, m.Poll); err == nil {
			err = s.catchUp(ctx, m, nil)
		}
		if err != nil {
			return nil, err
		}
		if quiet++; m.Pages() != pages {
			quiet = 0
		}
	}
}

// untroubled refuses if any of a mirror's troubles remain.
func (s *session) untroubled(ctx context.Context, m *mirror.Mirror) error {
	found, err := s.recheck(ctx, m)
	if err != nil || len(found) == 0 && !m.Overflowed() {
		return err
	}
	for _, f := range found {
		s.rejects.add(f)
	}
	if found = s.rejects.findings(); len(found) == 0 {
		return design.Findings{overflowed()}
	}
	return found
}

func overflowed() design.Finding {
	return design.Finding{
		Code: "mirror-overflow", Message: "the mirror has met more bad items than the ledger lists",
		Fix: "mend those that are named, and run `up`, which looks for the rest", Keys: []design.ItemKey{},
	}
}

// firstPass marks the streams and makes a pass while it follows them, unless the
// mirror is ready already.
func (s *session) firstPass(ctx context.Context, acceptLoss bool) error {
	for s.route.Open.Phase == ledger.Follow {
		if err := s.beforePass(ctx, acceptLoss); err != nil {
			return err
		}
		err := s.following(ctx, func(ctx context.Context, m *mirror.Mirror) error {
			if err := s.trustOldNames(ctx, m, acceptLoss || s.route.Open.OldNames); err != nil {
				return err
			}
			_, err := s.mirrorPass(ctx, m)
			return err
		})
		if err == nil {
			err = s.commit(ctx, change{edit: func(r *ledger.Route) { r.Open.Phase, r.Open.WasReady, r.Open.OldNames = ledger.Ready, true, false }})
		}
		if err != nil && !errors.Is(err, mirror.ErrLost) {
			return err
		}
	}
	return nil
}

// beforePass waits out earlier routes' writes, and sees that the streams are marked.
func (s *session) beforePass(ctx context.Context, acceptLoss bool) error {
	if !s.route.Open.WasReady {
		if err := s.settle(ctx); err != nil {
			return err
		}
	}
	if s.route.Open.Marked != 0 {
		return nil
	}
	// After going back, the pass would undo whatever was written to the new side.
	if err := s.unbroken(ctx, acceptLoss, s.route.Open.Seal); err != nil {
		return err
	}
	s.progress.wait(PhaseFollow, "", 0)
	return s.mark(ctx)
}

func (s *session) mark(ctx context.Context) error {
	c, err := s.mirrorConfig(ctx)
	if err != nil {
		return err
	}
	c.Marked = s.route.Version
	if err := mirror.Mark(ctx, c); err != nil {
		return err
	}
	return s.commit(ctx, change{edit: func(r *ledger.Route) { r.Open.Marked, r.Open.Seal = c.Marked, 0 }})
}

func (s *session) mirrorPass(ctx context.Context, m *mirror.Mirror) (job.Tally, error) {
	if err := s.scanning(ctx, PhaseVerify, m.Job.Tables(), m.Job.Counts); err != nil {
		return job.Tally{}, err
	}
	_, tally, err := m.Job.Compare(ctx)
	return tally, err
}

func (s *session) mirrorConfig(ctx context.Context) (mirror.Config, error) {
	j, err := job.Load(ctx, s.ledger, s.route.Version, s.lease.Taken.Generation, s.worker())
	if err == nil {
		err = unlinked(j.Scope).Err()
	}
	if err != nil {
		return mirror.Config{}, err
	}
	arns, err := s.streams(ctx, j.Scope, s.route.Open.Tables, s.route.Open.Step)
	c := mirror.Config{
		Job: j, Ledger: s.ledger, Lease: s.lease, Marked: s.route.Open.Marked, CountWrites: s.route.Frozen,
		Streams: dynamodbstreams.NewFromConfig(s.config.AWS), ARNs: arns, Poll: s.streamPoll(),
	}
	if s.route.Open.Phase == ledger.Ready {
		c.MaxLag = s.maxLag()
	}
	return c, err
}

// maxLag is how far behind a mirror may be and still answer queries. The default, 75
// seconds, covers the minute between two invocations of a scheduled follower.
func (r *Runner) maxLag() time.Duration { return r.waits.RunnerLease * 5 / 2 }

func (r *Runner) streamPoll() time.Duration {
	return min(max(r.waits.Margin/5, 50*time.Millisecond), time.Second)
}

// following runs work while the mirror follows. Work must not change the route.
func (s *session) following(ctx context.Context, work func(context.Context, *mirror.Mirror) error) error {
	return s.withMirror(ctx, func(m *mirror.Mirror) error {
		return m.While(ctx, func(ctx context.Context) error { return work(ctx, m) })
	})
}

// withMirror opens the mirror for use. If that ends in [mirror.ErrLost], it has
// taken the migration back to the mark.
func (s *session) withMirror(ctx context.Context, use func(*mirror.Mirror) error) error {
	c, err := s.mirrorConfig(ctx)
	if err != nil {
		return err
	}
	m, err := mirror.Open(ctx, c)
	if err == nil {
		c.Job.Divert = m.Settle
		err = use(m)
	}
	if !errors.Is(err, mirror.ErrLost) {
		return err
	}
	if err != mirror.ErrLost { //nolint:errorlint // The bare error asks for a new pass, and is no news.
		s.warn(warning("mirror-restarted", err.Error(), "keep `up --follow` running: a stream holds its records for a day; the mirror now needs a new pass"))
	}
	if failed := s.commit(ctx, change{edit: func(r *ledger.Route) { r.Open.Phase, r.Open.Marked = ledger.Follow, 0 }}); failed != nil {
		return failed
	}
	return err
}

// catchUp waits until the mirror seems to have read all that was written before
// the call, or until enough says to stop. It proves nothing.
func (s *session) catchUp(ctx context.Context, m *mirror.Mirror, enough func() bool) error {
	if !s.route.Frozen {
		s.progress.wait(PhaseFollow, "", 0)
	}
	for began := time.Now(); enough == nil || !enough(); {
		if lag, known := m.Lag(); known && lag <= time.Since(began) {
			break
		}
		if err := s.sleep(ctx, m.Poll/4); err != nil {
			return err
		}
	}
	return nil
}
