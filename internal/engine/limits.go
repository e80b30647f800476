package engine

import (
	"errors"
	"fmt"
)

// DynamoDB's limits on one transaction.
const (
	MaxTransactionItems = 100
	maxTransactionSize  = 4 << 20
)

var errTooWide = fmt.Errorf("%w: the transaction", ErrTooLarge)

func checkLimits(items, size int) error {
	if items > MaxTransactionItems {
		return tooManyItems(items)
	}
	if size > maxTransactionSize {
		return fmt.Errorf("%w takes %d bytes, with every copy, where %d (4 MB) are allowed: split it", errTooWide, size, maxTransactionSize)
	}
	return nil
}

func tooManyItems(n int) error {
	return fmt.Errorf("%w touches %d items, with every copy, where %d are allowed: split it", errTooWide, n, MaxTransactionItems)
}

// explainWidth names the move, if there is one, in the error of a transaction that
// is over DynamoDB's limits. The same transaction may have fitted the day before.
func (t *transaction) explainWidth(err error) error {
	if !errors.Is(err, errTooWide) {
		return err
	}
	for _, c := range t.changes {
		if c.group != nil {
			return fmt.Errorf("%w. Until the contract step of %q, a write also counts each record that it changes on the other side", err, c.group.Name)
		}
		if c.lookup != nil && c.Shadow != nil {
			return fmt.Errorf("%w, or use TransactInPages. Until the contract step of its move, each %s is %d items, so %d fit",
				err, c.ID, len(c.Forms), MaxTransactionItems/len(c.Forms))
		}
	}
	return err
}

// maxExpression is DynamoDB's limit on an expression, in bytes.
const maxExpression = 4096
