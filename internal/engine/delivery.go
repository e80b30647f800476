package engine

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/middleware"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// doubt says whether an earlier attempt at a write may have taken effect. Higher is worse.
type doubt int

const (
	noDoubt doubt = iota
	// mayHaveLanded says that an attempt is over, and may have taken effect.
	mayHaveLanded
	// leftBehind says that an attempt landed on the side that a cutover has left. The
	// runner may have copied it, and a repeat could then undo another client's later write.
	leftBehind
	// mayYetLand says that an attempt got no answer, and that nothing can stop it.
	mayYetLand
)

// outcome returns what the caller is told of a write whose last attempt ended in err.
func (d doubt) outcome(err error) error {
	switch {
	case err == nil && d >= leftBehind:
		return ErrMayRepeat
	case err != nil && d != noDoubt:
		return unknownOutcome(err)
	}
	return err
}

// delivery is the SDK middleware of one write request. It sees each attempt after
// it is signed, the SDK's retries included: it holds the attempt back if the route
// has changed, and notes whether it went unanswered.
type delivery struct {
	attempt *attempt
	// resend lets the SDK send the request again after an unanswered attempt.
	resend bool
	// repeats, if not nil, is the unanswered delivery of the same transaction.
	repeats *delivery

	unanswered bool
	sent       time.Time // of the latest attempt
}

// tokenLife is how long after a request the store still relies on its token.
// DynamoDB forgets a token after ten minutes, and would then apply a repeat as a
// new write. The other five are for the repeat to arrive.
const tokenLife = 5 * time.Minute

var (
	errTokenExpired = errors.New("it got no answer, and DynamoDB may have forgotten its token by now")
	errNotResent    = errors.New("it got no answer, and a repeat could take effect twice")
)

// tokenExpired reads the wall clock too, since the monotonic one may stop while
// the process is suspended.
func (d *delivery) tokenExpired() bool {
	return max(time.Since(d.sent), time.Since(d.sent.Round(0))) > tokenLife
}

func (d *delivery) option(o *dynamodb.Options) {
	d.attempt.endpoints.option(o)
	o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error { return stack.Finalize.Add(d, middleware.After) })
}

// ID names the middleware.
func (*delivery) ID() string { return "KeyshiftDelivery" }

// HandleFinalize makes one attempt.
func (d *delivery) HandleFinalize(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (out middleware.FinalizeOutput, metadata middleware.Metadata, err error) {
	if err := d.permit(ctx); err != nil {
		return out, metadata, err
	}
	d.sent = time.Now()
	out, metadata, err = next.HandleFinalize(ctx, in)
	if ddb.Unanswered(err) {
		if d.unanswered = true; !d.resend {
			err = noRetryError{err}
		}
	}
	return out, metadata, err
}

// permit returns the reason why an attempt may not be sent, if there is one.
func (d *delivery) permit(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case d.unanswered && !d.resend: // The client's own retryer has ignored noRetryError.
		return errNotResent
	case d.repeats != nil && d.repeats.tokenExpired():
		return errTokenExpired
	case d.repeats != nil && d.attempt.view.Leased():
		// Only this request can learn the outcome. It is safe even if the route has
		// changed, since the runner waits for every lease on the old one.
		return nil
	}
	return d.attempt.fence.Check(ctx)
}

// noRetryError tells the SDK not to retry.
type noRetryError struct{ error }

func (e noRetryError) Unwrap() error { return e.error }

func (noRetryError) RetryableError() bool { return false }
