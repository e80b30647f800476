package executor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/mirror"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

func (e *Executor) mirrorConfig(ctx context.Context) (mirror.Config, error) {
	j, err := e.loadJob(ctx)
	if err != nil {
		return mirror.Config{}, err
	}
	open := e.route.Open
	arns, err := e.streams(ctx, j.Scope, open)
	c := mirror.Config{
		Job: j, Ledger: e.Ledger, Lease: e.lease.Lease, Marked: open.Marked, CountWrites: e.route.Frozen,
		Streams: dynamodbstreams.NewFromConfig(e.AWS), ARNs: arns, Poll: e.StreamPoll(),
	}
	if open.Phase == ledger.Ready {
		c.MaxLag = e.MaxLag()
	}
	return c, err
}

func (e *Executor) markMirror(ctx context.Context) error {
	if e.route.Open.Phase == ledger.Follow {
		e.Progress.Wait(protocol.Following, "", 0)
	}
	c, err := e.mirrorConfig(ctx)
	if err != nil {
		return err
	}
	c.Marked = e.route.Version
	return mirror.Mark(ctx, c)
}

// withMirror opens the mirror at its checkpoint.
func (e *Executor) withMirror(ctx context.Context, use func(*mirror.Mirror) error) error {
	c, err := e.mirrorConfig(ctx)
	if err != nil {
		return err
	}
	m, err := mirror.Open(ctx, c)
	if err == nil {
		c.Job.Divert = m.Repair
		err = use(m)
		e.wrote = time.Now()
	}
	if !errors.Is(err, mirror.ErrLost) {
		return err
	}
	e.Warn(protocol.Warning("mirror-restarted", err.Error(), "keep `up --follow` running: a stream holds its records for a day; the mirror now needs a new comparison"))
	return protocol.ErrPlaceLost
}

// following runs work while the mirror follows its streams.
func (e *Executor) following(ctx context.Context, work func(context.Context, *mirror.Mirror) error) error {
	return e.withMirror(ctx, func(m *mirror.Mirror) error {
		return m.While(ctx, func(ctx context.Context) error { return work(ctx, m) })
	})
}

func (e *Executor) compareMirror(ctx context.Context, a protocol.CompareMirror) error {
	return e.following(ctx, func(ctx context.Context, m *mirror.Mirror) error {
		if err := e.trustOldNames(ctx, m, a.TrustOldNames); err != nil {
			return err
		}
		_, err := e.compareSides(ctx, m)
		return err
	})
}

func (e *Executor) compareSides(ctx context.Context, m *mirror.Mirror) (job.Tally, error) {
	if err := e.beginScan(ctx, protocol.Verifying, m.Job.Tables(), m.Job.Counts); err != nil {
		return job.Tally{}, err
	}
	_, tally, err := m.Job.Compare(ctx)
	return tally, err
}

func (e *Executor) catchUp(ctx context.Context, a protocol.CatchUp) error {
	return e.following(ctx, func(ctx context.Context, m *mirror.Mirror) error {
		if err := e.trustOldNames(ctx, m, a.TrustOldNames); err != nil {
			return err
		}
		// It never gives up while an item is unrepaired, since a record that is still to come may mend that.
		patience := time.Now().Add(e.Waits.RunnerLease)
		if err := e.awaitPresent(ctx, m, func() bool { return a.Briefly && time.Now().After(patience) && !m.HasUnrepaired() }); err != nil {
			return err
		}
		if a.RestartIfOverflowed && m.Overflowed() {
			return protocol.ErrPlaceLost
		}
		return e.refuseUnrepaired(ctx, m)
	})
}

func (e *Executor) keepFresh(ctx context.Context) error {
	return e.following(ctx, func(ctx context.Context, m *mirror.Mirror) error {
		const fresh = "the mirror is ready, and is kept fresh until `cutover --writers-stopped`"
		const behind, fix = "the mirror is falling behind its writers", "raise the caps or the tables' capacity, or follow from a faster machine: a stream holds its records for a day"
		for said := ""; ; {
			now := fresh
			if m.FallingBehind() {
				now = behind + ": " + fix
				e.Warn(protocol.Warning("mirror-behind", behind, fix))
			}
			if now != said {
				e.Progress.Wait(protocol.Following, now, 0)
				said = now
			}
			if err := e.Sleep(ctx, 30*m.Poll); err != nil {
				return err
			}
		}
	})
}

// awaitPresent waits until the mirror seems to have read all that was written before the
// call, or until enough says to stop. It proves nothing: a stream never says that it has no more.
func (e *Executor) awaitPresent(ctx context.Context, m *mirror.Mirror, enough func() bool) error {
	if !e.route.Frozen {
		e.Progress.Wait(protocol.Following, "", 0)
	}
	for began := time.Now(); enough == nil || !enough(); {
		if lag, known := m.Lag(); known && lag <= time.Since(began) {
			break
		}
		if err := e.Sleep(ctx, m.Poll/4); err != nil {
			return err
		}
	}
	return nil
}

// trustOldNames, if asked to, lets the old name win where the two names of an attribute
// disagree. It catches up first, so that no value is given up that the stream would have saved.
func (e *Executor) trustOldNames(ctx context.Context, m *mirror.Mirror, asked bool) error {
	if !asked || !m.Job.Scope.Renames() {
		return nil
	}
	err := e.awaitPresent(ctx, m, nil)
	m.Names.TrustOld.Store(err == nil)
	return err
}

// refuseUnrepaired tries again to repair what the mirror could not, and refuses if any of that remains.
func (e *Executor) refuseUnrepaired(ctx context.Context, m *mirror.Mirror) error {
	found, err := e.recheck(ctx, m)
	if err != nil || len(found) == 0 && !m.Overflowed() {
		return err
	}
	for _, f := range found {
		e.Rejects.Add(f)
	}
	if found = e.Rejects.Findings(); len(found) == 0 {
		return Overflowed()
	}
	return found
}

// recheck returns the findings that remain. One empty page is enough to look caught up, and
// the record that says which of two names is newer may be behind it. So names that disagree,
// whose fix can be --accept-loss, are reported only once the streams have stayed empty.
func (e *Executor) recheck(ctx context.Context, m *mirror.Mirror) (design.Findings, error) {
	const quietLooks, mostLooks = 10, 120
	disputed := func(f design.Finding) bool { return f.Code == scope.CodeNames }
	for looks, quiet := 0, 0; ; looks++ {
		pages := m.Pages()
		found, err := m.Recheck(ctx)
		if err != nil || quiet == quietLooks || looks == mostLooks || !slices.ContainsFunc(found, disputed) {
			return found, err
		}
		if err = e.Sleep(ctx, m.Poll); err == nil {
			err = e.awaitPresent(ctx, m, nil)
		}
		if err != nil {
			return nil, err
		}
		if quiet++; m.Pages() != pages {
			quiet = 0
		}
	}
}

// Overflowed is the finding that a mirror has more unrepaired items than its checkpoint holds.
func Overflowed() design.Findings {
	return protocol.Refusal("mirror-overflow", "the mirror has met more bad items than the ledger lists", "mend those that are named, and run `up`, which looks for the rest")
}
