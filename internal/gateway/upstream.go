package gateway

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// upstream sends requests to DynamoDB as they are, with the gateway's own signature. It never
// sends one twice: retries are the program's.
type upstream struct {
	url, region string
	client      dynamodb.HTTPClient
	credentials aws.CredentialsProvider
	signer      *v4.Signer
}

// keepConnections raises the SDK's limit of 10 idle connections, past which a busy gateway would keep opening new ones.
func keepConnections(o *dynamodb.Options) {
	if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
		o.HTTPClient = client.WithTransportOptions(func(t *http.Transport) { t.MaxIdleConns, t.MaxIdleConnsPerHost = 256, 256 })
	}
}

func newUpstream(ctx context.Context, o dynamodb.Options) (*upstream, error) {
	endpoint, err := o.EndpointResolverV2.ResolveEndpoint(ctx, dynamodb.EndpointParameters{
		Region: &o.Region, Endpoint: o.BaseEndpoint,
		UseFIPS:      new(o.EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled),
		UseDualStack: new(o.EndpointOptions.UseDualStackEndpoint == aws.DualStackEndpointStateEnabled),
	})
	if err != nil {
		return nil, fmt.Errorf("find DynamoDB's endpoint: %w", err)
	}
	if o.Credentials == nil {
		return nil, errors.New("the gateway needs AWS credentials of its own")
	}
	return &upstream{url: endpoint.URI.String(), region: o.Region, client: o.HTTPClient, credentials: o.Credentials, signer: v4.NewSigner()}, nil
}

// send signs a request, then asks permit if that is not nil, and then sends it. In that order, a gateway that
// stalls after the check holds a signature that expires.
func (u *upstream) send(ctx context.Context, op string, body []byte, permit func(context.Context) error) (wire.Reply, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, u.url, bytes.NewReader(body))
	if err != nil {
		return wire.Reply{}, err
	}
	r.Header = http.Header{"X-Amz-Target": {"DynamoDB_20120810." + op}, "Content-Type": {"application/x-amz-json-1.0"}}
	credentials, err := u.credentials.Retrieve(ctx)
	if err != nil {
		return wire.Reply{}, fmt.Errorf("get AWS credentials: %s", err.Error()) // An error of another service must not pass for DynamoDB's.
	}
	sum := sha256.Sum256(body)
	if err := u.signer.SignHTTP(ctx, credentials, r, hex.EncodeToString(sum[:]), "dynamodb", u.region, time.Now()); err != nil {
		return wire.Reply{}, err
	}
	r.Header["Accept-Encoding"] = []string{"identity"} // The checksum covers the bytes as they are sent.
	if permit != nil {
		if err := permit(ctx); err != nil {
			return wire.Reply{}, err
		}
	}
	response, err := u.client.Do(r)
	if err != nil {
		return wire.Reply{}, err
	}
	defer response.Body.Close()
	return readReply(response)
}

func readReply(response *http.Response) (wire.Reply, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(max(response.ContentLength, 0), wire.MaxRequest)+bytes.MinRead))
	if _, err := io.Copy(body, response.Body); err != nil {
		return wire.Reply{}, err
	}
	if sum := response.Header.Get("X-Amz-Crc32"); sum != "" && sum != strconv.FormatUint(uint64(crc32.ChecksumIEEE(body.Bytes())), 10) {
		return wire.Reply{}, errors.New("DynamoDB's reply was damaged on its way")
	}
	return wire.Reply{Status: response.StatusCode, Body: body.Bytes()}, nil
}

// ask sends a read that the gateway has made, and decodes its reply. If DynamoDB refuses it, it returns nil and that reply.
func ask[Out, In any](ctx context.Context, c *call, in In) (*Out, wire.Reply, error) {
	reply, err := c.upstream.send(ctx, c.request.Op, wire.Encode(in), c.Permit)
	if err != nil || !reply.OK() {
		return nil, reply, err
	}
	out, err := wire.Decode[Out](reply.Body)
	if err != nil {
		return nil, reply, fmt.Errorf("decode DynamoDB's reply: %s", err.Error())
	}
	return out, reply, nil
}
