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
	TransactItems []map[string]*actionText
}

func (c *call) transactWrite(ctx context.Context, tables []*table) (_ wire.Reply, err error) {
	var t *transaction
	if !plainWrites(tables) {
		if t, err = c.newTransaction(); err != nil {
			return wire.Reply{}, err
		}
	}
	if t == nil || t.slots == nil {
		// DynamoDB also gives this refusal to the repeat of a request that was translated, under an earlier route.
		if reply, err := c.passWrite(ctx, c.request.Op, c.request.Body); err != nil || reply.OK() || !bytes.Contains(reply.Body, []byte(mismatch)) {
			return reply, err
		}
		if t, err = c.newTransaction(); err != nil {
			return wire.Reply{}, err
		}
	}
	ctx, used := meter(ctx, t.Reports, t.Writes[0].Table)
	token, err := c.readWithToken(ctx, t)
	switch {
	case err != nil:
	case token != nil && token.Used && token.Fingerprint == t.Fingerprint:
	case token != nil && token.Used, t.slots == nil:
		err = ddb.Errorf(mismatch, "The request uses the same client token as a previous, but non-identical request.")
	case token != nil:
		err = c.commitUnlessPassedOn(ctx, t, token)
	default:
		err = c.commit(ctx, t, nil)
	}
	var reply struct{ ConsumedCapacity []*capacity }
	if used != nil {
		reply.ConsumedCapacity = append(reply.ConsumedCapacity, used)
	}
	return wire.Success(wire.Encode(reply)), err
}

const mismatch = "IdempotentParameterMismatchException"

// readWithToken reads the items of the edits, and the token if there is one. It reads them at one instant, so
// if the items show that an earlier request has committed, so does the token.
func (c *call) readWithToken(ctx context.Context, t *transaction) (*ledger.Token, error) {
	if t.Token == "" {
		return nil, c.Read(ctx, t.slots)
	}
	token := ledger.NewToken(t.Token)
	at := &engine.Slot{Table: design.LedgerTable(c.config.Model), Key: token.Key}
	if err := c.Read(ctx, t.slots, at); err != nil {
		return nil, fmt.Errorf("read the items, and their token from the ledger %s: %w", c.ledger.Table, err)
	}
	return token, token.Load(at.Item)
}

// commitUnlessPassedOn commits a transaction whose token the ledger does not have. Only DynamoDB knows the tokens
// of requests that were passed on, and the commit asks it: see [engine.Token].
func (c *call) commitUnlessPassedOn(ctx context.Context, t *transaction, stored *ledger.Token) (err error) {
	token := c.Token
	token.Name, token.InDoubt, token.Spent = t.Token, c.changedLately(), token.Spent || stored.Cancelled
	if token.Taken && !token.Spent {
		if err := c.explainTaken(ctx); err != nil {
			return err
		}
	}
	if err = c.commit(ctx, t, stored); err == nil || !token.InDoubt {
		return err
	}
	if token.Cancelled {
		// Without the note, a repeat is taken for that of a request that was passed on. A program that has hung up is about to send one.
		noting, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience/3)
		defer cancel()
		token.Cancelled = c.ledger.NoteCancelled(noting, stored) != nil
	}
	if token.Spent || token.Taken || errors.Is(err, engine.ErrUnknownOutcome) {
		return err
	}
	// The request may have failed only because it has taken effect already.
	if err := c.SpendToken(ctx); err != nil {
		return err
	} else if token.Taken {
		return engine.ErrRetry
	}
	return err
}

// explainTaken returns nil if the request that has the token was not passed on. It has then written nothing, or the ledger would say so.
func (c *call) explainTaken(ctx context.Context) error {
	if !c.Token.InDoubt {
		// Another gateway may have seen a later route.
		if view, err := c.relay.Refresh(ctx); err != nil || view.Directions != c.View().Directions {
			return cmp.Or(err, engine.ErrRetry)
		}
		c.Token.Spent = true
	} else if err := c.SpendToken(ctx); err != nil {
		return err
	}
	if !c.Token.Spent {
		// DynamoDB does not say whether that request committed, and sending it again could write one layout alone.
		return fmt.Errorf("%w: a request with this token may have reached DynamoDB before the migration began", engine.ErrUnknownOutcome)
	}
	return nil
}

// changedLately reports whether DynamoDB may still know a token that was sent under another design.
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
		switch _, emptyKey := errors.AsType[emptyKeyError](err); {
		case emptyKey:
			return nil, err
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
	never := &actionText{TableName: c.ledger.Table, Key: ledger.UnusedKey(rand.Text()), ConditionExpression: "attribute_exists(pk)"}
	doomed.TransactItems = append(doomed.TransactItems, map[string]*actionText{string(request.Check): never})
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
