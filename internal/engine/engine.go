// Package engine reads and writes a model's records under the design that the
// stage's route names. It is the untyped engine of the store, and holds all that
// a store must do to keep a migration safe.
//
// Records go in and come out under the field names of the program's own
// [Entity], whatever the routed design calls them.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	smithytime "github.com/aws/smithy-go/time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/jitter"
	"github.com/keyshift-dev/keyshift/internal/lean"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// Tokens says which writes of a single item are sent as transactions, whose
// token lets DynamoDB apply them exactly once, at twice the write units.
type Tokens int

// The choices of [Tokens].
const (
	// TokensWhereNeeded spares the puts and deletes that may safely be repeated.
	TokensWhereNeeded Tokens = iota
	TokensAlways
	TokensNever
)

// Options adjust an [Engine]. The zero value is the default.
type Options struct {
	// Fills are the fill functions that the program links.
	Fills  design.Transforms
	Tokens Tokens
	// Now gives the time for timestamps and expiry, and never for the lease.
	Now func() time.Time
	// Patience is how long an operation goes on retrying conflicts: a minute.
	Patience time.Duration
	// Workers is how many requests one operation may have in flight: 8.
	Workers int
}

// Engine serves one model in one stage. It is safe for concurrent use, and
// leaves no goroutine running.
type Engine struct {
	client   *dynamodb.Client
	hot      hotRecords
	lean     func(*dynamodb.Options)
	stage    design.Stage
	follower *ledger.Follower
	options  Options
	freeze   freezeWait
}

// Open reads the stage's route, and returns an engine that follows it.
func Open(ctx context.Context, client *dynamodb.Client, model string, stage design.Stage, o Options) (*Engine, error) {
	if o.Now == nil {
		o.Now = time.Now
	}
	o.Patience, o.Workers = cmp.Or(o.Patience, time.Minute), cmp.Or(o.Workers, 8)
	l := &ledger.Ledger{Client: client, Table: stage.LedgerName(model)}
	e := &Engine{client: client, lean: lean.Option(client.Options()), stage: stage, follower: l.FollowAsStore(), options: o}
	if _, err := e.follower.View(ctx); err != nil {
		return nil, err
	}
	return e, nil
}

// View returns the route as it stands, within its lease.
func (e *Engine) View(ctx context.Context) (*ledger.View, error) { return e.follower.View(ctx) }

// Refresh reads the route now, without waiting for the lease to run out.
func (e *Engine) Refresh(ctx context.Context) (*ledger.View, error) { return e.follower.Refresh(ctx) }

// attempt is one try at an operation, under one route.
type attempt struct {
	*Engine
	view  *ledger.View
	fence *ledger.Fence
	meter *Meter
}

// option goes with each of the attempt's requests.
func (a *attempt) option(o *dynamodb.Options) {
	a.lean(o)
	a.fence.Option(o)
}

var (
	// errAgain starts an operation again at once.
	errAgain = errors.New("the operation must start again")
	// errBusy starts it again after a pause: it lost a race, or was throttled.
	errBusy = errors.New("the operation met another")
)

// run calls try until it ends in something other than a reason to start again.
func (e *Engine) run(ctx context.Context, try func(*attempt) error) error {
	pause := backoff{patience: e.options.Patience}
	for {
		view, err := e.follower.View(ctx)
		if err != nil {
			return err
		}
		a := &attempt{Engine: e, view: view, fence: e.follower.Fence(view), meter: meterOf(ctx)}
		switch err = try(a); {
		case err == nil, errors.Is(err, ErrUnknownOutcome):
			return err
		case errors.Is(err, errAgain), errors.Is(err, ledger.ErrRouteChanged):
		case errors.Is(err, errBusy):
			if err := pause.wait(ctx); err != nil {
				return err
			}
		case errors.Is(err, ErrNotLive), errors.Is(err, ErrUnknownItem), errors.Is(err, ErrCursorExpired):
			if a.outdated(ctx) {
				continue
			}
			if view.Unfollowed {
				return fmt.Errorf("%w (queries have left the mirror, because nothing keeps it fresh: run `migrate up --follow`)", err)
			}
			return err
		default:
			return err
		}
	}
}

// outdated reports whether a fresh read finds other directions than the
// attempt's, which may explain a refusal.
func (a *attempt) outdated(ctx context.Context) bool {
	view, err := a.follower.Refresh(ctx)
	return err == nil && view.Directions != a.view.Directions
}

func (e *Engine) tableName(t *design.Table) *string { return new(e.stage.TableName(t)) }

// backoff spaces out retries, with full jitter.
type backoff struct {
	patience time.Duration
	ceiling  time.Duration
	began    time.Time
}

func (b *backoff) wait(ctx context.Context) error {
	if b.began.IsZero() {
		b.began = time.Now()
	} else if time.Since(b.began) > b.patience {
		return ErrBusy
	}
	b.ceiling = min(max(2*b.ceiling, 8*time.Millisecond), 500*time.Millisecond)
	return smithytime.SleepWithContext(ctx, jitter.N(b.ceiling))
}
