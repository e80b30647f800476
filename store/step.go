package store

import (
	"context"
	"fmt"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// InStep returns a store of the stage that is being migrated, for the function of an
// [ap.Rewrite] or an [ap.Purge] that looks up other records. Pass it the function's context.
// All calls share one store, whose requests count towards the migration's limits.
//
// Only read through it. The function may be called several times for one record, and
// `plan --rehearse` calls it too.
func InStep(ctx context.Context, model *ap.Model) (*DB, error) {
	host := engine.HostOf(ctx)
	if host == nil {
		return nil, fmt.Errorf("%w: InStep needs the context that a data step gave its function", ErrInvalid)
	}
	if db, ok := host.Stores.Load(model); ok {
		return db.(*DB), nil
	}
	db, err := Open(ctx, host.Client, model, host.Stage)
	if err == nil {
		host.Stores.Store(model, db)
	}
	return db, err
}
