package migrations

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sso/types"

	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/executor"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/tables"
	"github.com/keyshift-dev/keyshift/migrations/internal/verify"
)

// Up applies the pending steps, and resumes one that was cut short. A stage with
// no design is created at the last step, with no migration.
//
// If it finds items that a step cannot take, it names them all and cuts nothing
// over. Once they are mended, by any means, it goes on from there. It never repeats
// a cutover that was taken back: that waits for [Runner.Cutover].
func (r *Runner) Up(ctx context.Context, o UpOptions) (*Result, error) {
	g := protocol.Goal{
		Command: protocol.Up, To: o.To, Released: o.ReleasedStep, Deploy: o.Deploy, Hold: o.Hold, Leave: o.Leave, Follow: o.Follow,
		ForeignWriters: o.ForeignWriters, NoForeignWriters: o.NoForeignWriters, AcceptLoss: o.AcceptLoss,
	}
	if o.Released {
		g.Released = len(r.config.History)
	}
	if o.Follow {
		return r.upFollowing(ctx, g, o.For, o.Limits)
	}
	return r.run(ctx, g, o.For, o.Limits, nil)
}

// Cutover makes stores read the step that is ready or, with Back, read as they did
// before the latest step. They go on writing both sides, so neither way pauses or
// loses a write, and going back waits for nothing.
//
// Stores write only one side of a mirror. So a mirror is cut over, either way, only
// with WritersStopped, and stores hold their writes meanwhile.
func (r *Runner) Cutover(ctx context.Context, o CutoverOptions) (*Result, error) {
	g := protocol.Goal{
		Command: protocol.Cutover, NoVerify: o.NoVerify, Reads: o.Reads,
		WritersStopped: o.WritersStopped, CloseStream: o.CloseStream, AcceptLoss: o.AcceptLoss,
	}
	if o.Back {
		g.Command = protocol.Back
	}
	return r.run(ctx, g, o.For, o.Limits, nil)
}

// Abort takes the stage back to where it was before the open step began, and
// removes what the step wrote in the tables that were there before it. It needs
// nothing of the history. A step that is cut over must first go back.
//
// A data step can be aborted once it is done too, until the next step is. Abort then puts
// back each record that nobody has written since, and names the others in warnings.
func (r *Runner) Abort(ctx context.Context, o AbortOptions) (*Result, error) {
	return r.run(ctx, protocol.Goal{Command: protocol.Abort, Leave: o.Leave, AcceptLoss: o.AcceptLoss}, o.For, o.Limits, nil)
}

// Baseline adopts tables that hold items already: it records a step as applied on
// a stage with no design. It does so only if the live tables are as the step has
// them, and every item is unchanged by decoding and encoding; otherwise it names
// all that is not. It changes no table that exists, and no item.
//
// In the same way it rebuilds a ledger that is lost, damaged or restored, and accepts a
// table that was made again. It refuses a step that would give up a record which another
// step's layout holds.
func (r *Runner) Baseline(ctx context.Context, o BaselineOptions) (*Result, error) {
	return r.run(ctx, protocol.Goal{Command: protocol.Baseline, To: o.To, Deploy: o.Deploy, AcceptLoss: o.AcceptLoss, RewritesPending: o.RewritesPending}, 0, o.Limits, nil)
}

// run runs a command that may change the stage. yield is [executor.Options.Yield].
func (r *Runner) run(ctx context.Context, g protocol.Goal, limit time.Duration, limits Limits, yield func()) (*Result, error) {
	result := &Result{Stage: r.config.Stage.Name}
	g.Deploy = g.Deploy && r.config.Deploy != nil && !r.config.Stage.Local()
	o, err := r.do(ctx, limit, limits, func(ctx context.Context, t *tables.Tables) (err error) {
		switch g.Command {
		case protocol.Up:
			if g.To, err = t.LastStep(g.To); err != nil {
				return err
			}
		case protocol.Baseline:
			defer t.UseScratch(ctx)()
		default:
		}
		result.From, result.Step, err = executor.Run(ctx, t.Call, g, executor.Options{
			Holder: r.config.Holder, Caps: limits.caps(), Fleet: r.config.Fleet, Yield: yield, WatchRoom: r.config.watchRoom,
		})
		return err
	})
	result.Steps, result.Seconds, result.Capacity, result.Findings, result.Rejects = o.steps, o.seconds, o.capacity, o.findings, o.rejects
	return result, err
}

// Verify checks every item against the design that the stage runs under: that it
// is of a known entity, has the keys that its attributes call for, and agrees with
// its record's other copies, on both sides of an open move. It takes no lease,
// writes nothing, and is exact under the application's writes.
func (r *Runner) Verify(ctx context.Context, o VerifyOptions) (*Verification, error) {
	v := &Verification{Stage: r.config.Stage.Name}
	out, err := r.do(ctx, 0, o.Limits, func(ctx context.Context, t *tables.Tables) error {
		defer t.UseScratch(ctx)()
		stored, err := read(ctx, t)
		if err != nil {
			return err
		}
		n, err := verify.Verifier{Tables: t}.All(ctx, stored)
		v.Step, v.Records, v.Items = stored.Route.Step, n.Records, n.Items
		return err
	})
	v.Seconds, v.Capacity, v.Findings, v.Rejects = out.seconds, out.capacity, out.findings, out.rejects
	return v, err
}

// CheckLoad returns why items must not be loaded into the stage, or nil. It refuses the wrong
// account, a history that is not the stage's, a damaged ledger and a lost table. It lets pass
// what a load can mend: a mirror's bad items, and the only table of its entities made again.
func (r *Runner) CheckLoad(ctx context.Context) error {
	return r.look(ctx, func(t *tables.Tables) error { return t.CheckLoad(ctx) })
}

// Pause makes the stage's runner hold its work, from its next heartbeat, and keeps
// a new one from starting. Stores are not affected.
func (r *Runner) Pause(ctx context.Context) error {
	return r.control(ctx, func(l *ledger.Ledger) error { return l.SetPaused(ctx, true) })
}

// Resume ends a pause.
func (r *Runner) Resume(ctx context.Context) error {
	return r.control(ctx, func(l *ledger.Ledger) error { return l.SetPaused(ctx, false) })
}

// SetLimits replaces the caps of the runner that is at work on the stage, from its
// next heartbeat until it ends. It is an error if there is none.
func (r *Runner) SetLimits(ctx context.Context, limits Limits) error {
	if err := limits.check(); err != nil {
		return err
	}
	return r.control(ctx, func(l *ledger.Ledger) error { return l.SetCaps(ctx, limits.caps()) })
}

func (r *Runner) control(ctx context.Context, write func(*ledger.Ledger) error) error {
	return r.look(ctx, func(t *tables.Tables) error {
		if err := t.CheckPlace(ctx); err != nil {
			return err
		}
		if _, err := t.Ledger.Runner(ctx); err != nil { // A later release's item must keep its format.
			return err
		}
		err := write(t.Ledger)
		if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
			return fmt.Errorf("ledger %s: %w", t.Ledger.Table, ledger.ErrNoRoute)
		}
		return err
	})
}
