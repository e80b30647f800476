package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// action is what a request does at one key. With no put, update or remove, it
// only checks its condition.
type action struct {
	table     *design.Table
	physical  string      // if not empty, the name of a table that is not in the design
	key       design.Item // may be the whole item, if that is put
	put       design.Item
	update    expr.Expr
	remove    bool
	condition expr.Expr
	builder   expr.Builder

	// One of these says where the action came from.
	extra    *Extra
	readFree *change
	claim    *keyClaim
}

func (act *action) writes() bool { return act.put != nil || act.remove || act.update.Text() != nil }

// conditionsError lists the actions whose conditions failed, with the item that
// each found.
type conditionsError struct{ found map[*action]design.Item }

func (*conditionsError) Error() string { return "a condition failed" }

func (e *conditionsError) onExtra() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(e.found)), func(act *action) bool { return act.extra != nil })
}

// learn adds the items that the conditions failed on to seen. It returns nil if a new plan
// can be made from the same reads, and otherwise a reason to start the attempt again.
func (e *conditionsError) learn(seen map[address]design.Item) error {
	var again error
	for act, item := range e.found {
		switch {
		case act.extra != nil && act.extra.note:
			return ErrMoved
		case act.physical != "":
			return ErrExtraFailed
		case act.readFree != nil:
			act.readFree.mustRead = true
			if again == nil {
				again = errAgain
			}
		case act.claim.readers != nil || act.claim.sources != nil:
			again = errBusy
		default:
			seen[act.claim.address] = item
		}
	}
	return again
}

// commit sends the actions. It returns nil only if they took effect, on a side that stores still read.
func (t *transaction) commit(ctx context.Context, a *attempt, actions []*action) error {
	if len(actions) == 1 && actions[0].writes() && t.describe == nil && t.goesPlain(a) {
		return t.conclude(ctx, a, t.commitPlain(ctx, a, actions[0]))
	}
	return t.conclude(ctx, a, a.commitOnce(ctx, actions))
}

// conclude returns the result of a commit whose request ended in err.
func (t *transaction) conclude(ctx context.Context, a *attempt, err error) error {
	if errors.Is(err, errConflict) && t.loneAdd() {
		a.hot.add(t.changes[0].identity())
	}
	if Refused(err) && !errors.Is(err, ErrUnknownOutcome) && t.readInstead() {
		return errAgain
	}
	if failed, ok := errors.AsType[*conditionsError](err); ok && t.describe == nil && failed.onExtra() {
		return errBusy // Another store has moved a record since its note was read.
	}
	if err != nil {
		return err
	}
	if unseen, err := a.movedUnseen(ctx, t.changes); unseen || err != nil {
		return unknownOutcome(cmp.Or(err, errors.New("it moved a record so late that a data step may have missed it")))
	}
	switch stands, err := a.stillCounts(ctx); {
	case err != nil:
		return unknownOutcome(err)
	case stands:
		return nil
	case t.repeatable() && a.options.Tokens != TokensAlways:
		t.doubt = max(t.doubt, leftBehind)
		return errAgain
	}
	// Reading the record would prove nothing: another client may have made it the same.
	return unknownOutcome(errors.New("it landed so late that a migration may have left it behind"))
}

// readInstead makes each read-free patch read its record, and reports whether there was one.
// Only the whole record shows why DynamoDB refuses a patch, as for an item that grows too large.
func (t *transaction) readInstead() (found bool) {
	for _, c := range t.changes {
		if c.Kind == Patch && c.readFree {
			c.mustRead, found = true, true
		}
	}
	return found
}

// goesPlain reports whether a write of one item is sent without a transaction.
func (t *transaction) goesPlain(a *attempt) bool {
	if a.options.Tokens != TokensWhereNeeded {
		return a.options.Tokens == TokensNever
	}
	if c := t.changes[0]; c.Returns && c.readFree {
		return true
	}
	return t.repeatable() || t.loneAdd() && a.hot.has(t.changes[0].identity())
}

// loneAdd reports whether the transaction is one Add that needs no read.
func (t *transaction) loneAdd() bool {
	return len(t.changes) == 1 && t.changes[0].Kind == Add && t.changes[0].readFree
}

// stillCounts reports whether a write that has landed is on the side that stores read.
//
// The runner compares the sides only once every lease on an earlier route has run out, so a
// reply within the lease is safe. A later one is safe if the route is the same, or if the runner
// has waited for late requests too. A quick cutover and a mirror's cutover do not wait for those.
func (a *attempt) stillCounts(ctx context.Context) (bool, error) {
	inTime := a.view.Leased()
	if inTime && !a.view.Mirror {
		return true, nil
	}
	view, err := a.follower.View(ctx)
	if !a.view.Mirror {
		// A runner of the first release drops the route's Quick, so the stage's own setting counts too.
		waits := a.stage.Waits()
		return err == nil && (view.Directions == a.view.Directions || !view.Quick && !waits.Quick && a.view.LeasedWithin(waits.Landing)), err
	}
	if err == nil && view.Frozen && !inTime {
		view, err = a.awaitUnfrozen(ctx)
	}
	return err == nil && view.Design == a.view.Design && view.Switches == a.view.Switches, err
}

// commitPlain sends a PutItem, UpdateItem or DeleteItem. Those have no token, so nothing can
// stop an unanswered attempt from landing later.
func (t *transaction) commitPlain(ctx context.Context, a *attempt, act *action) error {
	d := &delivery{attempt: a, resend: t.repeatable()}
	item, err := a.writeItem(ctx, d, act)
	if d.unanswered {
		if t.doubt = mayYetLand; !d.resend {
			return unknownOutcome(err)
		}
	}
	t.returned = item
	switch ddb.Classify(err) {
	case ddb.ConditionFailed:
		return &conditionsError{map[*action]design.Item{act: nil}}
	case ddb.Conflict:
		return errConflict
	default:
		return err
	}
}

// commitOnce sends a transaction that takes effect at most once, and finds out
// whether it did even if the reply is lost.
//
// It does not simply send an unanswered transaction again. DynamoDB may run a
// token again after a cancellation, so a repeat that failed would not stop the
// first request from landing later.
func (a *attempt) commitOnce(ctx context.Context, actions []*action) error {
	token, first := rand.Text(), &delivery{attempt: a}
	err := a.transactWrite(ctx, token, actions, first.option)
	if !first.unanswered {
		return cancellation(err, actions)
	}
	return a.findOutcome(ctx, token, actions, actions[0], first)
}

// findOutcome returns what became of a transaction that was sent, and makes sure that it cannot land later. It spends the token at a key.
func (a *attempt) findOutcome(ctx context.Context, token string, actions []*action, at *action, first *delivery) error {
	received, failure := a.spendToken(ctx, token, at)
	if first.tokenExpired() {
		return unknownOutcome(errTokenExpired)
	}
	if failure == nil && !received {
		return errBusy // It has not landed and now cannot, so the write starts again.
	}
	// The same request now gets the true answer. A repeat that is throttled or meets
	// a conflict is no answer, since the first may have succeeded.
	repeat := &delivery{attempt: a, resend: true, repeats: first}
	err := a.transactPatiently(ctx, token, actions, repeat.option)
	_, failed := errors.AsType[*conditionsError](err)
	if err == nil || (failed || errors.Is(err, errRefused)) && received && !repeat.unanswered {
		return err
	}
	return unknownOutcome(err)
}

// spendToken uses a token for a transaction that writes nothing, so that an unanswered
// request with the same token can no longer land. It reports whether that request had arrived
// first. It is safe under any route, so it does not check the lease.
func (a *attempt) spendToken(ctx context.Context, token string, at *action) (received bool, err error) {
	probe := &action{table: at.table, physical: at.physical, key: at.table.Key(at.key)}
	probe.condition = anything(&probe.builder, at.table)
	err = a.transactPatiently(ctx, token, []*action{probe})
	if _, used := errors.AsType[*types.IdempotentParameterMismatchException](err); used {
		return true, nil
	}
	return false, err
}

// transactPatiently repeats a transaction, with one token, while it is throttled,
// meets conflicts or is still running.
func (a *attempt) transactPatiently(ctx context.Context, token string, actions []*action, options ...func(*dynamodb.Options)) error {
	for pause := (backoff{patience: a.options.Patience}); ; {
		if err := cancellation(a.transactWrite(ctx, token, actions, options...), actions); !errors.Is(err, errBusy) {
			return err
		}
		if err := pause.wait(ctx); err != nil {
			return err
		}
	}
}

// errConflict is the errBusy of a write that met a transaction on one of its items.
var errConflict = fmt.Errorf("%w: a transaction conflict", errBusy)

// errRefused is a cancellation that the item itself caused: see [ddb.Invalid].
var errRefused = errors.New("DynamoDB refused the write")

// Refused reports whether DynamoDB turned a write down for a reason that lies in
// its item, and that a retry would repeat.
func Refused(err error) bool { return errors.Is(err, errRefused) || ddb.Invalid(err) }

// cancellation translates DynamoDB's reasons for cancelling a transaction. The SDK's error
// holds stored items, so it is never passed on to the caller.
func cancellation(err error, actions []*action) error {
	class := ddb.Classify(err)
	cancelled, ok := errors.AsType[*types.TransactionCanceledException](err)
	switch {
	case class == ddb.Conflict:
		return errConflict
	case !ok:
		return err
	case class == ddb.Throttled:
		return errBusy
	}
	failed, untested := &conditionsError{map[*action]design.Item{}}, false
	for i, r := range cancelled.CancellationReasons {
		switch reason := ddb.ClassifyReason(r); {
		case reason == ddb.ConditionFailed:
			failed.found[actions[i]] = r.Item
		case reason.Retryable():
			untested = true
		case reason == class:
			return actions[i].refusal(r)
		}
	}
	if untested {
		return errBusy // The conditions that were not tested may have failed too.
	}
	return failed
}

// refusal returns the error for a cancellation that a retry would meet again.
func (act *action) refusal(r types.CancellationReason) error {
	kind := errors.New("DynamoDB cancelled the write")
	if ddb.ClassifyReason(r) == ddb.InvalidItem {
		kind = errRefused
	}
	err := fmt.Errorf("%w: %s: %s", kind, aws.ToString(r.Code), aws.ToString(r.Message))
	switch {
	case act.readFree != nil:
		return blame(act.readFree.index, err)
	case act.claim != nil && act.claim.incoming != nil:
		return blame(act.claim.incoming.index, err)
	}
	return err
}
