package engine

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// each calls f for every element, some at once, and stops at the first error.
func each[T any](ctx context.Context, workers int, list []T, f func(context.Context, T) error) error {
	if len(list) == 1 {
		return f(ctx, list[0])
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for _, element := range list {
		group.Go(func() error { return f(ctx, element) })
	}
	return group.Wait()
}
