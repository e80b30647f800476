package ledger

import (
	"context"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// Two of a route's directions are right only while a runner is alive: a freeze, and
// sending queries to a mirror. The runner keeps rewriting a pulse for each, and
// stores drop the direction once its pulse has run out. They write nothing for that.
const (
	freezePulse = "pulse#freeze"
	mirrorPulse = "pulse#mirror"
)

type pulse struct {
	// Order rises with each write, so that a late one cannot replace a newer one.
	Order Guard `dynamodbav:"order"`
	// Changed is the [Route.Changed] of the freeze that the pulse is for.
	Changed int64 `dynamodbav:"changed,omitempty"`
	// Date is DynamoDB's time just before the write, in Unix seconds, or 0 if unknown.
	Date  int64         `dynamodbav:"date,omitempty"`
	Lasts time.Duration `dynamodbav:"lasts"`
}

// readPulse returns a pulse or nil, and the Date of the reply or 0.
func (l *Ledger) readPulse(ctx context.Context, name string) (p *pulse, date int64, err error) {
	return getDated[pulse](ctx, l, address{design.RoutePartition, name})
}

func (l *Lease) writePulse(ctx context.Context, name string, p pulse) (err error) {
	p.Order = l.nextGuard()
	if _, p.Date, err = l.ledger.readPulse(ctx, name); err != nil {
		return err
	}
	var b expr.Builder
	err = put(ctx, l.ledger, address{design.RoutePartition, name}, p, &b, expr.Or(b.Absent("order"), b.Compare("order", "<=", text(string(p.Order)))))
	if conditionFailed(err) {
		return ErrLeaseLost
	}
	return err
}

// VouchForMirror lets stores query the mirror for this much longer.
func (l *Lease) VouchForMirror(ctx context.Context, d time.Duration) error {
	return l.writePulse(ctx, mirrorPulse, pulse{Lasts: d})
}

// FollowAsStore is [Ledger.Follow] for a store. Its views leave out a freeze whose
// runner has gone silent, and the queries of a mirror that nothing keeps fresh.
func (l *Ledger) FollowAsStore() *Follower {
	f := l.Follow()
	freeze, mirror := &pulseReader{ledger: l, name: freezePulse, margin: DateMargin}, &pulseReader{ledger: l, name: mirrorPulse}
	f.Adjust = func(ctx context.Context, v *View) error {
		if v.Frozen && v.Open != nil && v.Open.Pulsed {
			p, over, err := freeze.read(ctx, v.asked)
			if err != nil {
				return err
			}
			v.Frozen = !over || p.Changed != v.Changed
		}
		if v.Queries == "" {
			return nil
		}
		_, over, err := mirror.read(ctx, v.asked)
		if v.Unfollowed = over; over {
			v.Queries = ""
		}
		return err
	}
	return f
}

// pulseReader times one pulse for a store.
type pulseReader struct {
	ledger *Ledger
	name   string
	margin time.Duration

	mu sync.Mutex
	// The pulse has had this order since at least this time.
	order Guard
	since time.Time
}

// read reports whether the pulse had run out at an earlier time, that of the route's
// read. Either this process has watched it stand still for long enough, or DynamoDB's
// clock shows so, which serves a process that has just started.
//
// Runners of releases before pulses write none, and a pulse that is absent never runs out.
func (r *pulseReader) read(ctx context.Context, asOf time.Time) (p *pulse, over bool, err error) {
	p, date, err := r.ledger.readPulse(ctx, r.name)
	if p == nil {
		return nil, false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.Order != r.order {
		r.order, r.since = p.Order, time.Now()
	}
	age := max(0, asOf.Sub(r.since))
	if date != 0 && p.Date != 0 {
		age = max(age, time.Duration(date-p.Date)*time.Second-elapsed(asOf)-r.margin)
	}
	return p, age > p.Lasts, nil
}
