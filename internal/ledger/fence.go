package ledger

import (
	"context"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/middleware"
)

// Fence holds back an operation's requests unless a current lease on the route shows
// the same directions that the operation began under.
type Fence struct {
	follower   *Follower
	directions Directions
	also       atomic.Pointer[Directions]
	// install is the fence as an element of the SDK's APIOptions, made once for all requests.
	install func(*middleware.Stack) error
}

// Fence returns a fence for an operation that began under v.
func (f *Follower) Fence(v *View) *Fence {
	fence := &Fence{follower: f, directions: v.Directions}
	fence.install = func(stack *middleware.Stack) error {
		return stack.Finalize.Add(fenceMiddleware{fence}, middleware.After)
	}
	return fence
}

// Allow lets requests leave under these directions too. Only the holder of the stage's lease may
// call it, for directions that no other runner can give.
func (f *Fence) Allow(d Directions) { f.also.Store(&d) }

// Option puts a request behind the fence. A request that is held back fails
// with [ErrRouteChanged].
//
// The check follows the signature on every attempt, the SDK's retries included.
// A process that stalls after the check then holds a signature that expires; if
// it checked first, it could sign a fresh request under a route long gone.
func (f *Fence) Option(o *dynamodb.Options) { o.APIOptions = append(o.APIOptions, f.install) }

// fenceMiddleware is a fence as the SDK's middleware.
type fenceMiddleware struct{ *Fence }

func (fenceMiddleware) ID() string { return "KeyshiftFence" }

func (f fenceMiddleware) HandleFinalize(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
	if err := f.Check(ctx); err != nil {
		return middleware.FinalizeOutput{}, middleware.Metadata{}, err
	}
	return next.HandleFinalize(ctx, in)
}

// Check is what [Fence.Option] does, for a caller with middleware of its own.
func (f *Fence) Check(ctx context.Context) error {
	v, err := f.follower.View(ctx)
	if also := f.also.Load(); err == nil && v.Directions != f.directions && (also == nil || v.Directions != *also) {
		return ErrRouteChanged
	}
	return err
}
