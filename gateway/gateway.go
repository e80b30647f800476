// Package gateway lets a Go program that uses the plain AWS SDK run through a migration, as a store does.
// It is `migrate gateway` inside the program, with no socket: docs/how-to/gateway.md says what it does.
package gateway

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/gateway"
)

// Config says which stage a gateway writes, and which layout the program uses.
type Config struct {
	// AWS reaches DynamoDB. The gateway signs every request with its credentials.
	AWS aws.Config
	// Model is the model's name.
	Model string
	Stage design.Stage
	// Speaks is the number of the step whose tables, keys and attribute names the program uses.
	Speaks int
	// History may be empty, and the step's layout is then read from the stage's ledger.
	History design.History
	// Transforms are the model's. They are needed only if a step has a Go function.
	Transforms design.Transforms
}

// Gateway answers a client's requests. It is safe for concurrent use, and needs no closing.
type Gateway struct{ inner *gateway.Gateway }

// Open reads the stage's route, and notes in its ledger that the layout is in use.
func Open(ctx context.Context, c Config) (*Gateway, error) {
	inner, err := gateway.Open(ctx, gateway.Config(c))
	if err != nil {
		return nil, err
	}
	return &Gateway{inner}, nil
}

// Option sends a client's requests through the gateway:
//
//	client := dynamodb.NewFromConfig(config, g.Option)
//
// As on a network, a write may still take effect after its context has ended.
func (g *Gateway) Option(o *dynamodb.Options) {
	o.HTTPClient, o.Credentials = wire.Service(g.inner.Serve), aws.AnonymousCredentials{}
}

// Check returns why the gateway cannot serve its layout, or nil. Requests keep the layout noted as in use, which
// holds back a contract step that would remove it. A program that may be idle for minutes should call Check once a minute.
func (g *Gateway) Check(ctx context.Context) error { return g.inner.Check(ctx) }
