package pace

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/middleware"

	"github.com/keyshift-dev/keyshift/internal/jitter"
)

const (
	attemptTimeout = 30 * time.Second // the SDK sets none
	maxFailures    = 20               // of one call, throttles aside
	maxConnections = 256
	smallBody      = 12 << 10
)

// configure replaces the SDK's retries with the pacer's. The SDK's quota of
// retries is soon spent by many workers, and it retries no transaction.
func (p *Pacer) configure(o *dynamodb.Options) {
	o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
	if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
		o.HTTPClient = client.WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConns, t.MaxIdleConnsPerHost = maxConnections, maxConnections
			t.WriteBufferSize = smallBody + 4<<10 // with the headers
		})
		o.HTTPClient = onePacket{o.HTTPClient}
	}
	o.APIOptions = append(slices.Clip(o.APIOptions), func(stack *middleware.Stack) error {
		if err := p.outcome.watch(stack, "KeyshiftPacerOutcome"); err != nil {
			return err
		}
		// Coming last, the loop repeats a transaction with the same idempotency token.
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("KeyshiftPacer", p.call), middleware.After)
	})
}

// onePacket lets a small request leave in one write. Package net/http sends the
// headers ahead of any body that it cannot see to be in memory, as the SDK's is.
type onePacket struct{ dynamodb.HTTPClient }

func (c onePacket) Do(r *http.Request) (*http.Response, error) {
	if r.ContentLength > 0 && r.ContentLength <= smallBody {
		body := make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, body); err != nil {
			return nil, err
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	return c.HTTPClient.Do(r)
}

func (p *Pacer) call(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (out middleware.InitializeOutput, metadata middleware.Metadata, err error) {
	var r request
	r, in.Parameters = inspect(in.Parameters)
	r.operation = middleware.GetOperationName(ctx)
	if units, ok := ctx.Value(unitsKey{}).(int); ok && len(r.parts) == 1 {
		r.parts[0].size = float64(units)
	}
	err = p.retry(ctx, r, func(ctx context.Context) (reply, error) {
		var err error
		if out, metadata, err = next.HandleInitialize(ctx, in); err != nil {
			return reply{}, err
		}
		return replyOf(out.Result), nil
	})
	return out, metadata, err
}

func (p *Pacer) retry(ctx context.Context, r request, send func(context.Context) (reply, error)) error {
	for throttles, failures := 0, 0; ; {
		f, err := p.attempt(ctx, r, send)
		var delay time.Duration
		switch {
		case f.kind == final || ctx.Err() != nil:
			return err
		case f.kind == throttled:
			if _, own := ctx.Value(throttlesKey{}).(bool); own {
				return fmt.Errorf("%w: %w", ErrThrottled, err)
			}
			delay = backoff(throttles, time.Second)
			throttles++
		default:
			delay = backoff(failures, 8*time.Second)
			if failures++; failures == maxFailures {
				return fmt.Errorf("after %d attempts: %w", failures, err)
			}
			p.mu.Lock()
			p.explain(fmt.Sprintf("retrying %s after: %v", r.operation, err), delay)
			p.mu.Unlock()
		}
		if err := await(ctx, time.After(delay), nil, nil); err != nil {
			return err
		}
	}
}

func (p *Pacer) attempt(ctx context.Context, r request, send func(context.Context) (reply, error)) (failure, error) {
	var took time.Duration
	if r.access == write && len(r.parts) > 0 {
		if err := p.writes.enter(ctx); err != nil {
			return failure{}, err
		}
		defer func() { p.writes.leave(took) }()
	}
	var k *ticket
	if len(r.parts) > 0 {
		var err error
		if k, err = p.admit(ctx, r); err != nil {
			return failure{}, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	sent := time.Now()
	answer, err := send(ctx)
	took = time.Since(sent)
	f := classify(err)
	if k != nil {
		p.settle(k, answer, f)
	}
	return f, err
}

// backoff doubles from 10 ms up to a limit, with jitter over the upper half.
func backoff(retries int, limit time.Duration) time.Duration {
	d := min(10*time.Millisecond<<min(retries, 16), limit)
	return d/2 + jitter.N(d/2)
}
