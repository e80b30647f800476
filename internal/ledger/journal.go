package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// Journal holds the checkpoints, of type T, of the work that one version of the
// route calls for. Later work reuses the same items, so none need be deleted.
//
// A checkpoint never replaces one of a later version, of a later generation of
// the lease, or of a later sequence number. So a runner that has lost the lease cannot
// undo its successor's progress, saving takes one plain write, and any number of
// workers can write at once.
type Journal[T any] struct {
	Ledger              *Ledger
	Version, Generation int64
}

type journalEntry struct {
	Unit  string `dynamodbav:"sk"`
	Order string `dynamodbav:"order"`
	JSON  []byte `dynamodbav:"json"`
}

const journalPartition = "checkpoints"

func (j Journal[T]) prefix() string { return fmt.Sprintf("%016x.", j.Version) }

// Save records the checkpoint of a unit of work. If it has been overtaken, the
// error is [ErrLeaseLost].
func (j Journal[T]) Save(ctx context.Context, unit string, sequence int64, checkpoint T) error {
	encoded, err := json.Marshal(checkpoint)
	if err != nil {
		return fmt.Errorf("encode the checkpoint of %s: %w", unit, err)
	}
	var b expr.Builder
	order := fmt.Sprintf("%s%016x.%016x", j.prefix(), j.Generation, sequence)
	err = put(ctx, j.Ledger, address{journalPartition, unit}, journalEntry{unit, order, encoded}, &b,
		expr.Or(b.Absent("order"), b.Compare("order", "<=", text(order))))
	if conditionFailed(err) {
		return ErrLeaseLost
	}
	return err
}

// Load returns the checkpoints by unit.
func (j Journal[T]) Load(ctx context.Context) (map[string]T, error) {
	entries, err := list[journalEntry](ctx, j.Ledger, journalPartition)
	if err != nil {
		return nil, err
	}
	all := map[string]T{}
	for _, e := range entries {
		if !strings.HasPrefix(e.Order, j.prefix()) {
			continue
		}
		var checkpoint T
		if err := json.Unmarshal(e.JSON, &checkpoint); err != nil {
			return nil, fmt.Errorf("decode the checkpoint of %s in the ledger %s: %w", e.Unit, j.Ledger.Table, err)
		}
		all[e.Unit] = checkpoint
	}
	return all, nil
}

// Get returns the checkpoint of one unit, or nil.
func (j Journal[T]) Get(ctx context.Context, unit string) (*T, error) {
	e, err := get[journalEntry](ctx, j.Ledger, address{journalPartition, unit})
	if e == nil || !strings.HasPrefix(e.Order, j.prefix()) {
		return nil, err
	}
	checkpoint := new(T)
	if err := json.Unmarshal(e.JSON, checkpoint); err != nil {
		return nil, fmt.Errorf("decode the checkpoint of %s in the ledger %s: %w", unit, j.Ledger.Table, err)
	}
	return checkpoint, nil
}
