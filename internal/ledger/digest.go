package ledger

import (
	"context"
	"fmt"

	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// Digest is a checksum of the items that a mirror's switch or a contract step left behind,
// by which a later write to them is found. It is named by the version of the route under
// which it was begun. The ledger's attributes and keys call it a seal.
type Digest struct {
	Step int `dynamodbav:"step"`
	// Design is the checksum of a design that knows the items, and Tables gives
	// the physical names of its tables.
	Design string            `dynamodbav:"design"`
	Tables map[string]string `dynamodbav:"tables"`
	// Generations gives the layout that was left, by entity.
	Generations map[string]int `dynamodbav:"generations"`
	// Whole, if not empty, is instead the table of which every item was left.
	Whole string `dynamodbav:"whole,omitempty"`
	// At is in Unix seconds. Only the expiry of items is reckoned from it.
	At  int64  `dynamodbav:"at"`
	Sum []byte `dynamodbav:"digest"`
}

func digestAddress(name int64) address { return address{"seals", fmt.Sprintf("%016x", name)} }

// PutDigest stores a digest.
func (l *Ledger) PutDigest(ctx context.Context, name int64, d Digest) error {
	return put(ctx, l, digestAddress(name), d, &expr.Builder{}, expr.Expr{})
}

// Digest reads a digest. It is nil if none was stored.
func (l *Ledger) Digest(ctx context.Context, name int64) (*Digest, error) {
	return get[Digest](ctx, l, digestAddress(name))
}
