package ledger

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// Lanes is how many series of writes a mirror runs side by side. Each has a guard item in
// the ledger, and all the guards fit in one transaction with the route.
const Lanes = 64

// Guard is the value of a lane's guard item. Every write of the lane replaces the
// value that it expects with a greater one, so a write that is still on its way
// cannot land once the guard has been raised. A later lease's values are greater
// than all of an earlier one's.
type Guard string

// Tick returns a number greater than any that the lease has given.
func (l *Lease) Tick() int64 { return l.ticks.Add(1) }

func (l *Lease) nextGuard() Guard {
	return Guard(fmt.Sprintf("%016x.%016x", l.Taken.Generation, l.Tick()))
}

// Each guard has a partition of its own, since each takes a lane's every write.
func guardAddress(lane int) address { return address{fmt.Sprintf("guard#%d", lane), "guard"} }

// HasMirrored reports whether the stage has ever had a mirror.
func (l *Ledger) HasMirrored(ctx context.Context) (bool, error) {
	guard, err := get[struct{}](ctx, l, guardAddress(0))
	return guard != nil, err
}

func (l *Lease) setGuard(lane int, to Guard, b *expr.Builder, condition expr.Expr) types.TransactWriteItem {
	item := guardAddress(lane).key()
	item["format"], item["guard"] = number(Format), text(string(to))
	return types.TransactWriteItem{Put: &types.Put{
		TableName: &l.ledger.Table, Item: item,
		ConditionExpression: condition.Text(), ExpressionAttributeNames: b.Names, ExpressionAttributeValues: b.Values,
	}}
}

// Advance returns the action that lets a transaction land only while the lane's
// guard is at from, and the value that it leaves.
func (l *Lease) Advance(lane int, from Guard) (types.TransactWriteItem, Guard) {
	var b expr.Builder
	to := l.nextGuard()
	return l.setGuard(lane, to, &b, b.Is("guard", text(string(from)))), to
}

// raising returns the actions that raise count guards from the lane first on.
func (l *Lease) raising(first, count int) ([]types.TransactWriteItem, Guard) {
	actions, to := make([]types.TransactWriteItem, count), l.nextGuard()
	for i := range actions {
		var b expr.Builder
		actions[i] = l.setGuard(first+i, to, &b, expr.Or(b.Absent("guard"), b.Compare("guard", "<=", text(string(to)))))
	}
	return actions, to
}

// Raise raises count guards from the lane first on, and returns their value. If a
// later lease has raised one, the error is [ErrLeaseLost].
func (l *Lease) Raise(ctx context.Context, first, count int) (Guard, error) {
	actions, to := l.raising(first, count)
	_, err := l.ledger.Client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: actions})
	for i := range actions {
		if ActionFailed(err, i) {
			return "", ErrLeaseLost
		}
	}
	if err != nil {
		return "", fmt.Errorf("raise the mirror's guards in the ledger %s: %w", l.ledger.Table, err)
	}
	return to, nil
}

// RaiseAll returns the actions that raise every guard, for [Lease.SetRoute].
func (l *Lease) RaiseAll() []types.TransactWriteItem {
	actions, _ := l.raising(0, Lanes)
	return actions
}
