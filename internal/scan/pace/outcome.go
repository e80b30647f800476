package pace

import (
	"context"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/middleware"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Outcome counts the write attempts that were sent and got no definite answer:
// a lost reply, a timeout or a server error. Each may have landed, or may yet,
// even if a retry then succeeded. The zero value is ready to use.
type Outcome struct{ unknown atomic.Int64 }

// Unknown returns the count.
func (o *Outcome) Unknown() int { return int(o.unknown.Load()) }

// Watch is an option that makes a call's attempts count.
func (o *Outcome) Watch(options *dynamodb.Options) {
	options.APIOptions = append(options.APIOptions, func(stack *middleware.Stack) error {
		return o.watch(stack, "KeyshiftOutcome")
	})
}

// watch sits next to the transport, so that it sees only attempts that left.
func (o *Outcome) watch(stack *middleware.Stack, id string) error {
	switch stack.ID() {
	case "PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems":
		return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc(id, o.observe), middleware.Before)
	}
	return nil
}

func (o *Outcome) observe(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
	out, metadata, err := next.HandleDeserialize(ctx, in)
	if ddb.Unanswered(err) {
		o.unknown.Add(1)
	}
	return out, metadata, err
}
