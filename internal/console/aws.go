package console

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// ErrNoRegion is what [UserConfig] returns if nothing names a Region.
var ErrNoRegion = errors.New("no Region is set")

// UserConfig returns the user's AWS settings, and fails if they lack a Region or
// credentials. A region or endpoint that is not empty overrides the user's own.
func UserConfig(ctx context.Context, region, endpoint string, options ...func(*config.LoadOptions) error) (aws.Config, error) {
	c, err := config.LoadDefaultConfig(ctx, append(options, config.WithRegion(region), config.WithBaseEndpoint(endpoint))...)
	if err != nil {
		return c, fmt.Errorf("read the AWS settings: %w", err)
	}
	if c.Region == "" {
		return c, ErrNoRegion
	}
	if _, err := c.Credentials.Retrieve(ctx); err != nil {
		return c, &Failure{Exit: ExitFailed, Code: "failed", Message: "found no usable AWS credentials: " + err.Error(), Fix: signIn}
	}
	return c, nil
}

const signIn = "sign in to AWS, and set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"

// requestFix tells the user what to do about a request that could not be sent or was
// not authorised. For any other error it returns "".
func requestFix(err error) string {
	if _, unsent := errors.AsType[*smithyhttp.RequestSendError](err); unsent {
		return "check that the endpoint is running and can be reached, and that --endpoint or AWS_ENDPOINT_URL is right"
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		switch refusal.ErrorCode() {
		case "UnrecognizedClientException", "InvalidSignatureException", "ExpiredTokenException", "InvalidClientTokenId", "ExpiredToken":
			return signIn
		case "AccessDeniedException", "AccessDenied":
			return "use a role that may make this request: constructs.Migrate grants what a migration needs"
		}
	}
	return ""
}
