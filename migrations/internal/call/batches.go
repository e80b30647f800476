package call

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/middleware"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Batches notes when a batch of writes last went unanswered. Such a batch has no conditions,
// and can still land.
type Batches struct{ unanswered atomic.Pointer[time.Time] }

// Option makes a client report each attempt at a batch.
func (b *Batches) Option(o *dynamodb.Options) {
	watch := middleware.FinalizeMiddlewareFunc("KeyshiftBatches",
		func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
			out, metadata, err := next.HandleFinalize(ctx, in)
			if ddb.Unanswered(err) {
				b.unanswered.Store(new(time.Now()))
			}
			return out, metadata, err
		})
	o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
		if stack.ID() != "BatchWriteItem" {
			return nil
		}
		return stack.Finalize.Add(watch, middleware.After)
	})
}

// MayLand reports whether a batch that went unanswered can still land.
func (b *Batches) MayLand(waits design.Timing) bool {
	last := b.unanswered.Load()
	return last != nil && time.Since(*last) < waits.Landing+waits.Margin
}
