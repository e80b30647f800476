// Package engine reads and writes records under the design that a stage's route
// names. It is the untyped half of the store, and does everything that a writer must
// do to keep a migration safe. Records go in and come out under the field names of
// the program's own [Entity], whatever the routed design calls them.
//
// Read engine.go first: every operation runs in [Engine.run], under one route. Then:
//
//   - a get is in get.go and lookup.go;
//   - a query or scan goes from pattern.go through reader.go to partition.go;
//   - a write goes from write.go through transaction.go, change.go (the new record),
//     plan.go and claim.go (the action at each key) to commit.go (sending it once).
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	smithytime "github.com/aws/smithy-go/time"
	"golang.org/x/sync/errgroup"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/jitter"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// Tokens says which writes of a single item are sent as transactions, whose
// token lets DynamoDB apply them exactly once, at twice the write units.
type Tokens int

// The choices of [Tokens].
const (
	// TokensWhereNeeded sends a plain request for a put or delete that is safe to repeat.
	TokensWhereNeeded Tokens = iota
	TokensAlways
	TokensNever
)

// Options adjust an [Engine]. The zero value is the default.
type Options struct {
	// Fills are the Go functions that the program links.
	Fills  design.Transforms
	Tokens Tokens
	// Now gives the time for timestamps and expiry. The route's lease never uses it.
	Now func() time.Time
	// Patience is how long an operation retries conflicts. The default is a minute.
	Patience time.Duration
	// Workers is how many requests one operation may have in flight. The default is 8.
	Workers int
}

// Engine serves one model in one stage. It is safe for concurrent use, and
// leaves no goroutine running.
type Engine struct {
	client    *dynamodb.Client
	endpoints endpoints
	hot       hotRecords
	stage     design.Stage
	follower  *ledger.Follower
	options   Options
	freeze    freezeWait
	latest    atomic.Pointer[underView]
	groups    sync.Map // of *codec.Group, by *codec.EntityCodec
}

// Open reads the stage's route, and returns an engine that follows it.
func Open(ctx context.Context, client *dynamodb.Client, model string, stage design.Stage, o Options) (*Engine, error) {
	e := New(client, &ledger.Ledger{Client: client, Table: stage.LedgerName(model)}, stage, o)
	if _, err := e.View(ctx); err != nil {
		return nil, err
	}
	return e, nil
}

// New returns an engine that follows a ledger's route. It reads that on first use.
func New(client *dynamodb.Client, l *ledger.Ledger, stage design.Stage, o Options) *Engine {
	if o.Now == nil {
		o.Now = time.Now
	}
	o.Patience, o.Workers = cmp.Or(o.Patience, time.Minute), cmp.Or(o.Workers, 8)
	return &Engine{client: client, stage: stage, follower: l.FollowAsStore(), options: o}
}

// View returns the route as it stands, within its lease.
func (e *Engine) View(ctx context.Context) (*ledger.View, error) { return e.follower.View(ctx) }

// Refresh reads the route now, without waiting for the lease to run out.
func (e *Engine) Refresh(ctx context.Context) (*ledger.View, error) { return e.follower.Refresh(ctx) }

// attempt is one try at an operation, under one route.
type attempt struct {
	*Engine
	*underView
	meter Meter
}

// underView is what every attempt under one view of the route shares.
type underView struct {
	view  *ledger.View
	fence *ledger.Fence
	// fenced is the option of a read that puts it behind the fence.
	fenced     func(*dynamodb.Options)
	tableNames sync.Map // of *string, by *design.Table
}

func (e *Engine) under(view *ledger.View) *underView {
	u := e.latest.Load()
	if u == nil || u.view != view {
		fence := e.follower.Fence(view)
		u = &underView{view: view, fence: fence, fenced: func(o *dynamodb.Options) {
			e.endpoints.option(o)
			fence.Option(o)
		}}
		e.latest.Store(u)
	}
	return u
}

var (
	// errAgain makes [Engine.run] start the operation again at once.
	errAgain = errors.New("the operation must start again")
	// errBusy makes it start again after a pause, because the operation lost a race or was throttled.
	errBusy = errors.New("the operation met another")
)

// run calls try under the current route, and again for as long as it fails for a
// reason that a new attempt may not meet.
func (e *Engine) run(ctx context.Context, try func(*attempt) error) error {
	pause := backoff{patience: e.options.Patience}
	for {
		view, err := e.follower.View(ctx)
		if err != nil {
			return err
		}
		a := &attempt{Engine: e, underView: e.under(view), meter: meterOf(ctx)}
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

// outdated reads the route again, and reports whether it has changed since the attempt
// began. A refusal may then be wrong, since a lease lets a store lag behind the runner.
func (a *attempt) outdated(ctx context.Context) bool {
	view, err := a.follower.Refresh(ctx)
	return err == nil && view.Directions != a.view.Directions
}

func (a *attempt) tableName(t *design.Table) *string {
	name, known := a.tableNames.Load(t)
	if !known {
		name = new(a.stage.TableName(t))
		a.tableNames.Store(t, name)
	}
	return name.(*string)
}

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

// each calls f for every element, some at once, and stops at the first error.
func each[T any](ctx context.Context, workers int, list []T, f func(context.Context, T) error) error {
	if len(list) == 1 {
		return f(ctx, list[0])
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for _, element := range list {
		group.Go(func() error { return f(running, element) })
	}
	return group.Wait()
}
