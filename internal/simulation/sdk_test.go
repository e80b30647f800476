package simulation_test

import (
	"context"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/keyshift-dev/keyshift/internal/emulator"
)

// config returns the SDK settings of a process. Its calls go through the real SDK, which validates, encodes, retries and decodes them.
func (p *process) config() aws.Config {
	config := emulator.InProcess(nil)
	config.HTTPClient = p
	config.APIOptions = append(config.APIOptions, func(stack *middleware.Stack) error {
		dropAddressing(stack)
		_, err := stack.Finalize.Swap(signer{}.ID(), signer{p})
		return err
	})
	return config
}

// dropAddressing removes the SDK's steps that only get a request to AWS and its reply back: endpoints, credentials,
// checksums and informative headers. No simulated fault concerns them, and they cost as much as all the other steps.
// An error says only that an operation lacks the step.
func dropAddressing(stack *middleware.Stack) {
	_, _ = stack.Serialize.Remove("setOperationInput")
	_, _ = stack.Serialize.Remove("ResolveEndpoint")
	stack.Build.Clear()
	for _, id := range []string{
		"DisableAcceptEncodingGzip", "ResolveAuthScheme", "GetIdentity", "ResolveEndpointV2",
		"disableHTTPS", "DiscoverEndpoint", "ComputePayloadHash", "setLegacyContextSigningOptions",
	} {
		_, _ = stack.Finalize.Remove(id)
	}
	for _, id := range []string{"RequestIDRetriever", "DynamoDB:ResponseChecksumValidation", "RequestResponseLogger"} {
		_, _ = stack.Deserialize.Remove(id)
	}
}

const signedHeader = "Simulated-Signature"

// signer takes the place of the SDK's, and notes only the time. The process may stall just before it.
type signer struct{ *process }

func (signer) ID() string { return "Signing" }

func (s signer) HandleFinalize(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
	r := in.Request.(*smithyhttp.Request).Request
	s.mayStall(r)
	r.Header.Set(signedHeader, strconv.FormatInt(int64(s.w.now()), 10))
	return next.HandleFinalize(ctx, in)
}
