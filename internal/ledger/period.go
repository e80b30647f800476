package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/keyshift-dev/keyshift/design"
)

// Period is a time during which the route named one design. Stream records name
// no writer, so a feed tells a migration's writes from the application's by the
// design that was in force when each record was made.
type Period struct {
	// Design is the design's checksum.
	Design string `dynamodbav:"design"`
	// Since is the second, on DynamoDB's clock, in which the period began. It is
	// 0 if that is not known.
	Since int64 `dynamodbav:"since,omitempty"`
}

// Periods lists the designs of the last two days, oldest first. A stream keeps
// its records for one.
type Periods []Period

const (
	periodsKept = 48 * 60 * 60 // seconds
	// maxPeriods keeps the route, which every store reads, near one read unit.
	maxPeriods = 32
)

// Ending returns the periods, given the design that the route names now. A
// release that keeps no periods may have changed the route since they were
// written, and then that design stands for all times.
func (p Periods) Ending(current string) Periods {
	if len(p) == 0 || p[len(p)-1].Design != current {
		return Periods{{Design: current}}
	}
	return p
}

// At returns the index of the last period that had begun in this second, or of
// the oldest.
func (p Periods) At(second int64) int {
	i := len(p) - 1
	for i > 0 && p[i].Since > second {
		i--
	}
	return i
}

// NextPeriods returns the periods for a route that goes from one design to the
// next. Call it just before the route is written. quiet is how long ago the runner
// last wrote an item, at least.
//
// A stream record's time is rounded down to the second. So if stores are to read
// items that the runner has just written, it waits for DynamoDB's next second to begin: the
// runner's writes then all fall before the new period, and the stores' within it.
func (l *Ledger) NextPeriods(ctx context.Context, p Periods, from, to string, quiet time.Duration) (Periods, error) {
	if from == "" || from == to {
		return p, nil
	}
	before, err := l.Design(ctx, from)
	if err != nil {
		return nil, err
	}
	after, err := l.Design(ctx, to)
	if err != nil {
		return nil, err
	}
	now, err := l.second(ctx)
	if quiet <= time.Second && readsRunnersItems(before, after) {
		const poll, mostPolls = 100 * time.Millisecond, 15 // An endpoint's clock may stand still.
		for last, polls := now, 0; err == nil && now == last && polls < mostPolls; polls++ {
			if err = smithytime.SleepWithContext(ctx, poll); err == nil {
				now, err = l.second(ctx)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	p = p.Ending(from)
	p = append(slices.Clip(p), Period{Design: to, Since: max(now, p[len(p)-1].Since)})
	return p[max(p.At(now-periodsKept), len(p)-maxPeriods):], nil
}

// readsRunnersItems reports whether some entity is read, after the change, from a
// layout that the runner may have been filling.
func readsRunnersItems(before, after *design.Design) bool {
	return slices.ContainsFunc(after.Entities, func(e design.Entity) bool {
		was := before.Entity(e.ID)
		if was == nil || e.Pending || e.Retired {
			return false
		}
		keptByStores := was.Shadow != nil && !was.Shadow.Pending && was.Shadow.Generation == e.Layout.Generation
		return was.Pending || was.Retired || was.Layout.Generation != e.Layout.Generation && !keptByStores
	})
}

// second returns the time on DynamoDB's clock, or on this machine's if the reply
// has none.
func (l *Ledger) second(ctx context.Context) (int64, error) {
	_, date, err := getDated[struct{}](ctx, l, routeAddress())
	return cmp.Or(date, time.Now().Unix()), err
}
