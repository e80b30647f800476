package migrations

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/keyshift-dev/keyshift/migrations/internal/work/mirror"
)

// proofRounds is how often a switch starts its proof again because items changed. The
// first round may still meet a store's late request, or what the stream had not delivered.
const proofRounds = 3

// prove returns nil if the sides are equal, with every write that a store has
// acknowledged or will, and no writer has shown itself. The stores must be frozen.
func (s *session) prove(ctx context.Context, m *move, o CutoverOptions, seal *sealer) error {
	left := s.remaining(s.route, s.news(), 0)
	s.progress.wait(PhaseFreeze, "a store may not yet know that it must hold its writes", left)
	err := s.following(ctx, func(ctx context.Context, m *mirror.Mirror) error {
		if err := s.sleep(ctx, left); err != nil {
			return err
		}
		return s.catchUp(ctx, m, nil)
	})
	if err == nil {
		err = s.proveStill(ctx, o, seal)
	}
	if err == nil && o.CloseStream {
		if err = s.drain(ctx); err == nil {
			err = s.reopen(ctx)
		}
	}
	if err == nil && s.route.Open.Back && !o.AcceptLoss {
		err = s.lossless(ctx, m, s.route.Open)
	}
	if errors.Is(err, mirror.ErrLost) {
		return fmt.Errorf("the switch was given up; run the command again, which makes a new pass: %w", err)
	}
	return err
}

// quietTime is how long the streams must show no write before a switch believes that
// the writers have stopped. Stores wait for it too, so it cannot be long.
func (r *Runner) quietTime() time.Duration {
	return min(max(3*r.waits.RouteLease, 2*time.Second), 10*time.Second)
}

// proveStill needs one round in which nothing writes a source and, unless the streams
// are to be drained, a pass finds nothing to repair. After a round that met a writer, the
// next listens for twice as long, so that a slow writer cannot pass between two writes.
func (s *session) proveStill(ctx context.Context, o CutoverOptions, seal *sealer) error {
	quiet := s.quietTime()
	for round := range proofRounds {
		var opened *mirror.Mirror
		var rejects int64
		err := s.following(ctx, func(ctx context.Context, m *mirror.Mirror) error {
			opened = m
			if err := s.listen(ctx, m, quiet); err != nil || m.Writes() > 0 || o.CloseStream {
				return err
			}
			m.Job.Saw = seal.begin()
			tally, err := s.mirrorPass(ctx, m)
			if rejects = tally.Rejects; err != nil {
				return err
			}
			if err := s.listen(ctx, m, 0); err != nil {
				return err
			}
			return s.untroubled(ctx, m)
		})
		switch {
		case err != nil:
			return err
		case opened.Writes() > 0:
			quiet = s.quietTime() << (round + 1)
		case o.CloseStream:
			return nil
		case rejects == 0 && opened.Changes() == 0:
			return seal.store(ctx)
		default:
			quiet = 0
		}
	}
	return refusal("writers-active", "items went on changing while stores held their writes: a writer has not stopped, or a function is not pure",
		"stop that writer, and run the command again")
}

// listen reads the streams up to d from now, or until they show a writer.
func (s *session) listen(ctx context.Context, m *mirror.Mirror, d time.Duration) error {
	if d > 0 {
		s.progress.wait(PhaseFreeze, "stores hold their writes, to see whether another writer is still at work", d)
	}
	for began := time.Now(); time.Since(began) < d && m.Writes() == 0; {
		if err := s.sleep(ctx, m.Poll/4); err != nil {
			return err
		}
	}
	return s.catchUp(ctx, m, func() bool { return m.Writes() > 0 })
}
