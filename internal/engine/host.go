package engine

import (
	"context"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
)

// Host is the stage that a data step runs in. The runner puts it in the context of the
// step's function, so that the function can open a store there.
type Host struct {
	Client *dynamodb.Client
	Stage  design.Stage
	// Stores keeps the stores that have been opened, by model.
	Stores sync.Map
}

type hostKey struct{}

// WithHost returns a context for the function of a data step.
func WithHost(ctx context.Context, h *Host) context.Context {
	return context.WithValue(ctx, hostKey{}, h)
}

// HostOf returns the host in a context, or nil.
func HostOf(ctx context.Context) *Host {
	h, _ := ctx.Value(hostKey{}).(*Host)
	return h
}
