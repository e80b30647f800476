package verify

import (
	"cmp"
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
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/digest"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Digests makes and checks the digests of sides that stores have left.
type Digests struct {
	Verifier
	// Lease, if not nil, lets a scan that is stopped go on in the next run, for as long as
	// the route keeps this Version.
	Lease   *ledger.Lease
	Version int64
	// GoOn is how a finding tells the operator to accept the loss.
	GoOn string
}

// Sum is one digest as it is being added up.
type Sum struct {
	Digests
	of     protocol.Digest
	codec  *codec.Codec
	digest *digest.Digest
}

// Begin starts a digest at the present time, from which the expiry of items is reckoned.
func (c Digests) Begin(of protocol.Digest) (*Sum, error) {
	of.At = cmp.Or(of.At, time.Now().Unix())
	compiled, err := codec.Compile(of.Of)
	return &Sum{c, of, compiled, digest.NewDigest(time.Unix(of.At, 0))}, err
}

// Make scans the items, and stores their digest.
func (c Digests) Make(ctx context.Context, of protocol.Digest) error {
	if of.Name == 0 {
		return nil
	}
	s, err := c.Begin(of)
	if err == nil {
		err = s.scanResuming(ctx)
	}
	if err != nil {
		return err
	}
	return s.Store(ctx)
}

// See adds an item that some other scan has read, if the digest covers it.
func (s *Sum) See(f *codec.Form, item design.Item) {
	if s.covers(f) {
		s.digest.Add(f.Table, item)
	}
}

// Store writes the digest to the ledger, once it has seen every item.
func (s *Sum) Store(ctx context.Context) (err error) {
	if s.of.Name == 0 {
		return nil
	}
	if s.of.Design, err = s.Ledger.PutDesign(ctx, s.of.Of); err != nil {
		return err
	}
	s.of.Sum = s.digest.Bytes()
	return s.Ledger.PutDigest(ctx, s.of.Name, s.of.Digest)
}

func (s *Sum) covers(f *codec.Form) bool {
	generation, left := s.of.Generations[f.Entity.ID]
	return left && f.Layout.Generation == generation
}

// covered returns the test of whether an item of a table belongs in the digest.
func (s *Sum) covered(t *design.Table) func(design.Item) bool {
	return func(item design.Item) bool {
		if s.of.Whole != "" {
			return true
		}
		f, err := s.codec.Identify(t.Name, item)
		return err == nil && s.covers(f)
	}
}

func (s *Sum) tables() []*design.Table {
	if s.of.Whole != "" {
		return []*design.Table{s.of.Of.Table(s.of.Whole)}
	}
	return (&scope.Scope{Codec: s.codec}).Tables(s.covers)
}

// partialSum is the checkpoint of a digest's scan. Without a digest it is used up.
type partialSum struct {
	At     int64                     `json:"at"`
	Digest []byte                    `json:"digest"`
	Tables map[string]digest.Scanned `json:"tables"`
}

func (s *Sum) scanResuming(ctx context.Context) error {
	scanned := map[string]digest.Scanned{}
	if s.Lease == nil {
		return s.scan(ctx, scanned)
	}
	unit := fmt.Sprintf("#seal %d", s.of.Name)
	journal := ledger.Journal[partialSum]{Ledger: s.Ledger, Version: s.Version, Generation: s.Lease.Taken.Generation}
	saved, err := journal.Get(ctx, unit)
	if err != nil {
		return err
	}
	resumed := saved != nil && saved.Digest != nil
	if resumed {
		s.of.At, scanned = saved.At, saved.Tables
		if s.digest, err = digest.Restore(time.Unix(saved.At, 0), saved.Digest); err != nil {
			return err
		}
	}
	switch err := s.scan(ctx, scanned); {
	case call.Stopped(err):
		return errors.Join(err, journal.Save(ctx, unit, s.Lease.Tick(), partialSum{s.of.At, s.digest.Bytes(), scanned}))
	case err != nil || !resumed:
		return err
	}
	// A later check must read every item again.
	return journal.Save(ctx, unit, s.Lease.Tick(), partialSum{})
}

func (s *Sum) scan(ctx context.Context, scanned map[string]digest.Scanned) error {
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

func (s *Sum) newScan(ctx context.Context, t *design.Table) (bulk.Job, error) {
	name, counts := s.of.Tables[t.Name], new(job.Counts)
	if err := s.Scanning(ctx, protocol.Verifying, []string{name}, counts); err != nil {
		return bulk.Job{}, err
	}
	segments, err := bulk.Segments(pace.Until(ctx, s.Stop), s.Pacer, name)
	return bulk.Job{Pacer: s.Pacer, Table: name, Segments: segments, Stop: s.Stop, Progress: &counts.Read}, err
}
