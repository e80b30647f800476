package ledger

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"

	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// Shift is the latest invocation of one worker of a bulk copy. The copy's writes have no conditions,
// and an invocation can die, stall or run twice. So each is taken to have a write under way until it says otherwise.
type Shift struct {
	// Version is that of the route, and Token is random.
	Version int64  `dynamodbav:"version"`
	Token   string `dynamodbav:"token"`
	Worker  int    `dynamodbav:"worker"`
	// Open says that a write of this invocation may still land, and Doubted that one of an earlier invocation may.
	Open    bool `dynamodbav:"open"`
	Doubted bool `dynamodbav:"doubted"`
}

func shiftAddress(worker int) address {
	return address{reportsPartition, "shift#" + strconv.Itoa(worker)}
}

// OpenShift records an invocation, which must not have read its checkpoints yet. If the worker
// has gone on to a later version of the route, the error is [ErrRouteChanged].
func (l *Ledger) OpenShift(ctx context.Context, version int64, worker int) (Shift, error) {
	s := Shift{Version: version, Token: rand.Text(), Worker: worker, Open: true}
	for {
		last, err := get[Shift](ctx, l, shiftAddress(worker))
		if err != nil {
			return s, err
		}
		var b expr.Builder
		var unchanged expr.Expr
		switch {
		case last == nil:
			unchanged = b.Absent("token")
		case last.Version > version:
			return s, ErrRouteChanged
		default:
			unchanged, s.Doubted = b.Is("token", text(last.Token)), last.Version == version && (last.Open || last.Doubted)
		}
		if err := put(ctx, l, shiftAddress(worker), s, &b, expr.Or(unchanged, b.Is("token", text(s.Token)))); !conditionFailed(err) {
			return s, err
		}
	}
}

// CloseShift records that no write of an invocation can still land.
func (l *Ledger) CloseShift(ctx context.Context, s Shift) error {
	var b expr.Builder
	s.Open = false
	return put(ctx, l, shiftAddress(s.Worker), s, &b, b.Is("token", text(s.Token)))
}

// ShiftsClosed reports whether workers have copied under a version of the route, and none of their
// writes can still land. Call it once every segment is done, so that a later invocation has nothing to write.
func (l *Ledger) ShiftsClosed(ctx context.Context, version int64) (bool, error) {
	all, err := list[Shift](ctx, l, reportsPartition)
	all = slices.DeleteFunc(all, func(s Shift) bool { return s.Version != version })
	return len(all) > 0 && !slices.ContainsFunc(all, func(s Shift) bool { return s.Open || s.Doubted }), err
}
