package pace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/middleware"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/jitter"
)

const (
	attemptTimeout = 30 * time.Second // the SDK sets none
	maxFailures    = 20               // of one call, throttles aside
	maxConnections = 256
	smallBody      = 12 << 10
)

// configure replaces the SDK's retries with the pacer's. Many workers would soon spend the SDK's
// retry quota, and the SDK never retries a cancelled transaction.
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
		// This comes after the SDK has chosen a transaction's idempotency token, so retries keep it.
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("KeyshiftPacer", p.call), middleware.After)
	})
}

// onePacket sends a small request in one write to the socket. Otherwise net/http would send the
// headers first, because it cannot tell that the SDK's body is already in memory.
type onePacket struct{ dynamodb.HTTPClient }

func (c onePacket) Do(r *http.Request) (*http.Response, error) {
	if r.ContentLength <= 0 || r.ContentLength > smallBody {
		return c.HTTPClient.Do(r)
	}
	room := smallBodies.Get().(*[smallBody]byte)
	body := room[:r.ContentLength]
	if _, err := io.ReadFull(r.Body, body); err != nil {
		return nil, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	response, err := c.HTTPClient.Do(r)
	// Only a success shows that all of the body was sent. Otherwise net/http may still be reading it.
	if err == nil && response.StatusCode == http.StatusOK {
		smallBodies.Put(room)
	}
	return response, err
}

var smallBodies = sync.Pool{New: func() any { return new([smallBody]byte) }}

// call is the middleware around each call of the paced client.
func (p *Pacer) call(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (out middleware.InitializeOutput, metadata middleware.Metadata, err error) {
	var r request
	r, in.Parameters = inspect(in.Parameters)
	r.operation = middleware.GetOperationName(ctx)
	r.addHints(ctx)
	err = p.retry(ctx, r, func(ctx context.Context) (reply, error) {
		var err error
		if out, metadata, err = next.HandleInitialize(ctx, in); err != nil {
			return reply{}, err
		}
		return replyOf(out.Result), nil
	})
	return out, metadata, err
}

// retry repeats a throttled request for as long as its context lasts, and one that failed in
// another retryable way up to maxFailures times.
func (p *Pacer) retry(ctx context.Context, r request, send func(context.Context) (reply, error)) error {
	for throttles, failures := 0, 0; ; {
		err := p.attempt(ctx, r, send)
		var delay time.Duration
		switch class := ddb.Classify(err); {
		case errors.Is(err, errKeysCut):
			continue
		case !class.Retryable() || ctx.Err() != nil:
			return err
		case class == ddb.Throttled:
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

// attempt waits for capacity, sends the request once, and accounts for the reply.
func (p *Pacer) attempt(ctx context.Context, r request, send func(context.Context) (reply, error)) (err error) {
	for _, part := range r.parts {
		if err := p.describe(ctx, part.table); err != nil {
			return err
		}
	}
	placed := time.Now()
	if err := p.awaitPartitions(ctx, r); err != nil {
		return err
	}
	var took time.Duration
	if r.access == write {
		if err := p.writes.enter(ctx); err != nil {
			return err
		}
		defer func() { p.writes.leave(took) }()
	}
	var k *ticket
	if len(r.parts) > 0 {
		if k, err = p.admit(ctx, r, placed); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	sent := time.Now()
	answer, err := send(ctx)
	took = time.Since(sent)
	if k != nil {
		p.record(k, answer, err)
	}
	return err
}

// backoff doubles from 10 ms up to a limit, with jitter over the upper half.
func backoff(retries int, limit time.Duration) time.Duration {
	d := min(10*time.Millisecond<<min(retries, 16), limit)
	return d/2 + jitter.N(d/2)
}
