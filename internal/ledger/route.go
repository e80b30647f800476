package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// Errors of the route.
var (
	ErrNoRoute    = errors.New("the stage has no design yet: deploy it, and run `migrate up`")
	ErrRouteMoved = errors.New("the route was changed by someone else")
	ErrDesignLost = errors.New("a design is lost or damaged: `migrate baseline` restores it from the history")
)

// Route is the item that tells stores which design to run under.
type Route struct {
	// Version rises with every change. The first route has version 1.
	Version int64 `dynamodbav:"version"`
	// Nonce tells a write whose reply was lost from someone else's.
	Nonce string `dynamodbav:"nonce"`
	// Lease is how long a store may trust this route.
	Lease time.Duration `dynamodbav:"lease"`
	// Step is the last step that was cut over.
	Step int `dynamodbav:"step"`
	Directions

	// Changed is the version at which the directions last changed, or 0 if they
	// never have. PriorLease is the longest lease that an earlier route may have
	// granted and that may still run.
	Changed    int64         `dynamodbav:"changed,omitempty"`
	PriorLease time.Duration `dynamodbav:"priorLease,omitempty"`
	// Open is the step that has begun and is not done, if any.
	Open *Migration `dynamodbav:"open,omitempty"`
	// Last is the step that was cut over last, for as long as it can go back.
	Last *Migration `dynamodbav:"last,omitempty"`
	// Aborted is the step that was aborted last, until another begins.
	Aborted int `dynamodbav:"aborted,omitempty"`
	// Filled lists the tables that aborted steps left items in.
	Filled []string `dynamodbav:"filled,omitempty"`
	// Foreign says that a run was told of writers that are not the store.
	Foreign bool `dynamodbav:"foreign,omitempty"`
	// Digests names each [Digest] that the next contract step must find unchanged.
	Digests []int64 `dynamodbav:"seals,omitempty"`
	// Periods says since when each recent design has been named, for feeds.
	Periods Periods `dynamodbav:"periods,omitempty"`
	// Retained names the [Digest] of each table that a contract step left, by its
	// physical name.
	Retained map[string]int64 `dynamodbav:"retained,omitempty"`
	// TableIDs holds DynamoDB's ID of the ledger and of each table in use, by physical
	// name, so that a table which was made again is not taken for the old one. An
	// earlier release drops it, and the next change of design records it again.
	TableIDs map[string]string `dynamodbav:"tableIds,omitempty"`
	// Quick says that, since the last contract step, a step may have gone on without waiting for
	// late requests. A store then doubts a write whose reply comes after its lease on the route.
	Quick bool `dynamodbav:"quick,omitempty"`
	// Unchecked says that a write of a bulk copy or a cleanup may still land, until the directions have
	// settled. Nobody checks when such a write lands, so even a quick step waits for it.
	Unchecked bool `dynamodbav:"unchecked,omitempty"`

	// Date is DynamoDB's time, in Unix seconds, on the reply that read or confirmed the route. It
	// is 0 if the reply had none.
	Date int64 `dynamodbav:"-"`
	// First, if not zero, is the version to give a route that replaces a lost one.
	First int64 `dynamodbav:"-"`
}

// Replaced reports whether the table with this name and ID is known not to be one that the route was made for.
func (r Route) Replaced(table, id string) bool {
	known, listed := r.TableIDs[table]
	return len(r.TableIDs) > 0 && (!listed || known != "" && known != id)
}

// Designs returns the checksums of the designs that the route names.
func (r Route) Designs() []string {
	if r.Design == "" {
		return nil
	}
	all := []string{r.Design, cmp.Or(r.Queries, r.Design)}
	for _, m := range []*Migration{r.Open, r.Last} {
		if m != nil {
			all = append(all, m.Base, m.Target)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// Restart returns a version, or a generation of the lease, that is above any which a lost
// item can have had. Checkpoints and guards of the lost one remain, and must not count.
// It comes from the clock, which runs far faster than either counter.
func Restart() int64 { return time.Now().UnixMilli() }

// Directions is the part of a route that stores act on.
type Directions struct {
	// Design is the checksum of the routed design for reads and writes.
	Design string `dynamodbav:"design"`
	// Queries, if not empty, is the checksum of the design for queries that
	// need not be consistent.
	Queries string `dynamodbav:"queries,omitempty"`
	// Mirror says that a store acknowledges a write only if the route still
	// stands after the reply.
	Mirror bool `dynamodbav:"mirror,omitempty"`
	// Frozen says that stores hold their writes until the route changes.
	Frozen bool `dynamodbav:"frozen,omitempty"`
	// Switches counts mirror cutovers. Going forward and back leaves Design unchanged, so
	// stores compare this too.
	Switches int `dynamodbav:"switches,omitempty"`
	// Tracked is the Began of the latest rewrite or purge, and TrackedEntity the ID of its entity. While
	// that step is open, stores note in the ledger each record of the entity that they move.
	Tracked       int64  `dynamodbav:"tracked,omitempty"`
	TrackedEntity string `dynamodbav:"trackedEntity,omitempty"`
	// Copier is the generation of the lease under which a bulk copy went on into [CopyBoth]. It means
	// nothing to stores. Clearing it keeps that runner from sending more, however long it has stalled.
	Copier int64 `dynamodbav:"copier,omitempty"`
	// Sweeps counts the aborts and cleanups that have ended. It means nothing to stores. Raising it stops
	// the runners of that work, as clearing Copier does, and begins the wait for their requests.
	Sweeps int `dynamodbav:"sweeps,omitempty"`
}

func routeAddress() address { return address{design.RoutePartition, "route"} }

// Route reads the route consistently. Without one the error is [ErrNoRoute].
func (l *Ledger) Route(ctx context.Context) (Route, error) {
	r, date, err := getDated[Route](ctx, l, routeAddress())
	if err != nil {
		return Route{}, err
	}
	if r == nil {
		return Route{}, fmt.Errorf("ledger %s: %w", l.Table, ErrNoRoute)
	}
	r.Date = date
	return *r, nil
}

// SetRoute replaces the route whose version is r.Version (0 for none) with r,
// and returns it with the next version. If the route has another version, the
// error is [ErrRouteMoved].
func (l *Ledger) SetRoute(ctx context.Context, r Route) (Route, error) {
	var b expr.Builder
	condition := r.advance(&b)
	err := put(ctx, l, routeAddress(), r, &b, condition)
	if conditionFailed(err) {
		return r, ErrRouteMoved
	}
	return r, err
}

// advance gives r its next version, and returns the condition for storing it.
func (r *Route) advance(b *expr.Builder) expr.Expr {
	var expected types.AttributeValue
	if r.Version > 0 {
		expected = number(r.Version)
	}
	r.Version, r.First, r.Nonce = max(r.Version+1, r.First), 0, rand.Text()
	return expr.Or(b.Is("version", expected), b.Is("nonce", text(r.Nonce)))
}
