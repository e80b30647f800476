package engine

import (
	"context"
	"reflect"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	smithyendpoints "github.com/aws/smithy-go/endpoints"
	"github.com/aws/smithy-go/middleware"
)

// endpoints keeps the answers of the SDK's own resolver for one client. The SDK would
// evaluate its rules and parse a URL again for every request.
type endpoints struct {
	known sync.Map // of *smithyendpoints.Endpoint, by endpointKey
}

// endpointKey is what can differ between the parameters of one client's requests.
type endpointKey struct{ operation, account, table string }

// option leaves any other resolver in place, since its answers may change.
func (e *endpoints) option(o *dynamodb.Options) {
	if reflect.TypeOf(o.EndpointResolverV2) == reflect.TypeOf(dynamodb.NewDefaultEndpointResolverV2()) {
		o.EndpointResolverV2 = e
	}
}

// ResolveEndpoint implements [dynamodb.EndpointResolverV2].
func (e *endpoints) ResolveEndpoint(ctx context.Context, p dynamodb.EndpointParameters) (smithyendpoints.Endpoint, error) {
	if p.ResourceArn == nil { // A batch or a transaction names a list of tables.
		return dynamodb.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, p)
	}
	key := endpointKey{middleware.GetOperationName(ctx), aws.ToString(p.AccountId), *p.ResourceArn}
	if known, ok := e.known.Load(key); ok {
		return *known.(*smithyendpoints.Endpoint), nil
	}
	resolved, err := dynamodb.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, p)
	if err == nil {
		e.known.Store(key, new(resolved))
	}
	return resolved, err
}
