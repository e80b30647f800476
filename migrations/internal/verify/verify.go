// Package verify reads a stage's items and says what is wrong with them. It changes no
// item and needs no lease, and is exact under the application's writes.
//
// verify.go holds items to a design, and digest.go finds writes to a side that stores have left.
package verify

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/tables"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Verifier checks items for one call. Its findings about items go to the call's Rejects.
type Verifier struct{ *tables.Tables }

// Counted is what a comparison read.
type Counted struct{ Records, Items int64 }

// Lookout holds what a comparison does with each item besides comparing it. Either may be nil.
type Lookout struct {
	// Saw is shown every item, and Check tests each one that is right in other ways.
	Saw   func(*codec.Form, design.Item)
	Check func(*codec.Form, design.Item) error
}

// Readable is a [Lookout.Check] that refuses an item which a store could not read.
func (c Verifier) Readable(f *codec.Form, item design.Item) error {
	return codec.CheckItem(c.Transforms, f, item)
}

// All checks every item against the design that the stage runs under.
func (c Verifier) All(ctx context.Context, stored protocol.Stored) (n Counted, err error) {
	route := stored.Route
	// This comes first, since each difference that a lost table causes would advise the wrong repair.
	if err := c.Intact(ctx, route, nil); err != nil {
		return n, err
	}
	if route.Version == 0 {
		return n, fmt.Errorf("ledger %s: %w", c.Ledger.Table, ledger.ErrNoRoute)
	}
	if open := route.Open; open != nil && open.Phase != ledger.Ready {
		c.Warn(protocol.Warning("step-open", fmt.Sprintf("step %d (%s) is not finished, so what it has yet to do is either not checked or shows as differences", open.Step, open.Name),
			"finish it with `up`, and verify again"))
	}
	check := c.routed
	if route.Open.Followable() {
		check = c.mirror
	}
	if n, err = check(ctx, stored); err != nil {
		return n, err
	}
	if err := (Digests{Verifier: c, GoOn: "give the contract step --accept-loss"}).Check(ctx, route.Digests...); err != nil {
		return n, err
	}
	for _, table := range slices.Sorted(maps.Keys(route.Retained)) {
		if _, err := c.IfReadable(ctx, table, func() error { return Digests{Verifier: c, GoOn: acceptByUp}.Check(ctx, route.Retained[table]) }); err != nil {
			return n, err
		}
	}
	return n, nil
}

func (c Verifier) routed(ctx context.Context, stored protocol.Stored) (Counted, error) {
	d, err := c.Ledger.Design(ctx, stored.Route.Design)
	if err != nil {
		return Counted{}, err
	}
	n, err := c.Against(ctx, d, Lookout{Check: c.Readable})
	found := c.Rejects.Findings()
	if err != nil || len(found) == 0 {
		return n, err
	}
	if after, err := c.Ledger.Route(ctx); err != nil {
		return n, err
	} else if after.Changed != stored.Route.Changed {
		return n, errors.New("the stage's route changed during the verification, which may explain the differences that it found: run it again")
	}
	return n, found
}

// Against holds every item to a design.
func (c Verifier) Against(ctx context.Context, d *design.Design, l Lookout) (Counted, error) {
	return c.Entities(ctx, d, func(*codec.EntityCodec) bool { return true }, l)
}

// Entities holds the items of the chosen entities to a design.
func (c Verifier) Entities(ctx context.Context, d *design.Design, chosen func(*codec.EntityCodec) bool, l Lookout) (Counted, error) {
	s, err := scope.Whole(d, c.Transforms, chosen)
	if err != nil {
		return Counted{}, err
	}
	j := job.Reading(s, c.TableNames(d), rand.Text(), c.Worker())
	j.Saw, j.Check = l.Saw, l.Check
	return c.compare(ctx, j)
}

func (c Verifier) compare(ctx context.Context, j *job.Job) (Counted, error) {
	if err := c.Scanning(ctx, protocol.Verifying, j.Tables(), j.Counts); err != nil {
		return Counted{}, err
	}
	compared, _, err := j.Compare(ctx)
	if err != nil {
		return Counted{}, call.Unsaved(err)
	}
	return Counted{compared.Records.Load(), j.Counts.Read.Load()}, nil
}
