package gateway

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
	"github.com/keyshift-dev/keyshift/internal/ddb/request"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// transaction is a TransactWriteItems in which some writes are edits. The others are sent as they are.
type transaction struct {
	*request.TransactWrite
	// edits has an entry for each write, which is nil unless it is an edit.
	edits    []*edit
	slots    []*engine.Slot
	verbatim []engine.Verbatim
	text     []map[string]*actionText
	// positions gives the index among the writes of each verbatim action.
	positions []int
}

// actionText is an action of a transaction as the program wrote it.
type actionText struct {
	TableName                             string
	Key, Item                             wire.Attributes
	UpdateExpression, ConditionExpression string
	ExpressionAttributeNames              map[string]string
	ExpressionAttributeValues             wire.Attributes
	ReturnValuesOnConditionCheckFailure   string
}

type transactionText struct {
	TransactItems      []map[string]*actionText
	ClientRequestToken string
}

func (c *call) transactWrite(ctx context.Context, tables []*table) (wire.Reply, error) {
	if plainWrites(tables) && !c.changedLately() {
		return c.passWrite(ctx, c.request.Op, c.request.Body)
	}
	t, err := c.newTransaction()
	if err != nil {
		return wire.Reply{}, err
	}
	ctx, used := meter(ctx, t.Reports, t.Writes[0].Table)
	token, err := c.readWithToken(ctx, t)
	if err != nil {
		return wire.Reply{}, err
	}
	switch {
	case token != nil && token.Used && token.Fingerprint != t.Fingerprint:
		err = ddb.Errorf("IdempotentParameterMismatchException", "The request uses the same client token as a previous, but non-identical request.")
	case token != nil && token.Used:
	case t.slots == nil:
		return c.passWrite(ctx, c.request.Op, c.request.Body)
	default:
		err = c.commit(ctx, t, token)
	}
	var reply struct{ ConsumedCapacity []*capacity }
	if used != nil {
		reply.ConsumedCapacity = append(reply.ConsumedCapacity, used)
	}
	return wire.Success(wire.Encode(reply)), err
}

// readWithToken reads the items of the edits, and the token if the ledger may know it. It reads them at one instant, so
// if the items show that an earlier request has committed, so does the token.
func (c *call) readWithToken(ctx context.Context, t *transaction) (*ledger.Token, error) {
	if t.Token == "" || t.slots == nil && !c.changedLately() {
		return nil, c.Read(ctx, t.slots)
	}
	token := ledger.NewToken(t.Token)
	at := &engine.Slot{Table: design.LedgerTable(c.config.Model), Key: token.Key}
	if err := c.Read(ctx, t.slots, at); err != nil {
		return nil, fmt.Errorf("read the items, and their token from the ledger %s: %w", c.ledger.Table, err)
	}
	return token, token.Load(at.Item)
}

// changedLately reports whether a request with a token may have been sent before, under another design. DynamoDB
// knows the tokens of requests that were passed on, and the ledger knows the others, so then both are asked.
func (c *call) changedLately() bool {
	periods := c.View().Periods
	return len(periods) > 1 && time.Since(time.Unix(periods[len(periods)-1].Since, 0)) < 15*time.Minute
}

func (c *call) newTransaction() (*transaction, error) {
	parsed, err := request.ParseTransactWrite(c.request.Body)
	if err != nil {
		return nil, err
	}
	text, err := wire.Decode[transactionText](c.request.Body)
	if err != nil {
		return nil, err
	}
	t := &transaction{TransactWrite: parsed, edits: make([]*edit, len(parsed.Writes)), text: text.TransactItems}
	for i, w := range t.Writes {
		e, err := c.newEdit(w)
		switch {
		case err != nil:
			reasons := make([]*ddb.Error, len(t.Writes))
			reasons[i] = ddb.AsError(err).AsReason()
			return nil, ddb.Cancellation(reasons)
		case e == nil:
			a := text.TransactItems[i][string(w.Kind)]
			t.positions, t.verbatim = append(t.positions, i), append(t.verbatim, engine.Verbatim{
				Table: a.TableName, Key: a.Key, Put: a.Item, Delete: w.Kind == request.Delete,
				Update: a.UpdateExpression, Condition: a.ConditionExpression, Names: a.ExpressionAttributeNames, Values: a.ExpressionAttributeValues,
			})
		default:
			t.edits[i], t.slots = e, append(t.slots, e.slot)
		}
	}
	if t.slots != nil && c.repeatsKey(t.Writes) {
		return nil, ddb.Validationf("Transaction request cannot include multiple operations on one item")
	}
	return t, nil
}

// repeatsKey reports whether two writes are on one item of the model.
func (l *layout) repeatsKey(writes []*request.Write) bool {
	seen := map[string]bool{}
	for _, w := range writes {
		if t := l.tables[w.Table]; t != nil {
			key := string(t.spoken.AppendKey([]byte(w.Table), w.Item))
			if seen[key] {
				return true
			}
			seen[key] = true
		}
	}
	return false
}

// commit evaluates the edits, whose items have been read, and commits them with the token, if there is one.
func (c *call) commit(ctx context.Context, t *transaction, token *ledger.Token) error {
	if token != nil && c.changedLately() {
		if err := c.fenceToken(ctx, t.Token); err != nil {
			return err
		}
	}
	reasons := make([]*ddb.Error, len(t.Writes))
	var refusal error
	for i, e := range t.edits {
		if e == nil {
			continue
		}
		failed, err := c.evaluate(e)
		if refusal = cmp.Or(refusal, err); failed != nil {
			reasons[i] = failed.AsReason()
		}
	}
	if anyFailed(reasons) {
		return c.cancel(ctx, t, reasons)
	} else if refusal != nil {
		return refusal
	}
	verbatim := t.verbatim
	if token != nil {
		var b expr.Builder
		update, condition := token.Use(&b, t.Fingerprint)
		verbatim = append(verbatim, engine.Verbatim{Table: c.ledger.Table, Key: token.Key, Update: update, Condition: condition, Names: b.Names, Values: b.Values})
	}
	err := c.Commit(ctx, t.slots, verbatim)
	if engine.Refused(err) && !errors.Is(err, engine.ErrUnknownOutcome) {
		// If one of the program's own actions is at fault, it gets DynamoDB's reason for that one.
		if cancelled := c.cancel(ctx, t, reasons); anyFailed(reasons) {
			return cancelled
		}
	}
	failed, ok := errors.AsType[engine.VerbatimError](err)
	if !ok {
		return err
	}
	if _, raced := failed[len(t.verbatim)]; raced {
		return engine.ErrRetry // Another request with the token has just committed.
	}
	for i, item := range failed {
		reasons[t.positions[i]] = t.Writes[t.positions[i]].ConditionFailed(item).AsReason()
	}
	return ddb.Cancellation(reasons)
}

func anyFailed(reasons []*ddb.Error) bool {
	return slices.ContainsFunc(reasons, func(reason *ddb.Error) bool { return reason != nil })
}

// cancel fills in reasons, and returns the cancellation of a transaction that has failed. Programs look at the reason of
// each action, so it asks DynamoDB for those of the verbatim ones, in a transaction that is sure to be cancelled.
func (c *call) cancel(ctx context.Context, t *transaction, reasons []*ddb.Error) error {
	if len(t.positions) == 0 {
		return ddb.Cancellation(reasons)
	}
	var doomed transactionText
	for _, i := range t.positions {
		doomed.TransactItems = append(doomed.TransactItems, t.text[i])
	}
	doomed.TransactItems = append(doomed.TransactItems, c.testNothing(rand.Text(), "attribute_exists(pk)"))
	reply, err := c.upstream.send(ctx, c.request.Op, wire.Encode(doomed), nil)
	if err != nil {
		return err
	}
	type reason struct {
		Code, Message string
		Item          wire.Attributes
	}
	// Without an answer, the reasons that are known are enough.
	if out, _ := wire.Decode[struct{ CancellationReasons []reason }](reply.Body); out != nil && len(out.CancellationReasons) == len(doomed.TransactItems) {
		for j, i := range t.positions {
			if r := out.CancellationReasons[j]; r.Code != "None" {
				reasons[i] = &ddb.Error{Code: r.Code, Message: r.Message, Item: r.Item}
			}
		}
	}
	return ddb.Cancellation(reasons)
}

// testNothing returns a test of a key in the ledger at which there is never an item.
func (c *call) testNothing(name, condition string) map[string]*actionText {
	return map[string]*actionText{string(request.Check): {TableName: c.ledger.Table, Key: ledger.UnusedKey(name), ConditionExpression: condition}}
}

// fenceToken uses the program's token with DynamoDB, for a transaction that writes nothing. If an earlier request
// with that token was passed on, DynamoDB then either says so, or refuses that request when it arrives.
func (c *call) fenceToken(ctx context.Context, token string) error {
	probe := transactionText{ClientRequestToken: token, TransactItems: []map[string]*actionText{c.testNothing(token, "attribute_not_exists(pk)")}}
	reply, err := c.upstream.send(ctx, c.request.Op, wire.Encode(probe), nil)
	switch {
	case err != nil || reply.OK():
		return err
	case bytes.Contains(reply.Body, []byte("IdempotentParameterMismatchException")):
		// DynamoDB does not say whether that request committed, and sending it again could write one layout alone.
		return fmt.Errorf("%w: a request with this token reached DynamoDB before the migration began", engine.ErrUnknownOutcome)
	}
	return fmt.Errorf("test the request's token on the ledger: %.300s", reply.Body)
}
