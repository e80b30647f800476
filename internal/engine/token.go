package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// Token is a program's ClientRequestToken, and what the attempts at its request have learned of it.
//
// DynamoDB gives a token to one request. So a commit is sent with the program's own, and then it and the program's
// request, passed on as it is under another route, cannot both take effect. That costs no request.
type Token struct {
	Name string
	// InDoubt says that the request may have been passed on before.
	InDoubt bool
	// Taken says that DynamoDB has given the token to a request that is not known.
	Taken bool
	// Spent says that it has given the token to one that was not passed on. Commits then use tokens of their own.
	Spent bool
	// Cancelled says that this one was a commit, which failed. No later request could tell that from DynamoDB's answers.
	Cancelled bool
}

// send sends a commit, with the program's token if that is still to be spent.
func (s *Session) send(ctx context.Context, actions []*action) error {
	a, token := s.attempt, s.Token
	if token.Name == "" || token.Spent {
		return a.commitOnce(ctx, actions)
	}
	first := &delivery{attempt: a}
	err := a.transactWrite(ctx, token.Name, actions, first.option)
	// AWS does not say whether a cancelled transaction keeps its token, and only this one's repeat can show that.
	_, cancelled := errors.AsType[*types.TransactionCanceledException](err)
	if err = cancellation(err, actions); first.unanswered || cancelled && token.InDoubt {
		switch found := a.findOutcome(ctx, token.Name, actions, s.nowhere(), first); {
		case found == nil, errors.Is(found, ErrUnknownOutcome):
			err = found
		case !errors.Is(found, errBusy):
			token.Spent, token.Cancelled, err = true, true, found
		case first.unanswered:
			token.Spent, err = true, found
		default:
			token.Spent = true
		}
	}
	if _, taken := errors.AsType[*types.IdempotentParameterMismatchException](err); taken {
		token.Taken = true
		return errAgain
	}
	return err
}

// SpendToken leaves the token either Spent or Taken. It sends the same request each time, which DynamoDB therefore recognises.
func (s *Session) SpendToken(ctx context.Context) error {
	at := s.nowhere()
	taken, err := s.attempt.spendToken(ctx, s.Token.Name, at)
	if err != nil {
		return fmt.Errorf("test the request's token on the ledger %s: %w", *s.attempt.tableName(at.table), err)
	}
	s.Token.Taken, s.Token.Spent = taken, !taken
	return nil
}

func (s *Session) nowhere() *action {
	return &action{table: s.attempt.ledgerTable(), key: ledger.UnusedKey(s.Token.Name)}
}
