package store_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	smithyendpoints "github.com/aws/smithy-go/endpoints"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/keyshift-dev/keyshift/store"
)

type countingResolver struct{ calls atomic.Int32 }

func (r *countingResolver) ResolveEndpoint(ctx context.Context, p dynamodb.EndpointParameters) (smithyendpoints.Endpoint, error) {
	r.calls.Add(1)
	return dynamodb.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, p)
}

func TestAClientsOwnResolverSeesEveryRequest(t *testing.T) {
	t.Parallel()
	m, r, _ := openVisits(t)
	resolver := new(countingResolver)
	db := must(store.Open(t.Context(), r.client(dynamodb.WithEndpointResolverV2(resolver)), m.Model, r.Stage.Stage))(t)
	resolver.calls.Store(0)
	for range 2 {
		must(store.Of(db, m.visits).Get(t.Context(), allVisits[0].visitKey))(t)
		ok(t, store.Of(db, m.visits).Put(t.Context(), allVisits[0]))
	}
	same(t, resolver.calls.Load(), 4)
}

func TestRequestsFollowTheAccountOfTheirCredentials(t *testing.T) {
	t.Parallel()
	m, r, _ := openVisits(t)
	account, host := "111111111111", ""
	client := r.client(func(o *dynamodb.Options) {
		local, endpoint := o.HTTPClient, *o.BaseEndpoint
		o.BaseEndpoint, o.Region, o.AccountIDEndpointMode = nil, "eu-west-1", aws.AccountIDEndpointModePreferred
		o.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "local", SecretAccessKey: "local", AccountID: account, CanExpire: true}, nil
		})
		// Each request goes to the emulator, whatever host it names.
		o.HTTPClient = smithyhttp.ClientDoFunc(func(request *http.Request) (_ *http.Response, err error) {
			host = request.URL.Host
			if request.URL, err = request.URL.Parse(endpoint); err != nil {
				return nil, err
			}
			request.Host = ""
			return local.Do(request)
		})
	})
	db := must(store.Open(t.Context(), client, m.Model, r.Stage.Stage))(t)
	for _, account = range []string{"111111111111", "111111111111", "222222222222"} {
		must(store.Of(db, m.visits).Get(t.Context(), allVisits[0].visitKey))(t)
		same(t, host, account+".ddb.eu-west-1.amazonaws.com")
	}
}
