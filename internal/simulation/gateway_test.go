package simulation_test

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go"

	"github.com/keyshift-dev/keyshift/gateway"
	"github.com/keyshift-dev/keyshift/store"
)

// behindGateways returns the changes that stores keep in step, with two more clients. Those use the plain
// SDK on the old layout, as foreign writers do, but each through a gateway, whose requests meet a store's faults.
func behindGateways() (kinds []change) {
	for _, c := range designChanges() {
		if !c.foreign && !c.reshapes {
			c.name, c.gateways = c.name+", behind gateways", true
			kinds = append(kinds, c)
		}
	}
	return kinds
}

func (w *world) openGateway(ctx context.Context, c *client) {
	c.role = storeRole
	g, err := gateway.Open(ctx, gateway.Config{AWS: c.config(), Model: "sim", Stage: w.stage, Speaks: 1, History: w.steps, Transforms: w.new.model().Transforms()})
	if err != nil {
		w.failf("%s: %v", c.name, err)
		return
	}
	// A retry after an unknown outcome would be a second call.
	c.sdk = dynamodb.New(w.direct.Options(), g.Option, func(o *dynamodb.Options) { o.Retryer = aws.NopRetryer{} })
}

// throughGateway makes a call, and says its outcome in the store's words. Any error but a server's means that nothing was written.
func (c *client) throughGateway(ctx context.Context, r request, l *landings) (game, error) {
	// The gateway gives its requests a context of its own, so the client has one call at a time.
	c.w.locked(func() { c.serving = l })
	saw, err := writeDirectly(ctx, c.sdk, c.w.before, r)
	if api, ok := errors.AsType[smithy.APIError](err); ok && api.ErrorCode() == "InternalServerError" && r.verb != get {
		err = errors.Join(store.ErrUnknownOutcome, err)
	}
	return saw, err
}
