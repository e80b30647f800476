package migrations

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Verify checks every item against the design that the stage runs under: that it
// is of a known entity, has the keys that its attributes call for, and agrees with
// its record's other copies, on both sides of an open move. It takes no lease,
// writes nothing, and is exact under the application's writes.
func (r *Runner) Verify(ctx context.Context, o VerifyOptions) (*Verification, error) {
	r, done := r.withScratch(ctx)
	defer done()
	v := &Verification{Stage: r.config.Stage.Name}
	out, err := r.do(ctx, 0, o.Limits, func(ctx context.Context, c *call) error { return c.verifyAll(ctx, v) })
	v.Seconds, v.Capacity, v.Findings, v.Rejects = out.seconds, out.capacity, out.findings, out.rejects
	return v, err
}

func (c *call) verifyAll(ctx context.Context, v *Verification) error {
	if err := c.checkPlace(ctx); err != nil {
		return err
	}
	route, err := c.ledger.Route(ctx)
	if err == nil || errors.Is(err, ledger.ErrNoRoute) {
		// The differences that a lost table causes would each advise the wrong repair.
		err = cmp.Or(c.intact(ctx, route), err)
	}
	if err != nil {
		return err
	}
	if v.Step = route.Step; route.Open != nil && route.Open.Phase != ledger.Ready {
		c.warn(warning("step-open", fmt.Sprintf("step %d (%s) is not finished, so what it has yet to do is either not checked or shows as differences", route.Open.Step, route.Open.Name),
			"finish it with `up`, and verify again"))
	}
	sides := c.verifyRouted
	if running(route.Open) {
		sides = c.verifyMirror
	}
	if err := sides(ctx, route, v); err != nil {
		return err
	}
	if err := (sealCheck{c, nil, "give the contract step --accept-loss"}).all(ctx, route.Seals...); err != nil {
		return err
	}
	return c.checkRetained(ctx, route)
}

// verifyRouted holds every item to the design that stores run under.
func (c *call) verifyRouted(ctx context.Context, route ledger.Route, v *Verification) error {
	d, err := c.ledger.Design(ctx, route.Design)
	if err != nil {
		return err
	}
	if err := c.verifyDesign(ctx, d, v, lookout{check: c.config.Transforms.CheckItem}); err != nil {
		return err
	}
	found := c.rejects.findings()
	if len(found) == 0 {
		return nil
	}
	if after, err := c.ledger.Route(ctx); err != nil {
		return err
	} else if after.Changed != route.Changed {
		return errors.New("the stage's route changed during the verification, which may explain the differences that it found: run it again")
	}
	return found
}

// lookout holds what a pass does with each item besides comparing it. Either may be nil.
type lookout struct {
	saw   func(*codec.Form, design.Item)
	check func(*codec.Form, design.Item) error
}

// verifyDesign holds every item to a design, and counts them in v.
func (c *call) verifyDesign(ctx context.Context, d *design.Design, v *Verification, l lookout) error {
	all, err := scope.Whole(d, c.config.Transforms, func(*codec.EntityCodec) bool { return true })
	if err != nil {
		return err
	}
	pass, err := c.compare(ctx, all, l)
	if err != nil {
		return err
	}
	v.Records, v.Items = pass.Records.Load(), pass.Counts.Read.Load()
	return nil
}

// compare makes a pass that writes nothing. Its findings are in c.rejects.
func (c *call) compare(ctx context.Context, s *scope.Scope, l lookout) (*job.Pass, error) {
	j := job.Reading(s, c.tableNames(s.Codec.Design), rand.Text(), c.worker())
	j.Saw, j.Check = l.saw, l.check
	if err := c.scanning(ctx, PhaseVerify, j.Tables(), j.Counts); err != nil {
		return nil, err
	}
	pass, _, err := j.Compare(ctx)
	return pass, unsaved(err)
}
