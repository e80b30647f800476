package migrations

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/digest"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Once stores have left a side, the two sides part, and a stream forgets within a
// day. So a later write to that side is found by a digest of it: its seal.

// sealer makes or checks one seal.
type sealer struct {
	*call
	ledger.Seal
	// name is 0 if no items are left behind.
	name   int64
	codec  *codec.Codec
	digest *digest.Digest
	stored bool
	// holder, if not nil, keeps the progress of a scan that is stopped.
	holder *session
}

// newSealer returns the sealer of the side that a mirror's switch leaves.
func (s *session) newSealer(flow *scope.Scope, open *ledger.Migration) *sealer {
	made := &sealer{call: s.call, holder: s, codec: flow.Codec, Seal: ledger.Seal{Step: open.Step, Tables: open.Tables, Generations: flow.Left()}}
	if len(made.Generations) > 0 {
		made.name = s.route.Version
	}
	return made
}

func (s *sealer) covers(f *codec.Form) bool {
	generation, left := s.Generations[f.Entity.ID]
	return left && f.Layout.Generation == generation
}

// covered returns the test of whether an item of a table is under the seal.
func (s *sealer) covered(t *design.Table) func(design.Item) bool {
	return func(item design.Item) bool {
		if s.Whole != "" {
			return true
		}
		f, err := s.codec.Identify(t.Name, item)
		return err == nil && s.covers(f)
	}
}

func (s *sealer) tables() []*design.Table {
	if s.Whole != "" {
		return []*design.Table{s.codec.Design.Table(s.Whole)}
	}
	return (&scope.Scope{Codec: s.codec}).Tables(s.covers)
}

func (s *sealer) reset() {
	if !s.stored {
		s.At = time.Now().Unix()
	}
	s.digest = digest.NewDigest(time.Unix(s.At, 0))
}

// begin starts a digest, and returns what a pass must show every item to.
func (s *sealer) begin() func(*codec.Form, design.Item) {
	s.reset()
	return func(f *codec.Form, item design.Item) {
		if s.covers(f) {
			s.digest.Add(f.Table, item)
		}
	}
}

func (s *sealer) store(ctx context.Context) (err error) {
	if s.name == 0 {
		return nil
	}
	if s.Design, err = s.ledger.PutDesign(ctx, s.codec.Design); err != nil {
		return err
	}
	s.Digest, s.stored = s.digest.Bytes(), true
	return s.ledger.PutSeal(ctx, s.name, s.Seal)
}

// finish makes the seal by a scan of its own, unless a pass has made it.
func (s *sealer) finish(ctx context.Context) error {
	if s.stored || s.name == 0 {
		return nil
	}
	if err := s.sum(ctx); err != nil {
		return err
	}
	return s.store(ctx)
}

// partialSum is the checkpoint of [sealer.sum]. Without a digest it is spent.
type partialSum struct {
	At     int64                     `json:"at"`
	Digest []byte                    `json:"digest"`
	Tables map[string]digest.Scanned `json:"tables"`
}

// sum makes the digest by a scan. One that is stopped goes on in the next run, if
// the route has not changed.
func (s *sealer) sum(ctx context.Context) error {
	s.reset()
	scanned := map[string]digest.Scanned{}
	if s.holder == nil {
		return s.scan(ctx, scanned)
	}
	lease, unit := s.holder.lease, fmt.Sprintf("#seal %d", s.name)
	journal := ledger.Journal[partialSum]{Ledger: s.ledger, Version: s.holder.route.Version, Generation: lease.Taken.Generation}
	saved, err := journal.Get(ctx, unit)
	if err != nil {
		return err
	}
	resumed := saved != nil && saved.Digest != nil
	if resumed {
		s.At, scanned = saved.At, saved.Tables
		if s.digest, err = digest.Restore(time.Unix(s.At, 0), saved.Digest); err != nil {
			return err
		}
	}
	switch err := s.scan(ctx, scanned); {
	case stopped(err):
		return errors.Join(err, journal.Save(ctx, unit, lease.Tick(), partialSum{s.At, s.digest.Bytes(), scanned}))
	case err != nil || !resumed:
		return err
	}
	// A later look must read every item again.
	return journal.Save(ctx, unit, lease.Tick(), partialSum{})
}

func (s *sealer) scan(ctx context.Context, scanned map[string]digest.Scanned) error {
	for _, t := range s.tables() {
		scan, err := s.newScan(ctx, t)
		if err != nil {
			return err
		}
		if _, begun := scanned[t.Name]; !begun {
			scanned[t.Name] = digest.Scanned{Segments: scan.Segments, Done: new(big.Int)}
		}
		if err := s.digest.Scan(ctx, scan, scanned[t.Name], t, s.covered(t)); err != nil {
			return err
		}
	}
	return nil
}

// newScan begins the phase that reads a table.
func (s *sealer) newScan(ctx context.Context, t *design.Table) (bulk.Job, error) {
	name, counts := s.Tables[t.Name], new(job.Counts)
	if err := s.scanning(ctx, PhaseVerify, []string{name}, counts); err != nil {
		return bulk.Job{}, err
	}
	segments, err := bulk.Segments(pace.Until(ctx, s.stop), s.pacer, name)
	return bulk.Job{Pacer: s.pacer, Table: name, Segments: segments, Stop: s.stop, Progress: &counts.Read}, err
}
