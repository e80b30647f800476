package migrations

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/mirror"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

func sourceTables(s *scope.Scope) []*design.Table {
	return s.Tables(func(f *codec.Form) bool { return s.Feeds(f) || s.Rewritten(f) })
}

// streams returns the stream of each table that a mirror follows.
func (r *Runner) streams(ctx context.Context, s *scope.Scope, names map[string]string, step int) (map[string]string, error) {
	arns := map[string]string{}
	for _, t := range sourceTables(s) {
		live, err := r.describe(ctx, names[t.Name])
		switch {
		case err != nil:
			return nil, err
		case !live.Exists():
			return nil, tableLost(live.Name)
		case live.StreamGap() != "":
			return nil, &WaitingError{
				For: AwaitOwner, Step: step, Reason: fmt.Sprintf("the mirror of step %d follows the stream of %s, which has none with both images", step, live.Name),
				Next: "have its owner " + live.StreamGap() + "; then run this command again",
			}
		}
		arns[t.Name] = aws.ToString(live.LatestStreamArn)
	}
	return arns, nil
}

// drain proves the sides equal by disabling the streams and reading them to their
// ends. The route lists them as closed, so that they come back whatever happens.
func (s *session) drain(ctx context.Context) error {
	return s.withMirror(ctx, func(m *mirror.Mirror) error {
		s.progress.wait(PhaseFreeze, "stores hold their writes while the stream is read to its end", 0)
		for _, name := range s.route.Open.Closed {
			if err := s.setStream(ctx, name, false); err != nil {
				return err
			}
		}
		if err := m.Drain(ctx); err != nil {
			return err
		}
		return s.untroubled(ctx, m)
	})
}

// reopen gives the closed tables new streams.
func (s *session) reopen(ctx context.Context) error {
	if s.route.Open == nil || s.route.Open.Closed == nil {
		return nil
	}
	for _, name := range s.route.Open.Closed {
		if err := s.setStream(ctx, name, true); err != nil {
			return err
		}
	}
	return s.commit(ctx, change{edit: func(r *ledger.Route) { r.Open.Closed = nil }})
}

// setStream returns once a table describes its stream as asked.
func (s *session) setStream(ctx context.Context, table string, enabled bool) error {
	spec := &types.StreamSpecification{StreamEnabled: &enabled}
	if enabled {
		spec.StreamViewType = types.StreamViewTypeNewAndOldImages
	}
	for sent := false; ; {
		live, err := s.describe(ctx, table)
		switch {
		case err != nil:
			return err
		case !live.Exists():
			return tableLost(table)
		case live.Streaming() == enabled:
			return nil
		case !sent && live.TableStatus == types.TableStatusActive:
			_, err := s.client.UpdateTable(ctx, &dynamodb.UpdateTableInput{TableName: &table, StreamSpecification: spec})
			if _, busy := errors.AsType[*types.ResourceInUseException](err); err != nil && !busy {
				// A retry fails if an attempt whose reply was lost did the work.
				if live, failed := s.describe(ctx, table); failed != nil || !live.Exists() || live.Streaming() != enabled {
					return fmt.Errorf("change the stream of %s, which needs dynamodb:UpdateTable: %w", table, err)
				}
			}
			if sent = err == nil; sent {
				continue
			}
		}
		select {
		case <-time.After(s.streamPoll()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
