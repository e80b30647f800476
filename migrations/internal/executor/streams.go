package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// describeLive describes a table, and refuses if it is gone.
func (e *Executor) describeLive(ctx context.Context, name string) (*schema.Live, error) {
	live, err := e.Describe(ctx, name)
	if err == nil && !live.Exists() {
		return nil, call.TableLost(name)
	}
	return live, err
}

// streams returns the stream of each table that a mirror follows.
func (e *Executor) streams(ctx context.Context, s *scope.Scope, m *ledger.Migration) (map[string]string, error) {
	arns := map[string]string{}
	for _, t := range protocol.SourceTables(s) {
		live, err := e.describeLive(ctx, m.Tables[t.Name])
		if err != nil {
			return nil, err
		}
		if live.StreamGap() != "" {
			return nil, &protocol.WaitingError{
				For: protocol.ForOwner, Step: m.Step, Reason: fmt.Sprintf("the mirror of step %d follows the stream of %s, which has none with both images", m.Step, live.Name),
				Next: "have its owner " + live.StreamGap() + "; then run this command again",
			}
		}
		arns[t.Name] = aws.ToString(live.LatestStreamArn)
	}
	return arns, nil
}

// setStreams enables or disables the streams that the route lists as closed.
func (e *Executor) setStreams(ctx context.Context, enabled bool) error {
	for _, table := range e.route.Open.Closed {
		if err := e.setStream(ctx, table, enabled); err != nil {
			return err
		}
	}
	return nil
}

// setStream returns once a table describes its stream as asked.
func (e *Executor) setStream(ctx context.Context, table string, enabled bool) error {
	spec := &types.StreamSpecification{StreamEnabled: &enabled}
	if enabled {
		spec.StreamViewType = types.StreamViewTypeNewAndOldImages
	}
	for sent := false; ; {
		live, err := e.describeLive(ctx, table)
		if err != nil || live.Streaming() == enabled {
			return err
		}
		if !sent && live.TableStatus == types.TableStatusActive {
			_, err := e.Client.UpdateTable(ctx, &dynamodb.UpdateTableInput{TableName: &table, StreamSpecification: spec})
			if _, busy := errors.AsType[*types.ResourceInUseException](err); err != nil && !busy {
				// A retry fails if an attempt whose reply was lost did the work.
				if live, failed := e.describeLive(ctx, table); failed != nil || live.Streaming() != enabled {
					return fmt.Errorf("change the stream of %s, which needs dynamodb:UpdateTable: %w", table, err)
				}
			}
			if sent = err == nil; sent {
				continue
			}
		}
		select { // Not Sleep: a stream must come back even if the command is told to stop.
		case <-time.After(e.StreamPoll()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
